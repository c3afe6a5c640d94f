import { crc32 } from 'node:zlib';
import { mapConcurrently } from '../../concurrency.js';
import { groupedBy } from '../../schema/names.js';
import { isFault } from '../../storage/store.js';
import type { FolderContext } from './context.js';
import { keyBelow } from './listing/finder.js';

interface Found {
  path: string;
  version: string;
}

/** Where times are whole seconds, many loaded files have one size and time. This finds which of them a new name was. */
export class TwinChooser {
  /** By version: the paths that have been left, by the checksums of their files. */
  private readonly left = new Map<string, Promise<Map<string, string[]>>>();

  constructor(private readonly context: FolderContext) {}

  /** Each of `paths` is chosen at most once. */
  async choose(file: Found, paths: string[]): Promise<string | undefined> {
    const { folders, signal } = this.context;
    const looking = this.left.get(file.version) ?? this.findLeft(file.version, paths);
    this.left.set(file.version, looking);
    const [left, folder] = [await looking, folders.of(file.path)];
    if (left.size === 0 || !folder) return undefined;
    let crc = 0;
    try {
      for await (const chunk of folder.store.read(keyBelow(folder, file.path), { version: file.version, signal }))
        crc = crc32(chunk, crc);
    } catch (error) {
      // Its load will meet the same. After any other failure, taking it for a new file could double its rows.
      if (isFault(error, 'missing') || isFault(error, 'changed') || isFault(error, 'denied')) return undefined;
      throw error;
    }
    return left.get(String(crc))?.pop();
  }

  private async findLeft(version: string, paths: string[]): Promise<Map<string, string[]>> {
    const { folders, journal, signal } = this.context;
    const gone = await mapConcurrently(paths, 16, async (path) => {
      const folder = folders.of(path);
      return folder && (await folder.store.stat(keyBelow(folder, path), { signal }))?.version !== version ? path : [];
    });
    return groupedBy(gone.flat(), (path) => String(journal.index.held.unchanged(path).content?.crc));
  }
}
