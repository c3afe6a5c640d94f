// The innermost loops of reading JSON and CSV and of checking and writing Parquet, in AssemblyScript. scripts/build-kernel.js compiles
// them to WebAssembly, which is quick from the first row: JavaScript's compiler took a third of a short load.

export { allocate } from './bytes';
export { markEntries, newWalk, plainBits, plainValues, rowsWalked, sumAt, unpack, walkLevels } from './check/pages';
export { bindCell, MAX_CELLS, MAX_NULL_BYTES, markName, readCsv, setDialect } from './read/csv';
export { readJson } from './read/json';
export { addSlot, bits, clearSlots, dataOf, INPUT_BYTES, input, seal, takeCount, valuesOf } from './read/slots';
export { setDoubtsPoints } from './read/values';
export {
  entriesOf,
  entryCount,
  newDictionary,
  roomForDictionary,
  sizeOfDictionary,
  writeEntryNumbers,
} from './write/dictionary';
export { greatest, least, rankDoubles, rankIntegers, rankStrings } from './write/extremes';
export { countOf, elementsOf, placesOf, presentOf, rowsOf, topLevels, withoutNulls } from './write/levels';
export { writeBits, writeFloats, writeNumbers, writeStrings } from './write/plain';
export { writeLevels } from './write/run-length';
export { gather, lengthOf, startOf } from './write/values';

export function freeAll(): void {
  heap.reset();
}
