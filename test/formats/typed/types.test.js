import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSchema } from '../../../src/schema/ddl.js';
import { widest } from '../../../src/schema/widest.js';
import { decodeFixture, expectVerdictOrRows, fixture, mutationsOf } from '../../support/typed.js';

const FILES = ['types.parquet', 'types.orc', ...['v1', 'zlib', 'snappy', 'lz4', 'zstd'].map((it) => `types.${it}.orc`)];

const COLUMNS = {
  long: ['BIGINT', 9007199254740993n, -(2n ** 63n)],
  tiny: ['TINYINT', -128, 127],
  flag: ['BOOLEAN', true, false],
  single: ['FLOAT', Math.fround(0.1), Number.NaN],
  money: ['DECIMAL(38,9)', '12345678901234567890.123456789', '-0.500000000'],
  text: ['STRING', 'žluťoučký', ''],
  bytes: ['BINARY', Buffer.from([255, 0]), Buffer.from('abc')],
  day: ['DATE', '2026-01-31', '0001-01-01'],
  instant: ['TIMESTAMP', '2026-01-31T10:10:10.123456', '1900-01-01T00:00:00.500000'],
  local: ['TIMESTAMP', '2026-01-31T10:10:10.123456', '1969-12-31T00:00:00.000000'],
  user: ['STRUCT<name: STRING, tags: ARRAY<BIGINT>>', { name: 'a', tags: [1n, null] }, { name: null, tags: [] }],
  counts: [
    'MAP<INT, STRING>',
    new Map([
      [1, 'one'],
      [2, null],
    ]),
    new Map(),
  ],
  unset: ['SMALLINT', null, null],
};
const columns = Object.entries(COLUMNS);
const rowOf = (pick) => Object.fromEntries(columns.map(([name, values]) => [name, pick(values)]));

test.each(FILES)('%s keeps its types, order and values', async (name) => {
  const { schema, rows, rescued } = await decodeFixture(name);
  expect(parseSchema(schema)).toEqual(parseSchema(columns.map(([column, [type]]) => `${column} ${type}`).join()));
  expect(rows).toEqual([rowOf((it) => it[1]), rowOf(() => null), rowOf((it) => it[2])]);
  expect(rescued).toEqual([null, null, null]);
});

test.each(FILES)('a damaged %s gets a verdict or keeps its rows', async (name) => {
  await fc.assert(fc.asyncProperty(mutationsOf(fixture(name)), (bytes) => expectVerdictOrRows(name, bytes, [3])));
});

test.each([
  ['long DOUBLE', null, '{"long":9007199254740993}'],
  ['long DECIMAL(20,2)', '9007199254740993.00', null],
  ['tiny BIGINT', -128n, null],
  ['tiny TIMESTAMP', null, '{"tiny":-128}'],
  ['flag INT', null, '{"flag":true}'],
  ['single DOUBLE', Math.fround(0.1), null],
  ['single STRING', '0.1', null],
  ['money DECIMAL(38,2)', null, '{"money":12345678901234567890.123456789}'],
  ['text BINARY', Buffer.from('žluťoučký'), null],
  ['bytes STRING', null, '{"bytes":"/wA="}'],
  ['day TIMESTAMP', '2026-01-31T00:00:00.000000', null],
  ['instant DATE', null, '{"instant":"2026-01-31T10:10:10.123456Z"}'],
  ['instant TIMESTAMP_NTZ', null, '{"instant":"2026-01-31T10:10:10.123456Z"}'],
  ['local TIMESTAMP_NTZ', '2026-01-31T10:10:10.123456', null],
  ['user STRING', '{"name":"a","tags":[1,null]}', null],
  ['user.tags.element BOOLEAN', { name: 'a', tags: [null, null] }, '{"user":{"tags":[1,null]}}'],
  ['counts.key DATE', new Map(), '{"counts":{"1":"one","2":null}}'],
  [
    'counts.value INT',
    new Map([
      [1, null],
      [2, null],
    ]),
    '{"counts":{"1":"one"}}',
  ],
])('the hint %s is a read type, and no cast', async (schemaHints, value, json) => {
  const { rows, rescued } = await decodeFixture('types.parquet', { schemaHints });
  expect([rows[0][/^\w+/.exec(schemaHints)[0]], rescued[0]]).toEqual([value, json]);
});

test('fields outside a given schema are rescued, unless the mode drops them', async () => {
  const schema = 'ID BIGINT';
  expect((await decodeFixture('monday.orc', { schema })).rescued).toEqual(['{"id":1,"total":1.5}', '{"id":2}']);
  const dropped = await decodeFixture('monday.orc', {
    schema,
    schemaEvolutionMode: 'none',
    readerCaseSensitive: false,
  });
  expect([dropped.rows, dropped.rescued]).toEqual([
    [{ ID: 1n }, { ID: 2n }],
    [null, null],
  ]);
});

test.each(['types.parquet', 'types.orc'])('%s is held to the limits', async (name) => {
  for (const [limit, value] of Object.entries({ maxColumns: 5, maxNestingDepth: 2, maxRecordSize: 20 })) {
    await expect(decodeFixture(name, { [limit]: value })).rejects.toThrow(limit);
  }
});

test('the widest type does not depend on the order of the files', () => {
  const ddl = 'TINYINT;INT;BIGINT;FLOAT;DOUBLE;DECIMAL(5,2);DECIMAL(38,30);DECIMAL(38,0);DATE;TIMESTAMP;BINARY;STRING';
  const types = ddl.split(';').map((type) => parseSchema(`a ${type}`)[0].type);
  const type = fc.constantFrom(...types);
  fc.assert(
    fc.property(type, type, type, (a, b, c) => {
      expect(widest(widest(a, b), c)).toEqual(widest(widest(c, a), b));
    }),
  );
  expect(widest(types[1], types[5])).toEqual({ kind: 'decimal', precision: 12, scale: 2 });
});
