import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { mapConcurrently } from '../../src/concurrency.js';
import { readConfig } from '../../src/config/file.js';
import { command, ids, json, project } from './project.js';

const inTurn = (items, call) => mapConcurrently(items, 1, call);
const FEEDS = { name: 'feeds', source: 'in/{table}', sink: { path: 'lake/{table}' } };
const open = (files, more = {}) => project(files, { ...FEEDS, ...more });
const tablesIn = (it, folder = 'lake') => readdirSync(it.at(folder)).filter((name) => name !== '_longshore');
const namesOf = (run) => run.json.streams.map(({ name }) => name).sort();

test('each folder gets a table, a schema and a stream of its own, also later', async () => {
  const it = open({
    'in/a/1.json': ids(1),
    'in/b/x/1.csv': 'id,note\n2,n\n',
    'in/_tmp/1.json': ids(9),
    'in/loose.json': ids(9),
  });
  const first = await it.run();
  expect([namesOf(first), tablesIn(it)]).toEqual([
    ['feeds.a', 'feeds.b'],
    ['a', 'b'],
  ]);
  expect(first.stderr).toContain('loose.json is not loaded');
  it.write({ 'in/a/2.json': ids(3), 'in/c/1.json': ids(4) });
  it.wipeCache();
  expect((await it.run()).json.files).toBe(2);
  expect([await it.ids('lake/a'), await it.rows('id, note', 'lake/b'), await it.ids('lake/c')]).toEqual([
    [1, 3],
    [[2, 'n']],
    [4],
  ]);
  expect(await it.columns('lake/a')).not.toContain('note');
});

test('load takes names in braces, and the other commands find its tables', async () => {
  const it = project({
    'in/eu/a/1.json': ids(1),
    'in/us/a/1.json': ids(2),
    'in/cn/a/1.json': ids(3),
    'one/x/1.json': ids(4),
  });
  const ends = [it.at('in/{eu,us}/{table}'), it.at('lake/{table}')];
  expect((await command('load', ...ends)).status).toBe(0);
  expect(await it.ids('lake/a')).toEqual(['1', '2']);
  expect((await command('status', ...ends, '--json')).json.map(({ stream }) => stream)).toEqual(['default.a']);
  await command('load', it.at('one/{table}'), it.at('lake/{table}'));
  expect((await command('files', it.at('lake/x'), '--json')).json).toMatchObject([{ path: '1.json', state: 'loaded' }]);
});

test('several names, in other sinks and places', async () => {
  const it = open(
    { 'in/shop/orders/1.json': ids(1), 'in/crm/orders/1.json': ids(2) },
    { source: 'in/{db}/{table}', sink: { path: 'lake/{db}/{table}', format: 'iceberg' }, checkpointLocation: 'state' },
  );
  expect(namesOf(await it.run())).toEqual(['feeds.crm.orders', 'feeds.shop.orders']);
  expect([await it.ids('lake/crm/orders'), tablesIn(it, 'state/shop')]).toEqual([[2], ['orders']]);
});

test("a name that is part of a file's name ends before its date, and takes no other table's files", async () => {
  const files = {
    'order_2026_01_02.csv': 1,
    'order_items_2026_01.csv': 2,
    'order_items_7.csv': 3,
    's3_logs_full.csv': 4,
  };
  const it = open(Object.fromEntries(Object.entries(files).map(([name, id]) => [`in/${name}`, `id\n${id}\n`])), {
    source: 'in/{table}_*.csv',
  });
  expect((await it.run()).json.skippedFiles).toBe(0);
  expect(await inTurn(tablesIn(it), async (name) => [name, await it.ids(`lake/${name}`)])).toEqual([
    ['order', [1]],
    ['order_items', [2, 3]],
    ['s3_logs', [4]],
  ]);
  await it.ask('audit');
});

test('a table stays known once its files have gone', async () => {
  for (const source of ['in/{table}', 'in/{table}.json']) {
    const suffix = source.endsWith('json') ? '.json' : '/1.json';
    const it = open({ [`in/a${suffix}`]: ids(1, 2), [`in/b${suffix}`]: ids(2) }, { source });
    await it.run();
    it.remove(`in/a${suffix.replace('/1.json', '')}`);
    expect(namesOf(await it.run())).toEqual(['feeds.a', 'feeds.b']);
    await it.ask('forget', 0, '--where', 'id = 2', '--name', 'feeds.a');
    expect([await it.ids('lake/a'), await it.ids('lake/b')]).toEqual([[1], [2]]);
    expect((await it.ask('status', 0, '--json', '--name', 'feeds.a')).json).toHaveLength(1);
  }
});

test('names stay names', async () => {
  const folders = ['Sales Data', 'données', 'a.b', "x'; drop table y--", 'a*', '{q}', 'up..\\..\\z', '%2e%2e'];
  const it = open(Object.fromEntries([...folders, 'ab'].map((name, id) => [`in/${name}/1.json`, ids(id)])));
  await it.run();
  const tables = ['Sales_Data', 'donnees', 'a_b', 'x_drop_table_y--', 'a', 'q', 'up_z', '2e_2e', 'ab'];
  expect(tablesIn(it).sort()).toEqual(tables.toSorted());
  expect(await inTurn(tables, (name) => it.ids(`lake/${name}`))).toEqual(tables.map((_, id) => [id]));
});

test('a name that clashes, is unfit or is past the cap is refused, and the others load', async () => {
  const it = open({ 'in/orders/1.json': ids(1) }, { maxTables: 2 });
  await it.run();
  it.write({ 'in/Orders/1.json': ids(2), 'in/注文/1.json': ids(3), [`in/${'x'.repeat(64)}/1.json`]: ids(4) });
  const { stderr } = await it.run(3);
  expect(stderr).toContain('would be that of \\"orders\\"');
  expect(stderr.match(/needs a Latin letter/g)).toHaveLength(2);
  await it.ask('status', 3, '--check');
  it.write({ 'in/p/1.json': ids(5), 'in/q/1.json': ids(6) });
  expect((await it.run(3)).stderr).toContain('Raise maxTables');
  expect([tablesIn(it), await it.ids('lake/orders')]).toEqual([['orders', 'p'], [1]]);
});

test('overrides give a table its own keys, hints and SQL, or leave it out', async () => {
  const rows = json({ id: 1, v: 1 }, { id: 1, v: 2 });
  const overrides = {
    Keyed: { sink: { mode: 'upsert', keys: 'id', sequenceBy: 'v' } },
    hinted: { options: { 'cloudFiles.inferColumnTypes': false, schemaHints: 'v INT' } },
    masked: { transform: 'select id, 0 as v from batch', rescued: 'drop' },
    scratch: 'none',
    typo: { schema: 'id INT' },
  };
  const names = ['keyed', 'hinted', 'masked', 'plain', 'scratch'];
  const it = open(Object.fromEntries(names.map((name) => [`in/${name}/1.json`, rows])), { overrides });
  expect((await it.run()).stderr).toContain('overrides.typo: there is no such table yet');
  const all = await inTurn(names.slice(0, 4), (name) => it.rows('id, v', `lake/${name}`));
  expect(all.map(String)).toEqual(['1,2', '1,1,1,2', '1,0,1,0', '1,1,1,2']);
  expect([all[1][0], existsSync(it.at('lake/scratch'))]).toEqual([['1', 1], false]);
});

test('what the tables write is no source, and each has its own archive', async () => {
  const options = {
    cleanSource: 'MOVE',
    'cleanSource.moveDestination': 'done',
    'cleanSource.retentionDuration': '0 seconds',
  };
  const it = open(
    { 'in/a/1.json': ids(1), 'in/b/1.json': ids(2) },
    { sink: { path: 'in/{table}_out', format: 'json' }, options },
  );
  await it.run();
  expect([namesOf(await it.run()), tablesIn(it, 'done')]).toEqual([
    ['feeds.a', 'feeds.b'],
    ['a', 'b'],
  ]);
});

test('a template carries on streams that were written out one by one', async () => {
  const it = open({ 'in/a/1.json': ids(1) });
  it.configure({ name: 'a', source: 'in/a', sink: { path: 'lake/a' } });
  await it.run();
  it.configure({ renamedFrom: '{table}' });
  expect([(await it.run()).json.files, await it.ids('lake/a')]).toEqual([0, [1]]);
});

test.each([
  [{ source: 'in' }, 'sink.path: {table} makes a table for each folder only if'],
  [{ sink: { path: 'lake' } }, 'source: {table} makes a table'],
  [{ source: 'in/{db}/{table}' }, "{db} is not in the sink's path"],
  [{ source: 'in/{table}*' }, 'needs a fixed character'],
  [{ source: 's3://{table}/x' }, 'bucket'],
  [{ sink: { path: 's3://{table}' } }, 'bucket'],
  [{ overrides: { a: { trigger: 'once' } } }, 'overrides.a.trigger: all the tables share it'],
  [{ overrides: { a: { options: { maxFilesPerTrigger: 'x' } } } }, 'overrides.a.options.maxFilesPerTrigger'],
  [{ source: 'in', sink: { path: 'lake' }, overrides: { a: 'none' } }, 'it is for a stream with {table}'],
  [{ source: 'nowhere/{table}' }, 'does not exist'],
])('%j is refused', async (more, message) => {
  const it = open({ 'in/a/1.json': ids(1) }, more);
  expect((await it.run(2)).text).toContain(message);
  expect(existsSync(it.at('lake'))).toBe(false);
});

test('a folder of config files, with defaults for all streams', async () => {
  const it = project({ 'in/a/1.json': ids(1), 'in/b/1.json': ids(2), 'many/c/1.json': ids(3) });
  mkdirSync(it.at('conf'));
  const write = (name, config) => writeFileSync(it.at(`conf/${name}`), JSON.stringify(config));
  const stream = (source, path, more) => ({ source: `../${source}`, sink: { path: `../lake/${path}` }, ...more });
  const defaults = { options: { inferColumnTypes: true }, sink: { format: 'iceberg' } };
  write('0.yaml', { cacheDir: '../cache', defaults });
  write('a.yaml', { streams: { a: stream('in/a', 'a'), many: stream('many/{t}', '{t}') } });
  write('b.yml', { streams: { b: stream('in/b', 'b', { options: { 'cloudFiles.inferColumnTypes': false } }) } });
  write('.hidden.yaml', { streams: { b: {} } });
  const run = () => command('run', it.at('conf'), '--once');
  expect((await run()).status).toBe(0);
  expect(await inTurn(['a', 'b', 'c'], (name) => it.ids(`lake/${name}`))).toEqual([[1], ['2'], [3]]);
  expect(existsSync(it.at('lake/c/metadata'))).toBe(true);
  expect((await command('status', it.at('conf'), '--json')).json).toHaveLength(3);

  write('0.yaml', { defaults: { options: { maxFilesPerTrigger: 'x' } } });
  expect((await run()).text).toContain('0.yaml: defaults.options.maxFilesPerTrigger, for the stream a');
  write('c.yaml', { streams: { b: stream('in/b', 'b') } });
  expect((await run()).text).toMatch(/c\.yaml: streams\.b: .*b\.yml has it too/);
});

test("braces in a database source's query are no names", () => {
  const dbtable = "(select * from t where tags @> '{new}') t";
  const it = project(
    {},
    { source: { url: 'postgres://u@127.0.0.1/d', dbtable }, options: { inferColumnTypes: undefined } },
  );
  expect(readConfig(it.config).streams[0].sources[0].database.dbtable).toBe(dbtable);
});
