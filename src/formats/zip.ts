import { crc32 } from 'node:zlib';
import { FileError } from '../errors.js';
import { ByteSource } from './codecs/byte-source.js';
import { type Chunks, damaged } from './codecs/codec.js';
import type { ExpansionGuard } from './codecs/expansion.js';
import { CODECS } from './decompress.js';
import type { Archive, Entry } from './zip-directory.js';

export interface ZipMember {
  /** A folder's ends in a slash. */
  name: string;
  /** Once decompressed. */
  size: number;
  /** Its length and checksum are checked when the last chunk has been taken. */
  read(): Chunks;
}

const STORED = 0;
const METHODS: Record<number, ((chunks: Chunks) => Chunks) | undefined> = {
  8: CODECS.rawDeflate,
  12: CODECS.bzip2,
  93: CODECS.zstd,
};

const broken = (detail: string) => damaged('zip', detail);

/** The members of a zip archive, in the order in which they are stored. */
export async function openZip(archive: Archive, guard: ExpansionGuard): Promise<ZipMember[]> {
  const { readDirectory } = await import('./zip-directory.js');
  const { start, entries } = await readDirectory(archive);
  entries.sort((a, b) => a.offset - b.offset);
  // Reading stops where the next member starts, so that no bytes can count for two.
  return entries.map((entry, index) => ({
    name: entry.name,
    size: entry.size,
    read: () => readMember(archive, entry, Math.min(entries[index + 1]?.offset ?? start, start), guard),
  }));
}

/** yauzl's own streams would take two requests for a member, know only deflate, and leave the checksum unchecked. */
async function* readMember(archive: Archive, entry: Entry, end: number, guard: ExpansionGuard): Chunks {
  if (entry.isEncrypted) throw new FileError('It is encrypted. Upload it without a password.');
  const decode = METHODS[entry.method];
  if (!decode && entry.method !== STORED) {
    throw new FileError(`It is compressed with zip method ${entry.method}. Zip it again with deflate, the usual one.`);
  }
  if (entry.offset >= end) throw broken('its members overlap');
  const source = new ByteSource(archive.read({ start: entry.offset, end }));
  try {
    const header = await source.take(30);
    if (header.length < 30 || header.readUInt32LE(0) !== 0x04034b50) throw broken('a member is not where it should be');
    await source.take(header.readUInt16LE(26) + header.readUInt16LE(28));
    const stored = guard.input(source.stream(entry.storedSize));
    let [size, crc] = [0, 0];
    for await (const chunk of decode ? guard.output(decode(stored)) : stored) {
      size += chunk.length;
      if (size > entry.size) break;
      crc = crc32(chunk, crc);
      yield chunk;
    }
    if (size !== entry.size || crc !== entry.crc) throw broken('a checksum does not match');
  } finally {
    await source.close();
  }
}
