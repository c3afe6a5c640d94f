import type { z } from 'zod';
import { flag, names } from '../../option-values.js';
import { glueOptions } from '../glue/options.js';
import type { LakeSinkSpec } from '../lake/options.js';
import { lakeOptions } from '../lake/options.js';

export const deltaOptions = lakeOptions.extend({
  ...glueOptions.shape,
  allowProtocolUpgrade: flag.default(false),
  clusterBy: names
    .refine((it) => it.length >= 1 && it.length <= 4 && new Set(it).size === it.length, 'must name 1 to 4 columns')
    .optional(),
});

export type DeltaSinkSpec = LakeSinkSpec & { format: 'delta' } & z.infer<typeof deltaOptions>;

export const PLAIN_DELTA: DeltaSinkSpec = { format: 'delta', properties: {}, ...deltaOptions.parse({}) };
