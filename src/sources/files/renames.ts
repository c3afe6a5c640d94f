import type { DueFile } from '../../checkpoint/file-index.js';
import type { Journal } from '../../checkpoint/journal.js';
import type { FileRecord, FileVersion } from '../../checkpoint/receipt.js';
import { pathsOf, urlOf } from '../../checkpoint/source-paths.js';
import { mapConcurrently } from '../../concurrency.js';
import { folderOf } from '../../storage/location.js';
import { compareAll } from './compare-all.js';
import type { FolderContext } from './context.js';
import { keyBelow } from './listing/finder.js';
import { earlierNames } from './rotation.js';
import { TwinChooser } from './twins.js';

export interface Renames {
  /** For loaded files under new names, and for the paths that they have left. */
  records: FileRecord[];
  /** The paths of files that have since been renamed, and loaded under the new name by a rival. */
  stale: string[];
}

/** A file that was also changed is compared like any other, once its new name is recorded. */
export async function findRenames(context: FolderContext, files: DueFile[]): Promise<Renames> {
  const { folders, journal } = context;
  const { held } = journal.index;
  const renamable = withDisplaced(journal, files).filter(
    ({ path, identity, content }) =>
      folders.of(path)?.store.traits.renamesFiles && (!identity || identity !== content?.identity),
  );
  if (renamable.length === 0 || journal.head.schema === null) return { records: [], stale: [] };
  const formerPaths = held.formerPaths(renamable);
  const chooser = new TwinChooser(context);
  const rotated = earlierNames(
    held,
    renamable.filter(({ path, identity }) => !identity && !formerPaths.has(path)),
  );
  const found = await mapConcurrently(renamable, 16, async (file) => {
    const paths = formerPaths.get(file.path) ?? [];
    const from = paths.length > 1 ? await chooser.choose(file, paths) : (paths[0] ?? rotated.get(file.path));
    return from === undefined ? [] : { file, before: held.unchanged(from) };
  });
  const suspects = found.flat();
  const verdicts = await mapConcurrently(suspects, 16, ({ file, before }) => isRenamed(context, file, before));
  const twins = suspects.flatMap(({ file }, at) => (verdicts[at] ? [] : file));
  const areThere = await mapConcurrently(twins, 16, (file) => isStillThere(context, file));
  // Of two links to one file, only one can be its new name.
  let moves = [...new Map(suspects.filter((_, at) => verdicts[at]).map((it) => [it.before.path, it])).values()];
  // A file that takes the place of one with rows is a change of that one, unless that has moved on as well.
  for (let count = -1; count !== moves.length; ) {
    count = moves.length;
    const left = new Set(moves.map(({ before }) => before.path));
    moves = moves.filter(({ file }) => !file.earlier || left.has(file.path));
  }
  const urlOfPath = (path: string) => urlOf(path, journal.head.sources);
  const records = new Map<string, FileRecord>();
  for (const { file, before } of moves) {
    const { path, size, modified, version, content } = before;
    const reason = `It was renamed to ${file.path}.`;
    const vacancy = { sharesUrl: true, isStacked: content?.sharesUrl };
    records.set(path, { path, size, modified, version, outcome: 'renamed', reason, content: vacancy });
  }
  for (const { file, before } of moves) {
    const { path, identity } = file;
    const urls = [...(before.content?.formerUrls ?? []), urlOfPath(before.path)];
    const wasTaken = records.has(path) || (file.content?.sharesUrl && !urls.includes(urlOfPath(path)));
    const formerUrls = urls.filter((it) => it !== urlOfPath(path));
    const sharesUrl = before.content?.sharesUrl || wasTaken || undefined;
    records.set(path, {
      ...before,
      path,
      from: before.path,
      // cleanSource may have come to the old name just after the rename, and then it removed nothing.
      content: { ...before.content, identity, formerUrls, sharesUrl, wasRemoved: undefined },
    });
  }
  return { records: [...records.values()], stale: twins.flatMap(({ path }, at) => (areThere[at] ? [] : path)) };
}

/**
 * Adds the files that had the names of `files` before and are now due under others, whichever batch they would be in.
 * Without them, a log that was rotated would seem to have changed.
 */
function withDisplaced({ index }: Journal, files: DueFile[]): DueFile[] {
  const all = new Map(files.map((it) => [it.path, it]));
  for (let added = files; added.length > 0; ) {
    const identities = added.flatMap(({ identity, content }) =>
      content?.identity && content.identity !== identity ? content.identity : [],
    );
    added = index.withIdentities(identities).filter(({ path }) => !all.has(path));
    for (const file of added) all.set(file.path, file);
  }
  return [...all.values()];
}

async function isRenamed(context: FolderContext, file: DueFile, before: FileRecord): Promise<boolean> {
  const folder = context.folders.of(before.path);
  if (!folder || !(before.earlier || before.content?.crc !== undefined)) return false;
  const { identity, size, crc } = before.content ?? {};
  const there = await folder.store.stat(keyBelow(folder, before.path), { signal: context.signal });
  if (identity !== undefined && identity === file.identity) return there?.identity !== identity;
  // Only its size and time speak for it, which a copy can have too.
  if (there?.version === before.version) return false;
  if (crc === undefined || size === undefined) return true;
  const startsSo = async (it: FileVersion) => {
    if (it.size < size) return false;
    const verdict = (await compareAll(context, [{ ...it, loaded: { size, crc }, isTrusted: false }])).get(it.path);
    // Taking it for a new file could double its rows.
    if (verdict?.kind === 'unread' && verdict.fault === 'transient') throw new Error(verdict.reason);
    return verdict?.kind === 'same' || verdict?.kind === 'grown';
  };
  const isLeft = async () => !there || !(await startsSo({ ...there, path: before.path }));
  return (await isLeft()) && startsSo(file);
}

/** A log that was rotated while it was being read has a new name, which has to be seen before the old one loads again. */
export async function lookForRotated(context: FolderContext, changed: DueFile[]): Promise<void> {
  const folders = await mapConcurrently(changed, 16, async (file) => {
    const mayBeRenamed = file.earlier && context.folders.of(file.path)?.store.traits.renamesFiles;
    return mayBeRenamed && !(await isStillThere(context, file)) ? folderOf(file.path) : [];
  });
  if (folders.flat().length > 0) await context.finder.check([], [...new Set(folders.flat())]);
}

async function isStillThere({ folders, signal }: FolderContext, { path, identity }: DueFile): Promise<boolean> {
  const folder = folders.of(path);
  const there = await folder?.store.stat(keyBelow(folder, path), { signal });
  return there !== undefined && (identity === undefined || there.identity === identity);
}

/** Why the earlier rows of a file cannot be told from those of another that has had one of its names, if so. */
export function whyUrlIsShared({ head, index }: Journal, { content }: DueFile): string | undefined {
  const paths = (content?.formerUrls ?? []).flatMap((url) => pathsOf(url, head.sources));
  const others = [...index.held.earlierRows(paths).values()];
  if (!content?.sharesUrl && !others.some((it) => it.earlier || it.content?.isStacked)) return undefined;
  return (
    'Another file has had one of its names, so the rows of the two cannot be told apart by their file. ' +
    'Correct them with another engine, which can tell them by their time of loading.'
  );
}
