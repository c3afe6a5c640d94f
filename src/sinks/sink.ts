import type { KeptBatch } from '../checkpoint/kept.js';
import type { LineageRecord, LoadedFile, Replace, TablePosition, WriteMode } from '../checkpoint/receipt.js';
import type { Chore } from '../chore.js';
import { mapConcurrently } from '../concurrency.js';
import type { Emit } from '../events.js';
import type { Check, Finding } from '../findings.js';
import type { Layout } from '../loading/parts/writer.js';
import type { Executor, Part } from '../loading/task.js';
import type { AlteredColumn } from '../schema/altered.js';
import type { Field } from '../schema/data-type.js';
import type { Location } from '../storage/location.js';
import type { ObjectStore } from '../storage/store.js';
import type { Claim, Neighbour } from './claims.js';
import type { Mender } from './mender.js';
import type { Rejects } from './rejects.js';

export interface StreamIdentity {
  name: string;
  id: string;
}

export interface SinkState extends TablePosition {
  schema: Field[];
  /** The marker's batch was committed with no rows, so its files are due again. */
  markerIsVoid: boolean;
  /** The table holds batches from a stream of this name under another id. */
  hasNamesake: boolean;
  /** The other streams whose rows it may hold. A commit fails if one of them has made a claim since. */
  neighbours: Neighbour[];
  /** The version of the last RESTORE that undid a batch of this stream, or -1. */
  restoredAt: number;
  /** The columns that some stream has filled with each row's file and time of loading. */
  lineage?: LineageRecord;
  altered: AlteredColumn[];
}

/** What a decided batch gives one sink. */
export interface Write {
  batchId: number;
  /** When the batch's trigger fired. It is the same in every try. */
  time: number;
  /** The time of the batch before, if there was one. */
  previousTime?: number;
  /** The files that brought rows. */
  files: LoadedFile[];
  /** The batches with rows that are later than `previousTime` less the sink's `retention`, oldest first. */
  earlier(): Promise<KeptBatch[]>;
  mode: WriteMode;
  /** The column that tells each row's file, if the sink has one for that alone. */
  fileColumn?: string;
  /** It is stored with the rows, unless the sink has it already. */
  claim?: Claim;
  /** The `fields` of the parts' layout. */
  schema: Field[];
  parts: Part[];
}

/** `void`: the marker was committed with no rows. `conflict`: another writer came first, and nothing was. */
export type CommitResult = { kind: 'committed' | 'void'; state: SinkState } | { kind: 'conflict' };

export const CONFLICT: CommitResult = { kind: 'conflict' };
export const committed = (state: SinkState): CommitResult => ({
  kind: state.markerIsVoid ? 'void' : 'committed',
  state,
});

/** What a running stream lends to its sinks. */
export interface SinkServices {
  executor: Executor;
  signal: AbortSignal;
  emit: Emit;
  /** The sink's own folder, and the stream's checkpoint. */
  table: Location;
  checkpoint: Location;
}

/** What the receipts say that a sink holds. */
export interface Expected {
  /** Those since it was last overwritten. Each was committed `after` that version. */
  parts: { path: string; rows: number; batchId: number; after: number }[];
  /** Null if that is not known. */
  rows: number | null;
}

export interface SinkAudit {
  findings: Finding[];
  compactedParts: number;
  /** Gone from the table in commits that the log no longer has, so nothing says whether their rows stayed. */
  untraceableParts: number;
  /** The sink cannot say what became of their rows. */
  uncheckedParts: number;
}

/** Of a mirror's current `rows`, how many a snapshot is `lacking`. */
export interface Shortfall {
  rows: number;
  lacking: number;
}

/** A sink's table, as far as a query needs it. */
export interface Queryable {
  from: string;
  quote(name: string): string;
  /** Text in a form that compares letter for letter. */
  exactly(expression: string): string;
  asText(expression: string): string;
  /** Whether a column holds numbers or times. */
  isOrdered(column: string): boolean;
  columns: string[];
  rows(sql: string): Promise<string[][]>;
}

/** Where batches go. The stream decides each batch, and the sink only makes the decision take effect, once. */
export abstract class Sink {
  abstract readonly url: string;
  /** It wants a batch at each trigger, with no parts if no rows came. */
  ticks = false;
  /** For how many milliseconds of batch time it needs a batch's parts, which the stream then deletes. It implies `ticks`. */
  retention = 0;
  /** Null unless it can refuse single rows. */
  rejects: Rejects | null = null;
  /** Null unless rows that it has can be changed. */
  mender: Mender | null = null;
  /** Told what only a commit finds out, such as rows that the table refused. */
  onWarning = (_message: string) => {};

  /** Reads the table afresh. What happened to it after version `since` must not be missed. */
  abstract read(stream: StreamIdentity, since: number): Promise<SinkState>;

  /** How parts of this schema are to be written, for the table as last read. It does no I/O, and refuses what `commit` would. */
  abstract plan(schema: Field[]): Layout;

  /**
   * One try at committing on top of the last reading, with the stream's marker; or of the marker alone, as `void`.
   * The sink may make it void itself.
   */
  abstract commit(stream: StreamIdentity, write: Write, outcome: 'rows' | 'void'): Promise<CommitResult>;

  /** Stores a claim of a stream that has rows in the table as last read, unless it is there already. */
  abstract addClaim(stream: StreamIdentity, claim: Claim): Promise<void>;

  /** Why the table as last read can have no file's rows replaced, if so. `column` would tell each row's file. */
  abstract whyNotReplaceable(column: string | undefined): string | undefined;

  /** Refuses a table, as last read, that can take no rows at all. */
  checkWritable(): void {
    this.plan([]);
  }

  /** Refuses what only a batch's final schema shows, or its mode, before it has a receipt. */
  async checkWrite({ mode }: Pick<Write, 'schema' | 'mode'>): Promise<void> {
    if (mode.kind === 'overwrite') await this.checkOverwritable();
  }

  /** Refuses a table, as last read, that cannot be emptied. */
  async checkOverwritable(): Promise<void> {}

  /** By URL, why a file's earlier rows cannot be told from others. */
  async findUnreplaceable(_stream: StreamIdentity, _mode: Replace): Promise<Map<string, string>> {
    return new Map();
  }

  /** What a mirror, as it is now, would lose to a snapshot with these parts. */
  async shortfallOf(_snapshot: Pick<Write, 'schema' | 'parts'>): Promise<Shortfall> {
    return { rows: 0, lacking: 0 };
  }

  /** Whether a decided batch still fits the table as last read, and the sink's mode. If not, it is committed as void. */
  accepts(_write: Write): boolean {
    return true;
  }

  /** Called once the stream has recovered. It removes staged parts of no more use: those `committed` last, and orphans. */
  async tidy(_committed: Part[]): Promise<void> {}

  /** The work that it needs beside the batches. */
  chores(_services: SinkServices): Chore[] {
    return [];
  }

  /** What `doctor` should say of the table as last read. */
  async examine(): Promise<Check[]> {
    return [];
  }

  async audit(_stream: StreamIdentity, { parts }: Expected): Promise<SinkAudit> {
    return { findings: [], compactedParts: 0, untraceableParts: 0, uncheckedParts: parts.length };
  }

  /** Undefined if its rows cannot be queried. */
  async ask<T>(_job: (table: Queryable) => Promise<T>): Promise<T | undefined> {
    return undefined;
  }

  async close(): Promise<void> {}
}

/** Whether each of the parts is in the store, whole. */
export async function hasParts(store: ObjectStore, parts: Part[]): Promise<boolean> {
  const found = await mapConcurrently(parts, 16, async ({ path, size }) => (await store.stat(path))?.size === size);
  return found.every(Boolean);
}

export function noLineage(url: string): string {
  return `The rows in ${url} do not say which file they came from, so they cannot be replaced. Set lineage=true, with a sourceFileColumn that the rows do not have, and those that load from then on can be.`;
}
