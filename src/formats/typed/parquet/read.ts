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
import type { CopyPlan } from './copy-chunks.js';
import { checkedCopy, mayBeCopied, planCopies } from './copy-chunks.js';
import { checkDurationColumns, withDurations } from './durations.js';
import { extentOf, type Footer, plainFooter, type RowGroup, readFooter, withColumns } from './footer.js';
import { leafOf } from './leaves.js';
import { decodeFields, releaseIfLarge } from './library.js';
import { checkPages, sizes, slicesOf } from './row-group.js';
import { leavesIn, type Node, nodesOf, valueAt } from './schema.js';
import { withVariants } from './variants.js';

/** Rows that are made at a time where every column is copied. Only their file's metadata takes room. */
const ROWS_AT_ONCE = 1 << 16;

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
  if (input.sampleBytes !== undefined) {
    for (const group of footer.groups) rows.tally.rows += group.rows;
    return;
  }
  const reading = { file, footer, fields, nodes, typed, options };
  const plans = planCopies(rows, nodes, footer);
  try {
    for (const group of groupsInSpan(footer, input)) await readGroup(reading, group, plans);
  } finally {
    releaseIfLarge();
  }
}

/** Those that start in the span, whose bounds are moved to where row groups start. */
function groupsInSpan({ groups }: Footer, { span, size, startsAtRow }: Input): RowGroup[] {
  if (!span || (span.start === 0 && span.end === size)) return groups;
  const starts = [...groups.map((group, at) => (at === 0 ? 0 : extentOf(group).origin)), size];
  if (starts.some((start, at) => at > 0 && !(start > starts[at - 1])))
    throw new FileError('It cannot be read in ranges.');
  const [first, end] = [span.start, span.end].map((bound) => starts.findIndex((start) => start >= bound));
  [span.start, span.end] = [starts[first], starts[end]];
  startsAtRow?.(groups.slice(0, first).reduce((sum, { rows }) => sum + rows, 0));
  return groups.slice(first, end);
}

interface Reading {
  file: Ranges;
  footer: Footer;
  fields: Field[];
  nodes: Node[];
  typed: TypedRows;
  options: ReadingOptions;
}

async function readGroup(reading: Reading, group: RowGroup, plans: CopyPlan[]): Promise<void> {
  const { file, nodes, typed, options } = reading;
  const { rows } = typed;
  const { origin, length } = extentOf(group);
  const isFit = length >= sizes.leastCopied && length <= Math.min(rows.copyLimit, sizes.wholeGroup);
  const candidates = isFit ? plans.filter((it) => mayBeCopied(it, group)) : [];
  if (candidates.length === 0) return decodeGroup(reading, group, [...nodes.keys()]);

  const bytes = await file.read(origin, length);
  checkSize('Its average record', checkPages(bytes, group, origin, options) / group.rows / 2, options);
  await rows.flush();
  const decoded = new Set(nodes.keys());
  try {
    for (const plan of candidates) {
      plan.column.copied = checkedCopy(plan, group, bytes, origin);
      if (plan.column.copied) decoded.delete(plan.index);
    }
    await decodeGroup({ ...reading, file: file.holding(origin, bytes) }, group, [...decoded]);
    await rows.flush();
  } finally {
    for (const { column } of candidates) column.copied = undefined;
  }
}

/** Adds a row group's rows, with the values of the `chosen` top-level fields. */
async function decodeGroup(reading: Reading, whole: RowGroup, chosen: number[]): Promise<void> {
  const { file, nodes, typed, options } = reading;
  const { rows } = typed;
  if (chosen.length === 0) {
    for (let left = whole.rows; left > 0; left -= ROWS_AT_ONCE) {
      rows.addRows(Math.min(left, ROWS_AT_ONCE));
      if (rows.isFull) await rows.flush();
    }
    return;
  }
  const [footer, group] =
    chosen.length < nodes.length ? withColumns(reading.footer, whole, chosen) : [reading.footer, whole];
  const fields = chosen.map((index) => reading.fields[index]);
  for await (const slice of slicesOf(file, footer, group, fields, options)) {
    let missing = slice.rows;
    for (let index = 0; index < slice.decoded[0].count; index++) {
      const batches = slice.decoded.map((it) => (index < it.count ? it.batch(index) : undefined));
      const length = batches[0]?.length ?? 0;
      missing -= length;
      if (missing < 0 || batches.some((it) => it?.length !== length)) throw miscounted();
      const children = batches.flatMap((it) => it?.children ?? []);
      addBatch(typed, nodes, new Map(chosen.map((field, at) => [field, children[at]])), length);
      if (rows.isFull) await rows.flush();
    }
    if (missing !== 0) throw miscounted();
  }
}

const miscounted = () => new Damage('a row group holds another number of rows than it says');

function addBatch(typed: TypedRows, nodes: Node[], children: Map<number, Data>, length: number): void {
  const { rows, targets } = typed;
  const start = rows.length;
  const free = new Set(rows.dataColumns);
  const slow = [...children].filter(([index, data]) => {
    const target = targets[index];
    if (rows.whole) return true;
    if (target === 'unknown' && nodes[index].type.kind !== 'void' && data.nullCount === length) return false;
    if (typeof target !== 'object' || !free.delete(target)) return true;
    if (target.field?.aliases && targets.lastIndexOf(target) > index) return true;
    if (copyColumn(rows, target, start, nodes[index], data)) return false;
    target.truncate(start);
    return true;
  });
  if (slow.length === 0) rows.addRows(length);
  for (let row = 0; row < length && slow.length > 0; row++) {
    rows.beginRow();
    for (const [index, data] of slow) typed.put(index, valueAt(nodes[index], data, row));
    rows.endRow();
  }
  rows.checkSize();
}
