import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { asJsonLines, order, orderFiles } from './data.js';
import {
  CLI,
  INFERRING,
  inTurns,
  MACHINE,
  measure,
  measureLoad,
  median,
  RUNS,
  scratchFolder,
  verdict,
} from './measure.js';

// A projecting, filtering transform beside the plain load; then the memory of a window, early and late in its life.

const SIZE = { files: Number(process.env.BENCH_FILES ?? 20), rowsPerFile: 100_000 };
const SECONDS = Number(process.env.BENCH_SECONDS ?? 80);
const TRIGGER_MS = 250;
const WINDOW_BATCHES = 20;
const ROWS_A_FILE = 2000;
const FLAT =
  'select id, time, upper(category) as category, amount * 1.2 as gross, user.geo.city from batch where id % 4 > 0';
const NESTED = 'select * exclude (flag), amount * 1.2 as gross from batch where id % 4 > 0';

const SINKS = {
  Delta: [],
  'Delta with partitions': ['-o', 'partitionBy=category'],
  Iceberg: ['-o', 'sink.format=iceberg'],
};

const query = (table, sql) => JSON.parse(execFileSync(process.execPath, [CLI, 'query', '--json', table, sql]))[0];

async function cost() {
  const rows = SIZE.files * SIZE.rowsPerFile;
  const source = await orderFiles({ ...SIZE, extension: 'json', encode: asJsonLines });
  const transformed = (sql, flags) => () =>
    measure(
      (folder) => [CLI, 'load', source, join(folder, 'table'), ...INFERRING, ...flags, '-o', `transform=${sql}`],
      (folder) => {
        const counts = query(join(folder, 'table'), 'select count(*) as rows, count(distinct id) as ids from t');
        assert.deepEqual(counts, { rows: 0.75 * rows, ids: 0.75 * rows });
      },
    );
  console.log(`${rows} JSON rows, of which each transform keeps 3 in 4 (${MACHINE}, median of ${RUNS})`);
  for (const [sink, flags] of Object.entries(SINKS)) {
    console.log(sink);
    const { Plain, ...others } = inTurns({
      Plain: () => measureLoad(source, rows, undefined, { flags }),
      Flat: transformed(FLAT, flags),
      Nested: transformed(NESTED, flags),
    });
    for (const [name, { seconds }] of Object.entries(others))
      verdict(
        `${name}: ${(seconds / Plain.seconds).toFixed(2)} times the plain load`,
        '1.50',
        seconds <= 1.5 * Plain.seconds,
      );
  }
}

async function windowMemory(folder) {
  const config = {
    http: { port: 0 },
    cacheDir: 'cache',
    streams: {
      recent: {
        source: 'landing',
        options: { inferColumnTypes: true, settleTime: 0 },
        trigger: { processingTime: `${TRIGGER_MS} ms` },
        window: { length: `${WINDOW_BATCHES * TRIGGER_MS} ms` },
        transform: 'select batch_time, category, count(*) as orders, sum(amount) as amount from batch group by all',
        sink: { path: 'table' },
      },
    },
  };
  mkdirSync(join(folder, 'landing'));
  writeFileSync(join(folder, 'config.yaml'), JSON.stringify(config));
  const daemon = spawn(process.execPath, [CLI, 'run', join(folder, 'config.yaml')], { stdio: 'ignore' });
  const content = asJsonLines(Array.from({ length: ROWS_A_FILE }, (_, id) => order(id)));
  const megabytes = [];
  try {
    for (let file = 0, end = Date.now() + 1000 * SECONDS; Date.now() < end; file++) {
      writeFileSync(join(folder, 'next'), content);
      renameSync(join(folder, 'next'), join(folder, 'landing', `${file}.json`));
      await sleep(TRIGGER_MS);
      megabytes.push((Number(execFileSync('ps', ['-o', 'rss=', '-p', String(daemon.pid)])) * 1024) / 1e6);
    }
  } finally {
    if (daemon.kill()) await once(daemon, 'exit');
  }
  const { windows } = query(join(folder, 'table'), 'select count(distinct batch_time) as windows from t');
  const kept = readdirSync(join(folder, 'table/_delta_log/.longshore/recent/kept/window')).length;
  // The first quarter is left out, as the heaps are still finding their size.
  const quarter = (index) =>
    median(megabytes.slice((index * megabytes.length) / 4, ((index + 1) * megabytes.length) / 4));
  const [early, late] = [quarter(1), quarter(3)];
  console.log(
    `A window of ${WINDOW_BATCHES} batches, made ${windows} times in ${SECONDS} s from ${megabytes.length} files`,
  );
  verdict(
    `${early.toFixed(0)} MB in the second quarter, ${late.toFixed(0)} MB in the last`,
    'within 10%',
    late <= 1.1 * early,
  );
  verdict(`${kept} batches left in the checkpoint`, `${WINDOW_BATCHES + 2} at most`, kept <= WINDOW_BATCHES + 2);
}

if (SIZE.files > 0) await cost();
if (SECONDS > 0) {
  const folder = scratchFolder();
  await windowMemory(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
}
