import { createHash, randomUUID } from 'node:crypto';
import { mapConcurrently } from '../../concurrency.js';
import type { Part } from '../../loading/task.js';
import type { DataType } from '../../schema/data-type.js';
import { groupedBy } from '../../schema/names.js';
import type { Contents, Listed } from './contents.js';
import { isLive } from './contents.js';
import type { ContentFile, Entry, Manifest, PartitionField } from './manifest.js';
import { Content, partitionFields, Status, writeList, writeManifest } from './manifest.js';
import type { Metadata, Snapshot } from './metadata.js';
import { currentSnapshot, flagProperty, numberProperty, specOf } from './metadata.js';
import type { PartStats } from './parts.js';
import { listKey, manifestKey, pathOf } from './paths.js';
import type { Node } from './schema.js';
import { nodesOf, storedFields } from './schema.js';
import { signatureOf } from './transforms.js';
import { fromBytes, toBytes } from './values.js';

/** Each commit writes the whole list of manifests, so it is kept shorter than Java's 100. */
const MANIFESTS_TO_MERGE = 30;
const MANIFEST_SIZE = 8 << 20;
/** A manifest is merged only into one with this many times its entries, so that each entry is copied a few times in all. */
const GROWTH = 4;

export interface Draft {
  operation: 'append' | 'replace' | 'overwrite' | 'delete';
  summary: Record<string, string>;
  adds: Part[];
  /** Data files and delete files. */
  removes: Listed[];
  /** No manifest may keep the bounds of files that were removed before. */
  scrubs?: boolean;
  /** The columns that this commit promotes to a type of eight bytes, by their ids. */
  promoted: Map<number, DataType>;
}

/** A snapshot to follow the table's current one, and the files that it needs, by their keys. It writes nothing. */
export async function nextSnapshot(metadata: Metadata, contents: Contents, draft: Draft) {
  const parent = currentSnapshot(metadata);
  const sequence = metadata['last-sequence-number'] + 1;
  // Below 2^53, so that readers in JavaScript get it right too.
  const id = Number.parseInt(createHash('sha256').update(randomUUID()).digest('hex').slice(0, 13), 16) + 1;
  const files = new Map<string, Buffer>();

  function manifestOf(
    entries: Entry[],
    { partition_spec_id, content }: Pick<Manifest, 'partition_spec_id' | 'content'>,
  ): Manifest {
    const key = manifestKey(metadata, sequence);
    const place = {
      manifest_path: pathOf(metadata, key),
      partition_spec_id,
      content,
      sequence_number: sequence,
      added_snapshot_id: id,
    };
    const { bytes, manifest } = writeManifest(entries, place, metadata);
    files.set(key, bytes);
    return manifest;
  }

  const gone = new Set(draft.removes.map(({ entry }) => entry.data_file.file_path));
  async function rewritten(group: Manifest[]): Promise<Manifest> {
    const entries = (await mapConcurrently(group, 16, (it) => contents.entriesOf(metadata, it))).flat().filter(isLive);
    const carried = (it: Entry): Entry =>
      gone.has(it.data_file.file_path)
        ? { ...it, status: Status.deleted, snapshot_id: id }
        : { ...it, status: Status.existing, data_file: widened(it.data_file, draft.promoted) };
    return manifestOf(entries.map(carried), group[0]);
  }

  const before = (await contents.manifestsOf(metadata, parent)).filter((it) => liveCount(it) > 0);
  const losing = new Set(draft.removes.map(({ manifest }) => manifest.manifest_path));
  const changed = before.filter(
    (it) =>
      losing.has(it.manifest_path) ||
      (draft.scrubs && it.deleted_files_count > 0) ||
      (draft.promoted.size > 0 && it.content === 0 && partitionFields(metadata, it.partition_spec_id)),
  );
  const groups = [
    ...changed.map((it) => [it]),
    ...dueForMerging(
      metadata,
      before.filter((it) => !changed.includes(it)),
    ),
  ];
  const replaced = new Set(groups.flat());
  const added = draft.adds.map(contentFileIn(metadata));
  const entries = added.map((data_file) => ({
    status: Status.added,
    snapshot_id: id,
    sequence_number: sequence,
    file_sequence_number: sequence,
    data_file,
  }));
  const manifests = [
    ...(entries.length > 0
      ? [manifestOf(entries, { partition_spec_id: metadata['default-spec-id'], content: 0 })]
      : []),
    ...(await mapConcurrently(groups, 4, rewritten)),
    ...before.filter((it) => !replaced.has(it)),
  ];

  const key = listKey(metadata, sequence, id);
  const removed = draft.removes.map(({ entry }) => entry.data_file);
  const snapshot: Snapshot = {
    'snapshot-id': id,
    ...(parent && { 'parent-snapshot-id': parent['snapshot-id'] }),
    'sequence-number': sequence,
    // Readers refuse a table whose times go back.
    'timestamp-ms': Math.max(Date.now(), metadata['last-updated-ms'], (parent?.['timestamp-ms'] ?? 0) + 1),
    'manifest-list': pathOf(metadata, key),
    summary: {
      operation: draft.operation,
      ...countsOf(parent, added, removed),
      'engine-name': ENGINE,
      ...draft.summary,
    },
    'schema-id': metadata['current-schema-id'],
  };
  return { snapshot, manifests, files: files.set(key, writeList(manifests, snapshot)) };
}

export const ENGINE = 'longshore';

const liveCount = (it: Manifest) => it.added_files_count + it.existing_files_count;

export function promotedBetween(before: Metadata, after: Metadata): Draft['promoted'] {
  if (before['current-schema-id'] === after['current-schema-id']) return new Map();
  const narrow = nodesOf(storedFields(before)).filter(({ type }) => type.kind === 'integer' || type.kind === 'float');
  const ids = new Set(narrow.map(({ id }) => id));
  const wide = nodesOf(storedFields(after)).filter(({ type }) => type.kind === 'long' || type.kind === 'double');
  return new Map(wide.filter(({ id }) => ids.has(id)).map(({ id, type }) => [id, type]));
}

/** Readers are meant to take a bound in the column's earlier type too, and pyiceberg does not. */
function widened(file: ContentFile, promoted: Draft['promoted']): ContentFile {
  if (promoted.size === 0) return file;
  const [lower_bounds, upper_bounds] = [file.lower_bounds, file.upper_bounds].map((bounds) =>
    bounds?.map(({ key, value }) => {
      const type = promoted.get(key);
      return { key, value: type ? toBytes(type, fromBytes(type, value)) : value };
    }),
  );
  return { ...file, lower_bounds, upper_bounds };
}

/** Sets of small manifests, each to become one. */
function dueForMerging(metadata: Metadata, manifests: Manifest[]): Manifest[][] {
  if (!flagProperty(metadata, 'commit.manifest-merge.enabled', true)) return [];
  const least = numberProperty(metadata, 'commit.manifest.min-count-to-merge') ?? MANIFESTS_TO_MERGE;
  const target = numberProperty(metadata, 'commit.manifest.target-size-bytes') ?? MANIFEST_SIZE;
  const small = manifests.filter((it) => it.content === 0 && it.manifest_length < target / 2);
  return [...groupedBy(small, (it) => String(it.partition_spec_id)).values()].flatMap((group) => {
    if (group.length < least || !partitionFields(metadata, group[0].partition_spec_id)) return [];
    const bySize = group.toSorted((a, b) => liveCount(a) - liveCount(b));
    let [entries, bytes, count] = [0, 0, 0];
    for (const [at, it] of bySize.entries()) {
      entries += liveCount(it);
      bytes += it.manifest_length;
      if (bytes > target) break;
      if (liveCount(it) * Math.min(GROWTH, least) <= entries) count = at + 1;
    }
    return count > 1 ? [bySize.slice(0, count)] : [];
  });
}

/** A column gets counts and bounds unless the table's metrics mode for it says otherwise. */
function contentFileIn(metadata: Metadata): (part: Part) => ContentFile {
  const { properties } = metadata;
  const fields = partitionFields(metadata, metadata['default-spec-id']) ?? [];
  const modeOf = ({ path }: Node) =>
    properties[`write.metadata.metrics.column.${path.join('.')}`] ?? properties['write.metadata.metrics.default'];
  const modes = new Map(nodesOf(storedFields(metadata)).map((it) => [it.id, modeOf(it)?.toLowerCase()]));
  const bytesOf = (text: string) => Buffer.from(text, 'base64');

  return ({ path, size, rows, stats = '' }) => {
    const { partitioning, partition, columns }: PartStats = JSON.parse(stats);
    if (partitioning !== partitioningOf(metadata))
      throw new Error(`${path} was written for another partitioning than the table's.`);
    const counted = columns.filter(({ id }) => modes.get(id) !== 'none');
    const boundsOn = (side: 'lower' | 'upper') =>
      counted.flatMap(({ id: key, [side]: text }) =>
        text === undefined || modes.get(key) === 'counts' ? [] : { key, value: bytesOf(text) },
      );
    const partitionValue = ({ id, type }: PartitionField, at: number) => [
      id,
      partition[at] === null ? null : fromBytes(type, bytesOf(partition[at])),
    ];
    return {
      ...{
        content: Content.data,
        file_path: pathOf(metadata, path),
        file_format: 'PARQUET',
        record_count: rows,
        file_size_in_bytes: size,
      },
      partition: Object.fromEntries(fields.map(partitionValue)),
      value_counts: counted.map(({ id: key }) => ({ key, value: rows })),
      null_value_counts: counted.map(({ id: key, nulls }) => ({ key, value: nulls })),
      // A column with a NaN has no bounds.
      nan_value_counts: counted.flatMap(({ id: key, isFloating, lower }) =>
        isFloating && lower ? { key, value: 0 } : [],
      ),
      lower_bounds: boundsOn('lower'),
      upper_bounds: boundsOn('upper'),
    };
  };
}

export const partitioningOf = (metadata: Metadata) =>
  signatureOf((specOf(metadata)?.fields ?? []).map((it) => ({ id: it['source-id'], transform: it.transform })));

/** Each total's name, the word for its decrease, and what one file counts for. Some engines answer count(*) from these. */
const COUNTS: [string, string, (file: ContentFile) => number][] = [
  ['data-files', 'deleted', (it) => Number(it.content === Content.data)],
  ['records', 'deleted', (it) => (it.content === Content.data ? it.record_count : 0)],
  ['files-size', 'removed', (it) => it.file_size_in_bytes],
  ['delete-files', 'removed', (it) => Number(it.content !== Content.data)],
  ['position-deletes', 'removed', (it) => (it.content === Content.positionDeletes ? it.record_count : 0)],
  ['equality-deletes', 'removed', (it) => (it.content === Content.equalityDeletes ? it.record_count : 0)],
];

function countsOf(parent: Snapshot | undefined, added: ContentFile[], removed: ContentFile[]): Record<string, string> {
  const counts: Record<string, string> = {};
  for (const [name, removing, countOf] of COUNTS) {
    const [more, fewer] = [added, removed].map((files) => files.reduce((sum, it) => sum + countOf(it), 0));
    const total = (parent ? Number(parent.summary[`total-${name}`]) : 0) + more - fewer;
    if (more > 0) counts[`added-${name}`] = String(more);
    if (fewer > 0) counts[`${removing}-${name}`] = String(fewer);
    if (total >= 0) counts[`total-${name}`] = String(total);
  }
  return counts;
}
