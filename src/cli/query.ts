import { locate, naming } from '../config/stream.js';
import { queryTable } from '../sql/query.js';
import { objectToJson, toText } from '../sql/values.js';
import { openStore } from '../storage/open.js';
import { COMMAND_LINE } from './flags.js';
import { flatMapAsync, printJsonArray, printTable } from './text.js';

export async function query(table: string, sql: string, flags: { json?: boolean }): Promise<void> {
  const store = await openStore(naming('TABLE', () => locate(table, COMMAND_LINE)));
  await queryTable(store, sql, ({ columns, chunks }) =>
    flags.json
      ? printJsonArray(
          flatMapAsync(chunks, (rows) => rows.map((row) => objectToJson(columns.map((name, at) => [name, row[at]])))),
        )
      : printTable(
          columns,
          flatMapAsync(chunks, (rows) => rows.map((row) => row.map(toText))),
        ),
  );
}
