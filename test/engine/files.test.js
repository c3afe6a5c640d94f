import { appendFileSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { runTask as runInPlace } from '../../src/executors/run-task.js';
import { WorkerCrash } from '../../src/loading/task.js';
import { StoreError } from '../../src/storage/store.js';
import { before, lines, once, rig } from '../support/engine.js';
import { scratch } from '../support/scratch.js';

const states = async (it, options) =>
  Object.fromEntries(Object.values(await it.files(options)).map(({ path, state }) => [path, state]));
const batchSizes = (run) => run.of('batch').map(({ files }) => files);
const numbered = (names) => Object.fromEntries(names.map((name, id) => [name, lines(id)]));

describe('no cursor decides that a file was seen', () => {
  test('files that share one time, over batches and runs', async () => {
    const it = rig();
    const time = new Date('2025-06-01');
    it.add(numbered(['a.json', 'b.json', 'c.json']), time);
    expect(batchSizes(await it.load({ maxFilesPerTrigger: 2 }))).toEqual([2, 1]);
    it.add({ '0.json': lines(3) }, time);
    await it.load({ maxFilesPerTrigger: 2 });
    expect(await it.ids()).toEqual([0, 1, 2, 3]);
  });

  test('a late file with an old time and an earlier name', async () => {
    const it = rig({ 'part-9.json': lines(9) });
    await it.load();
    it.add({ 'part-10.json': lines(10) }, new Date('1999-01-01'));
    await it.load();
    expect(await it.ids()).toEqual([9, 10]);
  });

  test('names that look alike once encoded', async () => {
    const names = ['a b.json', 'a+b.json', 'a%2Bb.json', '100%.json', 'it\'s "x"\n😀.JSON'];
    const it = rig(numbered(names));
    await it.load();
    await it.load({}, { cacheDir: scratch() });
    expect([await it.ids(), Object.keys(await it.files()).sort()]).toEqual([[0, 1, 2, 3, 4], names.sort()]);
  });

  test('more files than a page of the listing', async () => {
    const it = rig(numbered(Array.from({ length: 2500 }, (_, id) => `d${id % 3}/${id}.json`)));
    expect(batchSizes(await it.load())).toEqual([1000, 1000, 500]);
    expect(await it.ids()).toEqual([...Array(2500).keys()]);
  });
});

describe('which files load', () => {
  test('markers, hidden names and unknown formats are skipped, each with its reason', async () => {
    const it = rig({
      'd/a.json': lines(1),
      '_col=1/b.json': lines(2),
      d_$folder$: '',
      'd/_SUCCESS': '',
      'd/.a.json.crc': 'x',
      '_temporary/c.json': lines(3),
      'e.json._COPYING_': lines(4),
      'README.md': 'hello',
    });
    const run = await it.load({ partitionColumns: '' });
    expect([await it.ids(), run.of('fileRejected')]).toEqual([[1, 2], []]);
    const skipped = Object.values(await it.files()).filter(({ state }) => state === 'skipped');
    expect(skipped.map(({ reason }) => /hidden|folder\.|format/.exec(reason)[0]).sort()).toEqual([
      'folder.',
      'format',
      'hidden',
      'hidden',
      'hidden',
      'hidden',
    ]);
  });

  test.each([
    [{ pathGlobFilter: '{a,c}.json' }, '', [0, 2]],
    [{}, '/x*', [0, 1]],
    [{}, '/*/b.json', [1]],
    [{}, '/y/c.json', [2]],
    [{ modifiedAfter: '2025-03-02' }, '', [2]],
    [{ modifiedBefore: '2025-03-02 01:00:00.000000 UTC+1' }, '', [0]],
  ])('%j with the source ending in "%s"', async (options, ending, ids) => {
    const it = rig();
    for (const [id, name] of ['x1/a.json', 'x2/b.json', 'y/c.json'].entries())
      it.add({ [name]: lines(id) }, new Date(`2025-03-0${id + 1}`));
    await it.load(options, { source: it.source + ending });
    expect(await it.ids()).toEqual(ids);
  });

  test('a wider filter loads what a narrower one skipped', async () => {
    const it = rig(numbered(['a.json', 'b.json']));
    await it.load({ pathGlobFilter: 'a*' });
    await it.load();
    expect(await it.ids()).toEqual([0, 1]);
  });

  test('a table inside its source does not load itself, and links are followed without looping', async () => {
    const it = rig({ 'a.json': lines(1) });
    symlinkSync(rig({ 'b.json': lines(2) }).source, join(it.source, 'linked'));
    symlinkSync(it.source, join(it.source, 'loop'));
    const place = { table: join(it.source, 'table') };
    expect(batchSizes(await it.load({ format: 'json' }, place))).toEqual([2]);
    expect(batchSizes(await it.load({ format: 'json' }, place))).toEqual([]);
  });

  test('includeExistingFiles=false holds through a wiped cache and a changed option', async () => {
    const it = rig({ 'old.json': lines(1), 'empty.json': '' });
    await it.load({ includeExistingFiles: false });
    it.add({ 'new.json': lines(2), 'empty.json': lines(3) }, new Date('2001-01-01'));
    await it.load({}, { cacheDir: scratch() });
    expect([await it.ids(), (await it.files())['old.json'].reason]).toEqual([
      [2, 3],
      expect.stringContaining('includeExistingFiles'),
    ]);
  });

  test('a file that changes is reported, and loads again only with allowOverwrites', async () => {
    const it = rig({ 'a.json': lines(1) });
    await it.load();
    it.add({ 'a.json': lines(2, 1) });
    expect((await it.load()).warnings()).toContain('changed after it was loaded');
    expect([await it.ids(), (await it.files())['a.json']]).toMatchObject([[1], { state: 'loaded', changed: true }]);
    await it.load({ allowOverwrites: true });
    await it.load({ allowOverwrites: true }, { cacheDir: scratch() });
    expect([await it.ids(), (await it.files())['a.json']]).toMatchObject([
      [1, 1, 2],
      { state: 'loaded', changed: false },
    ]);
  });

  test('empty does not count as done', async () => {
    const it = rig({ 'a.csv': 'id\n', 'b.csv': '', 'c.csv': '\n' });
    await it.load();
    await expect(it.query()).rejects.toThrow('no Delta or Iceberg table');
    it.add({ 'd.csv': 'id\n1\n' });
    await it.load();
    it.add({ 'a.csv': 'id\n2\n', 'b.csv': 'id\n3\n' });
    await it.load();
    expect(await it.ids()).toEqual([1, 2, 3]);
    expect(await states(it)).toEqual({ 'a.csv': 'loaded', 'b.csv': 'loaded', 'c.csv': 'skipped', 'd.csv': 'loaded' });
  });
});

describe('batches', () => {
  const sevenFiles = numbered([...'abcdefg'].map((name) => `${name}.json`));

  test.each([
    [{ maxFilesPerTrigger: 3 }, 'availableNow', [3, 3, 1]],
    [{ maxBytesPerTrigger: 30 }, 'availableNow', [4, 3]],
    [{ maxBytesPerTrigger: 27 }, 'availableNow', [3, 3, 1]],
    [{ maxBytesPerTrigger: 1 }, 'availableNow', [1, 1, 1, 1, 1, 1, 1]],
    [{ maxBytesPerTrigger: 30, maxFilesPerTrigger: 2 }, 'availableNow', [2, 2, 2, 1]],
    [{ maxBytesPerTrigger: 10, maxFilesPerTrigger: 5 }, 'availableNow', [2, 2, 2, 1]],
    [{ maxBytesPerTrigger: 1, maxFilesPerTrigger: 1 }, 'once', [7]],
  ])('%j under %s, with files of 9 bytes', async (options, trigger, sizes) => {
    const it = rig(sevenFiles);
    expect(batchSizes(await it.load(options, { trigger }))).toEqual(sizes);
    expect(it.commits()).toHaveLength(sizes.length);
  });

  test('processingTime fires on multiples of its interval, one batch each, and none without files', async () => {
    const it = rig(numbered(['a.json', 'b.json', 'c.json']));
    const run = it.start({ maxFilesPerTrigger: 2 }, { trigger: { kind: 'processingTime', interval: 200 } });
    await expect.poll(() => run.of('idle').length).toBeGreaterThan(2);
    it.add({ 'd.json': lines(3) });
    await expect.poll(() => batchSizes(run)).toEqual([2, 1, 1]);
    const times = run.of('batch').map(({ time }) => time);
    expect([times.map((time) => time % 200), new Set(times).size]).toEqual([[0, 0, 0], 3]);
  });

  test('the default trigger loads files as they arrive, in new folders too', async () => {
    const it = rig({ '.keep': '' });
    const run = it.start({}, { trigger: 'default' });
    await expect.poll(() => run.of('idle').length).toBeGreaterThan(0);
    for (const [id, name] of ['a.json', 'new/deep/b.json'].entries()) {
      it.add({ [name]: lines(id) });
      await expect.poll(() => run.of('batch').length).toBe(id + 1);
    }
    await run.stop();
    expect(await it.ids()).toEqual([0, 1]);
  });
});

describe('a file is one version', () => {
  test('one that is still being written waits until it has settled', async () => {
    const it = rig({ '.keep': '' });
    const path = join(it.source, 'a.json');
    writeFileSync(path, '{"id":1}\n{"i');
    const run = it.start({ settleTime: '1 hour' }, { trigger: 'default' });
    await expect.poll(() => run.of('idle').length).toBeGreaterThan(0);
    await run.stop();
    expect((await it.files({ settleTime: '1 hour' }))['a.json']).toMatchObject({
      state: 'pending',
      reason: 'It may still be being written.',
    });
    const intercept = before(/^read .*a\.json/, () => appendFileSync(path, 'd":2}\n'));
    await it.load({ settleTime: '50 ms' }, { intercept });
    expect(await it.ids()).toEqual([1, 2]);
  });

  test('one that is replaced after its first rows were encoded loads as the new version only', async () => {
    const rows = (id) => `{"id":${id},"pad":"${'x'.repeat(1000)}"}\n`.repeat(7000);
    // With its own lineSep, it is not read in ranges.
    const it = rig({ 'a.json': rows(1) }, { lineSep: '\n' });
    let reads = 0;
    async function* replacedNearTheEnd(chunks) {
      let count = 0;
      for await (const chunk of chunks) {
        yield chunk;
        if (++count === 6 && reads++ === 0) it.add({ 'a.json': rows(2) });
      }
    }
    await it.load(
      {},
      { intercept: (call, proceed) => (/^read .*a\.json/.test(call) ? replacedNearTheEnd(proceed()) : proceed()) },
    );
    expect([reads, await it.query('select id, count(*) as n from t group by id'), it.parts().length]).toEqual([
      2,
      [{ id: '2', n: 7000 }],
      1,
    ]);
  });

  test('one that is deleted after listing is missing, and loads if it comes back', async () => {
    const it = rig(numbered(['a.json', 'b.json']));
    const [here, away] = [join(it.source, 'a.json'), join(it.root, 'away')];
    await it.load({}, { intercept: before(/^read .*landing/, () => renameSync(here, away)) });
    expect([await it.ids(), await states(it)]).toEqual([[1], { 'a.json': 'missing', 'b.json': 'loaded' }]);
    renameSync(away, here);
    await it.load();
    expect(await it.ids()).toEqual([0, 1]);
  });
});

describe('one bad file stops nothing', () => {
  const cutGzip = (rows) => gzipSync(`{"id":0,"junk":"${'x'.repeat(100)}"}\n`.repeat(rows)).subarray(0, -20);

  test.each([10, 100_000])('a gzip file cut after %i rows adds no rows and no columns', async (rows) => {
    const it = rig({ 'a.json': lines(1), 'b.json.gz': cutGzip(rows), 'c.json': lines(2) });
    const run = await it.load();
    expect(run.of('fileRejected')).toMatchObject([
      { path: 'b.json.gz', state: 'failed', reason: expect.stringContaining('gzip') },
    ]);
    expect([await it.ids(), await it.schema(), it.parts().length]).toEqual([
      [1, 2],
      'id STRING, _rescued_data STRING',
      1,
    ]);
  });

  test('its rows are taken back out of a part that it shared', async () => {
    const it = rig({ 'a.json': lines(1), 'b.json.gz': cutGzip(100_000), 'c.json': lines(2) });
    await it.load({ schema: 'id INT, junk STRING' });
    expect(await it.ids()).toEqual([1, 2]);
  });

  test('it is tried again when it changes, when reading options do, or on request', async () => {
    const it = rig({ 'a.csv': Buffer.from('id,name\n1,Zoë\n', 'latin1'), 'b.json': '[{' });
    const tried = async (...args) => (await it.load(...args)).of('fileRejected').map(({ path }) => path);
    expect(await tried()).toEqual(['a.csv', 'b.json']);
    expect(await tried({ maxFilesPerTrigger: 9 })).toEqual([]);
    expect(await tried({}, { overrides: { retryFailed: true } })).toEqual(['a.csv', 'b.json']);
    expect(await tried({ encoding: 'latin1' })).toEqual(['b.json']);
    it.add({ 'b.json': lines(2) });
    await it.load({ encoding: 'latin1' });
    expect(await it.ids()).toEqual([1, 2]);
  });

  test('it stops counting as failed once it is removed', async () => {
    const it = rig({ 'a.json': '[{' });
    expect((await it.load()).of('problems').at(-1).failed).toBe(1);
    expect((await it.load()).of('problems').at(-1).failed).toBe(1);
    rmSync(join(it.source, 'a.json'));
    expect((await it.load()).of('problems').at(-1).failed).toBe(0);
  });

  test('ignoreCorruptFiles makes it skipped', async () => {
    const it = rig({ 'a.json': '[{"id":1},{' });
    await it.load({ ignoreCorruptFiles: true });
    expect((await it.files())['a.json']).toMatchObject({
      state: 'skipped',
      reason: expect.stringContaining('cut short'),
    });
  });

  const failing = (fault, pattern) => (call, proceed) =>
    pattern.test(call) ? Promise.reject(new StoreError(fault, 'read', call.slice(5), 'no')) : proceed();

  test('one unreadable file is failed, even alone in its batch; when all are, none is', async () => {
    const it = rig(numbered(['a.json', 'b.json']));
    await expect(it.load({}, { intercept: failing('denied', /^read .*landing/) })).rejects.toThrow(
      'No file of the source can be read',
    );
    expect(await states(it)).toEqual({ 'a.json': 'pending', 'b.json': 'pending' });
    await it.load({ maxFilesPerTrigger: 1 }, { intercept: failing('denied', /^read .*a\.json/) });
    expect(await states(it)).toEqual({ 'a.json': 'failed', 'b.json': 'loaded' });
  });

  test('the rows before an unreadable file still name their own', async () => {
    const it = rig(numbered(['a.json', 'b.json', 'c.json', 'd.json']));
    await it.load({}, { intercept: failing('denied', /^read .*c\.json/), executor: { capacity: 1 } });
    const rows = await it.query('select parse_filename(_source_file) as file from t order by id');
    expect(rows.map(({ file }) => file)).toEqual(['a.json', 'b.json', 'd.json']);
  });

  test.each([
    ['a network that is down', failing('transient', /^read .*landing/)],
    [
      'a part that cannot be written',
      once(/^write .*parquet/, () => Promise.reject(new StoreError('denied', 'write', 'there', 'no'))),
    ],
  ])('%s is no verdict on a file', async (_, intercept) => {
    const it = rig(numbered(['a.json', 'b.json']));
    await expect(it.load({}, { intercept })).rejects.toThrow('no');
    expect(await states(it)).toEqual({ 'a.json': 'pending', 'b.json': 'pending' });
  });

  test('a worker that crashes fails only the file that caused it', async () => {
    const it = rig(numbered([...'abcde'].map((name) => `${name}.json`)));
    const runTask = (task, ...rest) =>
      task.files.some(({ path }) => path === 'c.json')
        ? Promise.reject(new WorkerCrash('out of memory'))
        : runInPlace(task, ...rest);
    await it.load({}, { runTask });
    expect([await it.ids(), (await it.files())['c.json'].reason]).toEqual([
      [0, 1, 3, 4],
      expect.stringContaining('out of memory'),
    ]);
  });

  test('a folder with a name like a file is no file', async () => {
    const it = rig({ 'out.json/part-0.json': lines(1) });
    mkdirSync(join(it.source, 'empty.json'));
    await it.load({}, { source: join(it.source, 'out.json') });
    expect(await it.ids()).toEqual([1]);
  });
});

test.skipIf(process.platform !== 'linux')('a name that is not UTF-8 gets a warning', async () => {
  const it = rig({ 'a.json': lines(1) });
  writeFileSync(Buffer.from(`${it.source}/caf\xe9.json`, 'latin1'), lines(2));
  expect((await it.load()).warnings()).toContain('its name is not UTF-8');
});

test('files of many chunks, whose buffers are used again, keep every row', async () => {
  const rows = (file) =>
    Array.from({ length: 60_000 }, (_, row) => `{"id":${2 * row + file},"pad":"${'é'.repeat(row % 60)}"}\n`).join('');
  const it = rig({ 'a.json': rows(0), 'b.json.gz': gzipSync(rows(1), { level: 0 }) });
  await it.load({ inferColumnTypes: true });
  const sql =
    'select count(*) as rows, count(distinct id) as ids, bool_and(length(pad) = id // 2 % 60) as intact from t';
  expect(await it.query(sql)).toEqual([{ rows: 120_000, ids: 120_000, intact: true }]);
});
