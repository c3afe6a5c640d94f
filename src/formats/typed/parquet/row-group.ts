import type { Field } from 'apache-arrow';
import { FileError } from '../../../errors.js';
import type { ReadingOptions } from '../../options.js';
import { checkSize, Damage } from '../damage.js';
import type { Ranges } from '../ranges.js';
import type { Footer, RowGroup } from './footer.js';
import { extentOf, plainFooter } from './footer.js';
import type { Decoded } from './library.js';
import { decode } from './library.js';
import { pagesIn } from './pages.js';
import { SlicedGroup } from './slices.js';

const MAX_GROUP_BYTES = 1 << 30;
export const sizes = {
  /** Up to here a row group is held whole, once here and once in the library. A larger one has to be read twice. */
  wholeGroup: 160 << 20,
  /** How much of a row group is decoded at a time. */
  slice: 48 << 20,
  /** A smaller row group is not copied, as it would stay that small in the table. */
  leastCopied: 256 << 10,
};
/** How much of a slice goes to the columns at a time. */
const BATCH_BYTES = 2 << 20;

/** Some rows of a row group, valid until the next are asked for. Each of `decoded` has some of their columns. */
interface Slice {
  rows: number;
  decoded: Decoded[];
}

export async function* slicesOf(
  file: Ranges,
  footer: Footer,
  group: RowGroup,
  fields: Field[],
  options: ReadingOptions,
): AsyncIterable<Slice> {
  const { chunks, rows } = group;
  const { origin, length } = extentOf(group);
  if (!(origin + length <= file.size)) throw new Damage('a row group lies outside the file');
  if (length > MAX_GROUP_BYTES) throw new FileError('It has a row group of over 1 GB. Write it with smaller ones.');
  if (chunks.some(({ values }) => values < rows))
    throw new Damage('a column has fewer values than its row group has rows');

  const held =
    length > sizes.wholeGroup
      ? await SlicedGroup.open(file, footer, group, options)
      : await fetchWhole(file, footer, group, origin, length, options);
  const rowBytes = held.decoded / rows;
  // The estimate counts a dictionary's bytes twice.
  checkSize('Its average record', rowBytes / 2, options);
  const sliceBytes = held instanceof SlicedGroup && held.rereads ? 2.5 * sizes.slice : sizes.slice;
  const [step, batchSize] = [sliceBytes, BATCH_BYTES].map((bytes) => Math.ceil(bytes / rowBytes));
  for (let offset = 0; offset < rows; offset += step) {
    const limit = Math.min(step, rows - offset);
    const decoded: Decoded[] = [];
    try {
      if (held instanceof SlicedGroup) {
        await held.slice(offset, offset + limit, (column, at) => {
          decoded[at] = decode(column.bytes, [fields[at]], { batchSize, offset: column.offset, limit });
        });
      } else decoded.push(decode(held.bytes, fields, step < rows ? { batchSize, offset, limit: step } : { batchSize }));
      yield { rows: limit, decoded };
    } finally {
      for (const it of decoded) it?.free();
    }
  }
}

/** `bytes` is a Parquet file of this row group alone. */
async function fetchWhole(
  file: Ranges,
  footer: Footer,
  group: RowGroup,
  origin: number,
  length: number,
  options: ReadingOptions,
): Promise<{ bytes: Buffer; decoded: number }> {
  const ending = plainFooter(footer, group, origin);
  const bytes = await file.read(origin, length, ending.length);
  ending.copy(bytes, length);
  return { bytes, decoded: checkPages(bytes, group, origin, options) };
}

/** Returns about what the rows take once decoded. */
export function checkPages(bytes: Buffer, group: RowGroup, origin: number, options: ReadingOptions): number {
  const pages = group.chunks.flatMap((chunk) => {
    const start = chunk.start - origin;
    return pagesIn(bytes.subarray(start, start + chunk.length), chunk, options);
  });
  return pages.reduce((sum, it) => sum + it.decoded, 0);
}
