import type { Bytes } from '../../columns/bytes.js';
import { Column } from '../../columns/column.js';
import { scanNumber } from '../../columns/numbers.js';
import { ENVELOPE_COLUMN } from '../../columns/row-rules.js';
import type { Rows, Target } from '../../columns/rows.js';
import { putCutTime, putNumber, putString, putText } from '../../columns/values.js';
import { sourceName } from '../../schema/data-type.js';
import { kernel, tenant } from './module.js';

/** In the order of `Kind` in kernel/read/slots.ts. The values of any other type go through `convert`. */
const KINDS = [
  '',
  'string',
  'long',
  'double',
  'boolean',
  'date',
  'timestamp',
  'timestamp_ntz',
  'struct',
  'array',
  'map',
];
/** A notation has no say in these. */
const UNNOTATED = /^(string|boolean|struct|array|map)$/;
const [NUMBER, STRING, TEXT] = [0, 1, 2];
const [STORED, RESCUED, GIVEN_UP] = [1, 0, -1];
const MAX_KEY_BYTES = 1024;
const PADDING = 32;

/** Rescues a JSON value of the row being ended, which does not fit its top-level column. */
export type Rescue = (column: Column, start: number, end: number) => void;

interface Slot {
  address: number;
  column: Column;
  values: number;
  data: number;
  children: Slot[];
  /** One value on its way through the type rules. */
  converted?: Column;
}

/** The kernel's counterpart of the columns that records fill. Bytes, VARIANTs and maps whose keys are no strings have none, and end a run. */
export class Slots {
  readonly root: Slot;
  readonly fromPath: Target[];
  readonly hasNotation: boolean;
  private readonly all: Slot[] = [];
  private readonly bytes: Buffer;
  private readonly words: Int32Array;
  private readonly input = kernel().input.value;
  private readonly bits = kernel().bits.value;
  private text: Bytes | undefined;
  private textStart = 0;
  private misfits: { row: number; column: Column; start: number; end: number }[] = [];

  constructor(private readonly rows: Rows) {
    this.fromPath = rows.fromPath;
    this.hasNotation = rows.notation !== undefined;
    tenant.current = this;
    kernel().clearSlots();
    this.root = this.add(rows.root, 0, '');
    this.bytes = Buffer.from(kernel().memory.buffer);
    this.words = new Int32Array(kernel().memory.buffer);
  }

  addressesOf(targets: Target[]): number[] {
    const byColumn = new Map<Target, number>(this.root.children.map(({ column, address }) => [column, address]));
    return targets.map((target) => byColumn.get(target) ?? 0);
  }

  setInput(text: Bytes, start: number, end: number): void {
    this.text = text;
    this.textStart = start;
    kernel().setDoubtsPoints(this.rows.marks?.isWary === true);
    text.buffer.copy(this.bytes, this.input, start, end);
    for (let at = this.input + end - start, last = at + PADDING; at < last; at++) this.bytes[at] = 0;
  }

  /** Moves the run's rows into their columns, and tells how many there were. */
  drain(rescue?: Rescue): number {
    const { rows, misfits } = this;
    const count = kernel().takeCount(this.root.address);
    const first = rows.length;
    this.misfits = [];
    for (const slot of this.root.children) this.move(slot, first, count);
    for (let at = 0; at < misfits.length && misfits[at].row < count; ) {
      const { row } = misfits[at];
      rows.addRows(first + row - rows.length);
      rows.beginRow();
      for (; misfits[at]?.row === row; at++) rescue?.(misfits[at].column, misfits[at].start, misfits[at].end);
      rows.endRow();
    }
    rows.addRows(first + count - rows.length);
    return count;
  }

  convert(id: number, row: number, spelling: number, from: number, to: number, target: number): number {
    const { text } = this;
    if (!text) return GIVEN_UP;
    const slot = this.all[id];
    slot.converted ??= new Column(slot.column.type, slot.column.parent, slot.column.field);
    const value = slot.converted;
    const start = this.textStart + from;
    const end = this.textStart + to;
    if (spelling === TEXT && this.rows.doubts(slot.column, '', text, start, end)) return GIVEN_UP;
    const fits =
      spelling === NUMBER
        ? scanNumber(text.buffer, start, end) === end && putNumber(value, 0, text, start, end, this.rows.notation)
        : (spelling === STRING ? putString : putText)(value, 0, text, start, end, this.rows.notation);
    if (fits && value.isValid(0)) {
      for (let word = 0; word < value.width; word++) this.words[(target >> 2) + word] = value.words[word];
      value.setNull(0);
      return STORED;
    }
    if (spelling === TEXT || slot.column.parent !== this.root.column) return GIVEN_UP;
    // The decoder both stores and rescues such a time.
    if (spelling === STRING && putCutTime(value, 0, text, start, end, this.rows.notation)) {
      value.setNull(0);
      return GIVEN_UP;
    }
    const quotes = spelling === STRING ? 1 : 0;
    this.misfits.push({ row, column: slot.column, start: start - quotes, end: end + quotes });
    return RESCUED;
  }

  private add(column: Column, parent: number, key: string): Slot {
    const { memory, addSlot, valuesOf, dataOf } = kernel();
    const kind = this.hasNotation && !UNNOTATED.test(column.kind) ? 0 : Math.max(0, KINDS.indexOf(column.kind));
    const keyLength = Buffer.from(memory.buffer).write(key, this.input);
    const address = addSlot(parent, this.all.length, kind, 4 * column.width, keyLength);
    const slot: Slot = { address, column, values: valuesOf(address), data: dataOf(address), children: [] };
    this.all.push(slot);
    for (const child of column.children) {
      if (child.kind === 'map' && child.children[0].kind !== 'string') continue;
      if (/^(binary|variant)$/.test(child.kind) || this.fromPath.includes(child)) continue;
      const name = child.field && sourceName(child.field);
      // It is filled after a run, so a record that has a field of that name is left to the decoder.
      if (name === ENVELOPE_COLUMN && column === this.rows.root) continue;
      if (name === undefined) slot.children.push(this.add(child, address, ''));
      else if (Buffer.byteLength(name) < MAX_KEY_BYTES && this.rows.target(column, name) === child)
        slot.children.push(this.add(child, address, JSON.stringify(name).slice(1)));
    }
    return slot;
  }

  private move({ address, column, values, data, children }: Slot, row: number, rows: number): void {
    const offset = column.hasOffsets ? column.nextOffset : 0;
    const count = kernel().seal(address, rows, row, offset);
    if (count < 0) return;
    if (count > 0) {
      column.padTo(row);
      const validity = new Uint8Array(this.bytes.buffer, this.bits, ((row & 7) + count + 7) >> 3);
      column.appendRows(count, validity, new Int32Array(this.bytes.buffer, values, count * column.width));
    }
    const added = column.hasOffsets ? column.nextOffset - offset : count;
    if (column.kind === 'string') column.data.append(new Uint8Array(this.bytes.buffer, data, added));
    for (const child of children) this.move(child, column.hasOffsets ? offset : row, added);
  }
}
