import { isUtf8 } from 'node:buffer';
import { Bytes } from '../columns/bytes.js';
import { codeOf, FileError } from '../errors.js';
import { releaseChunk } from '../storage/chunk-pool.js';
import { findLineEnd } from './lines.js';
import type { ReadingOptions } from './options.js';

class SampleEnd extends Error {}

const RESCANS_PER_BYTE = 16;

let spare: Bytes | undefined;

/** The part of a text file that is in memory, as valid UTF-8. A reader consumes it by moving `position`. */
export class TextWindow {
  readonly bytes = spare ?? new Bytes(1 << 16);
  position = 0;
  /** No more bytes will come. */
  ended = false;
  /** Undefined where CR, LF and CRLF all end a line. */
  readonly lineSep: Buffer | undefined;
  private dropped = 0;
  private rescanned = 0;
  private validated = 0;
  private readonly chunks: AsyncIterator<Uint8Array>;

  constructor(
    chunks: AsyncIterable<Uint8Array>,
    private readonly options: Pick<ReadingOptions, 'encoding' | 'maxRecordSize' | 'lineSep'>,
    private readonly sampleBytes = Infinity,
  ) {
    spare = undefined;
    this.lineSep = options.lineSep === undefined ? undefined : Buffer.from(options.lineSep);
    this.bytes.set('');
    this.chunks = (options.encoding === 'utf-8' ? chunks : toUtf8(chunks, options.encoding))[Symbol.asyncIterator]();
  }

  /** Runs a reader, and then lets go of the file. */
  async use(read: () => Promise<void>): Promise<void> {
    try {
      await this.fill(4);
      this.skipByteOrderMark();
      await read();
    } catch (error) {
      if (!(error instanceof SampleEnd)) throw error;
    } finally {
      await this.chunks.return?.();
      spare = this.bytes;
    }
  }

  get available(): number {
    return this.bytes.length - this.position;
  }

  /** Where a position in the window is in the file's text. */
  offsetOf(position: number): number {
    return this.dropped + position;
  }

  skipByteOrderMark(): boolean {
    const found = this.bytes.view.getInt32(this.position) >>> 8 === 0xefbbbf;
    if (found) this.position += 3;
    return found;
  }

  /** Where the line ends, before its separator. -1 if the window ends too soon to tell. */
  lineEnd(start: number): number {
    return findLineEnd(this.bytes, start, this.lineSep, this.ended);
  }

  /** From the position up to `end`, less the line breaks that it ends with. */
  recordText(end: number): string {
    const { buffer } = this.bytes;
    let last = end;
    while (last > this.position && (buffer[last - 1] === 0x0a || buffer[last - 1] === 0x0d)) last--;
    return this.bytes.text(this.position, last);
  }

  /** For bytes up to `end` that were read in vain. If every broken record runs far on, the time would be quadratic. */
  countRescan(end: number): void {
    this.rescanned += end - this.position;
    if (this.rescanned <= RESCANS_PER_BYTE * this.offsetOf(this.position) + 2 * this.options.maxRecordSize) return;
    throw new FileError(
      `Near byte ${this.offsetOf(this.position)}, so many quotes or brackets are left open that its records cannot be told apart. Repair it there.`,
    );
  }

  /** Ends the reading here if this is a sample and it is large enough. Called between records. */
  checkSample(rows: number): void {
    if (rows > 0 && this.offsetOf(this.position) >= this.sampleBytes) throw new SampleEnd();
  }

  /** Where a reader should pause for `checkSample`. */
  get pausePosition(): number {
    return Math.min(Math.max(this.sampleBytes - this.dropped, this.position + 1), this.bytes.length + 1);
  }

  /** For a record that runs past the end. It at least doubles, so that reading the record again stays linear. */
  async more(): Promise<void> {
    this.checkRecordSize(this.position, this.bytes.length);
    await this.fill(Math.min(2 * this.available, this.options.maxRecordSize) + 1);
  }

  checkRecordSize(start: number, end: number): void {
    if (end - start <= this.options.maxRecordSize) return;
    throw new FileError(
      `The record at byte ${this.offsetOf(start)} is larger than maxRecordSize (${this.options.maxRecordSize} bytes). ` +
        'Look there for an unclosed quote, bracket or tag, set recordsPath or rowTag if the rows are inside it, or raise the limit.',
    );
  }

  /** Reads until `wanted` bytes are available or the file ends. Earlier positions lose their meaning. */
  async fill(wanted: number): Promise<void> {
    if (this.ended || this.available >= wanted) return;
    const { bytes } = this;
    const drop = Math.min(this.position, this.validated);
    bytes.buffer.copyWithin(0, drop, bytes.length);
    bytes.length -= drop;
    this.position -= drop;
    this.validated -= drop;
    this.dropped += drop;
    while (!this.ended && this.available < wanted) {
      const { done, value } = await this.chunks.next();
      if (done) this.ended = true;
      else {
        bytes.append(value);
        releaseChunk(value);
      }
    }
    bytes.seal();
    this.validate();
  }

  private validate(): void {
    const { buffer, length } = this.bytes;
    let end = length;
    // The last character may be cut, so it waits for the next chunk.
    while (!this.ended && end > this.validated && length - end < 4 && buffer[end - 1] >= 0x80) {
      if (buffer[--end] >= 0xc0) break;
    }
    if (!isUtf8(buffer.subarray(this.validated, end))) throw encodingError('utf-8');
    this.validated = end;
  }
}

async function* toUtf8(chunks: AsyncIterable<Uint8Array>, encoding: string): AsyncIterable<Uint8Array> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  try {
    for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
    yield Buffer.from(decoder.decode());
  } catch (error) {
    throw codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA' ? encodingError(encoding) : error;
  }
}

export function encodingError(encoding: string): FileError {
  return new FileError(
    `It is not ${encoding.toUpperCase()} text. If it is text, set the encoding option, such as windows-1252 or utf-16le.`,
  );
}
