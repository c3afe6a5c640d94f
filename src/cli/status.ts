import { within } from '../concurrency.js';
import { type Health, silentStoreOf } from '../daemon/health.js';
import { isDatabaseUrl } from '../databases/address.js';
import { describeBill } from '../operations/bill.js';
import { type Overview, overview } from '../operations/overview.js';
import type { StreamSpec } from '../stream/spec.js';
import { count } from '../words.js';
import { Exit } from './exit.js';
import { rejectedText } from './summary.js';
import { forEachStream, type Target } from './targets.js';
import { ago, megabytes, warn } from './text.js';

const HEADLINES = {
  new: 'Not run yet',
  paused: 'Paused',
  behind: 'Behind',
  waiting: 'Files wait for a batch',
  caughtUp: 'Caught up',
  read: 'Read as of its last batch',
  unknown: 'The source cannot be listed',
};

const CHECK: Record<Health, number> = {
  ok: Exit.done,
  failing: Exit.failure,
  unknown: Exit.failure,
  behind: Exit.filesFailed,
  attention: Exit.filesFailed,
};

const [LOOK, LINGERING] = [500, 1000];

/** The store's own timeouts would take minutes to come to the verdict that the daemon has in seconds. */
async function unlessSilent<T>(spec: StreamSpec, work: Promise<T>, onGivenUp: () => void): Promise<T> {
  const ended = work.then(() => true);
  while (!(await within(LOOK, ended, () => false))) {
    const silent = silentStoreOf(spec, Date.now());
    if (!silent) continue;
    onGivenUp();
    throw new Error(`${silent.url} does not answer. Check the store, and the network to it.`);
  }
  return work;
}

export async function status(target: Target & { check?: boolean }): Promise<number> {
  let [hasGivenUp, leavesOut] = [false, false];
  const exit = await forEachStream(target, {
    limit: (spec, work) =>
      unlessSilent(spec, work, () => {
        hasGivenUp = true;
      }),
    onLeftOut(message) {
      warn(message);
      leavesOut = true;
    },
    run: (inspection) => overview(inspection, warn),
    describe,
    exitStatus: ({ error, health }) => (target.check ? CHECK[health] : error === null ? Exit.done : Exit.failure),
    unopened: { health: 'failing' },
  });
  // Requests that were given up on would keep the process.
  if (hasGivenUp) setTimeout(() => process.stdout.write('', () => process.exit(exit)), LINGERING).unref();
  return exit === Exit.done && target.check && leavesOut ? Exit.filesFailed : exit;
}

function describe({ lastBatch: last, totals, ...it }: Overview): string[] {
  const waiting = `${count(it.numFilesOutstanding, 'file')}, ${megabytes(it.numBytesOutstanding)} MB`;
  const files = (number: number) => (isDatabaseUrl(it.source) ? '' : `${count(number, 'file')}, `);
  const facts = {
    source: it.source,
    table: it.table,
    error: it.error,
    'read up to': it.position ? `${it.position.column} = ${it.position.upTo}` : null,
    'held back': it.position?.heldBy ?? null,
    pending: it.numFilesOutstanding > 0 ? `${waiting}, the oldest from ${ago(it.oldestPendingAgeSeconds)}` : null,
    'last arrival': it.lastArrivalAgeSeconds === null ? null : ago(it.lastArrivalAgeSeconds),
    'last batch':
      last &&
      `${last.batchId}, ${ago((Date.now() - last.decidedAt) / 1000)}: ${files(last.files)}${count(last.rows, 'row')}`,
    loaded: `${files(totals.files)}${count(totals.rows, 'row')}, ${count(totals.rescuedRows, 'rescued row')}`,
    rejected: it.rejectedRows === 0 ? null : rejectedText(it.rejectedRows),
    'let go': it.droppedRows ? `${count(it.droppedRows, 'rejected row')}, deleted from _longshore_rejected` : null,
    'other files':
      it.error === null && !isDatabaseUrl(it.source)
        ? `${it.failedFiles} failed, ${it.changedFiles} changed, ${it.skippedFiles} skipped`
        : null,
    requests: it.bill && describeBill(it.bill),
  };
  const lines = Object.entries(facts).flatMap(([name, fact]) => (fact === null ? [] : `  ${name.padEnd(13)} ${fact}`));
  const reasons = it.reasons.map(({ message, detail, next }) =>
    ['    -', message, detail === it.error ? '' : detail, next].filter(Boolean).join(' '),
  );
  return [HEADLINES[it.state], `  health        ${it.health}`, ...reasons, ...lines];
}
