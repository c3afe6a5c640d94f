import { ENVELOPE_COLUMN } from '../../columns/row-rules.js';
import type { Rows } from '../../columns/rows.js';
import { FileError } from '../../errors.js';
import { kernel } from '../kernel/module.js';
import { Runs } from '../kernel/runs.js';
import type { ReadingOptions } from '../options.js';
import type { ReadContext, Reopen } from '../reader.js';
import type { TextWindow } from '../text-window.js';
import { JsonCursor } from './cursor.js';
import { BRINGS_NEWS, JsonDecoder } from './decoder.js';
import { Envelope } from './envelope.js';
import { endOfBrokenElement, endOfBrokenRecord } from './recovery.js';
import { CLOSE_ARRAY, COMMA, OPEN_ARRAY, OPEN_OBJECT } from './scanner.js';
import { Scout } from './scout.js';

const KERNEL_LEVELS = 32;
const OPENS_ARRAY = /^\s*\[\s*([{\r\n]|\/[/*])/;
/** How far objects must follow each other to be taken for a file's records, and how many starts are tried. */
const [GUESS_BYTES, GUESSES] = [256 << 10, 1000];

const undivisible = () => new FileError('This array cannot be read in ranges.');

/** Reads lines, arrays, pretty-printed documents and objects back to back, in any mix, with no option to tell which. */
export async function readJson(
  window: TextWindow,
  rows: Rows,
  { options, hasGivenSchema }: ReadContext,
  reopen: Reopen,
): Promise<void> {
  const framer = new JsonFramer(window, rows, options, JsonDecoder.for(rows, options));
  const corruptBefore = rows.tally.corruptRecords;
  if (options.recordsPath && (!hasGivenSchema || rows.target(rows.root, ENVELOPE_COLUMN) !== 'unknown')) {
    await framer.readWithEnvelopes(reopen());
  } else await framer.read();
  const { corruptRecords, firstCorruption } = rows.tally;
  if (corruptRecords > corruptBefore && !framer.foundRecord) {
    throw new FileError(
      `It holds no valid JSON object: ${firstCorruption}. Check the file, and the format and encoding options.`,
    );
  }
}

class JsonFramer extends JsonCursor {
  foundRecord = false;
  /** The record at the position calls for another schema, and is left for the next task. */
  private isStopped = false;
  private readonly runs: Runs;
  private ahead: { scout: Scout; envelope: Envelope } | undefined;

  constructor(
    window: TextWindow,
    private readonly rows: Rows,
    options: ReadingOptions,
    private readonly decoder: JsonDecoder,
  ) {
    super(window, options, decoder.scanner);
    decoder.addEnvelope = undefined;
    this.runs = Runs.for(rows, options);
  }

  /** `second` is another window on the same text. */
  readWithEnvelopes(second: TextWindow): Promise<void> {
    const { rows, options } = this;
    const scout = new Scout(second, options, new JsonDecoder(rows, options).scanner);
    this.ahead = { scout, envelope: new Envelope(rows, options) };
    return second.use(() => this.read());
  }

  async read(): Promise<void> {
    const { window, options } = this;
    if (window.spanned?.isWhole === false) {
      if (!window.spanned.isTail && OPENS_ARRAY.test(await this.opening())) return this.arrayInSpan();
      await window.enterSpan(() => this.findObjectLine());
    }
    for (let isFirst = !window.spanned?.span.start; !this.isStopped; isFirst = false) {
      const byte = await this.peek();
      if (byte === undefined || (byte !== COMMA && window.isPastSpan)) return;
      // Files joined with `cat` keep their marks, and some writers put commas between lines.
      if (byte === COMMA) window.position++;
      else if (window.skipByteOrderMark() || (window.lineSep && (await this.skipLineSep(window.lineSep)))) continue;
      else if (options.recordsPath) await this.envelopes(options.recordsPath);
      else if (byte === OPEN_ARRAY && (await this.isArrayOfRecords(isFirst))) await this.array();
      else if (byte !== OPEN_OBJECT || !(await this.objects(false))) await this.brokenRecord();
    }
  }

  /** A brace at the very start of a line most likely opens a record, whether records are lines or are indented. */
  private async findObjectLine(): Promise<void> {
    const { window } = this;
    while (window.available > 0 && window.bytes.buffer[window.position] !== OPEN_OBJECT && !window.isPastSpan) {
      let end = window.lineEnd(window.position);
      for (; end < 0; end = window.lineEnd(window.position)) await window.more();
      window.position = Math.min(end + 1, window.bytes.length);
      await window.fill(4);
    }
  }

  /** Reads a run of objects. False if it stopped at one that is broken. */
  private async objects(inArray: boolean): Promise<boolean> {
    const { window, rows } = this;
    for (;;) {
      const before = rows.tally.rows;
      const valid = this.objectsInWindow(inArray);
      this.foundRecord ||= rows.tally.rows > before;
      if (rows.isFull) await rows.flush();
      window.checkSample(rows.tally.rows);
      if (valid) return true;
      if (!this.mayBeCut()) return false;
      rows.checkSize();
      await window.more();
    }
  }

  /** The hot loop. It stops after an object, or returns false before one that it could not read. */
  private objectsInWindow(inArray: boolean): boolean {
    const { window, rows, decoder, scanner, runs } = this;
    const { buffer } = window.bytes;
    const pause = window.pausePosition;
    const mayStop = window.spanned !== undefined && !inArray;
    const levels = Math.min(this.options.maxNestingDepth, KERNEL_LEVELS);
    const readRun = (root: number, at: number) => kernel().readJson(root, pause - at, levels, inArray);
    const takeRun = () => runs.take(window, readRun, decoder.rescueMember);
    for (;;) {
      let end = decoder.addEnvelope && this.ahead ? this.ahead.envelope.addToRun(takeRun) : takeRun();
      if (end < 0) end = decoder.row(window.position, mayStop);
      if (end === BRINGS_NEWS) {
        this.isStopped = this.foundRecord = true;
        return true;
      }
      if (end < 0 && !this.mayBeCut()) end = this.lenientRow();
      if (end < 0) return false;
      window.checkRecordSize(window.position, end);
      window.position = end;
      let next = scanner.skipSpace(end);
      if (buffer[next] === COMMA) next = scanner.skipSpace(next + 1);
      else if (inArray) return true;
      if (buffer[next] !== OPEN_OBJECT || rows.isFull || next >= pause) return true;
      window.position = next;
    }
  }

  private lenientRow(): number {
    const { window, scanner, lenient } = this;
    const end = lenient.rewrite(window.position);
    if (end < 0) return -1;
    scanner.input = lenient.strict;
    this.decoder.row(0, false);
    scanner.input = window.bytes;
    return end;
  }

  private async skipLineSep(lineSep: Buffer): Promise<boolean> {
    const { window } = this;
    await window.fill(lineSep.length);
    const found = lineSep.compare(window.bytes.buffer, window.position, window.position + lineSep.length) === 0;
    if (found) window.position += lineSep.length;
    return found;
  }

  /** A file that opens like an array is streamed as one. Elsewhere, `[` may start a stray line such as `[INFO] up`. */
  private async isArrayOfRecords(isFirst: boolean): Promise<boolean> {
    const { window } = this;
    const opening = await this.opening();
    if (isFirst && OPENS_ARRAY.test(opening)) {
      if (window.spanned?.isWhole === false) throw undivisible();
      return true;
    }
    const end = await this.whole(this.skipValue);
    window.countRescan(end < 0 ? this.scanner.failedAt : end);
    const text = end < 0 ? '' : window.bytes.text(window.position, end);
    return /^\[\s*\]$/.test(text) || text.includes('{');
  }

  private async opening(): Promise<string> {
    const { window } = this;
    await window.fill(1024);
    return window.bytes.text(window.position, Math.min(window.position + 1024, window.bytes.length));
  }

  /** An array whose elements are rows. */
  private array(): Promise<void> {
    return this.items(CLOSE_ARRAY, (first) => this.element(first));
  }

  private async element(first: number): Promise<void> {
    if (first === OPEN_OBJECT && (await this.objects(true))) return;
    const cause = this.cause();
    const end = await this.whole((at) => endOfBrokenElement(this.scanner, at));
    if (end < 0) throw this.brokenDocument(this.scanner.failedAt);
    await this.addCorrupt(end, cause);
  }

  /** Spans of a file that is one array meet where an object starts. Anything unusual has the file read whole. */
  private async arrayInSpan(): Promise<void> {
    const { window } = this;
    await this.peek();
    window.position++;
    await window.enterSpan(() => this.findElement(), OPEN_OBJECT);
    // A span may start after the last object.
    let byte = await this.peek();
    if (byte === undefined && window.spanned?.span.start) return;
    for (; byte !== OPEN_OBJECT || !window.isPastSpan; byte = await this.peek()) {
      if (byte === undefined || byte === CLOSE_ARRAY) throw undivisible();
      await this.element(byte);
      const after = await this.peek();
      window.position++;
      if (after === CLOSE_ARRAY && (await this.peek()) === undefined) return;
      if (after !== COMMA) throw undivisible();
    }
  }

  /** An object inside a record is soon followed by something other than a comma and another object. */
  private async findElement(): Promise<void> {
    const { window, scanner } = this;
    await window.fill(2 * GUESS_BYTES);
    const { buffer, length } = window.bytes;
    const startsElements = (start: number) => {
      for (let at = start; at < start + GUESS_BYTES; at = scanner.skipSpace(at + 1)) {
        const end = buffer[at] === OPEN_OBJECT ? scanner.skipValue(at, 1) : scanner.fail(at);
        if (end < 0) return at > start && this.mayBeCut();
        at = scanner.skipSpace(end);
        if (buffer[at] === CLOSE_ARRAY) return window.ended && scanner.skipSpace(at + 1) >= length;
        if (buffer[at] !== COMMA) return this.mayBeCut(at);
      }
      return true;
    };
    const text = buffer.subarray(0, length);
    for (let guess = 0; guess < GUESSES && window.available > 0; guess++) {
      if (startsElements(window.position)) return;
      const next = text.indexOf(OPEN_OBJECT, window.position + 1);
      window.position = next < 0 ? length : next;
    }
    if (!window.ended || window.available > 0) throw undivisible();
  }

  /** A document that holds rows at `path`, or an array of such documents. */
  private async envelopes(path: string[]): Promise<void> {
    const offset = this.window.offsetOf(this.window.position);
    const first = await this.peek();
    if (first === OPEN_ARRAY) {
      return this.items(CLOSE_ARRAY, async (byte) => {
        if (byte === OPEN_ARRAY) throw this.brokenDocument(this.window.position);
        await this.envelopes(path);
      });
    }
    const { ahead } = this;
    const others = await ahead?.scout.othersAt(offset, path);
    if (others) ahead?.envelope.begin(others);
    this.decoder.addEnvelope = others ? ahead?.envelope.addToRow : undefined;
    const found = await this.descend(path, () => this.array());
    if (others) ahead?.envelope.end();
    if (found) return;
    throw new FileError(
      `The document at byte ${offset} has no array at recordsPath "${path.join('.')}". ` +
        'Correct recordsPath, or leave such files out with pathGlobFilter.',
    );
  }

  private async brokenRecord(): Promise<void> {
    const { window, options } = this;
    const cause = this.cause();
    if (window.bytes.buffer[window.position] === OPEN_OBJECT) window.countRescan(this.scanner.failedAt);
    const findEnd = () => (window.lineSep ? window.lineEnd(window.position) : endOfBrokenRecord(window, options));
    let end = findEnd();
    for (; end < 0; end = findEnd()) await window.more();
    await this.addCorrupt(end, cause);
  }

  private async addCorrupt(end: number, cause: string): Promise<void> {
    const { window, rows } = this;
    window.checkRecordSize(window.position, end);
    rows.addCorrupt(window.recordText(end), cause);
    window.position = end;
    if (rows.isFull) await rows.flush();
    window.checkSample(rows.tally.rows);
  }

  private cause(): string {
    const { window } = this;
    const fault = window.bytes.buffer[window.position] === OPEN_OBJECT ? 'valid JSON' : 'a JSON object';
    return `the record at byte ${window.offsetOf(window.position)} is not ${fault}`;
  }
}
