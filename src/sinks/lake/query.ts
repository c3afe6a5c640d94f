import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { ConfigError, messageOf } from '../../errors.js';
import type { Field } from '../../schema/data-type.js';
import { findField } from '../../schema/data-type.js';
import { quoteName, withDuckDb } from '../../sql/duckdb.js';
import { isLocal } from '../../storage/location.js';
import type { Queryable } from '../sink.js';
import type { Needed } from './skipping.js';
import { neededBy } from './skipping.js';
import type { LakeFile, LakeTable } from './table.js';
import { addTableView, withView } from './view.js';

export type Consumer = (result: { columns: string[]; chunks: AsyncIterable<DuckDBValue[][]> }) => Promise<void>;

/** Runs `sql` with a table, as last read, as the view `t`. Of a remote table, it fetches only the files that it needs. */
export function query<File extends LakeFile>(table: LakeTable<File>, sql: string, consume: Consumer): Promise<void> {
  return withDuckDb(async (connection, folder) => {
    // On disk, DuckDB passes over files by their own statistics.
    const all: Needed<File> = { files: [...table.files.values()] };
    const { files, rows } = isLocal(table.store.url) ? all : await neededBy(connection, table, sql);
    if (rows === undefined) await addTableView(connection, folder, table, files);
    else await connection.run(`create view t as from range(${rows})`);
    await run(connection, sql, consume);
  });
}

async function run(connection: DuckDBConnection, sql: string, consume: Consumer): Promise<void> {
  const result = await connection.stream(sql).catch((error) => {
    throw new ConfigError(`${messageOf(error)}\nThe table is named t.`);
  });
  await consume({ columns: result.deduplicatedColumnNames(), chunks: result.yieldRows() });
}

/** Each query reads the table afresh, and all of its files, as an audit cannot go by their statistics. */
export function queryable<File extends LakeFile>(table: LakeTable<File>, columns: Field[]): Queryable {
  return {
    from: 't',
    quote: quoteName,
    exactly: String,
    asText: (expression) => `${expression}::varchar`,
    isOrdered: (name) => !/^(string|binary|struct|variant)$/.test(findField(columns, name)?.type.kind ?? 'string'),
    columns: columns.map(({ name }) => name),
    async rows(sql) {
      const all: string[][] = [];
      await table.refresh();
      table.checkReadable();
      await withView(table, [...table.files.values()], {}, (connection) =>
        run(connection, sql, async ({ chunks }) => {
          for await (const chunk of chunks) for (const row of chunk) all.push(row.map(String));
        }),
      );
      return all;
    },
  };
}
