import { describe, expect, test } from 'vitest';
import { queryTable } from '../../src/sinks/registry.js';
import { localStore, rig } from '../support/engine.js';

const DAYS = [1, 2, 3, 4];
const rowsOf = (day) =>
  [0, 1, 2].map((at) => ({
    id: 10 * day + at,
    big: `${2n ** 60n + BigInt(10 * day + at)}`,
    time: `2026-03-0${day}T12:00:00.00090${at}Z`,
    name: `${day}${'x'.repeat(40)}${at}`,
    code: `${day + 7}`,
    user: { age: day === 4 ? null : day },
    shop: `s${day % 2}`,
  }));

/** What a query gives, and how many data files it fetched. Only a table that is not on disk is fetched. */
async function ask(folder, sql, url) {
  const local = localStore({ url: `${folder}/` });
  const fetched = new Set();
  const read = (key, ...rest) => {
    if (/part-.*\.parquet$/.test(key)) fetched.add(key);
    return local.read(key, ...rest);
  };
  const store = url
    ? { url, traits: local.traits, read, list: local.list.bind(local), stat: local.stat.bind(local) }
    : local;
  const rows = [];
  await queryTable(store, sql, async ({ chunks }) => {
    for await (const chunk of chunks) rows.push(...chunk.map(String));
  });
  return { rows: rows.sort(), files: fetched.size };
}

describe('a query on a remote table', () => {
  const FILES_NEEDED = {
    'select id from t where id = 21': 1,
    'select id from t x where 22 <= x.id and x.id < 30': 2,
    'select id from t where id between 13 and 19': 0,
    'select id from t where id in (10, 42) or user.age = 2': 3,
    'select id from t where id = 21 or id % 2 = 0': 4,
    'select id from t where not id = 21': 4,
    'select id from t where big = 1152921504606846997': 4,
    "select id from t where time = '2026-03-02 12:00:00.000902Z'": 1,
    "select id from t where time::date >= date '2026-03-04' - interval 1 day": 2,
    'select id from t where time > now() + interval 1000 years': 0,
    [`select id from t where name = '3${'x'.repeat(40)}2'`]: 1,
    'select id from t where code = 10': 4,
    "select id from t where shop = 's1'": 2,
    'select id from t where id = 10 union all select id from t where id = 20': 2,
    'select a.id from t a join t b on a.id = b.id + 10 where a.id = 20': 4,
    'select id from t where id = 10 and exists (from t u where u.id = t.id + 30)': 4,
    'with t as (select 50 - id as id from main.t) select id from t where id = 10': 4,
    'select id from t x(big, id) where id = 10': 4,
    'select count(*) from t': 0,
    'select count(*) filter (id > 20) from t': 4,
    'select count(*) from t group by shop': 4,
    'select count(*) from (from t limit 4)': 2,
    'select max(id) from t limit 1': 4,
    'select id from t order by id desc limit 1': 4,
    'select distinct shop from t limit 2': 4,
  };

  test('fetches only the files that it needs, and gives what it does on disk', async () => {
    const files = DAYS.map((day) => [`${day}.json`, rowsOf(day).map(JSON.stringify).join('\n')]);
    const schema =
      'id BIGINT, big BIGINT, time TIMESTAMP, name STRING, code STRING, user STRUCT<age: INT>, shop STRING';
    const it = rig(Object.fromEntries(files), { schema, maxFilesPerTrigger: 1, partitionBy: 'shop' });
    await it.load();
    for (const [sql, needed] of Object.entries(FILES_NEEDED)) {
      const { rows } = await ask(it.table, sql);
      expect(await ask(it.table, sql, 's3://lake/t/'), sql).toEqual({ rows, files: needed });
    }
    await expect(ask(it.table, "from t where id = 'one'", 's3://lake/t/')).rejects.toThrow(/Could not convert/);
  });
});
