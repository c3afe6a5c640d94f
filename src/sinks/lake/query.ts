import type { DuckDBValue } from '@duckdb/node-api';
import { ConfigError, messageOf } from '../../errors.js';
import type { Field } from '../../schema/data-type.js';
import { findField } from '../../schema/data-type.js';
import { quoteName } from '../../sql/duckdb.js';
import type { Queryable } from '../sink.js';
import type { LakeFile, LakeTable } from './table.js';
import { withView } from './view.js';

export type Consumer = (result: { columns: string[]; chunks: AsyncIterable<DuckDBValue[][]> }) => Promise<void>;

/** Runs `sql` with a table, as last read, as the view `t`. */
export function query<File extends LakeFile>(table: LakeTable<File>, sql: string, consume: Consumer): Promise<void> {
  return withView(table, [...table.files.values()], {}, async (connection) => {
    const result = await connection.stream(sql).catch((error) => {
      throw new ConfigError(`${messageOf(error)}\nThe table is named t.`);
    });
    await consume({ columns: result.deduplicatedColumnNames(), chunks: result.yieldRows() });
  });
}

/** Each query reads the table afresh. */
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
      await query(table, sql, async ({ chunks }) => {
        for await (const chunk of chunks) for (const row of chunk) all.push(row.map(String));
      });
      return all;
    },
  };
}
