import { Refusal } from '../../errors.js';
import { Damage } from '../../formats/typed/damage.js';
import type { Bound } from '../../parquet/bounds.js';
import type { DataType } from '../../schema/data-type.js';
import type { AvroField, AvroType, KeyOf } from './avro.js';
import { readAvro, writeAvro } from './avro.js';
import type { IcebergType, Long, Metadata, Snapshot } from './metadata.js';
import { jsonText, specOf } from './metadata.js';
import { fieldsById, scalarType, schemaOf } from './schema.js';
import { transformOf } from './transforms.js';
import { fromBytes, isBelow, toBytes } from './values.js';

// Manifests and manifest lists of format version 2, under the specification's names.

export const Status = { existing: 0, added: 1, deleted: 2 };
export const Content = { data: 0, positionDeletes: 1, equalityDeletes: 2 };

type ById<T> = { key: number; value: T }[] | null;

/** A data file or a delete file. What else another writer has noted on it is carried along. */
export interface ContentFile {
  content: number;
  file_path: string;
  file_format: string;
  /** By the ids of the partition's fields. */
  partition: Record<string, Bound | null>;
  record_count: number;
  file_size_in_bytes: number;
  value_counts?: ById<number>;
  null_value_counts?: ById<number>;
  nan_value_counts?: ById<number>;
  lower_bounds?: ById<Buffer>;
  upper_bounds?: ById<Buffer>;
}

export interface Entry {
  status: number;
  snapshot_id: Long;
  sequence_number: number;
  file_sequence_number: number | null;
  data_file: ContentFile;
}

/** A manifest as its list describes it. Its `content` is 0 for data files, and 1 for delete files. */
export interface Manifest extends Record<`${keyof typeof Status}_${'files' | 'rows'}_count`, number> {
  manifest_path: string;
  manifest_length: number;
  partition_spec_id: number;
  content: number;
  sequence_number: number;
  min_sequence_number: number;
  added_snapshot_id: Long;
  partitions:
    | { contains_null: boolean; contains_nan: boolean | null; lower_bound: Buffer | null; upper_bound: Buffer | null }[]
    | null;
}

const NAMES = new Map<number | undefined, string>();

function field(id: number, name: string, type: AvroType): AvroField {
  NAMES.set(id, name);
  return { name, type, 'field-id': id };
}

const optional = (id: number, name: string, type: AvroType): AvroField => ({
  ...field(id, name, ['null', type]),
  default: null,
});
const record = (name: string, ...fields: AvroField[]): AvroType => ({ type: 'record', name, fields });
const list = (id: number, items: AvroType): AvroType => ({ type: 'array', items, 'element-id': id });

function byColumn(id: number, name: string, keyId: number, type: string): AvroField {
  const items = record(`k${keyId}_v${keyId + 1}`, field(keyId, 'key', 'int'), field(keyId + 1, 'value', type));
  return optional(id, name, { type: 'array', logicalType: 'map', items });
}

const entryType = (partition: AvroField[]) =>
  record(
    'manifest_entry',
    field(0, 'status', 'int'),
    optional(1, 'snapshot_id', 'long'),
    optional(3, 'sequence_number', 'long'),
    optional(4, 'file_sequence_number', 'long'),
    field(
      2,
      'data_file',
      record(
        'r2',
        field(134, 'content', 'int'),
        field(100, 'file_path', 'string'),
        field(101, 'file_format', 'string'),
        field(102, 'partition', record('r102', ...partition)),
        field(103, 'record_count', 'long'),
        field(104, 'file_size_in_bytes', 'long'),
        byColumn(108, 'column_sizes', 117, 'long'),
        byColumn(109, 'value_counts', 119, 'long'),
        byColumn(110, 'null_value_counts', 121, 'long'),
        byColumn(137, 'nan_value_counts', 138, 'long'),
        byColumn(125, 'lower_bounds', 126, 'bytes'),
        byColumn(128, 'upper_bounds', 129, 'bytes'),
        optional(131, 'key_metadata', 'bytes'),
        optional(132, 'split_offsets', list(133, 'long')),
        optional(135, 'equality_ids', list(136, 'int')),
        optional(140, 'sort_order_id', 'int'),
        optional(143, 'referenced_data_file', 'string'),
      ),
    ),
  );

const UNPARTITIONED = entryType([]);

const MANIFEST = record(
  'manifest_file',
  field(500, 'manifest_path', 'string'),
  field(501, 'manifest_length', 'long'),
  field(502, 'partition_spec_id', 'int'),
  field(517, 'content', 'int'),
  field(515, 'sequence_number', 'long'),
  field(516, 'min_sequence_number', 'long'),
  field(503, 'added_snapshot_id', 'long'),
  field(504, 'added_files_count', 'int'),
  field(505, 'existing_files_count', 'int'),
  field(506, 'deleted_files_count', 'int'),
  field(512, 'added_rows_count', 'long'),
  field(513, 'existing_rows_count', 'long'),
  field(514, 'deleted_rows_count', 'long'),
  optional(
    507,
    'partitions',
    list(
      508,
      record(
        'r508',
        field(509, 'contains_null', 'boolean'),
        optional(518, 'contains_nan', 'boolean'),
        optional(510, 'lower_bound', 'bytes'),
        optional(511, 'upper_bound', 'bytes'),
      ),
    ),
  ),
  optional(519, 'key_metadata', 'bytes'),
);

const keyOf: KeyOf = (id, name) => NAMES.get(id) ?? String(id ?? name);

export interface PartitionField {
  id: number;
  name: string;
  type: DataType;
}

/** Undefined for a spec with a transform or a column that Longshore does not know. Its manifests can only be read. */
export function partitionFields(metadata: Metadata, specId: number): PartitionField[] | undefined {
  const { fields = [] } = specOf(metadata, specId) ?? {};
  // The column of an earlier spec may have been dropped since.
  const schemas = fields.length > 0 ? [schemaOf(metadata) ?? [], metadata.schemas.toReversed()].flat() : [];
  const known = fields.flatMap((it) => {
    let source: IcebergType | undefined;
    for (const schema of schemas)
      source ??= fieldsById({ type: 'struct', fields: schema.fields }).get(it['source-id'])?.type;
    const from = typeof source === 'string' ? scalarType(source) : undefined;
    const type = from && transformOf(it.transform, from)?.type;
    return type ? { id: it['field-id'], name: it.name, type } : [];
  });
  return known.length === fields.length ? known : undefined;
}

function partitionType({ id, name, type }: PartitionField): AvroField {
  // Avro allows fewer names than Iceberg does.
  const own = name.replace(/^\d/, '_$&').replace(/\W/gu, (it) => `_x${it.codePointAt(0)?.toString(16).toUpperCase()}`);
  return { name: own, type: ['null', avroType(type, id)], 'field-id': id, default: null };
}

function avroType(type: DataType, id: number): AvroType {
  switch (type.kind) {
    case 'decimal': {
      const { precision, scale } = type;
      const size = Math.ceil((precision * Math.log2(10) + 1) / 8);
      return { type: 'fixed', name: `decimal_${id}`, size, logicalType: 'decimal', precision, scale };
    }
    case 'date':
      return { type: 'int', logicalType: 'date' };
    case 'timestamp':
    case 'timestamp_ntz':
      return { type: 'long', logicalType: 'timestamp-micros', 'adjust-to-utc': type.kind === 'timestamp' };
    default:
      return type.kind === 'integer' ? 'int' : type.kind === 'binary' ? 'bytes' : type.kind;
  }
}

/** A list from before an upgrade to version 2 has no contents and no sequence numbers. */
export async function readList(chunks: AsyncIterable<Uint8Array>): Promise<Manifest[]> {
  const manifests = (await readAvro(chunks, keyOf)) as Manifest[];
  if (manifests.some((it) => typeof it.existing_rows_count !== 'number'))
    throw new Damage("it does not count its manifests' rows");
  return manifests.map((it) => Object.assign({ content: 0, sequence_number: 0, min_sequence_number: 0 }, it));
}

/** The entries, with what they inherit from their manifest. */
export async function readEntries(
  chunks: AsyncIterable<Uint8Array>,
  manifest: Manifest,
  metadata: Metadata,
): Promise<Entry[]> {
  const entries = (await readAvro(chunks, keyOf)) as Entry[];
  const { added_files_count: added, existing_files_count: existing } = manifest;
  // A file that was cut short between two blocks would otherwise pass for one with fewer entries.
  if (entries.filter(({ status }) => status !== Status.deleted).length < added + existing)
    throw new Damage('it is cut short');
  const fields = partitionFields(metadata, manifest.partition_spec_id) ?? [];
  for (const entry of entries) {
    const { data_file: file } = entry;
    entry.snapshot_id ??= manifest.added_snapshot_id;
    entry.sequence_number ??= manifest.sequence_number;
    if (entry.status === Status.added) entry.file_sequence_number ??= manifest.sequence_number;
    file.content ??= Content.data;
    for (const { id, type } of fields) file.partition[id] = typed(type, file.partition[id]);
  }
  return entries;
}

function typed(type: DataType, value: Bound | string | boolean | null | undefined): Bound | null {
  if (value === null || value === undefined) return null;
  if (typeof value === 'string') return Buffer.from(value);
  if (typeof value === 'object') return fromBytes(type, value);
  return /^(long|timestamp)/.test(type.kind) ? BigInt(value) : Number(value);
}

export function writeList(manifests: Manifest[], snapshot: Snapshot): Buffer {
  const names = ['snapshot-id', 'parent-snapshot-id', 'sequence-number'] as const;
  const header = Object.fromEntries(names.map((name) => [name, String(snapshot[name] ?? null)]));
  return writeAvro(MANIFEST, { ...header, 'format-version': '2' }, manifests, keyOf);
}

type Place = Pick<
  Manifest,
  'manifest_path' | 'partition_spec_id' | 'content' | 'sequence_number' | 'added_snapshot_id'
>;

/** A manifest's bytes, and its description for the list. */
export function writeManifest(
  entries: Entry[],
  place: Place,
  metadata: Metadata,
): { bytes: Buffer; manifest: Manifest } {
  const fields = partitionFields(metadata, place.partition_spec_id);
  if (!fields)
    throw new Refusal(
      'Some files of the table are partitioned by a transform or a type that Longshore does not know. Rewrite them with another engine.',
    );
  const header = {
    schema: jsonText({ type: 'struct', ...schemaOf(metadata) }),
    'schema-id': String(metadata['current-schema-id']),
    'partition-spec': jsonText(specOf(metadata, place.partition_spec_id)?.fields),
    'partition-spec-id': String(place.partition_spec_id),
    'format-version': '2',
    content: place.content === 0 ? 'data' : 'deletes',
  };
  const stored = entries.map((it) =>
    it.status === Status.added ? { ...it, sequence_number: null, file_sequence_number: null } : it,
  );
  const bytes = writeAvro(
    fields.length > 0 ? entryType(fields.map(partitionType)) : UNPARTITIONED,
    header,
    stored,
    keyOf,
  );

  const [added, existing, deleted] = [Status.added, Status.existing, Status.deleted].map((it) =>
    entries.filter(({ status }) => status === it),
  );
  const rowsIn = (some: Entry[]) => some.reduce((sum, it) => sum + it.data_file.record_count, 0);
  const manifest: Manifest = {
    ...place,
    manifest_length: bytes.length,
    min_sequence_number: existing.reduce((least, it) => Math.min(least, it.sequence_number), place.sequence_number),
    ...{ added_files_count: added.length, existing_files_count: existing.length, deleted_files_count: deleted.length },
    ...{ added_rows_count: rowsIn(added), existing_rows_count: rowsIn(existing), deleted_rows_count: rowsIn(deleted) },
    partitions: fields.map(({ id, type }) =>
      summaryOf(
        type,
        entries.map((it) => it.data_file.partition[id]),
      ),
    ),
  };
  return { bytes, manifest };
}

function summaryOf(type: DataType, all: (Bound | null)[]) {
  const values = all.filter((it): it is Bound => it !== null && !Number.isNaN(it));
  const end = (isBetter: typeof isBelow) =>
    values.length > 0
      ? toBytes(
          type,
          values.reduce((a, b) => (isBetter(b, a) ? b : a)),
        )
      : null;
  return {
    contains_null: all.includes(null),
    contains_nan: all.includes(Number.NaN),
    lower_bound: end(isBelow),
    upper_bound: end((a, b) => isBelow(b, a)),
  };
}
