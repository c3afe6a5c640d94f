import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { longshore } from '../support/cli.js';
import { configFile } from '../support/daemon.js';
import { lines, rig } from '../support/engine.js';

test('explain gives the batch, or the rule, also for a path that is not there', async () => {
  const it = rig({ 'a.json': lines(1), 'b.txt': 'x' }, { pathGlobFilter: '*.json' });
  await it.load();
  it.add({ 'day/c.json': '{"id":2,"city":"Lima"}\n{"id":3}\n' });
  await it.load();
  rmSync(join(it.source, 'a.json'));
  const explain = async (path, ...flags) => longshore(['explain', path, it.table, ...flags], { cwd: it.root });

  expect((await explain('landing/day/c.json')).stdout).toMatch(
    /^day\/c.json is loaded.\n {2}Batch 2 .* table version 1: 2 rows, 0 rescued.\n {2}It brought the columns city.\n$/,
  );
  const expected = {
    'a.json': { state: 'loaded', batchId: 1, tableVersion: 0, rows: 1, isInSource: false },
    'b.txt': { state: 'skipped', reason: 'It does not match pathGlobFilter.', isInSource: true },
    '_tmp/d.json': { state: 'absent', reason: expect.stringMatching(/would be skipped.*hidden/) },
    '../e.json': { state: 'absent', reason: expect.stringContaining('outside the source') },
  };
  for (const [path, result] of Object.entries(expected))
    expect((await explain(path, '--json')).json).toMatchObject([result]);
});

test('schema gives the history and a diff, with the file behind each column', async () => {
  const it = rig({ 'a.json': '{"id":1,"user":{"age":3}}\n' }, { inferColumnTypes: true });
  await it.load();
  it.add({
    'b.json': '{"id":2,"zip code":null}\n',
    'c.json': '{"user":{"vip":true}}\n',
    'd.json': '{"zip code":"x"}\n',
  });
  await it.load();
  expect((await longshore(['schema', it.table])).stdout).toMatch(/^Version 1 .*\n {2}\+ id BIGINT, from a.json\n/);
  expect((await longshore(['schema', it.table, '--diff', '1..2', '--json'])).json[0].added).toEqual([
    { column: 'user.vip', type: 'BOOLEAN', file: 'c.json' },
    { column: 'zip_code', type: 'STRING', file: 'd.json' },
  ]);
  expect((await longshore(['schema', it.table, '--diff', '3'])).status).toBe(2);
});

test('status, pause and retry work with no daemon, and one stream that fails hides no other', async () => {
  const it = rig({ 'a.json': lines(1), 'bad.json.gz': '\x1f\x8bjunk' });
  await it.load();
  expect((await longshore(['pause', it.table])).stdout).toContain('Paused');
  expect(await longshore(['retry', it.table, '--path', 'bad.json.gz', '--path', 'a.json'])).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^1 file due again.*\na.json is not a failed file/),
  });
  expect(await longshore(['load', it.source, it.table])).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('paused'),
  });
  expect((await longshore(['status', it.table])).stdout).toMatch(/^Paused\n.*pending +1 file.*loaded +1 file, 1 row/s);

  const at = (url) => ({ url, settings: {} });
  const config = configFile({
    gone: { source: at(join(it.root, 'nowhere')), table: at(it.table) },
    default: { source: at(it.source), table: at(it.table) },
  });
  expect(await longshore(['status', config, '--json'])).toMatchObject({
    status: 1,
    json: [
      { stream: 'gone', state: 'new', error: expect.stringContaining('does not exist') },
      { stream: 'default', state: 'paused', numFilesOutstanding: 1, totals: { rows: 1 }, lastBatch: { batchId: 1 } },
    ],
  });
});
