import { type Written, write } from '../../../parquet/thrift.js';
import type { ReadingOptions } from '../../options.js';
import { Cursor } from '../cursor.js';
import { checkSize, Damage, notFormat, SchemaLimits, unsupported } from '../damage.js';
import type { Ranges } from '../ranges.js';
import { readStruct, type Struct } from './thrift.js';

export const Physical = { boolean: 0, int32: 1, int64: 2, int96: 3, float: 4, double: 5, bytes: 6, fixed: 7 } as const;
const [MAP, MAP_KEY_VALUE, LIST] = [1, 2, 3];
const MAGIC = 'PAR1';
const LZO = 3;
const VARIANT = 16;
const REPEATED = 2;

/** One column of one row group. */
export interface Chunk {
  start: number;
  length: number;
  codec: number;
  values: number;
  /** Undefined if it has no statistics. */
  nulls: number | undefined;
}

export interface RowGroup {
  rows: number;
  chunks: Chunk[];
}

export interface Footer {
  /** The schema's elements that hold values, in the order of their chunks. */
  leaves: Struct[];
  /** The elements directly inside a group that is marked as a VARIANT. */
  inVariants: Set<Struct>;
  /** The schema with nothing left to say what its values mean. */
  plainSchema: Written[];
  /** The schema's elements, in depth-first order, after its root. */
  elements: Struct[];
  /** Those with rows. */
  groups: RowGroup[];
  metadata: Map<string, string>;
}

export async function readFooter(file: Ranges, options: ReadingOptions): Promise<Footer> {
  const magic = file.tail.subarray(-4).toString('latin1');
  if (magic === 'PARE') throw encrypted();
  if (magic !== MAGIC || file.size < 12) throw notFormat('Parquet', `it does not end in ${MAGIC}`);
  const length = file.tail.readUInt32LE(file.tail.length - 8);
  checkSize('Its footer', Math.min(length, file.size), options);
  const footer = readStruct(new Cursor(await file.read(file.size - 8 - length, length)));
  if (footer.struct(8)) throw encrypted();

  const elements = footer.structs(2);
  const { leaves, inVariants } = leavesOf(elements, new SchemaLimits(options));
  const groups = footer
    .structs(4)
    .filter((group) => group.size(3) > 0)
    .map((group) => ({ rows: group.size(3), chunks: group.structs(1).map(chunkOf) }));
  if (groups.some(({ chunks }) => chunks.length !== leaves.length || chunks.length === 0)) {
    throw new Damage('a row group has other columns than the schema');
  }
  if (groups.reduce((sum, { rows }) => sum + rows, 0) < footer.size(3)) throw new Damage('a row group is missing');
  const metadata = new Map(footer.structs(5).map((pair) => [pair.text(1) ?? '', pair.text(2) ?? '']));
  return { leaves, inVariants, plainSchema: elements.map(plainElement), elements: elements.slice(1), groups, metadata };
}

/** Each top-level column as a schema of its own, with the places of its leaves among the file's. */
export function columnsOf(whole: Footer): { footer: Footer; leaves: { at: number; isRepeated: boolean }[] }[] {
  const { elements, plainSchema } = whole;
  const columns: ReturnType<typeof columnsOf> = [];
  for (let next = 0, at = 0; next < elements.length; ) {
    const first = next;
    const leaves: { at: number; isRepeated: boolean }[] = [];
    const visit = (isInList: boolean) => {
      const element = elements[next++];
      const isRepeated = isInList || element.number(3) === REPEATED;
      if (element === whole.leaves[at]) leaves.push({ at: at++, isRepeated });
      for (let child = childCount(element); child > 0; child--) visit(isRepeated);
    };
    visit(false);
    const own = [{ 4: '', 5: 1 }, ...plainSchema.slice(first + 1, next + 1)];
    columns.push({
      footer: {
        ...whole,
        plainSchema: own,
        elements: elements.slice(first, next),
        leaves: leaves.map((it) => whole.leaves[it.at]),
      },
      leaves,
    });
  }
  return columns;
}

/** A row group with only some top-level columns, as that of a file which has no others. */
export function withColumns(whole: Footer, group: RowGroup, chosen: number[]): [Footer, RowGroup] {
  const all = columnsOf(whole);
  const columns = chosen.map((index) => all[index]);
  const footer = {
    ...whole,
    plainSchema: [{ 4: '', 5: columns.length }, ...columns.flatMap((it) => it.footer.plainSchema.slice(1))],
    elements: columns.flatMap((it) => it.footer.elements),
    leaves: columns.flatMap((it) => it.footer.leaves),
  };
  return [footer, { ...group, chunks: columns.flatMap((it) => it.leaves.map(({ at }) => group.chunks[at])) }];
}

/** Where a row group's bytes are. */
export function extentOf({ chunks }: RowGroup): { origin: number; length: number } {
  const origin = chunks.reduce((min, { start }) => Math.min(min, start), Infinity);
  return { origin, length: chunks.reduce((max, it) => Math.max(max, it.start + it.length), 0) - origin };
}

function encrypted(): Error {
  return unsupported('Parquet encryption', "Write it without, and rely on the store's own encryption.");
}

function childCount(element: Struct): number {
  return element.number(5) === undefined ? 0 : element.size(5);
}

/** The elements are a tree in depth-first order. */
function leavesOf([root, ...elements]: Struct[], limits: SchemaLimits): Pick<Footer, 'leaves' | 'inVariants'> {
  if (!root) throw new Damage('it has no schema');
  const [childrenLeft, parents, inVariants] = [[childCount(root)], [root], new Set<Struct>()];
  for (const element of elements) {
    while (childrenLeft.at(-1) === 0) childrenLeft.pop();
    if (childrenLeft.length === 0) break;
    limits.count(childrenLeft.length);
    childrenLeft[childrenLeft.length - 1]--;
    if (parents[childrenLeft.length - 1].struct(10)?.struct(VARIANT)) inVariants.add(element);
    parents[childrenLeft.length] = element;
    childrenLeft.push(childCount(element));
  }
  if (childrenLeft.length === 0 || childrenLeft.some((count) => count > 0)) throw new Damage('its schema is no tree');
  return {
    leaves: elements.filter((element) => childCount(element) === 0 && element.number(1) !== undefined),
    inVariants,
  };
}

function chunkOf(chunk: Struct): Chunk {
  const meta = chunk.struct(3);
  if (chunk.text(1)) throw unsupported('columns kept in other files', 'Load those files instead.');
  if (!meta) throw new Damage('a column has no metadata');
  if (meta.size(4) === LZO) throw unsupported('LZO compression', 'Write it with Snappy, gzip, zstd, Brotli or LZ4.');
  // Some writers give 0 for the offset of a page that is not there.
  const start = Math.min(meta.size(9) || Infinity, (meta.number(11) ?? 0) > 0 ? meta.size(11) : Infinity);
  return { start, length: meta.size(7), codec: meta.size(4), values: meta.size(5), nulls: meta.struct(12)?.number(3) };
}

/**
 * The library would wrap INT96 around outside the years 1677 to 2262, refuse a whole file for one string that is not
 * UTF-8, and pick among many Arrow types. Shown only physical types, it hands over each value as stored.
 */
function plainElement(element: Struct, index: number): Written {
  const optional = (id: number) => (element.number(id) === undefined ? undefined : element.size(id));
  const common = { 3: index === 0 ? undefined : optional(3), 4: element.text(4) ?? '' };
  if (index > 0 && childCount(element) === 0 && optional(1) !== undefined) {
    const width = optional(1) === Physical.int96 ? 12 : optional(1) === Physical.fixed ? element.size(2) : undefined;
    if (width === 0) throw new Damage('a fixed-length column has no length');
    return { ...common, 1: plainType(element), 2: width };
  }
  const logical = element.struct(10);
  const converted = logical?.struct(2) ? MAP : logical?.struct(3) ? LIST : optional(6);
  return { ...common, 5: childCount(element), 6: [MAP, MAP_KEY_VALUE, LIST].find((it) => it === converted) };
}

function plainType(leaf: Struct): number {
  return leaf.size(1) === Physical.int96 ? Physical.fixed : leaf.size(1);
}

/** What makes a Parquet file of one row group's bytes, which begin at `origin` in the real file. */
export function plainFooter({ plainSchema, leaves }: Footer, group?: RowGroup, origin = 0): Buffer {
  const columns = group?.chunks.map(({ start, length, codec, values }, index) => {
    const [offset, size] = [BigInt(start - origin), BigInt(length)];
    const type = plainType(leaves[index]);
    return { 2: offset, 3: { 1: type, 2: [0], 3: [''], 4: codec, 5: BigInt(values), 6: size, 7: size, 9: offset } };
  });
  const rows = BigInt(group?.rows ?? 0);
  const bytes = write({ 1: 1, 2: plainSchema, 3: rows, 4: columns ? [{ 1: columns, 2: 0n, 3: rows }] : [] });
  const length = Buffer.alloc(4);
  length.writeUInt32LE(bytes.length);
  return Buffer.concat([Buffer.from(bytes), length, Buffer.from(MAGIC)]);
}
