import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { optionFlags, sorted } from '../support/cli.js';
import { longshore, workspace } from '../support/in-process.js';
import { json } from './project.js';

const ROWS = [
  {
    k: 1,
    s: 'a.b.c',
    n: -7,
    x: 2.5,
    d: '2026-01-31',
    t: '2026-03-01T23:30:05.123-05:00',
    odd: '31/01/2026 7:05 PM',
    secs: 1767225600,
    l: ['p', null, 'q', 'p'],
    j: '{"a":{"b":[1,"z",1.50],"c":null}}',
  },
  {
    k: 2,
    s: '',
    n: 0,
    x: 'NaN',
    d: '2024-02-29',
    t: '1969-12-31 23:59:58.5',
    odd: '01/02/2024 12:00 AM',
    secs: -1,
    l: [],
    j: '{',
  },
  { k: 3 },
];
const SCHEMA =
  'k INT, s STRING, n INT, x DOUBLE, d STRING, t STRING, odd STRING, secs BIGINT, l ARRAY<STRING>, j STRING';
/** For each expression, the type and the three values that Spark 4.1.2 gave for those rows, in a session in UTC. */
const ANSWERS = JSON.parse(readFileSync(join(import.meta.dirname, 'spark-answers.json'), 'utf8'));

const site = () => workspace({ 'a.json': json(...ROWS) });
const load = (it, transform, more) => it.load({ schema: SCHEMA, settleTime: 0, rescued: 'drop', transform, ...more });
const warningsOf = (run) => run.logs.filter(({ event }) => event === 'warning').map(({ msg }) => msg);

test("each twin gives Spark's type and values", async () => {
  const all = Object.keys(ANSWERS);
  const transform = `select ${all.map((it, at) => `${it} as c${at}`).join(', ')} from batch order by k`;
  const run = await longshore(['preview', site().source, '--json', ...optionFlags({ schema: SCHEMA, transform })]);
  const { rows, steps, warnings } = JSON.parse(run.stdout);
  const types = steps.schema.split(', ').map((it) => it.split(' ')[1].toLowerCase());
  const found = all.map((it, at) => [it, [types[at], ...rows.map((row) => row[`c${at}`])]]);
  expect(Object.fromEntries(found)).toEqual(ANSWERS);
  expect(warnings).toEqual([]);
});

test('a pasted job names its files and its time, and a star takes none of that in', async () => {
  const it = workspace({ 'in/a b.json': json({ id: 1 }), 'c.json': json({ id: 2 }) });
  const transform = `select *, current_timestamp() as at, INPUT_FILE_NAME( ) as path, _metadata.file_name,
    batch._metadata.file_path as again, batch_id from batch where input_file_name() like '%.json'`;
  const before = Date.now();
  expect((await it.load({ settleTime: 0, inferColumnTypes: true, transform })).status).toBe(0);
  const rows = await it.query('select * exclude (_rescued_data, batch_id) from t order by id');
  const row = (id, key, name) => ({
    id,
    at: expect.any(String),
    path: join(it.source, key),
    file_name: name,
    again: join(it.source, key),
  });
  expect(rows).toEqual([row(1, 'in/a b.json', 'a b.json'), row(2, 'c.json', 'c.json')]);
  expect(Date.parse(rows[0].at)).toBeGreaterThanOrEqual(before);
  expect(
    (await longshore(['replay', it.source, it.table, '--path', 'c.json', '-o', `transform=${transform}`])).status,
  ).toBe(0);
  expect(await it.query('select id from t order by id')).toEqual([{ id: 1 }, { id: 2 }]);
});

test('the rest of _metadata comes with metadataColumn, and a column of that name stays the data', async () => {
  const transform = 'select k, _metadata.file_size > 0 as filled from batch';
  const it = site();
  const refused = await load(it, transform);
  expect([refused.status, refused.stderr]).toEqual([2, expect.stringContaining('set metadataColumn=_metadata')]);
  await load(it, transform, { metadataColumn: '_metadata' });
  expect(await it.query('select distinct filled from t')).toEqual([{ filled: true }]);

  const own = workspace({ 'a.json': json({ _metadata: { file_name: 'theirs' } }) });
  await own.load({
    settleTime: 0,
    inferColumnTypes: true,
    rescued: 'drop',
    transform: 'select _metadata.file_name from batch',
  });
  expect(await own.query()).toEqual([{ file_name: 'theirs' }]);
});

test('explode keeps each row with its file, and collect_list is known as an aggregate', async () => {
  const it = site();
  await load(it, 'select k, explode(l) as item from batch');
  expect(await it.query('select count(*) as n, count(_source_file) as linked from t')).toEqual([{ n: 4, linked: 4 }]);

  const total = workspace({ 'a.json': json({ k: 1 }, {}), 'b.json': json({ k: 1 }, { k: 2 }) });
  const transform = 'select list_sort(collect_list(k)) as every, list_sort(collect_set(k)) as each from batch';
  await load(total, transform, { 'sink.mode': 'overwrite', maxFilesPerTrigger: 1 });
  expect(await total.query()).toEqual([{ every: [1, 1, 2], each: [1, 2] }]);
});

test('twins work in expectations and in deleteWhen', async () => {
  const it = workspace({ 'a.json': json({ k: 1, n: 1 }, { k: 2 }, { k: 3, n: -1 }, { k: 4, n: 4 }) });
  const stream = {
    source: 'landing',
    options: { settleTime: 0, inferColumnTypes: true },
    expectations: { known: { condition: 'isnotnull(n)', onViolation: 'quarantine' } },
    sink: { path: 'table', mode: 'upsert', keys: 'k', deleteWhen: 'nvl(n, 0) < 0' },
  };
  writeFileSync(join(it.root, 'c.yaml'), JSON.stringify({ streams: { s: stream } }));
  expect((await longshore(['run', join(it.root, 'c.yaml'), '--once'])).status).toBe(0);
  expect(sorted(await it.query('select k from t'))).toEqual([{ k: 1 }, { k: 4 }]);
});

describe('a function that both have, with other meanings', () => {
  test("keeps DuckDB's, with a warning that either prefix ends", async () => {
    const cases = { '': 'x', 'duckdb.': 'x', 'spark.': null };
    for (const [prefix, value] of Object.entries(cases)) {
      const it = site();
      const run = await load(it, `select ${prefix}concat(s, 'x') as v from batch where k = 3`);
      expect(await it.query()).toEqual([{ v: value }]);
      const warning = expect.stringMatching(
        /line 1, column 8: concat has another meaning here. In Spark it gives null.*spark.concat/,
      );
      expect(warningsOf(run)).toEqual(prefix ? [] : [warning]);
    }
  });

  test.each([
    ['dayofweek(to_date(d))', /column 8: to_date shows that this is Spark's SQL, but dayofweek has another meaning/],
    ["nvl(split(s, '[.]')[0], '')", /split has another meaning.*\n.*an array starts at \[1\] here/],
    ["rlike(s, '\\\\d')", /two backslashes are two here/],
    ['spark.hash(s)', /Spark's hash has no exact twin/],
    ["date_format(d, 'YYYY')", /YYYY in the pattern of date_format has no exact twin/],
    ['date_format(d, s)', /must be text in quotes/],
    ["locate('a', s, 2)", /locate has a twin here only with 2 argument/],
    ["from_json(s, 'a int')", /takes its types as JSON here/],
    ['nvl(cast(t as timestamp), now())', /column 19: .*a cast to timestamp gives TIMESTAMP_NTZ/],
    ['nvl(substring(s, 0, 2), 2 ^ 3)', /substring from 0.*\n.*is a power/],
    ['1L, nvl(extract(dow from d), 0)', /a letter after a number.*\n.*Sunday is 0/],
    ['sha2(s, 512)', /only for 256 bits/],
    ["get_json_object(j, '$.a[*]')", /has no \*/],
    ['`my column`', /not in backticks/],
  ])('%s is refused', async (expression, message) => {
    const run = await longshore(['preview', site().source, '-o', `transform=select ${expression} as v from batch`]);
    expect([run.status, run.stderr]).toEqual([2, expect.stringMatching(message)]);
  });

  test('a cast that rounds gets a warning, and what is in quotes is passed over', async () => {
    const run = await load(
      site(),
      "select nvl(cast(x as int), 0) as a, 'é ^ 1L' as b from batch where k = 1 -- as timestamp)",
    );
    expect([run.status, warningsOf(run)]).toEqual([0, [expect.stringContaining('rounds here, and cuts in Spark')]]);
  });

  test("DuckDB's own forms are left alone", async () => {
    const it = site();
    const run = await load(
      it,
      `select datediff('day', date '2026-01-01', d::date) as a, date_add(d::date, interval 1 day)::date as b, log(2, 8) as c,
       regexp_replace(s, '[.]', '', 'g') as e, trim(s) as f, l[1] as g, to_timestamp(1.5) as h, 'nvl(s)' as i from batch where k = 1`,
    );
    expect(warningsOf(run)).toEqual([]);
    expect(await it.query()).toEqual([
      { a: 30, b: '2026-02-01', c: 3, e: 'abc', f: 'a.b.c', g: 'p', h: '1970-01-01T00:00:01.5Z', i: 'nvl(s)' },
    ]);
  });
});

test('a mistake after a twin is placed in the text as it was written', async () => {
  const run = await load(site(), "select date_format(d, 'yyyy-MM-dd') as é, input_file_name() as f, nope from batch");
  expect(run.stderr).toMatch(/line 1, column 67: .*nope/);
});
