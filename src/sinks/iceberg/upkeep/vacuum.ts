import { posix } from 'node:path';
import { Refusal } from '../../../errors.js';
import type { OpenStore } from '../../../storage/open.js';
import { labelOf } from '../../lake/labels.js';
import { HIDDEN } from '../../lake/new-table.js';
import type { Vacuumed, VacuumRequest } from '../../lake/vacuum.js';
import { orphanJudge, vacuumFolder } from '../../lake/vacuum.js';
import { expired, ownsFiles, retentionOf } from '../expiry.js';
import { CREATED_AT, markersIn } from '../marks.js';
import type { Metadata } from '../metadata.js';
import { numberProperty } from '../metadata.js';
import type { IcebergTable } from '../table.js';
import { afresh, reachOf } from './history.js';

/** A file that no snapshot names is deleted only if it is named and placed as engines' files are. */
const ORPHAN = /^(data\/(.+\/)?(part-|\d{5}-|\d{8}_\d{6}_)[^/]*\.parquet|metadata\/[^/]+\.avro)$/;

/** Expires the snapshots that were last current before the retention, and deletes the files that no other one needs. */
export async function vacuum(table: IcebergTable, request: VacuumRequest, openStore: OpenStore): Promise<Vacuumed> {
  const { store } = table;
  const { retention, dryRun } = request;
  await table.refresh();
  table.checkKeepable();
  if (!ownsFiles(table.metadata))
    throw new Refusal(`${store.url} has gc.enabled=false, as another table may share its files. Nothing was deleted.`);
  if ((await table.catalog.services()).includes('orphan_file_deletion'))
    throw new Refusal(`The catalog of ${store.url} deletes its old files by itself, so there is nothing to do.`);

  const due = (metadata: Metadata) =>
    expired(metadata, { count: retentionOf(metadata, { count: 1, age: 0 }).count, age: retention });
  const before = await afresh(table, (metadata) => reachOf(table, metadata));
  if (!dryRun) await table.tend(() => (due(table.metadata).length > 0 ? { expires: due(table.metadata) } : undefined));

  return vacuumFolder(store, openStore, request, {
    isCandidate: ({ key }) => /\.(parquet|orc|avro)$/.test(key) && !HIDDEN.test(key),
    judge: (heads) =>
      afresh(table, async (metadata) => {
        const gone = new Set(dryRun ? due(metadata) : []);
        const { needed, removedAt } = await reachOf(
          table,
          metadata,
          metadata.snapshots.filter((it) => !gone.has(it['snapshot-id'])),
        );
        const asOrphan = orphanJudge(
          heads,
          new Map([...markersIn(metadata)].map(([id, { time }]) => [labelOf(id), time])),
          retention,
        );
        const createdAt = numberProperty(metadata, CREATED_AT) ?? 0;
        const now = Date.now();
        return (object) => {
          const name = posix.basename(object.key);
          if (needed.has(name)) return undefined;
          const removal = removedAt.get(name) ?? before.removedAt.get(name);
          if (removal !== undefined) return retention === 0 || removal <= now - retention ? 'removed' : undefined;
          if (before.needed.has(name)) return 'removed';
          // It was in the folder before the table was, so it may be anyone's.
          return ORPHAN.test(object.key) && object.modified >= createdAt ? asOrphan(object) : undefined;
        };
      }),
  });
}
