import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { Fleet } from '../daemon/fleet.js';
import { HEALTHS } from '../daemon/health.js';
import { agesOf, type StreamStatus } from '../daemon/status.js';
import type { StreamHandle } from '../daemon/stream-handle.js';
import { type Emit, noEvents, PHASES } from '../events.js';
import type { Executor } from '../loading/task.js';
import type { StreamSpec } from '../stream/spec.js';
import { foldersOf, isStaged, queuesOf } from '../stream/spec.js';
import { processMetrics } from './process-metrics.js';

const OUTCOMES = ['loaded', 'failed', 'missing', 'skipped'];
const UPKEEP_JOBS = ['compaction', 'logCleanup', 'vacuum'];
const LATENCY_BUCKETS = [0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, 21_600, 86_400];

/** Null leaves the stream out. */
type Reading = (status: StreamStatus, handle: StreamHandle) => number | boolean | null;

type Gauges = Record<string, [help: string, read: Reading]>;

const isUp = (it: StreamStatus) => it.id !== null && it.state !== 'failing' && it.silentStore === null;
const follows: Reading = ({ role }, { peers }) => peers !== undefined && role !== 'leader';

const REPLICA_GAUGES: Gauges = {
  stream_paused: ['1 while the stream is paused.', (it) => it.paused],
  stream_leader: [
    'With failover, 1 on the replica that leads.',
    (it, { peers }) => (peers ? it.role === 'leader' : null),
  ],
  follower_up: [
    '1 while this replica keeps up with the receipts of another, and 0 while it cannot.',
    (it, handle) => (follows(it, handle) ? isUp(it) : null),
  ],
};

/** Followers leave these out, so that a sum over the replicas counts each stream once. */
const GAUGES: Gauges = {
  stream_up: ['1 once the stream has started, and 0 while it fails.', isUp],
  queue_up: [
    "0 while the stream's queue fails.",
    (it, { spec }) => (queuesOf(spec).length > 0 ? it.queueError === null : null),
  ],
  queue_messages: ["Roughly how many messages wait in the stream's queue.", (it) => it.approximateQueueSize],
  failed_files: ['Files in the source that are failed now.', (it) => it.failedFiles],
  rejected_rows: ['Rows that a database refused, which wait for a retry.', (it) => it.rejectedRows],
  changed_files: ['Files that changed after they were loaded.', (it) => it.changedFiles],
  backlog_files: ['Files that wait to be loaded.', (it) => it.numFilesOutstanding],
  backlog_bytes: ['Size of the files that wait to be loaded.', (it) => it.numBytesOutstanding],
  oldest_pending_age_seconds: [
    'Age of the oldest file that waits, or 0.',
    (it) => agesOf(it, Date.now()).oldestPendingAgeSeconds,
  ],
  last_listing_age_seconds: [
    'Time since the source was last listed in full.',
    ({ lastListedAt }) => (lastListedAt === null ? null : (Date.now() - lastListedAt) / 1000),
  ],
  last_arrival_age_seconds: [
    'Age of the newest file, or of the stream if it has had none.',
    (it, { spec }) => (foldersOf(spec).length === 0 ? null : agesOf(it, Date.now()).lastArrivalAgeSeconds),
  ],
};

export function metricsOf(handles: StreamHandle[], executor?: Executor, fleet?: Fleet): Registry {
  const registry = processMetrics();
  const registers = [registry];
  // It comes first, as a verdict brings the status up to date for the others.
  new Gauge({
    name: 'longshore_stream_health',
    help: "1 for the stream's health, and 0 for the others.",
    labelNames: ['stream', 'health'],
    registers,
    collect() {
      this.reset();
      for (const handle of handles) {
        const verdict = handle.verdict();
        if (follows(handle.status, handle)) continue;
        for (const health of HEALTHS) this.set({ stream: handle.spec.name, health }, Number(health === verdict.health));
      }
    },
  });
  for (const [name, [help, read]] of Object.entries({ ...GAUGES, ...REPLICA_GAUGES })) {
    new Gauge({
      name: `longshore_${name}`,
      help,
      labelNames: ['stream'],
      registers,
      collect() {
        this.reset();
        for (const handle of handles) {
          if (name in GAUGES && follows(handle.status, handle)) continue;
          const value = read(handle.status, handle);
          if (value !== null) this.set({ stream: handle.spec.name }, Number(value));
        }
      },
    });
  }

  new Gauge({
    name: 'longshore_workers',
    help: 'Worker processes that take tasks, where there is an executor.',
    registers,
    collect() {
      if (executor?.workers) this.set(executor.workers().length);
      else this.remove();
    },
  });

  const listenerFor = eventMetrics(registry);
  const follow = ({ spec, listeners }: StreamHandle) => listeners.add(listenerFor(spec));
  for (const handle of handles) follow(handle);
  fleet?.onAdded.add(follow);
  if (fleet) fleetMetrics(registry, fleet);
  return registry;
}

function fleetMetrics(registry: Registry, fleet: Fleet): void {
  const registers = [registry];
  new Gauge({
    name: 'longshore_config_refused',
    help: '1 while the config has a mistake, and an earlier one runs.',
    registers,
    collect() {
      this.set(Number(fleet.isConfigRefused));
    },
  });
  new Gauge({
    name: 'longshore_refused_tables',
    help: "A template's tables that have files and no stream, up to 100.",
    labelNames: ['stream'],
    registers,
    collect() {
      this.reset();
      for (const { spec, refused } of fleet.families) this.set({ stream: spec.name }, refused);
    },
  });
}

/** Every series starts at 0, or `increase()` would miss its first event. */
function eventMetrics(registry: Registry): (spec: StreamSpec) => Emit {
  const registers = [registry];
  const counter = (name: string, help: string, ...labels: string[]) =>
    new Counter({ name: `longshore_${name}_total`, help, labelNames: ['stream', ...labels], registers });
  const files = counter('files', 'Files decided, by outcome.', 'outcome');
  const phases = counter('phase_seconds', 'Time spent in each phase.', 'phase');
  const events = counter('events', 'Notifications, by what became of them.', 'kind');
  const upkeepFiles = counter(
    'upkeep_files',
    'Files of the table that upkeep merged or deleted, by kind of upkeep.',
    'kind',
  );
  const unmet = counter('expectation_failures', 'Rows that did not meet an expectation.', 'expectation');
  const written = counter('sink_rows', 'Rows committed to each sink of a stream with steps.', 'sink');
  const plain = {
    rows: counter('rows', 'Rows committed.'),
    bytes: counter('bytes', 'Size of the files loaded, as stored.'),
    rescuedRows: counter('rescued_rows', 'Rows committed with a rescued value.'),
    batches: counter('batches', 'Batches decided.'),
    schemaChanges: counter('schema_changes', 'Batches that added columns to a table that had some.'),
    cleanupFailures: counter('cleanup_failures', 'Tries of cleanSource that failed.'),
    checkpoints: counter('table_checkpoints', "Checkpoints written in the table's log."),
    upkeepFailures: counter('upkeep_failures', 'Turns of table upkeep that failed.'),
    errors: counter('stream_errors', 'Failures that stopped the stream, for a while or for good.'),
  };
  const latency = new Histogram({
    name: 'longshore_commit_latency_seconds',
    help: "Time from a file's modification time to its commit.",
    labelNames: ['stream'],
    buckets: LATENCY_BUCKETS,
    registers,
  });

  return (spec) => {
    const stream = spec.name;
    for (const { name } of spec.steps.expectations) unmet.labels(stream, name).inc(0);
    for (const { name, takes } of isStaged(spec) ? spec.sinks : [])
      if (takes !== 'retired') written.labels(stream, name).inc(0);
    for (const it of Object.values(plain)) it.inc({ stream }, 0);
    for (const outcome of OUTCOMES) files.inc({ stream, outcome }, 0);
    for (const phase of PHASES) phases.inc({ stream, phase }, 0);
    for (const kind of Object.keys(noEvents())) events.inc({ stream, kind }, 0);
    for (const job of UPKEEP_JOBS) upkeepFiles.labels(stream, job).inc(0);
    latency.zero({ stream });

    return (event) => {
      switch (event.type) {
        case 'batch':
          plain.batches.inc({ stream });
          files.inc({ stream, outcome: 'loaded' }, event.files);
          for (const key of ['rows', 'bytes', 'rescuedRows'] as const) plain[key].inc({ stream }, event[key]);
          for (const [name, rows] of Object.entries(event.steps?.unmet ?? {})) unmet.labels(stream, name).inc(rows);
          for (const [name, rows] of Object.entries(event.steps?.written ?? {})) written.labels(stream, name).inc(rows);
          if (event.newColumns.length > 0 && event.tableVersion !== 0) plain.schemaChanges.inc({ stream });
          break;
        case 'committed':
          for (const ms of event.latencies) latency.observe({ stream }, ms / 1000);
          break;
        case 'fileRejected':
          files.inc({ stream, outcome: event.state });
          break;
        case 'spent':
          phases.inc({ stream, phase: event.phase }, event.ms / 1000);
          break;
        case 'events':
          for (const [kind, number] of Object.entries(event.counts)) events.inc({ stream, kind }, number);
          break;
        case 'cleaned':
          plain.cleanupFailures.inc({ stream }, event.failed);
          break;
        case 'upkeep':
          if (event.job === 'checkpoint') plain.checkpoints.inc({ stream });
          else if (event.job === 'failure') plain.upkeepFailures.inc({ stream });
          else upkeepFiles.labels(stream, event.job).inc(event.files);
          break;
        case 'error':
          plain.errors.inc({ stream });
          break;
      }
    };
  };
}
