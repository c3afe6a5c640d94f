import { renameSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { longshore, query, start } from '../support/cli.js';
import { daemon, TOKEN } from '../support/daemon.js';
import { connect, freshName, PASSWORD, POSTGRES } from '../support/databases.js';
import { lines } from '../support/engine.js';
import { s3Event } from '../support/events.js';
import { startFaultyProxy } from '../support/faulty-proxy.js';
import { newSqsQueue } from '../support/queues.js';
import { idsByDeltaRs, upload } from '../support/remote-stream.js';
import { scratch, writeFiles } from '../support/scratch.js';
import { newLocalLocation, newS3Location, serverAt } from '../support/stores.js';
import { startWorker, temporalConfig } from '../support/temporal.js';
import { startTemporal } from '../support/temporal-server.js';

const rowsOf = async (run) => Object.fromEntries((await run.streams()).map(({ name, rows }) => [name, rows]));

/** A template from `source` into `lake`. */
function template(source, lake, options = {}, top = {}) {
  const folder = scratch();
  const storage = Object.fromEntries(
    [source, lake].filter(({ url }) => url.startsWith('s3:')).map((it) => [it.url, it.settings]),
  );
  const streams = { s: { source: `${source.url}{table}`, sink: { path: `${lake.url}{table}` }, options } };
  writeFiles(folder, { 'c.yaml': JSON.stringify({ http: { port: 0, token: TOKEN }, storage, streams, ...top }) });
  return `${folder}/c.yaml`;
}

test("a bucket's tables are fed by one listing, which also finds the next table", async () => {
  const proxy = await startFaultyProxy(serverAt('TEST_MINIO'));
  onTestFinished(proxy.close);
  const [direct, lake] = [await newS3Location(), newLocalLocation()];
  await upload(direct, { 'a/1.json': lines(1), 'b/1.json': lines(2) });
  const run = await daemon(template({ ...direct, settings: { ...direct.settings, endpoint: proxy.url } }, lake));
  await expect.poll(() => rowsOf(run)).toEqual({ 's.a': 1, 's.b': 1 });
  proxy.requests.length = 0;
  await upload(direct, { 'a/2.json': lines(3), 'c/1.json': lines(4) });
  await expect.poll(() => rowsOf(run)).toEqual({ 's.a': 2, 's.b': 1, 's.c': 1 });
  const listed = new Set(proxy.requests.flatMap(({ query }) => (query['list-type'] ? query.prefix : [])));
  expect([...listed].filter((prefix) => /\/[ab]\/$/.test(prefix))).toEqual([]);
  expect(await idsByDeltaRs(`${lake.url}a/`)).toEqual([1, 3]);
});

test('one queue and one webhook feed all the tables, and announce new ones', async () => {
  const [location, queue, lake] = [await newS3Location(), await newSqsQueue(), newLocalLocation()];
  const source = { ...location, settings: { ...location.settings, ...queue.spec.settings } };
  await upload(source, { 'a/1.json': lines(1) });
  const run = await daemon(template(source, lake, { useNotifications: true, queueUrl: queue.spec.address }));
  await expect.poll(() => rowsOf(run)).toEqual({ 's.a': 1 });
  await upload(source, { 'a/2.json': lines(2), 'b/1.json': lines(3), 'c/1.json': lines(4) });
  for (const key of ['a/2.json', 'b/1.json', 'ghost/1.json']) await queue.send(JSON.stringify(s3Event(source, key)));
  await expect.poll(() => rowsOf(run)).toEqual({ 's.a': 2, 's.b': 1 });
  expect((await run.post('s', s3Event(source, 'c/1.json'))).status).toBe(200);
  await expect.poll(() => rowsOf(run)).toEqual({ 's.a': 2, 's.b': 1, 's.c': 1 });
  expect(await run.stop()).toBe(0);
});

test('names fill dbtable, and stay names there', async () => {
  const [root, prefix, sql] = [scratch(), freshName(), await connect(POSTGRES)];
  writeFiles(root, { 'in/Order-Items/1.json': lines(1), 'in/x"; drop.y/1.json': lines(2) });
  const options = ['-o', `dbtable=${prefix}_{table}`, '-o', `checkpointLocation=${root}/state`];
  const run = await longshore(['load', `${root}/in/{table}`, POSTGRES.url, ...options]);
  expect(run.status, run.stderr).toBe(0);
  expect(
    await sql(`select id from ${prefix}_order_items union all select id from ${prefix}_x_drop_y order by 1`),
  ).toEqual([['1'], ['2']]);
});

test("Temporal's workers load tables that appear after they have started", async () => {
  const [temporal, root] = [await startTemporal(scratch()), scratch()];
  onTestFinished(() => temporal.close());
  writeFiles(root, { 'in/.keep': '' });
  const stream = { source: `${root}/in/{table}`, sink: { path: `${root}/lake/{table}` } };
  const config = temporalConfig({ address: temporal.address, taskQueue: freshName() }, { s: stream });
  const worker = await startWorker(config);
  const run = start(['run', config]);
  writeFiles(root, { 'in/a b/1.json': lines(1) });
  await expect.poll(() => run.logs.some(({ event }) => event === 'batch') || run.stderr).toBe(true);
  expect([await query(`${root}/lake/a_b`, 'select id from t'), worker.tasks().length > 0]).toEqual([
    [{ id: '1' }],
    true,
  ]);
});

test("a Temporal worker takes a changed config's new stream", async () => {
  const [temporal, root] = [await startTemporal(scratch()), scratch()];
  onTestFinished(() => temporal.close());
  writeFiles(root, { 'a/.keep': '', 'b/1.json': lines(1) });
  const configOf = (name) =>
    temporalConfig(
      { address: temporal.address, taskQueue: 'reloaded' },
      { [name]: { source: `${root}/${name}`, sink: { path: `${root}/lake/${name}` } } },
    );
  const config = configOf('a');
  const worker = await startWorker(config);
  renameSync(configOf('b'), config);
  worker.child.kill('SIGHUP');
  await expect.poll(() => worker.logs.some(({ event }) => event === 'config') || worker.stderr).toBe(true);
  const run = await longshore(['run', '--once', config]);
  expect(run.status, run.stderr).toBe(0);
  expect(await query(`${root}/lake/b`, 'select id from t')).toEqual([{ id: '1' }]);
});

test("a second replica takes over all of a template's tables, and finds new ones", async () => {
  const [source, lake] = [newLocalLocation(), newLocalLocation()];
  await upload(source, { 'a/1.json': lines(1), 'b/1.json': lines(2) });
  const replica = (name) =>
    template(source, lake, {}, { cacheDir: 'cache', failover: { replica: name, timeout: '2 seconds' } });
  const first = await daemon(replica('first'));
  await expect.poll(() => rowsOf(first)).toEqual({ 's.a': 1, 's.b': 1 });
  const second = start(['run', replica('second')]);
  await expect
    .poll(async () => (await first.streams()).map(({ leader }) => leader).sort())
    .toEqual(['first', 'second']);
  await upload(source, { 'a/2.json': lines(3), 'b/2.json': lines(4), 'c/1.json': lines(5) });
  first.child.kill('SIGKILL');
  await upload(source, { 'a/3.json': lines(6), 'b/3.json': lines(7), 'd/1.json': lines(8) });
  const idsOf = (name) => idsByDeltaRs(`${lake.url}${name}/`).catch(() => second.stderr);
  await expect.poll(() => Promise.all([...'abcd'].map(idsOf))).toEqual([[1, 3, 6], [2, 4, 7], [5], [8]]);
});

test("a database's query is a lookup for every table, also when it has no rows", async () => {
  const root = scratch();
  writeFiles(root, { 'in/a/1.json': lines(1, 2), 'in/b/1.json': lines(2, 3) });
  const lookups = {
    names: { url: POSTGRES.url, query: "select 2 as id, 'two' as name" },
    blocked: { url: POSTGRES.url, query: 'select 2 as id where false' },
  };
  const transform = 'select b.*, name from batch b join names using (id) anti join blocked using (id)';
  const stream = {
    source: 'in/{table}',
    sink: { path: 'lake/{table}' },
    options: { inferColumnTypes: true },
    lookups,
    transform,
  };
  writeFiles(root, { 'c.yaml': JSON.stringify({ streams: { s: stream } }) });
  const run = await longshore(['run', '--once', `${root}/c.yaml`]);
  expect([run.status, run.stderr.includes(PASSWORD)], run.stderr).toEqual([0, false]);
  for (const name of 'ab')
    expect(await query(`${root}/lake/${name}`, 'select id, name from t')).toEqual([{ id: 2, name: 'two' }]);
});
