import { FileError } from '../../errors.js';
import { type BlockDecoder, BlockTooLarge, type Chunks } from './codec.js';

/** Small files reach any ratio honestly, and cost little if they do not. */
const ALWAYS_ALLOWED = 64 << 20;
/** A block is held whole, whatever the ratio would allow. */
const MAX_BLOCK = 512 << 20;
/** Input earns its allowance in steps this small, so that a bomb is stopped near its start. */
const STEP = 64 << 10;

/** Holds one file to `maxCompressionRatio`: all that came out so far, against all that went in. */
export class ExpansionGuard {
  private allowance = ALWAYS_ALLOWED;

  constructor(private readonly maxRatio: number) {}

  /** Counts bytes as they are stored, on their way to a decoder. */
  async *input(chunks: Chunks): Chunks {
    for await (const chunk of chunks) {
      for (let at = 0; at < chunk.length; at += STEP) {
        const step = chunk.subarray(at, at + STEP);
        this.allowance += step.length * this.maxRatio;
        yield step;
      }
    }
  }

  async *output(chunks: Chunks): Chunks {
    for await (const chunk of chunks) {
      this.allowance -= chunk.length;
      if (this.allowance < 0) throw this.exceeded();
      yield chunk;
    }
  }

  block(stored: Uint8Array, decode: BlockDecoder): Uint8Array {
    this.allowance += stored.length * this.maxRatio;
    try {
      const block = decode(stored, Math.min(this.allowance, MAX_BLOCK));
      this.allowance -= block.length;
      return block;
    } catch (error) {
      throw error instanceof BlockTooLarge && this.allowance <= MAX_BLOCK ? this.exceeded() : error;
    }
  }

  private exceeded(): FileError {
    return new FileError(
      `It expands to more than maxCompressionRatio (${this.maxRatio}) times its compressed size. If it is genuine, raise the limit.`,
    );
  }
}
