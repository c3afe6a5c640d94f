import type { StreamSpec } from '../config/stream.js';
import { messageOf } from '../errors.js';
import { type BatchReport, type EventCounts, noEvents, type StreamEvent } from './events.js';

/** A stream as this process has seen it. Counts are since the process started, but for the three marked ones. */
export interface StreamStatus {
  name: string;
  id: string | null;
  source: string;
  table: string;
  state: 'starting' | 'loading' | 'idle' | 'failing' | 'stopped';
  /** Null once the stream has recovered. */
  error: string | null;
  queueError: string | null;
  numFilesOutstanding: number;
  numBytesOutstanding: number;
  listings: number;
  batches: number;
  files: number;
  bytes: number;
  rows: number;
  rescuedRows: number;
  missingFiles: number;
  cleanedFiles: number;
  cleanupFailures: number;
  events: EventCounts;
  /** Found by a backfill listing, with no event before. */
  filesMissedByEvents: number;
  /** In the source now, whenever they got that way. */
  failedFiles: number;
  skippedFiles: number;
  changedFiles: number;
  lastBatch: BatchReport | null;
}

export function initialStatus({ name, source, pattern = '', table }: StreamSpec): StreamStatus {
  return {
    name,
    id: null,
    source: source.url + pattern,
    table: table.url,
    state: 'starting',
    error: null,
    queueError: null,
    numFilesOutstanding: 0,
    numBytesOutstanding: 0,
    listings: 0,
    batches: 0,
    files: 0,
    bytes: 0,
    rows: 0,
    rescuedRows: 0,
    missingFiles: 0,
    cleanedFiles: 0,
    cleanupFailures: 0,
    events: noEvents(),
    filesMissedByEvents: 0,
    failedFiles: 0,
    skippedFiles: 0,
    changedFiles: 0,
    lastBatch: null,
  };
}

export function updateStatus(status: StreamStatus, event: StreamEvent): void {
  switch (event.type) {
    case 'started':
      status.id = event.streamId;
      break;
    case 'backlog':
      status.numFilesOutstanding = event.files;
      status.numBytesOutstanding = event.bytes;
      // A stream that fails in every batch must not look healthy each time it starts one.
      if (event.files > 0 && status.error === null) status.state = 'loading';
      break;
    case 'batch': {
      const { type: _, ...report } = event;
      Object.assign(status, { state: 'loading', error: null, lastBatch: report });
      status.batches++;
      status.numFilesOutstanding = Math.max(0, status.numFilesOutstanding - report.files);
      status.numBytesOutstanding = Math.max(0, status.numBytesOutstanding - report.bytes);
      for (const key of ['files', 'bytes', 'rows', 'rescuedRows'] as const) status[key] += report[key];
      break;
    }
    case 'fileRejected':
      status[`${event.state}Files`]++;
      break;
    case 'listed':
      status.listings++;
      status.skippedFiles = event.skipped;
      status.filesMissedByEvents += event.missed;
      break;
    case 'events':
      for (const key of Object.keys(event.counts) as (keyof EventCounts)[]) status.events[key] += event.counts[key];
      break;
    case 'queue':
      status.queueError = event.error === undefined ? null : messageOf(event.error);
      break;
    case 'cleaned':
      status.cleanedFiles += event.removed;
      status.cleanupFailures += event.failed;
      break;
    case 'problems':
      status.failedFiles = event.failed;
      status.changedFiles = event.changed;
      break;
    case 'idle':
      Object.assign(status, { state: 'idle', error: null });
      break;
    case 'error':
      Object.assign(status, { state: 'failing', error: messageOf(event.error) });
      break;
    case 'stopped':
      if (status.state !== 'failing') status.state = 'stopped';
      break;
    case 'progress':
    case 'warning':
      break;
  }
}
