import { ByteSource } from './byte-source.js';
import { type Chunks, damaged, joinWithin } from './codec.js';

// npm's decoders either want the whole file or cannot be stopped inside a block, which may hold 45 MB.

/** 900,000 symbols of 20 bits, and their tables. */
const MAX_STORED_BLOCK = 2_400_000;
const MAX_CODE_BITS = 20;
const SYMBOLS_PER_SELECTOR = 50;
const PIECE = 256 << 10;

const CRC = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 24;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
  return crc;
});

const broken = (detail: string) => damaged('bzip2', detail);

export function bzip2Block(block: Uint8Array, maxLength: number): Uint8Array {
  return joinWithin(new Streams().decode(block, true), maxLength);
}

export async function* bzip2Stream(chunks: Chunks): Chunks {
  const source = new ByteSource(chunks);
  const streams = new Streams();
  for (let isLast = false; !isLast; ) {
    const input = await source.peek(2 * MAX_STORED_BLOCK);
    isLast = input.length < 2 * MAX_STORED_BLOCK;
    source.skip(yield* streams.decode(input, isLast));
  }
}

/** A canonical Huffman code. */
interface Code {
  /** By length: the first code that is longer, padded to MAX_CODE_BITS; and what to add to a code for its index. */
  limits: Int32Array;
  offsets: Int32Array;
  symbols: number[];
}

class Streams {
  private input: Uint8Array = new Uint8Array();
  /** In bits. */
  private position = 0;
  /** Zero between streams. */
  private blockSize = 0;
  private streamCrc = 0;
  /** A block's bytes, each with the index of its successor above it. */
  private links = new Int32Array();

  /** Decodes as long as a whole block is sure to be there, and returns how many bytes it is done with. */
  *decode(input: Uint8Array, isLast: boolean): Generator<Uint8Array, number> {
    this.input = input;
    this.position %= 8;
    const end = 8 * (isLast ? input.length : input.length - MAX_STORED_BLOCK);
    while (this.position < end) {
      if (this.blockSize === 0) this.beginStream();
      const mark = this.bits(24) * 2 ** 24 + this.bits(24);
      const crc = (this.bits(16) << 16) | this.bits(16);
      if (mark === 0x314159265359) yield* this.block(crc);
      else if (mark !== 0x177245385090 || crc !== this.streamCrc) throw broken('a block is missing');
      else {
        this.blockSize = 0;
        this.position += -this.position & 7;
      }
    }
    if (isLast && this.blockSize > 0) throw broken('it ends too soon');
    return Math.floor(this.position / 8);
  }

  private beginStream(): void {
    const level = this.bits(24) === 0x425a68 ? this.bits(8) - 0x30 : 0;
    if (level < 1 || level > 9) throw broken('other data follows it');
    this.blockSize = level * 100_000;
    this.streamCrc = 0;
    if (this.links.length < this.blockSize) this.links = new Int32Array(this.blockSize);
  }

  private *block(expectedCrc: number): Iterable<Uint8Array> {
    if (this.bits(1)) throw broken('a block is randomised');
    const origin = this.bits(24);
    const length = this.readSymbols();
    if (origin >= length) throw broken('a block starts outside itself');
    this.link(length);

    const { links } = this;
    const run = { link: links[origin], left: length, byte: -1, count: 0 };
    let crc = -1;
    while (run.left > 0) {
      const piece = expandRuns(links, run);
      crc = updateCrc(crc, piece);
      yield piece;
    }
    if (~crc !== expectedCrc) throw broken('a checksum does not match');
    this.streamCrc = ((this.streamCrc << 1) | (this.streamCrc >>> 31)) ^ expectedCrc;
  }

  /** Undoes the Huffman and move-to-front steps into `links`, and returns the block's length. */
  private readSymbols(): number {
    const recent = Uint8Array.from(this.flagged().flatMap((high) => this.flagged().map((low) => 16 * high + low)));
    const codeCount = this.bits(3);
    const selectors = this.readSelectors(codeCount);
    const codes = Array.from({ length: codeCount }, () => this.readCode(recent.length + 2));
    const { links, blockSize } = this;
    let length = 0;
    let weight = 1;
    for (const selector of selectors) {
      for (let count = 0; count < SYMBOLS_PER_SELECTOR; count++) {
        const symbol = this.symbol(codes[selector]);
        if (symbol > recent.length) return length;
        // Symbols 0 and 1 are the digits of a run's length, in bijective base 2.
        const end = length + (symbol < 2 ? weight * (symbol + 1) : 1);
        if (end > blockSize) throw broken('a block is too long');
        weight = symbol < 2 ? 2 * weight : 1;
        const byte = moveToFront(recent, symbol < 2 ? 0 : symbol - 1);
        while (length < end) links[length++] = byte;
      }
    }
    throw broken('a block has no end');
  }

  /** The positions of the set bits among the next 16. */
  private flagged(): number[] {
    return Array.from({ length: 16 }, (_, index) => index).filter(() => this.bits(1));
  }

  private readSelectors(codeCount: number): number[] {
    const recent = Uint8Array.from({ length: codeCount }, (_, index) => index);
    return Array.from({ length: this.bits(15) }, () => {
      let index = 0;
      while (this.bits(1)) index++;
      if (index >= codeCount) throw broken('a table is missing');
      return moveToFront(recent, index);
    });
  }

  private readCode(symbolCount: number): Code {
    const byLength: number[][] = Array.from({ length: MAX_CODE_BITS + 1 }, () => []);
    for (let symbol = 0, length = this.bits(5); symbol < symbolCount; symbol++) {
      while (this.bits(1)) length += this.bits(1) ? -1 : 1;
      if (length < 1 || length > MAX_CODE_BITS) throw broken('a code has an impossible length');
      byLength[length].push(symbol);
    }
    const [limits, offsets] = [new Int32Array(byLength.length), new Int32Array(byLength.length)];
    for (let length = 1, first = 0, index = 0; length <= MAX_CODE_BITS; length++) {
      const count = byLength[length].length;
      offsets[length] = index - first;
      limits[length] = (first + count) << (MAX_CODE_BITS - length);
      first = 2 * (first + count);
      index += count;
    }
    return { limits, offsets, symbols: byLength.flat() };
  }

  private symbol({ limits, offsets, symbols }: Code): number {
    const ahead = this.peek(MAX_CODE_BITS);
    for (let length = 1; length <= MAX_CODE_BITS; length++) {
      if (ahead < limits[length]) return symbols[this.bits(length) + offsets[length]];
    }
    throw broken('a code is unknown');
  }

  /** Inverts the Burrows-Wheeler transform. */
  private link(length: number): void {
    const { links } = this;
    const starts = new Int32Array(257);
    for (let at = 0; at < length; at++) starts[links[at] + 1]++;
    for (let byte = 1; byte < 256; byte++) starts[byte] += starts[byte - 1];
    for (let at = 0; at < length; at++) links[starts[links[at] & 0xff]++] |= at << 8;
  }

  private peek(count: number): number {
    const { input, position } = this;
    const at = position >>> 3;
    const word = (input[at] << 24) | (input[at + 1] << 16) | (input[at + 2] << 8) | input[at + 3];
    return (word << (position & 7)) >>> (32 - count);
  }

  private bits(count: number): number {
    const value = this.peek(count);
    this.position += count;
    if (this.position > 8 * this.input.length) throw broken('it ends too soon');
    return value;
  }
}

function moveToFront(list: Uint8Array, index: number): number {
  const value = list[index];
  for (let at = index; at > 0; at--) list[at] = list[at - 1];
  list[0] = value;
  return value;
}

/** The next piece of a block. After four equal bytes comes the count of further ones. */
function expandRuns(links: Int32Array, run: { link: number; left: number; byte: number; count: number }): Uint8Array {
  const piece = Buffer.allocUnsafe(PIECE + 255);
  let { link, left, byte, count } = run;
  let length = 0;
  for (; left > 0 && length < PIECE; left--) {
    link = links[link >> 8];
    const next = link & 0xff;
    if (count === 4) {
      for (const end = length + next; length < end; ) piece[length++] = byte;
      count = 0;
    } else {
      count = next === byte ? count + 1 : 1;
      piece[length++] = byte = next;
    }
  }
  Object.assign(run, { link, left, byte, count });
  return piece.subarray(0, length);
}

function updateCrc(start: number, data: Uint8Array): number {
  let crc = start;
  for (let at = 0; at < data.length; at++) crc = (crc << 8) ^ CRC[(crc >>> 24) ^ data[at]];
  return crc;
}
