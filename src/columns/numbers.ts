import { Seen, type Shape } from '../schema/shape.js';
import type { Column } from './column.js';

/** A double holds this many decimal digits exactly. */
const EXACT_DIGITS = 15;
const POWERS = Float64Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));
const INT_LIMITS = { byte: 2 ** 7, short: 2 ** 15, integer: 2 ** 31 };

/** What `scanNumber` saw last. Shared, so that a value costs no allocation. */
export const scanned = {
  negative: false,
  /** All digits as one integer; exact up to EXACT_DIGITS of them. */
  mantissa: 0.5,
  integerDigits: 0,
  fractionDigits: 0,
  hasExponent: false,
  exponent: 0.5,
  /** Written as JSON would write it. */
  strict: true,
  /** As in `007` or `+44`: likely a code, which would lose its spelling as a number. */
  padded: false,
};

/** Returns the end of the number at `start`, or `start` if there is none. It reads no further than `limit`. */
export function scanNumber(buffer: Buffer, start: number, limit: number): number {
  let at = start;
  const sign = buffer[at];
  if (sign === 0x2d || sign === 0x2b) at++;
  const first = at;
  let mantissa = 0;
  for (let digit = buffer[at] - 0x30; digit >>> 0 < 10 && at < limit; digit = buffer[++at] - 0x30) {
    mantissa = mantissa * 10 + digit;
  }
  const integerDigits = at - first;
  const padded = sign === 0x2b || (integerDigits > 1 && buffer[first] === 0x30);
  const strict = integerDigits > 0 && !padded;
  let fractionDigits = 0;
  if (buffer[at] === 0x2e && at < limit) {
    const point = at++;
    for (let digit = buffer[at] - 0x30; digit >>> 0 < 10 && at < limit; digit = buffer[++at] - 0x30) {
      mantissa = mantissa * 10 + digit;
    }
    fractionDigits = at - point - 1;
    if (fractionDigits === 0) return start;
  }
  if (integerDigits + fractionDigits === 0) return start;
  scanned.negative = sign === 0x2d;
  scanned.mantissa = mantissa;
  scanned.integerDigits = integerDigits;
  scanned.fractionDigits = fractionDigits;
  scanned.strict = strict;
  scanned.padded = padded;
  scanned.hasExponent = (buffer[at] | 0x20) === 0x65 && at < limit;
  scanned.exponent = 0;
  return scanned.hasExponent ? scanExponent(buffer, start, at + 1, limit) : at;
}

function scanExponent(buffer: Buffer, start: number, from: number, limit: number): number {
  const first = buffer[from] === 0x2d || buffer[from] === 0x2b ? from + 1 : from;
  let at = first;
  while ((buffer[at] - 0x30) >>> 0 < 10 && at < limit) at++;
  scanned.exponent = (buffer[from] === 0x2d ? -1 : 1) * digitsAt(buffer, first, at);
  return at === first ? start : at;
}

function digitsAt(buffer: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) value = value * 10 + (buffer[at] - 0x30);
  return value;
}

/** Stores the number just scanned, unless the column's type would change it. */
export function putScanned(column: Column, row: number, buffer: Buffer, start: number, end: number): boolean {
  if (scanned.padded && !column.declared) return false;
  switch (column.kind) {
    case 'long':
      return isInteger() ? putLong(column, row, buffer, end) : putWhole(column, row, buffer, start, end);
    case 'double':
    case 'float': {
      const value = column.kind === 'double' ? asDouble(buffer, start, end) : asFloat(buffer, start, end);
      if (Number.isNaN(value)) return false;
      column.setDouble(row, value);
      return true;
    }
    case 'integer':
    case 'short':
    case 'byte': {
      const value = signed(scanned.mantissa);
      if (!isInteger()) return putWhole(column, row, buffer, start, end);
      if (value < -INT_LIMITS[column.kind] || value >= INT_LIMITS[column.kind]) return false;
      column.setInt(row, value);
      return true;
    }
    case 'decimal':
      return putDecimal(column, row, buffer, start, end);
    default:
      return false;
  }
}

/** `3.0`, as pandas writes the integers of a column with gaps. Not `1.2E+11`, which is how Excel rounds an id. */
function putWhole(column: Column, row: number, buffer: Buffer, start: number, end: number): boolean {
  const point = dropZeroFraction(buffer, start, end);
  return point >= 0 && putScanned(column, row, buffer, start, point);
}

/** If the number just scanned is whole, scans it again without its fraction, and returns where it then ends. Else -1. */
export function dropZeroFraction(buffer: Buffer, start: number, end: number): number {
  if (isInteger()) return end;
  const point = end - scanned.fractionDigits - 1;
  if (scanned.hasExponent || scanned.integerDigits === 0 || digitsAt(buffer, point + 1, end) !== 0) return -1;
  return scanNumber(buffer, start, point);
}

function signed(magnitude: number): number {
  return scanned.negative ? -magnitude : magnitude;
}

function isInteger(): boolean {
  return scanned.fractionDigits === 0 && !scanned.hasExponent;
}

function fitsLong(buffer: Buffer, end: number): boolean {
  if (scanned.integerDigits < 19) return true;
  const high = digitsAt(buffer, end - scanned.integerDigits, end - 9);
  const limit = scanned.negative ? 854775808 : 854775807;
  return high < 9223372036 || (high === 9223372036 && digitsAt(buffer, end - 9, end) <= limit);
}

function putLong(column: Column, row: number, buffer: Buffer, end: number): boolean {
  if (scanned.integerDigits <= EXACT_DIGITS) {
    column.setLong(row, 0, 0, signed(scanned.mantissa));
    return true;
  }
  if (!fitsLong(buffer, end)) return false;
  const high = digitsAt(buffer, end - scanned.integerDigits, end - 9);
  column.setLong(row, signed(high), 1e9, signed(digitsAt(buffer, end - 9, end)));
  return true;
}

/** NaN if a double would change the value. */
export function asDouble(buffer: Buffer, start: number, end: number): number {
  const digitCount = scanned.integerDigits + scanned.fractionDigits;
  const shift = scanned.exponent - scanned.fractionDigits;
  // Both operands are exact, so one operation rounds correctly.
  if (digitCount <= EXACT_DIGITS && shift >= -22 && shift <= 22) {
    return signed(shift < 0 ? scanned.mantissa / POWERS[-shift] : scanned.mantissa * POWERS[shift]);
  }
  const text = buffer.toString('latin1', start, end);
  const value = Number(text);
  const size = Math.abs(value);
  // The usual cases, which are quicker to tell: few digits and no fading to zero, or a double printed in the fewest.
  if (digitCount <= EXACT_DIGITS && size >= 2 ** -1022 && size < 2 ** 53) return value;
  return roundsToScanned(size, buffer, end) || String(value) === text || printsAs(value, text) ? value : Number.NaN;
}

/**
 * True only if `size`, to as many places as the number just scanned has, is that number. Printing to find out slowed
 * files of full-length doubles by a fifth. The two are a few units apart at most, so the last three digits decide.
 */
function roundsToScanned(size: number, buffer: Buffer, end: number): boolean {
  const places = scanned.fractionDigits;
  if (scanned.hasExponent || places < 3 || places >= POWERS.length) return false;
  const power = POWERS[places];
  const product = size * power;
  if (product >= 1e17) return false;
  // Dekker's method gives exactly what the product lost in rounding.
  const [a, b] = [upperHalf(size), upperHalf(power)];
  const lost = a * b - product + a * (power - b) + (size - a) * b + (size - a) * (power - b);
  return Math.abs((product % 1000) + lost - digitsAt(buffer, end - 3, end)) < 0.499;
}

function upperHalf(value: number): number {
  const scaled = value * (2 ** 27 + 1);
  return scaled - (scaled - value);
}

function asFloat(buffer: Buffer, start: number, end: number): number {
  const exact = asDouble(buffer, start, end);
  const value = Math.fround(exact);
  // Floats tell all 6-digit numbers apart, and beyond 2^24 skip integers.
  const short = scanned.integerDigits + scanned.fractionDigits <= 6 && !scanned.hasExponent;
  if (short || value === exact || printsAs(value, buffer.toString('latin1', start, end))) return value;
  return Number.NaN;
}

/** The value of a number's text, as `digits * 10 ** shift` with no zeros at either end of `digits`. */
function significant(text: string): { digits: string; shift: number } {
  const [number, exponent = '0'] = text.replace(/^[+-]/, '').split(/e/i);
  const [integer, fraction = ''] = number.split('.');
  const all = (integer + fraction).replace(/^0+/, '');
  let length = all.length;
  while (all[length - 1] === '0') length--;
  const shift = length === 0 ? 0 : Number(exponent) - fraction.length + all.length - length;
  return { digits: all.slice(0, length), shift };
}

export const digitsOfScanned = (buffer: Buffer, start: number, end: number) =>
  significant(buffer.toString('latin1', start, end));

/** Whether `value`, printed in the fewest digits or in as many as `text` has, is `text`. */
function printsAs(value: number, text: string): boolean {
  const wanted = significant(text);
  if (!Number.isFinite(value) || wanted.digits.length > 17) return false;
  return [value.toString(), value.toPrecision(wanted.digits.length || 1)]
    .map(significant)
    .some(({ digits, shift }) => digits === wanted.digits && shift === wanted.shift);
}

function putDecimal(column: Column, row: number, buffer: Buffer, start: number, end: number): boolean {
  if (column.type.kind !== 'decimal') return false;
  const { precision, scale } = column.type;
  const length = scanned.integerDigits + scale;
  if (!scanned.hasExponent && scanned.fractionDigits <= scale && length <= Math.min(precision, EXACT_DIGITS)) {
    column.setUnscaled(row, signed(scanned.mantissa * POWERS[scale - scanned.fractionDigits]));
    return true;
  }
  const { digits, shift } = digitsOfScanned(buffer, start, end);
  const zeros = shift + scale;
  if (zeros < 0 || digits.length + zeros > precision) return false;
  const magnitude = BigInt(digits + '0'.repeat(zeros));
  column.setUnscaled(row, scanned.negative ? -magnitude : magnitude);
  return true;
}

/** Adds the number just scanned to the evidence. */
export function observeScanned(shape: Shape, buffer: Buffer, end: number): void {
  shape.digits = Math.max(shape.digits, scanned.integerDigits);
  shape.scale = Math.max(shape.scale, scanned.fractionDigits);
  if (scanned.padded) shape.seen |= Seen.string;
  else if (scanned.hasExponent) shape.seen |= Seen.floating;
  else if (scanned.fractionDigits > 0) shape.seen |= Seen.fraction;
  else shape.seen |= fitsLong(buffer, end) ? Seen.long : Seen.hugeInteger;
}
