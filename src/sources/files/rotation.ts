import type { HeldFiles } from '../../checkpoint/held-files.js';
import type { FileVersion } from '../../checkpoint/receipt.js';

/**
 * Where files have no identity, one that has grown and been renamed is found by its name: `old/app.log.1` or `app-0102.log` may
 * have been `app.log`. Its bytes alone would not do, as each cumulative export also starts with all of the one before.
 */
export function earlierNames(held: HeldFiles, files: FileVersion[]): Map<string, string> {
  const candidates = files.map(({ path }) => namesBefore(path));
  const known = new Map(held.among([...new Set(candidates.flat())]).map((it) => [it.path, it.content]));
  return new Map(
    files.flatMap(({ path, size }, at) => {
      const former = candidates[at].find((name) => {
        const content = known.get(name);
        return content?.size !== undefined && content.size <= size && !content.wasRemoved;
      });
      return former === undefined ? [] : [[path, former]];
    }),
  );
}

/** The nearest and the longest first. */
function namesBefore(path: string): string[] {
  const start = path.lastIndexOf('/') + 1;
  const name = path.slice(start);
  const [extension] = /\.[a-z]\w*$|$/i.exec(name) ?? [''];
  const stems = [...name.matchAll(/[-_. ]/g)].map(({ index }) => name.slice(0, index)).reverse();
  const folders = [...path.matchAll(/^|(?<=\/)/g)].map(({ index }) => path.slice(0, index)).reverse();
  const names = new Set([name, ...stems.flatMap((stem) => [stem, stem + extension])]);
  return folders.flatMap((folder) => [...names].map((it) => folder + it)).filter((it) => it !== path);
}
