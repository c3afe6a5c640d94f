import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ALL_SERVERS, connect, freshName, POSTGRES, sinkRig } from '../support/databases.js';
import { crashAfter } from '../support/engine.js';
import { CHECKPOINT, json, stepsRig } from '../support/steps.js';

const day = (n) => new Date(Date.UTC(2026, 0, n));
const RESCUED = Symbol('rescued');
const quoted = (text) => `"${text.replaceAll('"', '""')}"`;

/** Each case is a column's type, the text of a cell, and what the column must then hold. */
async function expectStored(server, cases, options = {}) {
  const names = cases.map((_, index) => `c${index}`);
  const it = await sinkRig(server, { 'a.csv': `${names}\n${cases.map(([, text]) => quoted(text))}\n` }, options);
  await it.sql(`create table $t (${cases.map(([type], index) => `${names[index]} ${type} null`)})`);
  await it.load({ header: true, sep: ',', escape: '"' });
  const [row] = await it.sql(`select ${names}, _rescued_data from $t`);
  const rescued = JSON.parse(row.pop() ?? '{}');
  const found = cases.map(([type, text], index) => {
    const isRescued = row[index] === null && rescued[names[index]] === text;
    return [type, text, isRescued ? RESCUED : row[index]];
  });
  expect(found).toEqual(cases);
}

const POSTGRES_CASES = [
  ['money', '12,50', RESCUED],
  ['money', '1.239', RESCUED],
  ['money', '12.5', '$12.50'],
  ['money', '-$1,250.00', '-$1,250.00'],
  ['numeric', '0x1F', RESCUED],
  ['numeric', '1.23456789012345678901234567890123456789012', '1.23456789012345678901234567890123456789012'],
  ['numeric(5,-2)', '149', RESCUED],
  ['numeric(5,-2)', '100', '100'],
  ['timetz', '10:00:00+02:00', '10:00:00+02'],
  ['time', '10:00:00.1234567', RESCUED],
  ['time', 'now', RESCUED],
  ['interval', '90', RESCUED],
  ['interval', '90 minutes', '01:30:00'],
  ['interval day', '1 day 2 hours', RESCUED],
  ['date[]', '{01/02/2026}', RESCUED],
  ['date[]', '["2026-02-01",null]', '{2026-02-01,NULL}'],
  ['numeric(5,2)[]', '[1.239]', RESCUED],
  ['numeric(5,2)[]', '{1.23, 4}', '{1.23,4.00}'],
  ['int[]', '[]', '{}'],
  ['daterange', '[01/02/2026,03/02/2026)', RESCUED],
  ['daterange', '[2026-02-01,)', '[2026-02-01,)'],
  ['jsonb', '{"a":1,"a":2}', RESCUED],
  ['jsonb', '{"a":{"a":"a"}}', '{"a": {"a": "a"}}'],
  ['name', 'n'.repeat(64), RESCUED],
  ['"char"', 'ab', RESCUED],
  ['boolean', '2', RESCUED],
];

const MYSQL_CASES = [
  ["enum('x','y''s')", '2', RESCUED],
  ["enum('x','y''s')", 'X', RESCUED],
  ["enum('x','y''s')", "y's", "y's"],
  ["set('a','b')", '3', RESCUED],
  ["set('a','b')", 'a,b', 'a,b'],
  ['year', '69', RESCUED],
  ['year', '2026', '2026'],
  ['float(5,2)', '1.239', RESCUED],
  ['double(5,2)', '1.23', '1.23'],
  ['binary(3)', 'ab', RESCUED],
  ['binary(3)', 'abc', 'abc'],
  ['char(3)', 'a ', RESCUED],
  ['time', '10', RESCUED],
  ['time', '-100:00:00', '-100:00:00'],
  ['tinyint(1)', '2', RESCUED],
];

describe.each(ALL_SERVERS)('into $name', (server) => {
  const instant = server.isPostgres ? 'timestamptz' : 'timestamp';
  const utc = (text) => (server.isPostgres ? `${text}+00` : text);

  test('a value that its column would change is rescued, and its look-alike is stored', () =>
    expectStored(server, [
      ['decimal(5,2)', '1.239', RESCUED],
      ['decimal(50,2)', '1239e-3', RESCUED],
      ['decimal(50,2)', '123e-2', '1.23'],
      ['float4', '16777217', RESCUED],
      ['time', '10:00:00+02:00', RESCUED],
      ['time', '1:05 pm', '13:05:00'],
      ['time(0)', '10:00:00.5', RESCUED],
      ['date', '01/02/2026', RESCUED],
      ['date', '2026-02-01 10:00', RESCUED],
      ['varchar(2)', 'ab ', RESCUED],
      ...(server.isPostgres ? POSTGRES_CASES : MYSQL_CASES),
    ]));

  test("the stream's notation applies to the table's types", () =>
    expectStored(
      server,
      [
        [instant, '2026-01-05 10:00:00', utc('2026-01-05 09:00:00')],
        [instant, '2026-01-05 10:00:00Z', utc('2026-01-05 10:00:00')],
        ['date', '01/02/2026', '2026-02-01'],
        ['int', '1.000', '1000'],
        ['int', '1.0', RESCUED],
        ['decimal(9,3)', '1.234', '1234.000'],
        ['decimal(9,3)', '1.5', RESCUED],
        ['decimal(50,2)', '1.234,5', '1234.50'],
        ...(server.isPostgres
          ? [
              ['money', '12,50', '$12.50'],
              ['timetz', '10:00', RESCUED],
              ['date[]', '{01/02/2026}', '{2026-02-01}'],
            ]
          : []),
      ],
      { timeZone: 'Europe/Oslo', locale: 'de-DE', dateFormat: 'dd/MM/yyyy' },
    ));

  test("a locale does not make thousands of JSON's own numbers, nor a point of them among decimal commas", async () => {
    const it = await sinkRig(server, { 'a.json': json({ id: 1, n: 1.5 }, { id: 2, n: '2,5' }, { id: 3, n: 1.234 }) });
    await it.sql('create table $t (id int, n decimal(9,3))');
    await it.load({ locale: 'de-DE' });
    expect((await it.sql('select n from $t order by id')).flat()).toEqual(['1.500', '2.500', null]);
    const other = await sinkRig(server, { 'a.csv': 'id;n\n1;1.234\n2;12,50\n3;7\n' });
    await other.sql('create table $t (id int, n decimal(9,3))');
    await other.load();
    expect((await other.sql('select n from $t order by id')).flat()).toEqual([null, null, '7.000']);
  });

  test('the notation applies after a transform, in a second sink', async () => {
    const [sql, dbtable] = [await connect(server), freshName()];
    await sql(`create table ${dbtable} (n decimal(9,3), twice decimal(9,3), at ${instant} null)`);
    const it = stepsRig(
      {
        options: { inferColumnTypes: 'false', locale: 'de-DE', timeZone: 'Europe/Oslo' },
        transform: 'select *, 1.234 as twice from batch',
        sinks: { lake: { path: 'table' }, database: { url: server.url, dbtable } },
      },
      { 'landing/a.csv': 'n;at\n1.234;2026-01-05 10:00:00\n' },
    );
    await it.load();
    expect(await sql(`select n, twice, at from ${dbtable}`)).toEqual([
      ['1234.000', '1.234', utc('2026-01-05 09:00:00')],
    ]);
  });

  test('sequenceBy orders text by its value, and rejects what has no order', async () => {
    // A key, what the table has, what the file has, and which of these must win.
    const cases = [
      ['up', '9', ['10'], '10'],
      ['down', '10', ['9'], '10'],
      ['within', null, ['9', '10', '2'], '10'],
      ['signs', '-10', ['-9.5', '-11'], '-9.5'],
      ['long', '9007199254740992', ['9007199254740993', '0'], '9007199254740993'],
      ['tie', '1', ['1.0', '1.00'], '1.00'],
      ['offset', '2026-01-01T10:00:00+02:00', ['2026-01-01T09:00:00Z'], '2026-01-01T09:00:00Z'],
      ['zone', '2026-01-01T09:30:00Z', ['2026-01-01 10:00:00'], '2026-01-01T09:30:00Z'],
      ['nanos', '2026-01-01T09:00:00.0000002Z', ['2026-01-01T09:00:00.0000001Z'], '2026-01-01T09:00:00.0000002Z'],
      ['word', '1', ['v2'], '1'],
      ['mixed', '1', ['2026-01-01'], '1'],
      ['missing', '1', [''], '1'],
    ];
    const csv = cases.flatMap(([id, , fresh]) => fresh.map((version) => `${id},${version}\n`)).join('');
    const options = { mode: 'upsert', keys: 'id', sequenceBy: 'version', timeZone: 'Europe/Oslo' };
    const it = await sinkRig(server, { 'a.csv': `id,version\n${csv}` }, options);
    await it.sql(
      'create table $t (id varchar(9) primary key, version text)',
      `insert into $t values ${cases.flatMap(([id, old]) => (old ? `('${id}', '${old}')` : []))}`,
    );
    await it.load({ header: true });
    expect((await it.sql('select id, version from $t')).sort()).toEqual(cases.map((it) => [it[0], it[3]]).sort());
    expect((await it.rejected()).map(([, reason, row]) => [JSON.parse(row).id, reason])).toEqual([
      ['word', expect.stringContaining('not clearly a number or a time')],
      ['mixed', expect.stringContaining('is a time, and')],
      ['missing', expect.stringContaining('is missing')],
    ]);
  });

  test('a BINARY sequenceBy goes by its bytes', async () => {
    const options = { mode: 'upsert', keys: 'id', sequenceBy: 'ulid', createTableColumnTypes: 'ulid BINARY' };
    const it = await sinkRig(server, { 'a.csv': 'id,ulid,v\n1,01JB,newer\n1,01JA,older\n' }, options);
    await it.load();
    expect(await it.sql('select v from $t')).toEqual([['newer']]);
  });

  test("equal versions in a new table go by their files' order", async () => {
    const it = await sinkRig(server, {}, { mode: 'upsert', keys: 'id', sequenceBy: 'version' });
    it.add({ 'b.csv': 'id,version,v\n1,9,tue\n2,9,tue\n' }, day(6));
    await it.load();
    it.add({ 'a.csv': 'id,version,v\n1,9,mon\n2,10,mon\n' }, day(5));
    await it.load();
    expect((await it.sql('select v from $t order by id')).flat()).toEqual(['tue', 'mon']);
  });

  test('an update whose sequenceBy is missing or was rescued is a rejected row', async () => {
    const csv = 'id,version,v\n1,,lacks\n2,soon,rescued\n3,,beside\n3,1,kept\n4,,new\n5,2,newer\n';
    const it = await sinkRig(server, { 'a.csv': csv }, { mode: 'upsert', keys: 'id', sequenceBy: 'version' });
    await it.sql(
      'create table $t (id int primary key, version int, v text)',
      "insert into $t values (1, 1, 'old'), (2, 1, 'old'), (5, 1, 'old')",
    );
    await it.load();
    expect((await it.sql('select v from $t order by id')).flat()).toEqual(['old', 'old', 'kept', 'newer']);
    const rejected = await it.rejected();
    expect(rejected.map(([, , row]) => JSON.parse(row).v)).toEqual(['lacks', 'rescued', 'beside', 'new']);
    expect(rejected[1]).toEqual([
      join(it.source, 'a.csv'),
      expect.stringContaining('version is missing or was rescued'),
      expect.stringContaining('soon'),
    ]);
  });

  test.each([
    ['an expectation', { expectations: { any: 'id > 0' } }],
    ['a quarantine', { expectations: { good: { condition: "v <> 'bad'", onViolation: 'quarantine' } } }],
    ['a second sink', {}],
    ['a transform', { transform: 'select id, lower(v) as v from batch' }],
  ])("the files' order reaches an upsert through %s, and a redo", async (_, config) => {
    const it = await orderRig(server, config);
    await it.load();
    it.addLate();
    await expect(it.load({}, { intercept: crashAfter(/create .*receipts\/0+2\.json/) })).rejects.toThrow('crash');
    rmSync(join(it.root, CHECKPOINT, 'sinks/database/staged'), { recursive: true });
    await it.load();
    expect([it.receipts().at(-1).kind, await it.values()]).toEqual(['redo', ['tue', 'wed', 'mon']]);
    expect(await it.schema()).not.toMatch(/order/);
  });

  test("a row that an earlier release stamped with its time of loading gives way to a file's", async () => {
    const it = await orderRig(server, {});
    await it.load();
    await it.sql(`update ${it.dbtable} set _longshore_order = '2026-06-01T00:00:00.000Z result-000000\t0'`);
    it.addLate();
    await it.load();
    expect(await it.values()).toEqual(['mon', 'wed', 'mon']);
  });
});

/** Tuesday's file is there. `addLate` brings Monday's and Wednesday's, whose names sort the other way. */
async function orderRig(server, config, sink = {}) {
  const [sql, dbtable] = [await connect(server), freshName()];
  const database = { url: server.url, dbtable, mode: 'upsert', keys: 'id', ...sink };
  const it = stepsRig({ sinks: { lake: { path: 'table', partitionBy: 'id' }, database }, ...config });
  const rows = (...pairs) => json(...pairs.map(([id, v]) => ({ id, v })));
  it.add({ 'landing/t.json': rows([1, 'bad'], [1, 'zzz'], [1, 'tue'], [2, 'tue']) }, day(6));
  function addLate() {
    it.add({ 'landing/z.json': rows([1, 'mon'], [2, 'mon'], [3, 'bad'], [3, 'mon']) }, day(5));
    it.add({ 'landing/a.json': rows([2, 'zzz'], [2, 'wed']) }, day(7));
  }
  return {
    ...it,
    sql,
    dbtable,
    addLate,
    values: async () => (await sql(`select v from ${dbtable} order by id`)).flat(),
  };
}

test.each([
  'from batch order by random()',
  'select distinct * from batch',
  'select id, v, count(*) as n, batch_time from batch group by 1, 2',
  'with batch as (select * from batch where id in (select id from batch)) select b.* from (from batch) b',
  'select a.* from batch a natural join (select distinct id from batch) cross join (select max(id) as top from batch)',
  'from batch where id = 1 union all from batch where id > 1',
  "select id, v from batch where len(json_keys(to_json(batch))) = 3 and concat(*columns(*)) = id || v and typeof(1e3) = 'DOUBLE' and 9007199254740993 % 2 = 1",
  'select id, unnest([upper(v), v]) as v from batch qualify count(*) over () > 0',
])('the order is carried through: %s', async (transform) => {
  const it = await orderRig(POSTGRES, { transform });
  await it.load();
  it.addLate();
  await it.load();
  expect(await it.values()).toEqual(['tue', 'wed', 'mon']);
});

test('SQL that leaves the winner open is refused, unless sequenceBy settles it', async () => {
  const transform = 'select id, v, batch_time from batch union select 9, null, batch_time';
  await expect((await orderRig(POSTGRES, { transform })).load()).rejects.toThrow(/cannot be traced.*Set sequenceBy/);
  const settled = await orderRig(POSTGRES, { transform }, { sequenceBy: 'batch_time' });
  await settled.load();
  expect(await settled.values()).toHaveLength(3);
  const tied = await orderRig(POSTGRES, { transform: "select id, x as v from batch, (values ('a'), ('b')) t (x)" });
  expect((await tied.load()).of('fileRejected')).toMatchObject([
    { path: 't.json', state: 'failed', reason: expect.stringContaining('different rows with the same id') },
  ]);
});

test('a value that fails carried SQL is still reported with its place', async () => {
  const it = await orderRig(POSTGRES, { transform: 'select id, v::int as v from batch' });
  expect((await it.load()).of('fileRejected')).toMatchObject([
    { path: 't.json', state: 'failed', reason: expect.stringMatching(/line 1, column 13: a value cannot be cast/) },
  ]);
});

test("a new column's chosen type has its rules from the first batch on", async () => {
  const it = await sinkRig(POSTGRES, { 'a.csv': 'id,at\n1,2026-01-05 10:00\n2,01/02/2026 10:00\n' });
  await it.load({ createTableColumnTypes: 'at timestamptz', timeZone: 'Europe/Oslo' });
  expect((await it.sql('select at from $t order by id')).flat()).toEqual(['2026-01-05 09:00:00+00', null]);
});

test("a window's total replaces the one before, though its newest file has left it", async () => {
  const it = await orderRig(POSTGRES, {
    window: { length: '1 s', slide: '200 ms' },
    trigger: 'default',
    transform: "select 1 as id, coalesce(max(v), 'none') as v from batch",
  });
  const run = it.start();
  await expect.poll(it.values, { timeout: 30_000 }).toEqual(['none']);
  await run.stop();
  expect(await it.query("select 1 from t where v = 'zzz'")).not.toEqual([]);
});

test.each(ALL_SERVERS)('$name gets a VARIANT as JSON', async (server) => {
  const it = await sinkRig(server, { 'a.json': json({ id: 1, v: 'x' }, { id: 2, v: { a: [1.5, null] } }, { id: 3 }) });
  await it.load({ inferColumnTypes: true, schemaHints: 'v VARIANT' });
  const rows = await it.sql("select concat('', v) from $t where v is not null order by id");
  expect(rows.map(([text]) => JSON.parse(text))).toEqual(['x', { a: [1.5, null] }]);
});
