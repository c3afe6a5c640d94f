import type { Column } from './column.js';
import { COMPARED_BYTES, countValid, extremeRows } from './extremes.js';
import { MAX_SECONDS } from './times.js';
import { decimalText } from './typed-text.js';

/** Spark's defaults. */
const INDEXED_COLUMNS = 32;
const STRING_PREFIX = 32;
const LAST_CHARACTER = '\u{10FFFF}';

type Bound = number | bigint | Buffer;

interface Range {
  nulls: number;
  min?: Bound;
  max?: Bound;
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
      const written = Math.min(length, column.length);
      const valid = countValid(column, written);
      range.nulls += length - valid;
      if (valid === 0) continue;
      const rows = extremeRows(column, written);
      if (!rows) {
        range.unbounded = true;
        continue;
      }
      const [min, max] = rows.map((row) => boundAt(column, row));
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
    case 'decimal':
      return decimalText(bound, type.scale);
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
