import { posix } from 'node:path';
import type { Receipt } from '../../../checkpoint/receipt.js';
import type { OpenStore } from '../../../storage/open.js';
import type { ObjectInfo, ObjectStore } from '../../../storage/store.js';
import { STATE_IN_LOG } from '../../../storage/under-log.js';
import { HIDDEN } from '../../lake/new-table.js';
import type { Vacuumed, VacuumRequest, Verdict } from '../../lake/vacuum.js';
import { MIN_ORPHAN_AGE, orphanJudge, vacuumFolder, withoutEndDots } from '../../lake/vacuum.js';
import type { RemoveFile } from '../actions.js';
import { vectorKey } from '../deletion-vector.js';
import type { DeltaLog } from '../log.js';
import { LOG_FOLDER } from '../log-files.js';
import { decodePath, keyOf } from '../paths.js';
import type { Snapshot } from '../snapshot.js';
import { streamLabelOf } from '../streams.js';
import { checkKeepable } from './eligibility.js';

/** A file that the log does not name is deleted only if it is named and placed as engines' parts are. */
const PART = /^([^/]+=[^/]*\/)*part-[^/]*\.parquet$/;
/** Deletion vectors and the files of a change feed, which a merge writes with every commit. */
const BESIDE_DATA = /^(deletion_vector_[0-9a-f-]{36}\.bin|_change_data\/.*\.parquet)$/;

/** Deletes the data files that were removed before the retention, and parts that no commit or receipt names. */
export async function vacuum(
  store: ObjectStore,
  log: DeltaLog,
  openStore: OpenStore,
  request: VacuumRequest,
): Promise<Vacuumed> {
  checkKeepable(await log.refresh(), store.url);
  const known = liveFiles(log.snapshot);
  let oldestInLog = Infinity;
  return vacuumFolder(store, openStore, request, {
    isCandidate({ key, modified }) {
      if (key.startsWith(`${LOG_FOLDER}/`) && !key.startsWith(STATE_IN_LOG))
        oldestInLog = Math.min(oldestInLog, modified);
      return key.endsWith('.parquet') && !HIDDEN.test(key) ? !known(key) : BESIDE_DATA.test(key);
    },
    async judge(heads) {
      const snapshot = await log.refresh();
      checkKeepable(snapshot, store.url);
      return judgeBy(store, snapshot, heads, request.retention, snapshot.metadata?.createdTime ?? oldestInLog);
    },
  });
}

/** By base name, as a store may spell a folder otherwise than the log, and a path elsewhere may be this folder's alias. */
function liveFiles({ files }: Snapshot): (key: string) => boolean {
  const names = new Set<string>();
  for (const { path } of files?.values() ?? []) names.add(posix.basename(decodePath(path))).add(posix.basename(path));
  return (key) => names.has(posix.basename(key));
}

function judgeBy(store: ObjectStore, snapshot: Snapshot, heads: Receipt[], retention: number, createdAt: number) {
  const now = Date.now();
  const isLive = liveFiles(snapshot);
  const removedAt = new Map<string, number>();
  for (const { path, deletionTimestamp } of snapshot.tombstones?.values() ?? []) {
    const key = withoutEndDots(keyOf(store, path) ?? posix.basename(decodePath(path)));
    removedAt.set(key, Math.max(removedAt.get(key) ?? 0, deletionTimestamp ?? 0));
  }
  // A vector is needed while a file has it, and for the retention after the last one that had it was removed.
  const isRecent = ({ deletionTimestamp }: RemoveFile) => (deletionTimestamp ?? now) > now - retention;
  const withVectors = [
    ...(snapshot.files?.values() ?? []),
    ...[...(snapshot.tombstones?.values() ?? [])].filter(isRecent),
  ];
  const vectors = new Set(
    withVectors.flatMap(({ deletionVector: it }) =>
      it ? posix.basename(vectorKey(store, it) ?? it.pathOrInlineDv) : [],
    ),
  );
  const lastCommits = new Map<string, number>();
  for (const { appId, lastUpdated } of snapshot.transactions.values()) {
    const label = streamLabelOf(appId);
    if (label) lastCommits.set(label, lastUpdated ?? 0);
  }
  const orphanAge = Math.max(retention, MIN_ORPHAN_AGE);

  const asOrphan = orphanJudge(heads, lastCommits, retention);
  return (object: ObjectInfo): Verdict => {
    const [key, { modified }] = [withoutEndDots(object.key), object];
    if (BESIDE_DATA.test(key))
      return vectors.has(key) || now - modified < orphanAge || modified < createdAt ? undefined : 'removed';
    if (isLive(key)) return undefined;
    const removal = removedAt.get(key) ?? removedAt.get(posix.basename(key));
    if (removal !== undefined) return (removal || modified) <= now - retention ? 'removed' : undefined;
    // It was in the folder before the table was, so it may be anyone's.
    return modified < createdAt || !PART.test(key) ? undefined : asOrphan(object);
  };
}
