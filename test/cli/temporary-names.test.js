import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { optionFlags, sorted, workspace } from '../support/cli.js';
import { longshore } from '../support/in-process.js';

const TEMPORARY = [
  ...['a.csv.tmp', 'b.csv.TMP', 'a.csv.part', 'a.csv.filepart', 'a.csv.crdownload', 'a.csv.1f2e3d4c.partial'],
  ...['a.csv_.gstmp', 'a.csv.tmp.4711', 'a.csv~', '#a.csv#', '~$a.csv', 'a.csv.download/a.csv', 'day.tmp/a.csv'],
];
const ORDINARY = [
  'part-1.csv',
  'tmp.csv',
  'a.part.csv',
  'a.csv.part1',
  'tmp/a.csv',
  'a~b.csv',
  'site=x.download/a.csv',
];

const holdingTheirNames = (names) => workspace(Object.fromEntries(names.map((name) => [name, `name\n${name}\n`])));

async function loaded(it, glob, options = {}) {
  const run = await longshore(['load', join(it.source, glob), it.table, ...optionFlags({ format: 'csv', ...options })]);
  expect(run.status, run.stderr).toBe(0);
  return sorted((await it.query('select name from t')).map(({ name }) => name));
}

test.each(['', '*.csv'])('under the glob "%s", a temporary name is skipped, and loads once renamed', async (glob) => {
  const it = holdingTheirNames([...TEMPORARY, ...ORDINARY]);
  expect(await loaded(it, glob)).toEqual(sorted(ORDINARY));
  expect((await longshore(['explain', 'a.csv.tmp', it.table])).stdout).toContain('".tmp" marks it as temporary');
  renameSync(join(it.source, 'a.csv.tmp'), join(it.source, 'a.csv'));
  expect(await loaded(it, glob)).toEqual(sorted([...ORDINARY, 'a.csv.tmp']));
});

test.each([
  ['*.part', {}, ['part-2.part']],
  ['part-3.tmp', {}, ['part-3.tmp']],
  ['', { pathGlobFilter: '*.{csv,tmp}' }, ['part-1.csv', 'part-3.tmp']],
  ['part-*', {}, ['part-1.csv']],
])('the glob "%s" with %j loads only the endings that it names', async (glob, options, names) => {
  const it = holdingTheirNames(['part-1.csv', 'part-2.part', 'part-3.tmp', '~$part-1.csv']);
  expect(await loaded(it, glob, options)).toEqual(names);
});
