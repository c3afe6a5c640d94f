import type { Cursor } from '../cursor.js';
import { Damage } from '../damage.js';

// Thrift's compact protocol, in which Parquet keeps its footer and page headers.

const [TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT] = Array.from(
  { length: 12 },
  (_, index) => index + 1,
);
/** Parquet's own structures nest less than half as deep. */
const MAX_DEPTH = 24;

type Item = boolean | number | Buffer | Struct | Item[];

/** Fields by their ids. One of the wrong type counts as absent. */
export class Struct {
  readonly fields: Item[] = [];

  number(id: number): number | undefined {
    const item = this.fields[id];
    return typeof item === 'number' ? item : undefined;
  }

  /** A required size, count or offset. */
  size(id: number): number {
    const item = this.number(id) ?? -1;
    if (item < 0 || !Number.isSafeInteger(item)) throw new Damage('its metadata lacks a size, or has an absurd one');
    return item;
  }

  text(id: number): string | undefined {
    const item = this.fields[id];
    return item instanceof Buffer ? item.toString() : undefined;
  }

  struct(id: number): Struct | undefined {
    const item = this.fields[id];
    return item instanceof Struct ? item : undefined;
  }

  structs(id: number): Struct[] {
    const item = this.fields[id];
    return Array.isArray(item) ? item.filter((it) => it instanceof Struct) : [];
  }
}

export function readStruct(cursor: Cursor, depth = 0): Struct {
  const struct = new Struct();
  for (let id = 0, header = cursor.byte(); header !== 0; header = cursor.byte()) {
    id = header >> 4 ? id + (header >> 4) : Number(cursor.signedVarint());
    const type = header & 15;
    const item = type === TRUE || type === FALSE ? type === TRUE : readItem(cursor, type, depth + 1);
    if (id >= 0 && id < 32) struct.fields[id] = item;
  }
  return struct;
}

function readItem(cursor: Cursor, type: number, depth: number): Item {
  if (depth > MAX_DEPTH) throw new Damage('its metadata nests without end');
  switch (type) {
    case TRUE:
    case FALSE:
    case BYTE:
      return cursor.byte();
    case I16:
    case I32:
    case I64:
      return Number(cursor.signedVarint());
    case DOUBLE:
      return cursor.take(8);
    case BINARY:
      return cursor.take(Number(cursor.varint()));
    case LIST:
    case SET: {
      const header = cursor.byte();
      const items: Item[] = [];
      const count = header >> 4 === 15 ? Number(cursor.varint()) : header >> 4;
      while (items.length < count) items.push(readItem(cursor, header & 15, depth + 1));
      return items;
    }
    case STRUCT:
      return readStruct(cursor, depth);
    default:
      throw new Damage(`its metadata has ${type === MAP ? 'a map' : 'an unknown type'} where none belongs`);
  }
}

/** A number is written as an i32 and a bigint as an i64. Ids ascend, at most 15 apart. */
export type Written = number | bigint | string | Written[] | { [id: number]: Written | undefined };

export function write(value: Written, out: number[] = []): number[] {
  if (typeof value === 'number' || typeof value === 'bigint') writeVarint(2 * Number(value), out);
  else if (typeof value === 'string') {
    writeVarint(Buffer.byteLength(value), out);
    for (const byte of Buffer.from(value)) out.push(byte);
  } else if (Array.isArray(value)) {
    out.push(0xf0 | typeOf(value[0]));
    writeVarint(value.length, out);
    for (const item of value) write(item, out);
  } else {
    let previous = 0;
    for (const [id, field] of Object.entries(value)) {
      if (field === undefined) continue;
      out.push(((Number(id) - previous) << 4) | typeOf(field));
      previous = Number(id);
      write(field, out);
    }
    out.push(0);
  }
  return out;
}

function typeOf(value: Written = {}): number {
  if (typeof value === 'object') return Array.isArray(value) ? LIST : STRUCT;
  return typeof value === 'string' ? BINARY : typeof value === 'bigint' ? I64 : I32;
}

function writeVarint(value: number, out: number[]): void {
  let rest = value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) out.push((rest % 128) | 128);
  out.push(rest);
}
