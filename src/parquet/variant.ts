import { Column } from '../columns/column.js';
import { metadataEnd } from '../columns/variant/encoding.js';

/** The leaves of a VARIANT, in the file's order. */
export const VARIANT_PARTS = ['metadata', 'value'];

/** The first `rows` rows of a VARIANT column, as a column for each of those. */
export function variantParts({ data, words }: Column, rows: number): Column[] {
  const [metadata, value] = VARIANT_PARTS.map(() => new Column({ kind: 'binary' }));
  for (let row = 0; row < rows; row++) {
    const [start, end] = [words[row], words[row + 1]];
    const middle = start === end ? end : metadataEnd(data.buffer, start);
    metadata.setBytes(row, data, start, middle);
    value.setBytes(row, data, middle, end);
  }
  return [metadata, value];
}
