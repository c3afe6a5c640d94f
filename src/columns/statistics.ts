import type { Column } from './column.js';
import { MAX_SECONDS } from './times.js';

/** Spark's defaults. */
const INDEXED_COLUMNS = 32;
const STRING_PREFIX = 32;
/** Enough to see the whole character after the prefix. */
const COMPARED_BYTES = STRING_PREFIX + 4;
const LAST_CHARACTER = '\u{10FFFF}';

type Bound = number | bigint | Buffer;

interface Range {
  nulls: number;
  min?: Bound;
  max?: Bound;
  /** Engines disagree on where NaN sorts, and JSON has no infinity. */
  unbounded?: boolean;
}

/** Row counts, null counts and bounds for one part. A missing bound is safe; a wrong one hides rows. */
export class Statistics {
  rows = 0;
  private readonly ranges: Map<Column, Range>;

  constructor(private readonly root: Column) {
    const leaves = (column: Column): Column[] =>
      column.kind === 'struct' ? column.children.flatMap(leaves) : [column];
    const indexed = leaves(root).slice(0, INDEXED_COLUMNS);
    this.ranges = new Map(indexed.filter((it) => it.children.length === 0).map((it) => [it, { nulls: 0 }]));
  }

  /** Takes in the `length` rows that the columns now hold. */
  add(length: number): void {
    this.rows += length;
    for (const [column, range] of this.ranges) {
      const [valid, least, greatest] = extremes(column, Math.min(length, column.length));
      range.nulls += length - valid;
      if (least < 0) {
        range.unbounded ||= valid > 0;
        continue;
      }
      const [min, max] = [boundAt(column, least), boundAt(column, greatest)];
      if (range.min === undefined || isLess(min, range.min)) range.min = min;
      if (range.max === undefined || isLess(range.max, max)) range.max = max;
    }
  }

  /** In Delta's form. Built as text, since longs and decimals must not pass through a double. */
  toJson(): string {
    const object = (column: Column, leaf: (column: Column, range: Range) => string | undefined): string => {
      const members = column.children.flatMap((child) => {
        const range = this.ranges.get(child);
        const json = child.kind === 'struct' ? object(child, leaf) : range && leaf(child, range);
        return json === undefined || json === '{}' ? [] : [`${JSON.stringify(child.field?.name)}:${json}`];
      });
      return `{${members.join(',')}}`;
    };
    const bounds = (side: 'min' | 'max') =>
      object(this.root, (column, range) => {
        const bound = range.unbounded ? undefined : range[side];
        return bound === undefined ? undefined : formatBound(column, bound, side === 'max');
      });
    const nulls = object(this.root, (_, range) => String(range.nulls));
    return `{"numRecords":${this.rows},"minValues":${bounds('min')},"maxValues":${bounds('max')},"nullCount":${nulls}}`;
  }
}

/** The count of values, and the rows of the least and the greatest, or -1 where there are no bounds. */
function extremes(column: Column, length: number): [valid: number, least: number, greatest: number] {
  const floating = column.kind === 'double' || column.kind === 'float';
  let ordered = column.kind !== 'binary';
  let valid = 0;
  let least = -1;
  let greatest = -1;
  for (let row = 0; row < length; row++) {
    if (!column.isValid(row)) continue;
    if (floating && !Number.isFinite(column.doubles[row])) ordered = false;
    if (valid++ === 0) least = greatest = row;
    else if (compareRows(column, row, greatest) > 0) greatest = row;
    else if (compareRows(column, row, least) < 0) least = row;
  }
  return ordered ? [valid, least, greatest] : [valid, -1, -1];
}

function compareRows(column: Column, a: number, b: number): number {
  const words = column.words;
  switch (column.kind) {
    case 'string': {
      const { view, buffer } = column.data;
      const left = words[a];
      const right = words[b];
      const leftLength = Math.min(words[a + 1] - left, COMPARED_BYTES);
      const rightLength = Math.min(words[b + 1] - right, COMPARED_BYTES);
      const shared = Math.min(leftLength, rightLength);
      let at = 0;
      while (at + 4 <= shared && view.getInt32(left + at, true) === view.getInt32(right + at, true)) at += 4;
      while (at < shared && buffer[left + at] === buffer[right + at]) at++;
      return at < shared ? buffer[left + at] - buffer[right + at] : leftLength - rightLength;
    }
    case 'long':
    case 'timestamp':
    case 'timestamp_ntz':
      return compareWords(words, 2 * a, 2 * b, 2);
    case 'decimal':
      return compareWords(words, 4 * a, 4 * b, 4);
    case 'double':
    case 'float':
      return column.doubles[a] < column.doubles[b] ? -1 : Number(column.doubles[a] > column.doubles[b]);
    default:
      return compareWords(words, a, b, 1);
  }
}

function compareWords(words: Int32Array, a: number, b: number, count: number): number {
  for (let word = count - 1; word >= 0; word--) {
    const flip = word === count - 1 ? 0 : -0x80000000; // Only the top word is signed.
    if (words[a + word] !== words[b + word]) return (words[a + word] ^ flip) < (words[b + word] ^ flip) ? -1 : 1;
  }
  return 0;
}

function boundAt(column: Column, row: number): Bound {
  const words = column.words;
  const wide = (count: number) => {
    const value = words
      .subarray(count * row, count * (row + 1))
      .reduceRight((sum, word) => (sum << 32n) | BigInt(word >>> 0), 0n);
    return BigInt.asIntN(32 * count, value);
  };
  switch (column.kind) {
    case 'string':
      return Buffer.from(
        column.data.buffer.subarray(words[row], Math.min(words[row + 1], words[row] + COMPARED_BYTES)),
      );
    case 'long':
    case 'timestamp':
    case 'timestamp_ntz':
      return wide(2);
    case 'decimal':
      return wide(4);
    case 'double':
    case 'float':
      return column.doubles[row];
    default:
      return words[row];
  }
}

function isLess(a: Bound, b: Bound): boolean {
  return typeof a === 'object' && typeof b === 'object' ? Buffer.compare(a, b) < 0 : a < b;
}

function formatBound({ type }: Column, bound: Bound, isMax: boolean): string | undefined {
  if (typeof bound === 'object') return formatString(bound, isMax);
  switch (type.kind) {
    case 'boolean':
      return String(bound === 1);
    case 'date':
      return `"${new Date(Number(bound) * 86_400_000).toISOString().slice(0, 10)}"`;
    case 'timestamp':
    case 'timestamp_ntz': {
      // Delta keeps milliseconds, so the bounds are rounded outwards.
      const micros = BigInt(bound) + (isMax ? 999n : 0n);
      const millis = Number((micros - (((micros % 1000n) + 1000n) % 1000n)) / 1000n);
      const text = new Date(Math.min(millis, MAX_SECONDS * 1000 + 999)).toISOString();
      if (millis > MAX_SECONDS * 1000 + 999) return `"${text.slice(0, -1)}999${type.kind === 'timestamp' ? 'Z' : ''}"`;
      return `"${type.kind === 'timestamp' ? text : text.slice(0, -1)}"`;
    }
    case 'decimal': {
      const digits = String(bound)
        .replace('-', '')
        .padStart(type.scale + 1, '0');
      const point = digits.length - type.scale;
      return `${bound < 0 ? '-' : ''}${digits.slice(0, point)}${type.scale > 0 ? '.' : ''}${digits.slice(point)}`;
    }
    case 'double':
    case 'float':
      // Some engines sort -0 below 0.
      if (bound === 0) return isMax ? '0.0' : '-0.0';
      return /[.e]/.test(String(bound)) ? String(bound) : `${bound}.0`;
    default:
      return String(bound);
  }
}

function formatString(bytes: Buffer, isMax: boolean): string | undefined {
  if (bytes.length <= STRING_PREFIX) return JSON.stringify(bytes.toString());
  let cut = STRING_PREFIX;
  while ((bytes[cut] & 0xc0) === 0x80) cut--;
  const prefix = bytes.toString('utf8', 0, cut);
  if (!isMax) return JSON.stringify(prefix);
  return bytes.toString('utf8', cut).startsWith(LAST_CHARACTER) ? undefined : JSON.stringify(prefix + LAST_CHARACTER);
}
