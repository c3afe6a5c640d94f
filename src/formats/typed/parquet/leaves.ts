import type { Data } from 'apache-arrow';
import type { ScalarType, Value } from '../../../columns/file-type.js';
import { clockText, NANOS_PER_DAY, uuidText } from '../../../columns/typed-text.js';
import { Primitive } from '../../../columns/variant/encoding.js';
import type { SimpleKind } from '../../../schema/data-type.js';
import { type RebaseMode, rebase } from '../calendar.js';
import { Damage } from '../damage.js';
import { decimalType, unscaledOf } from '../logical-values.js';
import { arrow } from './arrow.js';
import { Physical } from './footer.js';
import type { Struct } from './thrift.js';

/** What one column's physical values mean. */
export interface Leaf {
  type: ScalarType | { kind: 'void' };
  get(data: Data, index: number): Value;
  /** Set where values are stored just as a column of this type holds them. Ancient times may still need a rebase. */
  asStored?: RebaseMode;
  /** Its group is marked as a VARIANT. */
  isInVariant?: boolean;
  /** The primitive that its stored values are in a VARIANT, where `type` does not tell that. */
  variantType?: number;
}

export interface Calendars {
  datetime: RebaseMode;
  int96: RebaseMode;
}

type Annotation =
  | { is: 'text' | 'date' | 'uuid' | 'half' | 'void' | 'decimal' | 'nothing' }
  | { is: 'integer'; bits: number; signed: boolean }
  | { is: 'time' | 'timestamp'; nanos: bigint; utc: boolean };

const JULIAN_DAY_OF_1970 = 2_440_588;
const integers = (signed: boolean) => [8, 16, 32, 64].map((bits) => ({ is: 'integer', bits, signed }) as const);
const times = (is: 'time' | 'timestamp') => [1_000_000n, 1000n].map((nanos) => ({ is, nanos, utc: true }));
const plain = (...names: ('text' | 'date' | 'decimal' | 'nothing')[]) => names.map((is) => ({ is }));

/** The older annotations, by their number. */
const CONVERTED: Annotation[] = [
  ...plain('text', 'nothing', 'nothing', 'nothing', 'text', 'decimal', 'date'),
  ...times('time'),
  ...times('timestamp'),
  ...integers(false),
  ...integers(true),
  ...plain('text'),
];

/** The newer ones that have no parameters, by their field. */
const LOGICAL = {
  1: 'text',
  4: 'text',
  5: 'decimal',
  6: 'date',
  11: 'void',
  12: 'text',
  14: 'uuid',
  15: 'half',
} as const;

function annotationOf(element: Struct): Annotation {
  const logical = element.struct(10);
  const integer = logical?.struct(10);
  if (integer) return { is: 'integer', bits: integer.size(1), signed: integer.fields[2] === true };
  const time = logical?.struct(7) ?? logical?.struct(8);
  if (time) {
    const unit = time.struct(2);
    const nanos = unit?.struct(1) ? 1_000_000n : unit?.struct(2) ? 1000n : 1n;
    return { is: logical?.struct(7) ? 'time' : 'timestamp', nanos, utc: time.fields[1] === true };
  }
  const is = Object.entries(LOGICAL).find(([id]) => logical?.struct(Number(id)))?.[1];
  return is ? { is } : (CONVERTED[element.number(6) ?? -1] ?? { is: 'nothing' });
}

const stored = (data: Data, index: number): number | bigint => data.values[index];

function bytesAt({ values, valueOffsets, stride }: Data, index: number): Buffer {
  const start = valueOffsets ? valueOffsets[index] : index * stride;
  return Buffer.from(values.buffer, values.byteOffset + start, valueOffsets ? valueOffsets[index + 1] - start : stride);
}

const leaf = (kind: SimpleKind, get: Leaf['get'], asStored?: RebaseMode): Leaf => ({ type: { kind }, get, asStored });

/** An annotation that does not suit the physical type is passed over, which keeps the stored value. */
export function leafOf(element: Struct, calendars: Calendars): Leaf {
  const annotation = annotationOf(element);
  const physical = element.size(1);
  if (annotation.is === 'void') return { type: { kind: 'void' }, get: () => null };
  switch (physical) {
    case Physical.boolean:
      return leaf('boolean', ({ values }, index) => (values[index >> 3] & (1 << (index & 7))) !== 0);
    case Physical.float:
      return leaf('float', stored, 'CORRECTED');
    case Physical.double:
      return leaf('double', stored, 'CORRECTED');
    case Physical.int96:
      return leaf('timestamp', (data, index) => rebase(int96Nanos(bytesAt(data, index)), calendars.int96));
    case Physical.int32:
    case Physical.int64:
      if (annotation.is === 'decimal') return { type: decimalOf(element), get: stored };
      return integerLeaf(physical === Physical.int64, annotation, calendars.datetime);
    default:
      return bytesLeaf(element, annotation, physical === Physical.fixed ? element.size(2) : undefined);
  }
}

function integerLeaf(isLong: boolean, annotation: Annotation, mode: RebaseMode): Leaf {
  if (annotation.is === 'date' && !isLong) return leaf('date', (data, at) => rebase(stored(data, at), mode), mode);
  if (annotation.is === 'time' || annotation.is === 'timestamp') {
    const nanosAt = (data: Data, index: number) => BigInt(stored(data, index)) * annotation.nanos;
    if (annotation.is === 'time') {
      const variantType = annotation.nanos === 1000n ? Primitive.time : undefined;
      return { ...leaf('string', (data, index) => clockText(nanosAt(data, index))), variantType };
    }
    const asStored = isLong && annotation.nanos === 1000n ? mode : undefined;
    const inNanos = annotation.utc ? Primitive.timestampNanos : Primitive.zonelessNanos;
    return {
      ...leaf(annotation.utc ? 'timestamp' : 'timestamp_ntz', (data, at) => rebase(nanosAt(data, at), mode), asStored),
      variantType: annotation.nanos === 1n ? inNanos : undefined,
    };
  }
  const { bits, signed } = annotation.is === 'integer' ? annotation : { bits: 32, signed: true };
  if (isLong && !signed) {
    return {
      type: { kind: 'decimal', precision: 20, scale: 0 },
      get: (data, at) => BigInt.asUintN(64, data.values[at]),
    };
  }
  if (isLong) return leaf('long', stored, 'CORRECTED');
  // An unsigned integer needs the next wider type.
  const width = signed ? bits : 2 * bits;
  if (width > 32 && !signed) return leaf('long', (data, index) => data.values[index] >>> 0);
  return leaf(width === 8 ? 'byte' : width === 16 ? 'short' : 'integer', stored, 'CORRECTED');
}

function bytesLeaf(element: Struct, { is }: Annotation, width: number | undefined): Leaf {
  if (is === 'decimal') return { type: decimalOf(element), get: (data, index) => unscaledOf(bytesAt(data, index)) };
  if (is === 'uuid' && width === 16)
    return { ...leaf('string', (data, index) => uuidText(bytesAt(data, index))), variantType: Primitive.uuid };
  if (is === 'half' && width === 2) {
    return leaf('float', (data, index) => arrow.util.uint16ToFloat64(bytesAt(data, index).readUInt16LE()));
  }
  return leaf(is === 'text' ? 'string' : 'binary', bytesAt, width === undefined ? 'CORRECTED' : undefined);
}

function decimalOf(element: Struct): ScalarType {
  const logical = element.struct(10)?.struct(5);
  const type = decimalType(logical?.number(2) ?? element.number(8), logical?.number(1) ?? element.number(7) ?? 0);
  if (!type) throw new Damage(`the decimal ${element.text(4)} has an impossible precision or scale`);
  return type;
}

/** Nanoseconds into the day, then the Julian day. */
function int96Nanos(bytes: Buffer): bigint {
  const nanos = BigInt(bytes.readInt32LE(8) - JULIAN_DAY_OF_1970) * NANOS_PER_DAY + bytes.readBigInt64LE(0);
  // Spark computes these in 64-bit microseconds, which overflow for its latest times and wrap back when it reads them.
  return BigInt.asIntN(64, nanos / 1000n) * 1000n + (nanos % 1000n);
}
