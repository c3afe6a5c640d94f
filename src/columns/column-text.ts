import type { Column } from './column.js';
import { textOf } from './typed-text.js';

export const hasValue = (column: Column, row: number) => row < column.length && column.isValid(row);

/** The integer in `width` words of a column: a number if a double holds it exactly. */
export function wideInteger({ words }: Column, row: number, width: 2 | 4): number | bigint {
  const at = width * row;
  const sign = words[at + 1] >> 31;
  const value = words[at + 1] * 2 ** 32 + (words[at] >>> 0);
  if (Number.isSafeInteger(value) && (width === 2 || (words[at + 2] === sign && words[at + 3] === sign))) return value;
  let exact = BigInt(words[at + width - 1]);
  for (let word = width - 2; word >= 0; word--) exact = (exact << 32n) | BigInt(words[at + word] >>> 0);
  return exact;
}

/** A scalar that is not null, as text that loses nothing. Times are ISO 8601, bytes are Base64, and a VARIANT is JSON. */
export function scalarText(column: Column, row: number): string {
  const { words, type } = column;
  switch (column.kind) {
    case 'string':
      return column.data.text(words[row], words[row + 1]);
    case 'binary':
      return column.data.buffer.toString('base64', words[row], words[row + 1]);
    case 'variant':
      return textOf({ kind: 'variant' }, column.data.buffer.subarray(words[row], words[row + 1]));
    case 'boolean':
      return words[row] === 0 ? 'false' : 'true';
    case 'long':
      return String(wideInteger(column, row, 2));
    case 'float':
    case 'double': {
      const value = column.doubles[row];
      const text = textOf({ kind: column.kind }, column.kind === 'float' ? Math.fround(value) : value);
      // Without the point, a reader would infer a column of integers.
      return Number.isInteger(value) && !/[.e]/.test(text) ? `${text}.0` : text;
    }
    case 'date':
      return textOf({ kind: 'date' }, words[row]);
    case 'timestamp':
    case 'timestamp_ntz':
      return textOf({ kind: column.kind }, BigInt(wideInteger(column, row, 2)) * 1000n);
    default:
      return type.kind === 'decimal' ? textOf(type, wideInteger(column, row, 4)) : String(words[row]);
  }
}
