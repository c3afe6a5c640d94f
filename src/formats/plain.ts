import { Bytes } from '../columns/bytes.js';
import type { Column } from '../columns/column.js';
import type { Rows } from '../columns/rows.js';
import { FileError } from '../errors.js';
import { type Field, STRING } from '../schema/data-type.js';
import { taskHost } from '../task-host.js';
import type { Format } from './extensions.js';
import { afterLineEnd } from './lines.js';
import type { Input, ReadContext } from './reader.js';
import type { TextWindow } from './text-window.js';

// The two formats that are not parsed, and whose columns are always the same.

const FIXED_COLUMNS: Partial<Record<Format, Field[]>> = {
  text: [{ name: 'value', type: STRING }],
  binaryFile: [
    { name: 'path', type: STRING },
    { name: 'modificationTime', type: { kind: 'timestamp' } },
    { name: 'length', type: { kind: 'long' } },
    { name: 'content', type: { kind: 'binary' } },
  ],
};

export function fixedColumns(format: Format | undefined): Field[] {
  return (format && FIXED_COLUMNS[format]) ?? [];
}

/** A row for each line, empty ones included, or one for the whole file. */
export async function readText(
  window: TextWindow,
  rows: Rows,
  { options, hasGivenSchema }: ReadContext,
): Promise<void> {
  const named = rows.target(rows.root, 'value');
  const target = hasGivenSchema && named === 'unknown' ? (rows.dataColumns[0] ?? named) : named;
  rows.declareColumn('value');
  await eachLine(window, rows, options.wholeText, (start, end) => {
    rows.beginRow();
    rows.putText(target, 'value', window.bytes, start, end);
    rows.endRow();
  });
}

/** Gives `take` each line's place in the window, or that of all the text `asOne`. */
export async function eachLine(
  window: TextWindow,
  rows: Rows,
  asOne: boolean,
  take: (start: number, end: number) => void,
): Promise<void> {
  const { bytes, lineSep } = window;
  while (asOne && !window.ended) await window.more();
  while (!window.ended || window.available > 0) {
    const end = asOne ? bytes.length : window.lineEnd(window.position);
    const next = end < 0 ? -1 : afterLineEnd(bytes, end, lineSep, window.ended);
    if (next < 0) {
      rows.checkSize();
      await window.more();
      continue;
    }
    window.checkRecordSize(window.position, end);
    take(window.position, end);
    window.position = next;
    if (rows.isFull) await rows.flush();
    window.checkSample(rows.tally.rows);
  }
}

/** One row, with the bytes as they are stored. A given schema may leave columns out, and then they are not read. */
export async function readBinaryFile(input: Input, rows: Rows, { options }: ReadContext): Promise<void> {
  for (const { name } of fixedColumns('binaryFile')) rows.declareColumn(name);
  const { url = input.name, modified = 0 } = rows.file ?? {};
  const facts = { path: url, modificationTime: new Date(modified).toISOString(), length: String(input.size) };
  rows.beginRow();
  for (const [name, text] of Object.entries(facts)) {
    const [target, value] = [rows.target(rows.root, name), Bytes.of(text)];
    if (target !== 'unknown') rows.putText(target, name, value, 0, value.length);
  }
  const content = rows.target(rows.root, 'content');
  if (typeof content === 'object') await putContent(content, rows.length, input, options.maxRecordSize);
  rows.endRow();
  rows.checkSize();
  if (rows.isFull) await rows.flush();
}

async function putContent(column: Column, row: number, input: Input, maxSize: number): Promise<void> {
  if (column.kind !== 'binary' || column.length > row) {
    throw new FileError('The column named content is not a BINARY that the file can fill. Load into a new table.');
  }
  if (input.size > maxSize) {
    throw new FileError(`It is larger than maxRecordSize (${maxSize} bytes), and would be one row. Raise the limit.`);
  }
  await taskHost.reserve(6 * input.size);
  column.data.reserve(input.size);
  for await (const chunk of input.read()) column.data.append(chunk);
  column.setEnd(row, column.data.length);
}
