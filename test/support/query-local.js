import { join } from 'node:path';
import { queryTable } from '../../src/sinks/registry.js';
import { objectToJson } from '../../src/sql/values.js';
import { LocalStore } from '../../src/storage/local.js';
import { hiddenFromLogReaders } from '../../src/storage/under-log.js';
import { withoutLineage } from './lineage.js';

/** The rows that `longshore query --json` prints for the table in a folder. */
export async function queryLocal(folder, sql) {
  const rows = [];
  await queryTable(hiddenFromLogReaders(new LocalStore(join(folder, '/'))), sql, async ({ columns, chunks }) => {
    for await (const chunk of chunks)
      rows.push(...chunk.map((row) => JSON.parse(objectToJson(columns.map((name, at) => [name, row[at]])))));
  });
  return withoutLineage(rows, sql);
}
