import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { listInParallel } from '../../src/storage/list-in-parallel.js';
import { keysOf } from '../support/stores.js';

const PAGE = 100;
const range = (length, make) => Array.from({ length }, (_, n) => make(n)).flat();

function countingStore(unsorted) {
  const keys = unsorted.toSorted();
  const store = { url: 's3://b/', requests: 0, inFlight: 0, mostInFlight: 0 };
  store.listPage = async (prefix, { token = 0, shallow, pageSize = PAGE }) => {
    store.requests++;
    store.mostInFlight = Math.max(store.mostInFlight, ++store.inFlight);
    await nextTurn();
    store.inFlight--;
    const entryOf = (key) => (shallow && key.slice(0, key.indexOf('/', prefix.length) + 1)) || key;
    const entries = [...new Set(keys.filter((key) => key.startsWith(prefix)).map(entryOf))];
    const page = entries.slice(token, token + pageSize);
    const isFolder = (entry) => shallow && entry.includes('/', prefix.length);
    return {
      objects: page.filter((entry) => !isFolder(entry)).map((key) => ({ key })),
      folders: page.filter(isFolder),
      next: token + pageSize < entries.length ? token + pageSize : undefined,
    };
  };
  return store;
}

async function costOf(keys) {
  const store = countingStore(keys);
  expect(await keysOf(listInParallel(store, ''))).toEqual(keys.toSorted());
  return store;
}

test('a flat bucket, and tiny folders, cost what a plain listing does', async () => {
  expect((await costOf(range(2000, (n) => `f${n}`))).requests).toBe(20);
  expect((await costOf(range(2000, (n) => `d${n}/f`))).requests).toBe(20);
});

test('a deep tree of tiny folders costs far less than a request for each', async () => {
  const { requests } = await costOf(range(10_000, (n) => `${[...String(n).padStart(4, '0')].join('/')}/f`));
  expect(requests).toBeLessThan(150);
});

test('one large folder before many tiny ones costs far less than a request for each', async () => {
  const { requests } = await costOf([...range(300, (n) => `a/${n}`), ...range(900, (n) => `b${n}/f`)]);
  expect(requests).toBeLessThan(50);
});

test('large folders are listed side by side', async () => {
  const store = await costOf(range(100, (day) => range(200, (n) => `t/day=${day}/${n}`)));
  expect(store.mostInFlight).toBe(8);
  expect(store.requests).toBeLessThan(280);
});

test('no request starts while the caller is busy', async () => {
  const store = countingStore(range(20, (day) => range(500, (n) => `${day}/${n}`)));
  const pages = listInParallel(store, '')[Symbol.asyncIterator]();
  for (let n = 0; n < 3; n++) await pages.next();
  const { requests } = store;
  await expect.poll(() => store.inFlight).toBe(0);
  await pages.return();
  expect(store.requests).toBeLessThanOrEqual(requests + 8); // A step that is under way may name its folders.
});

test('any tree is listed whole, each key once', async () => {
  const name = fc.string({ unit: fc.constantFrom('a', 'b', '.', '/', ' ', '😀'), maxLength: 5 });
  const folders = fc.array(fc.tuple(name, fc.constantFrom(1, 1, 50)), { maxLength: 30, size: 'max' });
  await fc.assert(
    fc.asyncProperty(folders, async (tree) => {
      const keys = [...new Set(tree.flatMap(([at, count]) => [`p${at}`, ...range(count, (n) => `p${at}/${n}`)]))];
      const pages = listInParallel(countingStore(keys), 'p', { pageSize: 40, parallelism: 2 });
      expect(await keysOf(pages)).toEqual(keys.sort());
    }),
  );
});
