import type { Task } from '../../loading/task.js';
import type { Location } from '../../storage/location.js';
import type { OpenStore } from '../../storage/open.js';
import type { ObjectStore } from '../../storage/store.js';
import type { Compaction } from './compact.js';
import type { Wishes } from './options.js';
import type { LakeFile, LakeTable } from './table.js';
import type { Vacuumed, VacuumRequest } from './vacuum.js';

/** Work on a table that is too heavy for the thread that commits. Requests and results are plain data. */
export type Jobs = Record<string, (store: ObjectStore, request: never, openStore: OpenStore) => Promise<unknown>>;

export interface Optimized extends Omit<Compaction, 'hasMore'> {
  /** The version at which the log has a new checkpoint. */
  checkpoint?: number | null;
}

/** What tasks and commands do to a table with no stream. */
export interface LakeFormat {
  jobs: Jobs;
  /** With its files. Refuses a table that is not there, or that cannot be read. */
  readable(store: ObjectStore): Promise<LakeTable<LakeFile>>;
  optimize(store: ObjectStore, wishes: Wishes): Promise<Optimized>;
  /** For how many milliseconds it keeps the files that it has removed. Undefined if there is no table. */
  retention(store: ObjectStore): Promise<number | undefined>;
  vacuum(store: ObjectStore, request: VacuumRequest, openStore: OpenStore): Promise<Vacuumed>;
}

export interface RewriteTask extends Task {
  kind: 'rewrite';
  format: string;
  table: Location;
  job: string;
  request: unknown;
}

export type Run<Own extends Jobs> = <Job extends keyof Own & string>(
  job: Job,
  request: Parameters<Own[Job]>[1],
) => Promise<Awaited<ReturnType<Own[Job]>>>;

/** Runs a format's jobs on one table, as tasks. */
export function rewriterOf(format: string, table: Location, run: (task: RewriteTask) => Promise<unknown>) {
  return (job: string, request: unknown) => run({ kind: 'rewrite', format, table, job, request }) as Promise<never>;
}
