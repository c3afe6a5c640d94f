import { taskHost } from '../../task-host.js';
import type { Input } from '../reader.js';
import { Damage } from './damage.js';

/** Holds most footers, and all of a small file, which then costs one request. */
const TAIL_BYTES = 256 << 10;
/** What a reader takes, besides a range, a copy of it, and the range before. */
const DECODING_BYTES = 128 << 20;

/** Ranged reads of a file whose index is at its end. */
export class Ranges {
  private constructor(
    private readonly input: Input,
    readonly tail: Buffer,
    private readonly held = { start: input.size - tail.length, bytes: tail },
  ) {}

  static async open(input: Input): Promise<Ranges> {
    const tail = Buffer.allocUnsafe(Math.min(input.size, TAIL_BYTES));
    await fill(input, input.size - tail.length, tail);
    return new Ranges(input, tail);
  }

  get size(): number {
    return this.input.size;
  }

  /** The same file, with bytes from `start` on that need not be fetched again. */
  holding(start: number, bytes: Buffer): Ranges {
    return new Ranges(this.input, this.tail, { start, bytes });
  }

  /** The result has `spare` more bytes after the range, for the caller to write. */
  async read(start: number, length: number, spare = 0): Promise<Buffer> {
    if (!(start >= 0 && length >= 0 && start + length <= this.size)) throw new Damage('an offset is outside the file');
    await taskHost.reserve(DECODING_BYTES + 3 * length);
    const bytes = Buffer.allocUnsafe(length + spare);
    const inHeld = start - this.held.start;
    if (inHeld >= 0 && inHeld + length <= this.held.bytes.length)
      this.held.bytes.copy(bytes, 0, inHeld, inHeld + length);
    else if (length > 0) await fill(this.input, start, bytes.subarray(0, length));
    return bytes;
  }
}

async function fill(input: Input, start: number, target: Buffer): Promise<void> {
  let length = 0;
  for await (const chunk of input.read({ start, end: start + target.length })) {
    target.set(chunk, length);
    length += chunk.length;
  }
  if (length < target.length) throw new Damage('it is shorter than its listed size');
}
