import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { withDaemon } from './daemon.js';
import { asJsonLines, order } from './data.js';
import { CLI, median, p99, verdict } from './measure.js';

const FILES = 600;
const INTERVAL = 50;

/** Has `arrive` deliver 20 files a second. Each counts from when that returns until the daemon logs its commit. */
export async function measureLatency({ config, logs, address }, arrive, targetMs) {
  const committedAt = new Map();
  let committed = 0;
  logs.on('line', (line) => {
    const { event, batchId, files } = JSON.parse(line);
    if (event !== 'batch') return;
    committedAt.set(batchId, performance.now());
    committed += files;
  });
  while (!(await fetch(`${address}/readyz`)).ok) await sleep(INTERVAL);
  await sleep(1000);

  const arrivedAt = new Map();
  const arrivals = [];
  for (let file = 0, started = performance.now(); file < FILES; file++) {
    await sleep(started + file * INTERVAL - performance.now());
    const name = `${file}.json`;
    const content = asJsonLines(Array.from({ length: 10 }, (_, row) => order(10 * file + row)));
    arrivals.push(arrive(name, content).then(() => arrivedAt.set(name, performance.now())));
  }
  await Promise.all(arrivals);
  while (committed < FILES) await sleep(INTERVAL);

  const files = JSON.parse(execFileSync(process.execPath, [CLI, 'files', config, '--json']));
  assert.equal(files.length, FILES);
  const times = files.map(({ path, batchId }) => committedAt.get(batchId) - arrivedAt.get(path));
  const figure = `median ${median(times).toFixed(0)} ms, p99 ${p99(times).toFixed(0)} ms, of ${FILES} files`;
  verdict(figure, `${targetMs} ms at p99`, p99(times) <= targetMs);
}

export function renamed() {
  const streams = {
    s: { source: 'empty', options: { inferColumnTypes: true, inferTimestamp: true }, sink: { path: 'table' } },
  };
  return withDaemon(
    { streams },
    () => {},
    (daemon) =>
      measureLatency(
        daemon,
        async (name, content) => {
          writeFileSync(join(daemon.folder, name), content);
          renameSync(join(daemon.folder, name), join(daemon.folder, 'empty', name));
        },
        100,
      ),
  );
}
