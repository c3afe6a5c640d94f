import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import { asCsv, asJsonLines, cachedFolder, orderFiles, quoted } from './data.js';
import { CLI, inTurns, measure, measureLoad, verdict } from './measure.js';
import { LARGE, LARGE_ROWS, largeJson, largeParquet } from './throughput.js';

// Inputs that a converter's benchmark leaves out, each beside the plain input that is most like it.

const contentsOf = (folder) => readdirSync(folder).map((name) => readFileSync(join(folder, name)));

const ONE_FILE = {
  'One gzip file': async (folder) =>
    writeFileSync(join(folder, 'all.json.gz'), gzipSync(Buffer.concat(contentsOf(await largeJson())))),
  async 'One JSON array'(folder) {
    for (const [at, lines] of contentsOf(await largeJson()).entries())
      appendFileSync(
        join(folder, 'all.json'),
        (at === 0 ? '[' : ',') + lines.toString().trimEnd().replaceAll('\n', ','),
      );
    appendFileSync(join(folder, 'all.json'), ']');
  },
  // In zstd, so that it is decoded and not only copied.
  async 'One Parquet file'(folder) {
    const connection = await (await DuckDBInstance.create()).connect();
    const [from, to] = [join(await largeParquet(), '*'), join(folder, 'all.parquet')].map(quoted);
    await connection.run(`copy (from read_parquet(${from})) to ${to} (compression zstd)`);
  },
};

async function oneFile() {
  const loads = {};
  for (const [name, fill] of Object.entries(ONE_FILE)) {
    const source = await cachedFolder(name.toLowerCase().replaceAll(' ', '-'), fill);
    loads[name] = () => measureLoad(source, LARGE_ROWS);
  }
  for (const [name, { seconds, cpuSeconds }] of Object.entries(inTurns(loads))) {
    const busy = (100 * cpuSeconds) / seconds / availableParallelism();
    verdict(`${name}: the cores are ${busy.toFixed(0)}% busy`, '80%', busy > 80);
  }
}

/** `loads` are the plain one and the other. */
function beside(loads, what, most) {
  const [plain, other] = Object.values(inTurns(loads));
  const ratio = other[what] / plain[what];
  verdict(`${ratio.toFixed(2)} times the ${what === 'seconds' ? 'time' : 'CPU'}`, most, ratio <= most);
}

async function lineBreaks() {
  const load = async (name, gap) => {
    const encode = (orders) =>
      asCsv(orders.map((it) => ({ ...it, category: `"${it.category},${gap}and so${gap}on"`.replace(',', ', ') })));
    const source = await orderFiles({ ...LARGE, extension: 'csv', name, encode });
    return () => measureLoad(source, LARGE_ROWS);
  };
  beside({ Spaces: await load('quoted', ' '), 'Line breaks': await load('line-breaks', '\n') }, 'seconds', 1.3);
}

async function maps() {
  const encode = (orders) =>
    asJsonLines(orders.map((it) => ({ ...it, counts: { seen: it.user.geo.zone, sold: 1, left: it.id % 7 } })));
  const source = await orderFiles({ ...LARGE, extension: 'json', name: 'maps', encode });
  const flags = ['-o', 'schemaHints=counts MAP<STRING, BIGINT>'];
  const loads = {
    Struct: () => measureLoad(source, LARGE_ROWS),
    Map: () => measureLoad(source, LARGE_ROWS, undefined, { flags }),
  };
  beside(loads, 'seconds', 1.3);
}

/** A load of one file of JSON lines, with default settings. */
async function loadOf(name, rows, record) {
  const records = () => Array.from({ length: rows }, (_, id) => ({ id, ...record(id) }));
  const source = await cachedFolder(name, (folder) => writeFileSync(join(folder, 'all.json'), asJsonLines(records())));
  return () =>
    measure(
      (folder) => [CLI, 'load', source, join(folder, 'table'), '-o', 'inferColumnTypes=true'],
      (folder) => {
        const sql = 'select count(distinct id) as rows from t';
        assert.deepEqual(
          JSON.parse(execFileSync(process.execPath, [CLI, 'query', '--json', join(folder, 'table'), sql])),
          [{ rows }],
        );
      },
    );
}

async function distinctKeys() {
  const results = inTurns({
    'In an object': await loadOf('keys-nested', 200_000, (id) => ({ counts: { [`customer_${id}`]: id } })),
    'At the top': await loadOf('keys-top', 200_000, (id) => ({ [`customer_number_${id}`]: id })),
  });
  for (const [name, { cpuSeconds }] of Object.entries(results))
    verdict(`${name}: ${cpuSeconds.toFixed(1)} s of CPU`, 3, cpuSeconds <= 3);
}

async function sparse() {
  const over = (columns) =>
    loadOf(`sparse-${columns}`, 200_000, (id) =>
      Object.fromEntries([0, 1, 2, 3, 4].map((at) => [`c${1000 + ((7 * id + 41 * at) % (columns - 10))}`, id])),
    );
  beside({ '200 columns': await over(200), '2,000 columns': await over(2000) }, 'cpuSeconds', 3);
}

export const slowPaths = {
  'one-file': oneFile,
  'line-breaks': lineBreaks,
  maps,
  'distinct-keys': distinctKeys,
  sparse,
};
