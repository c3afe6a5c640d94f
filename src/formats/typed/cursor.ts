import { Damage } from './damage.js';

/** Reads through a buffer, and never past its end. */
export class Cursor {
  at = 0;

  constructor(public bytes: Buffer) {}

  get left(): number {
    return this.bytes.length - this.at;
  }

  /** Called when `length` bytes are not there. A subclass may fetch them. */
  protected refill(_length: number): void {
    throw new Damage('a length points past the end of its data');
  }

  byte(): number {
    if (this.at >= this.bytes.length) this.refill(1);
    return this.bytes[this.at++];
  }

  /** Shares the buffer's memory. */
  take(length: number): Buffer {
    const start = this.skip(length);
    return this.bytes.subarray(start, this.at);
  }

  float(): number {
    const start = this.skip(4);
    return this.bytes.readFloatLE(start);
  }

  double(): number {
    const start = this.skip(8);
    return this.bytes.readDoubleLE(start);
  }

  /** Seven bits a byte, lowest first. A bigint only where a number might not be exact. */
  varint(maxBytes = 10): number | bigint {
    let small = 0;
    for (let unit = 1; unit < 2 ** 49; unit *= 128) {
      const byte = this.byte();
      small += (byte & 0x7f) * unit;
      if (byte < 0x80) return small;
    }
    let large = BigInt(small);
    for (let index = 7; index < maxBytes; index++) {
      const byte = this.byte();
      large |= BigInt(byte & 0x7f) << BigInt(7 * index);
      if (byte < 0x80) return maxBytes === 10 ? BigInt.asUintN(64, large) : large;
    }
    throw new Damage('an integer has too many bytes');
  }

  signedVarint(maxBytes = 10): number | bigint {
    return unzigzag(this.varint(maxBytes));
  }

  private skip(length: number): number {
    if (length < 0) throw new Damage('a length is negative');
    if (length > this.left) this.refill(length);
    this.at += length;
    return this.at - length;
  }
}

export function asInt32(value: number | bigint): number {
  if (typeof value === 'bigint' || (value | 0) !== value) throw new Damage('a 32-bit integer has more bits');
  return value;
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function unzigzag(value: number | bigint): number | bigint {
  if (typeof value === 'bigint') return (value >> 1n) ^ -(value & 1n);
  return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
}
