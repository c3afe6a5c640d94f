import type { z } from 'zod';
import { type Declarations, shapeOf } from '../../declared-options.js';
import { flag, names } from '../../option-values.js';
import { glueOptions } from '../glue/options.js';
import type { LakeSinkSpec } from '../lake/options.js';
import { lakeOptions } from '../lake/options.js';

export const DELTA_OPTIONS = {
  allowProtocolUpgrade: {
    value: flag.default(false),
    about: 'Lets Longshore add a feature to an existing table, even though older readers lack that feature.',
    see: 'delta.md#table-features',
  },
  clusterBy: {
    value: names
      .refine((it) => it.length >= 1 && it.length <= 4 && new Set(it).size === it.length, 'must name 1 to 4 columns')
      .optional(),
    about:
      "Names 1 to 4 columns by which a new table is clustered. Longshore does not sort the rows: another engine's " +
      '`OPTIMIZE` does. A table that exists must already be clustered so. It does not go with `partitionBy`.',
  },
} satisfies Declarations;

export const deltaOptions = lakeOptions.extend({ ...glueOptions.shape, ...shapeOf(DELTA_OPTIONS) });

export type DeltaSinkSpec = LakeSinkSpec & { format: 'delta' } & z.infer<typeof deltaOptions>;

export const PLAIN_DELTA: DeltaSinkSpec = { format: 'delta', properties: {}, ...deltaOptions.parse({}) };
