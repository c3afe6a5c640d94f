import { type Cursor, unzigzag } from '../cursor.js';
import { Damage } from '../damage.js';

/** A bigint only where a number might not be exact. */
export type Integer = number | bigint;

/** The widths that five bits stand for. */
const WIDTHS = [...Array.from({ length: 24 }, (_, index) => index + 1), 26, 28, 30, 32, 40, 48, 56, 64];
const [SHORT_REPEAT, DIRECT, PATCHED_BASE] = [0, 1, 2];
const MIN_REPEAT = 3;

function oneByOne<T>(nextRun: () => T[]): () => T {
  let run: T[] = [];
  let at = 0;
  return () => {
    if (at === run.length) {
      run = nextRun();
      at = 0;
    }
    return run[at++];
  };
}

export function byteRuns(cursor: Cursor): () => number {
  return oneByOne(() => {
    const header = cursor.byte();
    return header < 128 ? new Array(header + MIN_REPEAT).fill(cursor.byte()) : [...cursor.take(256 - header)];
  });
}

export function booleanRuns(cursor: Cursor): () => boolean {
  const nextByte = byteRuns(cursor);
  let byte = 0;
  let mask = 0;
  return () => {
    mask >>= 1;
    if (mask === 0) {
      byte = nextByte();
      mask = 0x80;
    }
    return (byte & mask) !== 0;
  };
}

export function integerRuns(cursor: Cursor, version: 1 | 2, signed: boolean): () => Integer {
  const decode = signed ? unzigzag : (value: Integer) => value;
  return oneByOne(() => (version === 1 ? runV1(cursor, decode) : runV2(cursor, decode)));
}

function runV1(cursor: Cursor, decode: (value: Integer) => Integer): Integer[] {
  const header = cursor.byte();
  if (header >= 128) return Array.from({ length: 256 - header }, () => decode(cursor.varint()));
  const step = (cursor.byte() << 24) >> 24;
  return series(decode(cursor.varint()), header + MIN_REPEAT, () => step);
}

function runV2(cursor: Cursor, decode: (value: Integer) => Integer): Integer[] {
  const header = cursor.byte();
  const encoding = header >> 6;
  if (encoding === SHORT_REPEAT) {
    const [value] = unpack(cursor, 1, 8 * ((header >> 3) + 1));
    return new Array((header & 7) + MIN_REPEAT).fill(decode(value));
  }
  const widthCode = (header >> 1) & 31;
  const count = (((header & 1) << 8) | cursor.byte()) + 1;
  if (encoding === DIRECT) return unpack(cursor, count, WIDTHS[widthCode]).map(decode);
  if (encoding === PATCHED_BASE) return patchedRun(cursor, count, WIDTHS[widthCode]);

  const first = decode(cursor.varint());
  const step = cursor.signedVarint();
  if (widthCode === 0) return series(first, count, () => step);
  // The later steps are magnitudes, in the direction of the first.
  const steps = unpack(cursor, count - 2, WIDTHS[widthCode]);
  return series(first, count, (index) => (index === 0 ? step : step < 0 ? -steps[index - 1] : steps[index - 1]));
}

/** Narrow offsets from a base, and a list that gives the few wide ones their high bits. */
function patchedRun(cursor: Cursor, count: number, width: number): Integer[] {
  const [third, fourth] = [cursor.byte(), cursor.byte()];
  const baseBits = 8 * ((third >> 5) + 1);
  const stored = BigInt(unpack(cursor, 1, baseBits)[0]);
  const magnitude = BigInt.asUintN(baseBits - 1, stored);
  const base = narrow(stored === magnitude ? magnitude : -magnitude);
  const offsets = unpack(cursor, count, width);

  const patchWidth = WIDTHS[third & 31];
  const entryWidth = WIDTHS.find((it) => it >= patchWidth + (fourth >> 5) + 1);
  if (entryWidth === undefined) throw new Damage('a patch is wider than 64 bits');
  let at = 0;
  for (const entry of unpack(cursor, fourth & 31, entryWidth).map(BigInt)) {
    at += Number(entry >> BigInt(patchWidth));
    if (at >= count) throw new Damage('a patch lies outside its run');
    offsets[at] = narrow(BigInt(offsets[at]) | (BigInt.asUintN(patchWidth, entry) << BigInt(width)));
  }
  return offsets.map((offset) => add(base, offset));
}

function series(first: Integer, count: number, stepAfter: (index: number) => Integer): Integer[] {
  const values = [first];
  for (let index = 0; index < count - 1; index++) values.push(add(values[index], stepAfter(index)));
  return values;
}

/** Wraps around at 64 bits, as the writer's subtraction did. */
function add(a: Integer, b: Integer): Integer {
  if (typeof a === 'number' && typeof b === 'number' && Number.isSafeInteger(a + b)) return a + b;
  return narrow(BigInt.asIntN(64, BigInt(a) + BigInt(b)));
}

function narrow(value: bigint): Integer {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** Unsigned values of `width` bits, most significant first. The last byte is padded. */
function unpack(cursor: Cursor, count: number, width: number): Integer[] {
  const values: Integer[] = [];
  let byte = 0;
  let bitsLeft = 0;
  function bits(wanted: number): number {
    let value = 0;
    for (let missing = wanted; missing > 0; ) {
      if (bitsLeft === 0) {
        byte = cursor.byte();
        bitsLeft = 8;
      }
      const taken = Math.min(missing, bitsLeft);
      bitsLeft -= taken;
      missing -= taken;
      value = value * (1 << taken) + ((byte >> bitsLeft) & ((1 << taken) - 1));
    }
    return value;
  }
  while (values.length < count) {
    values.push(width <= 48 ? bits(width) : narrow((BigInt(bits(width - 32)) << 32n) | BigInt(bits(32))));
  }
  return values;
}
