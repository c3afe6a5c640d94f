import { type Batch, read, type Stream } from './api.js';
import type { View } from './dom.js';
import { duration, LAKE_FORMATS, moment, plural, size, whole } from './format.js';
import type { Place } from './place.js';
import { endOf } from './trends.js';
import { badge, type Column, empty, link, pager, table } from './widgets.js';

const COLUMNS: Column<Batch>[] = [
  ['Batch', (it) => String(it.batchId)],
  ['Ended', (it) => moment(endOf(it))],
  ['Files', (it) => link({ stream: it.name, tab: 'files', batch: String(it.batchId) }, whole(it.numFiles)), 'number'],
  ['Rows', (it) => whole(it.numInputRows), 'number'],
  ['Size', (it) => size(it.numBytes), 'number'],
  ['Took', (it) => duration(it.batchDuration), 'number'],
  ['Latency', (it) => (it.latencyMs === null ? '–' : duration(it.latencyMs)), 'number'],
  ['Table version', (it) => String(it.tableVersion ?? '–'), 'number'],
  [
    'Notes',
    (it) => [
      it.numFailedFiles > 0 && badge(`${plural(it.numFailedFiles, 'file')} failed`, 'bad'),
      it.newColumns.length > 0 && badge(plural(it.newColumns.length, 'new column'), 'accent'),
      it.numRescuedRows > 0 && badge(`${plural(it.numRescuedRows, 'row')} rescued`, 'warn'),
      Object.entries(it.steps?.unmet ?? {}).map(
        ([name, rows]) => rows > 0 && badge(`${name}: ${whole(rows)} unmet`, 'warn'),
      ),
    ],
    'prose',
  ],
];

const OF_FILES = ['Files', 'Size', 'Latency'];

export async function batchesTab({ name, sourceType, sinks }: Stream, place: Place): Promise<View> {
  const { batches, nextCursor } = await read(name, 'batches', { limit: 15, cursor: place.cursor });
  const hasFiles = sourceType === 'files';
  if (batches.length === 0)
    return empty(`No batch yet.${hasFiles ? ' If files have landed, the Files tab says what holds them back.' : ''}`);
  const columns = COLUMNS.filter(([title]) =>
    title === 'Table version' ? LAKE_FORMATS.includes(sinks[0].format) : hasFiles || !OF_FILES.includes(title),
  );
  return [table('Batches', columns, batches, (it) => String(it.batchId)), pager(place, nextCursor)];
}
