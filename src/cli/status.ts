import { type Overview, overview } from '../engine/overview.js';
import { Exit } from './exit.js';
import { forEachStream, type Target, warn } from './targets.js';
import { ago, count, megabytes } from './text.js';

const HEADLINES = {
  new: 'Not run yet',
  paused: 'Paused',
  behind: 'Behind',
  caughtUp: 'Caught up',
  unknown: 'The source cannot be listed',
};

export function status(target: Target): Promise<number> {
  return forEachStream(target, {
    run: (inspection) => overview(inspection, warn),
    describe,
    exitStatus: ({ error }) => (error === null ? Exit.done : Exit.failure),
  });
}

function describe({ lastBatch: last, totals, ...it }: Overview): string[] {
  const waiting = `${count(it.numFilesOutstanding, 'file')}, ${megabytes(it.numBytesOutstanding)} MB`;
  const facts = {
    source: it.source,
    table: it.table,
    error: it.error,
    pending: it.numFilesOutstanding > 0 ? `${waiting}, the oldest from ${ago(it.oldestPendingAgeSeconds)}` : null,
    'last arrival': it.lastArrivalAgeSeconds === null ? null : ago(it.lastArrivalAgeSeconds),
    'last batch':
      last &&
      `${last.batchId}, ${ago((Date.now() - last.decidedAt) / 1000)}: ${count(last.files, 'file')}, ${count(last.rows, 'row')}`,
    loaded: `${count(totals.files, 'file')}, ${count(totals.rows, 'row')}, ${count(totals.rescuedRows, 'rescued row')}`,
    'other files':
      it.error === null ? `${it.failedFiles} failed, ${it.changedFiles} changed, ${it.skippedFiles} skipped` : null,
  };
  const lines = Object.entries(facts).flatMap(([name, fact]) => (fact === null ? [] : `  ${name.padEnd(13)} ${fact}`));
  return [HEADLINES[it.state], ...lines];
}
