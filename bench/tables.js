import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { countsOf, startProxy } from './cloud/proxy.js';
import { newBucket, withStream } from './cloud/stream.js';
import { withDaemon } from './daemon.js';
import { verdict } from './measure.js';

// What a table for each folder costs: the requests of 200 idle tables, and the memory of 1,000.

const [IDLE_TABLES, FILES, MANY_TABLES] = [200, 5000, 1000];
/** The daemon's clock runs faster, as each table's turn comes only once in 1,000 seconds. Any faster, and MinIO refuses its time. */
const SPEED = 5;
const [SETTLE_MS, IDLE_MS] = [200_000, 1_000_000];
const row = (id) => `{"id":${id},"note":"row ${id}"}\n`;

async function idleRequests(source, path) {
  const [bucket, proxy] = [await newBucket(), await startProxy()];
  proxy.env.BENCH_SPEED = SPEED;
  await bucket.fill(FILES, (id) => [`landing/t${id % IDLE_TABLES}/${id}.json`, row(id)]);
  const stream = { source: `${bucket.url}/${source}`, sink: { path: `${bucket.url}/${path}` } };
  const measure = async ({ log, child }) => {
    let files = 0;
    log.on('batch', (it) => {
      files += it.files;
    });
    while (files < FILES) await once(log, 'batch');
    child.kill('SIGUSR2');
    await sleep(SETTLE_MS / SPEED);
    const from = performance.now();
    await sleep(IDLE_MS / SPEED);
    return proxy.between(from, from + IDLE_MS / SPEED);
  };
  const nodeArgs = ['--require', join(import.meta.dirname, 'cloud/fast-clock.cjs')];
  return withStream(proxy, stream, measure, { nodeArgs }).finally(proxy.close);
}

function land(folder, round) {
  for (let table = 0; table < MANY_TABLES; table++) {
    mkdirSync(join(folder, `in/t${table}`), { recursive: true });
    writeFileSync(join(folder, `in/t${table}/${round}.json`), row(table));
  }
}

/** Each table loads a file at the start, and another while all run. */
async function memory() {
  const streams = { s: { source: 'in/{table}', sink: { path: 'lake/{table}' } } };
  await withDaemon(
    { streams },
    (config) => land(dirname(config), 0),
    async ({ address, folder, logs, pid }) => {
      const started = performance.now();
      let batches = 0;
      logs.on('line', (line) => {
        batches += Number(line.includes('"event":"batch"'));
      });
      while (batches < MANY_TABLES) await once(logs, 'line');
      console.log(`  ${MANY_TABLES} tables were created in ${((performance.now() - started) / 1000).toFixed(1)} s`);
      land(folder, 1);
      while (batches < 2 * MANY_TABLES) await once(logs, 'line');
      for (const path of ['/metrics', '/v1/streams']) await (await fetch(address + path)).text();
      const peakMb = (/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] * 1024) / 1e6;
      verdict(`${MANY_TABLES} tables: peak ${peakMb.toFixed(0)} MB`, 'under 500', peakMb < 500);
    },
  );
}

const parts = {
  memory,
  async requests() {
    const [one, many] = await Promise.all([
      idleRequests('landing', 'table'),
      idleRequests('landing/{table}', 'lake/{table}'),
    ]);
    console.log(
      `  Idle for ${IDLE_MS / 1000} s. One stream: ${countsOf(one)}. ${IDLE_TABLES} tables: ${countsOf(many)}.`,
    );
    verdict(`${(many.length / one.length).toFixed(2)} times the requests`, '2.00', many.length <= 2 * one.length);
  },
};
for (const name of process.argv[2] ? [process.argv[2]] : Object.keys(parts)) await parts[name]();
