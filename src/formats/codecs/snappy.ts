import { createRequire } from 'node:module';
import { messageOf } from '../../errors.js';
import { ByteSource } from './byte-source.js';
import { BlockTooLarge, type Chunks, damaged } from './codec.js';

const MAX_FRAME = 64 << 10;
/** Hadoop's blocks are as large as its buffer, 256 KiB unless configured. */
const MAX_HADOOP_BLOCK = 64 << 20;
/** Three bytes stand for 64 at most. */
const MAX_RATIO = 22;

// The addon is loaded by the first block, so that a run with no Snappy to read does not wait for it.
const require = createRequire(import.meta.url);
let snappy: typeof import('snappy') | undefined;

/** A raw block, which starts with its length. */
export function snappyBlock(block: Uint8Array, maxLength: number): Uint8Array {
  let length = 0;
  for (let at = 0; at < 5 && at < block.length; at++) {
    length += (block[at] & 0x7f) * 128 ** at;
    if (block[at] < 0x80) break;
  }
  if (length > block.length * MAX_RATIO) throw damaged('snappy', 'a block has an impossible length');
  if (length > maxLength) throw new BlockTooLarge(maxLength);
  snappy ??= require('snappy') as typeof import('snappy');
  try {
    return snappy.uncompressSync(block, { asBuffer: true, copyOutputData: true }) as Buffer;
  } catch (error) {
    throw damaged('snappy', messageOf(error));
  }
}

/** Snappy's own framing format. */
export async function* framedSnappyStream(chunks: Chunks): Chunks {
  const source = new ByteSource(chunks);
  while (!(await source.isAtEnd())) {
    const header = await exactly(source, 4);
    const body = await exactly(source, header.readUIntLE(1, 3));
    const type = header[0];
    if (type >= 0x80) continue; // Padding, and the mark that starts each stream.
    if (type > 1 || body.length < 4) throw damaged('snappy', 'a frame is of no known kind');
    const data = type === 0 ? snappyBlock(body.subarray(4), MAX_FRAME) : body.subarray(4);
    if (maskedCrc(data) !== body.readUInt32LE(0)) throw damaged('snappy', 'a checksum does not match');
    yield data;
  }
}

/** Each block is its length, and then raw blocks, each after its own stored length, that add up to it. */
export async function* hadoopSnappyStream(chunks: Chunks): Chunks {
  const source = new ByteSource(chunks);
  const nextLength = async () => {
    const length = (await exactly(source, 4)).readUInt32BE();
    if (length > MAX_HADOOP_BLOCK) throw damaged('snappy', "it is neither framed nor in Hadoop's blocks");
    return length;
  };
  while (!(await source.isAtEnd())) {
    for (let left = await nextLength(); left > 0; ) {
      const data = snappyBlock(await exactly(source, await nextLength()), left);
      left -= data.length;
      yield data;
    }
  }
}

async function exactly(source: ByteSource, length: number): Promise<Buffer> {
  const bytes = await source.take(length);
  if (bytes.length < length) throw damaged('snappy', 'it ends inside a block');
  return bytes;
}

const CRC32C = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  return crc;
});

function maskedCrc(data: Uint8Array): number {
  let crc = -1;
  for (let at = 0; at < data.length; at++) crc = CRC32C[(crc ^ data[at]) & 0xff] ^ (crc >>> 8);
  return (((~crc >>> 15) | (~crc << 17)) + 0xa282ead8) >>> 0;
}
