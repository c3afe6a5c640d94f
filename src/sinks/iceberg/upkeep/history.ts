import { posix } from 'node:path';
import { mapConcurrently } from '../../../concurrency.js';
import { Refusal } from '../../../errors.js';
import type { ObjectInfo, ObjectStore } from '../../../storage/store.js';
import type { Leftovers } from '../../lake/table.js';
import { MIN_ORPHAN_AGE } from '../../lake/vacuum.js';
import { FolderCatalog } from '../catalogs/folder.js';
import { isLive } from '../contents.js';
import { ownsFiles } from '../expiry.js';
import type { Metadata } from '../metadata.js';
import { isSettled } from '../paths.js';
import type { IcebergTable } from '../table.js';

// What a table's snapshots still need, and the deleting of what they do not. Files are compared by their base names, as
// engines spell one folder in several ways.

const nameOf = (path: string) => posix.basename(path);

/** What some snapshots name. */
export interface Reach {
  /** Their lists and manifests, and the files that are live in one of them. */
  needed: Set<string>;
  /** When each file that they say was removed was so. */
  removedAt: Map<string, number>;
}

export async function reachOf(
  { contents }: IcebergTable,
  metadata: Metadata,
  snapshots = metadata.snapshots,
): Promise<Reach> {
  const reach: Reach = { needed: new Set(snapshots.map((it) => nameOf(it['manifest-list']))), removedAt: new Map() };
  const times = new Map(metadata.snapshots.map((it) => [it['snapshot-id'], it['timestamp-ms']]));
  await mapConcurrently(await contents.allManifests(metadata, snapshots), 8, async (manifest) => {
    reach.needed.add(nameOf(manifest.manifest_path));
    for (const entry of await contents.entriesOf(metadata, manifest)) {
      const name = nameOf(entry.data_file.file_path);
      if (isLive(entry)) reach.needed.add(name);
      else reach.removedAt.set(name, times.get(entry.snapshot_id) ?? Math.min(...times.values()));
    }
  });
  return reach;
}

/** What `job` makes of the table as it is now. It starts again if snapshots expire, and lose their files, under it. */
export async function afresh<T>(table: IcebergTable, job: (metadata: Metadata) => Promise<T>): Promise<T> {
  const { catalog } = table;
  if (catalog instanceof FolderCatalog) await catalog.checkNotListed();
  for (;;) {
    const loaded = await catalog.load(table.loaded);
    if (!loaded || loaded.metadata['table-uuid'] !== table.metadata['table-uuid'])
      throw new Refusal(`The table ${table.store.url} was dropped or replaced meanwhile.`);
    try {
      return await job(loaded.metadata);
    } catch (error) {
      if (!(await table.wasOvertaken(loaded, error))) throw error;
    }
  }
}

/** The manifests and lists that no snapshot names. One that `isSettled` never will be. */
export async function unnamedMetadata(table: IcebergTable): Promise<(ObjectInfo & { isSettled: boolean })[]> {
  const found: ObjectInfo[] = [];
  for await (const page of table.store.list('metadata/'))
    found.push(...page.filter(({ key }) => /^metadata\/[^/]+\.avro$/.test(key)));
  return afresh(table, async (metadata) => {
    const manifests = await table.contents.allManifests(metadata, metadata.snapshots);
    const named = new Set(
      [...metadata.snapshots.map((it) => it['manifest-list']), ...manifests.map((it) => it.manifest_path)].map(nameOf),
    );
    return found.flatMap((it) => (named.has(nameOf(it.key)) ? [] : { ...it, isSettled: isSettled(metadata, it.key) }));
  });
}

export async function deleteAll(store: ObjectStore, keys: string[], signal?: AbortSignal): Promise<void> {
  await mapConcurrently(keys, 16, (key) => store.delete(key, { signal }));
}

function checkPurgeable({ metadata, store }: IcebergTable): void {
  const ref = Object.keys(metadata.refs).find((name) => name !== 'main');
  if (!ref && ownsFiles(metadata)) return;
  const [why, step] = ref
    ? [`its tag or branch ${ref} keeps them`, 'Drop that']
    : ['its gc.enabled is false', 'Set that to true, if no other table shares its files'];
  throw new Refusal(
    `The rows are deleted from ${store.url}, but its earlier versions are not, as ${why}. ${step}, and run this again.`,
  );
}

export async function leftovers(table: IcebergTable): Promise<Leftovers> {
  checkPurgeable(table);
  const deletes = new Set(table.live.deletes.map(({ entry }) => nameOf(entry.data_file.file_path)));
  const { version } = table;
  // A file that a later commit has added is not among the live ones that the caller knows.
  const { needed, removedAt } = await afresh(table, (it) =>
    reachOf(
      table,
      it,
      it.snapshots.filter((one) => one['sequence-number'] <= version),
    ),
  );
  return {
    wasRemoved: (key) => needed.has(nameOf(key)) || removedAt.has(nameOf(key)),
    isNeeded: (key) => deletes.has(nameOf(key)),
  };
}

/** Leaves one snapshot, whose manifests tell only of the live files. */
export async function dropHistory(table: IcebergTable): Promise<void> {
  const { needed } = await afresh(table, (metadata) => reachOf(table, metadata));
  await table.tend(() => {
    checkPurgeable(table);
    return { scrubs: true, expires: table.metadata.snapshots.map((it) => it['snapshot-id']) };
  });
  const mayGo = (it: ObjectInfo & { isSettled: boolean }) =>
    it.isSettled || needed.has(nameOf(it.key)) || it.modified < Date.now() - MIN_ORPHAN_AGE;
  await deleteAll(
    table.store,
    (await unnamedMetadata(table)).flatMap((it) => (mayGo(it) ? it.key : [])),
  );
}
