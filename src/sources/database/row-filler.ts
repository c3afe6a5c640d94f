import { isUtf8 } from 'node:buffer';
import { Bytes } from '../../columns/bytes.js';
import type { Column } from '../../columns/column.js';
import type { Rows, Target } from '../../columns/rows.js';
import { putText } from '../../columns/values.js';
import { fitsWhole, putJson } from '../../columns/variant/from-text.js';
import type { RowReceiver, SqlColumn } from '../../databases/dialect.js';
import { Refusal } from '../../errors.js';
import type { DataType } from '../../schema/data-type.js';
import { isNumeric } from '../../schema/widest.js';

/** Each is remembered, and read again at every look. */
export const MAX_WINDOW_ROWS = 2_000_000;
const scratch = new Bytes();

export const windowTooLarge = () =>
  new Refusal(
    `More than ${MAX_WINDOW_ROWS} rows share the highest value of incrementalColumn, lie within incrementalLag of it, ` +
      'or have null or a time in the future there. Choose a finer column or a shorter lag, or leave such rows out with filter.',
  );

const isTimestamp = (kind: string) => kind.startsWith('timestamp');

/** Puts a query's values into columns, by the same type rules as a file's, and passes over the rows that are known. */
export class RowFiller implements RowReceiver {
  readonly direct: (Column | undefined)[];
  readonly seen: string[] = [];
  bytes = 0;
  private readonly targets: Target[];
  /** Counted, as two rows may be alike in every column. */
  private readonly known = new Map<string, number>();
  private isKnown = false;

  constructor(
    private readonly rows: Rows,
    private readonly columns: SqlColumn[],
    width: number,
    known: string[],
  ) {
    this.targets = columns.map(({ name }) => rows.target(rows.root, name));
    for (const hash of known) this.known.set(hash, (this.known.get(hash) ?? 0) + 1);
    this.direct = Array.from({ length: width }, (_, index) => {
      const target = this.targets[index];
      if (typeof target !== 'object' || columns[index].element) return undefined;
      const { kind } = columns[index].type;
      return target.kind === kind || (isTimestamp(kind) && isTimestamp(target.kind)) ? target : undefined;
    });
  }

  get row(): number {
    return this.rows.length;
  }

  put(index: number, from: Bytes, start: number, end: number): void {
    if (index >= this.columns.length) {
      this.putHash(from.text(start, end), index > this.columns.length);
      return;
    }
    const target = this.targets[index];
    const { type, element, sql } = this.columns[index];
    if (typeof target === 'object' && target.kind === 'variant' && /^jsonb?$/i.test(sql)) {
      const json = scratch.set(from.text(start, end).trim());
      if (fitsWhole(json, 0, json.length) && putJson(target, this.row, json, 0) === undefined) return;
    } else if (typeof target === 'object') {
      const isArray = element && target.kind === 'array';
      if (
        isArray
          ? putArray(target, this.row, element, from.text(start, end))
          : putValue(target, this.row, type, from, start, end)
      )
        return;
    } else if (target === 'unknown' && this.rows.rules.drops.unknown) return;
    const text = from.buffer.toString(type.kind === 'binary' ? 'base64' : 'utf8', start, end);
    const isJson = element !== undefined || (isNumeric(type.kind) && /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/.test(text));
    this.rows.rescue(this.columns[index].name, isJson ? text : JSON.stringify(text));
  }

  rescue(index: number, text: string): void {
    this.rows.rescue(this.columns[index].name, JSON.stringify(text));
  }

  endRow(): void {
    if (this.isKnown) this.rows.abandonRow();
    else this.rows.endRow();
    this.isKnown = false;
  }

  async breathe(bytes: number): Promise<void> {
    this.bytes += bytes;
    // Rows may grow much larger than those that the next check was planned by.
    if (bytes > 4096) this.rows.checkSize();
    if (this.rows.isFull) await this.rows.flush();
  }

  private putHash(hash: string, isOfNextWindow: boolean): void {
    if (isOfNextWindow) {
      if (this.seen.push(hash) > MAX_WINDOW_ROWS) throw windowTooLarge();
      return;
    }
    const count = this.known.get(hash) ?? 0;
    this.isKnown = count > 0;
    if (this.isKnown) this.known.set(hash, count - 1);
  }
}

function putValue(column: Column, row: number, type: DataType, from: Bytes, start: number, end: number): boolean {
  if (type.kind === 'binary' && column.kind !== 'binary') {
    if (column.kind !== 'string' || !isUtf8(from.buffer.subarray(start, end))) return false;
  } else if (column.kind === type.kind && (type.kind === 'float' || type.kind === 'double')) {
    // The server printed it from this very type.
    const value = Number(from.text(start, end));
    column.setDouble(row, type.kind === 'float' ? Math.fround(value) : value);
    return true;
  } else if (column.kind === 'boolean' && end - start === 1 && (from.buffer[start] | 1) === 0x31) {
    column.setInt(row, from.buffer[start] & 1);
    return true;
  } else if (column.kind === 'timestamp_ntz' && from.text(end - 3, end) === '+00') {
    return putText(column, row, from, start, end - 3);
  }
  return putText(column, row, from, start, end);
}

/** All of it or none. An array of more than one dimension does not fit. */
function putArray(column: Column, row: number, type: DataType, json: string): boolean {
  const [elements] = column.children;
  const offset = column.nextOffset;
  const texts: unknown[] = JSON.parse(json);
  const fits = texts.every((text, index) => {
    if (typeof text !== 'string') return text === null;
    scratch.set(type.kind === 'binary' ? Buffer.from(text.slice(2), 'hex') : text);
    return putValue(elements, offset + index, type, scratch, 0, scratch.length);
  });
  if (fits) {
    elements.padTo(offset + texts.length);
    column.setEnd(row, offset + texts.length);
  } else elements.truncate(offset);
  return fits;
}
