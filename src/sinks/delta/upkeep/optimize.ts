import type { ObjectStore } from '../../../storage/store.js';
import { compactAll } from '../../lake/compact.js';
import type { Optimized } from '../../lake/format.js';
import type { Wishes } from '../../lake/options.js';
import { DeltaTable } from '../table.js';
import { takeTurn } from './turn.js';

/** Merges every small file that can be merged, then writes a checkpoint. It deletes nothing that the table had. */
export async function optimizeTable(store: ObjectStore, spec: Wishes): Promise<Optimized> {
  const total = await compactAll(new DeltaTable(store, spec));
  const { checkpoint = null } = await takeTurn(store, { checkpoint: 'now' });
  return { ...total, checkpoint };
}
