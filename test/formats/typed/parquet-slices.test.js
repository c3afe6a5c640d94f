import * as arrow from 'apache-arrow';
import { Compression, Table, WriterPropertiesBuilder, WriterVersion, writeParquet } from 'parquet-wasm';
import { afterEach, expect, test } from 'vitest';
import { sizes } from '../../../src/formats/typed/parquet/row-group.js';
import { decode } from '../../support/decode.js';

const usual = { ...sizes };
afterEach(() => Object.assign(sizes, usual));

const ROWS = 3000;
const column = (value, type) =>
  arrow.vectorFromArray(
    Array.from({ length: ROWS }, (_, row) => value(row)),
    type,
  );
const members = { near: new arrow.Bool(), at: new arrow.Float64(), far: new arrow.Int64() };
const PLACE = new arrow.Struct(Object.entries(members).map(([name, type]) => new arrow.Field(name, type, true)));

/** Its columns' pages end at different rows, also within the struct. */
function file(version, hasDictionary, pageBytes) {
  const table = new arrow.Table({
    id: column((row) => BigInt(row)),
    text: column((row) => (row % 7 === 0 ? null : 'x'.repeat(row % 90)), new arrow.Utf8()),
    place: column(
      (row) => (row % 11 === 5 ? null : { near: row % 2 === 0, at: row / 8, far: BigInt(row % 13) }),
      PLACE,
    ),
    list: column(
      (row) => Array.from({ length: (row + 1) % 5 }, (_, at) => row + at),
      new arrow.List(new arrow.Field('element', new arrow.Int32(), true)),
    ),
  });
  const properties = new WriterPropertiesBuilder()
    .setCompression(Compression.SNAPPY)
    .setWriterVersion(WriterVersion[version])
    .setDictionaryEnabled(hasDictionary)
    .setDictionaryPageSizeLimit(2000)
    .setDataPageSizeLimit(pageBytes)
    .setWriteBatchSize(17);
  return writeParquet(Table.fromIPCStream(arrow.tableToIPC(table, 'stream')), properties.build());
}

test.each([
  ['V1', true, 300],
  ['V1', false, 300],
  ['V2', true, 300],
  ['V1', false, 1e6],
])('a row group gives the same rows in slices: %s, dictionary %s, pages of %i bytes', async (...shape) => {
  const bytes = file(...shape);
  const { rows } = await decode('a.parquet', bytes);
  expect(rows).toHaveLength(ROWS);
  for (const slice of [9000, 200_000, 1e9]) {
    Object.assign(sizes, { wholeGroup: 0, slice });
    expect((await decode('a.parquet', bytes)).rows).toEqual(rows);
  }
});
