import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import * as arrow from 'apache-arrow';
import fc from 'fast-check';
import { Compression, Table, WriterPropertiesBuilder, writeParquet } from 'parquet-wasm';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Rows } from '../../src/columns/rows.js';
import { FileError } from '../../src/errors.js';
import { readFile } from '../../src/formats/read.js';
import { sizes } from '../../src/formats/typed/parquet/row-group.js';
import { CopiedChunk } from '../../src/parquet/copied-chunk.js';
import { ParquetEncoder } from '../../src/parquet/encoder.js';
import { parseSchema } from '../../src/schema/ddl.js';
import { rowRules } from '../../src/sources/rules.js';
import { decode, specFor } from '../support/decode.js';
import { rig } from '../support/engine.js';
import { scratch } from '../support/scratch.js';
import { mutationsOf } from '../support/typed.js';

// Copying may only be a shortcut: with it or without, a file gives the same rows, statistics and verdict.

const usual = { ...sizes };
let finished;
beforeEach(() => {
  sizes.leastCopied = 0;
  finished = vi.spyOn(CopiedChunk.prototype, 'finish');
});
afterEach(() => {
  Object.assign(sizes, usual);
  vi.restoreAllMocks();
});
const copiedLeaves = () => [...new Set(finished.mock.contexts.map(({ leaf }) => leaf.path.join('.')))].sort();

async function duck(sql) {
  const connection = await (await DuckDBInstance.create(':memory:')).connect();
  return (await connection.runAndReadAll(sql)).getRowsJson();
}

async function byDuckDb(select, options = '') {
  const path = join(scratch(), 'a.parquet');
  await duck(`copy (${select}) to '${path}' (row_group_size 2048 ${options})`);
  return readFileSync(path);
}

const MIXED = `select i as id, (i % 100)::tinyint as tiny, nullif(i % 3, 0) = 1 as flag, i / 8 as amount,
  'é' || i % 7 as kind, case when i % 5 > 0 then 'u' || i end as url, ('x' || i)::blob as raw,
  date '2026-01-01' + (i % 300)::int as day, to_timestamp(i * 1000) as time, make_timestamp_ms(i)::timestamp_ms as coarse,
  case when i % 11 > 0 then {'n': nullif(i % 4, 0), 'items': case when i % 3 > 0 then [{'a': i, 'b': 'x'}, null][:i % 4] end} end as user,
  [[i], []] as grid, map {'k': i} as tags, i::decimal(12, 2) as price from range(5000) as r(i)`;

async function loaded(files, options) {
  const it = rig(files, options);
  await it.load();
  const stats = it.commits().flatMap((actions) => actions.flatMap(({ add }) => (add ? JSON.parse(add.stats) : [])));
  const own = (all) => Object.entries(all).filter(([name]) => !name.startsWith('_'));
  return {
    rows: await it.query('select * from t order by id'),
    filtered: await it.query("select count(*) from t where id > 4000 and kind = 'é6' or user.n is null"),
    stats: stats.map(({ numRecords, minValues, maxValues, nullCount }) => [
      numRecords,
      ...[minValues, maxValues, nullCount].map(own),
    ]),
  };
}

test.each([
  ['snappy', 'snappy'],
  ['uncompressed', 'zstd'],
  ['snappy', 'gzip'],
])('columns that fit are copied from %s into %s, and the others are decoded beside them', async (from, compression) => {
  const files = { 'a.parquet': await byDuckDb(MIXED, `, compression ${from}`) };
  const copied = await loaded(files, { compression });
  expect(copiedLeaves()).toEqual(
    'amount day flag id kind raw time tiny url user.items.list.element.a user.items.list.element.b user.n'.split(' '),
  );
  sizes.leastCopied = Infinity;
  expect(copied.rows).toHaveLength(5000);
  expect(copied).toEqual(await loaded(files, { compression }));
});

test.each([
  ['a partitioned table', { partitionBy: 'kind' }],
  ['a file size below that of a row group', { targetFileSize: '1k' }],
])('nothing is copied for %s', async (_, options) => {
  const it = rig({ 'a.parquet': await byDuckDb(MIXED) }, options);
  await it.load();
  expect([copiedLeaves(), (await it.ids()).length]).toEqual([[], 5000]);
});

test('values that their column cannot hold are rescued, and the other columns still copied', async () => {
  const select =
    "select i as id, case when i = 7 then date '12000-01-01' else date '2026-01-01' end as day, i as n from range(9) r(i)";
  const it = rig({ 'a.parquet': await byDuckDb(select) }, { schemaHints: 'n STRING' });
  await it.load();
  expect(copiedLeaves()).toEqual(['id']);
  expect(await it.query('select id::int as id, n from t where _rescued_data is not null')).toEqual([{ id: 7, n: '7' }]);
});

test('a large file is shared between tasks by row groups, and its later rows still win a merge', async () => {
  const bytes = await byDuckDb('select 0 as id, i // 2048 as version from range(40960) r(i)');
  const options = { maxPartitionBytes: bytes.length };
  const [all, merged] = [
    rig({ 'a.parquet': bytes }, options),
    rig({ 'a.parquet': bytes }, { ...options, mode: 'upsert', keys: 'id' }),
  ];
  await all.load();
  expect(all.parts().length).toBeGreaterThan(2);
  expect(await all.query('select count(*)::int as n, count(distinct version)::int as versions from t')).toEqual([
    { n: 40960, versions: 20 },
  ]);
  await merged.load();
  expect(await merged.query('select version::int as version from t')).toEqual([{ version: 19 }]);
});

const SCHEMA = 'id BIGINT, text STRING, place STRUCT<near: BOOLEAN, at: BIGINT>, list ARRAY<INT>';

function smallFile(hasDictionary) {
  const column = (value, type) =>
    arrow.vectorFromArray(
      Array.from({ length: 40 }, (_, row) => value(row)),
      type,
    );
  const field = (name, type) => new arrow.Field(name, type, true);
  const table = new arrow.Table({
    id: column((row) => (row === 3 ? null : BigInt(row % 9)), new arrow.Int64()),
    text: column((row) => (row % 7 === 0 ? null : 'é'.repeat(row % 4)), new arrow.Utf8()),
    place: column(
      (row) => (row % 3 === 1 ? null : { near: row % 2 === 0, at: BigInt(row % 5) }),
      new arrow.Struct([field('near', new arrow.Bool()), field('at', new arrow.Int64())]),
    ),
    list: column(
      (row) => (row === 5 ? null : [1, 2, 3].slice(row % 4)),
      new arrow.List(field('element', new arrow.Int32())),
    ),
  });
  const properties = new WriterPropertiesBuilder()
    .setCompression(Compression.UNCOMPRESSED)
    .setDictionaryEnabled(hasDictionary);
  return Buffer.from(writeParquet(Table.fromIPCStream(arrow.tableToIPC(table, 'stream')), properties.build()));
}

/** What DuckDB reads in the part that a file becomes, and the part's statistics. */
async function partOf(bytes, copyLimit, path, connection) {
  const [fields, spec] = [parseSchema(`${SCHEMA}, _rescued_data STRING`), specFor({})];
  const encoder = await ParquetEncoder.open(fields, { compression: 'snappy' });
  const rows = new Rows(fields, rowRules(spec), async ({ root, length }) => encoder.add(root, length));
  rows.copyLimit = copyLimit;
  const read = async function* ({ start, end }) {
    yield bytes.subarray(start, end);
  };
  try {
    await readFile({ name: 'a.parquet', size: bytes.length, read }, rows, { options: spec.reading });
    await rows.flush();
  } catch (error) {
    if (error instanceof FileError) return 'failed';
    throw error;
  }
  const part = encoder.finish();
  writeFileSync(path, part.bytes);
  return [part.stats, (await connection.runAndReadAll(`from '${path}'`)).getRowsJson()];
}

test.each([true, false])('damaged pages never reach a part (dictionary: %s)', async (hasDictionary) => {
  const valid = smallFile(hasDictionary);
  expect((await decode('a.parquet', valid)).rows).toHaveLength(40);
  const pagesEnd = valid.length - 8 - valid.readUInt32LE(valid.length - 8);
  const connection = await (await DuckDBInstance.create(':memory:', { enable_external_file_cache: 'false' })).connect();
  const path = join(scratch(), 'part.parquet');
  const damaged = mutationsOf(valid.subarray(0, pagesEnd)).filter((it) => it.length === pagesEnd);
  await fc.assert(
    fc.asyncProperty(damaged, async (pages) => {
      const bytes = Buffer.concat([pages, valid.subarray(pagesEnd)]);
      const decoded = await partOf(bytes, 0, path, connection);
      const copied = await partOf(bytes, Infinity, path, connection);
      if (decoded !== 'failed' || copied === 'failed') return void expect(copied).toEqual(decoded);
      // The damage is in a field of a page's header that nothing needs, and the part has new headers.
      const part = readFileSync(path);
      expect(await partOf(part, 0, path, connection)).toEqual(copied);
    }),
    { numRuns: 150 },
  );
  expect(copiedLeaves()).toHaveLength(5);
});
