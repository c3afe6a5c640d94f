import { dueAgain } from '../../checkpoint/effect.js';
import type { DueFile } from '../../checkpoint/file-index.js';
import { record } from '../../checkpoint/journal.js';
import type { Decision } from '../../checkpoint/next-receipt.js';
import type { FileRecord, StreamState } from '../../checkpoint/receipt.js';
import { type Membership, tableRunOf } from '../../checkpoint/runs.js';
import type { FileResult } from '../../loading/task.js';
import type { FolderContext } from './context.js';

// With sink.mode=overwrite, only a new file empties the table. A file that is due a second time stays in its run.

type Context = Pick<FolderContext, 'spec' | 'journal' | 'overwrites'>;

const UNSEEN: Membership = { run: 0, isNew: true, hasArrived: true };
const OVERWRITTEN =
  'It belongs to an earlier run, whose rows have been overwritten. To load it, send it under a new name with the files of a new run.';

export function membershipsOf({ spec, journal }: Context, files: { path: string }[]): (path: string) => Membership {
  const paths = files.map(({ path }) => path);
  const found = journal.index.runs.of(paths, tableRunOf(journal.head.state));
  return (path) => {
    const membership = found.get(path) ?? UNSEEN;
    return spec.replayed ? { ...membership, isNew: false, hasArrived: false } : membership;
  };
}

/**
 * The next `limit` due files. Until a run has emptied the table its new files go first and alone, since what becomes of
 * the others depends on whether any of the new ones loads.
 */
export function dueFiles(context: Context, limit: number, taken: DueFile[]): DueFile[] {
  const { spec, journal } = context;
  const except = taken.map(({ path }) => path);
  const first = (count: number) => journal.index.due(count, Date.now(), spec.batches.latestFirst, null, except);
  const due = first(limit);
  if (context.overwrites === 'none' || journal.head.state.isOverwriting || spec.replayed) return due;
  const newAmong = (files: DueFile[]) => {
    const membershipOf = membershipsOf(context, files);
    return files.filter(({ path }) => membershipOf(path).isNew).slice(0, limit);
  };
  if (newAmong(due).length === due.length) return due;
  const { fresh, others } = journal.index.runs.countDue(tableRunOf(journal.head.state));
  const news = fresh > 0 ? newAmong(first(limit + others)) : [];
  return news.length > 0 ? news : due;
}

/** Whether the file's run has been overwritten. What arrives during a run is part of that run, whatever it was before. */
function isOutdated({ run, isNew, hasArrived }: Membership, state: StreamState): boolean {
  return !isNew && run < tableRunOf(state) && !(hasArrived && state.isOverwriting);
}

/** Skips those of `files` that are not to be read: the outdated ones, and empty ones, which are due only to be given a run. */
export function leftUnread(context: Context, files: DueFile[]): FileResult[] {
  if (context.overwrites === 'none') return [];
  const membershipOf = membershipsOf(context, files);
  return files.flatMap(({ path, version, size, modified }): FileResult | [] => {
    const file = { path, version, size, modified };
    if (size === 0) return { ...file, outcome: 'empty', rows: 0, rescuedRows: 0, rescues: [], warnings: [] };
    const isLeft = context.overwrites === 'all' && isOutdated(membershipOf(path), context.journal.head.state);
    return isLeft ? { ...file, outcome: 'skipped', reason: OVERWRITTEN } : [];
  });
}

/** Where only some sinks overwrite, the others still get outdated files, in batches that hold no other. */
export function alikeInRun(context: Context, files: DueFile[]): { files: DueFile[]; areOutdated: boolean } {
  if (context.overwrites !== 'some' || files.length === 0) return { files, areOutdated: false };
  const membershipOf = membershipsOf(context, files);
  const isOld = ({ path }: DueFile) => isOutdated(membershipOf(path), context.journal.head.state);
  return { files: files.filter((it) => isOld(it) === isOld(files[0])), areOutdated: isOld(files[0]) };
}

/** Gives each of a batch's records its run, and says what becomes of the stream's. */
export function joinRun(
  context: Context,
  records: FileRecord[],
): { overwrites: boolean; state?: Partial<StreamState> } {
  const { state, batchId } = context.journal.head;
  const tableRun = tableRunOf(state);
  if (context.overwrites === 'none') {
    if (tableRun > 0) for (const record of records) record.run = tableRun;
    return { overwrites: false };
  }
  const membershipOf = membershipsOf(context, records);
  const news = records.filter(({ path }) => membershipOf(path).isNew);
  const run = state.isOverwriting ? tableRun : (state.run ?? batchId + 1);
  const overwrites = !state.isOverwriting && news.some(({ outcome }) => outcome === 'loaded');
  for (const record of records) {
    const membership = membershipOf(record.path);
    if (isOutdated(membership, state)) record.run = membership.run;
    else record.run = membership.isNew || overwrites ? run : tableRun;
  }
  if (news.length === 0) return { overwrites };
  return { overwrites, state: { run, isOverwriting: state.isOverwriting || overwrites } };
}

/** Once a run has loaded what it can, the next one overwrites again. A run that is cut short is carried on. */
export async function endRun(context: Context): Promise<void> {
  const { spec, journal } = context;
  const isOpen = () => journal.head.state.isOverwriting || journal.head.state.run !== undefined;
  const end = (): Decision | undefined => {
    // A replay may go on beside a daemon, whose run is not its to end.
    if (!isOpen() || journal.isPaused || spec.replayed) return undefined;
    const tableRun = tableRunOf(journal.head.state);
    // A file that is still being written would otherwise be new to the next run, and empty the table of this one.
    const unfinished = journal.head.state.isOverwriting ? journal.index.due(Infinity, Number.MAX_SAFE_INTEGER) : [];
    const membershipOf = membershipsOf(context, unfinished);
    const files = unfinished.flatMap((it) =>
      membershipOf(it.path).isNew ? dueAgain({ ...it, discovered: undefined, run: tableRun }) : [],
    );
    return { kind: 'settings', files, state: { isOverwriting: false, run: undefined, tableRun } };
  };
  await journal.exclusively(() => record(journal, end));
}
