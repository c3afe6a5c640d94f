import { z } from 'zod';
import type { CleanupRecord } from '../../checkpoint/receipt.js';
import { type ReaderDeclarations, shapeOf } from '../../declared-options.js';
import type { SourceFile } from '../../loading/task.js';
import { choice, interval } from '../../option-values.js';
import { moveObject } from '../../storage/move.js';
import { type ObjectStore, StoreError } from '../../storage/store.js';

export const CLEANUP = {
  cleanSource: {
    value: choice('OFF', 'DELETE', 'MOVE').default('OFF'),
    about: 'Deletes or moves each file some time after it has loaded.',
    autoLoader: {
      differs: 'Cleaning runs even when there is no batch, and removes only the version of a file that was loaded.',
    },
    see: 'guarantees.md#cleaning-the-source',
  },
  'cleanSource.retentionDuration': {
    value: interval.prefault('30 days'),
    about: 'Sets how long a loaded file stays in the source before it is deleted or moved.',
    autoLoader: { differs: 'It has no minimum.' },
  },
  'cleanSource.moveDestination': {
    value: z.string().optional(),
    about: 'Names the folder that `cleanSource=MOVE` moves files to. It must be outside the source.',
    autoLoader: { differs: 'It may be in any store.' },
  },
} satisfies ReaderDeclarations;

export const cleanupOptions = z.object(shapeOf(CLEANUP));

/** Deletes the version that was loaded, or moves it to the same path below `archive`. Any other version stays. */
export async function cleanFile(
  source: ObjectStore,
  archive: ObjectStore | undefined,
  { path, version }: Pick<SourceFile, 'path' | 'version'>,
  signal: AbortSignal,
): Promise<CleanupRecord> {
  const file = { path, version };
  try {
    if (archive) await moveObject(source, path, version, archive, path, { signal });
    else await source.delete(path, { version, signal });
    return {
      ...file,
      outcome: 'removed',
      movedTo: archive && archive.url + path,
      reason: archive ? `It was moved to ${archive.url}${path}.` : 'It was deleted by cleanSource.',
    };
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    if (error.fault === 'changed')
      return { ...file, outcome: 'kept', reason: 'cleanSource left it, as it changed after it was loaded.' };
    if (error.fault === 'missing' && error.operation !== 'create')
      return { ...file, outcome: 'removed', reason: 'It was gone before cleanSource came to it.' };
    return { ...file, outcome: 'failed', reason: `cleanSource failed, and will try again. ${error.message}` };
  }
}
