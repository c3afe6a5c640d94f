import { z } from 'zod';
import { FILE_STATES } from '../checkpoint/file-statuses.js';
import { RESCUE_REASONS } from '../columns/rescue-tally.js';
import { HEALTHS, REASON_CODES } from '../daemon/health.js';
import { STREAM_STATES } from '../daemon/status.js';

// What the API takes and gives. Requests are checked against these, and /openapi.json is made from them.

const [text, number] = [z.string(), z.number()];
const time = z.iso.datetime();
const millis = number.describe('Milliseconds since 1970.');
const numbers = <Key extends string>(...keys: Key[]) =>
  Object.fromEntries(keys.map((key) => [key, number])) as Record<Key, z.ZodNumber>;
const nextCursor = text.nullable().describe('Pass it as cursor to get the next page. Null on the last.');
const limit = z.coerce.number().int().min(1).max(1000).default(100);

export const failure = z.object({ error: text });
export const streamName = z.object({ name: text });
export const historyQuery = z.strictObject({ limit, cursor: text.regex(/^\d{1,15}$/).optional() });

const steps = z.object({
  written: z.record(text, number).describe('Rows, by the name of the sink.'),
  unmet: z.record(text, number).describe('Rows that did not meet it, by the name of the expectation.'),
  rescued: z
    .record(text, number)
    .optional()
    .describe('Rows with a value that did not fit, by the name of the sink that rescued it.'),
  leftOut: number.optional().describe('Rows with rescued values that the transform left out, and that are in no sink.'),
});

const reason = z.object({
  code: z.enum(REASON_CODES),
  health: z.enum(HEALTHS),
  message: text,
  next: text.describe('What to do about it.'),
  detail: text.optional(),
  count: number.optional(),
});

export const troubles = z
  .array(reason.extend({ subject: text }))
  .describe('What is wrong with the config or with a template.');

export const stream = z.object({
  name: text,
  id: text.nullable(),
  source: text,
  sourceType: z.enum(['files', 'database']).describe('A database has no files, and so no backlog.'),
  table: text,
  sources: z.array(z.object({ id: text, location: text })).describe('The first is `source`.'),
  sinks: z
    .array(
      z.object({
        name: text,
        takes: z.enum(['result', 'quarantine', 'rescued']),
        format: text,
        location: text,
        rows: number,
      }),
    )
    .describe('The first is `table`.'),
  expectations: z.array(
    z.object({ name: text, onViolation: z.enum(['count', 'quarantine', 'fail']), failedRows: number }),
  ),
  health: z.enum(HEALTHS),
  reasons: z.array(reason).describe('Why it is not ok, the worst first.'),
  state: z.enum(STREAM_STATES),
  paused: z.boolean(),
  role: z.enum(['leader', 'follower']).nullable().describe('That of the replica that answers. Null without failover.'),
  leader: text.nullable().describe('The replica that leads the stream. The state and the counts are its own.'),
  error: text.nullable().describe('Null once the stream has recovered.'),
  lastError: z.object({ message: text, time: millis }).nullable(),
  queueError: text.nullable(),
  approximateQueueSize: number.nullable().describe('Known for SQS and Azure queues.'),
  ...numbers('numFilesOutstanding', 'numBytesOutstanding', 'oldestPendingAgeSeconds'),
  lastListedAt: millis
    .nullable()
    .describe('Null until the source has been listed. The counts of its files mean nothing till then.'),
  nextBatchAt: millis.nullable(),
  catchUpSeconds: number.nullable().describe('How long the backlog would take at the recent pace.'),
  totals: z
    .object(numbers('batches', 'files', 'rows', 'rescuedRows'))
    .nullable()
    .describe('Since the stream began.'),
  oldestPendingAt: millis.nullable(),
  lastArrivalAt: millis.nullable(),
  lastArrivalAgeSeconds: number.nullable(),
  ...numbers('listings', 'batches', 'files', 'bytes', 'rows', 'rescuedRows', 'missingFiles', 'cleanedFiles'),
  ...numbers('cleanupFailures', 'filesMissedByEvents', 'failedFiles', 'skippedFiles', 'changedFiles'),
  filesOfUnknownFormat: number.describe('Those of the skipped files whose name tells no format.'),
  rejectedRows: number.nullable().describe('Rows that a database refused, which wait for a retry. Null if unknown.'),
  events: z.record(text, number),
  lastBatch: z
    .object({
      ...numbers('batchId', 'files', 'bytes', 'rows', 'rescuedRows', 'durationMs'),
      rejectedRows: number.optional(),
      time: millis,
      newColumns: z.array(text),
      tableVersion: number.nullable(),
      steps: steps.optional(),
    })
    .nullable(),
});

export const workers = z.object({
  workers: z
    .array(
      z.object({
        id: text,
        version: text,
        slots: number.describe('How many tasks it runs at once.'),
        lastSeenAt: time,
      }),
    )
    .nullable()
    .describe("Null where tasks run on the daemon's own threads."),
});

const rates = numbers('numInputRows', 'inputRowsPerSecond', 'processedRowsPerSecond');

export const batch = z.object({
  id: text.nullable(),
  runId: text.nullable(),
  name: text,
  timestamp: time.describe('When the batch began.'),
  ...numbers('batchId', 'batchDuration'),
  ...rates,
  durationMs: z.object(numbers('addBatch', 'triggerExecution')),
  stateOperators: z.array(z.never()),
  sources: z.array(
    z.object({
      description: text,
      startOffset: number.nullable(),
      endOffset: number,
      ...rates,
      metrics: z.object({ numFilesOutstanding: text, numBytesOutstanding: text }),
    }),
  ),
  sink: z.object({ description: text, numOutputRows: number }),
  ...numbers('numFiles', 'numBytes', 'numFailedFiles', 'numRescuedRows'),
  numRejectedRows: number.nullable().describe('Those that still wait for a retry. Null if unknown.'),
  newColumns: z.array(text),
  tableVersion: number.nullable(),
  steps: steps.optional(),
  latencyMs: number.nullable().describe("From the oldest file's modification time to the batch's receipt."),
});

export const batches = z.object({ batches: z.array(batch), nextCursor });

export const fileQuery = z.strictObject({
  state: z.enum(FILE_STATES).optional(),
  search: text
    .max(1024)
    .optional()
    .describe('Text that the path holds, in any letter case. It may start with the source.'),
  path: text.max(4096).optional().describe('One file, by its path or its whole location.'),
  rescued: z.literal('true').optional().describe('Only files with rescued rows.'),
  changed: z.literal('true').optional().describe('Only files that changed after they were loaded.'),
  batch: z.coerce.number().int().min(0).optional().describe('Only the files of this batch.'),
  limit,
  cursor: z.base64url().optional(),
});

export const file = z.object({
  path: text.describe('Below the source. Those of further sources start with its id and ://.'),
  size: number,
  create_time: time,
  discovery_time: time.nullable(),
  processed_time: time.nullable(),
  commit_time: time.nullable(),
  archive_time: time.nullable(),
  archive_mode: z.enum(['MOVE', 'DELETE']).nullable(),
  move_location: text.nullable(),
  source_id: text,
  flow_name: text,
  ingestion_state: z.enum(['INGESTED', 'SKIPPED_CORRUPTED', 'SKIPPED_MISSING']).nullable(),
  state: z.enum(FILE_STATES),
  reason: text.nullable(),
  changed: z.boolean(),
  seen: z.boolean().describe('False for a failed file that the last listing did not show.'),
  rows: number.nullable(),
  rescued_rows: number.nullable(),
  rejected_rows: number.nullable().describe('Those that wait for a retry. Null if unknown.'),
  batch_id: number.nullable(),
  table_version: number.nullable(),
});

export const files = z.object({ files: z.array(file), nextCursor });

export const schemas = z.object({
  schemas: z.array(
    z.object({
      ...numbers('version', 'batchId'),
      time,
      tableVersion: number.nullable(),
      added: z.array(z.object({ column: text, type: text, file: text.nullable() })),
      schema: text.describe('As DDL.'),
    }),
  ),
  nextCursor,
});

export const rescued = z.object({
  rescued: z.array(
    z.object({
      column: text.nullable().describe('Null for the sum of those past the limit on columns.'),
      reason: z.enum(RESCUE_REASONS),
      count: number,
      lastSeen: time,
      inTable: number.nullable().describe('How many are still rescued. Null if not all of the table was read.'),
      type: text.nullable().describe('That of the column, if there is one.'),
      cause: text.nullable(),
      files: z.array(z.object({ file: text, count: number })).describe('Those with the most values.'),
      samples: z.array(z.object({ file: text, value: text })),
      command: text.nullable().describe('What would bring the values into a column.'),
    }),
  ),
});

export const warnings = z.object({
  warnings: z.array(z.object({ time: millis, message: text, path: text.optional() })),
});

const wait = z.boolean().optional().describe('Run a batch now, and wait some seconds for the outcome.');
export const outcome = z.object({
  ...numbers('loaded', 'waiting', 'notLoaded'),
  path: text.nullable().describe('The first file that did not load.'),
  reason: text.nullable(),
});

export const replayRequest = z.strictObject({ paths: z.array(text).min(1).max(1000), wait });
export const replayed = z.object({
  files: z
    .array(z.object({ path: text, earlierRows: number.nullable(), changed: z.boolean(), obstacle: text.nullable() }))
    .describe('Those of the paths that had been loaded.'),
  outcome: outcome.optional(),
});

export const retryRequest = z
  .strictObject({ paths: z.array(text).optional().describe('By default, every failed file and rejected row.'), wait })
  .nullish();
export const retried = z.object({
  retried: number,
  notFailed: z.array(text),
  outcome: outcome.optional(),
  appliedRows: number.optional().describe('Rejected rows that a database has now taken.'),
  rejectedRows: number.nullable().optional().describe('Those that it still refuses.'),
  paused: z.boolean().optional().describe('No row is applied while the stream is paused.'),
});
export const pauseResult = z.object({ paused: z.boolean(), changed: z.boolean() });
export const accepted = z.object({ accepted: z.literal(true) });
