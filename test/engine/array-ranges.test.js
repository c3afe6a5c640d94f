import { expect, test } from 'vitest';
import { rig } from '../support/engine.js';

const COUNT = 3000;
const records = Array.from({ length: COUNT }, (_, id) => ({
  id,
  text: 'é},{"id":-1},{',
  items: [{ id: -1 }, { id: -2 }, {}],
}));
const IDS = records.map(({ id }) => id);
const half = (at) => JSON.stringify(records.slice((at * COUNT) / 2, ((at + 1) * COUNT) / 2));

async function load(text) {
  const it = rig({ 'a.json': text }, { maxPartitionBytes: '30k' });
  await it.load();
  return it;
}

test.each([
  ['on one line', JSON.stringify(records)],
  ['indented, after a byte order mark', `\ufeff\n${JSON.stringify(records, null, 1)}\n`],
  ['with a record a line', `[\n${records.map(JSON.stringify).join(',\n')}\n]`],
])('a large array %s is shared between tasks', async (_, text) => {
  const it = await load(text);
  expect(await it.ids()).toEqual(IDS);
  expect(it.parts().length).toBeGreaterThan(3);
});

test.each([
  ['two arrays', `${half(0)}\n${half(1)}`],
  [
    'an array and then lines',
    `${half(0)}\n${records
      .slice(COUNT / 2)
      .map(JSON.stringify)
      .join('\n')}`,
  ],
])('a file of %s gives each row once', async (_, text) => {
  expect(await (await load(text)).ids()).toEqual(IDS);
});

test.each([1, 40, 100_000])('an array that lacks its last %i bytes adds no rows', async (missing) => {
  const it = await load(JSON.stringify(records).slice(0, -missing));
  expect((await it.files())['a.json']).toMatchObject({ state: 'failed', reason: expect.stringContaining('cut short') });
  expect(it.parts()).toEqual([]);
});
