import { isUtf8 } from 'node:buffer';
import { FileError } from '../../errors.js';
import { MAX_DECIMAL_DIGITS } from '../../schema/data-type.js';
import type { ScalarType, Value } from '../file-type.js';
import { Basic, MAX_DEPTH, Primitive, VERSION } from './encoding.js';

/** Many objects can name one long key, so a small value could be vast as text. */
const MAX_NAME_BYTES = 256 << 20;

/** The bytes after a primitive's first, by its type. Bytes and strings state theirs. */
const SIZES = [0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, 4, 4, 8, 8, 8, 16];

export const unsound = (why: string) =>
  new FileError(`It holds a VARIANT value that is damaged: ${why}. Upload or write the file again.`);

/** A primitive by its meaning. A time of day is its nanoseconds. */
export type Scalar = [type: ScalarType | { kind: 'void' | 'time' | 'uuid' }, value: Value];

/** Reads VARIANT values that share one dictionary. It trusts none of their bytes. */
export class VariantReader {
  /** The size of the metadata. */
  readonly size: number;
  private readonly width: number;
  private readonly count: number;

  /** Anything may follow the metadata. */
  constructor(private readonly metadata: Buffer) {
    if ((metadata[0] & 15) !== VERSION) throw unsound('its version is not 1');
    this.width = (metadata[0] >> 6) + 1;
    this.count = numberAt(metadata, 1, this.width);
    this.size = this.offsetOf(this.count);
    if (this.size > metadata.length) throw cutShort();
  }

  /** The members of an object, or the elements of an array, each up to the container's end. Undefined for a primitive. */
  itemsOf(value: Buffer): { key: Buffer | undefined; value: Buffer }[] | undefined {
    const [basic, flags] = [value[0] & 3, value[0] >> 2];
    if (basic < Basic.object) return undefined;
    const isObject = basic === Basic.object;
    const ids = flags & (isObject ? 16 : 4) ? 5 : 2;
    const [idWidth, width] = [isObject ? ((flags >> 2) & 3) + 1 : 0, (flags & 3) + 1];
    const count = numberAt(value, 1, ids - 1);
    const offsets = ids + count * idWidth;
    const first = offsets + (count + 1) * width;
    const end = first + numberAt(value, first - width, width);
    if (end > value.length) throw cutShort();
    return Array.from({ length: count }, (_, index) => ({
      key: isObject ? this.key(numberAt(value, ids + index * idWidth, idWidth)) : undefined,
      value: value.subarray(first + numberAt(value, offsets + index * width, width), end),
    }));
  }

  /** Throws unless every engine can read the value, in time and memory like its size. */
  check(whole: Buffer): void {
    // Offsets may point at the same bytes again and again.
    let [bytesLeft, namesLeft] = [whole.length, MAX_NAME_BYTES];
    const visit = (value: Buffer, depth: number): void => {
      if (depth > MAX_DEPTH + 1) throw unsound(`it is nested over ${MAX_DEPTH} deep`);
      const items = this.itemsOf(value);
      bytesLeft -= items ? 1 + items.length : primitiveOf(value).length;
      if (bytesLeft < 0) throw unsound('its parts overlap');
      if (!items) {
        const [{ kind }, content] = scalarOf(value);
        if (kind === 'string' && !isUtf8(content as Buffer)) throw unsound('a string is not UTF-8');
        return;
      }
      const names = new Set<string>();
      for (const { key, value: inner } of items) {
        namesLeft -= key?.length ?? 0;
        if (namesLeft < 0) throw unsound('its keys take over 256 MB');
        if (key && (!isUtf8(key) || names.size === names.add(key.toString('latin1')).size))
          throw unsound('a key is repeated, or is not UTF-8');
        visit(inner, depth + 1);
      }
    };
    visit(whole, 1);
  }

  private key(id: number): Buffer {
    const [start, end] = [this.offsetOf(id), this.offsetOf(Math.min(id + 1, this.count))];
    if (id >= this.count || start > end || end > this.size) throw unsound('a key is not in its dictionary');
    return this.metadata.subarray(start, end);
  }

  private offsetOf(id: number): number {
    const { metadata, width, count } = this;
    return 1 + width * (count + 2) + numberAt(metadata, 1 + width * (id + 1), width);
  }
}

const cutShort = () => unsound('it is cut short');

function numberAt(buffer: Buffer, at: number, width: number): number {
  if (at + width > buffer.length) throw cutShort();
  return buffer.readUIntLE(at, width);
}

/** Just the bytes of the primitive that `value` starts with. */
export function primitiveOf(value: Buffer): Buffer {
  const header = numberAt(value, 0, 1) >> 2;
  const isShort = (value[0] & 3) === Basic.shortString;
  if (!isShort && header >= SIZES.length) throw unsound(`it has the unknown type ${header}`);
  const isSized = header === Primitive.binary || header === Primitive.string;
  const size = 1 + (isShort ? header : SIZES[header] + (isSized ? numberAt(value, 1, 4) : 0));
  if (size > value.length) throw cutShort();
  return value.subarray(0, size);
}

export function scalarOf(value: Buffer): Scalar {
  const body = primitiveOf(value).subarray(1);
  if ((value[0] & 3) === Basic.shortString) return [{ kind: 'string' }, body];
  const type = value[0] >> 2;
  switch (type) {
    case Primitive.null:
      return [{ kind: 'void' }, null];
    case Primitive.true:
    case Primitive.false:
      return [{ kind: 'boolean' }, type === Primitive.true];
    case Primitive.int64:
      return [{ kind: 'long' }, body.readBigInt64LE()];
    case Primitive.double:
      return [{ kind: 'double' }, body.readDoubleLE()];
    case Primitive.float:
      return [{ kind: 'float' }, body.readFloatLE()];
    case Primitive.decimal4:
    case Primitive.decimal8:
    case Primitive.decimal16: {
      if (body[0] > MAX_DECIMAL_DIGITS) throw unsound('a decimal has a scale of over 38');
      const digits = Buffer.from(body.subarray(1)).reverse();
      const unscaled = BigInt.asIntN(8 * digits.length, BigInt(`0x${digits.toString('hex')}`));
      return [{ kind: 'decimal', precision: MAX_DECIMAL_DIGITS, scale: body[0] }, unscaled];
    }
    case Primitive.date:
      return [{ kind: 'date' }, body.readInt32LE()];
    case Primitive.timestamp:
    case Primitive.zoneless:
      return [{ kind: type === Primitive.timestamp ? 'timestamp' : 'timestamp_ntz' }, 1000n * body.readBigInt64LE()];
    case Primitive.timestampNanos:
    case Primitive.zonelessNanos:
      return [{ kind: type === Primitive.timestampNanos ? 'timestamp' : 'timestamp_ntz' }, body.readBigInt64LE()];
    case Primitive.time:
      return [{ kind: 'time' }, 1000n * body.readBigInt64LE()];
    case Primitive.binary:
    case Primitive.string:
      return [{ kind: type === Primitive.binary ? 'binary' : 'string' }, body.subarray(4)];
    case Primitive.uuid:
      return [{ kind: 'uuid' }, body];
    default:
      return [{ kind: 'integer' }, body.readIntLE(0, body.length)];
  }
}
