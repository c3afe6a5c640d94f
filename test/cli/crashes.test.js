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
