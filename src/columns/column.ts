import { type DataType, type Field, innerTypes } from '../schema/data-type.js';
import { Bytes } from './bytes.js';

type Kind = DataType['kind'];

/** 32-bit words a row. Narrower types are held wide, and narrowed on the way to Arrow. */
const WORDS: Record<Kind, number> = {
  struct: 0,
  string: 1,
  binary: 1,
  variant: 1,
  array: 1,
  map: 1,
  boolean: 1,
  byte: 1,
  short: 1,
  integer: 1,
  date: 1,
  long: 2,
  timestamp: 2,
  timestamp_ntz: 2,
  float: 2,
  double: 2,
  decimal: 4,
};

// Property names are interned, so hot switches compare pointers. A kind sent from another thread is not.
const INTERNED = new Map(Object.keys(WORDS).map((kind) => [kind, kind as Kind]));
const NO_DATA = new Bytes(0);

/** Stands for all of a top-level column's values in the next `rows` rows. Only the encoder looks into the leaves. */
export interface CopiedColumn {
  rows: number;
  leaves: object[];
}

/** Neighbouring rows with one value: a string, or the microseconds of a time. */
export interface Run {
  rows: number;
  value: string | bigint;
}

/**
 * Arrow's buffers for one field, written by row number. Rows that are passed over are null, so a record costs
 * nothing for the columns that it lacks. One class serves every type, which keeps the decoders' loops monomorphic.
 */
export class Column {
  readonly kind: Kind;
  readonly children: Column[];
  /** The bytes of strings. */
  readonly data: Bytes;
  /** One past the last row written, null or not. */
  length = 0;
  validity = new Uint8Array(0);
  /** Values; or, where `hasOffsets`, where each row starts in `data` or in the children. */
  words = new Int32Array(2);
  /** The same memory as `words`. */
  doubles = new Float64Array(this.words.buffer);
  /** How many of `words` a row takes. */
  readonly width: number;
  readonly hasOffsets: boolean;
  readonly declared: boolean;
  /** If set, these are the values of all its rows, and the buffers are empty. Only the Parquet encoder reads them. */
  runs: Run[] | undefined = undefined;
  /** Likewise, for pages that go from a Parquet file into a part as they are. */
  copied: CopiedColumn | undefined = undefined;
  private capacity = 0;

  constructor(
    readonly type: DataType,
    readonly parent: Column | undefined = undefined,
    /** Undefined for the root, an array's elements, and a map's keys and values. */
    readonly field: Field | undefined = undefined,
  ) {
    this.kind = INTERNED.get(type.kind) ?? type.kind;
    this.width = WORDS[type.kind];
    this.declared = field ? field.declared === true : (parent?.declared ?? false);
    const hasData = type.kind === 'string' || type.kind === 'binary' || type.kind === 'variant';
    this.hasOffsets = hasData || type.kind === 'array' || type.kind === 'map';
    this.data = hasData ? new Bytes() : NO_DATA;
    this.children =
      type.kind === 'struct'
        ? type.fields.map((child) => new Column(child.type, this, child))
        : innerTypes(type).map((inner) => new Column(inner, this));
  }

  /** Where the next row's bytes or elements start. */
  get nextOffset(): number {
    return this.words[this.length];
  }

  isValid(row: number): boolean {
    return (this.validity[row >> 3] & (1 << (row & 7))) !== 0;
  }

  /** Makes every row up to `length` exist, as null unless already written. */
  padTo(length: number): void {
    if (length > this.capacity) this.grow(length);
    if (length <= this.length) return;
    if (this.hasOffsets) {
      const words = this.words;
      const offset = words[this.length];
      for (let row = this.length + 1; row <= length; row++) words[row] = offset;
    }
    this.length = length;
  }

  setValid(row: number): void {
    if (row >= this.capacity) this.grow(row + 1);
    this.validity[row >> 3] |= 1 << (row & 7);
    this.length = row + 1;
  }

  /** Makes the rows from `start` up to `end` exist and hold a value, which the caller then writes. */
  setAllValid(start: number, end: number): void {
    this.padTo(start);
    if (end > this.capacity) this.grow(end);
    let row = start;
    for (; row < end && (row & 7) !== 0; row++) this.setValid(row);
    this.validity.fill(0xff, row >> 3, end >> 3);
    for (row = Math.max(row, end & ~7); row < end; row++) this.setValid(row);
    this.length = end;
  }

  /** Adds `count` rows. The first one's bit is where it will be in its byte of `validity`. */
  appendRows(count: number, validity: Uint8Array, words: Int32Array): void {
    const start = this.length;
    if (start + count > this.capacity) this.grow(start + count);
    const earlier = this.validity[start >> 3];
    this.validity.set(validity, start >> 3);
    this.validity[start >> 3] |= earlier;
    this.words.set(words, this.hasOffsets ? start + 1 : start * this.width);
    this.length += count;
  }

  setNull(row: number): void {
    this.validity[row >> 3] &= ~(1 << (row & 7));
  }

  setInt(row: number, value: number): void {
    this.setValid(row);
    this.words[row] = value;
  }

  setDouble(row: number, value: number): void {
    this.setValid(row);
    this.doubles[row] = value;
  }

  /** Stores `high * unit + low` exactly, though a double could not hold it, and without allocating a BigInt. */
  setLong(row: number, high: number, unit: number, low: number): void {
    this.setValid(row);
    const lowWord = (Math.imul(high | 0, unit) + (low | 0)) | 0;
    this.words[2 * row] = lowWord;
    this.words[2 * row + 1] = Math.round((high * unit + low - (lowWord >>> 0)) / 2 ** 32);
  }

  /** A decimal's digits, without the point. */
  setUnscaled(row: number, value: number | bigint): void {
    this.setValid(row);
    const words = this.words;
    if (typeof value === 'number') {
      words[4 * row] = value;
      words[4 * row + 1] = Math.floor(value / 2 ** 32);
      words[4 * row + 2] = words[4 * row + 3] = value < 0 ? -1 : 0;
    } else {
      for (let word = 0; word < 4; word++)
        words[4 * row + word] = Number(BigInt.asIntN(32, value >> BigInt(32 * word)));
    }
  }

  /** Ends a row whose bytes or elements have been written up to `end`. */
  setEnd(row: number, end: number): void {
    if (row > this.length) this.padTo(row);
    this.setValid(row);
    this.words[row + 1] = end;
  }

  setBytes(row: number, from: Bytes, start: number, end: number): void {
    this.data.appendRange(from, start, end);
    this.setEnd(row, this.data.length);
  }

  setString(row: number, value: string | Uint8Array): void {
    this.data.append(value);
    this.setEnd(row, this.data.length);
  }

  /** Writes the value of row `from` again as row `to`, which comes after all that is written. */
  copyRow(from: number, to: number): void {
    if (from >= this.length || !this.isValid(from)) return;
    const [start, end] = [this.words[from], this.words[from + 1]];
    if (this.data !== NO_DATA) this.setBytes(to, this.data, start, end);
    else if (this.hasOffsets) {
      const offset = this.nextOffset - start;
      for (const child of this.children) for (let at = start; at < end; at++) child.copyRow(at, at + offset);
      this.setEnd(to, end + offset);
    } else {
      this.setValid(to);
      this.words.copyWithin(to * this.width, from * this.width, (from + 1) * this.width);
      for (const child of this.children) child.copyRow(from, to);
    }
  }

  /** Forgets row `length` and all after it, half-written ones included. */
  truncate(length: number): void {
    if (length < this.length) {
      this.validity[length >> 3] &= (1 << (length & 7)) - 1;
      this.validity.fill(0, (length >> 3) + 1, (this.length >> 3) + 1);
      this.length = length;
    }
    if (this.data !== NO_DATA) this.data.length = this.nextOffset;
    for (const child of this.children) child.truncate(this.hasOffsets ? this.nextOffset : length);
  }

  /** The memory that `rows` rows take once every column is padded. */
  bytesFor(rows: number): number {
    let bytes = rows * (4 * this.width + 1) + this.data.length;
    for (const child of this.children) bytes += child.bytesFor(this.hasOffsets ? this.nextOffset : rows);
    return bytes;
  }

  private grow(rows: number): void {
    this.capacity = Math.max(rows, this.capacity * 2, 64);
    const validity = new Uint8Array((this.capacity >> 3) + 1);
    validity.set(this.validity);
    this.validity = validity;
    const words = new Int32Array((this.capacity * this.width + 2) & ~1);
    words.set(this.words);
    this.words = words;
    this.doubles = new Float64Array(words.buffer);
  }
}
