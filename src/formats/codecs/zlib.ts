import { createGunzip, createInflate, createInflateRaw, type Gunzip, type ZlibOptions } from 'node:zlib';
import { codeOf, messageOf } from '../../errors.js';
import { ByteSource } from './byte-source.js';
import { type Chunks, damaged } from './codec.js';

export const gzipStream = (chunks: Chunks) => members(chunks, 'gzip', createGunzip);
/** With zlib's header and checksum, as Hadoop writes `.deflate`. */
export const deflateStream = (chunks: Chunks) => members(chunks, 'deflate', createInflate);
export const rawDeflateStream = (chunks: Chunks) => members(chunks, 'deflate', createInflateRaw);

/** zlib ignores what follows the end of its data, so that is given to a new decoder: another member, or an error. */
async function* members(chunks: Chunks, codec: string, create: (options: ZlibOptions) => Gunzip): Chunks {
  const source = new ByteSource(chunks);
  try {
    while (!(await source.isAtEnd())) {
      const decoder = create({ chunkSize: 256 << 10 });
      const fed = feed(decoder, source).catch((error) => decoder.destroy(error));
      yield* decoder;
      await fed;
    }
  } catch (error) {
    throw codeOf(error)?.startsWith('Z_') ? damaged(codec, messageOf(error)) : error;
  } finally {
    await source.close();
  }
}

async function feed(decoder: Gunzip, source: ByteSource): Promise<void> {
  for (let chunk = await source.peek(1); chunk.length > 0 && !decoder.destroyed; chunk = await source.peek(1)) {
    const before = decoder.bytesWritten;
    await new Promise((resolve) => decoder.write(chunk, resolve));
    const used = decoder.bytesWritten - before;
    source.skip(used);
    if (used < chunk.length) return;
  }
  decoder.end();
}
