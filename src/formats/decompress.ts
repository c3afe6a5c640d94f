import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { codeOf, FileError, messageOf } from '../errors.js';

/** Goes by the first bytes, not the name: Firehose leaves `.gz` off, and downloads may undo it and keep it. */
export async function* decompress(stored: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  const chunks = withHead(stored, 2);
  const { value: head } = await chunks.next();
  if (!head) return;
  const whole = (async function* () {
    yield head;
    yield* chunks;
  })();
  try {
    if (head[0] === 0x1f && head[1] === 0x8b) yield* pipeline(whole, createGunzip({ chunkSize: 256 << 10 }), () => {});
    else yield* whole;
  } catch (error) {
    if (!codeOf(error)?.startsWith('Z_')) throw error;
    throw new FileError(`Its gzip data is cut short or damaged (${messageOf(error)}). Upload the file again.`);
  } finally {
    await chunks.return(undefined);
  }
}

/** The same bytes, with at least `length` of them in the first chunk if there are that many. */
async function* withHead(chunks: AsyncIterable<Uint8Array>, length: number): AsyncGenerator<Uint8Array, undefined> {
  let head: Uint8Array | undefined = new Uint8Array();
  for await (const chunk of chunks) {
    const piece: Uint8Array = head?.length ? Buffer.concat([head, chunk]) : chunk;
    head = head && piece.length < length ? piece : undefined;
    if (!head) yield piece;
  }
  if (head?.length) yield head;
}
