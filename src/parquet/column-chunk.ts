import type { Column } from '../columns/column.js';
import type { Codec } from './codecs.js';
import { bytesAt, copyIn, kernel, withKernel } from './kernel.js';
import { Pages } from './pages.js';
import type { Leaf } from './schema.js';

/** The most that a value's two levels take. */
const LEVEL_BYTES = 6;
/** A column is sparse if fewer than one row in so many has a value. */
const SPARSE = 16;

/** One column of one row group: a page for each chunk of rows, through a dictionary for as long as that pays. */
export class ColumnChunk extends Pages {
  /** The kernel's block, with the values of the pages that went through it. */
  private dictionary: Uint8Array | undefined;
  /** Of a value in its column, in bytes; 0 for strings. */
  private width = 0;
  private triesDictionary: boolean;

  constructor(leaf: Leaf, codec: Codec, isBounded: boolean) {
    super(leaf, codec, isBounded);
    this.triesDictionary = leaf.type.kind !== 'boolean';
  }

  add(column: Column, levels: number): void {
    const { countOf, presentOf, rowsOf, gather, allocate, writeLevels } = kernel();
    const [count, present, rows] = [countOf(levels), presentOf(levels), rowsOf(levels)];
    this.width = column.hasOffsets ? 0 : 4 * column.width;
    const dataBytes = column.hasOffsets ? column.words[rows] : 0;
    const values =
      this.width && SPARSE * present < rows
        ? gatherSparse(column, levels)
        : gather(
            levels,
            copyIn(column.words, this.width ? this.width * rows : 4 * (rows + 1)),
            this.width,
            copyIn(column.data.buffer, dataBytes),
          );
    const start = allocate(LEVEL_BYTES * count + (this.width || 4) * present + dataBytes);
    const afterLevels = writeLevels(start, levels);
    const lookedUp = this.writeEntryNumbers(afterLevels, values, present);
    const end = lookedUp || (present > 0 ? this.writePlain(afterLevels, values) : afterLevels);
    this.addData(bytesAt(start, end - start), count, lookedUp !== 0);
    this.bounds.nulls += count - present;
  }

  /** Returns their end, or 0 if the page has to be plain. */
  private writeEntryNumbers(out: number, values: number, present: number): number {
    // Some readers cannot go back from plain pages to a dictionary, and a page of nulls alone is plain.
    this.triesDictionary &&= present > 0 || this.dictionary !== undefined;
    if (!this.triesDictionary) return 0;
    const { newDictionary, writeEntryNumbers, sizeOfDictionary } = kernel();
    const dictionary = this.dictionary ? restored(this.dictionary) : newDictionary(present);
    const end = writeEntryNumbers(out, dictionary, values);
    this.triesDictionary = end !== 0;
    if (end !== 0) this.dictionary = bytesAt(dictionary, sizeOfDictionary(dictionary)).slice();
    return end;
  }

  protected writeDictionary(): void {
    const block = this.dictionary;
    if (!block) return;
    withKernel(() => {
      const { entryCount, entriesOf, allocate } = kernel();
      const dictionary = restored(block);
      const count = entryCount(dictionary);
      const start = allocate(block.length);
      const end = this.writePlain(start, entriesOf(dictionary, this.width));
      this.addDictionary(bytesAt(start, end - start), count);
    });
  }

  private writePlain(out: number, values: number): number {
    const { type, width } = this.leaf;
    if (this.isBounded) this.bounds.widen(type, values);
    if (this.width === 0) return kernel().writeStrings(out, values);
    if (type.kind === 'boolean') return kernel().writeBits(out, values);
    return type.kind === 'float' ? kernel().writeFloats(out, values) : kernel().writeNumbers(out, values, width);
  }
}

/** As the kernel's `gather`, without copying the words of rows that are null. */
function gatherSparse({ words, width }: Column, levels: number): number {
  const { presentOf, placesOf, allocate, topLevels, gather } = kernel();
  const present = presentOf(levels);
  const own = allocate(4 * width * present);
  const memory = new Int32Array(kernel().memory.buffer);
  const places = placesOf(levels) >> 2;
  for (let index = 0, to = own >> 2; index < present; index++)
    for (let from = width * memory[places + index], end = from + width; from < end; ) memory[to++] = words[from++];
  return gather(topLevels(present), own, 4 * width, 0);
}

function restored(block: Uint8Array): number {
  const address = kernel().roomForDictionary();
  bytesAt(address, block.length).set(block);
  return address;
}
