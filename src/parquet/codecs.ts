import { createRequire } from 'node:module';

export type Compression = 'snappy' | 'zstd' | 'gzip' | 'uncompressed';

export interface Codec {
  /** As parquet.thrift numbers it. */
  id: number;
  /** The result shares no memory with the page. */
  compress(page: Uint8Array): Uint8Array;
}

// Required, not imported: Node 20 lexes every CommonJS file that is imported, which each worker would wait for.
const require = createRequire(import.meta.url);
const ZSTD_LEVEL = 3;

/** A call into the library takes longer than the rest of such a page's work, and a wide table has very many of them. */
const TINY_PAGE = 127;

/** Snappy's form for bytes that are left as they are: their number, and a tag with that number less one after it. */
function asSnappyLiteral(page: Uint8Array): Uint8Array {
  const block = Buffer.allocUnsafe(3 + page.length);
  block[0] = page.length;
  block[1] = 60 << 2;
  block[2] = page.length - 1;
  block.set(page, 3);
  return block;
}

const LOADERS: Record<Compression, () => Promise<Codec>> = {
  uncompressed: async () => ({ id: 0, compress: (page) => Buffer.from(page) }),
  async snappy() {
    const { compressSync }: typeof import('snappy') = require('snappy');
    return {
      id: 1,
      compress: (page) =>
        page.length > 0 && page.length <= TINY_PAGE
          ? asSnappyLiteral(page)
          : compressSync(page, { copyOutputData: true }),
    };
  },
  async gzip() {
    const { gzipSync } = await import('node:zlib');
    return { id: 2, compress: (page) => Buffer.from(gzipSync(page)) };
  },
  async zstd() {
    const zstd: typeof import('@bokuweb/zstd-wasm') = require('@bokuweb/zstd-wasm');
    await zstd.init();
    return { id: 6, compress: (page) => zstd.compress(page, ZSTD_LEVEL) };
  },
};

const loaded = new Map<Compression, Promise<Codec>>();

export function codecFor(compression: Compression): Promise<Codec> {
  const codec = loaded.get(compression) ?? LOADERS[compression]();
  loaded.set(compression, codec);
  return codec;
}
