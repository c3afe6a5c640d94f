import type { Field } from '../schema/data-type.js';
import type { Part } from '../tasks/task.js';

export interface StreamIdentity {
  name: string;
  id: string;
}

/** Where a table stood. Receipts record it, so that a table that changed under the stream is noticed. */
export interface TablePosition {
  /** Null while there is no table. */
  id: string | null;
  version: number;
  /** The last batch of this stream that the table holds, or -1. */
  marker: number;
  /** The table version that committed it. */
  markerAt?: number;
}

export interface TableState extends TablePosition {
  schema: Field[];
  /** The marker's batch was committed with no rows, so its files are due again. */
  markerIsVoid: boolean;
  /** The table holds batches from a stream of this name under another id. */
  hasNamesake: boolean;
  /** The version of the last RESTORE that undid a batch of this stream, or -1. */
  restoredAt: number;
}

export interface Commit {
  batchId: number;
  schema: Field[];
  parts: Part[];
}

/** Where batches go. The engine decides each batch; the sink only makes the decision take effect, once. */
export interface Sink {
  readonly url: string;

  /** Reads the table afresh. What happened to it after version `since` must not be missed. */
  state(stream: StreamIdentity, since: number): Promise<TableState>;

  /** Refuses, before any work is done, a table or a schema that this sink cannot write. */
  checkWritable(schema: Field[]): void;

  hasParts(parts: Part[]): Promise<boolean>;

  /**
   * One try at committing on top of the last `state`, with the stream's marker; or of the marker alone, as `void`.
   * Undefined if another writer came first, and then the caller reads the state again.
   */
  tryCommit(stream: StreamIdentity, commit: Commit, outcome: 'rows' | 'void'): Promise<TableState | undefined>;
}
