import type { z } from 'zod';
import { flag } from '../../option-values.js';
import { glueOptions } from '../glue/options.js';
import type { LakeSinkSpec } from '../lake/options.js';
import { lakeOptions } from '../lake/options.js';

export const deltaOptions = lakeOptions.extend({ ...glueOptions.shape, allowProtocolUpgrade: flag.default(false) });

export type DeltaSinkSpec = LakeSinkSpec & { format: 'delta' } & z.infer<typeof deltaOptions>;

export const PLAIN_DELTA: DeltaSinkSpec = { format: 'delta', properties: {}, ...deltaOptions.parse({}) };
