import type { Column } from '../../columns/column.js';
import { wideInteger } from '../../columns/column-text.js';
import { decimalText, floorDivide } from '../../columns/typed-text.js';
import type { Bound } from '../../parquet/bounds.js';
import type { DataType } from '../../schema/data-type.js';

// A value is a number for 32 bits and floats, a bigint for longs, times and a decimal's digits, and bytes for the rest.

export function valueIn(column: Column, row: number): Bound {
  switch (column.kind) {
    case 'string':
    case 'binary':
      return column.data.buffer.subarray(column.words[row], column.words[row + 1]);
    case 'float':
    case 'double':
      return column.doubles[row];
    default:
      return column.width === 1 ? column.words[row] : BigInt(wideInteger(column, row, column.width === 2 ? 2 : 4));
  }
}

/** The specification's single-value serialization, which bounds have. */
export function toBytes({ kind }: DataType, value: Bound): Buffer {
  if (typeof value === 'object') return value;
  if (kind === 'decimal') return twosComplement(BigInt(value));
  if (kind === 'boolean') return Buffer.of(Number(value));
  const bytes = Buffer.alloc(kind === 'integer' || kind === 'date' || kind === 'float' ? 4 : 8);
  if (kind === 'float') bytes.writeFloatLE(Number(value));
  else if (kind === 'double') bytes.writeDoubleLE(Number(value));
  else if (bytes.length === 4) bytes.writeInt32LE(Number(value));
  else bytes.writeBigInt64LE(BigInt(value));
  return bytes;
}

/** Bounds from before a promotion keep their four bytes. */
export function fromBytes({ kind }: DataType, bytes: Buffer): Bound {
  if (kind === 'string' || kind === 'binary') return bytes;
  if (kind === 'boolean') return bytes[0];
  if (kind === 'decimal') return BigInt.asIntN(8 * bytes.length, BigInt(`0x0${bytes.toString('hex')}`));
  if (kind === 'float' || kind === 'double') return bytes.length === 4 ? bytes.readFloatLE() : bytes.readDoubleLE();
  if (kind === 'integer' || kind === 'date') return bytes.readInt32LE();
  return bytes.length === 4 ? BigInt(bytes.readInt32LE()) : bytes.readBigInt64LE();
}

/** Big-endian, in `size` bytes or else in as few as hold it. */
export function twosComplement(value: bigint, size?: number): Buffer {
  const length = size ?? ((value < 0n ? ~value : value).toString(2).length >> 3) + 1;
  return Buffer.from(
    BigInt.asUintN(8 * length, value)
      .toString(16)
      .padStart(2 * length, '0'),
    'hex',
  );
}

/** Strings sort by their bytes, and -0 is below 0. */
export function isBelow(a: Bound, b: Bound): boolean {
  if (typeof a === 'object' && typeof b === 'object') return Buffer.compare(a, b) < 0;
  return a < b || (Object.is(a, -0) && Object.is(b, 0));
}

/** Equal for equal values of one type, as the key of a map. */
export function keyOfValue(value: Bound | null): string | number | bigint | null {
  if (Object.is(value, -0)) return '-0';
  return typeof value === 'object' && value ? value.toString('latin1') : value;
}

/** As SQL reads it, with times cut to milliseconds. Undefined for a type whose bounds rule no file out. */
export function boundText(type: DataType, value: Bound): string | undefined {
  if (typeof value === 'object') return type.kind === 'string' ? value.toString() : undefined;
  if (type.kind === 'decimal') return decimalText(value, type.scale);
  if (type.kind === 'integer' || type.kind === 'long') return String(value);
  if (type.kind === 'date') return new Date(Number(value) * 86_400_000).toJSON()?.split('T')[0];
  if (!type.kind.startsWith('timestamp')) return undefined;
  const text: string | null = new Date(Number(floorDivide(BigInt(value), 1000n)[0])).toJSON();
  return (type.kind === 'timestamp' ? text : text?.slice(0, -1)) ?? undefined;
}
