import type { BatchEntry } from '../checkpoint/history.js';
import { allowedPause, BUSY_LOOK, IDLE_LOOK, MONTH, PRICES, quietPause } from '../sources/files/listing/pace.js';
import { SMALL_PAGES, TIMED_LOOK } from '../sources/files/listing/rhythm.js';
import type { FolderSpec } from '../sources/files/options.js';
import { isLocal, isSftp, type Location } from '../storage/location.js';
import type { StreamSpec } from '../stream/spec.js';
import { foldersOf, isStaged, needsOrder } from '../stream/spec.js';
import { BILLED_FOLLOW_INTERVAL } from '../stream/steering.js';

const FILES_A_PAGE = 1000;
const RECENT = 86_400_000;
/** A queue is asked this often while it is empty, and each message is received, looked up and deleted. */
const [LONG_POLL, REQUESTS_A_MESSAGE] = [20_000, 3];
/** For each batch, with its share of the upkeep. */
const CHECKPOINT = { writes: 1.1, reads: 4 };
const SINK = { writes: 2.3, reads: 5 };
/** After it has found a file, a stream looks about this many times before it is back at its idle pace. */
const LOOKS_A_BATCH = 6;
const WORTH_A_QUEUE = 3;

/** The requests of 30 days, if the stream runs all the time at its recent rate. */
export interface Bill {
  lists: number;
  writes: number;
  reads: number;
  /** At S3's prices. */
  dollars: number;
  /** Only where they would save a few dollars. */
  dollarsWithNotifications: number | null;
}

/** `files` is how many the sources hold, and `batches` are the latest. Null if the stream uses no object store. */
export function estimateBill(spec: StreamSpec, files: number, batches: BatchEntry[]): Bill | null {
  const isBilled = (location: Location | undefined) =>
    location !== undefined && !isLocal(location.url) && !isSftp(location.url);
  const folders = foldersOf(spec).filter(({ source }) => isBilled(source));
  const sinks = spec.sinks.filter(({ takes, table }) => takes === 'result' && isBilled(table)).length;
  const checkpoints = Number(isBilled(spec.checkpoint));
  if (folders.length + sinks + checkpoints === 0) return null;

  const rate = monthlyRate(batches);
  const pages = Math.max(1, Math.ceil(files / foldersOf(spec).length / FILES_A_PAGE));
  const staging = checkpoints * Number(isStaged(spec));
  const writes = rate.batches * (checkpoints * CHECKPOINT.writes + sinks * SINK.writes + staging);
  const reads =
    rate.batches * (checkpoints * CHECKPOINT.reads + sinks * SINK.reads + staging) +
    (folders.length > 0 ? rate.files : 0) +
    (checkpoints * 2 * MONTH) / BILLED_FOLLOW_INTERVAL;
  const billOf = (isNotified: (folder: FolderSpec) => boolean) => {
    const notified = folders.filter(isNotified).length;
    const lists = folders.reduce(
      (sum, it) =>
        sum +
        (isNotified(it) ? (pages * MONTH) / it.notifications.backfillInterval : listsOf(spec, it, pages, rate.batches)),
      0,
    );
    const messages = notified > 0 ? (notified * MONTH) / LONG_POLL + REQUESTS_A_MESSAGE * rate.files : 0;
    const dollars = lists * PRICES.list + writes * PRICES.write + reads * PRICES.read + messages * PRICES.queue;
    return { lists: Math.round(lists), dollars: Number(dollars.toFixed(2)) };
  };
  const [now, notified] = [billOf(({ notifications }) => notifications.useNotifications), billOf(() => true)];
  const dollarsWithNotifications = now.dollars - notified.dollars >= WORTH_A_QUEUE ? notified.dollars : null;
  return { ...now, writes: Math.round(writes), reads: Math.round(reads), dollarsWithNotifications };
}

export function describeBill({ lists, writes, reads, dollars, dollarsWithNotifications: less }: Bill): string {
  const about = (count: number) => Number(count.toPrecision(2)).toLocaleString('en-US');
  return (
    `about $${dollars.toFixed(2)} a month at S3's prices, if it runs all the time: ` +
    `${about(lists)} lists, ${about(writes)} writes, ${about(reads)} reads` +
    (less === null ? '' : `. With useNotifications it would be about $${less.toFixed(2)}`)
  );
}

/** Batches with a backlog behind them are left out, as a first load says nothing of the months to come. */
function monthlyRate(batches: BatchEntry[]): { batches: number; files: number } {
  const since = Date.now() - RECENT;
  const [oldest, ...recent] = batches.filter((it) => it.decidedAt > since && it.backlog.files === 0).reverse();
  const scale = oldest ? MONTH / Math.max(Date.now() - oldest.decidedAt, 60_000) : 0;
  return { batches: recent.length * scale, files: recent.reduce((sum, { files }) => sum + files, 0) * scale };
}

function listsOf(spec: StreamSpec, { discovery }: FolderSpec, pages: number, batches: number): number {
  const { trigger } = spec;
  const isTimed = trigger.kind === 'processingTime';
  const looks = isTimed
    ? MONTH / Math.min(trigger.interval, TIMED_LOOK)
    : Math.min(MONTH / IDLE_LOOK + LOOKS_A_BATCH * batches, MONTH / BUSY_LOOK);
  if (pages <= SMALL_PAGES) return looks;
  const allowed = Math.min(looks, MONTH / allowedPause(pages, discovery.listingBudget));
  if (needsOrder(spec)) return pages * allowed;
  if (isTimed) return pages * allowed + looks - allowed;
  return looks + (pages * MONTH) / quietPause(pages, discovery.listingBudget);
}
