import type { History } from '../checkpoint/history.js';
import { silentSince } from '../storage/silence.js';
import { foldersOf, rejectedAdvice, type StreamSpec } from '../stream/spec.js';
import { count, duration } from '../words.js';

/** The worst first. */
export const HEALTHS = ['failing', 'unknown', 'behind', 'attention', 'ok'] as const;
export type Health = (typeof HEALTHS)[number];

const GRAVITY = {
  error: 'failing',
  silentStore: 'failing',
  noWorkers: 'failing',
  notRead: 'unknown',
  rejectsUnknown: 'unknown',
  backlog: 'behind',
  paused: 'attention',
  quiet: 'attention',
  failedFiles: 'attention',
  changedFiles: 'attention',
  skippedFiles: 'attention',
  rejectedRows: 'attention',
  rescuedJump: 'attention',
  queue: 'attention',
  refusedTables: 'attention',
  refusedConfig: 'attention',
} as const satisfies Record<string, Health>;

export type ReasonCode = keyof typeof GRAVITY;
export const REASON_CODES = Object.keys(GRAVITY) as [ReasonCode, ...ReasonCode[]];

export interface Reason {
  code: ReasonCode;
  health: Health;
  /** It holds names and counts, and nothing from a file or a row, so it may leave the process in an alert. */
  message: string;
  next: string;
  /** An error's own words, which may quote data. */
  detail?: string;
  /** Of the files or rows that it is about. */
  count?: number;
}

/** What is wrong with a template or with the config, and so with no one stream. */
export interface Trouble extends Reason {
  subject: string;
}

export const troubleOf = (
  subject: string,
  code: ReasonCode,
  message: string,
  next: string,
  more?: Partial<Reason>,
): Trouble => ({
  ...{ subject, code, health: GRAVITY[code], message, next },
  ...more,
});

export interface Verdict {
  health: Health;
  /** The worst first. */
  reasons: Reason[];
}

/** What a stream's recent batches show. */
export interface Trend {
  /** While it has a backlog. Null until it has had one. */
  filesPerSecond: number | null;
  /** Set for an hour after far more rows than before had rescued values. */
  rescuedJump: { rescuedRows: number; rows: number; time: number } | null;
  /** When a batch last had rows. */
  lastRowsAt: number | null;
}

/** What a verdict rests on. A daemon and `longshore status` each gather them in their own way. */
export interface Facts extends Trend {
  error: string | null;
  silentStore: { url: string; since: number } | null;
  hasNoWorkers?: boolean;
  /** Why the counts below mean nothing yet. */
  unread: string | null;
  paused: boolean;
  queueError: string | null;
  numFilesOutstanding: number;
  oldestPendingAt: number | null;
  lastArrivalAt: number | null;
  failedFiles: number;
  changedFiles: number;
  filesOfUnknownFormat: number;
  rejectedRows: number | null;
}

const DEFAULT_BEHIND_AFTER = 600_000;
/** With the pause between two looks at a source, this stays well under 45 seconds. */
const SILENCE = 12_000;
const JUMP = { within: 3_600_000, batches: 50, leastRows: 10, leastShare: 0.01, factor: 3 };

/** The one place that says how a stream is doing. */
export function judge(spec: StreamSpec, facts: Facts, now: number): Verdict {
  const reasons: Reason[] = [];
  const add = (code: ReasonCode, message: string, next: string, more?: Partial<Reason>) =>
    reasons.push({ code, health: GRAVITY[code], message, next, ...more });
  const { error, silentStore, unread, queueError, rescuedJump, rejectedRows } = facts;

  if (error !== null)
    add('error', 'The stream is failing.', 'Mend what its error names. It tries again by itself.', { detail: error });
  if (silentStore && error === null) {
    const message = `${silentStore.url} has not answered for ${duration(now - silentStore.since)}.`;
    add('silentStore', message, 'Check the store, and the network to it. The stream goes on once it answers.');
  }
  if (facts.hasNoWorkers)
    add('noWorkers', 'No worker takes its tasks.', 'Start "longshore worker", and check that it reaches Temporal.');
  const isFailing = reasons.length > 0;
  if (unread !== null && !isFailing) add('notRead', unread, 'Let it run, and look again.');
  if (rejectedRows === null && reasons.length === 0)
    add('rejectsUnknown', 'It is not known whether a table has refused rows.', 'Check that it can be reached.');

  const waited = now - (facts.oldestPendingAt ?? now);
  const interval = spec.trigger.kind === 'processingTime' ? spec.trigger.interval : 0;
  if (facts.numFilesOutstanding > 0 && waited > (spec.behindAfter ?? interval + DEFAULT_BEHIND_AFTER)) {
    const seconds = isFailing ? null : catchUpSeconds(spec, facts);
    const estimate =
      seconds === null ? '' : ` At this pace it catches up in about ${duration(1000 * Math.ceil(seconds))}.`;
    const message = `It is ${count(facts.numFilesOutstanding, 'file')} behind, the oldest ${duration(waited)} old.${estimate}`;
    const remedy = interval ? 'raise maxFilesPerTrigger, or shorten processingTime' : 'give it more workers';
    add('backlog', message, facts.paused ? 'Resume it.' : `Check that it runs. If it does, wait, or ${remedy}.`);
  }

  if (facts.paused) add('paused', 'It is paused, and loads nothing.', 'Resume it.');
  // A database has no files, and a copy that keeps old times has arrived all the same.
  const quiet = now - Math.max(facts.lastArrivalAt ?? now, facts.lastRowsAt ?? 0);
  if (spec.expectEvery && unread === null && quiet > spec.expectEvery) {
    const what = foldersOf(spec).length > 0 ? 'file' : 'row';
    const message = `No new ${what} for ${duration(quiet)}, though one is expected every ${duration(spec.expectEvery)}.`;
    add('quiet', message, 'Ask whoever sends the data.');
  }
  const counted = (code: ReasonCode, number: number, noun: string, what: string, next: string) =>
    number > 0 && add(code, `${count(number, noun)} ${what}.`, next, { count: number });
  counted(
    'failedFiles',
    facts.failedFiles,
    'file',
    'failed',
    '"longshore files" gives the reasons. Replace each, or mend the cause and retry.',
  );
  if (spec.allowOverwrites === undefined) {
    const next = 'The table has the earlier rows. Replay to replace them, or set allowOverwrites.';
    counted('changedFiles', facts.changedFiles, 'file', 'changed after loading', next);
  }
  counted(
    ...(['skippedFiles', facts.filesOfUnknownFormat, 'file', 'skipped, as the name tells no format'] as const),
    'Set the format option to load such files, or pathGlobFilter to leave them out.',
  );
  counted(
    ...(['rejectedRows', rejectedRows ?? 0, 'row', 'rejected'] as const),
    `_longshore_rejected has them, with the reasons. ${rejectedAdvice(spec)}`,
  );
  if (rescuedJump && now - rescuedJump.time < JUMP.within) {
    const message = `Rescued values have jumped, to ${count(rescuedJump.rescuedRows, 'row')} of the last ${count(rescuedJump.rows, 'row')}.`;
    add('rescuedJump', message, 'See which columns they are of, or run "longshore alter --suggest".');
  }
  if (queueError !== null) {
    const message = 'The queue cannot be read, so only listing finds new files.';
    add('queue', message, 'Mend what its error names.', { detail: queueError });
  }
  return { health: reasons[0]?.health ?? 'ok', reasons };
}

/** One of the stream's stores that has long left this process without an answer. */
export function silentStoreOf(spec: StreamSpec, now: number): Facts['silentStore'] {
  const places = [
    ...foldersOf(spec).map(({ source }) => source),
    ...spec.sinks.map(({ table }) => table),
    spec.checkpoint,
  ];
  return (
    places.map(({ url }) => ({ url, since: silentSince(url) ?? now })).find(({ since }) => now - since >= SILENCE) ??
    null
  );
}

/** If no more files came. Null where nothing tells the pace. */
export function catchUpSeconds(
  { trigger, batches }: StreamSpec,
  {
    numFilesOutstanding: files,
    filesPerSecond,
    paused,
  }: Pick<Facts, 'numFilesOutstanding' | 'filesPerSecond' | 'paused'>,
): number | null {
  if (files === 0 || paused) return null;
  const loading = filesPerSecond === null ? null : files / filesPerSecond;
  if (trigger.kind !== 'processingTime') return loading;
  return Math.max(loading ?? 0, (Math.ceil(files / batches.maxFilesPerTrigger) * trigger.interval) / 1000);
}

export function trendOf(history: History, now: number): Trend {
  const batches = history.batches({ limit: JUMP.batches });
  const sum = (among: typeof batches, of: (batch: (typeof batches)[number]) => number) =>
    among.reduce((total, it) => total + of(it), 0);
  const busy = batches.filter(({ files, backlog }) => files > 0 && backlog.files > 0);
  // Batches overlap, so each is timed from the one before, unless the stream stood still between them.
  const spent = sum(busy, (it) => Math.max(1, it.decidedAt - Math.max(it.startedAt, it.previous?.decidedAt ?? 0)));
  const filesPerSecond = busy.length > 0 ? (1000 * sum(busy, (it) => it.files)) / spent : null;

  const lastRowsAt = (batches.find(({ rows }) => rows > 0) ?? batches.at(-1))?.decidedAt ?? null;

  const totals = history.totals();
  const recent = batches.filter(({ decidedAt }) => now - decidedAt < JUMP.within);
  const time = recent.find(({ rescuedRows }) => rescuedRows > 0)?.decidedAt ?? 0;
  let [rows, rescuedRows] = [0, 0];
  for (const batch of recent) {
    [rows, rescuedRows] = [rows + batch.rows, rescuedRows + batch.rescuedRows];
    const before = (totals.rescuedRows - rescuedRows) / Math.max(1, totals.rows - rows);
    if (rescuedRows >= JUMP.leastRows && rescuedRows / rows >= Math.max(JUMP.leastShare, JUMP.factor * before))
      return { filesPerSecond, lastRowsAt, rescuedJump: { rescuedRows, rows, time } };
  }
  return { filesPerSecond, lastRowsAt, rescuedJump: null };
}
