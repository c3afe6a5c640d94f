import { inflateRawSync } from 'node:zlib';
import { codeOf, messageOf } from '../../errors.js';
import { BlockTooLarge, damaged } from '../codecs/codec.js';

/** Deflate with no header or checksum, as Avro and ORC use it. */
export function deflateBlock(block: Uint8Array, maxLength: number): Uint8Array {
  try {
    return inflateRawSync(block, { maxOutputLength: maxLength });
  } catch (error) {
    throw codeOf(error) === 'ERR_BUFFER_TOO_LARGE'
      ? new BlockTooLarge(maxLength)
      : damaged('deflate', messageOf(error));
  }
}
