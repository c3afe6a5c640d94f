import type { StreamStatus } from '../daemon/status.js';
import { isDatabaseUrl } from '../databases/address.js';
import { clauseOf, messageOf } from '../errors.js';
import type { StreamEvent, UpkeepReport } from '../events.js';
import { count } from '../words.js';
import { megabytes } from './text.js';

/** Shows on stderr what is going on. */
export interface Reporter {
  info(message: string, fields?: object): void;
  /** Of trouble that is no stream's. */
  warn(message: string): void;
  event(stream: StreamStatus, event: StreamEvent): void;
  close(): void;
}

export interface Line {
  level: 'info' | 'warn' | 'error';
  text: string;
}

const COLUMNS_NAMED = 12;

/** An event in words, or undefined if it is not worth a line. */
export function describeEvent(stream: StreamStatus, event: StreamEvent): Line | undefined {
  switch (event.type) {
    case 'started':
      return { level: 'info', text: `Loading ${stream.source} into ${stream.table}` };
    case 'role':
      if (event.role === 'leader') return { level: 'info', text: 'This replica leads the stream.' };
      return event.leader === null ? undefined : { level: 'info', text: `Following ${event.leader}, which leads.` };
    case 'paused':
      return event.paused
        ? { level: 'warn', text: 'The stream is paused, and loads nothing until "longshore resume".' }
        : { level: 'info', text: 'The stream is resumed.' };
    case 'batch': {
      const { batchId, files, rows, rescuedRows, rejectedRows, newColumns } = event;
      const more = newColumns.length > COLUMNS_NAMED ? ` and ${newColumns.length - COLUMNS_NAMED} more` : '';
      const columns =
        newColumns.length > 0 ? `; new columns: ${newColumns.slice(0, COLUMNS_NAMED).join(', ')}${more}` : '';
      return {
        level: 'info',
        text: `Batch ${batchId}: ${isDatabaseUrl(stream.source) ? '' : `${count(files, 'file')}, `}${count(rows, 'row')}, ${rescuedRows} rescued${rejectedRows ? `, ${rejectedRows} rejected` : ''}${columns}`,
      };
    }
    case 'fileRejected':
      return {
        level: event.state === 'failed' ? 'error' : 'warn',
        text: `${event.path} is ${event.state}. ${event.reason}`,
      };
    case 'warning':
      return { level: 'warn', text: event.path === undefined ? event.message : `${event.path}: ${event.message}` };
    case 'listed':
      return event.missed > 0
        ? { level: 'warn', text: `Listing found ${count(event.missed, 'file')} that no event had named.` }
        : undefined;
    case 'silence':
      if (event.store === null) return { level: 'info', text: 'The store answers again.' };
      return { level: 'error', text: `${event.store.url} does not answer. The stream waits for it.` };
    case 'health':
      return {
        level: event.health === 'ok' ? 'info' : 'warn',
        text: [`Health: ${event.health}.`, ...event.reasons].join(' '),
      };
    case 'events':
      return event.counts.unreadable > 0
        ? { level: 'warn', text: `Dropped ${count(event.counts.unreadable, 'unreadable event')}.` }
        : undefined;
    case 'queue':
      if (event.error === undefined) return { level: 'info', text: 'The queue answers again.' };
      return {
        level: 'error',
        text: `${clauseOf(event.error)}. Until the queue works, only listing finds new files.`,
      };
    case 'cleaned':
      if (event.failed > 0)
        return { level: 'error', text: `${count(event.failed, 'file')} not cleaned. ${event.reason}` };
      return { level: 'info', text: `cleanSource removed ${count(event.removed, 'file')} from the source.` };
    case 'upkeep': {
      const text = describeUpkeep(event);
      return text === undefined ? undefined : { level: 'info', text };
    }
    case 'error': {
      const retry = event.retryInMs === undefined ? '' : ` (trying again in ${event.retryInMs / 1000} s)`;
      return { level: 'error', text: messageOf(event.error) + retry };
    }
    default:
      return undefined;
  }
}

function describeUpkeep(report: UpkeepReport): string | undefined {
  switch (report.job) {
    case 'checkpoint':
      return `Wrote the table's checkpoint of version ${report.version}.`;
    case 'logCleanup':
      return `Deleted ${count(report.files, 'expired file')} from the table's log.`;
    case 'compaction':
      return `Compacted ${count(report.files, 'file')} into ${report.into} (${megabytes(report.bytes)} MB).`;
    case 'vacuum':
      return `Vacuum deleted ${count(report.files, 'file')} (${megabytes(report.bytes)} MB).`;
    case 'failure':
      return undefined;
  }
}
