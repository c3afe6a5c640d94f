import type { Long, Metadata, PartitionSpec, Schema, Snapshot } from './metadata.js';
import { currentSnapshot, numberProperty } from './metadata.js';

/** A change to a table's metadata, as a REST catalog takes it. */
export type Update =
  | { action: 'add-schema'; schema: Schema; 'last-column-id': number }
  | { action: 'set-current-schema'; 'schema-id': number }
  | { action: 'add-spec'; spec: PartitionSpec }
  | { action: 'set-default-spec'; 'spec-id': number }
  | { action: 'add-snapshot'; snapshot: Snapshot }
  | ({ action: 'set-snapshot-ref'; 'ref-name': 'main' } & Metadata['refs'][string])
  | { action: 'remove-snapshots'; 'snapshot-ids': Long[] }
  | { action: 'set-properties'; updates: Record<string, string> };

/** Stands for the id of the schema or the spec that the same commit has added. */
export const LAST_ADDED = -1;

/** What a catalog makes of a table. No I/O. */
export const updated = (metadata: Metadata, updates: Update[]): Metadata => updates.reduce(apply, metadata);

function apply(it: Metadata, update: Update): Metadata {
  switch (update.action) {
    case 'add-schema':
      return { ...it, schemas: [...it.schemas, update.schema], 'last-column-id': update['last-column-id'] };
    case 'set-current-schema': {
      const id = update['schema-id'];
      return { ...it, 'current-schema-id': id === LAST_ADDED ? it.schemas[it.schemas.length - 1]['schema-id'] : id };
    }
    case 'add-spec': {
      const last = Math.max(it['last-partition-id'] ?? 999, ...update.spec.fields.map((field) => field['field-id']));
      return { ...it, 'partition-specs': [...it['partition-specs'], update.spec], 'last-partition-id': last };
    }
    case 'set-default-spec':
      return { ...it, 'default-spec-id': it['partition-specs'][it['partition-specs'].length - 1]['spec-id'] };
    case 'add-snapshot': {
      const { 'sequence-number': sequence, 'timestamp-ms': time } = update.snapshot;
      return {
        ...it,
        snapshots: [...it.snapshots, update.snapshot],
        'last-sequence-number': sequence,
        'last-updated-ms': time,
      };
    }
    case 'set-snapshot-ref': {
      const { action, 'ref-name': name, ...ref } = update;
      const entry = { 'snapshot-id': ref['snapshot-id'], 'timestamp-ms': it['last-updated-ms'] };
      return {
        ...it,
        refs: { ...it.refs, [name]: ref },
        'current-snapshot-id': ref['snapshot-id'],
        'snapshot-log': [...it['snapshot-log'], entry],
      };
    }
    case 'remove-snapshots': {
      const ids = new Set(update['snapshot-ids']);
      const stays = (one: { 'snapshot-id': Long }) => !ids.has(one['snapshot-id']);
      // A gap in the log would send time travel to a snapshot that was not current at the time.
      const log = it['snapshot-log'];
      return {
        ...it,
        snapshots: it.snapshots.filter(stays),
        'snapshot-log': log.slice(log.findLastIndex((entry) => !stays(entry)) + 1),
        statistics: it.statistics.filter(stays),
        'partition-statistics': it['partition-statistics'].filter(stays),
      };
    }
    case 'set-properties':
      return { ...it, properties: { ...it.properties, ...update.updates } };
  }
}

/** What must still hold for updates that were made for `base`. No requirement guards properties, so that on the branch does. */
export function requirementsOf(base: Metadata, updates: Update[]): object[] {
  const has = (action: Update['action']) => updates.some((it) => it.action === action);
  return [
    { type: 'assert-table-uuid', uuid: base['table-uuid'] },
    { type: 'assert-ref-snapshot-id', ref: 'main', 'snapshot-id': currentSnapshot(base)?.['snapshot-id'] ?? null },
    { type: 'assert-current-schema-id', 'current-schema-id': base['current-schema-id'] },
    { type: 'assert-default-spec-id', 'default-spec-id': base['default-spec-id'] },
    ...(has('add-schema')
      ? [{ type: 'assert-last-assigned-field-id', 'last-assigned-field-id': base['last-column-id'] }]
      : []),
  ];
}

export const DELETES_OLD_VERSIONS = 'write.metadata.delete-after-commit.enabled';

/** How many earlier metadata files a table names. A reader that lists them while they are deleted needs two to be left. */
export const versionsKept = (it: Metadata) =>
  Math.max(2, numberProperty(it, 'write.metadata.previous-versions-max') ?? 100);

/** The next metadata file's content, for a catalog that leaves the writing of it to its clients. `file` is that of `base`. */
export function nextMetadata(base: Metadata, file: string | undefined, updates: Update[]): Metadata {
  const next = updated(base, updates);
  const entries = file === undefined ? [] : [{ 'metadata-file': file, 'timestamp-ms': base['last-updated-ms'] }];
  return { ...next, 'metadata-log': [...base['metadata-log'], ...entries].slice(-versionsKept(next)) };
}
