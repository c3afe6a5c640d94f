import { randomUUID } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { parse, stringify } from 'lossless-json';
import { z } from 'zod';
import { Refusal } from '../../errors.js';

// The parts of a table's metadata that Longshore reads or writes. What it does not know is carried along as it is.

/** A 64-bit integer. It is a bigint only where a number would not be exact, so equal ones are `===`. */
export type Long = number | bigint;
export const asLong = (value: Long): Long => (Number.isSafeInteger(Number(value)) ? Number(value) : value);

export interface IcebergField {
  id: number;
  name: string;
  required: boolean;
  type: IcebergType;
  doc?: string;
}

export type IcebergType =
  | string
  | { type: 'struct'; fields: IcebergField[] }
  | { type: 'list'; 'element-id': number; element: IcebergType; 'element-required': boolean }
  | {
      type: 'map';
      'key-id': number;
      key: IcebergType;
      'value-id': number;
      value: IcebergType;
      'value-required': boolean;
    };

const long = z.union([z.number(), z.bigint()]);
const texts = z.record(z.string(), z.string());
/** Some writers give null for what is empty. */
const listOf = <T>(item: z.ZodType<T>) =>
  z
    .array(item)
    .nullish()
    .transform((it) => it ?? []);

const schema = z.looseObject({
  'schema-id': z.number(),
  fields: z.array(z.custom<IcebergField>()),
  'identifier-field-ids': z.array(z.number()).nullish(),
});

const partitionSpec = z.looseObject({
  'spec-id': z.number(),
  fields: listOf(
    z.looseObject({ 'source-id': z.number(), 'field-id': z.number(), name: z.string(), transform: z.string() }),
  ),
});

const snapshot = z.looseObject({
  'snapshot-id': long,
  'parent-snapshot-id': long.nullish(),
  'sequence-number': z.number().default(0),
  'timestamp-ms': z.number(),
  'manifest-list': z.string(),
  summary: texts.default({}),
});

const ofSnapshot = z.looseObject({ 'snapshot-id': long });

const tableMetadata = z.looseObject({
  'table-uuid': z.string(),
  location: z.string(),
  'last-sequence-number': z.number().default(0),
  'last-updated-ms': z.number(),
  'last-column-id': z.number(),
  schemas: z.array(schema),
  'current-schema-id': z.number(),
  'partition-specs': z.array(partitionSpec),
  'default-spec-id': z.number(),
  'last-partition-id': z.number().nullish(),
  'sort-orders': listOf(z.looseObject({ fields: listOf(z.looseObject({ 'source-id': z.number() })) })),
  properties: texts.nullish().transform((it) => it ?? {}),
  'current-snapshot-id': long.nullish(),
  snapshots: listOf(snapshot),
  refs: z
    .record(z.string(), z.looseObject({ 'snapshot-id': long, type: z.string() }))
    .nullish()
    .transform((it) => it ?? {}),
  'snapshot-log': listOf(ofSnapshot),
  'metadata-log': listOf(z.looseObject({ 'metadata-file': z.string() })),
  statistics: listOf(ofSnapshot),
  'partition-statistics': listOf(ofSnapshot),
});

export type Schema = z.infer<typeof schema>;
export type PartitionSpec = z.infer<typeof partitionSpec>;
export type Snapshot = z.infer<typeof snapshot>;
export type Metadata = z.infer<typeof tableMetadata>;

/** `JSON.parse` would round the ids of snapshots. */
export const parseJson = (text: string): unknown =>
  parse(text, null, (number) => (/^-?\d{16,}$/.test(number) ? asLong(BigInt(number)) : Number(number)));

export const jsonText = (value: unknown) => stringify(value) ?? '';

/** `place` names where it came from. */
export function checkedMetadata(json: unknown, place: string): Metadata {
  const version = z.object({ 'format-version': z.number() }).safeParse(json).data?.['format-version'] ?? 2;
  if (version !== 2) {
    const step = version < 2 ? 'Set its property format-version to 2 with another engine' : 'Use another table';
    throw new Refusal(
      `${place} is of an Iceberg table of format-version ${version}, and Longshore knows only 2. ${step}.`,
    );
  }
  const { data, error } = tableMetadata.safeParse(json);
  if (data) return data;
  throw new Refusal(
    `${place} is not the metadata of an Iceberg table, as it has no proper ${error.issues[0].path.join('.') || 'content'}. Restore it.`,
  );
}

export function parseMetadata(stored: Buffer, url: string): Metadata {
  let json: unknown;
  try {
    json = parseJson(String(/\.gz(\.metadata\.json)?$/.test(url) ? gunzipSync(stored) : stored));
  } catch {
    // The parser's message would quote the file.
  }
  return checkedMetadata(json, url);
}

/** What a table in `location` is made from. Its first commit gives it a schema. */
export function blankMetadata(location: string): Metadata {
  const ids = { 'last-column-id': 0, 'current-schema-id': -1, 'default-spec-id': -1, 'last-partition-id': 999 };
  return tableMetadata.parse({
    ...{ 'format-version': 2, 'table-uuid': randomUUID(), location, 'last-updated-ms': Date.now(), ...ids },
    ...{
      schemas: [],
      'partition-specs': [],
      'sort-orders': [{ 'order-id': 0, fields: [] }],
      'default-sort-order-id': 0,
    },
  });
}

export const specOf = (it: Metadata, id = it['default-spec-id']) =>
  it['partition-specs'].find((spec) => spec['spec-id'] === id);

/** That of the branch main. */
export const currentSnapshot = (it: Metadata) =>
  it.snapshots.find((one) => one['snapshot-id'] === it['current-snapshot-id']);

/** A snapshot and its ancestors, newest first, as far as they have not expired. */
export function ancestry(metadata: Metadata, id = metadata['current-snapshot-id']): Snapshot[] {
  const byId = new Map(metadata.snapshots.map((it) => [it['snapshot-id'], it]));
  const line: Snapshot[] = [];
  for (let next = byId.get(id ?? -1); next; next = byId.get(next['parent-snapshot-id'] ?? -1)) {
    byId.delete(next['snapshot-id']);
    line.push(next);
  }
  return line;
}

/** A value that cannot be read is refused, as the default could delete what its owner meant to keep. */
export function numberProperty({ properties }: Pick<Metadata, 'properties'>, name: string): number | undefined {
  const text: string | undefined = properties[name];
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text)) return Number(text);
  throw new Refusal(`The table's property ${name} must be a whole number. Set it again.`);
}

export const flagProperty = ({ properties }: Metadata, name: string, byDefault: boolean) =>
  (properties[name] ?? String(byDefault)).toLowerCase() === 'true';
