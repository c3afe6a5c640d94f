import { FileError } from '../../errors.js';

export type Chunks = AsyncIterable<Uint8Array>;

/** Decodes one whole compressed block, or throws `BlockTooLarge` rather than return more than `maxLength` bytes. */
export type BlockDecoder = (block: Uint8Array, maxLength: number) => Uint8Array;

export class BlockTooLarge extends FileError {
  constructor(maxLength: number) {
    super(`A compressed block in it holds more than the ${maxLength} bytes that it may. It seems damaged.`);
  }
}

export function damaged(codec: string, detail: string): FileError {
  return new FileError(`Its ${codec} data is cut short or damaged (${detail}). Upload the file again.`);
}

/** Joins a decoder's output, and stops the decoder as soon as there is too much. */
export function joinWithin(pieces: Iterable<Uint8Array>, maxLength: number): Uint8Array {
  const kept: Uint8Array[] = [];
  let length = 0;
  for (const piece of pieces) {
    length += piece.length;
    if (length > maxLength) throw new BlockTooLarge(maxLength);
    kept.push(piece);
  }
  return kept.length === 1 ? kept[0] : Buffer.concat(kept);
}
