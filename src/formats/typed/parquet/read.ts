import type { Data, Field } from 'apache-arrow';
import type { Rows } from '../../../columns/rows.js';
import type { TypedRows } from '../../../columns/typed-rows.js';
import { FileError } from '../../../errors.js';
import type { ReadingOptions } from '../../options.js';
import type { Input, ReadContext, Reader } from '../../reader.js';
import { rebaseModeOf } from '../calendar.js';
import { checkSize, Damage } from '../damage.js';
import { typedRowsOf } from '../null-columns.js';
import { Ranges } from '../ranges.js';
import { copyColumn } from './copy.js';
import { checkDurationColumns, withDurations } from './durations.js';
import { type Footer, plainFooter, type RowGroup, readFooter } from './footer.js';
import { leafOf } from './leaves.js';
import { type Decoded, decode, decodeFields, releaseIfLarge } from './library.js';
import { pagesIn } from './pages.js';
import { leavesIn, type Node, nodesOf, valueAt } from './schema.js';
import { SlicedGroup } from './slices.js';
import { withVariants } from './variants.js';

const MAX_GROUP_BYTES = 1 << 30;
export const sizes = {
  /** Up to here a row group is held whole, once here and once in the library. A larger one has to be read twice. */
  wholeGroup: 160 << 20,
  /** How much of a row group is decoded at a time. */
  slice: 48 << 20,
};
/** How much of a slice goes to the columns at a time. */
const BATCH_BYTES = 2 << 20;

export const readSourceParquet: Reader = (input, rows, context) => readParquet(input, rows, context, true);

/**
 * In a table's own part, a duration stays the count that is stored, as that is what other engines read there.
 * `rename` gives each element of the file's schema the name that it is read under.
 */
export async function readParquet(
  input: Input,
  rows: Rows,
  { options, evolvesLater, rename }: ReadContext & { rename?(elements: Footer['elements']): string[] },
  isSource = false,
): Promise<void> {
  const file = await Ranges.open(input);
  const footer = await readFooter(file, options);
  if (footer.groups.length === 0) return;
  for (const [at, name] of rename?.(footer.elements).entries() ?? [])
    Object.assign(footer.plainSchema[at + 1] ?? {}, { 4: name });
  const calendars = {
    datetime: rebaseModeOf(footer.metadata, options.datetimeRebaseMode),
    int96: rebaseModeOf(footer.metadata, options.int96RebaseMode, true),
  };
  const leaves = footer.leaves.map((element) => ({
    ...leafOf(element, calendars),
    isInVariant: footer.inVariants.has(element),
  }));
  const fields = decodeFields(plainFooter(footer));
  const stored = nodesOf(fields, isSource ? withDurations(leaves, footer, options) : leaves);
  const nodes = withVariants(rows, rows.root, stored);
  if (options.durationUnit === undefined) checkDurationColumns(rows, rows.root, nodes);
  const allNull = leavesIn(nodes).map(
    ({ at }) => at !== undefined && footer.groups.every(({ chunks }) => chunks[at].nulls === chunks[at].values),
  );
  const typed = typedRowsOf(rows, { kind: 'struct', fields: nodes }, evolvesLater ? allNull : []);
  try {
    for (const group of footer.groups) {
      if (input.sampleBytes !== undefined) {
        rows.tally.rows += group.rows;
        continue;
      }
      for await (const slice of slicesOf(file, footer, group, fields, options)) {
        let missing = slice.rows;
        for (let index = 0; index < slice.decoded[0].count; index++) {
          const batches = slice.decoded.map((it) => (index < it.count ? it.batch(index) : undefined));
          const length = batches[0]?.length ?? 0;
          if (batches.some((it) => it?.length !== length)) throw miscounted();
          missing -= length;
          addBatch(
            typed,
            nodes,
            batches.flatMap((it) => it?.children ?? []),
            length,
          );
          if (rows.isFull) await rows.flush();
        }
        if (missing !== 0) throw miscounted();
      }
    }
  } finally {
    releaseIfLarge();
  }
}

const miscounted = () => new Damage('a row group holds another number of rows than it says');

/** Some rows of a row group, valid until the next are asked for. Each of `decoded` has some of their columns. */
interface Slice {
  rows: number;
  decoded: Decoded[];
}

async function* slicesOf(
  file: Ranges,
  footer: Footer,
  group: RowGroup,
  fields: Field[],
  options: ReadingOptions,
): AsyncIterable<Slice> {
  const { chunks, rows } = group;
  const origin = chunks.reduce((min, { start }) => Math.min(min, start), Infinity);
  const length = chunks.reduce((max, it) => Math.max(max, it.start + it.length), 0) - origin;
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
  const pages = group.chunks.flatMap((chunk) => {
    const start = chunk.start - origin;
    return pagesIn(bytes.subarray(start, start + chunk.length), chunk, options);
  });
  return { bytes, decoded: pages.reduce((sum, it) => sum + it.decoded, 0) };
}

function addBatch(typed: TypedRows, nodes: Node[], children: Data[], length: number): void {
  const { rows, targets } = typed;
  const start = rows.length;
  const free = new Set(rows.dataColumns);
  const slow = [...nodes.keys()].filter((index) => {
    const target = targets[index];
    if (rows.whole) return true;
    if (target === 'unknown' && nodes[index].type.kind !== 'void' && children[index].nullCount === length) return false;
    if (typeof target !== 'object' || !free.delete(target)) return true;
    if (target.field?.aliases && targets.lastIndexOf(target) > index) return true;
    if (copyColumn(rows, target, start, nodes[index], children[index])) return false;
    target.truncate(start);
    return true;
  });
  if (slow.length === 0) rows.addRows(length);
  for (let row = 0; row < length && slow.length > 0; row++) {
    rows.beginRow();
    for (const index of slow) typed.put(index, valueAt(nodes[index], children[index], row));
    rows.endRow();
  }
  rows.checkSize();
}
