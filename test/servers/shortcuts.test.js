import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { json } from '../pipeline/project.js';
import { optionFlags, sorted } from '../support/cli.js';
import { deltaQueries, python } from '../support/delta-rs.js';
import { longshore, workspace } from '../support/in-process.js';
import { usePyIceberg } from '../support/pyiceberg.js';
import { scratch } from '../support/scratch.js';
import { newS3Location } from '../support/stores.js';

// Pages that are copied and files that are passed over, judged by other engines and on a real store.

const pyIceberg = usePyIceberg();

const WRITE = `
import sys, pyarrow as pa, pyarrow.parquet as pq
for n in range(2):
    ids = range(30000 * n, 30000 * (n + 1))
    columns = {
        "id": ids,
        "url": [None if i % 5 == 0 else f"https://example.org/{i * 2654435761 % 2**32:x}" for i in ids],
        "kind": [f"é{n}{i % 7}" for i in ids],
        "user": [None if i % 11 == 0 else {"age": i % 90, "tags": ["a", None][: i % 3]} for i in ids],
    }
    pq.write_table(pa.table(columns), f"{sys.argv[1]}/{n}.parquet")`;

async function copied(options) {
  const folder = scratch();
  await python('-c', WRITE, folder);
  const it = workspace(Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))])));
  expect((await it.load({ maxFilesPerTrigger: 1, ...options })).status).toBe(0);
  const [part] = readdirSync(it.table, { recursive: true }).filter((name) => name.endsWith('.parquet'));
  const page = readFileSync(join(folder, '0.parquet')).subarray(1000, 1200);
  const other = readFileSync(join(folder, '1.parquet')).subarray(1000, 1200);
  expect([page, other].some((bytes) => readFileSync(join(it.table, part)).includes(bytes))).toBe(true);
  return { folder, table: it.table };
}

test('delta-rs reads and filters copied columns, also in a clustered table', async () => {
  const { table } = await copied({ clusterBy: 'kind' });
  const filters = ['id = 59999', "kind = 'é16'", 'url is null', '"user".age = 89', 'array_length("user".tags) = 2'];
  const counts = await deltaQueries(
    table,
    filters.map((it) => `select count(*) as n from t where ${it}`),
  );
  const ids = Array.from({ length: 60_000 }, (_, id) => id);
  const tests = [
    (i) => i === 59_999,
    (i) => i >= 30_000 && i % 7 === 6,
    (i) => i % 5 === 0,
    (i) => i % 11 && i % 90 === 89,
    (i) => i % 11 && i % 3 === 2,
  ];
  expect(counts).toEqual(tests.map((holds) => [{ n: ids.filter(holds).length }]));
});

test('pyiceberg reads and filters copied columns', async () => {
  const { folder, table } = await copied({ 'sink.format': 'iceberg' });
  const code = `
    theirs = pq.read_table(folder).to_pylist()
    ours = sorted(rows(where, list(theirs[0])), key=lambda row: row["id"])
    result = [ours == theirs, len(rows(where, ["id"], "kind = 'é16'")), rows(where, ["id"], "id >= 59999")]`;
  expect(await pyIceberg(code, { folder, where: table })).toEqual([true, 4286, [{ id: 59_999 }]]);
});

test.each([
  ['delta', 'shop'],
  ['iceberg', 'shop'],
  ['iceberg', 'day(time), bucket(4, id), truncate(1, name)'],
])('a query on a remote %s table by %s gives what one on disk does', async (format, partitionBy) => {
  const rowsOf = (day) =>
    [0, 1].map((at) => ({
      id: 10 * day + at,
      time: `2026-03-0${day}T12:00:0${at}Z`,
      day: `2026-03-0${day}`,
      name: `${day}${'x'.repeat(40)}${at}`,
      shop: `s${day % 2}`,
    }));
  const it = workspace(Object.fromEntries([1, 2, 3].map((day) => [`${day}.json`, json(...rowsOf(day))])));
  const options = {
    schema: 'id BIGINT, time TIMESTAMP, day DATE, name STRING, shop STRING',
    maxFilesPerTrigger: 1,
    'sink.format': format,
    partitionBy,
  };
  const remote = (await newS3Location()).url;
  for (const table of [it.table, remote])
    expect((await longshore(['load', it.source, table, ...optionFlags(options)])).status).toBe(0);
  const filters = [
    'id = 21',
    'id between 11 and 20',
    "time = '2026-03-02 12:00:01Z'",
    "time::date > '2026-03-02'",
    "day = date '2026-03-01'",
    `name = '3${'x'.repeat(40)}1'`,
    "name > '2'",
    "shop = 's0'",
  ];
  for (const sql of [...filters.map((filter) => `select id from t where ${filter}`), 'select count(*) as n from t']) {
    const [near, far] = await Promise.all(
      [it.table, remote].map(async (table) => sorted((await longshore(['query', '--json', table, sql])).json)),
    );
    expect([near.length > 0, far], sql).toEqual([true, near]);
  }
});
