import { pathPrefix } from '../../../checkpoint/source-paths.js';
import { formatOfName } from '../../../formats/extensions.js';
import type { ObjectInfo } from '../../../storage/store.js';
import type { FolderSpec } from '../options.js';
import { isInAllotment } from './allotment.js';
import { pathGlob } from './glob.js';
import { type KeyGlob, temporaryMark } from './temporary-names.js';

export const UNKNOWN_FORMAT = 'Its name does not tell its format. Set the format option to load it.';

/** Why a file is left out, or null. Worked out afresh in every run, so that editing an option takes effect. */
export type Filter = (file: ObjectInfo) => string | null;

/** The keys of the folders in the source that the stream itself writes to. */
export function ownFolders({ source, ownUrls }: FolderSpec): string[] {
  return ownUrls.filter((url) => url.startsWith(source.url)).map((url) => url.slice(source.url.length));
}

/** Spares most keys the splitting. */
const MAY_BE_HIDDEN = /^[._]|\/[._]|\._/;

const nameOf = (key: string) => key.slice(key.lastIndexOf('/') + 1);

export function fileFilter(spec: FolderSpec): Filter {
  const { pattern, discovery, reading, recordsEmptyFiles, replayed } = spec;
  const { pathGlobFilter, modifiedAfter = -Infinity, modifiedBefore = Infinity, maxFileAge = Infinity } = discovery;
  const inSource = pattern === undefined ? undefined : pathGlob(pattern, discovery.useStrictGlobber);
  const own = ownFolders(spec);
  const globs: KeyGlob[] = [];
  if (inSource) globs.push({ text: pattern ?? '', matches: (key) => inSource.test(key) });
  if (pathGlobFilter)
    globs.push({ text: spec.given.pathGlobFilter ?? '', matches: (key) => pathGlobFilter.test(nameOf(key)) });

  return ({ key, size, modified }) => {
    const name = nameOf(key);
    if (own.some((folder) => key.startsWith(folder))) return 'It is in a folder that Longshore writes to.';
    if (name === '' || name.endsWith('_$folder$')) return 'It marks a folder.';
    if (MAY_BE_HIDDEN.test(key) && key.split('/').some(isHidden))
      return 'Its name, or that of a folder above it, is hidden.';
    if (inSource && !inSource.test(key)) return "It does not match the source's glob.";
    if (!isInAllotment(spec, key)) return 'Its name says that it is for another table.';
    if (pathGlobFilter && !pathGlobFilter.test(name)) return 'It does not match pathGlobFilter.';
    if (discovery.excludeFiles?.test(name)) return 'It matches excludeFiles.';
    const mark = temporaryMark(key, globs);
    if (mark)
      return `"${mark}" marks it as temporary. It loads once renamed, or if a glob or pathGlobFilter names that.`;
    if (modified <= modifiedAfter) return 'It is not newer than modifiedAfter.';
    if (modified >= modifiedBefore) return 'It is not older than modifiedBefore.';
    if (modified < Date.now() - maxFileAge) return 'It is older than maxFileAge.';
    if (replayed && !replayed.has(pathPrefix(spec.id) + key)) return 'It is left for the next run.';
    const hasFormat = reading.format || formatOfName(name);
    if (size === 0 && !(recordsEmptyFiles && hasFormat)) return 'It is empty. It loads if it is filled.';
    return hasFormat ? null : UNKNOWN_FORMAT;
  };
}

/** Spark's rule. `_col=1` is a partition, not a hidden folder. */
export function isHidden(name: string): boolean {
  return name.startsWith('.') || (name.startsWith('_') && !name.includes('=')) || name.endsWith('._COPYING_');
}
