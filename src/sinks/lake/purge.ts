import { rmdir } from 'node:fs/promises';
import { posix } from 'node:path';
import { mapConcurrently } from '../../concurrency.js';
import { isLocal } from '../../storage/location.js';
import type { ObjectInfo } from '../../storage/store.js';
import type { MendingTools, Purged } from '../mender.js';
import { CHANGE_FOLDER } from './change-feed.js';
import { labelIn } from './labels.js';
import type { LakeFile, LakeTable } from './table.js';

/** Another writer's file that is younger than this may be on its way into a commit. */
const HOUR = 3_600_000;
/** Named and placed as engines' parts are. */
const PART = /^([^/]+=[^/]*\/|data\/)*(part-|\d{5}-)[^/]*\.parquet$/;

/**
 * Deletes every data file that the table no longer has, and then its history. Longshore commits no part that it began
 * before the last amendment, so those can go at once, whatever still runs.
 */
export async function purge<File extends LakeFile>(
  table: LakeTable<File>,
  { dryRun, signal }: MendingTools,
): Promise<Purged> {
  const { store } = table;
  const found: ObjectInfo[] = [];
  for await (const page of store.list('', { signal }))
    found.push(
      ...page.filter(
        ({ key }) => key.endsWith('.parquet') && (!/^[_.][^=]*\//.test(key) || key.startsWith(CHANGE_FOLDER)),
      ),
    );
  await table.refresh();
  const { wasRemoved, isNeeded } = await table.leftovers();
  const { ids, folder } = table.amendments;
  const amendedAt = dryRun ? Date.now() : ((await store.stat(folder + ids.at(-1)))?.modified ?? 0);
  const live = new Set([...table.files.values()].map((it) => posix.basename(table.describe(it).key ?? it.path)));
  const dead = found.filter(({ key }) => !live.has(posix.basename(key)) && !isNeeded(key));
  const mayGo = ({ key, modified }: ObjectInfo) =>
    wasRemoved(key) ||
    (key.startsWith(CHANGE_FOLDER)
      ? modified <= amendedAt
      : labelIn(key)
        ? modified < amendedAt
        : PART.test(key) && modified < Date.now() - HOUR);
  const doomed = dead.filter(mayGo);
  const left = dead.filter((it) => !mayGo(it) && it.modified <= amendedAt);
  if (!dryRun) {
    await mapConcurrently(doomed, 16, ({ key }) => store.delete(key, { signal }));
    // A folder's name holds its partition's value.
    for (const { key } of isLocal(store.url) ? doomed : [])
      for (let at = posix.dirname(key); at !== '.'; at = posix.dirname(at)) await rmdir(store.url + at).catch(() => {});
    await table.dropHistory(signal);
  }
  const remarks = [
    `Time travel and the change feed ${dryRun ? 'would' : 'now'} reach back no further than this command, and a query that began before it may fail.`,
  ];
  if (left.length > 0)
    remarks.push(
      `${left.length} file(s) in its folder, such as ${left[0].key}, are not the table's and were not read. Another writer may still commit them.`,
    );
  if (!isLocal(store.url))
    remarks.push('A bucket with versioning or soft delete keeps deleted objects until its own rules remove them.');
  return { files: doomed.length, remarks };
}
