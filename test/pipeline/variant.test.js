import { mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { program, runOnce } from '../support/library.js';
import { command, json, project } from './project.js';

const SINGLE = { singleVariantColumn: 'data' };
const HINTED = { schemaHints: 'v VARIANT' };

async function duck(sql) {
  const connection = await (await DuckDBInstance.create(':memory:')).connect();
  return (await connection.runAndReadAll(sql)).getRowsJS();
}

/** DuckDB by itself, on files of which none has been removed. */
const stored = (it, columns, table = 'table') =>
  duck(`select ${columns} from '${it.at(table)}/*.parquet' order by all`);
const texts = async (it, column = 'v', table = 'table') => it.rows(`${column}::json::varchar`, table);
const actions = (it) =>
  readdirSync(it.at('table/_delta_log'))
    .filter((name) => name.endsWith('.json'))
    .flatMap((name) =>
      readFileSync(it.at(`table/_delta_log/${name}`), 'utf8')
        .trim()
        .split('\n')
        .map(JSON.parse),
    );
const rescued = async (it) =>
  (await it.query('select _rescued_data from t where _rescued_data is not null order by all')).map((text) =>
    text.replace(/,"_file_path":.*/, '}'),
  );

async function parquet(it, path, query) {
  mkdirSync(dirname(it.at(path)), { recursive: true });
  await duck(`copy (${query}) to '${it.at(path)}'`);
}

test('each record goes whole into one column, with its letter case and nulls, and the schema never changes', async () => {
  const it = project({ 'in/day=1/1.json': json({ id: 1, ID: null, data: { a: [1, 'x', {}] } }) }, { options: SINGLE });
  expect((await it.ask('preview')).text).toContain('data VARIANT');
  await it.run();
  it.write({ 'in/day=2/2.json': '[{"id":"two","day":9},{}]' });
  await it.run();
  expect(await it.columns()).toEqual(['day', 'data', '_rescued_data', '_source_file', '_loaded_at']);
  expect(await it.rows('day, data, _rescued_data')).toEqual([
    [1, { ID: null, data: { a: [1, 'x', {}] }, id: 1 }, null],
    [2, {}, null],
    [2, { day: 9, id: 'two' }, null],
  ]);
  expect(await it.query("select data.data.a[2]::varchar from t where data.id::varchar = '1'")).toEqual(['x']);
  expect(actions(it).flatMap(({ protocol }) => protocol?.readerFeatures ?? [])).toEqual(['variantType']);
  expect(
    actions(it)
      .map(({ add }) => add?.stats)
      .join(),
  ).not.toContain('"data"');
  await it.ask('audit');
});

test('a number keeps every digit, or is rescued where it stood', async () => {
  const kept = [
    ...[
      ['0', 'INT8'],
      ['-129', 'INT16'],
      ['2147483647', 'INT32'],
      ['-2147483649', 'INT64'],
    ],
    ...[
      ['9223372036854775807', 'INT64'],
      ['9223372036854775808', 'DECIMAL(38, 0)'],
      ['1.10', 'DECIMAL(3, 2)'],
    ],
    ...[
      ['-12345678901234567.8901234567890123', 'DECIMAL(38, 16)'],
      ['1e300', 'DOUBLE'],
      ['-0.0', 'DOUBLE'],
    ],
  ];
  const lost = ['1e999', `0.${'1'.repeat(39)}`, '"\\ud800"', `{"a":[1,${'9'.repeat(39)}],"b":1,"b":{"c": NaN}}`];
  const lines = [...kept.map(([text]) => text), ...lost].map((text, id) => `{"id":${id},"v":${text}}\n`);
  const it = project({ 'in/1.json': lines.join('') }, { options: HINTED });
  const { text } = await it.run();
  const rows = (await stored(it, 'id, if(v is null, null, v::json::varchar), variant_typeof(v)')).map((row) =>
    row.slice(1),
  );
  expect(rows.slice(0, kept.length)).toEqual(kept);
  expect(rows.slice(kept.length).map(([value]) => value)).toEqual([null, null, null, '{"a":[1,null],"b":1}']);
  expect((await rescued(it)).sort()).toEqual(
    [...lost.slice(0, 3), `{"a":[null,${'9'.repeat(39)}],"b":{"c":"NaN"}}`].map((value) => `{"v":${value}}`).sort(),
  );
  expect(text).toContain('over 38 digits');
});

test('DuckDB reads any JSON back as it was, small or large', async () => {
  const wide = Object.fromEntries(Array.from({ length: 700 }, (_, at) => [`é${at}`, at]));
  const deep = JSON.parse(`${'['.repeat(400)}1${']'.repeat(400)}`);
  const values = [...fc.sample(fc.jsonValue({ stringUnit: 'grapheme' }), { numRuns: 500, seed: 7 }), wide, deep];
  const records = [...values, Array(70_000).fill(1), ['x'.repeat(17 << 20), 1]].map((v, id) => ({ id, v: [v] }));
  const it = project({ 'in/1.json': json(...records) }, { options: HINTED });
  await it.run();
  const rows = await stored(it, 'id, v::json::varchar');
  expect(rows.map(([id, text]) => ({ id: Number(id), v: JSON.parse(text) }))).toEqual(
    JSON.parse(JSON.stringify(records)),
  );
});

test.each([
  [
    '1.csv',
    'Report\n\nid;Data;code;on;doc\n1;;007;TRUE;"{""a"":[1]}"\n',
    { code: '007', doc: { a: [1] }, id: 1, on: true },
  ],
  ['1.csv', 'id;price\n1;1.234\n2;1,5\n', { id: 1, price: '1.234' }],
  ['1.xml', '<r><row id="1"><a>1.5</a><a>x</a><b/></row></r>', { _id: 1, a: [1.5, 'x'], b: '' }],
  ['1.json', "{'a':1e2}", { a: 100 }],
])('%s goes into one column too', async (name, content, record) => {
  const it = project({ [`in/${name}`]: content }, { options: { ...SINGLE, rowTag: 'row' } });
  await it.run();
  it.write({ 'in/2.csv': 'other,names\n1,b\n' });
  await it.run();
  expect(await it.query('select data from t')).toEqual(expect.arrayContaining([record, { names: 'b', other: 1 }]));
  expect(await rescued(it)).toEqual([]);
});

test('a hinted field gets a column beside the whole record, and typed files keep their types', async () => {
  const it = project(
    { 'in/1.json': json({ id: 1, x: 1 }), 'in/2.csv': 'id,y\n2,b\n' },
    { options: { ...SINGLE, schemaHints: 'id INT' } },
  );
  await parquet(it, 'in/3.parquet', "select 3 id, date '2026-01-02' as day, map {1: [2.50]} m, 'x'::blob b");
  await it.run();
  expect(await it.rows('id, data')).toEqual([
    [1, { id: 1, x: 1 }],
    [2, { id: 2, y: 'b' }],
    [3, { b: 'eA==', day: '2026-01-02', id: 3, m: { 1: [2.5] } }],
  ]);
  expect(await it.query('select variant_typeof(data.day) from t where id = 3')).toEqual(['DATE']);
});

const SHREDDED = `select id, v::json::variant v from (values (1, '{"a":1,"l":[1,"x"],"o":{"p":2}}'), (2, '{"a":"s","z":true}'), (3, '7'), (4, null)) t(id, v)`;
const SHREDDED_TEXTS = ['{"a":1,"l":[1,"x"],"o":{"p":2}}', '{"a":"s","z":true}', '7'];

test.each([
  [{}, 'v'],
  [HINTED, 'v::json::varchar'],
])('a shredded VARIANT in a Parquet file is JSON text unless it is asked for: %j', async (options, text) => {
  const it = project({}, { options });
  await parquet(it, 'in/1.parquet', SHREDDED);
  await it.run();
  expect(await it.query(`select ${text} from t where id < 4 order by id`)).toEqual(SHREDDED_TEXTS);
});

test.each([
  ['cut short', String.raw`\x02\x05`],
  ['its parts overlap', String.raw`\x03\x04\x00\x00\x00\x00\x09\x18\x01\x01\x01\x01\x01\x01\x01\x01`],
  ['not in its dictionary', String.raw`\x02\x01\x00\x00\x01\x00`],
  ['not UTF-8', String.raw`\x05\xFF`],
])('a file whose VARIANT is damaged adds no rows: %s', async (cause, value) => {
  const it = project({ 'in/1.json': json({ v: 1 }) }, { options: HINTED });
  await parquet(it, 'in/2.parquet', String.raw`select {metadata: '\x01\x00\x00'::blob, value: '${value}'::blob} v`);
  await it.run(3);
  expect(JSON.stringify(await it.explain('2.parquet'))).toContain(cause);
  expect(await texts(it)).toEqual(['1']);
});

test("another writer's table takes new rows, and keeps its shredded and unmarked values through a compaction", async () => {
  const it = project({ 'in/1.json': json({ id: 6, v: { b: 1.5 } }) });
  await parquet(it, 'table/a.parquet', SHREDDED);
  await parquet(it, 'table/b.parquet', "select 5 id, variant_to_parquet_variant(date '2026-01-02'::variant) v");
  const features = ['variantType-preview', 'variantShredding-preview'];
  const fields = Object.entries({ id: 'integer', v: 'variant' }).map(([name, type]) => ({
    name,
    type,
    nullable: true,
    metadata: {},
  }));
  const schemaString = JSON.stringify({ type: 'struct', fields });
  const log = json(
    { protocol: { minReaderVersion: 3, minWriterVersion: 7, readerFeatures: features, writerFeatures: features } },
    {
      metaData: {
        id: 'theirs',
        format: { provider: 'parquet' },
        schemaString,
        partitionColumns: [],
        configuration: {},
      },
    },
    ...['a.parquet', 'b.parquet'].map((path) => ({
      add: {
        path,
        size: statSync(it.at(`table/${path}`)).size,
        partitionValues: {},
        modificationTime: 0,
        dataChange: true,
      },
    })),
  );
  it.write({ 'table/_delta_log/00000000000000000000.json': log });
  await it.run();
  const all = () => it.query('select if(v is null, null, v::json::varchar) from t order by id');
  const expected = [...SHREDDED_TEXTS, null, '"2026-01-02"', '{"b":1.5}'];
  expect(await all()).toEqual(expected);
  await it.ask('optimize');
  expect(actions(it).flatMap(({ remove }) => remove?.path ?? [])).toEqual(
    expect.arrayContaining(['a.parquet', 'b.parquet']),
  );
  expect(await all()).toEqual(expected);
  expect(await it.query('select variant_typeof(v) from t where id = 5')).toEqual(['DATE']);
  expect(actions(it).filter(({ protocol }) => protocol)).toHaveLength(1);
});

test('SQL reads it, passes it on at any depth, and makes one', async () => {
  const it = project(
    { 'in/1.json': '{"id":1,"v":{"n":12345678901234567890.10},"l":[1,"a"],"s":{"m":{"k":[true]}}}\n{"id":2}\n' },
    {
      options: { schemaHints: 'v VARIANT, l ARRAY<VARIANT>, s STRUCT<m: MAP<STRING, VARIANT>>' },
      transform: 'select *, v.n::decimal(30,2)::varchar as n, {id: id}::variant as made from batch',
      expectations: { whole: { condition: 'v.n is not null', onViolation: 'quarantine' } },
    },
  );
  await it.run();
  expect(await it.rows('v::json::varchar, l, s, n, made')).toEqual([
    ['{"n":12345678901234567890.10}', [1, 'a'], { m: { k: [true] } }, '12345678901234567890.10', { id: 1 }],
  ]);
  expect(await stored(it, 'typeof(made), typeof(l)')).toEqual([['VARIANT', 'VARIANT[]']]);
  expect(await it.rows('id, v, l', 'table/_delta_log/.longshore/default/quarantine')).toEqual([[2, null, null]]);
});

const MIXED = json({ id: 1, v: 'x' }, { id: 2, v: { b: [1], a: null } });
const MIXED_TEXTS = ['"x"', '{"a":null,"b":[1]}'];

test('an Iceberg table gets JSON text, batch after batch', async () => {
  const it = project({ 'in/1.json': MIXED }, { options: HINTED, sink: { path: 'table', format: 'iceberg' } });
  await it.run();
  it.write({ 'in/2.json': json({ id: 3, v: '1' }) });
  expect((await it.run()).stderr).not.toContain('warn');
  expect(await it.query('select v from t order by id')).toEqual([...MIXED_TEXTS, '"1"']);
  expect((await it.ask('alter', 1, '--column', 'id VARIANT')).text).toContain('no VARIANT');
});

test.each([
  ['json', (it) => duck(`select v from read_ndjson('${it.at('table')}/*.json', columns = {v: 'json'})`)],
  ['csv', (it) => duck(`select #2 from read_csv('${it.at('table')}/*.csv', header = false, all_varchar = true)`)],
  ['parquet', (it) => stored(it, 'v')],
])('%s files get JSON text', async (format, read) => {
  const it = project({ 'in/1.json': MIXED }, { options: HINTED, sink: { path: 'table', format } });
  await it.run();
  expect((await read(it)).flat()).toEqual(MIXED_TEXTS);
});

test('a callback gets JSON text', async () => {
  const seen = [];
  const writer = program({ '1.json': MIXED }).writer({ schema: 'v VARIANT' });
  await runOnce(writer.foreachBatch((batch) => void seen.push(...[...batch].map(({ v }) => v))));
  expect(seen).toEqual(MIXED_TEXTS);
});

test('a history tells 1 from "1", and keeps the versions that it closes', async () => {
  const sink = { path: 'table', mode: 'upsert', keys: 'id', sequenceBy: 'at', history: true };
  const it = project({ 'in/1.json': json({ id: 1, at: 1, v: 1 }) }, { options: HINTED, sink });
  await it.run();
  it.write({ 'in/2.json': json({ id: 1, at: 2, v: '1' }, { id: 1, at: 3, v: { a: 1.5 } }) });
  await it.run();
  expect(await it.rows('"at", v')).toEqual([
    [1, 1],
    [2, '1'],
    [3, { a: 1.5 }],
  ]);
});

test.each(['none', 'name', 'id'])('a table is mended and compacted with column mapping %s', async (mode) => {
  const files = {
    'in/1.json': json({ id: 1, v: { email: 'a' } }, { id: 2, v: 'plain' }),
    'in/2.json': json({ id: 3, v: { email: 'b' } }),
  };
  const options = { schemaHints: 'v STRING', maxFilesPerTrigger: 1 };
  const it = project(files, { options, sink: { path: 'table', 'delta.columnMapping.mode': mode } });
  await it.run();
  expect((await it.ask('alter', 1, '--column', 'v VARIANT')).text).toContain('allowProtocolUpgrade');
  it.configure({ options: HINTED, sink: { path: 'table', allowProtocolUpgrade: true } });
  await it.ask('alter', 0, '--column', 'v VARIANT');
  await it.ask('optimize');
  await it.ask('forget', 0, '--where', "v.email::varchar = 'a'");
  await it.ask('replay', 0, '--path', '1.json');
  expect(await it.rows('id, v')).toEqual([
    [2, 'plain'],
    [3, { email: 'b' }],
  ]);
  it.configure({ options: { schemaHints: '' }, sink: { path: 'table' } });
  it.write({ 'in/3.json': json({ id: 4, v: [4] }) });
  await it.run();
  await it.ask('alter', 0, '--column', 'v STRING');
  expect(await it.query('select v from t order by id')).toEqual(['plain', '{"email":"b"}', '[4]']);
});

test.each([
  [{ options: { ...SINGLE, format: 'text' } }, 'are fixed'],
  [{ options: SINGLE, schema: 'id INT' }, 'takes the place of a schema'],
  [{ options: { schemaHints: 'm MAP<VARIANT, INT>' } }, 'a simple type for the keys'],
  [{ options: HINTED, sink: { path: 'table', partitionBy: 'v' } }, 'v is VARIANT'],
  [{ options: HINTED, sink: { path: 'table', mode: 'upsert', keys: 'v' } }, 'v is a VARIANT'],
])('%j is refused', async (stream, message) => {
  const it = project({ 'in/1.json': MIXED }, stream);
  const { status, text } = await command('run', it.config, '--once');
  expect(status).toBeGreaterThan(0);
  expect(text).toContain(message);
});
