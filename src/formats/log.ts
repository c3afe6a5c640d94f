import type { Rows, Target } from '../columns/rows.js';
import { FileError } from '../errors.js';
import { eachLine } from './plain.js';
import type { ReadContext } from './reader.js';
import type { TextWindow } from './text-window.js';

// Access logs: a line for each record, with spaces between fields, and "quotes" or [brackets] around those that hold some.

const [TAB, SPACE, QUOTE, HASH, OPEN, CLOSE, COLON] = Buffer.from('\t "#[]:');
const MAX_FIELDS = 2000;
const DIRECTIVE = /^#Fields:\s*(\S.*)/i;
const HEADER = /^[a-z][\w()-]*([ \t]+[a-z][\w()-]*)*\s*$/i;

/** `cs(User-Agent)` becomes `cs_user_agent`, which SQL can name without quotes. */
const plainName = (name: string) =>
  name
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu)
    ?.join('_') ?? name;

export async function readLog(window: TextWindow, rows: Rows, context: ReadContext): Promise<void> {
  const log = new LogReader(window, rows, context.options);
  await eachLine(window, rows, false, (start, end) => log.line(start, end));
  log.checkIsLog();
}

class LogReader {
  private names: string[] = [];
  private targets: Target[] = [];
  /** The line that named the fields, which logs that were joined repeat. */
  private header: string | undefined;
  /** How many fields a line must have. */
  private fewest = 0;
  private mayHaveTabs = false;
  /** The start and the end of each field of the line. */
  private readonly bounds: number[] = [];
  private readonly nullValue: Buffer;
  private hasRecord = false;
  private firstFault: string | undefined;

  constructor(
    private readonly window: TextWindow,
    private readonly rows: Rows,
    private readonly options: ReadContext['options'],
  ) {
    this.nullValue = Buffer.from(options.nullValue ?? '-');
  }

  line(start: number, end: number): void {
    const { bytes } = this.window;
    const { logFields } = this.options;
    if (start === end) return;
    if (bytes.buffer[start] === HASH) {
      const [, names] = DIRECTIVE.exec(bytes.text(start, end)) ?? [];
      if (names) this.bindHeader(names);
      return;
    }
    if (this.names.length === 0 && logFields) this.bind(logFields, this.options.minLogFields);
    if (this.names.length === 0) this.readFirstLine(bytes.text(start, end));
    else if (this.header?.length !== end - start || this.header !== bytes.text(start, end)) this.record(start, end);
  }

  /** A file of another kind would otherwise load as nothing but corrupt records. */
  checkIsLog(): void {
    if (this.hasRecord || !this.firstFault) return;
    throw new FileError(
      `None of its lines is a record of this log: ${this.firstFault}. Correct logFields or the preset, or leave the file out with excludeFiles.`,
    );
  }

  private readFirstLine(text: string): void {
    if (text.trim() === '') return;
    if (!HEADER.test(text))
      throw new FileError(
        'Neither its first line nor a #Fields line names its fields. Name them in logFields, or set a preset.',
      );
    this.header = text;
    this.bindHeader(text);
  }

  private bindHeader(text: string): void {
    const names = text.trim().split(/\s+/).map(plainName);
    if (names.length > MAX_FIELDS || new Set(names).size < names.length)
      throw new FileError(
        `It names a field twice, or has over ${MAX_FIELDS}. Leave it out with excludeFiles, or repair it.`,
      );
    this.mayHaveTabs = true;
    this.bind(names);
  }

  private bind(names: string[], fewest = names.length): void {
    const { rows } = this;
    [this.names, this.fewest] = [names, Math.min(fewest, names.length)];
    this.targets = rows.named = names.map((name) => rows.target(rows.root, name));
    for (const [at, name] of names.entries()) if (this.targets[at] === 'unknown') rows.declareColumn(name);
  }

  private record(start: number, end: number): void {
    const { window, rows, bounds, names, nullValue } = this;
    const { bytes } = window;
    const fault =
      this.split(start, end) ?? (bounds.length < 2 * this.fewest ? `has fewer than ${this.fewest} fields` : undefined);
    if (fault) {
      const text = bytes.text(start, end);
      if (text.trim() === '') return;
      const cause = `the line at byte ${window.offsetOf(start)} ${fault}`;
      this.firstFault ??= cause;
      rows.addCorrupt(text, cause);
      return;
    }
    this.hasRecord = true;
    rows.beginRow();
    for (let field = 0; 2 * field < bounds.length; field++) {
      const from = bounds[2 * field];
      const to = bounds[2 * field + 1];
      if (to - from === nullValue.length && nullValue.compare(bytes.buffer, from, to) === 0) continue;
      if (field < names.length) rows.putText(this.targets[field], names[field], bytes, from, to);
      else if (to > from) this.putSurplus(field, bytes.text(from, to));
    }
    rows.endRow();
  }

  private putSurplus(field: number, text: string): void {
    this.rows.rescue(`_c${field}`, JSON.stringify(text));
    this.rows.tally.warnings.add(
      'Some lines have more fields than there are names, and the surplus is rescued. If the vendor has added fields, name them in logFields.',
    );
  }

  /** Fills `bounds`, or says why the line cannot be split. */
  private split(start: number, end: number): string | undefined {
    const { bounds } = this;
    const { buffer } = this.window.bytes;
    const hasTabs = this.mayHaveTabs && buffer.subarray(start, end).includes(TAB);
    bounds.length = 0;
    // After a last tab comes an empty field.
    for (let at = start; at < end + Number(hasTabs); at++) {
      if (bounds.length >= 2 * MAX_FIELDS) return `has over ${MAX_FIELDS} fields`;
      const first = buffer[at];
      if (first === SPACE && !hasTabs) continue;
      const from = at;
      // `[::1]:80` is an address.
      const isBracketed = first === OPEN && buffer[this.find(CLOSE, at, end) + 1] !== COLON;
      if (hasTabs || (first !== QUOTE && !isBracketed)) {
        at = this.find(hasTabs ? TAB : SPACE, at, end);
        // It ends a quoted field that seemed to close earlier, so the fields after that have shifted.
        if (!hasTabs && buffer[at - 1] === QUOTE) return 'has a quote inside a quoted field';
        bounds.push(from, at);
        continue;
      }
      at = this.closingOf(isBracketed ? CLOSE : QUOTE, at + 1, end);
      if (at >= end) return 'has a quote or a bracket that is not closed';
      bounds.push(from + 1, at++);
    }
    return undefined;
  }

  private find(byte: number, start: number, end: number): number {
    const { buffer } = this.window.bytes;
    let at = start;
    while (at < end && buffer[at] !== byte) at++;
    return at;
  }

  /** Some servers do not escape quotes, so one closes its field only before a space or the line's end. */
  private closingOf(closer: number, start: number, end: number): number {
    const { buffer } = this.window.bytes;
    const escaper = this.options.escape || -1;
    for (let at = start; at < end; at++) {
      if (buffer[at] === escaper) at++;
      else if (buffer[at] === closer && (at + 1 === end || buffer[at + 1] === SPACE)) return at;
    }
    return end;
  }
}
