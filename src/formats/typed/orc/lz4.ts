import { BlockTooLarge, damaged } from '../../codecs/codec.js';
import { asBuffer, Cursor } from '../cursor.js';

const MIN_MATCH = 4;
const MAX_RATIO = 255;

/** A raw LZ4 block: runs of literal bytes, each but the last followed by a copy of earlier output. */
export function lz4Block(block: Uint8Array, maxLength: number): Uint8Array {
  const input = new Cursor(asBuffer(block));
  const output = Buffer.allocUnsafe(Math.min(maxLength, MAX_RATIO * block.length));
  let at = 0;
  function lengthFrom(nibble: number, base: number): number {
    let length = base + nibble;
    for (let more = nibble === 15 ? 255 : 0; more === 255; length += more) more = input.byte();
    if (at + length > output.length) throw new BlockTooLarge(maxLength);
    return length;
  }
  while (input.left > 0) {
    const token = input.byte();
    for (let left = lengthFrom(token >> 4, 0); left > 0; left--) output[at++] = input.byte();
    if (input.left === 0) break;
    const distance = input.byte() | (input.byte() << 8);
    if (distance === 0 || distance > at) throw damaged('LZ4', 'a copy starts before the block does');
    for (let left = lengthFrom(token & 15, MIN_MATCH); left > 0; left--, at++) output[at] = output[at - distance];
  }
  return output.subarray(0, at);
}
