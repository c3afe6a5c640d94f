import { Refusal } from '../../../errors.js';
import { beforeRetry, jitteredBackoff } from '../../../storage/retry.js';
import { StoreError } from '../../../storage/store.js';
import type { Metadata, Snapshot } from '../metadata.js';
import type { Update } from '../updates.js';

/** One reading of a table. */
export interface Loaded {
  metadata: Metadata;
  /** The URL of its metadata file. Undefined for a table that is still to be created. */
  file: string | undefined;
  /** Whatever else its catalog knows it by. */
  tag?: string;
}

/** The upkeep that a catalog can do by itself, in Glue's words. */
export type Service = 'compaction' | 'retention' | 'orphan_file_deletion';

/** What says which metadata of one table is current, and swaps it atomically. */
export interface Catalog {
  /** Where a new table goes, unless the catalog decides that. */
  readonly location: string | undefined;
  /** Undefined if there is no table. An earlier reading may save some work. */
  load(known?: Loaded): Promise<Loaded | undefined>;
  /** One try. `refused` has changed nothing, while `unknown` and an error may have. */
  commit(base: Loaded, updates: Update[]): Promise<Loaded | 'refused' | 'unknown'>;
  /** Does whatever has to be done before a stream writes, or was left undone by a commit that was cut short. */
  ready(loaded: Loaded | undefined): Promise<void>;
  /** Deletes the metadata files that are no longer needed, where a commit does not. Returns their number. */
  prune(loaded: Loaded): Promise<number>;
  services(): Promise<Service[]>;
}

/**
 * Commits updates that add `snapshot`, and finds out what became of a try that failed. A request that may still be on its
 * way is only ever sent again as it was, so at most one of them takes effect.
 */
export async function commitTo(
  catalog: Catalog,
  base: Loaded,
  updates: Update[],
  snapshot: Snapshot,
): Promise<Loaded | 'lost' | 'unknown'> {
  let isInDoubt = false;
  for (let attempt = 1; ; attempt++) {
    const [end] = await Promise.allSettled([catalog.commit(base, updates)]);
    if (end.status === 'fulfilled' && typeof end.value === 'object') return end.value;
    isInDoubt ||= end.status === 'rejected' || end.value === 'unknown';

    const now = await catalog
      .load(base)
      .catch((error) => Promise.reject(end.status === 'rejected' ? end.reason : error));
    // Even a refusal may be that of a second request, which a proxy has sent.
    if (now?.metadata.snapshots.some((it) => it['snapshot-id'] === snapshot['snapshot-id'])) {
      await catalog.ready(now);
      return now;
    }
    if (now?.file !== base.file || now?.tag !== base.tag) return isInDoubt ? 'unknown' : 'lost';
    const refusal = new StoreError(
      'transient',
      'commit to',
      base.metadata.location,
      'it is refused, though the table has not changed',
    );
    await beforeRetry(end.status === 'rejected' ? end.reason : refusal, attempt, jitteredBackoff);
  }
}

export const noPlace = (title: string) =>
  new Refusal(`There is no table ${title}, and Glue does not choose a folder for one. Give the sink a path.`);
