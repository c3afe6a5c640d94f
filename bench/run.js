import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { asCsv, asJsonLines, orderFiles } from './data.js';
import { CLI, inTurns, measure, RUNS } from './measure.js';

// `npm run bench` runs every workload, and `npm run bench -- json` only those named. It fails if a target is missed.

const LARGE = { files: 20, rowsPerFile: 100_000 };

const WORKLOADS = {
  json: {
    rows: 2_000_000,
    source: () => orderFiles({ ...LARGE, extension: 'json', encode: asJsonLines }),
    reader: 'read_json',
    target: { ratio: 2, peakMb: 600 },
  },
  csv: { rows: 2_000_000, source: () => orderFiles({ ...LARGE, extension: 'csv', encode: asCsv }), reader: 'read_csv' },
  'small-files': {
    rows: 100_000,
    source: () => orderFiles({ files: 10_000, rowsPerFile: 10, extension: 'json', encode: asJsonLines }),
    reader: 'read_json',
  },
};

function loadWithLongshore(source, rows) {
  const options = ['-o', 'inferColumnTypes=true', '-o', 'inferTimestamp=true'];
  return measure(
    (folder) => [CLI, 'load', source, join(folder, 'table'), ...options],
    (folder) => {
      const sql = 'select count(*) as rows, count(distinct id) as ids, count(_rescued_data) as rescued from t';
      const [counts] = JSON.parse(execFileSync(process.execPath, [CLI, 'query', '--json', join(folder, 'table'), sql]));
      assert.deepEqual(counts, { rows, ids: rows, rescued: 0 });
    },
  );
}

function copyWithDuckDb(source, reader) {
  const quoted = (path) => `'${path.replaceAll("'", "''")}'`;
  return measure((folder) => [
    join(import.meta.dirname, 'duckdb.js'),
    `COPY (FROM ${reader}(${quoted(join(source, '*'))})) TO ${quoted(join(folder, 'out.parquet'))}`,
  ]);
}

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(WORKLOADS);
console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.version}, median of ${RUNS}`);
for (const name of chosen) {
  assert(WORKLOADS[name], `The workloads are ${Object.keys(WORKLOADS).join(', ')}.`);
  const { rows, reader, target } = WORKLOADS[name];
  const source = await WORKLOADS[name].source();
  const inputMb = readdirSync(source).reduce((sum, file) => sum + statSync(join(source, file)).size, 0) / 1e6;
  const [ours, peer] = inTurns([() => loadWithLongshore(source, rows), () => copyWithDuckDb(source, reader)]);
  const ratio = ours.seconds / peer.seconds;
  const figures = (it) =>
    `${it.seconds.toFixed(2)} s, peak ${it.peakMb.toFixed(0)} MB, output ${it.outputMb.toFixed(1)} MB`;
  console.log(
    `\n${name}: ${rows} rows, ${inputMb.toFixed(0)} MB\n  Longshore ${figures(ours)}\n  DuckDB    ${figures(peer)}`,
  );
  const met = !target || (ratio <= target.ratio && ours.peakMb < (target.peakMb ?? Infinity));
  const limits = target && `${target.ratio} times${target.peakMb ? `, under ${target.peakMb} MB` : ''}`;
  console.log(
    `  ${ratio.toFixed(2)} times DuckDB's time${target ? ` (target ${limits}: ${met ? 'met' : 'MISSED'})` : ''}`,
  );
  if (!met) process.exitCode = 1;
}
