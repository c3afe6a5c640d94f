import { crc32 } from 'node:zlib';
import type { ByteSource } from '../../codecs/byte-source.js';
import { bzip2Block } from '../../codecs/bzip2.js';
import type { BlockDecoder } from '../../codecs/codec.js';
import { ExpansionGuard } from '../../codecs/expansion.js';
import { snappyBlock } from '../../codecs/snappy.js';
import { loadZstd, zstdBlock } from '../../codecs/zstd.js';
import type { ReadingOptions } from '../../options.js';
import { asBuffer, Cursor } from '../cursor.js';
import { checkSize, Damage, notFormat, unsupported } from '../damage.js';
import { deflateBlock } from '../deflate.js';

const MAGIC = 'Obj\x01';
const SYNC_LENGTH = 16;
const MAX_METADATA_ENTRIES = 10_000;
/** Only records with nothing in them can outnumber their block's bytes. */
const MAX_EMPTY_RECORDS = 1 << 16;

const CODECS = new Map<string, BlockDecoder>([
  ['null', (block) => block],
  ['deflate', deflateBlock],
  ['snappy', checkedSnappyBlock],
  ['zstandard', zstdBlock],
  ['bzip2', bzip2Block],
]);

function checkedSnappyBlock(block: Uint8Array, maxLength: number): Uint8Array {
  const data = block.length < 4 ? undefined : snappyBlock(block.subarray(0, -4), maxLength);
  if (!data || crc32(data) !== asBuffer(block).readUInt32BE(block.length - 4)) {
    throw new Damage('a block fails its checksum');
  }
  return data;
}

/** An object container file: a header, and then blocks of records. */
export class Container {
  readonly metadata = new Map<string, string>();
  private sync: Buffer = Buffer.alloc(0);

  constructor(
    private readonly source: ByteSource,
    private readonly options: ReadingOptions,
  ) {}

  async readHeader(): Promise<void> {
    if ((await this.source.take(4)).toString('latin1') !== MAGIC) throw notFormat('Avro', 'it does not start with Obj');
    let [entries, bytes] = [0, 0];
    for (let count = await this.long(); count !== 0; count = await this.long()) {
      if (count < 0) await this.long();
      entries += Math.abs(count);
      if (entries > MAX_METADATA_ENTRIES) throw new Damage('its header has no end');
      for (let left = Math.abs(count); left > 0; left--) {
        const [key, value] = [await this.sized('Its header'), await this.sized('Its header')];
        bytes += key.length + value.length;
        checkSize('Its header', bytes, this.options);
        this.metadata.set(key.toString(), value.toString());
      }
    }
    this.sync = Buffer.from(await this.exactly(SYNC_LENGTH));
  }

  /** `open` decompresses, which a sample does without. */
  async *blocks(): AsyncIterable<{ count: number; open(): Cursor }> {
    const name = this.metadata.get('avro.codec') || 'null';
    const codec = CODECS.get(name);
    if (!codec)
      throw unsupported(`the codec ${name.slice(0, 40)}`, 'Write it with deflate, snappy, zstandard or bzip2.');
    if (codec === zstdBlock) await loadZstd();
    const guard = new ExpansionGuard(this.options.maxCompressionRatio);
    while (!(await this.source.isAtEnd())) {
      const count = await this.long();
      const stored = await this.sized('A block');
      if (!this.sync.equals(await this.exactly(SYNC_LENGTH))) throw new Damage('a block does not end in its marker');
      const open = () => {
        const bytes = asBuffer(guard.block(stored, codec));
        if (count < 0 || count > Math.max(bytes.length, MAX_EMPTY_RECORDS))
          throw new Damage('a block has an absurd count');
        return new Cursor(bytes);
      };
      yield { count, open };
    }
  }

  private async long(): Promise<number> {
    const cursor = new Cursor(await this.source.peek(10));
    const value = Number(cursor.signedVarint());
    this.source.skip(cursor.at);
    return value;
  }

  private async sized(what: string): Promise<Buffer> {
    const length = await this.long();
    checkSize(what, length, this.options);
    return this.exactly(length);
  }

  private async exactly(length: number): Promise<Buffer> {
    const bytes = await this.source.take(length);
    if (bytes.length !== length) throw new Damage('it is cut short');
    return bytes;
  }
}
