import type { TablePosition } from '../checkpoint/receipt.js';
import type { SinkState } from '../sinks/sink.js';

const IF_LOST =
  'If the checkpoint is gone for good, "longshore recover" rebuilds it from the files that the rows name.';

export interface Mismatch {
  message: string;
  /** `--accept-table` gets past it. */
  acceptable: boolean;
}

export interface Places {
  table: string;
  checkpoint: string;
  name: string;
}

/** Why `table` is not the table that receipt `last` has `seen`, if it is not. `marker` is the batch that it must hold. */
export function tableMismatch(
  last: number,
  seen: TablePosition,
  marker: number,
  table: SinkState,
  places: Places,
): Mismatch | undefined {
  if ((seen.id !== null || table.marker < marker) && (seen.id === 'folder') !== (table.id === 'folder')) {
    const message =
      `The stream has written ${seen.id === 'folder' ? 'plain files' : 'a table'} to ${places.table}, and sink.format now ` +
      'says otherwise. Give the sink.format that it had, or run once with --accept-table to go on with new files only.';
    return { message, acceptable: true };
  }
  if ((seen.id === null || table.marker < 0) && table.hasNamesake) return lostCheckpoint(places);
  if (table.marker > last) {
    const message =
      `The table ${places.table} holds batch ${table.marker} of this stream, but the checkpoint ${places.checkpoint} ` +
      `ends at ${last}, so going on would load files twice. Restore the newest checkpoint. ${IF_LOST}`;
    return { message, acceptable: false };
  }
  if (table.id === null && (seen.id !== null || marker >= 0)) return changedTable('was deleted', places);
  if (seen.id !== null && table.id !== seen.id) return changedTable('was replaced by another', places);
  if (table.version < seen.version)
    return changedTable(`was rolled back from version ${seen.version} to ${table.version}`, places);
  if (table.marker < marker)
    return changedTable(`was rolled back or replaced, and no longer holds batch ${marker}`, places);
  if (table.restoredAt > seen.version)
    return changedTable(`was restored to an earlier version (in version ${table.restoredAt})`, places);
  return undefined;
}

export function changedTable(how: string, { table, checkpoint }: Places): Mismatch {
  const message =
    `The table ${table} ${how}, so it may lack rows that the checkpoint counts as loaded. ` +
    `To load again all that is still in the source, give the stream a new table and a new checkpoint in place of ${checkpoint}. ` +
    'To go on without those rows, with new files only, run once with --accept-table.';
  return { message, acceptable: true };
}

export function unknownSink(name: string, stream: string): Mismatch {
  const message =
    `The last batch of the stream "${stream}" has rows for its sink "${name}", which may not have them yet. ` +
    `Use the config file that has this sink. If it was removed on purpose, run once with "${name}: none" among the sinks, or with --accept-table.`;
  return { message, acceptable: true };
}

export function lostCheckpoint(places: Places): Mismatch {
  const message =
    `The table ${places.table} holds rows from a stream named "${places.name}", but ${places.checkpoint} is not that ` +
    `stream's checkpoint, so its files would load twice. Restore the checkpoint, or correct checkpointLocation. A stream of other files needs another name (--name). ${IF_LOST}`;
  return { message, acceptable: false };
}
