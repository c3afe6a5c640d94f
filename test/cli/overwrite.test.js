import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { optionFlags, longshore as spawned } from '../support/cli.js';
import { killedAt } from '../support/crashes.js';
import { commit } from '../support/delta-log.js';
import { rig } from '../support/engine.js';
import { longshore, workspace } from '../support/in-process.js';
import { receiptFiles, rewriteAsFormat2 } from '../support/old-receipts.js';
import { scratch, writeFiles } from '../support/scratch.js';

const PLAIN = { schema: 'id INT', metadataColumn: '_metadata', mode: 'FAILFAST', settleTime: '0s' };
const OVERWRITE = { ...PLAIN, 'sink.mode': 'overwrite' };
const row = (id) => `{"id":${id}}\n`;
const BROKEN = '{"id":';

function overwritten(files, options = {}) {
  const it = rig(files);
  const env = { LONGSHORE_CACHE_DIR: scratch() };
  const command = (name, ...flags) => longshore([name, it.table, '--json', ...flags], { env });
  const load = (given, ...flags) => longshore(['load', it.source, it.table, ...optionFlags(given), ...flags], { env });
  return {
    ...it,
    command,
    load,
    loseCache: () => rmSync(env.LONGSHORE_CACHE_DIR, { recursive: true }),
    /** Adds the files, runs the stream, and gives what the table then holds. */
    async run(more = {}, ...flags) {
      it.add(more);
      const { status, stderr } = await load({ ...OVERWRITE, ...options }, ...flags);
      expect([0, 3], stderr).toContain(status);
      return it.ids();
    },
    async expectAudit(rows) {
      expect((await command('audit')).json).toMatchObject([{ rows, findings: [] }]);
    },
  };
}

describe('a file that is due again stays in its run', () => {
  test('replay replaces its rows, leaves new files to the next run, and chooses only files that have rows', async () => {
    const it = overwritten({ 'a.json': row(1), 'b.json': row(2) });
    await it.run();
    it.add({ 'b.json': row(20), 'c.json': row(3) });
    expect((await it.command('replay', '--path', 'b.json')).status).toBe(0);
    expect(await it.ids()).toEqual([1, 20]);
    expect(await it.run()).toEqual([3]);
    expect((await it.command('replay', '--all')).json[0].files).toMatchObject([{ path: 'c.json', earlierRows: 1 }]);
    expect(await it.ids()).toEqual([3]);
    await it.expectAudit(1);
  });

  test('mended, filled, and back after it was missing', async () => {
    const files = { 'a.json': row(1), 'b.json': BROKEN, 'c.json': '', 'd.json': '\n', 'e.json': row(5) };
    const it = overwritten(files, { maxFilesPerTrigger: 1 });
    expect(await it.run()).toEqual([1, 5]);
    rmSync(join(it.source, 'e.json'));
    await it.command('replay', '--path', 'e.json');
    const mended = { 'b.json': row(2), 'c.json': row(3), 'd.json': row(4), 'e.json': row(50) };
    expect(await it.run(mended)).toEqual([1, 2, 3, 4, 50]);
    await it.expectAudit(5);
    expect(await it.run({ 'f.json': row(6) })).toEqual([6]);
  });

  test.each(['retry', '--retry-failed'])('%s', async (how) => {
    const it = overwritten({ 'a.json': row(1), 'b.json': row(2) + BROKEN });
    expect(await it.run()).toEqual([1]);
    if (how === 'retry') await it.command('retry');
    await it.load({ ...OVERWRITE, mode: 'DROPMALFORMED' }, ...(how === 'retry' ? [] : [how]));
    expect(await it.ids()).toEqual([1, 2]);
  });

  test('it is skipped once its run is overwritten, also after roll-ups and with a new cache', async () => {
    const it = overwritten({ 'a.json': row(1), 'b.json': BROKEN }, { 'receipts.rollUpEvery': 1, 'receipts.keep': 1 });
    await it.run();
    await it.run({ 'c.json': row(3), 'd.json': BROKEN });
    await it.run({ 'd.json': `${BROKEN} ` });
    it.loseCache();
    expect(await it.run({ 'b.json': row(2), 'd.json': row(4) })).toEqual([3, 4]);
    expect((await it.command('files', '--state', 'skipped')).stdout).toMatch(/b\.json.*belongs to an earlier run/s);
    it.loseCache();
    const { json } = await it.command('replay', '--all', '--dry-run');
    expect(json[0].files.map(({ path }) => path)).toEqual(['c.json', 'd.json']);
    await it.expectAudit(2);
  });

  test('the first rows of a run whose files all failed do overwrite, unless a later run has', async () => {
    const it = overwritten({ 'a.json': row(1) });
    await it.run();
    expect(await it.run({ 'b.json': BROKEN })).toEqual([1]);
    expect(await it.run({ 'c.json': BROKEN })).toEqual([1]);
    expect(await it.run({ 'c.json': row(3) })).toEqual([3]);
    expect(await it.run({ 'b.json': row(2) })).toEqual([3]);
  });

  test('with new files, it joins their run if it has changed and one of them loads', async () => {
    const options = { maxFilesPerTrigger: 1 };
    const it = overwritten({ 'a.json': row(1), 'b.json': BROKEN, 'c.json': BROKEN, 'd.json': row(4) }, options);
    await it.run();
    expect(await it.run({ 'b.json': row(2), 'y.json': BROKEN })).toEqual([1, 2, 4]);
    await it.command('replay', '--path', 'd.json', '--no-load');
    expect(await it.run({ 'c.json': row(3), 'z.json': row(9) })).toEqual([3, 9]);
    await it.expectAudit(2);
  });

  test('the trigger once takes both the new files and the mended ones', async () => {
    const it = overwritten({ 'a.json': row(1), 'b.json': BROKEN });
    const { schema, mode, settleTime } = PLAIN;
    const sink = { path: it.table, mode: 'overwrite' };
    const stream = { source: it.source, sink, schema, options: { mode, settleTime }, trigger: 'once' };
    const config = join(it.root, 'config.yaml');
    writeFileSync(config, JSON.stringify({ http: { port: 0 }, streams: { default: stream } }));
    await spawned(['run', config]);
    it.add({ 'b.json': row(2), 'c.json': row(3) });
    await spawned(['run', config]);
    expect(await it.ids()).toEqual([2, 3]);
  });

  test('with allowOverwrites, a name that is sent again starts a run', async () => {
    const it = overwritten({ 'a.json': row(1), 'b.json': BROKEN }, { allowOverwrites: true });
    await it.run();
    expect(await it.run({ 'a.json': row(10) })).toEqual([10]);
    expect(await it.run({ 'b.json': row(20) })).toEqual([20]);
    await it.expectAudit(1);
  });

  test('after a transform', async () => {
    const it = overwritten({ 'a.json': row(1), 'b.json': BROKEN }, { transform: 'select id * 2 as id from batch' });
    await it.run();
    expect(await it.run({ 'b.json': row(2) })).toEqual([2, 4]);
  });
});

describe.each([
  ['a plain stream', {}],
  ['a stream with steps', { transform: 'select id from batch' }],
])('an appendOnly table, and %s', (_, steps) => {
  /** A table with another stream's row. */
  async function shared() {
    const it = overwritten({ 'a.json': row(1) }, steps);
    const other = join(it.root, 'other');
    writeFiles(other, { 'x.json': row(100) });
    await longshore(['load', other, it.table, '--name', 'other', ...optionFlags(PLAIN)]);
    const log = readFileSync(join(it.table, '_delta_log/00000000000000000000.json'), 'utf8');
    const { metaData } = JSON.parse(log.split('\n').find((line) => line.startsWith('{"metaData"')));
    const args = (options) => ['load', it.source, it.table, '--name', 'own', ...optionFlags({ ...options, ...steps })];
    const checkpoint = join(it.table, '_delta_log/.longshore/own');
    return {
      ...it,
      load: (options, how) => (how ? spawned : longshore)(args(options), how),
      setAppendOnly: (on) => commit(it, { metaData: { ...metaData, configuration: { 'delta.appendOnly': `${on}` } } }),
      checkpoint,
    };
  }

  /** Leaves an overwrite that is decided and not committed, as format 2 wrote it. */
  async function stuck() {
    const it = await shared();
    expect((await it.load(OVERWRITE, killedAt('after create receipts/0+1\\.json'))).signal).toBe('SIGKILL');
    rewriteAsFormat2(it.checkpoint);
    return it;
  }

  test('overwrite is refused before a batch is decided', async () => {
    const it = await shared();
    it.setAppendOnly(true);
    const { status, stderr } = await it.load(OVERWRITE);
    expect([status === 0, receiptFiles(it.checkpoint).length]).toEqual([false, 1]);
    expect(stderr).toContain('is appendOnly');
    it.setAppendOnly(false);
    await it.load(PLAIN);
    expect(await it.ids()).toEqual([1, 100]);
  });

  test.each([true, false])('a run that appends commits no overwrite left to it (appendOnly=%s)', async (isOn) => {
    const it = await stuck();
    it.setAppendOnly(isOn);
    expect((await it.load(PLAIN)).status).toBe(0);
    expect(await it.ids()).toEqual([1, 100]);
  });

  test('a run that overwrites is refused, and does overwrite once the property is lifted', async () => {
    const it = await stuck();
    it.setAppendOnly(true);
    expect((await it.load(OVERWRITE)).stderr).toContain('is appendOnly');
    it.setAppendOnly(false);
    await it.load(OVERWRITE);
    expect(await it.ids()).toEqual([1]);
  });
});

test('overwrite does not go with setting appendOnly', async () => {
  const { status, stderr } = await workspace({ 'a.json': row(1) }).load({ ...OVERWRITE, 'delta.appendOnly': true });
  expect([status, stderr]).toEqual([2, expect.stringContaining('delta.appendOnly forbids')]);
});
