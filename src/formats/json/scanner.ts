import { Bytes } from '../../columns/bytes.js';
import { scanNumber, scanned } from '../../columns/numbers.js';
import { tooDeep } from '../limits.js';
import type { ReadingOptions } from '../options.js';

export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const COLON = 0x3a;
export const OPEN_ARRAY = 0x5b;
export const BACKSLASH = 0x5c;
export const CLOSE_ARRAY = 0x5d;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;

export type Word = 'null' | 'true' | 'false' | 'NaN' | 'Infinity' | '-Infinity' | '+Infinity' | '+INF' | '-INF';
const RARE_WORDS: Word[] = ['NaN', 'Infinity', '-Infinity', '+Infinity', '+INF', '-INF'];

/** What follows a backslash, and the byte that it stands for. */
const ESCAPES = new Uint8Array(256);
for (const pair of ['""', '\\\\', '//', 'b\b', 'f\f', 'n\n', 'r\r', 't\t'])
  ESCAPES[pair.charCodeAt(0)] = pair.charCodeAt(1);

/** The top bit of each byte of `word` that is a quote, a backslash or a control. Only the lowest is certain. */
export function specialBytes(word: number): number {
  const quotes = word ^ 0x22222222;
  const backslashes = word ^ 0x5c5c5c5c;
  return (((quotes - 0x01010101) | (backslashes - 0x01010101) | (word - 0x20202020)) & ~word & 0x80808080) | 0;
}

export function firstFlagged(flags: number): number {
  return (31 - Math.clz32(flags & -flags)) >> 3;
}

/**
 * JSON's grammar over sealed bytes. A method takes the position of a token and returns the position after it, or -1
 * with `failedAt` set: exceptions cost too much, as every chunk of a file ends inside a record.
 */
export class JsonScanner {
  input = new Bytes();
  failedAt = 0;
  /** Of the last string: whether it has escapes. */
  escaped = false;
  /** The last string passed to `content`. */
  text = this.input;
  textStart = 0;
  textEnd = 0;
  private readonly scratch = new Bytes();
  private readonly compacted = new Bytes();

  constructor(private readonly options: Pick<ReadingOptions, 'maxNestingDepth' | 'allowNonNumericNumbers'>) {}

  fail(at: number): number {
    this.failedAt = at;
    return -1;
  }

  skipSpace(start: number): number {
    const buffer = this.input.buffer;
    let at = start;
    for (let byte = buffer[at]; byte <= 0x20; byte = buffer[++at]) {
      if (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) break;
    }
    return at;
  }

  /** From the end of a key to the start of its value. */
  skipColon(start: number): number {
    const at = this.skipSpace(start);
    return this.input.buffer[at] === COLON ? this.skipSpace(at + 1) : this.fail(at);
  }

  skipString(start: number): number {
    const { buffer, view } = this.input;
    if (buffer[start] !== QUOTE) return this.fail(start);
    this.escaped = false;
    for (let at = start + 1; ; ) {
      const flags = specialBytes(view.getInt32(at, true));
      if (flags === 0) {
        at += 4;
        continue;
      }
      at += firstFlagged(flags);
      if (buffer[at] === QUOTE) return at + 1;
      if (buffer[at] !== BACKSLASH) return this.fail(at);
      this.escaped = true;
      at = this.skipEscape(at);
      if (at < 0) return -1;
    }
  }

  skipEscape(at: number): number {
    if (ESCAPES[this.input.buffer[at + 1]] !== 0) return at + 2;
    return this.unitAt(at) >= 0 ? at + 6 : this.fail(at);
  }

  /** Points `text` at the value of the string just skipped. False if UTF-8 cannot hold it: half a surrogate pair. */
  content(start: number, end: number): boolean {
    if (this.escaped) return this.unescape(start + 1, end - 1);
    this.text = this.input;
    this.textStart = start + 1;
    this.textEnd = end - 1;
    return true;
  }

  stringValue(start: number, end: number): string {
    const raw = this.input.text(start, end);
    return raw.includes('\\') ? JSON.parse(raw) : raw.slice(1, -1);
  }

  skipNumber(start: number): number {
    const end = scanNumber(this.input.buffer, start, this.input.length);
    return end > start && scanned.strict ? end : -1;
  }

  wordAt(at: number): Word | undefined {
    const four = this.input.view.getInt32(at);
    if (four === 0x6e756c6c) return 'null';
    if (four === 0x74727565) return 'true';
    if (four === 0x66616c73 && this.input.buffer[at + 4] === 0x65) return 'false';
    // Each rare word has an N or an I at its start or after its sign.
    const initial = four >> 24 < 0x30 ? (four >> 16) & 0xff : four >> 24;
    if ((initial !== 0x4e && initial !== 0x49) || !this.options.allowNonNumericNumbers) return undefined;
    const ahead = this.input.buffer.toString('latin1', at, at + 9);
    return RARE_WORDS.find((word) => ahead.startsWith(word));
  }

  skipValue(start: number, depth: number): number {
    switch (this.input.buffer[start]) {
      case QUOTE:
        return this.skipString(start);
      case OPEN_OBJECT:
      case OPEN_ARRAY:
        return this.skipContainer(start, depth);
      default: {
        const end = this.skipNumber(start);
        if (end >= 0) return end;
        const word = this.wordAt(start);
        if (word) return start + word.length;
        // A number may only be cut short, and then the fault is at its end.
        let at = start;
        while (/[\d.eE+-]/.test(String.fromCharCode(this.input.buffer[at]))) at++;
        return this.fail(at);
      }
    }
  }

  /** Calls `visit` for each member or element of a container that is known to be valid. It returns the value's end. */
  forEach(start: number, visit: (valueStart: number, key: string | undefined) => number): number {
    const buffer = this.input.buffer;
    let at = this.skipSpace(start + 1);
    while (buffer[at] !== buffer[start] + 2) {
      let key: string | undefined;
      if (buffer[start] === OPEN_OBJECT) {
        const keyEnd = this.skipString(at);
        key = this.stringValue(at, keyEnd);
        at = this.skipColon(keyEnd);
      }
      at = this.skipSpace(visit(at, key));
      if (buffer[at] === COMMA) at = this.skipSpace(at + 1);
    }
    return at + 1;
  }

  /** A valid value as spelled, less the space between tokens. NaN and the like are quoted, to keep it JSON. */
  compact(start: number, end: number): string {
    const buffer = this.input.buffer;
    const json = this.compacted;
    json.length = 0;
    let copied = start;
    for (let at = start; at < end; ) {
      const byte = buffer[at];
      const word = byte === 0x4e || byte === 0x49 || byte === 0x2b || byte === 0x2d ? this.wordAt(at) : undefined;
      if (byte === QUOTE) at = this.skipString(at);
      else if (byte > 0x20 && !word) at++;
      else {
        json.appendRange(this.input, copied, at);
        if (word) json.append(`"${word}"`);
        at = copied = word ? at + word.length : this.skipSpace(at);
      }
    }
    return json.text() + this.input.text(copied, end);
  }

  checkDepth(depth: number): void {
    if (depth > this.options.maxNestingDepth) throw tooDeep(this.options);
  }

  private skipContainer(start: number, depth: number): number {
    this.checkDepth(depth);
    const buffer = this.input.buffer;
    const close = buffer[start] + 2;
    let at = this.skipSpace(start + 1);
    if (buffer[at] === close) return at + 1;
    for (;;) {
      if (close === CLOSE_OBJECT) {
        at = this.skipString(at);
        if (at >= 0) at = this.skipColon(at);
      }
      if (at >= 0) at = this.skipValue(at, depth + 1);
      if (at < 0) return -1;
      at = this.skipSpace(at);
      if (buffer[at] === close) return at + 1;
      if (buffer[at] !== COMMA) return this.fail(at);
      at = this.skipSpace(at + 1);
    }
  }

  /** The UTF-16 unit of a `\uXXXX` at `at`, or a negative number. */
  private unitAt(at: number): number {
    const buffer = this.input.buffer;
    if (buffer[at] !== BACKSLASH || buffer[at + 1] !== 0x75) return -1;
    let unit = 0;
    for (let index = at + 2; index < at + 6; index++) {
      const digit = buffer[index] - 0x30;
      const letter = (buffer[index] | 0x20) - 0x61;
      if (digit >>> 0 >= 10 && letter >>> 0 >= 6) return -1;
      unit = unit * 16 + (digit >>> 0 < 10 ? digit : letter + 10);
    }
    return unit;
  }

  private unescape(start: number, end: number): boolean {
    const source = this.input.buffer;
    this.scratch.reserve(end - start);
    const target = this.scratch.buffer;
    let length = 0;
    for (let at = start; at < end; ) {
      if (source[at] !== BACKSLASH) target[length++] = source[at++];
      else if (source[at + 1] !== 0x75) {
        target[length++] = ESCAPES[source[at + 1]];
        at += 2;
      } else {
        let point = this.unitAt(at);
        at += 6;
        if (point >= 0xd800 && point <= 0xdfff) {
          const low = this.unitAt(at);
          if (point >= 0xdc00 || low < 0xdc00 || low > 0xdfff) return false;
          point = 0x10000 + ((point - 0xd800) << 10) + (low - 0xdc00);
          at += 6;
        }
        length = writeCodePoint(target, length, point);
      }
    }
    this.text = this.scratch;
    this.textStart = 0;
    this.textEnd = length;
    return true;
  }
}

function writeCodePoint(target: Buffer, start: number, point: number): number {
  const trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  let at = start;
  target[at++] = trailing === 0 ? point : (0xff80 >> trailing) | (point >> (6 * trailing));
  for (let shift = 6 * (trailing - 1); shift >= 0; shift -= 6) target[at++] = 0x80 | ((point >> shift) & 0x3f);
  return at;
}
