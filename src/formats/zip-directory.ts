import { callbackify } from 'node:util';
import yauzl from 'yauzl';
import { FileError, messageOf } from '../errors.js';
import { damaged } from './codecs/codec.js';
import type { Input } from './reader.js';

export type Archive = Pick<Input, 'size' | 'read'>;

export interface Entry {
  name: string;
  isEncrypted: boolean;
  method: number;
  crc: number;
  size: number;
  storedSize: number;
  offset: number;
}

const MAX_DIRECTORY = 64 << 20;
const ENTRY_MARK = 0x02014b50;
const ZIP64_END_MARK = 0x06064b50;
const END_LENGTH = 22;
const LOCATOR_LENGTH = 20;

const broken = (detail: string) => damaged('zip', detail);

/** yauzl reads twice for each entry. This keeps the archive's end in memory, so that a store is asked once or twice. */
class TailReader extends yauzl.RandomAccessReader {
  private tail = Buffer.alloc(0);
  /** What this reader threw. An error of the store must not be taken for damage. */
  failure: unknown;

  constructor(private readonly archive: Archive) {
    super();
  }

  /** The bytes from `start` to the archive's end. */
  async from(start: number): Promise<Buffer> {
    const length = this.archive.size - start;
    if (length < 0) throw broken('its directory is not where it should be');
    if (length > MAX_DIRECTORY) throw new FileError('Its list of members is larger than 64 MiB. Split the archive.');
    if (length > this.tail.length) {
      const chunks: Uint8Array[] = [];
      for await (const chunk of this.archive.read({ start, end: this.archive.size - this.tail.length }))
        chunks.push(chunk);
      this.tail = Buffer.concat([...chunks, this.tail]);
    }
    return this.tail.subarray(this.tail.length - length);
  }

  override read = callbackify(async (target: Buffer, offset: number, length: number, position: number) => {
    try {
      return (await this.from(position)).copy(target, offset, 0, length);
    } catch (error) {
      this.failure = error;
      throw error;
    }
  });
}

/** The entries of a zip archive's central directory, and the offset at which the directory starts. */
export async function readDirectory(archive: Archive): Promise<{ start: number; entries: Entry[] }> {
  const reader = new TailReader(archive);
  const refuse = (error: unknown): never => {
    throw reader.failure ?? refusalOf(messageOf(error));
  };
  // Names are left to us: yauzl takes one without the UTF-8 flag for CP437, and macOS sets no flag.
  const options = { decodeStrings: false, validateEntrySizes: false };
  const zip = await yauzl.fromRandomAccessReaderPromise(reader, archive.size, options).catch(refuse);
  const cursor = () => Number(zip.readEntryCursor);
  const [start, count] = [cursor(), zip.entryCount];
  const directory = await reader.from(start);
  const rest = () => directory.subarray(cursor() - start);

  // Writers without zip64 let the count wrap round, and yauzl would stop there, with members unread.
  zip.entryCount = Number.POSITIVE_INFINITY;
  const entries: Entry[] = [];
  const listed = zip.eachEntry();
  while (startsWith(rest(), ENTRY_MARK)) entries.push(entryOf((await listed.next().catch(refuse)).value));
  if (entries.length % 0x10000 !== count % 0x10000) throw broken('members are missing from its directory');
  // As when two archives are joined with `cat`: the last one's offsets lead into the first.
  if (rest().length !== zip64EndLength(rest()) + END_LENGTH + zip.comment.length) {
    throw broken('its directory is not where it should be');
  }
  return { start, entries };
}

function entryOf(entry: yauzl.Entry): Entry {
  // No one reads an empty member, so it is checked here.
  if (entry.uncompressedSize === 0 && entry.crc32 !== 0) throw broken('a checksum does not match');
  return {
    name: entry.fileNameRaw.toString().replaceAll('\\', '/'),
    isEncrypted: entry.isEncrypted(),
    method: entry.compressionMethod,
    crc: entry.crc32,
    size: entry.uncompressedSize,
    storedSize: entry.compressedSize,
    offset: entry.relativeOffsetOfLocalHeader,
  };
}

/** yauzl's errors have no codes, so they are told apart by their words. */
function refusalOf(message: string): Error {
  if (message.startsWith('multi-disk'))
    return new FileError('It is one part of a split zip archive. Upload it as one.');
  if (message.startsWith('strong encryption')) return new FileError('It is encrypted. Upload it without a password.');
  const hasNoEnd = /^(End of central directory|Invalid comment length)/.test(message);
  return broken(hasNoEnd ? 'it does not end with a directory' : `its directory is broken: ${message}`);
}

/** The length of zip64's end record and its locator, if `bytes` start with them. */
function zip64EndLength(bytes: Buffer): number {
  return startsWith(bytes, ZIP64_END_MARK) ? 12 + Number(bytes.readBigUInt64LE(4)) + LOCATOR_LENGTH : 0;
}

function startsWith(bytes: Buffer, mark: number): boolean {
  return bytes.length >= END_LENGTH && bytes.readUInt32LE(0) === mark;
}
