import { Seen, type Shape } from '../schema/shape.js';
import type { Bytes } from './bytes.js';
import type { Column } from './column.js';
import type { Notation, TimeKind } from './notation.js';
import { dropZeroFraction, observeScanned, putScanned, scanNumber, scanned } from './numbers.js';
import { putInstant, putScannedTime, scannedTime, scanTime } from './times.js';
import { builder } from './variant/builder.js';
import { addText } from './variant/from-text.js';
import { isDaySerial, isPackedDate, scanWrittenTime } from './written-times.js';

// The type rules of every format. Each `put` stores a value, or returns false and stores nothing if the column's
// type would change it. Each `observe` notes which type the value would need. With no `notation`, numbers are written
// as in JSON and times as in ISO 8601.

/** A Map, since an object would also answer to `constructor`. */
const NON_FINITE = new Map([
  ['NaN', Number.NaN],
  ...['Infinity', '+Infinity', 'Inf', '+Inf', 'inf', 'INF', '+INF'].map((name) => [name, Infinity] as const),
  ...['-Infinity', '-Inf', '-inf', '-INF'].map((name) => [name, -Infinity] as const),
]);

function nonFinite(from: Bytes, start: number, end: number, notation?: Notation): number | undefined {
  const own = notation?.nonFinite?.get(from.text(start, end));
  return own ?? (end - start <= 9 ? NON_FINITE.get(from.text(start, end)) : undefined);
}

/** A number that `scanNumber` has just read, in a format that tells numbers from strings. */
export function putNumber(
  column: Column,
  row: number,
  from: Bytes,
  start: number,
  end: number,
  notation?: Notation,
): boolean {
  if (column.kind === 'string') {
    column.setBytes(row, from, start, end);
    return true;
  }
  if (column.kind !== 'timestamp') return putScanned(column, row, from.buffer, start, end);
  if (notation?.epochUnit) return putEpoch(column, row, from.text(start, end), notation.epochUnit);
  // Seconds since 1970, as in Spark. Only on request: where the type was inferred, a number is a stray value.
  if (!column.declared || dropZeroFraction(from.buffer, start, end) < 0) return false;
  const seconds = scanned.negative ? -scanned.mantissa : scanned.mantissa;
  return !isPackedDate(seconds) && !isDaySerial(seconds) && putInstant(column, row, seconds, 0);
}

function putEpoch(column: Column, row: number, text: string, unit: number): boolean {
  const count = Number(text);
  if (!/^-?\d+$/.test(text) || !Number.isSafeInteger(count)) return false;
  const seconds = Math.floor(count / unit);
  return putInstant(column, row, seconds, (count - seconds * unit) * (1e6 / unit));
}

export function putBoolean(column: Column, row: number, value: boolean): boolean {
  if (column.kind === 'boolean') column.setInt(row, value ? 1 : 0);
  else if (column.kind === 'string') column.setString(row, String(value));
  else return false;
  return true;
}

/** A string, in a format that tells strings from numbers: `"7"` is no BIGINT. */
export function putString(
  column: Column,
  row: number,
  from: Bytes,
  start: number,
  end: number,
  notation?: Notation,
): boolean {
  switch (column.kind) {
    case 'string':
      column.setBytes(row, from, start, end);
      return true;
    case 'timestamp':
    case 'date':
    case 'timestamp_ntz':
      if (
        notation?.epochUnit &&
        column.kind === 'timestamp' &&
        putEpoch(column, row, from.text(start, end), notation.epochUnit)
      )
        return true;
      return scanAnyTime(column.kind, from, start, end, notation) && putScannedTime(column, row);
    case 'decimal':
      // Writers quote decimals to keep them exact.
      return column.declared && putNumeral(column, row, from, start, end, notation);
    case 'double':
    case 'float': {
      const value = nonFinite(from, start, end, notation);
      if (value !== undefined) column.setDouble(row, value);
      return value !== undefined;
    }
    case 'binary': {
      const text = from.text(start, end);
      const bytes = Buffer.from(text, 'base64');
      if (bytes.toString('base64') !== text) return false;
      column.setString(row, bytes);
      return true;
    }
    default:
      return false;
  }
}

function scanAnyTime(kind: TimeKind, from: Bytes, start: number, end: number, notation?: Notation): boolean {
  if (notation) return notation.scanTime(kind, from, start, end);
  return scanTime(from.buffer, start, end) || scanWrittenTime(from.buffer, start, end);
}

/** Stores, to the microsecond, a time that was refused only for being finer. The caller must keep the text. */
export function putCutTime(
  column: Column,
  row: number,
  from: Bytes,
  rawStart: number,
  rawEnd: number,
  notation?: Notation,
): boolean {
  if (column.kind !== 'timestamp' && column.kind !== 'timestamp_ntz') return false;
  const start = skipBlanks(from.buffer, rawStart, rawEnd);
  const end = dropBlanks(from.buffer, start, rawEnd);
  if (!scanAnyTime(column.kind, from, start, end, notation) || !scannedTime.isFiner) return false;
  scannedTime.isFiner = false;
  return putScannedTime(column, row);
}

/** Text whose type is up to the column: a CSV cell, a partition value or a map's key. */
export function putText(
  column: Column,
  row: number,
  from: Bytes,
  rawStart: number,
  rawEnd: number,
  notation?: Notation,
): boolean {
  if (column.kind === 'string' || column.kind === 'binary') {
    column.setBytes(row, from, rawStart, rawEnd);
    return true;
  }
  if (column.kind === 'variant') {
    addText(builder.begin(), from, rawStart, rawEnd, !notation?.rewritesNumbers);
    builder.finish(column, row);
    return true;
  }
  const start = skipBlanks(from.buffer, rawStart, rawEnd);
  const end = dropBlanks(from.buffer, start, rawEnd);
  if (start === end) {
    column.padTo(row + 1);
    return true;
  }
  switch (column.kind) {
    case 'timestamp':
    case 'date':
    case 'timestamp_ntz':
      return putString(column, row, from, start, end, notation);
    case 'boolean': {
      const value = booleanOf(from, start, end);
      return value !== undefined && putBoolean(column, row, value);
    }
    default:
      // The user's word for NaN may look like a number, as -999 does.
      if (notation?.nonFinite && putString(column, row, from, start, end, notation)) return true;
      return putNumeral(column, row, from, start, end, notation) || putString(column, row, from, start, end, notation);
  }
}

function putNumeral(
  column: Column,
  row: number,
  from: Bytes,
  start: number,
  end: number,
  notation?: Notation,
): boolean {
  if (!notation?.rewritesNumbers) return isNumber(from, start, end) && putScanned(column, row, from.buffer, start, end);
  const plain = notation.plainNumber(from, start, end);
  return plain !== undefined && putNumeral(column, row, plain, 0, plain.length);
}

export function skipBlanks(buffer: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && (buffer[at] === 0x20 || buffer[at] === 0x09)) at++;
  return at;
}

export function dropBlanks(buffer: Buffer, start: number, end: number): number {
  let at = end;
  while (at > start && (buffer[at - 1] === 0x20 || buffer[at - 1] === 0x09)) at--;
  return at;
}

function isNumber(from: Bytes, start: number, end: number): boolean {
  return end > start && scanNumber(from.buffer, start, end) === end;
}

function booleanOf(from: Bytes, start: number, end: number): boolean | undefined {
  const lowered = from.view.getInt32(start) | 0x20202020;
  if (end - start === 4) return lowered === 0x74727565 ? true : undefined;
  return end - start === 5 && lowered === 0x66616c73 && (from.buffer[end - 1] | 0x20) === 0x65 ? false : undefined;
}

export function observeString(
  shape: Shape,
  from: Bytes,
  start: number,
  end: number,
  inferTimes: boolean,
  notation?: Notation,
): void {
  if (start === end) shape.seen |= Seen.emptyString;
  else if (shape.seen & Seen.string) return;
  else if (inferTimes && notation) shape.seen |= notation.timeSeen(from, start, end) || Seen.string;
  else if (inferTimes && (scanTime(from.buffer, start, end) || scanWrittenTime(from.buffer, start, end, true)))
    shape.seen |= scannedTime.hasTime ? Seen.timestamp : Seen.date;
  else shape.seen |= Seen.string;
}

export function observeText(shape: Shape, from: Bytes, rawStart: number, rawEnd: number, notation?: Notation): void {
  const start = skipBlanks(from.buffer, rawStart, rawEnd);
  const end = dropBlanks(from.buffer, start, rawEnd);
  if (observeNumeral(shape, from, start, end, notation)) return;
  if (booleanOf(from, start, end) !== undefined) shape.seen |= Seen.boolean;
  else if (nonFinite(from, start, end, notation) !== undefined) shape.seen |= Seen.floating;
  else observeString(shape, from, start, end, true, notation);
}

function observeNumeral(shape: Shape, from: Bytes, start: number, end: number, notation?: Notation): boolean {
  if (notation?.rewritesNumbers) {
    const plain = notation.plainNumber(from, start, end);
    return plain !== undefined && observeNumeral(shape, plain, 0, plain.length);
  }
  if (!isNumber(from, start, end)) return false;
  if (scanned.hasExponent && /^\d+e\d+$/i.test(from.text(start, end)) && !scanned.padded)
    shape.seen |= Seen.numberOrCode;
  else observeScanned(shape, from.buffer, end);
  return true;
}
