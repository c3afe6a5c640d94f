import { actionButton } from './actions.js';
import { type FileRow, read, type Stream } from './api.js';
import { h, type View } from './dom.js';
import { LAKE_FORMATS, moment, plural, size } from './format.js';
import { type Place, setting } from './place.js';
import { badge, type Column, choice, code, empty, link, pager, searchBox, soft, type Tone, table } from './widgets.js';

const PAGE = 50;
const FLAGS = ['rescued', 'changed'];

const TONES: Record<FileRow['state'], Tone | undefined> = {
  pending: 'accent',
  loaded: 'good',
  failed: 'bad',
  missing: 'warn',
  skipped: undefined,
};

function story({ state, rows, rescued_rows, batch_id, table_version, reason }: FileRow, hasVersions: boolean): string {
  if (state !== 'loaded') return reason ?? '';
  const rescued = rescued_rows ? ` (${rescued_rows} rescued)` : '';
  const version = table_version === null || !hasVersions ? '' : `, table version ${table_version}`;
  return `${plural(rows ?? 0, 'row')}${rescued} in batch ${batch_id}${version}. ${reason ?? ''}`;
}

function remedy(stream: string, { path, state, changed, rejected_rows }: FileRow): View {
  if (state === 'failed' || rejected_rows) return actionButton('Retry', stream, 'retry', path);
  return state === 'loaded' && changed && actionButton('Replay', stream, 'replay', path);
}

function fileTable({ name, sinks, lastListedAt }: Stream, files: FileRow[]): View {
  const columns: Column<FileRow>[] = [
    ['Path', (it) => code(it.path), 'prose'],
    [
      'State',
      (it) => [
        badge(it.state, TONES[it.state]),
        it.state === 'failed' && !it.seen && lastListedAt !== null && badge('no longer in the source'),
        it.changed && badge('changed', 'warn'),
        Boolean(it.rejected_rows) && badge('rejected rows', 'bad'),
      ],
    ],
    ['What happened', (it) => story(it, LAKE_FORMATS.includes(sinks[0].format)), 'prose'],
    ['Arrived', (it) => moment(it.create_time)],
    ['Size', (it) => size(it.size), 'number'],
  ];
  if (files.some((it) => remedy(name, it))) columns.push(['Action', (it) => remedy(name, it), 'number']);
  return table('Files', columns, files, (it) => it.path);
}

/** `file` is a path below a source, or the whole location, as rescued values name it. */
export function fileLink({ name, sources }: Stream, file: string): View {
  const [first] = sources.map(({ location }) => location.replace(/[^/]*[*?[{].*/, ''));
  return link(
    { stream: name, tab: 'files', path: file },
    code(file.startsWith(first) ? file.slice(first.length) : file),
  );
}

export async function filesTab(stream: Stream, place: Place): Promise<View> {
  const { search = '', path = '', state = '', only = '', batch = '', cursor } = place;
  const filters = { search, path, state, batch, ...(FLAGS.includes(only) && { [only]: 'true' }) };
  const { files, nextCursor } = await read(stream.name, 'files', { ...filters, cursor, limit: PAGE });
  const isFiltered = Object.values(filters).some(Boolean);
  return [
    h(
      'search',
      { class: 'row' },
      searchBox('Search by path', path || search),
      choice('State', 'state', state, 'any state', Object.keys(TONES)),
      choice('Only', 'only', only, 'any file', FLAGS),
      h('input', {
        type: 'number',
        min: 0,
        placeholder: 'Batch',
        'aria-label': 'Batch',
        value: batch,
        oninput: setting('batch'),
      }),
    ),
    files.length > 0
      ? fileTable(stream, files)
      : empty(`No file ${isFiltered ? 'matches' : 'has been seen'}. If one has just landed, press List now.`),
    pager(place, nextCursor),
  ];
}

export async function failedTab(stream: Stream, place: Place): Promise<View> {
  const { name } = stream;
  const { files, nextCursor } = await read(name, 'files', { state: 'failed', cursor: place.cursor, limit: PAGE });
  if (files.length === 0) return [empty('No failed files.'), pager(place, null)];
  return [
    h(
      'div',
      { class: 'row spread' },
      soft('These added no rows. A replaced file loads by itself; after mending anything else, retry.'),
      actionButton('Retry all', name, 'retry'),
    ),
    fileTable(stream, files),
    pager(place, nextCursor),
  ];
}
