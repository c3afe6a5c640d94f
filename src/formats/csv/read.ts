import { Bytes } from '../../columns/bytes.js';
import type { Rows, Target } from '../../columns/rows.js';
import { dropBlanks, skipBlanks } from '../../columns/values.js';
import { FileError } from '../../errors.js';
import type { ReadingOptions } from '../options.js';
import type { ReadContext } from '../read.js';
import { encodingError, type TextWindow } from '../text-window.js';
import { findLayout } from './layout.js';
import { CsvScanner, NEEDS_MORE, RUNAWAY_QUOTE } from './scanner.js';

/** The layout is judged on exactly this much, so that it does not depend on how the file arrives in chunks. */
const HEAD_BYTES = 32 << 10;

export async function readCsv(window: TextWindow, rows: Rows, context: ReadContext): Promise<void> {
  const reader = new CsvReader(window, rows, context.options);
  await reader.findStart(context.hasGivenSchema);
  await reader.readHeader(context.hasGivenSchema);
  await reader.readRows();
}

class CsvReader {
  private scanner: CsvScanner;
  /** For each cell of a row, its name and where it goes. */
  private names: string[] = [];
  private targets: Target[] = [];
  private readonly nullValue: Buffer | undefined;

  constructor(
    private readonly window: TextWindow,
    private readonly rows: Rows,
    private readonly options: ReadingOptions,
  ) {
    const { sep = ',', quote, escape: escapeByte = quote, comment, maxColumns, nullValue } = options;
    const skipsLeadingBlanks = options.ignoreLeadingWhiteSpace;
    this.scanner = new CsvScanner(window.bytes, {
      sep,
      quote,
      escape: escapeByte,
      comment,
      maxColumns,
      skipsLeadingBlanks,
    });
    this.nullValue = nullValue === undefined ? undefined : Buffer.from(nullValue);
  }

  /** Moves past `skipRows`, Excel's `sep=` line and a title, and settles the separator. */
  async findStart(hasGivenSchema: boolean): Promise<void> {
    const { window, options } = this;
    let declared = await this.separatorLine();
    for (
      let line = declared ? 1 : 0;
      line < (options.skipRows ?? 0) && !(window.ended && window.available === 0);
      line++
    ) {
      window.position = await this.lineEnd();
    }
    declared ??= await this.separatorLine();
    await window.fill(HEAD_BYTES + 1);
    const head = window.bytes.buffer.subarray(
      window.position,
      window.position + Math.min(window.available, HEAD_BYTES),
    );
    const layout = findLayout(Bytes.of(head), window.available <= HEAD_BYTES, {
      dialect: this.scanner.dialect,
      sep: options.sep ?? declared,
      mayHaveTitle: options.skipRows === undefined && (options.header ?? !hasGivenSchema),
      isColumn: (name) => this.isColumn(name),
    });
    if (layout.title) this.rows.tally.warnings.add(`The title above its header was passed over: "${layout.title}".`);
    window.position += layout.start;
    this.scanner = new CsvScanner(window.bytes, { ...this.scanner.dialect, sep: layout.sep });
  }

  async readHeader(hasGivenSchema: boolean): Promise<void> {
    const { window, rows, scanner } = this;
    let end: number;
    do {
      if (window.ended && window.available === 0) return;
      end = scanner.scanRow(window.position, window.ended);
      if (end === NEEDS_MORE) await window.more();
      else if (end < 0) throw this.unclosedQuote();
      else if (scanner.isBlank) window.position = end;
    } while (end < 0 || window.position === end);

    const cells = scanner.strings().map((cell) => cell.trim());
    // Spark would load a header as a row here. No one wants that, and column names are not plausible data.
    const namesColumns = () => 2 * cells.filter((cell) => this.isColumn(cell)).length > cells.length;
    if (this.options.header ?? (!hasGivenSchema || namesColumns())) {
      if (cells.some((cell) => cell.includes('\0'))) throw encodingError(this.options.encoding);
      this.bindByName(cells);
      window.position = end;
    } else if (hasGivenSchema) {
      this.targets = rows.dataColumns;
      this.names = rows.dataColumns.map((column) => column.field?.name ?? '');
    } else {
      this.bindByName(cells.map((_, index) => `_c${index}`));
    }
  }

  async readRows(): Promise<void> {
    const { window, rows } = this;
    while (!window.ended || window.available > 0) {
      const stop = this.rowsInWindow();
      if (stop === RUNAWAY_QUOTE) await this.brokenLine();
      else if (stop < 0 && stop !== NEEDS_MORE) throw this.unclosedQuote();
      if (rows.isFull) await rows.flush();
      window.checkSample(rows.tally.rows);
      if (stop !== NEEDS_MORE) continue;
      rows.checkSize();
      await window.more();
    }
    if (this.scanner.sawStrayQuote) {
      rows.tally.warnings.add(
        'A quoted cell goes on after its closing quote, and was kept as it stands. If quotes are written \\", set escape=\\.',
      );
    }
  }

  /** The hot loop. Returns 0 to pause, or the scanner's reason for stopping. */
  private rowsInWindow(): number {
    const { window, rows, scanner } = this;
    const pause = Math.min(window.pausePosition, window.ended ? window.bytes.length : window.bytes.length + 1);
    while (window.position < pause && !rows.isFull) {
      const end = scanner.scanRow(window.position, window.ended);
      if (end < 0) return end;
      window.checkRecordSize(window.position, end);
      window.position = end;
      if (scanner.isBlank) continue;
      rows.beginRow();
      for (let index = 0; index < scanner.count; index++) this.putCell(index);
      rows.endRow();
    }
    return 0;
  }

  private putCell(index: number): void {
    const { scanner, options } = this;
    const quoted = scanner.select(index);
    const { text } = scanner;
    let { textStart: start, textEnd: end } = scanner;
    if (!quoted) {
      if (options.ignoreLeadingWhiteSpace) start = skipBlanks(text.buffer, start, end);
      if (options.ignoreTrailingWhiteSpace) end = dropBlanks(text.buffer, start, end);
      if (start === end) return;
    }
    if (this.nullValue?.length === end - start && this.nullValue.compare(text.buffer, start, end) === 0) return;
    if (index < this.targets.length) this.rows.putText(this.targets[index], this.names[index], text, start, end);
    else if (start < end) this.rows.rescue(`_c${index}`, JSON.stringify(text.text(start, end)));
  }

  private bindByName(header: string[]): void {
    const { rows } = this;
    const taken = new Set(header);
    const seen = new Set<string>();
    this.names = header.map((cell, index) => {
      let name = cell || `_c${index}`;
      if (seen.has(cell) || !cell) {
        while (taken.has(name)) name += `_${index}`;
      }
      seen.add(cell);
      taken.add(name);
      return name;
    });
    this.targets = this.names.map((name) => rows.target(rows.root, name));
    // A trailing separator leaves a nameless cell, which gets a column only if some row fills it.
    const named = header.findLastIndex(Boolean) + 1;
    this.names.slice(0, named).forEach((name, index) => {
      if (this.targets[index] === 'unknown') rows.declareColumn(name);
    });
  }

  private isColumn(name: string): boolean {
    return this.rows.target(this.rows.root, name) !== 'unknown';
  }

  private async separatorLine(): Promise<string | undefined> {
    const { window } = this;
    await window.fill(16);
    const match = /^"?sep=([^\r\n])"?[,;]*(\r\n?|\n)/i.exec(window.bytes.text(window.position, window.position + 16));
    if (match) window.position += Buffer.byteLength(match[0]);
    return match?.[1];
  }

  private async lineEnd(): Promise<number> {
    for (;;) {
      const end = this.scanner.skipLine(this.window.position, this.window.ended);
      if (end !== NEEDS_MORE) return end;
      await this.window.more();
    }
  }

  /** Gives up on this line only, so that its quote does not swallow the rows after it. */
  private async brokenLine(): Promise<void> {
    const { window } = this;
    const end = await this.lineEnd();
    const cause = `the row at byte ${window.offsetOf(window.position)} has a quote that is not closed`;
    this.rows.addCorrupt(window.bytes.text(window.position, end).replace(/[\r\n]+$/, ''), cause);
    window.position = end;
  }

  private unclosedQuote(): FileError {
    return new FileError(
      `A quote in the row at byte ${this.window.offsetOf(this.window.position)} is never closed, so the rows after it cannot be told apart. ` +
        'Repair or upload the file again; or set escape or quote, if it quotes in another way.',
    );
  }
}
