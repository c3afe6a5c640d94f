import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readConfig } from '../../src/config/file.js';
import { scratch, writeFiles } from '../support/scratch.js';
import { blocksOf, pagesIn } from './markdown.js';
import { terminal } from './terminal.js';

// Each page's `sh` blocks run in order, in one folder. CONTRIBUTING.md explains the marks that may stand above a block.

const PAGES = ['README.md', 'docs/tutorial.md', ...pagesIn('docs/how-to')];
const MARK = /^(not run: .+|exits [1-9]\d*|keeps running|eventually)$/;

/** Takes out what differs from run to run: times, speeds, how files fell into batches, and columns' widths. */
function steady(output) {
  return output
    .replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z/g, 'TIME')
    .replace(/[\d.]+ s, [\d.]+ MB\/s/g, 'SPEED')
    .replace(/Batch \d+|\d+ parts?\b/g, 'COUNT')
    .replace(/-{2,}/g, '--')
    .replace(/ +/g, ' ')
    .replace(/ $/gm, '')
    .trim();
}

/** On a page, `…` stands for a part of a line, and a line with nothing else for one or more lines. */
function expectShown(output, shown, place) {
  const pattern = steady(shown)
    .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
    .replace(/^ ?…$/gm, '[^]*')
    .replaceAll('…', '.*');
  const printed = steady(output);
  // Comparing the texts gives a failure that shows their difference.
  if (!new RegExp(`^${pattern}$`).test(printed)) expect(printed, place).toBe(steady(shown));
}

/** The blocks to run, each with the output that a `text` block after it shows. */
function stepsOf(page) {
  const blocks = blocksOf(page);
  return blocks.flatMap(({ language, mark, code, place }, at) => {
    if (mark) expect(mark, place).toMatch(MARK);
    if (language !== 'sh' || mark?.startsWith('not run')) return [];
    // These are CI's own commands, or would leave this machine.
    expect(code, place).not.toMatch(/\bnp[mx] |:\/\//);
    const next = blocks[at + 1];
    return [{ mark, code, place, shown: next?.language === 'text' ? next.code : undefined }];
  });
}

test.each(PAGES)('the commands of %s do what it shows', async (page) => {
  const steps = stepsOf(page);
  expect(steps.filter(({ shown }) => shown)).not.toEqual([]);
  const shell = terminal();
  const daemons = [];

  async function check({ mark, code, place, shown }) {
    const { output, failures } = await shell.run(code);
    const expected = mark?.startsWith('exits') ? [Number(mark.split(' ')[1])] : [];
    expect(failures, `${place}\n${output}`).toEqual(expected);
    if (shown) expectShown(output, shown, place);
    return true;
  }

  for (const step of steps) {
    if (step.mark === 'keeps running') daemons.push(await shell.start(step.code));
    else if (step.mark === 'eventually') await expect.poll(() => check(step), { interval: 500 }).toBe(true);
    else await check(step);
  }
  for (const daemon of daemons) expect(await daemon.stop()).toBe(0);
});

test('the configs that are shown for buckets and servers are valid', () => {
  const configs = PAGES.flatMap(blocksOf).filter(({ language }) => language === 'yaml');
  expect(configs).not.toEqual([]);
  for (const { code, place } of configs) {
    const folder = scratch();
    writeFiles(folder, { 'longshore.yaml': code });
    expect(() => readConfig(join(folder, 'longshore.yaml')), place).not.toThrow();
  }
});
