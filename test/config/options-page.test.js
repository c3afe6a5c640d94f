import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { OPTION_NAMES } from '../../src/config/options.js';
import { ALIASES, NEEDLESS, REFUSED } from '../../src/config/other-options.js';

const rows = readFileSync('docs/reference/options.md', 'utf8')
  .split('\n')
  .filter((line) => line.startsWith('| `'))
  .map((line) =>
    line
      .split('|')
      .slice(1, 4)
      .map((cell) => cell.trim()),
  );

const documented = (...statuses) =>
  rows
    .filter(([, status]) => statuses.includes(status))
    .flatMap(([names]) => names.replaceAll('`', '').split(', '))
    .sort();

test('the table in the docs has every option once, with the treatment that it gets', () => {
  expect(documented('Same', 'Differs', 'Own')).toEqual(
    [...OPTION_NAMES, ...Object.keys(ALIASES), 'resourceTag.KEY'].sort(),
  );
  expect(documented('Needless')).toEqual(Object.keys(NEEDLESS).sort());
  expect(documented('Refused')).toEqual(Object.keys(REFUSED).sort());
});

test('and says how or why, wherever it is not the same', () => {
  expect(rows.filter(([, status, why]) => status !== 'Same' && why === '')).toEqual([]);
});
