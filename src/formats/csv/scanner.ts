import { Bytes } from '../../columns/bytes.js';
import { skipBlanks } from '../../columns/values.js';
import { FileError } from '../../errors.js';

/** `quote`, `escape` and `comment` are bytes, or 0 for none. */
export interface Dialect {
  sep: string;
  quote: number;
  escape: number;
  comment: number;
  /** A quote may follow blanks at the start of a cell. */
  skipsLeadingBlanks: boolean;
  maxColumns: number;
}

/** `scanRow` returns a position, or one of these. */
export const NEEDS_MORE = -1;
export const UNCLOSED_QUOTE = -2;
/** A quoted cell ran over a line break and did not end properly, so its opening quote may be a stray one. */
export const RUNAWAY_QUOTE = -3;

const PLAIN = 0;
const QUOTED = 1;
const ESCAPED = 2;

/** Splits a row of sealed bytes into cells, without copying them. */
export class CsvScanner {
  count = 0;
  /** A quoted cell went on after its closing quote, and was taken as it stands. */
  sawStrayQuote = false;
  /** The cell last passed to `select`. */
  text: Bytes;
  textStart = 0;
  textEnd = 0;
  /** Start, end and kind of each cell. */
  private cells = new Int32Array(3 * 64);
  private readonly sep: Buffer;
  private readonly scratch = new Bytes();

  constructor(
    private readonly input: Bytes,
    readonly dialect: Dialect,
  ) {
    this.sep = Buffer.from(dialect.sep);
    this.text = input;
  }

  /** Scans the row at `start`, and returns where the next begins. A comment is a row of no cells. */
  scanRow(start: number, ended: boolean): number {
    const { buffer, length } = this.input;
    const { quote, comment, skipsLeadingBlanks } = this.dialect;
    this.count = 0;
    if (comment !== 0 && buffer[start] === comment) return this.skipLine(start, ended);
    for (let at = start; ; at += this.sep.length) {
      const first = skipsLeadingBlanks && this.sep[0] > 0x20 ? skipBlanks(buffer, at, length) : at;
      if (buffer[first] === quote && quote !== 0) {
        at = this.quotedCell(first, ended);
        if (at < 0) return at;
      } else {
        at = this.cellEnd(first);
        this.push(first, at, PLAIN);
      }
      if (buffer[at] !== this.sep[0]) return this.afterLineEnd(at, ended);
    }
  }

  skipLine(start: number, ended: boolean): number {
    const { buffer, length } = this.input;
    let at = start;
    while (at < length && buffer[at] !== 0x0a && buffer[at] !== 0x0d) at++;
    return this.afterLineEnd(at, ended);
  }

  /** Points `text` at a cell's value, and tells whether it was in quotes. */
  select(index: number): boolean {
    const kind = this.cells[3 * index + 2];
    this.text = this.input;
    this.textStart = this.cells[3 * index];
    this.textEnd = this.cells[3 * index + 1];
    if (kind === ESCAPED) this.unescape();
    return kind !== PLAIN;
  }

  /** An empty line, or the bare separators that a spreadsheet writes for an empty row. */
  get isBlank(): boolean {
    const cells = this.cells;
    for (let at = 0; at < 3 * this.count; at += 3) {
      if (cells[at + 2] !== PLAIN || skipBlanks(this.input.buffer, cells[at], cells[at + 1]) < cells[at + 1])
        return false;
    }
    return true;
  }

  strings(): string[] {
    return Array.from({ length: this.count }, (_, index) => {
      this.select(index);
      return this.text.text(this.textStart, this.textEnd);
    });
  }

  private afterLineEnd(at: number, ended: boolean): number {
    const { buffer, length } = this.input;
    // A carriage return at the very end may be half of a CRLF.
    if (!ended && at + (buffer[at] === 0x0d ? 1 : 0) >= length) return NEEDS_MORE;
    return Math.min(length, at + (buffer[at] === 0x0d && buffer[at + 1] === 0x0a ? 2 : 1));
  }

  /** The next separator, line end, or the end of the input. Four bytes at a time, since most bytes pass here. */
  private cellEnd(start: number): number {
    const { view } = this.input;
    const separators = Math.imul(this.sep[0], 0x01010101);
    for (let at = start; ; ) {
      const word = view.getInt32(at, true);
      const other = word ^ separators;
      const flags = (((other - 0x01010101) & ~other) | ((word - 0x0e0e0e0e) & ~word)) & 0x80808080;
      if (flags === 0) at += 4;
      else {
        at += (31 - Math.clz32(flags & -flags)) >> 3;
        if (this.endsCell(at)) return at;
        at++;
      }
    }
  }

  private endsCell(at: number): boolean {
    const { buffer, length } = this.input;
    const sep = this.sep;
    const byte = buffer[at];
    if (byte !== sep[0]) return byte === 0x0a || byte === 0x0d || at >= length;
    for (let index = 1; index < sep.length; index++) if (buffer[at + index] !== sep[index]) return false;
    return true;
  }

  private quotedCell(start: number, ended: boolean): number {
    const { buffer, length } = this.input;
    const { quote, escape: escapeByte } = this.dialect;
    let kind = QUOTED;
    let at = start + 1;
    for (; ; at++) {
      if (at >= length) return ended ? UNCLOSED_QUOTE : NEEDS_MORE;
      const byte = buffer[at];
      if (byte !== quote && byte !== escapeByte) continue;
      if (this.isEscapeAt(at)) {
        kind = ESCAPED;
        at++;
      } else if (byte === quote) break;
    }
    const end = this.endsCell(at + 1) ? at + 1 : skipBlanks(buffer, at + 1, length);
    if (this.endsCell(end)) {
      this.push(start + 1, at, kind);
      return end;
    }
    const strayEnd = this.cellEnd(at + 1);
    if (strayEnd >= length && !ended) return NEEDS_MORE;
    const span = buffer.subarray(start, at);
    if (span.includes(0x0a) || span.includes(0x0d)) return RUNAWAY_QUOTE;
    this.sawStrayQuote = true;
    this.push(start, strayEnd, PLAIN);
    return strayEnd;
  }

  /** A doubled quote, or the escape character before a quote or itself. */
  private isEscapeAt(at: number): boolean {
    const { buffer } = this.input;
    const { quote, escape: escapeByte } = this.dialect;
    const byte = buffer[at];
    if (byte === quote) return buffer[at + 1] === quote;
    return byte === escapeByte && byte !== 0 && (buffer[at + 1] === quote || buffer[at + 1] === byte);
  }

  private unescape(): void {
    const source = this.input.buffer;
    this.scratch.reserve(this.textEnd - this.textStart);
    const target = this.scratch.buffer;
    let length = 0;
    for (let at = this.textStart; at < this.textEnd; at++) target[length++] = source[this.isEscapeAt(at) ? ++at : at];
    this.text = this.scratch;
    this.textStart = 0;
    this.textEnd = length;
  }

  private push(start: number, end: number, kind: number): void {
    const at = 3 * this.count++;
    if (at === this.cells.length || this.count > this.dialect.maxColumns) this.grow();
    this.cells[at] = start;
    this.cells[at + 1] = end;
    this.cells[at + 2] = kind;
  }

  private grow(): void {
    const { maxColumns } = this.dialect;
    if (this.count > maxColumns) {
      throw new FileError(
        `A row has more cells than maxColumns (${maxColumns}). Check the sep option, or raise the limit.`,
      );
    }
    const cells = new Int32Array(2 * this.cells.length);
    cells.set(this.cells);
    this.cells = cells;
  }
}
