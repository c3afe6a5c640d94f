import type { StreamStatus } from '../daemon/status.js';
import { isDatabaseUrl } from '../databases/address.js';
import { count } from '../words.js';
import { megabytes, print } from './text.js';

const COUNTS = [
  'batches',
  'files',
  'bytes',
  'rows',
  'rescuedRows',
  'failedFiles',
  'missingFiles',
  'skippedFiles',
  'changedFiles',
  'cleanedFiles',
  'cleanupFailures',
] as const;

export async function printSummary(streams: StreamStatus[], seconds: number, json = false): Promise<void> {
  if (!json)
    return print(streams.map((it) => `${streams.length > 1 ? `${it.name}: ` : ''}${sentence(it, seconds)}\n`).join(''));
  const totals = Object.fromEntries(COUNTS.map((key) => [key, streams.reduce((sum, stream) => sum + stream[key], 0)]));
  const rejected = streams.map(({ rejectedRows }) => rejectedRows);
  const rejectedRows = rejected.reduce((sum, rows) => (sum === null || rows === null ? null : sum + rows), 0);
  const speed = { seconds: Number(seconds.toFixed(3)), megabytesPerSecond: Number(megabytes(totals.bytes / seconds)) };
  await print(`${JSON.stringify({ ...totals, rejectedRows, ...speed, streams })}\n`);
}

function sentence(stream: StreamStatus, seconds: number): string {
  const others = (['missing', 'skipped', 'changed', 'cleaned'] as const)
    .filter((state) => stream[`${state}Files`] > 0)
    .map((state) => `, ${stream[`${state}Files`]} ${state}`);
  if (stream.cleanupFailures > 0) others.push(`, ${stream.cleanupFailures} not cleaned`);
  const hint = stream.failedFiles > 0 || others.length > 0 ? ' "longshore files" gives the reasons.' : '';
  const [files, failures] = isDatabaseUrl(stream.source)
    ? ['', '']
    : [`${count(stream.files, 'file')} and `, `; ${stream.failedFiles} failed`];
  return (
    `${stream.error === null ? 'Loaded' : 'Stopped by an error after'} ${files}${count(stream.rows, 'row')} ` +
    `(${count(stream.rescuedRows, 'rescued row')}) in ${seconds.toFixed(1)} s, ${megabytes(stream.bytes / seconds)} MB/s` +
    `${failures}${others.join('')}.${hint}` +
    (stream.rejectedRows === 0 ? '' : ` Rejected: ${rejectedText(stream.rejectedRows)}.`)
  );
}

export function rejectedText(rows: number | null): string {
  if (rows === null) return 'unknown, as _longshore_rejected was not read';
  return `${count(rows, 'row')}, in _longshore_rejected with the reasons. In a database, mend the cause, then use "longshore retry"`;
}
