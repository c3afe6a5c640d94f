import assert from 'node:assert/strict';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { asCsv, asJsonLines, orderFiles, quoted } from './data.js';
import { compare, measure, measureLoad } from './measure.js';
import { parquet } from './parquet.js';

// `npm run bench` runs every workload, and `npm run bench -- json` only those named.

const LARGE = { files: 20, rowsPerFile: 100_000 };

const WORKLOADS = {
  json: {
    rows: 2_000_000,
    source: () => orderFiles({ ...LARGE, extension: 'json', encode: asJsonLines }),
    reader: 'read_json',
    target: { ratio: 2, peakMb: 600 },
  },
  csv: { rows: 2_000_000, source: () => orderFiles({ ...LARGE, extension: 'csv', encode: asCsv }), reader: 'read_csv' },
  parquet,
  'small-files': {
    rows: 100_000,
    source: () => orderFiles({ files: 10_000, rowsPerFile: 10, extension: 'json', encode: asJsonLines }),
    reader: 'read_json',
  },
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(WORKLOADS);
for (const name of chosen) {
  assert(WORKLOADS[name], `The workloads are ${Object.keys(WORKLOADS).join(', ')}.`);
  const { rows, reader, target } = WORKLOADS[name];
  const source = await WORKLOADS[name].source();
  const inputMb = readdirSync(source).reduce((sum, file) => sum + statSync(join(source, file)).size, 0) / 1e6;
  const copy = (folder) =>
    `COPY (FROM ${reader}(${quoted(join(source, '*'))})) TO ${quoted(join(folder, 'out.parquet'))}`;
  const duckDb = () => measure((folder) => [join(import.meta.dirname, 'duckdb.js'), copy(folder)]);
  compare(
    `${name}: ${rows} rows, ${inputMb.toFixed(0)} MB`,
    () => measureLoad(source, rows),
    { DuckDB: duckDb },
    target,
  );
}
