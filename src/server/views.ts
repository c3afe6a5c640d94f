import type { z } from 'zod';
import type { DetailedStatus } from '../checkpoint/file-statuses.js';
import type { BatchEntry } from '../checkpoint/history.js';
import { splitPath } from '../checkpoint/source-paths.js';
import { catchUpSeconds } from '../daemon/health.js';
import { agesOf, type StreamStatus } from '../daemon/status.js';
import type { StreamHandle } from '../daemon/stream-handle.js';
import { isDatabaseUrl } from '../databases/address.js';
import type { Rejections } from '../stream/rejections.js';
import type { StreamSpec } from '../stream/spec.js';
import { foldersOf, isStaged, sourceText } from '../stream/spec.js';
import type * as schemas from './schemas.js';

// The engine's records under the names that users of Spark and Auto Loader know.

export const iso = (time: number) => new Date(time).toISOString();
const isoOrNull = (time: number | null) => (time === null ? null : iso(time));

export function streamView(handle: StreamHandle): z.infer<typeof schemas.stream> {
  const verdict = handle.verdict();
  const { shown, spec } = handle;
  const {
    written,
    unmet,
    filesPerSecond: _pace,
    rescuedJump: _jump,
    lastRowsAt: _rows,
    silentStore: _,
    ...status
  } = shown;
  const isLoading = verdict.health !== 'failing' && !shown.paused;
  return {
    ...status,
    ...verdict,
    nextBatchAt: isLoading ? shown.nextBatchAt : null,
    catchUpSeconds: isLoading ? catchUpSeconds(spec, shown) : null,
    ...agesOf(shown, Date.now()),
    sourceType: foldersOf(spec).length > 0 ? 'files' : 'database',
    sources: spec.sources.map((it) => ({ id: it.id, location: sourceText(it) })),
    sinks: spec.sinks.flatMap(({ name, takes, sink, url }) =>
      takes === 'retired'
        ? []
        : {
            name,
            takes,
            format: sink.format,
            location: url,
            rows: isStaged(spec) ? (written[name] ?? 0) : shown.rows,
          },
    ),
    expectations: spec.steps.expectations.map(({ name, onViolation }) => ({
      name,
      onViolation,
      failedRows: unmet[name] ?? 0,
    })),
  };
}

const SINK_NAMES: Record<string, string> = {
  delta: 'DeltaSink',
  iceberg: 'IcebergSink',
  jdbc: 'JDBCSink',
  foreachBatch: 'ForeachBatchSink',
};

export function batchView(
  { id, name, source, table }: StreamStatus,
  spec: StreamSpec,
  it: BatchEntry,
  rejections: Rejections,
): z.infer<typeof schemas.batch> {
  const { rows, steps, rejectedRows = rejections.waiting([]) } = rejections.ofBatch(it);
  const [{ name: firstSink, sink }] = spec.sinks;
  const duration = it.decidedAt - it.startedAt;
  const perSecond = (ms: number) => (ms > 0 ? (1000 * it.rows) / ms : 0);
  const rates = {
    numInputRows: it.rows,
    inputRowsPerSecond: perSecond(it.previous ? it.decidedAt - it.previous.decidedAt : 0),
    processedRowsPerSecond: perSecond(duration),
  };
  return {
    id,
    runId: it.runId,
    name,
    timestamp: iso(it.startedAt),
    batchId: it.batchId,
    batchDuration: duration,
    ...rates,
    durationMs: { addBatch: it.loadMs, triggerExecution: duration },
    stateOperators: [],
    sources: [
      {
        description: `${isDatabaseUrl(source) ? 'JDBCSource' : 'CloudFilesSource'}[${source}]`,
        startOffset: it.previous?.batchId ?? null,
        endOffset: it.batchId,
        ...rates,
        metrics: { numFilesOutstanding: String(it.backlog.files), numBytesOutstanding: String(it.backlog.bytes) },
      },
    ],
    sink: {
      description: `${SINK_NAMES[sink.format] ?? 'FileSink'}[${table}]`,
      numOutputRows: steps?.written[firstSink] ?? rows,
    },
    numFiles: it.files,
    numBytes: it.bytes,
    numFailedFiles: it.failedFiles,
    numRescuedRows: it.rescuedRows,
    numRejectedRows: rejectedRows,
    newColumns: it.newColumns,
    tableVersion: it.tableVersion,
    steps,
    latencyMs: it.latencyMs,
  };
}

const INGESTION_STATES = {
  loaded: 'INGESTED',
  failed: 'SKIPPED_CORRUPTED',
  missing: 'SKIPPED_MISSING',
  pending: null,
  skipped: null,
} as const;

export function fileView(
  spec: StreamSpec,
  status: DetailedStatus,
  rejections: Rejections,
): z.infer<typeof schemas.file> {
  const { details, rejectedRows = 0, ...it } = rejections.ofFile(status);
  return {
    path: it.path,
    size: it.size,
    create_time: iso(it.modified),
    discovery_time: isoOrNull(details.discoveredAt),
    processed_time: isoOrNull(details.decidedAt),
    commit_time: it.state === 'loaded' ? isoOrNull(details.decidedAt) : null,
    archive_time: isoOrNull(details.cleanedAt),
    archive_mode: details.cleanedAt === null ? null : details.movedTo === null ? 'DELETE' : 'MOVE',
    move_location: details.movedTo,
    source_id: splitPath(
      it.path,
      spec.sources.map(({ id }) => id),
    )[0],
    flow_name: spec.name,
    ingestion_state: INGESTION_STATES[it.state],
    state: it.state,
    reason: it.reason,
    changed: it.changed,
    seen: Boolean(details.isSeen),
    rows: it.rows,
    rescued_rows: it.rescuedRows,
    rejected_rows: rejectedRows,
    batch_id: it.batchId,
    table_version: details.tableVersion,
  };
}
