import type { ObjectStore } from '../../storage/store.js';
import type { CompactionRequest } from '../lake/compact.js';
import { compact, compactAll } from '../lake/compact.js';
import type { LakeFormat } from '../lake/format.js';
import type { Wishes } from '../lake/options.js';
import { totalsOf } from '../lake/vacuum.js';
import { fileRetention } from './expiry.js';
import { IcebergTable, ROW_JOBS } from './table.js';

async function opened(store: ObjectStore, wishes: Wishes = {}): Promise<IcebergTable> {
  const table = new IcebergTable(store, wishes);
  await table.refresh();
  return table;
}

const vacuum: LakeFormat['vacuum'] = async (store, request, openStore) =>
  (await import('./upkeep/vacuum.js')).vacuum(new IcebergTable(store, {}, undefined, false), request, openStore);

export const JOBS = {
  ...ROW_JOBS,
  /** It reads the table afresh and keeps nothing, so that between turns no memory holds its files. */
  async compact(store: ObjectStore, { wishes, ...request }: CompactionRequest & { wishes: Wishes }) {
    const table = await opened(store, wishes);
    table.checkKeepable();
    return compact(table, request);
  },
  vacuum: async (...terms: Parameters<typeof vacuum>) => totalsOf(await vacuum(...terms)),
};

export const ICEBERG: LakeFormat = {
  jobs: JOBS,
  async readable(store) {
    const table = await opened(store);
    table.checkReadable();
    return table;
  },
  optimize: (store, { compression, targetFileSize, merge }) =>
    compactAll(new IcebergTable(store, { compression, targetFileSize, merge })),
  async retention(store) {
    const table = new IcebergTable(store, {}, undefined, false);
    await table.refresh();
    return table.version < 0 ? undefined : fileRetention(table.metadata);
  },
  vacuum,
};
