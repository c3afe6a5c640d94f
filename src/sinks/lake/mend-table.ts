import { isDeepStrictEqual } from 'node:util';
import { mapConcurrently } from '../../concurrency.js';
import { Refusal } from '../../errors.js';
import { deleteParts } from '../../loading/delete-parts.js';
import type { MendingTools } from '../mender.js';
import { hasParts } from '../sink.js';
import type { Unusable } from './data-files.js';
import { urlIn } from './data-files.js';
import { labelIn } from './labels.js';
import type { Mended } from './mend-files.js';
import { isFresh } from './swap.js';
import type { Change, LakeFile, LakeTable } from './table.js';

/** A task is short enough for progress to show, and for the workers to end together. */
const BYTES_PER_TASK = 32 << 20;
const FILES_PER_TASK = 100;

/** One way of changing a table's rows, as of one reading of the table. */
export interface Pass<File, Result extends Mended> {
  /** Whether what an earlier pass made is still right. */
  terms: unknown;
  /** A result for each of the files. */
  mend(files: File[]): Promise<(Result | Unusable)[]>;
  /** What goes in the commit besides the files. Undefined if there need be no commit. */
  conclude(results: Result[]): Promise<Change<File>['mending']>;
}

/**
 * Mends every live file, and swaps all that need it in one commit. Files that other writers add or rewrite meanwhile
 * are mended in turn, until the commit follows a version that has no others. Returns the result for each file.
 */
export async function mendTable<File extends LakeFile, Result extends Mended>(
  table: LakeTable<File>,
  tools: MendingTools,
  passFor: () => Pass<File, Result>,
): Promise<Result[]> {
  const done = new Map<string, { file: File; result: Result }>();
  const partsOf = (all: Iterable<{ result: Result }>) =>
    [...all].flatMap(({ result: { adds = [], changes = [] } }) => [...adds, ...changes]);
  /** A commit that names the parts may have taken effect, so it is for vacuum to tell whether they are needed. */
  let isInDoubt = false;
  const giveUp = async (ids: string[]) => {
    const parts = partsOf(ids.flatMap((id) => done.get(id) ?? []));
    for (const id of ids) done.delete(id);
    if (!isInDoubt) await deleteParts(table.store, parts);
  };
  let [terms, checkedAt, finished]: [unknown, number, number] = [undefined, Date.now(), 0];
  try {
    for (;;) {
      await table.refresh();
      table.checkMendable();
      const pass = passFor();
      const holds = isDeepStrictEqual(terms, [table.rules, pass.terms]);
      terms = [table.rules, pass.terms];
      await giveUp([...done.keys()].filter((id) => !holds || !table.files.has(id)));
      const due = [...table.files].flatMap(([id, file]) => (done.has(id) ? [] : file));
      if (due.some(({ path }) => !labelIn(path))) await table.traceOwners();
      const total = finished + sizeOf(due);
      const unusable: (Unusable & { id: string })[] = [];
      await mapConcurrently(groupsOf(due, tools.executor.capacity), tools.executor.capacity, async (files) => {
        if (unusable.length > 0) return;
        for (const [at, result] of (await pass.mend(files)).entries()) {
          const id = table.idOf(files[at]);
          if ('reason' in result) unusable.push({ ...result, id });
          else done.set(id, { file: files[at], result });
        }
        finished += sizeOf(files);
        tools.onProgress(finished, total);
      });
      if (unusable.length > 0) {
        // A file that went missing because another writer removed it is no obstacle.
        await table.refresh();
        const stuck = unusable.find(({ id }) => table.files.has(id));
        if (stuck)
          throw new Refusal(
            `Nothing was changed, as ${urlIn(table.store, stuck.path)} cannot be rewritten. ${stuck.reason}.`,
          );
        continue;
      }
      const results = [...done.values()].map(({ result }) => result);
      if (tools.dryRun) return results;
      if (!isFresh({ at: checkedAt })) {
        checkedAt = Date.now();
        if (!(await hasParts(table.store, partsOf(done.values())))) terms = undefined;
        continue;
      }
      const mending = await pass.conclude(results);
      if (!mending) return results;
      const outcome = await table
        .commit({
          removes: [...done.values()].flatMap(({ file, result }) => (result.adds ? file : [])),
          adds: results.flatMap(({ adds = [] }) => adds),
          changes: results.flatMap(({ changes = [] }) => changes),
          mending,
        })
        .catch((error) => {
          isInDoubt = true;
          throw error;
        });
      if (outcome === 'committed') return results;
      isInDoubt ||= outcome === 'unknown';
    }
  } catch (error) {
    await giveUp([...done.keys()]).catch(() => {});
    throw error;
  }
}

const sizeOf = (files: LakeFile[]) => files.reduce((sum, { size }) => sum + size, 0);

function groupsOf<File extends LakeFile>(files: File[], workers: number): File[][] {
  const limit = Math.min(BYTES_PER_TASK, sizeOf(files) / (4 * workers));
  const groups: File[][] = [];
  let size = Infinity;
  for (const file of files.toSorted((a, b) => b.size - a.size)) {
    if (size >= limit || groups[groups.length - 1].length >= FILES_PER_TASK) {
      groups.push([]);
      size = 0;
    }
    groups[groups.length - 1].push(file);
    size += file.size;
  }
  return groups;
}
