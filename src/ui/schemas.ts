import { read, type Stream } from './api.js';
import { h, type View } from './dom.js';
import { fileLink } from './files.js';
import { moment, plural } from './format.js';
import type { Place } from './place.js';
import { badge, code, empty, pager, soft } from './widgets.js';

export async function schemaTab(stream: Stream, place: Place): Promise<View> {
  const { schemas, nextCursor } = await read(stream.name, 'schemas', { limit: 20, cursor: place.cursor });
  if (schemas.length === 0) return empty('No schema yet. It comes with the first rows.');
  const origin = (file: string) => [soft(' from '), fileLink(stream, file)];
  const entries = schemas.map(({ version, batchId, time, added, schema }) =>
    h(
      'li',
      { key: version },
      h('p', {}, h('strong', {}, `Version ${version}`), soft(` · ${moment(time)} · batch ${batchId}`)),
      version === 1
        ? h('p', {}, `The first schema, with ${plural(added.length, 'column')}.`)
        : added.map(({ column, type, file }) =>
            h('p', {}, badge('added', 'accent'), ' ', code(`${column} ${type}`), file !== null && origin(file)),
          ),
      h('details', { open: version === 1 }, h('summary', {}, 'All columns'), code(schema)),
    ),
  );
  return [h('ol', { class: 'timeline', 'aria-label': 'Schema versions' }, entries), pager(place, nextCursor)];
}
