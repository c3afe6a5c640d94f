import { isUtf8 } from 'node:buffer';
import { MAX_DECIMAL_DIGITS } from '../schema/data-type.js';
import { isNumeric } from '../schema/widest.js';
import { Bytes } from './bytes.js';
import type { Column } from './column.js';
import type { FileType, ScalarType, Value } from './file-type.js';
import { MAX_SECONDS, MIN_SECONDS, putInstant } from './times.js';
import { floorDivide, NANOS_PER_SECOND, textOf } from './typed-text.js';
import { putBoolean, putText } from './values.js';
import { builder } from './variant/builder.js';
import { addTyped, fitsVariant } from './variant/from-typed.js';

const DAY = 86_400;
const DECIMAL_LIMITS = Array.from({ length: MAX_DECIMAL_DIGITS + 1 }, (_, digits) => 10n ** BigInt(digits));
const scratch = new Bytes();

/** Stores a value whose type the file states, unless the column's type would change it. Text is never parsed. */
export function putScalar(column: Column, row: number, type: ScalarType, value: Value): boolean {
  if (column.kind === 'variant') return putVariant(column, row, type, value);
  if (type.kind === 'string' || type.kind === 'binary') return putBytes(column, row, value as string | Buffer);
  if (column.kind === 'string') return putBytes(column, row, textOf(type, value));
  switch (type.kind) {
    case 'boolean':
      return putBoolean(column, row, value as boolean);
    case 'date':
      return putTime(column, row, (value as number) * DAY, 0);
    case 'timestamp':
    case 'timestamp_ntz': {
      if (type.kind === 'timestamp' && column.kind === 'timestamp_ntz') return false;
      const [seconds, nanos] = floorDivide(value as bigint, NANOS_PER_SECOND);
      return putTime(column, row, Number(seconds), Number(nanos) / 1000);
    }
    case 'variant':
      return false;
    default:
      return isNumeric(column.kind) && putNumeric(column, row, type, value as number | bigint);
  }
}

/** Any value into a VARIANT column, whole or not at all. */
export function putVariant(column: Column, row: number, type: FileType, value: Value): boolean {
  if (type.kind === 'variant') column.setString(row, value as Buffer);
  else if (fitsVariant(type, value)) {
    addTyped(builder.begin(), type, value);
    builder.finish(column, row);
  } else return false;
  return true;
}

/** Like `putCutTime`, for a time in nanoseconds that `putScalar` refused. */
export function putCutScalar(column: Column, row: number, type: ScalarType, value: Value): boolean {
  if ((type.kind !== 'timestamp' && type.kind !== 'timestamp_ntz') || column.kind === 'date') return false;
  return putScalar(column, row, type, floorDivide(value as bigint, 1000n)[0] * 1000n);
}

function putBytes(column: Column, row: number, value: string | Buffer): boolean {
  const isText = typeof value === 'string' ? value.isWellFormed() : column.kind === 'binary' || isUtf8(value);
  if (!isText || (column.kind !== 'string' && column.kind !== 'binary')) return false;
  column.setString(row, value);
  return true;
}

function putTime(column: Column, row: number, seconds: number, micros: number): boolean {
  if (column.kind === 'timestamp' || column.kind === 'timestamp_ntz') {
    return Number.isInteger(micros) && putInstant(column, row, seconds, micros);
  }
  const isDay = seconds % DAY === 0 && micros === 0 && seconds >= MIN_SECONDS && seconds <= MAX_SECONDS;
  if (column.kind !== 'date' || !isDay) return false;
  column.setInt(row, seconds / DAY);
  return true;
}

function putNumeric(column: Column, row: number, type: ScalarType, value: number | bigint): boolean {
  const target = column.type;
  if (type.kind === 'float' || type.kind === 'double') {
    if (column.kind === 'double' || column.kind === 'float') {
      const fits = column.kind === 'double' || Object.is(Math.fround(value as number), value);
      if (fits) column.setDouble(row, value as number);
      return fits;
    }
    // Beyond this the shortest spelling is not the exact value.
    if (!(Math.abs(value as number) <= 2 ** 53)) return false;
  } else if (type.kind === 'decimal') {
    if (target.kind === 'decimal' && target.scale === type.scale) {
      const fits = (value < 0 ? -value : value) < DECIMAL_LIMITS[target.precision];
      if (fits) column.setUnscaled(row, value);
      return fits;
    }
  } else if (column.kind === 'long') {
    if (typeof value === 'number') column.setLong(row, 0, 0, value);
    else column.setLong(row, Number(value / 1_000_000_000n), 1e9, Number(value % 1_000_000_000n));
    return true;
  } else if (column.kind === 'integer' && type.kind !== 'long') {
    column.setInt(row, Number(value));
    return true;
  }
  // Between kinds of number, the rules for text decide.
  scratch.set(textOf(type, value));
  return putText(column, row, scratch, 0, scratch.length);
}
