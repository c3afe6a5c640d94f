export interface BatchReport {
  batchId: number;
  time: number;
  /** Files that added rows, and their size as stored. */
  files: number;
  bytes: number;
  rows: number;
  rescuedRows: number;
  newColumns: string[];
  /** Null if the batch had no rows, so that nothing was committed. */
  tableVersion: number | null;
  durationMs: number;
}

/** All that a stream tells the outside. Logs, the progress bar, the summary and the API are derived from these. */
export type StreamEvent =
  | { type: 'started'; streamId: string }
  | { type: 'backlog'; files: number; bytes: number }
  /** How much of the running batch has been read. */
  | { type: 'progress'; bytes: number }
  | ({ type: 'batch' } & BatchReport)
  | { type: 'fileRejected'; path: string; state: 'failed' | 'missing' | 'skipped'; reason: string }
  | { type: 'warning'; message: string; path?: string }
  /** The state of the source's files, after a full listing. */
  | { type: 'listed'; skipped: number }
  | { type: 'problems'; failed: number; changed: number }
  | { type: 'idle' }
  | { type: 'error'; error: unknown; retryInMs?: number }
  | { type: 'stopped' };

export type Emit = (event: StreamEvent) => void;
