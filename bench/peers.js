import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { quoted } from './data.js';
import { measure, scratchFolder } from './measure.js';

const DUCKDB = join(import.meta.dirname, 'duckdb.js');
const PYTHON = process.env.BENCH_PYTHON ?? 'python3';

/** What `with-peers.sh` has fetched. */
export const tool = (path) => join(process.env.LONGSHORE_TOOLS, path);

export const duckDbRun = (sql) => Number(execFileSync(process.execPath, [DUCKDB, sql]));

/** Each converts the files to one Parquet file with Snappy. DuckDB 1.5 is the release that Longshore depends on. */
export function converters(format, source, rows) {
  const glob = join(source, '*');
  const target = (folder) => join(folder, 'out.parquet');
  // Counting only times shows that each has parsed them.
  const check = (folder) => {
    const times = `SELECT 1 FROM ${quoted(target(folder))} WHERE typeof(time) LIKE 'TIMESTAMP%' AND time IS NOT NULL`;
    assert.equal(duckDbRun(`COPY (${times}) TO ${quoted(join(folder, 'rows.csv'))}`), rows);
  };
  const copy = (folder) => `COPY (FROM read_${format}(${quoted(glob)})) TO ${quoted(target(folder))}`;
  const own = (name) => join(import.meta.dirname, name);
  return {
    'DuckDB 1.5': () => measure((folder) => [DUCKDB, copy(folder)], check),
    'DuckDB 2.0': () => measure((folder) => [DUCKDB, copy(folder), tool('duckdb-2')], check),
    Polars: () =>
      timed((folder) => [tool('polars/bin/python'), own('polars-peer.py'), format, glob, target(folder)], check),
    ClickHouse: () =>
      measure((folder) => [own('clickhouse.cjs'), tool('chdb/node_modules/chdb'), format, glob, target(folder)], check),
  };
}

/** As `measure`, for a program that is not Node. */
function timed(commandFor, check) {
  const folder = scratchFolder();
  try {
    const [program, ...args] = commandFor(folder);
    const started = performance.now();
    execFileSync(program, args);
    const seconds = (performance.now() - started) / 1000;
    check(folder);
    return { seconds, outputMb: statSync(join(folder, 'out.parquet')).size / 1e6 };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export function spark(format, source, rows) {
  if (spawnSync(PYTHON, ['-c', 'import pyspark']).status !== 0) {
    console.log('  Spark is left out: set BENCH_PYTHON to a Python that has pyspark.');
    return {};
  }
  function run() {
    const folder = scratchFolder();
    try {
      const env = { ...process.env, PYSPARK_PYTHON: PYTHON, SPARK_LOCAL_IP: '127.0.0.1' };
      const started = performance.now();
      execFileSync(PYTHON, [join(import.meta.dirname, 'spark.py'), format, source, folder], { env, stdio: 'pipe' });
      const seconds = (performance.now() - started) / 1000;
      const written = `read_parquet(${quoted(join(folder, 'table/*.parquet'))})`;
      assert.equal(duckDbRun(`COPY (SELECT id FROM ${written}) TO ${quoted(join(folder, 'ids.csv'))}`), rows);
      return { seconds };
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }
  return { Spark: Object.assign(run, { isSlow: true }) };
}
