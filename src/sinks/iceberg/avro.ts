import { randomUUID } from 'node:crypto';
import { deflateRawSync } from 'node:zlib';
import { Bytes } from '../../columns/bytes.js';
import type { Value } from '../../columns/file-type.js';
import { ByteSource } from '../../formats/codecs/byte-source.js';
import { READING } from '../../formats/options.js';
import { Container } from '../../formats/typed/avro/container.js';
import { AvroDecoder } from '../../formats/typed/avro/decoder.js';
import { parseAvroSchema, type Schema } from '../../formats/typed/avro/schema.js';
import type { Long } from './metadata.js';
import { asLong } from './metadata.js';
import { toBytes, twosComplement } from './values.js';

// Iceberg finds the fields of its Avro files by their ids, and writers differ on their names.

/** A schema as it is written. */
export type AvroType =
  | string
  | ['null', AvroType]
  | { type: 'record'; name: string; fields: AvroField[] }
  | { type: 'array'; items: AvroType; logicalType?: string; 'element-id'?: number }
  | { type: 'fixed'; name: string; size: number; logicalType: string; precision: number; scale: number }
  | { type: 'int' | 'long'; logicalType: string; 'adjust-to-utc'?: boolean };

export interface AvroField {
  name: string;
  type: AvroType;
  'field-id': number;
  default?: null;
}

/** The key that a record has for a field. */
export type KeyOf = (id: number | undefined, name: string) => string;

const RECORDS_A_BLOCK = 1000;

/** An object container file. A field that a record lacks is null. */
export function writeAvro(schema: AvroType, header: Record<string, string>, records: object[], keyOf: KeyOf): Buffer {
  const sync = Buffer.from(randomUUID().replaceAll('-', ''), 'hex');
  const out = new Bytes();
  out.append('Obj\x01');
  const entries = Object.entries({ ...header, 'avro.schema': JSON.stringify(schema), 'avro.codec': 'deflate' });
  putLong(out, entries.length);
  for (const text of entries.flat()) putBytes(out, Buffer.from(text));
  putLong(out, 0);
  out.append(sync);
  for (let start = 0; start < records.length; start += RECORDS_A_BLOCK) {
    const [block, some] = [new Bytes(), records.slice(start, start + RECORDS_A_BLOCK)];
    for (const record of some) put(block, schema, record, keyOf);
    putLong(out, some.length);
    putBytes(out, deflateRawSync(block.buffer.subarray(0, block.length)));
    out.append(sync);
  }
  return out.buffer.subarray(0, out.length);
}

function put(out: Bytes, type: AvroType, value: unknown, keyOf: KeyOf): void {
  if (Array.isArray(type)) {
    const isNull = value === null || value === undefined;
    putLong(out, isNull ? 0 : 1);
    if (!isNull) put(out, type[1], value, keyOf);
  } else if (typeof type === 'string') {
    if (type === 'int' || type === 'long') putLong(out, value as Long);
    else if (type === 'string' || type === 'bytes')
      putBytes(out, typeof value === 'string' ? Buffer.from(value) : (value as Buffer));
    else out.append(toBytes({ kind: type as 'boolean' | 'float' | 'double' }, Number(value)));
  } else if (type.type === 'record') {
    for (const it of type.fields)
      put(out, it.type, (value as Record<string, unknown>)[keyOf(it['field-id'], it.name)], keyOf);
  } else if (type.type === 'array') {
    const items = value as unknown[];
    if (items.length > 0) putLong(out, items.length);
    for (const item of items) put(out, type.items, item, keyOf);
    putLong(out, 0);
  } else if (type.type === 'fixed') out.append(twosComplement(value as bigint, type.size));
  else putLong(out, value as Long);
}

function putLong(out: Bytes, value: Long): void {
  const whole = BigInt(value);
  let rest = BigInt.asUintN(64, (whole << 1n) ^ (whole >> 63n));
  out.reserve(10);
  for (; rest > 0x7fn; rest >>= 7n) out.buffer[out.length++] = Number(rest & 0x7fn) | 0x80;
  out.buffer[out.length++] = Number(rest);
}

function putBytes(out: Bytes, bytes: Buffer): void {
  putLong(out, bytes.length);
  out.append(bytes);
}

/** A table's files have few schemas, and parsing one takes longer than reading a small file. */
const schemas = new Map<string, Schema>();
const MAX_SCHEMAS = 64;

/** Values are as stored, whatever their logical types. */
export async function readAvro(chunks: AsyncIterable<Uint8Array>, keyOf: KeyOf): Promise<unknown[]> {
  const source = new ByteSource(chunks);
  try {
    const file = new Container(source, READING);
    await file.readHeader();
    const text = file.metadata.get('avro.schema') ?? '';
    const schema = schemas.get(text) ?? parseAvroSchema(text.replaceAll('"logicalType"', '"unused"'));
    if (schemas.size >= MAX_SCHEMAS) schemas.clear();
    schemas.set(text, schema);
    const decoder = new AvroDecoder(schema, schema, 'CORRECTED', READING);
    const records: unknown[] = [];
    for await (const { count, open } of file.blocks()) {
      const cursor = open();
      for (let left = count; left > 0; left--) records.push(keyed(decoder.read(cursor), schema, keyOf));
    }
    return records;
  } finally {
    await source.close();
  }
}

function keyed(value: Value, schema: Schema, keyOf: KeyOf): unknown {
  if (value === null) return null;
  if (typeof value === 'bigint') return asLong(value);
  if (schema.type === 'union')
    return keyed(value, schema.branches.find(({ type }) => type !== 'null') ?? schema, keyOf);
  if (!Array.isArray(value)) return schema.type === 'string' ? String(value) : value;
  if (schema.type === 'array') return value.map((item) => keyed(item, schema.items, keyOf));
  const record: Record<string, unknown> = {};
  for (const [at, field] of (schema.type === 'record' ? schema.fields : []).entries())
    record[keyOf('field-id' in field ? Number(field['field-id']) : undefined, field.name)] = keyed(
      value[at],
      field.schema,
      keyOf,
    );
  return record;
}
