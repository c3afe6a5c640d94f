import type { Part } from '../../loading/task.js';
import type { AlterPlan } from '../../schema/alter-plan.js';
import type { AlteredColumn } from '../../schema/altered.js';
import type { Field } from '../../schema/data-type.js';
import type { ObjectStore } from '../../storage/store.js';
import type { StreamIdentity, Write } from '../sink.js';
import type { CopyRules, DataFile, TableLayout } from './data-files.js';
import type { RunJob } from './jobs.js';

/** A live file as its table format records it. It is plain data, as it travels with a task. */
export interface LakeFile {
  /** As the table's metadata spells it. */
  path: string;
  size: number;
  modificationTime: number;
  partitionValues: Record<string, string | null>;
}

/** What a file's statistics say of a column or a field, by its stored names. */
export type Bounds = (path: string[]) => { min?: unknown; max?: unknown; nulls?: unknown };

export interface Change<File> {
  removes: File[];
  adds: Part[];
  /** Files that stay, with more of their rows hidden. */
  hides?: { file: File; places: number[] }[];
  /** The number of a merge's new memory. */
  memoryId?: number;
  /** The files of a change feed. */
  changes?: Part[];
  /** The batch whose marker, schema and claim go in the same commit. With neither this nor the next, the rows stay the same. */
  batch?: { stream: StreamIdentity; write: Write; isVoid: boolean };
  /** The id of an amendment that has been stored, or new columns. */
  mending?: { amendment: string } | { plan: AlterPlan };
}

/** What a table still says of the files in its folder that are not among its live ones. */
export interface Leftovers {
  wasRemoved(key: string): boolean;
  /** It holds no rows, but the live files cannot be read without it. */
  isNeeded(key: string): boolean;
}

/** `unknown` may have taken effect, so the files that it adds must be kept. */
export type CommitOutcome = 'committed' | 'lost' | 'unknown';

/** What the work on rows needs of a table format. All of it is as of the last `refresh`, and for one caller at a time. */
export interface LakeTable<File extends LakeFile> {
  readonly store: ObjectStore;
  /** On this thread, unless it is given another way. */
  run: RunJob<File>;
  /** -1 while there is no table. */
  readonly version: number;
  /** The live files, by `idOf`. A file's id changes when another engine hides some of its rows. */
  readonly files: ReadonlyMap<string, File>;
  readonly layout: TableLayout;
  readonly rules: CopyRules;
  /** The labels of the streams that have written to it, and whether one of them fills columns of lineage. */
  readonly streams: { labels: string[]; haveLineage: boolean };

  /** Whether rows can be deleted without rewriting their file. */
  readonly mayHideRows: boolean;
  /** That of its memory, once it has been merged into. */
  readonly memoryId: number | undefined;
  readonly memoryFolder: string;
  readonly altered: AlteredColumn[];
  /** The ids of its amendments, oldest first, and the folder that holds them. */
  readonly amendments: { ids: string[]; folder: string };

  refresh(): Promise<unknown>;
  describe(file: File): DataFile;
  idOf(file: File): string;
  boundsOf(file: File): Bounds;
  /** The layout once the table has the columns of a batch's layout. Refuses what the table does not allow. */
  layoutAfter(schema: Field[]): TableLayout;
  /** Whether parts that were written for an earlier state of the table are valid files of this one. */
  fits(write: Write): boolean;
  /** False for a file that compaction must leave as it is, however small. */
  isMergeable(file: File): boolean;
  /** The labels of all whose rows a file may hold. Where its name does not tell, they are unknown until `traceOwners`. */
  ownersOf(file: File): string[];
  traceOwners(): Promise<void>;
  /** Refuses a table that is not there, or that uses what Longshore does not know. */
  checkReadable(): void;
  /** Refuses a table whose files Longshore cannot safely rewrite. */
  checkKeepable(): void;
  whyNotReplaceable(column: string | undefined): string | undefined;
  /** Refuses a table that cannot have rows changed or removed. */
  checkMendable(): void;
  /** The plan's columns as they are to be stored. Refuses a plan that the table does not allow. */
  storedAfter(plan: AlterPlan): Field[];
  /** Refuses a table whose earlier versions have to stay. */
  leftovers(): Promise<Leftovers>;
  /** Leaves nothing of the table's metadata that tells of its earlier versions. */
  dropHistory(signal: AbortSignal): Promise<void>;
  /** One try at making the change the next version. */
  commit(change: Change<File>): Promise<CommitOutcome>;
}
