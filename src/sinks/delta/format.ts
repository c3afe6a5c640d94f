import type { ObjectStore } from '../../storage/store.js';
import type { LakeFormat } from '../lake/format.js';
import { totalsOf } from '../lake/vacuum.js';
import { DeltaLog } from './log.js';
import { DeltaTable, ROW_JOBS } from './table.js';
import { fileRetention } from './upkeep/properties.js';
import type { Turn } from './upkeep/turn.js';

const vacuum: LakeFormat['vacuum'] = async (store, request, openStore) =>
  (await import('./upkeep/vacuum.js')).vacuum(store, new DeltaLog(store, true), openStore, request);

export const JOBS = {
  ...ROW_JOBS,
  turn: async (store: ObjectStore, turn: Turn) => (await import('./upkeep/turn.js')).takeTurn(store, turn),
  vacuum: async (...terms: Parameters<typeof vacuum>) => totalsOf(await vacuum(...terms)),
};

export const DELTA: LakeFormat = {
  jobs: JOBS,
  async readable(store) {
    const table = new DeltaTable(store);
    await table.refresh();
    table.checkReadable();
    return table;
  },
  optimize: async (store, wishes) => (await import('./upkeep/optimize.js')).optimizeTable(store, wishes),
  async retention(store) {
    const snapshot = await new DeltaLog(store).refresh();
    return snapshot.metadata && fileRetention(snapshot);
  },
  vacuum,
};
