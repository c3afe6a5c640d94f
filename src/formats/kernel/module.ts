import { newKernel } from '../../kernel.js';

/** What kernel/read exports. A slot is its address, and 0 is none. */
interface Kernel {
  memory: WebAssembly.Memory;
  input: Constant;
  bits: Constant;
  INPUT_BYTES: Constant;
  MAX_CELLS: Constant;
  MAX_NULL_BYTES: Constant;
  clearSlots(): void;
  setDoubtsPoints(doubts: boolean): void;
  addSlot(parent: number, id: number, kind: number, width: number, keyLength: number): number;
  valuesOf(slot: number): number;
  dataOf(slot: number): number;
  seal(slot: number, count: number, row: number, offset: number): number;
  takeCount(root: number): number;
  readJson(root: number, pause: number, levels: number, needsComma: boolean): number;
  setDialect(
    sep: number,
    quote: number,
    escapeByte: number,
    escapeOfEscape: number,
    comment: number,
    trims: boolean,
    multiLine: boolean,
    nullBytes: number,
  ): void;
  bindCell(index: number, slot: number): void;
  markName(length: number, first: number, last: number): void;
  readCsv(root: number, pause: number, count: number): number;
}

interface Constant {
  value: number;
}

type Convert = (id: number, row: number, spelling: number, start: number, end: number, target: number) => number;

/** Whose slots the kernel holds. Only one reader runs at a time on a thread, so they share it. */
export const tenant: { current?: { convert: Convert } } = {};

let instance: Kernel | undefined;

export function kernel(): Kernel {
  instance ??= newKernel<Kernel>(
    (id, row, spelling, start, end, target) => tenant.current?.convert(id, row, spelling, start, end, target) ?? -1,
  );
  return instance;
}
