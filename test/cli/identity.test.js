import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { optionFlags, query, start } from '../support/cli.js';
import { lines } from '../support/engine.js';
import { longshore } from '../support/in-process.js';
import { PRUNING } from '../support/inspected.js';
import { scratch, writeFiles } from '../support/scratch.js';

/** A folder with files in `in`, where commands run and the table is `t`. */
function project(files) {
  const cwd = scratch();
  const add = (more, modified) => writeFiles(join(cwd, 'in'), more, modified);
  add({ '.keep': '', ...files });
  const run = (...args) => longshore(args, { cwd });
  return {
    cwd,
    add,
    run,
    load: (source, options = {}, ...flags) => run('load', source, 't', ...optionFlags(options), ...flags),
    config(streams) {
      const entries = Object.entries(streams).map(([name, it]) => [name, { source: 'in', sink: { path: 't' }, ...it }]);
      writeFileSync(join(cwd, 'c.yaml'), JSON.stringify({ streams: Object.fromEntries(entries) }));
    },
    once: (...flags) => run('run', 'c.yaml', '--once', ...flags),
    ids: async (table = 't') =>
      (await query(join(cwd, table), 'select id::int as id from t order by 1')).map(({ id }) => id),
  };
}

async function succeeds(running) {
  const run = await running;
  expect(run.status, run.stderr).toBe(0);
  return run;
}

async function refuses(running, message, status = 1) {
  const run = await running;
  expect([run.status, (run.stdout + run.stderr).replaceAll('\\"', '"')]).toEqual([
    status,
    expect.stringMatching(message),
  ]);
}

describe('a second stream on the same files', () => {
  test('is refused, also by doctor, until it is told to carry the first on', async () => {
    const it = project({ 'a.json': lines(1), 'b.json': lines(2) });
    await succeeds(it.load('in'));
    it.add({ 'c.json': lines(3) });
    it.config({ orders: {} });
    await refuses(it.run('doctor', 'c.yaml'), /"default" has loaded/);
    await refuses(it.once(), /"default" has loaded .*a\.json and 1 more.*--renamed-from default/);
    expect(await it.ids()).toEqual([1, 2]);

    await refuses(it.once('--renamed-from', 'defualt'), /no stream named "defualt"/, 2);
    await succeeds(it.once('--renamed-from', 'default'));
    it.add({ 'd.json': lines(4) });
    await refuses(it.load('in'), /was renamed to "orders"/);
    rmSync(join(it.cwd, 't/_delta_log/.longshore/default'), { recursive: true });
    await refuses(it.load('in'), /would load twice/);
    await succeeds(it.once());

    it.config({ sales: {} });
    await refuses(it.once(), /"orders" has loaded/);
    it.config({ sales: { renamedFrom: 'orders' } });
    await succeeds(it.once());
    await succeeds(it.once());
    expect(await it.ids()).toEqual([1, 2, 3, 4]);
    expect((await succeeds(it.run('audit', 'c.yaml', '--json'))).json).toMatchObject([
      { loadedFiles: 4, findings: [] },
    ]);
  });

  test('is refused wherever the first has its checkpoint, which a rename finds or shares', async () => {
    const it = project({ 'a.json': lines(1) });
    await succeeds(it.load('in', { checkpointLocation: 'far/away' }));
    renameSync(join(it.cwd, 'far'), join(it.cwd, 'unmounted'));
    await refuses(it.load('in', {}, '--name', 'b'), /may have loaded .*far\/away\/ cannot be read/);
    await refuses(it.load('in', {}, '--name', 'b', '--renamed-from', 'default'), /cannot be found from here/);
    renameSync(join(it.cwd, 'unmounted'), join(it.cwd, 'far'));
    await refuses(it.load('in', { checkpointLocation: 'far/away' }, '--name', 'b'), /--renamed-from default/);
    await succeeds(it.load('in', { checkpointLocation: 'far/away' }, '--name', 'b', '--renamed-from', 'default'));
    it.add({ 'b.json': lines(2) });
    await succeeds(it.load('in', { checkpointLocation: 'near' }, '--name', 'c', '--renamed-from', 'b'));
    await refuses(
      it.load('in', { checkpointLocation: 'far/away' }, '--name', 'c'),
      /has moved from .*far\/away\/ to .*near/,
    );
    expect(await it.ids()).toEqual([1, 2]);
  });

  test('is refused by a folder of plain files too', async () => {
    const it = project({ 'a.json': lines(1) });
    const options = { 'sink.format': 'json' };
    await succeeds(it.load('in', options));
    await refuses(it.load('in', options, '--name', 'b'), /"default" has loaded/);
    it.add({ 'b.json': lines(2) });
    await succeeds(it.load('in', options, '--name', 'b', '--renamed-from', 'default'));
    const published = readdirSync(join(it.cwd, 't')).filter((name) => name.endsWith('.json'));
    expect(published.map((name) => JSON.parse(readFileSync(join(it.cwd, 't', name))).id).sort()).toEqual(['1', '2']);
  });

  test('loads with a glob that keeps them apart, until a file matches both', async () => {
    const it = project({ 'a1.json': lines(1), 'b2.json': lines(2) });
    it.config({ a: { source: 'in/a*' }, two: { source: 'in/*2.json' } });
    await succeeds(it.once());
    it.add({ 'a2.json': lines(3) });
    await succeeds(it.load('in/a*', {}, '--name', 'a'));
    await refuses(it.once(), /"a" has loaded .*a2\.json/);
    expect(await it.ids()).toEqual([1, 2, 3]);
  });

  test('loads with allowOverlap, and without it audit finds the copies', async () => {
    const it = project({ 'a.json': lines(1) });
    await succeeds(it.load('in'));
    it.config({ again: { allowOverlap: true } });
    await succeeds(it.once());
    expect(await it.ids()).toEqual([1, 1]);
    await succeeds(it.run('audit', 'c.yaml'));
    it.config({ again: {} });
    await refuses(it.run('audit', 'c.yaml'), /"default" has loaded it into the table too/);
  });

  test('takes over from a lost checkpoint with only the files that come later', async () => {
    const it = project({ 'a.json': lines(1) });
    await succeeds(it.load('in'));
    rmSync(join(it.cwd, 't/_delta_log/.longshore'), { recursive: true });
    await succeeds(it.load('in', { includeExistingFiles: false }, '--name', 'b'));
    it.add({ 'b.json': lines(2) });
    await succeeds(it.load('in', {}, '--name', 'b'));
    expect(await it.ids()).toEqual([1, 2]);
  });

  test('with the same name and another checkpoint is refused, though both began before any file', async () => {
    const it = project({ 'other/x.json': lines(0), 'own/.keep': '' });
    await succeeds(it.load('in/other', {}, '--name', 'other'));
    for (const checkpointLocation of ['one', 'two']) await succeeds(it.load('in/own', { checkpointLocation }));
    it.add({ 'own/a.json': lines(1) });
    await succeeds(it.load('in/own', { checkpointLocation: 'one' }));
    await refuses(it.load('in/own', { checkpointLocation: 'two' }), /would load twice/);
    expect(await it.ids()).toEqual([0, 1]);
  });
});

describe('renaming', () => {
  test('stops a daemon that has the old name, and keeps roll-ups, steps and the quarantine', async () => {
    const it = project({ 'a.json': lines(1), 'b.json': lines(2), 'c.json': lines(-3) });
    const stream = {
      options: { ...PRUNING, maxFilesPerTrigger: 1 },
      expectations: { positive: { condition: 'id::int > 0', onViolation: 'quarantine' } },
    };
    it.config({ old: stream });
    await succeeds(it.once());
    writeFileSync(
      join(it.cwd, 'daemon.yaml'),
      JSON.stringify({ http: { port: 0 }, ...JSON.parse(readFileSync(join(it.cwd, 'c.yaml'))) }),
    );
    const daemon = start(['run', 'daemon.yaml'], { cwd: it.cwd });
    it.add({ 'd.json': lines(4) });
    await expect.poll(it.ids).toEqual([1, 2, 4]);

    it.config({ new: { ...stream, renamedFrom: 'old' } });
    await succeeds(it.once());
    it.add({ 'e.json': lines(5, -6) });
    await expect.poll(() => daemon.stderr).toMatch(/was renamed to/);
    await succeeds(longshore(['run', 'c.yaml', '--once'], { cwd: it.cwd, env: { LONGSHORE_CACHE_DIR: scratch() } }));
    expect([await it.ids(), await it.ids('t/_delta_log/.longshore/new/quarantine')]).toEqual([
      [1, 2, 4, 5],
      [-6, -3],
    ]);
  });

  test('picks the stream that the flag means, and refuses one that has loaded files of its own', async () => {
    const it = project({ 'a/1.json': lines(1), 'b/2.json': lines(2) });
    await succeeds(it.load('in/a'));
    it.config({ a: { source: 'in/a' }, b: { source: 'in/b' } });
    await succeeds(it.once('--renamed-from', 'default'));
    await refuses(it.load('in/a', {}, '--name', 'b', '--renamed-from', 'a'), /has loaded files of its own/);
    await succeeds(it.once());
    expect(await it.ids()).toEqual([1, 2]);
  });
});

describe('a changed source', () => {
  test('can be widened and narrowed, through roll-ups and a lost cache', async () => {
    const it = project({
      '2026/a.json': lines(1),
      '2026/2026/a.json': lines(2),
      '2025/a.json': lines(3),
      'a.json': lines(4),
    });
    const options = { ...PRUNING, maxFilesPerTrigger: 1, metadataColumn: '_metadata' };
    const cold = (source) =>
      longshore(['load', source, 't', ...optionFlags(options)], {
        cwd: it.cwd,
        env: { LONGSHORE_CACHE_DIR: scratch() },
      });
    await succeeds(it.load('in/2026', options));
    await succeeds(it.load('in', options));
    expect(await it.ids()).toEqual([1, 2, 3, 4]);
    it.add({ '2025/b.json': lines(5), '2026/b.json': lines(6) });
    await succeeds(cold('in/2025'));
    expect(await it.ids()).toEqual([1, 2, 3, 4, 5]);
    await succeeds(it.load('in/2025', { ...options, cleanSource: 'DELETE', 'cleanSource.retentionDuration': 0 }));
    expect([readdirSync(join(it.cwd, 'in/2025')), existsSync(join(it.cwd, 'in/a.json'))]).toEqual([[], true]);
    await succeeds(cold('in'));
    await succeeds(it.load('in', options));
    it.add({ '2026/a.json': lines(7) });
    await succeeds(it.run('replay', 't', '--path', '2026/a.json'));
    expect(await it.ids()).toEqual([2, 3, 4, 5, 6, 7]);
    await succeeds(it.run('audit', 't'));
  });

  test('is widened even if it is called a move, and a move is not taken for a widening', async () => {
    const it = project({ 'x/2026/a.json': lines(1) });
    await succeeds(it.load('in/x/2026'));
    await succeeds(it.load('in/x', {}, '--source-moved'));
    cpSync(join(it.cwd, 'in/x/2026'), join(it.cwd, 'in/2026'), { recursive: true, preserveTimestamps: true });
    await refuses(it.load('in', {}, '--source-moved'), /is still there/);
    rmSync(join(it.cwd, 'in/x/2026'), { recursive: true });
    await refuses(it.load('in'), /seems to have moved/);
    await succeeds(it.load('in', {}, '--source-moved'));
    expect(await it.ids()).toEqual([1]);
  });

  test('keeps the partition columns of the folders that it is narrowed to', async () => {
    const it = project({ 'region=eu/a.json': lines(1) });
    await succeeds(it.load('in'));
    it.add({ 'region=eu/b.json': lines(2) });
    await succeeds(it.load('in/region=eu'));
    expect(await query(join(it.cwd, 't'), 'select region from t')).toEqual([{ region: 'eu' }, { region: 'eu' }]);
  });

  test('can be corrected while nothing has loaded', async () => {
    const it = project({ 'a.json': lines(1) });
    mkdirSync(join(it.cwd, 'typo'));
    await succeeds(it.load('typo'));
    await succeeds(it.load('in'));
    await refuses(it.load('typo'), /--name.*--source-moved/);
    expect(await it.ids()).toEqual([1]);
  });

  test.each(['in/2026/a*', 'in/2026'])(
    'from %s brings in no old file with includeExistingFiles=false',
    async (narrow) => {
      const it = project({ '2026/a.json': lines(1), '2026/b.json': lines(2), '2025/a.json': lines(3) });
      const options = { includeExistingFiles: false };
      await succeeds(it.load(narrow, options));
      // Where the stream was looking, a file that comes later loads however old its date is.
      it.add({ '2026/a2.json': lines(4) });
      it.add({ '2025/b.json': lines(5) }, new Date());
      await succeeds(it.load('in/2026/*', options));
      await succeeds(it.load('in', options));
      expect(await it.ids()).toEqual([4, 5]);
    },
  );

  test('does not load again what another of its sources has loaded', async () => {
    const it = project({ 'a/1.json': lines(1), 'b/2.json': lines(2) });
    it.config({ s: { source: undefined, sources: { a: 'in/a', b: 'in/b' } } });
    await succeeds(it.once());
    it.config({ s: {} });
    await refuses(it.once(), /has loaded .*b\/2\.json from the source b/);
    expect(await it.ids()).toEqual([1, 2]);
  });
});
