import { once } from 'node:events';
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { readConfig } from '../../src/config/file.js';
import { query, start } from '../support/cli.js';
import { scratch, writeFiles } from '../support/scratch.js';

const row = (id) => `{"id":${id}}\n`;
const stream = (name, more) => ({ source: `in/${name}`, sink: { path: `lake/${name}` }, ...more });

/** A daemon whose config is mounted as a ConfigMap is. */
async function daemonOf(files, streams, top) {
  const root = scratch();
  writeFiles(root, files);
  let version = 0;
  function mount(streams, top = {}) {
    const folder = `..${version++}`;
    mkdirSync(join(root, folder));
    const defaults = { options: { inferColumnTypes: true, settleTime: '0 seconds' } };
    const config = { http: { port: 0, token: 't' }, cacheDir: 'cache', defaults, ...top, streams };
    writeFileSync(join(root, folder, 'c.yaml'), JSON.stringify(config));
    symlinkSync(folder, join(root, '..next'));
    renameSync(join(root, '..next'), join(root, '..data'));
  }
  mount(streams, top);
  symlinkSync('..data/c.yaml', join(root, 'c.yaml'));
  const run = start(['run', join(root, 'c.yaml')]);
  await expect.poll(() => run.logs.some((it) => it.address)).toBe(true);
  const { address } = run.logs.find((it) => it.address);
  const get = (path, init) => fetch(address + path, { ...init, headers: { authorization: 'Bearer t' } });
  const logged = (event, name) => run.logs.filter((it) => it.event === event && it.stream === name);
  return {
    run,
    mount,
    get,
    logged,
    write: (more) => writeFiles(root, more),
    loaded: (name, files) =>
      expect.poll(() => logged('batch', name).reduce((sum, it) => sum + it.files, 0)).toBe(files),
    names: async () => (await (await get('/v1/streams')).json()).streams.map(({ name }) => name).sort(),
    ids: async (name) => (await query(join(root, 'lake', name), 'select id from t order by id')).map(({ id }) => id),
    async changes(number) {
      await expect.poll(() => logged('config').length).toBe(number);
      const { added, changed, removed } = logged('config').at(-1);
      return { added, changed, removed };
    },
  };
}

test('streams are added, changed and removed, a bad config is not taken, and the others are not disturbed', async () => {
  const files = Object.fromEntries(['a', 'b', 'c', 'd'].map((name) => [`in/${name}/1.json`, row(1)]));
  const it = await daemonOf(files, { a: stream('a'), b: stream('b'), c: stream('c') });
  for (const name of 'abc') await it.loaded(name, 1);
  const next = { a: stream('a'), b: stream('b', { options: { pathGlobFilter: '[12].json' } }), d: stream('d') };
  it.mount(next);
  expect(await it.changes(1)).toEqual({ added: ['d'], changed: ['b'], removed: ['c'] });
  it.write({ 'in/b/3.json': row(3), 'in/b/2.json': row(2), 'in/c/2.json': row(2) });
  await Promise.all([it.loaded('b', 2), it.loaded('d', 1)]);
  expect(await it.names()).toEqual(['a', 'b', 'd']);
  expect(await (await it.get('/metrics')).text()).toContain('longshore_rows_total{stream="d"} 1');

  for (const [bad, said] of [
    [{ a: stream('a', { optoins: {} }) }, 'optoins: unknown key'],
    [{ a: stream('a', { transform: 'selec id from batch' }) }, 'streams.a.transform'],
  ]) {
    it.mount(bad);
    it.run.child.kill('SIGHUP');
    await expect
      .poll(() => it.run.logs.some(({ msg }) => msg.includes('is not taken') && msg.includes(said)))
      .toBe(true);
  }
  expect(await (await it.get('/metrics')).text()).toContain('longshore_config_refused 1');
  expect((await (await it.get('/v1/streams')).json()).troubles).toMatchObject([{ code: 'refusedConfig' }]);
  it.mount(next, { workers: 1 });
  it.run.child.kill('SIGHUP');
  expect(await it.changes(2)).toEqual({ added: [], changed: [], removed: [] });
  it.write({ 'in/a/2.json': row(2) });
  await it.loaded('a', 2);
  expect(it.run.stderr).toContain('workers has changed in the config');
  expect([it.logged('started', 'a').length, await it.ids('b'), await it.ids('c')]).toEqual([1, [1, 2], [1]]);
  it.run.child.kill('SIGTERM');
  expect((await it.run.ended).status).toBe(0);
});

test('the only stream can be renamed while the daemon runs, also at the second try', async () => {
  const it = await daemonOf({ 'in/a/1.json': row(1) }, { a: stream('a') });
  await it.loaded('a', 1);
  it.mount({ b: stream('a') });
  it.run.child.kill('SIGHUP');
  await expect.poll(() => it.logged('error', 'b').length).toBeGreaterThan(0);
  it.mount({ b: stream('a', { renamedFrom: 'a' }) });
  it.run.child.kill('SIGHUP');
  expect((await it.changes(2)).changed).toEqual(['b']);
  it.write({ 'in/a/2.json': row(2) });
  await it.loaded('b', 1);
  expect(await it.ids('a')).toEqual([1, 2]);
});

test.each([{}, { trigger: { processingTime: '300 milliseconds' } }])(
  'with %j, a folder that appears gets its table, one fails alone, and an override restarts only its own',
  async (more) => {
    const feeds = stream('{table}', more);
    const it = await daemonOf({ 'in/a/1.json': row(1), 'in/b/1.json': row(1) }, { feeds });
    await Promise.all([it.loaded('feeds.a', 1), it.loaded('feeds.b', 1)]);
    it.write({ 'in/c/1.json': row(1), 'in/a/2.json': row(2), 'lake/bad/x.parquet': 'x', 'in/bad/1.json': row(1) });
    await Promise.all([it.loaded('feeds.a', 2), it.loaded('feeds.c', 1)]);
    await expect.poll(async () => (await (await it.get('/readyz')).json()).notReady).toEqual(['feeds.bad']);
    it.mount({ feeds: { ...feeds, overrides: { b: { options: { maxFilesPerTrigger: 1 } }, bad: 'none' } } });
    it.run.child.kill('SIGHUP');
    expect(await it.changes(1)).toEqual({ added: [], changed: ['feeds.b'], removed: ['feeds.bad'] });
    it.write({ 'in/b/2.json': row(2) });
    await it.loaded('feeds.b', 2);
    expect([await it.names(), it.logged('started', 'feeds.a').length]).toEqual([['feeds.a', 'feeds.b', 'feeds.c'], 1]);
    it.run.child.kill('SIGTERM');
    expect((await it.run.ended).status).toBe(0);
  },
);

test('a config that is read twice gives equal streams, so that none starts again for nothing', () => {
  const root = scratch();
  const options = {
    pathGlobFilter: '*.csv',
    timeZone: 'Europe/Oslo',
    dateFormat: 'dd.MM.yyyy',
    modifiedAfter: '2020-01-01',
    locale: 'de-DE',
    schemaHints: 'a INT',
  };
  const sinks = {
    lake: { path: 'lake', mode: 'upsert', keys: 'a' },
    text: { path: 'out', format: 'csv', timestampFormat: 'yyyy' },
    db: { url: 'postgres://u:p@127.0.0.1/d', dbtable: 't' },
  };
  writeFiles(root, {
    'c.yaml': JSON.stringify({ streams: { s: { source: 'in', options, sinks, expectations: { e: 'a > 0' } } } }),
  });
  const [first, second] = [1, 2].map(() => readConfig(join(root, 'c.yaml')).streams);
  expect(isDeepStrictEqual(first, second)).toBe(true);
});

test('a daemon reads a lookup again when it changes, or with refresh when that is due', async () => {
  const joining = (name, lookup) =>
    stream(name, {
      source: 'in/a',
      lookups: { plus: lookup },
      transform: 'select id + n as id from batch, plus',
      rescued: 'drop',
    });
  const streams = { now: joining('now', 'plus.csv'), later: joining('later', { url: 'plus.csv', refresh: '1 hour' }) };
  const it = await daemonOf({ 'in/a/1.json': row(1), 'plus.csv': 'n\n10\n' }, streams);
  await Promise.all([it.loaded('now', 1), it.loaded('later', 1)]);
  it.write({ 'plus.csv': 'n\n20\n', 'in/a/2.json': row(2) });
  await Promise.all([it.loaded('now', 2), it.loaded('later', 2)]);
  expect([await it.ids('now'), await it.ids('later')]).toEqual([
    [11, 22],
    [11, 12],
  ]);
});

test('a name that a template refuses is an alert', async () => {
  const alerts = [];
  const server = createServer(async (request, response) =>
    response.end(void alerts.push(...(await json(request)).alerts)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  const top = { alerts: { webhook: `http://127.0.0.1:${server.address().port}`, after: '0 seconds' } };
  const it = await daemonOf({ 'in/注文/1.json': row(1) }, { feeds: stream('{table}') }, top);
  await expect.poll(() => alerts).toMatchObject([{ stream: 'feeds', reasons: [{ code: 'refusedTables', count: 1 }] }]);
  expect((await (await it.get('/v1/streams')).json()).troubles[0].detail).toContain('注文');
});
