import { type ObjectStore, readAll } from './store.js';

const MAX_READS_AT_ONCE = 32;

/** The key of entry `number` in a log of JSON files. Delta's log and the receipts are both named like this. */
export function entryKey(folder: string, number: number): string {
  return `${folder}/${String(number).padStart(20, '0')}.json`;
}

/** The entries from `first` on, up to the first one that is absent. A log that is up to date costs one request. */
export async function* readEntries(store: ObjectStore, folder: string, first: number): AsyncIterable<[number, Buffer]> {
  for (let next = first; ; ) {
    const count = Math.min(Math.max(next - first, 1), MAX_READS_AT_ONCE);
    const bodies = await Promise.all(
      Array.from({ length: count }, (_, index) => readAll(store, entryKey(folder, next + index))),
    );
    for (const body of bodies) {
      if (!body) return;
      yield [next++, body];
    }
  }
}
