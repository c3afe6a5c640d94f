import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { query, start, workspace } from '../support/cli.js';
import { configFile, daemon } from '../support/daemon.js';
import { lines } from '../support/engine.js';
import { gcsAttributes } from '../support/events.js';
import { startFakeGcs } from '../support/fake-gcs.js';
import { longshore } from '../support/in-process.js';
import { upload } from '../support/remote-stream.js';
import { writeFiles } from '../support/scratch.js';
import { newGcsLocation, newLocalLocation } from '../support/stores.js';

const DELTA = '_delta_log/00000000000000000000.json';
const hasTable = (url) => existsSync(join(url, DELTA));
const ids = async (url) => (await query(url, 'select id::int as id from t order by 1')).map(({ id }) => id);

describe('on local disk', () => {
  test.each([
    [DELTA, 'lake/t', 'a Delta table'],
    [DELTA, 'lake/t/day=1', 'a Delta table'],
    ['_spark_metadata/0', 'lake', 'the output of a Spark stream'],
    ['.hoodie/hoodie.properties', 'lake/t/day=*/*.json', 'a Hudi table'],
    ['metadata/v1.metadata.json', 'lake/t/day=1/part-0.json', 'an Iceberg table'],
  ])('with %s, nothing loads from %s', async (log, source, kind) => {
    const it = workspace({ [`lake/t/${log}`]: '{}', 'lake/t/day=1/part-0.json': lines(1) });
    const run = await longshore(['load', join(it.source, source), it.table]);
    expect(run.status).toBe(1);
    expect(run.stderr).toContain(`/lake/t/ is ${kind}`);
    expect(hasTable(it.table)).toBe(false);
  });

  test('preview and doctor say so too', async () => {
    const it = workspace({ [`t/${DELTA}`]: '{}', 't/part-0.json': lines(1), 'a.json': lines(2) });
    const config = configFile({ s: { source: { url: it.source, settings: {} }, table: newLocalLocation() } });
    for (const run of await Promise.all([longshore(['preview', it.source]), longshore(['doctor', config])])) {
      expect(run.status).toBe(1);
      expect(run.stdout + run.stderr).toContain('is a Delta table');
    }
  });

  test('a table that the filters leave out, its own table, and a plain metadata folder are no obstacle', async () => {
    const it = workspace({
      [`other/${DELTA}`]: '{}',
      'other/part-0.parquet': 'x',
      'metadata/a.jpg.metadata.json': lines(1),
      'a.json': lines(2),
    });
    const table = join(it.source, 'own');
    const load = () => longshore(['load', it.source, table, '-o', 'pathGlobFilter=*.json']);
    await load();
    it.add({ 'b.json': lines(3) });
    expect((await load()).status).toBe(0);
    expect(await ids(table)).toEqual([1, 2, 3]);
  });

  test("a landing folder inside its table's folder loads", async () => {
    const it = workspace({ 'a.json': lines(1) });
    await longshore(['load', it.source, it.root]);
    it.add({ 'b.json': lines(2) });
    expect((await longshore(['load', it.source, it.root])).status).toBe(0);
    expect(await ids(it.root)).toEqual([1, 2]);
  });

  test('a table that is moved into a watched folder does not load', async () => {
    const it = workspace();
    const table = newLocalLocation();
    const run = await daemon(configFile({ s: { source: { url: it.source, settings: {} }, table } }));
    writeFiles(it.root, { [`t/${DELTA}`]: '{}', 't/part-0.json': lines(1) });
    renameSync(join(it.root, 't'), join(it.source, 't'));
    await expect.poll(() => run.stderr).toContain('is a Delta table');
    await run.stop();
    expect(hasTable(table.url)).toBe(false);
  });
});

describe('in a bucket', () => {
  let gcs;
  beforeAll(async () => {
    gcs = await startFakeGcs();
  });
  afterAll(() => gcs.close());

  /** The stream reads `path` below a root that holds `files`. */
  async function arrange(files, path = '', options = {}) {
    const [root, table] = [newGcsLocation(gcs), newLocalLocation()];
    await upload(root, files);
    const config = configFile({ s: { source: { url: root.url + path, settings: {} }, table, options } });
    const text = JSON.parse(readFileSync(config, 'utf8'));
    writeFileSync(config, JSON.stringify({ ...text, storage: { [root.url]: root.settings } }));
    const notify = (run, key) => run.post('s', { message: { attributes: gcsAttributes(root, key) } });
    return { root, table, config, notify };
  }

  test.each([
    ['_spark_metadata/0', ''],
    [DELTA, 't/day=1'],
    ['metadata/00001-7c1f.metadata.json', 't/day=*'],
  ])('with %s, nothing loads from "%s"', async (log, path) => {
    const { config, table } = await arrange({ [`t/${log}`]: '{}', 't/day=1/part-0.json': lines(1) }, path);
    const run = await longshore(['run', config, '--once']);
    expect([run.status, hasTable(table.url)]).toEqual([1, false]);
    expect(run.stderr).toContain('/root/t/ is ');
  });

  test('a log that is listed a page after its files still stops them, though files load during a listing', async () => {
    const padding = Object.fromEntries(Array.from({ length: 1000 }, (_, at) => [`t/A=1/_${at}`, 'x']));
    const files = { 't/A=0/part-0.json': lines(1), ...padding, [`t/${DELTA}`]: '{}' };
    const { config, table } = await arrange(files, '', { useNotifications: true });
    const run = start(['run', config]);
    await expect.poll(() => run.stderr).toContain('is a Delta table');
    expect(hasTable(table.url)).toBe(false);
  });

  test("events cost no request for a folder that was listed, and one for a table's file stops the stream", async () => {
    const { root, config, table, notify } = await arrange({ 'day/part-0.json': lines(1) }, '', {
      useNotifications: true,
    });
    const run = await daemon(config);
    await upload(root, { 'day/part-1.json': lines(2), 'new/a.json': lines(3) });
    const listings = () => gcs.requests.filter(({ method, path }) => method === 'GET' && path.endsWith('/o')).length;
    const before = listings();
    for (const key of ['day/part-1.json', 'new/a.json']) await notify(run, key);
    await expect.poll(run.first).toMatchObject({ rows: 3 });
    expect(listings()).toBe(before);

    await upload(root, { 't/_spark_metadata/0': 'v1', 't/part-0.json': lines(4) });
    expect((await notify(run, 't/part-0.json')).ok).toBe(false);
    await expect.poll(async () => JSON.stringify(await run.first())).toContain('the output of a Spark stream');
    expect(await ids(table.url)).toEqual([1, 2, 3]);
  });
});
