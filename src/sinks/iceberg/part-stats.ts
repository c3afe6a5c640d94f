import type { Part } from '../../loading/task.js';
import type { ObjectStore } from '../../storage/store.js';
import { unusable } from '../lake/data-files.js';
import { TableReader } from '../lake/table-reader.js';
import type { IcebergLayout } from './parts.js';
import { IcebergParts } from './parts.js';

/**
 * Works out a part's partition and bounds again from its rows, for a process that commits another's batch.
 * Undefined if it cannot be read whole, or if the table is now partitioned so that its rows would be apart.
 */
export async function withStats(store: ObjectStore, layout: IcebergLayout, part: Part): Promise<Part | undefined> {
  const nowhere: ObjectStore = Object.assign(Object.create(store), { write: async () => {}, delete: async () => {} });
  const writer = new IcebergParts(nowhere, { ...layout, targetFileSize: Infinity });
  const rules = { tableId: undefined, mapping: 'id' };
  const reader = new TableReader(store, layout.fields, rules, (root, length) =>
    writer.write({ root, length, origins: [] }),
  );
  try {
    await reader.read([{ ...part, key: part.path }]);
    const copies = await writer.finish();
    return copies.length === 1 ? { ...part, stats: copies[0].stats } : undefined;
  } catch (error) {
    await writer.discard();
    // This throws what is no verdict on the file, so that the commit is tried again.
    unusable(part, error);
    return undefined;
  }
}
