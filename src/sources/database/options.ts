import { z } from 'zod';
import type { Address } from '../../databases/address.js';
import { SESSION } from '../../databases/settings.js';
import { type Declarations, shapeOf } from '../../declared-options.js';
import { flag, integer, interval, names, parsedBy } from '../../option-values.js';
import { parseHints } from '../../schema/ddl.js';
import type { CommonSourceSpec } from '../options.js';

const MAX_PARTITIONS = 10_000;
const partitions = integer(1).pipe(z.number().max(MAX_PARTITIONS, { error: `must be at most ${MAX_PARTITIONS}` }));
const sql = z.string().trim().min(1, { error: 'it is empty' });

/** A JSON list, which is how a list in YAML arrives; or conditions with semicolons between. */
function parsePredicates(text: string): string[] | undefined {
  const list = text.trim().startsWith('[') ? JSON.parse(text) : text.match(/(?:'[^']*'|[^;])+/g);
  return z.array(sql).min(1).max(MAX_PARTITIONS).safeParse(list).data;
}

export const PUSH_DOWNS = ['Predicate', 'Aggregate', 'Limit', 'Offset', 'TableSample', 'Join'].map(
  (it) => `pushDown${it}`,
);

export const DATABASE_SOURCE = {
  dbtable: {
    value: sql.optional(),
    about:
      'Names the table to read. Anything that is valid after `FROM` will do. Set either this or `query`, never ' +
      'both.',
  },
  query: {
    value: sql.transform((text) => text.replace(/[\s;]+$/, '')).optional(),
    about: 'Gives a `SELECT` whose rows are read, in place of `dbtable`.',
  },
  columns: { value: names.optional(), about: 'Names the columns to read.', default: 'all of them' },
  filter: { value: sql.optional(), about: 'Reads only the rows that meet this SQL condition.' },
  limit: {
    value: integer(0).optional(),
    about: 'Reads at most this many rows, in one partition. It does not go with `incrementalColumn`.',
  },
  sample: {
    value: parsedBy(
      (text) => (Number(text) > 0 && Number(text) <= 1 ? Number(text) : undefined),
      'a fraction such as 0.1',
    ).optional(),
    about: 'Reads about this fraction of the rows, such as `0.1`. It does not go with `incrementalColumn`.',
  },
  partitionColumn: {
    value: sql.optional(),
    about: 'Names a column of numbers, dates or timestamps. The read is split into partitions by equal strides of it.',
  },
  lowerBound: {
    value: sql.optional(),
    about:
      'Gives the value of `partitionColumn` at which the strides start. The bounds set the stride and filter ' +
      'nothing, and rows with a null are read too.',
    default: 'the least value',
  },
  upperBound: {
    value: sql.optional(),
    about: 'Gives the value of `partitionColumn` at which the strides end.',
    default: 'the greatest value',
  },
  numPartitions: {
    value: partitions.optional(),
    about:
      'Sets how many partitions `partitionColumn` makes, up to 10,000. However a read is partitioned, at most this ' +
      'many partitions run at once.',
    default: 'one for each worker',
  },
  predicates: {
    value: parsedBy(parsePredicates, 'a list of conditions').optional(),
    about:
      'Gives one SQL condition for each partition, as a list or with `;` between them. Gaps between the conditions ' +
      'lose rows, and overlaps double them.',
  },
  hashfield: {
    value: sql.optional(),
    about: 'Splits the read into partitions by a hash of this column, which may be of any type.',
  },
  hashexpression: {
    value: sql.optional(),
    about: 'Splits the read into partitions by this SQL expression, which must give a whole number.',
  },
  hashpartitions: {
    value: partitions.default(7),
    about: 'Sets how many partitions `hashfield` or `hashexpression` makes, up to 10,000.',
  },
  incrementalColumn: {
    value: sql.optional(),
    about:
      'Names a column of numbers, dates or timestamps that only grows. The stream then keeps reading the rows that ' +
      'are new. Without it, the stream takes a snapshot.',
    see: 'databases.md#once-or-as-it-grows',
  },
  incrementalKey: {
    value: names.optional(),
    about: 'Names the columns that tell rows apart, together with `incrementalColumn`.',
    default: 'the primary key, or else all columns',
  },
  incrementalLag: {
    value: parsedBy((text) => {
      const ms = interval.safeParse(text).data;
      return /^\d{1,30}$/.test(text) ? { values: text } : ms === undefined ? undefined : { ms };
    }, 'an interval such as "5 minutes", or a count').optional(),
    about:
      'Starts each read this far below the highest value so far, to find rows that committed late. It is an ' +
      'interval such as `5 minutes`, or a count such as `1000`.',
    default: 'the server is asked which transactions are open',
    see: 'databases.md#once-or-as-it-grows',
  },
  // 0 is Spark's default, and leaves it to the driver.
  fetchsize: {
    value: integer(0).optional(),
    about:
      'Sets how many rows are fetched at a time. Memory is bounded without it, and PostgreSQL is faster without ' +
      'it, because the read then uses `COPY`.',
  },
  ...SESSION,
  customSchema: {
    value: parsedBy(parseHints, 'a list of names with types').default([]),
    about: 'Gives other types for some columns, such as `id DECIMAL(38,0)`. A value that does not fit is rescued.',
  },
  preferTimestampNTZ: {
    value: flag.default(false),
    about: 'Loads timestamps that have no zone as TIMESTAMP_NTZ, rather than as TIMESTAMP in UTC.',
  },
} satisfies Declarations;

export const databaseSourceOptions = z.object(shapeOf(DATABASE_SOURCE));

export interface DatabaseSourceSpec extends z.infer<typeof databaseSourceOptions> {
  address: Address;
}

/** A table or a query that a stream reads. `source` only names it. */
export interface TableSpec extends CommonSourceSpec {
  kind: 'database';
  database: DatabaseSourceSpec;
  /** Each snapshot takes the place of the one before. */
  overwrites: boolean;
  /** Reading it again doubles no row. */
  isRepeatable: boolean;
  /** How a column of its sinks gets a wider type: from the user, who then gives a hint, or by an option. */
  widening?: 'byHint' | 'byOption';
}
