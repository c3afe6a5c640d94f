// Fresh buffers for a large file made V8 collect its whole heap every 64 MB, which took a tenth of a load.

export const CHUNK_BYTES = 1 << 20;
const MAX_SPARES = 4;

const pooled = new WeakSet<ArrayBufferLike>();
const spares: ArrayBufferLike[] = [];

export function newChunk(length: number): Buffer {
  if (length !== CHUNK_BYTES) return Buffer.allocUnsafe(length);
  const memory = spares.pop() ?? Buffer.allocUnsafeSlow(CHUNK_BYTES).buffer;
  pooled.add(memory);
  return Buffer.from(memory);
}

/** The last reader of a chunk is done with it. Only a whole one is reused: others may hold the rest of a piece. */
export function releaseChunk({ buffer, length }: Uint8Array): void {
  if (length === CHUNK_BYTES && pooled.delete(buffer) && spares.length < MAX_SPARES) spares.push(buffer);
}
