import { expect, test } from 'vitest';
import { FORMAT_VERSION } from '../../src/checkpoint/receipt.js';
import { lines } from '../support/engine.js';
import { BEGAN } from '../support/fixture-site.js';
import { filesUnder, textsIn, visibleIn } from '../support/folder.js';
import { longshore } from '../support/in-process.js';
import { PRUNING } from '../support/inspected.js';
import { formatsFrom, resumed as restored } from '../support/resumed.js';

// Each fixture was left by a release that wrote its format. checkpoint-fixture.js tells what happened to it.

const resumed = async (story, format) => Object.assign(await restored(story, format), { inProcess: longshore });

const HOUR = 3_600_000;
const checkpointIn = (table) => `${table}/_delta_log/.longshore/orders`;
const oldCheckpointIn = (table) => `${table}/_longshore/orders`;
const statesOf = (files) => Object.fromEntries(files.map(({ path, state }) => [path, state]));
const reversed = (object) => Object.fromEntries(Object.entries(object).reverse());

const exported = (it) =>
  textsIn(it.path('export'))
    .flatMap((text) => text.trim().split('\n').map(JSON.parse))
    .sort((a, b) => a.id - b.id);

test.each(formatsFrom(1))('format %i: files in every state are inspected, resumed and pruned', async (format) => {
  const it = await resumed('plain', format);
  const before = it.contents();
  const [[status], [{ schemas }], files, [audit]] = await Promise.all([
    it.command(['status']),
    it.command(['schema']),
    it.command(['files']),
    it.command(['audit'], 1),
  ]);
  expect(status).toMatchObject({ numFilesOutstanding: 1, failedFiles: 1, totals: { files: 3, rows: 4 } });
  expect(schemas.at(-1).added).toMatchObject([{ column: 'note', type: 'STRING' }]);
  const states = {
    'a.json': 'loaded',
    'blank.json': 'skipped',
    'broken.parquet': 'failed',
    'cleaned.json': 'loaded',
    'old.json': 'skipped',
    'undone.json': 'pending',
    'voided.json': 'loaded',
  };
  expect(statesOf(files)).toEqual(states);
  expect(audit.findings).toMatchObject([{ kind: 'undecided', path: 'undone.json' }]);
  expect(it.contents()).toEqual(before);

  it.configure(({ options }) => ({ options: { ...options, ...PRUNING, maxFilesPerTrigger: 1 } }));
  await it.load({ 'new.json': lines(6), 'newer.json': lines(7) }, 3);
  // A later run finds the checkpoint where it went, and is sure to have pruned it by its end.
  await it.load({ 'newest.json': lines(8) }, 3);
  expect(await it.ids('table')).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  expect(visibleIn(it.path('bad')).filter((key) => key.includes('/bad_records/'))).toHaveLength(1);
  expect(await it.command(['audit'], 3)).toMatchObject([{ findings: [], rows: 8, failedFiles: 1 }]);
  expect(statesOf(await it.command(['files']))).toMatchObject({ ...states, 'undone.json': 'loaded' });

  const [first, ...rest] = it.receiptFormats(checkpointIn('table'));
  expect([first, new Set(rest)]).toEqual([format, new Set([FORMAT_VERSION])]);
  // An older release that looks in the old place must meet a receipt that it refuses.
  if (format < 3) expect(it.receiptFormats(oldCheckpointIn('table')).at(-1)).toBe(FORMAT_VERSION);
});

test.each(formatsFrom(1))('format %i: a replay replaces rows that an earlier release loaded', async (format) => {
  const it = await resumed('repairs', format);
  await it.add({ 'b.json': lines(5), 'new.json': lines(6) });
  // From format 2 on, the replacement of a.json is decided, and that of b.json is due.
  if (format === 1) await it.command(['replay', '--path', 'a.json', '--path', 'b.json', '--no-load']);
  await it.load();
  expect(await it.ids('table')).toEqual([1, 2, 4, 5, 6]);
  const [[audit], [explained]] = await Promise.all([it.command(['audit']), it.command(['explain', 'c.json'])]);
  expect(audit).toMatchObject({ findings: [], rows: 5 });
  expect(explained).toMatchObject({ state: 'loaded', rescuedRows: 1, batchId: 3, tableVersion: 2 });
});

test.each([...formatsFrom(2).map((format) => [format, 'as before']), [2, 'reversed']])(
  'format %i: a batch that is in one sink of three reaches the rest, with sources and sinks %s',
  async (format, order) => {
    const it = await resumed('steps', format);
    if (order === 'reversed')
      it.configure(({ sources, sinks }) => ({ sources: reversed(sources), sinks: reversed(sinks) }));
    const before = it.contents();
    const [files, [explained]] = await Promise.all([it.command(['files']), it.command(['explain', 'shops://a.csv'])]);
    expect(statesOf(files)).toMatchObject({ 'a.json': 'loaded', 'shops://b.csv': 'loaded', 'c.json': 'pending' });
    expect(explained).toMatchObject({ state: 'loaded', rows: 1 });
    expect(it.contents()).toEqual(before);
    expect(exported(it).map(({ id }) => id)).toEqual([1, 2, 3, 4]);

    // This is once the copy of the checkpoint is whole, and before the old place is cleared.
    if (format === 2 && order === 'as before')
      expect(await it.run(['run', 'stream.yaml', '--once'], { killBefore: '/moved$' })).toMatchObject({
        status: 'SIGKILL',
      });
    await it.load({ 'web/d.json': lines(7, -3), 'shops/d.csv': 'id\n8\n' });
    const ids = [1, 2, 3, 4, 5, 6, 7, 8];
    const checkpoint = order === 'reversed' ? oldCheckpointIn('export') : checkpointIn('lake');
    expect(await Promise.all(['lake', 'mirror', `${checkpoint}/quarantine`].map((table) => it.ids(table)))).toEqual([
      ids,
      ids,
      [-3, -2, -1],
    ]);
    expect(exported(it)).toEqual(ids.map((id) => ({ id, total: id * 10 })));
    expect(await it.command(['audit'])).toMatchObject([{ findings: [], loadedFiles: 8 }]);
    // The crash left rows from before the transform, and the move must leave no second copy of any.
    const rowsKept = filesUnder(it.root).filter((key) => /\/(steps\/part-|quarantine\/)/.test(key));
    expect(rowsKept.filter((key) => !key.startsWith(`${checkpoint}/quarantine/`))).toEqual([]);
  },
);

test.each(formatsFrom(2))('format %i: a sink gets the rows that it is owed', async (format) => {
  const it = await resumed('owed', format);
  await it.load({ 'c.json': lines(3) });
  expect(await Promise.all([it.ids('lake'), it.ids('mirror')])).toEqual(Array(2).fill([1, 2, 3]));
  expect(await it.command(['audit'])).toMatchObject([{ findings: [], loadedFiles: 3 }]);
});

test.each(formatsFrom(2))('format %i: a file sink publishes the batch that it had begun', async (format) => {
  const it = await resumed('files', format);
  expect(exported(it)).toEqual([{ id: 1 }]);
  await it.load({ 'c.json': lines(3) });
  expect(exported(it)).toEqual([{ id: 1 }, { id: 2 }, { id: 3 }]);
  expect(await it.command(['audit'])).toMatchObject([{ findings: [], loadedFiles: 3 }]);
});

test.each(formatsFrom(2))('format %i: a window goes on with the batches that it kept', async (format) => {
  const it = await resumed('window', format);
  await it.load({ 'c.json': lines(3) }, 0, { now: BEGAN + 2 * HOUR });
  await it.load({}, 0, { now: BEGAN + 6 * HOUR });
  const sql = 'select until, list(id order by id) as ids, max(copies) as copies from t group by all order by until';
  expect(await it.rows('table', sql)).toEqual(
    [[1], [1, 2], [1, 2, 3], [2, 3], [3]].map((ids, at) => ({ until: at + 1, ids, copies: 1 })),
  );
  expect(await it.command(['audit'])).toMatchObject([{ findings: [], loadedFiles: 3 }]);
});
