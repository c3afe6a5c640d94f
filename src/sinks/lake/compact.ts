import { deleteParts } from '../../loading/delete-parts.js';
import { urlPath } from './candidates.js';
import type { Unusable } from './data-files.js';
import { labelIn } from './labels.js';
import { type CompactionRules, planCompaction } from './plan-compaction.js';
import { isFresh, prepareSwap, type Swap, stillHolds } from './swap.js';
import type { LakeFile, LakeTable } from './table.js';

/** A turn is short, as it holds a worker that loading may want. */
const BYTES_PER_TURN = 32 << 20;
const FILES_PER_TURN = 2000;
const MAX_COMMIT_TRIES = 50;

export interface Compaction {
  filesRemoved: number;
  filesAdded: number;
  bytesAdded: number;
  unusable: Unusable[];
  hasMore: boolean;
}

export interface CompactionRequest extends Pick<CompactionRules, 'minFiles'> {
  /** The paths of files that an earlier turn found unusable. */
  leave: string[];
}

/** One turn of merging small files, in one commit. `table` has just been read. */
export async function compact<File extends LakeFile>(
  table: LakeTable<File>,
  request: CompactionRequest,
): Promise<Compaction> {
  const bins = await plan(table, request);
  const swaps: Swap<File>[] = [];
  const unusable: Unusable[] = [];
  let [bytes, count] = [0, 0];
  try {
    for (const files of bins) {
      if (bytes >= BYTES_PER_TURN || count >= FILES_PER_TURN) break;
      const result = await prepareSwap(table, files);
      if ('reason' in result) unusable.push(result);
      else swaps.push(result);
      bytes += sizeOf(files);
      count += files.length;
    }
  } catch (error) {
    await deleteParts(table.store, partsOf(swaps));
    throw error;
  }
  const committed = await commit(table, swaps);
  // A file that went missing because another writer removed it is nothing to report.
  if (unusable.length > 0) await table.refresh();
  const stillLive = unusable.filter(({ path }) =>
    bins.flat().some((it) => it.path === path && table.files.has(table.idOf(it))),
  );
  return {
    filesRemoved: committed.reduce((sum, { removes }) => sum + removes.length, 0),
    filesAdded: partsOf(committed).length,
    bytesAdded: sizeOf(partsOf(committed)),
    unusable: stillLive,
    hasMore: stillLive.length > 0 || (committed.length > 0 && swaps.length < bins.length),
  };
}

/** Merges every small file that can be merged. */
export async function compactAll<File extends LakeFile>(table: LakeTable<File>): Promise<Omit<Compaction, 'hasMore'>> {
  const total: Omit<Compaction, 'hasMore'> = { filesRemoved: 0, filesAdded: 0, bytesAdded: 0, unusable: [] };
  // What one turn wrote may be small enough for the next. Files that arrive meanwhile must not keep that going.
  for (let [hasMore, extraTurns] = [true, 1]; hasMore; ) {
    await table.refresh();
    table.checkKeepable();
    const turn = await compact(table, { leave: total.unusable.map(({ path }) => path) });
    for (const key of ['filesRemoved', 'filesAdded', 'bytesAdded'] as const) total[key] += turn[key];
    total.unusable.push(...turn.unusable);
    hasMore = turn.hasMore || (turn.filesRemoved > 0 && extraTurns-- > 0);
  }
  return total;
}

const sizeOf = (files: { size: number }[]) => files.reduce((sum, { size }) => sum + size, 0);
const partsOf = (swaps: Swap<unknown>[]) => swaps.flatMap(({ adds }) => adds);

async function plan<File extends LakeFile>(table: LakeTable<File>, { leave, minFiles }: CompactionRequest) {
  const left = new Set(leave);
  const files = [...table.files.values()].filter((file) => !left.has(file.path) && table.isMergeable(file));
  const { targetFileSize, fields } = table.layout;
  const rules = { targetFileSize, minFiles, now: Date.now() };
  const binned = () => planCompaction(files, (file) => table.ownersOf(file).toSorted().join(), rules);
  const bins = binned();
  // Only a table that says where its rows came from can have them replaced, so only there does it matter whose they are.
  const namesFiles = table.streams.haveLineage || fields.some((it) => it.type.kind === 'struct' && urlPath(it));
  if (!namesFiles || bins.every(([{ path }]) => labelIn(path))) return bins;
  await table.traceOwners();
  return binned();
}

/** Returns the swaps that took effect. Those that no longer hold are given up, as are all of a turn that has stalled. */
async function commit<File extends LakeFile>(table: LakeTable<File>, all: Swap<File>[]): Promise<Swap<File>[]> {
  let swaps = all;
  /** A commit that names the parts may have taken effect, so it is for vacuum to tell whether they are needed. */
  let isInDoubt = false;
  for (let tries = 0; swaps.length > 0; tries++) {
    await table.refresh();
    table.checkKeepable();
    const mayGoOn = tries < MAX_COMMIT_TRIES && isFresh(all[0]);
    const holds = (swap: Swap<File>) => mayGoOn && stillHolds(table, swap);
    if (!isInDoubt) await deleteParts(table.store, partsOf(swaps.filter((swap) => !holds(swap))));
    swaps = swaps.filter(holds);
    if (swaps.length === 0) break;
    const outcome = await table.commit({ removes: swaps.flatMap(({ removes }) => removes), adds: partsOf(swaps) });
    if (outcome === 'committed') break;
    isInDoubt ||= outcome === 'unknown';
  }
  return swaps;
}
