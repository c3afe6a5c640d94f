import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { asJsonLines, cachedFolder, orderFiles, quoted } from './data.js';

const SIZE = { files: 20, rowsPerFile: 100_000 };

/** The JSON workload's orders, as DuckDB writes them in Parquet. */
export const parquet = {
  rows: SIZE.files * SIZE.rowsPerFile,
  source: () =>
    cachedFolder(`${SIZE.files}x${SIZE.rowsPerFile}-parquet`, async (folder) => {
      const json = await orderFiles({ ...SIZE, extension: 'json', encode: asJsonLines });
      const copies = readdirSync(json).map((name) => {
        const target = join(folder, name.replace(/json$/, 'parquet'));
        return `COPY (FROM read_json(${quoted(join(json, name))})) TO ${quoted(target)}`;
      });
      execFileSync(process.execPath, [join(import.meta.dirname, 'duckdb.js'), copies.join(';')]);
    }),
  reader: 'read_parquet',
  target: { ratio: 2, isOutstanding: true },
};
