import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { promisify } from 'node:util';
import { CLI, INFERRING, scratchFolder, verdict } from '../measure.js';
import { LARGE, LARGE_ROWS, largeJson } from '../throughput.js';
import { startProxy } from './proxy.js';
import { newBucket } from './stream.js';

/** Each with its answer, and the most data files that it needs, unless it needs all. */
const QUERIES = [
  ['select count(*) as n from t', LARGE_ROWS, 0],
  ['select count(*) as n from t where id = 1234567', 1, 1],
  ['select count(distinct id) as n from t', LARGE_ROWS],
];

/** Queries of a table that was written a file at a time. */
export default async function query() {
  const [bucket, proxy, cache] = [await newBucket(), await startProxy(), scratchFolder()];
  const env = { ...proxy.env, LONGSHORE_CACHE_DIR: cache };
  const run = (...args) => promisify(execFile)(process.execPath, [CLI, ...args], { env });
  const table = `${bucket.url}/table`;
  await run('load', await largeJson(), table, ...INFERRING, '-o', 'maxFilesPerTrigger=1');
  for (const [sql, n, most] of QUERIES) {
    const started = performance.now();
    assert.deepEqual(JSON.parse((await run('query', '--json', table, sql)).stdout), [{ n }]);
    const seconds = (performance.now() - started) / 1000;
    const paths = proxy.between(started).map(({ path }) => path);
    const { size } = new Set(paths.filter((path) => path.endsWith('.parquet') && !path.includes('_delta_log')));
    const figure = `${sql}: ${size} data files from ${LARGE.files} batches, ${seconds.toFixed(1)} s`;
    if (most === undefined) console.log(`  ${figure}`);
    else verdict(figure, most, size <= most);
  }
  proxy.close();
  rmSync(cache, { recursive: true });
}
