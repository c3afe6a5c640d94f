import { FILE_STATES, type FileStatus } from '../checkpoint/file-statuses.js';
import { ConfigError } from '../errors.js';
import { openStore } from '../storage/open.js';
import { fileStatuses } from '../stream/inspect.js';
import type { RejectedTotals } from '../stream/rejections.js';
import { canReject, foldersOf } from '../stream/spec.js';
import { streamsOf, type Target } from './targets.js';
import { flatMapAsync, printJsonArray, printTable, warn } from './text.js';

type Row = FileStatus & Partial<RejectedTotals> & { stream: string };

export async function files(flags: Target & { state?: string }): Promise<void> {
  if (flags.state !== undefined && !FILE_STATES.some((state) => state === flags.state)) {
    throw new ConfigError(`--state: must be one of ${FILE_STATES.join(', ')}.`);
  }
  const specs = await streamsOf(flags);
  const statuses = (async function* (): AsyncIterable<Row> {
    for (const spec of specs) {
      if (foldersOf(spec).length === 0)
        warn(`${spec.name} reads a database, so it has no files. "longshore status" shows how far it is.`);
      for await (const status of fileStatuses(spec, openStore, warn)) {
        if ((flags.state ?? status.state) === status.state) yield { stream: spec.name, ...status };
      }
    }
  })();

  if (flags.json) {
    return printJsonArray(flatMapAsync(statuses, (it) => [JSON.stringify({ ...it, modified: new Date(it.modified) })]));
  }
  const first = specs.length > 1 ? 0 : 1;
  const ifRejects = <Cell>(cell: Cell) => (specs.some(canReject) ? [cell] : []);
  const rejected = ({ rejectedRows, rows }: Row) =>
    rows === null ? '' : rejectedRows === null ? 'unknown' : rejectedRows;
  const cells = (it: Row) =>
    [it.stream, it.path, it.state, it.rows, it.rescuedRows, ...ifRejects(rejected(it)), it.batchId, it.reason].map(
      (cell) => String(cell ?? ''),
    );
  const header = ['stream', 'path', 'state', 'rows', 'rescued', ...ifRejects('rejected'), 'batch', 'reason'];
  await printTable(
    header.slice(first),
    flatMapAsync(statuses, (it) => [cells(it).slice(first)]),
  );
}
