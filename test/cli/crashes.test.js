import { join } from 'node:path';
import { expect, test } from 'vitest';
import { longshore } from '../support/cli.js';
import { crashTests, killedAt } from '../support/crashes.js';
import { lines, rig } from '../support/engine.js';

crashTests(rig);

test.each([
  ['before write part-', 'abandons', 1],
  ['before create receipts/0+1\\.json', 'finishes', 2],
])('SIGTERM %s %s the batch', async (step, _, receipts) => {
  const it = rig({ 'a.json': lines(1), 'b.json': lines(2) });
  const args = ['load', it.source, it.table, '-o', 'maxFilesPerTrigger=1', '--json'];
  const stopped = await longshore([...args, '--watch'], killedAt(step, { TEST_SIGNAL: 'SIGTERM' }));
  expect([stopped.status, stopped.json.rows, it.receipts().length]).toEqual([0, receipts - 1, receipts]);
  await longshore(args);
  expect(await it.ids()).toEqual([1, 2]);
});

test.each(['exit.json', 'trap.json', 'memory.json'])(
  'a real worker that dies on %s fails only that file',
  async (name) => {
    const it = rig({ 'a.json': lines(1), [name]: lines(2), 'z.json': lines(3) });
    const nodeArgs = ['--import', join(import.meta.dirname, '../support/poison.js')];
    const run = await longshore(['load', it.source, it.table, '-o', 'schema=id INT'], { nodeArgs });
    expect([run.status, await it.ids()], run.stderr).toEqual([3, [1, 3]]);
    expect((await it.files())[name]).toMatchObject({
      state: 'failed',
      reason: expect.stringContaining('A worker crashed'),
    });
  },
);

test('a run that is meant to end, and is stopped before it has, does not exit 0', async () => {
  const it = rig({ 'a.json': lines(1) });
  const run = await longshore(
    ['load', it.source, it.table],
    killedAt('before write part-', { TEST_SIGNAL: 'SIGTERM' }),
  );
  expect([run.status, run.signal]).toEqual([143, null]);
});
