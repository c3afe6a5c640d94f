import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';

const FIRST = Number(process.env.TEST_SEED ?? 1);
const LAST = FIRST + 99;
/** Each has shown a fault of the engine. Add every seed that does. */
const ONCE_FAILED = [
  10, 27, 33, 41, 42, 78, 163, 176, 223, 270, 307, 310, 333, 370, 380, 449, 452, 541, 651, 652, 756, 827, 1100, 1406,
  1585, 1838, 1988, 2228, 4846, 5295, 6449, 8232, 8527, 8578, 8582, 9649,
];
/** They reach states that a hundred seeds can miss. A change in the engine's requests may call for others. */
const RARE = [108, 122, 136, 400, 562, 670];

/** Each takes as long as five others. */
const MERGES = ['100000-100007', '300000-300003'];
const ICEBERG = '200001-200025';

/** In a process of its own, as it takes over the clock. */
function simulate(...args) {
  // So few seeds do not repay the optimising compiler.
  const command = ['--no-opt', join(import.meta.dirname, 'run.js'), '--json', ...args];
  const { stdout, stderr } = spawnSync(process.execPath, command, { encoding: 'utf8' });
  expect(stdout, stderr).not.toBe('');
  return JSON.parse(stdout);
}

let report;
beforeAll(() => {
  report = simulate(
    ...[...ONCE_FAILED, ...RARE].filter((it) => it < FIRST || it > LAST).map(String),
    ...MERGES,
    ICEBERG,
    `${FIRST}-${LAST}`,
  );
}, 600_000);

test('100 seeds, and those that ever failed, leave in each sink the rows that the model has', () => {
  expect(report.failures).toEqual([]);
});

test('they reach the dangerous states', () => {
  const faults = ['409', '503', 'lost reply', 'late request', 'stall', 'full disk', 'cut body', 'outage'];
  const stops = ['crash before', 'crash after', 'pause before', 'pause after'];
  const upkeep = ['compaction', 'checkpoint', 'logCleanup', 'vacuumed: orphan', 'vacuumed: removed', 'pruned receipt'];
  const recoveries = [
    'receipt: void',
    'receipt: redo',
    'receipt: rename',
    'receipt: compared',
    'commit where the log was cleaned',
    'receipt where the log was pruned',
  ];
  const wanted = [
    ...faults,
    ...stops,
    ...upkeep,
    ...recoveries,
    'replacing commit',
    'cleaned source file',
    'refusal',
    'accepted event',
    'restore an archived file',
  ];
  expect(wanted.filter((it) => !report.tally[it])).toEqual([]);
});

test('a seed makes the same calls at the same times in another process', () => {
  expect(simulate(`${LAST - 4}-${LAST}`).fingerprints).toEqual(report.fingerprints.slice(-5));
});

test('a seed fails when a safeguard is removed', () => {
  const names = [
    'work is checked against what rivals decided',
    'a renamed file does not load again',
    'only the rest of a grown file is added',
  ];
  expect(simulate('1-200', ...names.flatMap((name) => ['--without', name])).failures).toEqual([]);
});
