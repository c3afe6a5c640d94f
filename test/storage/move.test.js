import { symlinkSync } from 'node:fs';
import { beforeEach, expect, test } from 'vitest';
import { moveObject } from '../../src/storage/move.js';
import { openStore } from '../../src/storage/open.js';
import { newLocalLocation, put, textOf } from '../support/stores.js';

let from;
let to;
let version;
beforeEach(async () => {
  [from, to] = await Promise.all([openStore(newLocalLocation()), openStore(newLocalLocation())]);
  version = await put(from, 'k', 'text');
});

test('can be repeated after a crash between the copy and the delete, and after the delete', async () => {
  const crashing = { ...from, delete: () => Promise.reject(new Error('crash')) };
  await expect(moveObject(crashing, 'k', version, to, 'k')).rejects.toThrow('crash');
  expect([await textOf(from, 'k'), await textOf(to, 'k')]).toEqual(['text', 'text']);
  await moveObject(from, 'k', version, to, 'k');
  await moveObject(from, 'k', version, to, 'k');
  expect([await from.stat('k'), await textOf(to, 'k')]).toEqual([undefined, 'text']);
});

test.each(['same', 'another size'])('leaves both alone if the destination holds %j', async (content) => {
  await put(to, 'k', content);
  await expect(moveObject(from, 'k', version, to, 'k')).rejects.toThrow(/exists, with other content/);
  expect([await textOf(from, 'k'), await textOf(to, 'k')]).toEqual(['text', content]);
});

test('keeps a source that was replaced before the copy, or after it', async () => {
  const replacing = { ...to, create: (...args) => to.create(...args).finally(() => put(from, 'k', 'newer')) };
  await expect(moveObject(from, 'k', version, replacing, 'k')).rejects.toMatchObject({ fault: 'changed' });
  await expect(moveObject(from, 'k', version, to, 'again')).rejects.toMatchObject({ fault: 'changed' });
  expect([await textOf(from, 'k'), await to.stat('again')]).toEqual(['newer', undefined]);
});

test('an object in neither place is missing', async () => {
  await expect(moveObject(from, 'none', version, to, 'none')).rejects.toMatchObject({ fault: 'missing' });
});

test('does not take an object, seen through a link, for its own copy', async () => {
  symlinkSync(from.url, `${from.url}link`);
  await expect(moveObject(from, 'k', version, from, 'link/k')).rejects.toThrow(/is the same object/);
  expect(await textOf(from, 'k')).toBe('text');
});
