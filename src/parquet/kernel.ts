import { newKernel } from '../kernel.js';

/** What kernel/write and kernel/check export. Levels, walks, values and dictionaries are their addresses. */
interface Kernel {
  memory: WebAssembly.Memory;
  allocate(bytes: number): number;
  freeAll(): void;

  topLevels(count: number): number;
  withoutNulls(levels: number, validity: number): number;
  elementsOf(levels: number, offsets: number): number;
  countOf(levels: number): number;
  presentOf(levels: number): number;
  placesOf(levels: number): number;
  rowsOf(levels: number): number;
  writeLevels(out: number, levels: number): number;

  gather(levels: number, words: number, width: number, data: number): number;
  startOf(values: number, index: number): number;
  lengthOf(values: number, index: number): number;
  writeStrings(out: number, values: number): number;
  writeBits(out: number, values: number): number;
  writeFloats(out: number, values: number): number;
  writeNumbers(out: number, values: number, width: number): number;

  newDictionary(firstCount: number): number;
  roomForDictionary(): number;
  sizeOfDictionary(dictionary: number): number;
  entriesOf(dictionary: number, width: number): number;
  entryCount(dictionary: number): number;
  writeEntryNumbers(out: number, dictionary: number, values: number): number;

  rankDoubles(values: number): number;
  rankIntegers(values: number): void;
  rankStrings(values: number): void;
  unpack(start: number, length: number, bits: number, count: number): number;
  newWalk(fullLevel: number): number;
  walkLevels(
    walk: number,
    repeats: number,
    levels: number,
    count: number,
    listLevel: number,
    fullLevel: number,
  ): number;
  rowsWalked(walk: number): number;
  sumAt(walk: number, level: number): bigint;
  markEntries(numbers: number, count: number, used: number, entries: number): number;
  plainValues(start: number, length: number, width: number, count: number): number;
  plainBits(start: number, length: number, count: number): number;
  least: { value: number };
  greatest: { value: number };
}

/** A WebAssembly memory never shrinks, so one that a huge record has swollen is given up. */
const MAX_KEPT_BYTES = 64 << 20;

let instance: Kernel | undefined;

/** Shared by every column of every file, as a page is built and compressed in one go. */
export function kernel(): Kernel {
  instance ??= newKernel<Kernel>();
  return instance;
}

/** No address outlasts `work`. */
export function withKernel(work: () => void): void {
  try {
    work();
  } finally {
    kernel().freeAll();
    if (kernel().memory.buffer.byteLength > MAX_KEPT_BYTES) instance = undefined;
  }
}

/** A view, which holds until the kernel next allocates. */
export function bytesAt(address: number, length: number): Uint8Array {
  return new Uint8Array(kernel().memory.buffer, address, length);
}

/** Copies the first `length` bytes into the kernel. */
export function copyIn({ buffer, byteOffset }: ArrayBufferView, length: number): number {
  const address = kernel().allocate(length);
  bytesAt(address, length).set(new Uint8Array(buffer, byteOffset, length));
  return address;
}
