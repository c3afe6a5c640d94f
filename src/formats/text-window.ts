import { isUtf8 } from 'node:buffer';
import { Bytes } from '../columns/bytes.js';
import { codeOf, FileError } from '../errors.js';
import { releaseChunk } from '../storage/chunk-pool.js';
import { taskHost } from '../task-host.js';
import { findLineEnd } from './lines.js';
import type { ReadingOptions } from './options.js';

class SampleEnd extends Error {}

const RESCANS_PER_BYTE = 16;
/** A record that is longer may be as long as any, and is held here, in its columns, in pages and in a part. */
const LONG_RECORD = 4 << 20;
const COPIES_OF_A_RECORD = 7;

let spare: Bytes | undefined;

/**
 * The records that start from byte `start` up to `end`. Unless `isExact`, the reader guesses where the first begins.
 * It leaves both bounds at what it really read, so that the caller can check that neighbouring spans meet.
 */
export interface Span {
  start: number;
  end: number;
  isExact: boolean;
}

export interface Spanned {
  span: Span;
  isWhole: boolean;
  isTail: boolean;
  readFrom(start: number): AsyncIterable<Uint8Array>;
}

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
  private chunks: AsyncIterator<Uint8Array> | undefined;

  constructor(
    /** A Buffer is all of the text, in UTF-8. */
    text: AsyncIterable<Uint8Array> | Buffer,
    private readonly options: Pick<ReadingOptions, 'encoding' | 'maxRecordSize' | 'lineSep'>,
    private readonly sampleBytes = Infinity,
    /** Set if reading may start or stop in the middle of the file. */
    readonly spanned: Spanned | undefined = undefined,
  ) {
    spare = undefined;
    this.lineSep = options.lineSep === undefined ? undefined : Buffer.from(options.lineSep);
    this.ended = text instanceof Uint8Array;
    this.bytes.set(text instanceof Uint8Array ? text : '');
    if (text instanceof Uint8Array) this.validate();
    else this.chunks = (options.encoding === 'utf-8' ? text : toUtf8(text, options.encoding))[Symbol.asyncIterator]();
  }

  /** Runs a reader, and then lets go of the file. */
  async use(read: () => Promise<void>): Promise<void> {
    try {
      if (!this.ended) await this.fill(4);
      this.skipByteOrderMark();
      await read();
      if (this.spanned) this.spanned.span.end = this.offsetOf(Math.min(this.position, this.bytes.length));
    } catch (error) {
      if (!(error instanceof SampleEnd)) throw error;
    } finally {
      if (this.chunks) await this.chunks.return?.();
      spare = this.bytes;
    }
  }

  /** Moves on to the span's first record. To guess it, `findRecord` starts at the beginning of a line, or else at an `opener`. */
  async enterSpan(findRecord: () => Promise<void>, opener?: number): Promise<void> {
    if (!this.spanned || this.spanned.span.start === 0) return;
    const { span, readFrom } = this.spanned;
    if (span.start > this.offsetOf(this.position)) {
      await this.chunks?.return?.();
      this.dropped = span.isExact || opener ? span.start : span.start - 1;
      const chunks = readFrom(this.dropped);
      this.chunks = (span.isExact ? chunks : this.fromNext(chunks, opener))[Symbol.asyncIterator]();
      this.bytes.set('');
      this.position = this.validated = 0;
      this.ended = false;
      await this.fill(4);
      if (!span.isExact) await findRecord();
    }
    span.start = this.offsetOf(this.position);
  }

  /** A record that starts here belongs to the next span. */
  get isPastSpan(): boolean {
    return this.spanned !== undefined && this.offsetOf(this.position) >= this.spanned.span.end;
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
    if (
      this.rescanned <=
      RESCANS_PER_BYTE * (this.offsetOf(this.position) - (this.spanned?.span.start ?? 0)) +
        2 * this.options.maxRecordSize
    )
      return;
    throw new FileError(
      `Near byte ${this.offsetOf(this.position)}, so many quotes or brackets are left open that its records cannot be told apart. Repair it there.`,
    );
  }

  /** Ends the reading here if this is a sample and it is large enough. Called between records. */
  checkSample(rows: number): void {
    if (rows > 0 && this.offsetOf(this.position) >= this.sampleBytes) throw new SampleEnd();
  }

  /** Where a reader should pause for `checkSample` and `isPastSpan`. */
  get pausePosition(): number {
    const limit = Math.min(this.sampleBytes, this.spanned?.span.end ?? Infinity);
    return Math.min(Math.max(limit - this.dropped, this.position + 1), this.bytes.length + 1);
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
    const { bytes, chunks } = this;
    if (this.ended || !chunks || this.available >= wanted) return;
    if (wanted > LONG_RECORD)
      await taskHost.reserve(COPIES_OF_A_RECORD * Math.min(this.options.maxRecordSize, 32 * wanted));
    const drop = Math.min(this.position, this.validated);
    bytes.buffer.copyWithin(0, drop, bytes.length);
    bytes.length -= drop;
    this.position -= drop;
    this.validated -= drop;
    this.dropped += drop;
    while (!this.ended && this.available < wanted) {
      const { done, value } = await chunks.next();
      if (done) this.ended = true;
      else {
        bytes.append(value);
        releaseChunk(value);
      }
    }
    bytes.seal();
    this.validate();
  }

  /** Before validation, as the bytes may start inside a character. */
  private async *fromNext(chunks: AsyncIterable<Uint8Array>, opener?: number): AsyncIterable<Uint8Array> {
    let skipped = 0;
    let isFound = false;
    for await (const chunk of chunks) {
      let start = 0;
      if (!isFound) {
        const at = chunk.indexOf(opener ?? 0x0a);
        isFound = at >= 0;
        start = opener ? at : at + 1;
        this.dropped += isFound ? start : chunk.length;
        skipped += chunk.length;
      }
      if (isFound) yield chunk.subarray(start);
      else this.checkRecordSize(0, skipped);
    }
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
