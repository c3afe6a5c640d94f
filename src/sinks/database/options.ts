import { z } from 'zod';
import type { NotationOptions } from '../../columns/notation.js';
import type { Address } from '../../databases/address.js';
import { SESSION } from '../../databases/settings.js';
import { type Declarations, shapeOf } from '../../declared-options.js';
import { ConfigError } from '../../errors.js';
import { choice, flag, integer, parsedBy } from '../../option-values.js';
import type { MergeSpec, SinkMode } from '../merge/options.js';

/** `name TYPE, ...`, by name in lower case. A comma inside parentheses or quotes parts nothing. */
function parseColumnTypes(text: string): Record<string, string> {
  const entries = text.match(/(?:`[^`]*`|"[^"]*"|'[^']*'|\([^)]*\)|<.*>|[^,])+/g) ?? [];
  return Object.fromEntries(
    entries.map((entry) => {
      const [, name, type] = /^\s*(`[^`]+`|"[^"]+"|\S+)\s+(\S.*?)\s*$/s.exec(entry) ?? [];
      if (!type) throw new ConfigError(`must be a list of names with types, and "${entry.trim()}" has no type`);
      return [name.replace(/^[`"]|[`"]$/g, '').toLowerCase(), type];
    }),
  );
}

export const DATABASE_SINK = {
  dbtable: {
    value: z.string({ error: 'name the table to load into' }),
    about:
      'Names the table to load into, as `table` or `schema.table`. It is required. On PostgreSQL, put a name in ' +
      'double quotes to keep its letter case.',
  },
  truncate: {
    value: flag.default(false),
    about:
      'Asks `mode=overwrite` to keep the table and delete only its rows, as in Spark. An overwrite always does ' +
      'that, so `false` is refused there.',
    default: 'not set',
  },
  batchsize: {
    value: integer(1).default(1000),
    about: 'Sets how many rows go in each `INSERT` on MySQL. PostgreSQL gets a binary `COPY` instead.',
  },
  numPartitions: {
    value: integer(1).optional(),
    about:
      'Limits the number of connections. The limit is always met, because a sink uses one connection, though files ' +
      'are decoded in parallel.',
  },
  isolationLevel: {
    value: choice('NONE', 'READ_UNCOMMITTED', 'READ_COMMITTED', 'REPEATABLE_READ', 'SERIALIZABLE').default(
      'READ_COMMITTED',
    ),
    about:
      "Sets the isolation level of each batch's transaction. With `NONE`, a batch is still a transaction, at " +
      '`READ_COMMITTED`.',
  },
  createTableColumnTypes: {
    value: parsedBy(parseColumnTypes, 'a list of names with types').default({}),
    about:
      "Gives the types of new columns, such as `name VARCHAR(64), id uuid`. They may be Spark's types or the " +
      "server's.",
  },
  createTableOptions: {
    value: z.string().default(''),
    about: 'Gives SQL that follows `CREATE TABLE (...)` when Longshore creates the table.',
  },
} satisfies Declarations;

export const databaseSinkOptions = z.object(shapeOf({ ...DATABASE_SINK, ...SESSION }));

export interface DatabaseSinkSpec extends z.infer<typeof databaseSinkOptions> {
  format: 'jdbc';
  mode: SinkMode;
  merge?: MergeSpec;
  address: Address;
  /** `dbtable`, unquoted. */
  name: string[];
  /** For people. It holds no secret. */
  url: string;
  /** What the sink has to know of its stream. */
  stream: { root: string; rescuedColumn: string; metadataColumn?: string; notations?: NotationOptions[] };
}
