import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';

/** Runs Python with delta-rs and pyarrow, which `npm run test:servers` provides. */
export async function python(...args) {
  if (!process.env.TEST_PYTHON) throw new Error('TEST_PYTHON is not set: run these tests with npm run test:servers.');
  return (await promisify(execFile)(process.env.TEST_PYTHON, args, { maxBuffer: 1 << 28 })).stdout;
}

/** The rows of each SQL query on the table `t`. Null stands for the whole table, read through pyarrow. */
export async function deltaQueries(
  table,
  queries,
  storage = table.startsWith('s3:') ? { AWS_ALLOW_HTTP: 'true' } : undefined,
) {
  const request = JSON.stringify({ table, queries, storage });
  return JSON.parse(await python(join(import.meta.dirname, 'delta-rs.py'), request)).results;
}

export const deltaRows = async (table, sql = null, storage = undefined) =>
  (await deltaQueries(table, [sql], storage))[0];
