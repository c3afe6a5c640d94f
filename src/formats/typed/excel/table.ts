import { Bytes } from '../../../columns/bytes.js';
import { stateType } from '../../../columns/file-type.js';
import type { Rows, Target } from '../../../columns/rows.js';
import { TimeZone } from '../../../columns/time-zone.js';
import { TypedRows } from '../../../columns/typed-rows.js';
import { floorDivide, jsonOf, NANOS_PER_DAY, NANOS_PER_SECOND } from '../../../columns/typed-text.js';
import { isNumeric } from '../../../schema/widest.js';
import type { Cell } from './cells.js';
import type { SheetRow } from './sheet.js';

/** Names each row's sheet, where all sheets are read. */
export const SHEET_COLUMN = '_sheet';

interface SheetColumn {
  name: string;
  target: Target;
  /** The kinds of cell that are in the evidence already. */
  stated: Set<Cell['kind']>;
}

/** Adds a sheet's rows. A sheet has no schema, so each cell states its own type. */
export class SheetTable {
  private readonly typed: TypedRows;
  private readonly columns: SheetColumn[] = [];
  private readonly zone: TimeZone | undefined;
  private readonly text = new Bytes();
  private sheet: [SheetColumn, Cell] | undefined;

  /** A position with no name is `_c0`, `_c1` and so on. */
  constructor(
    private readonly rows: Rows,
    private readonly names: Map<number, string>,
    timeZone: string | undefined,
  ) {
    this.zone = timeZone === undefined ? undefined : TimeZone.named(timeZone);
    this.typed = new TypedRows(rows, { kind: 'struct', fields: [] });
    for (const index of names.keys()) this.column(index);
  }

  nameSheet(value: string): void {
    const target = this.rows.target(this.rows.root, SHEET_COLUMN);
    this.sheet = [
      { name: SHEET_COLUMN, target, stated: new Set() },
      { kind: 'string', value },
    ];
  }

  add({ cells }: SheetRow): void {
    this.rows.beginRow();
    if (this.sheet) this.put(...this.sheet);
    for (const [index, cell] of cells) this.put(this.column(index), cell);
    this.rows.endRow();
  }

  private put(sheetColumn: SheetColumn, { kind, value, isError, shown }: Cell): void {
    const { rows } = this;
    const { name, target, stated } = sheetColumn;
    if (isError) {
      if (target !== 'unknown' || !rows.rules.drops.unknown) rows.rescue(name, jsonOf({ kind }, value));
      return;
    }
    const statedKind = shown === undefined ? kind : 'string';
    if (!stated.has(statedKind) && !rows.whole) {
      const { findings } = rows.tally;
      stateType({ kind: statedKind }, findings.field(findings.root, name), findings);
      stated.add(statedKind);
    }
    const column = typeof target === 'object' ? target : undefined;
    // A column that is one of numbers already still takes a code's number.
    if (shown !== undefined && !isNumeric(column?.kind ?? 'string')) {
      this.put(sheetColumn, { kind: 'string', value: shown });
      return;
    }
    // Sheets often hold numbers and dates as text, so where the user gave a type, text is read as in CSV.
    if (typeof value === 'string' && column?.declared && column.kind !== 'string') {
      rows.putText(target, name, this.text.set(value), 0, this.text.length);
    } else if (this.zone && column?.kind === 'timestamp' && (kind === 'date' || kind === 'timestamp_ntz')) {
      const local = kind === 'date' ? BigInt(value as number) * NANOS_PER_DAY : (value as bigint);
      const offset = this.zone.offsetAt(Number(floorDivide(local, NANOS_PER_SECOND)[0]));
      this.typed.putNamed({ name, type: { kind: 'timestamp' } }, target, local - BigInt(offset) * NANOS_PER_SECOND);
    } else this.typed.putNamed({ name, type: { kind } }, target, value);
  }

  private column(index: number): SheetColumn {
    if (this.columns[index]) return this.columns[index];
    // With no header, the columns to the left exist too, so that all come out in the sheet's order.
    const first = this.names.size === 0 ? this.columns.length : index;
    for (let at = first; at <= index; at++) {
      const name = this.names.get(at) ?? `_c${at}`;
      this.columns[at] = { name, target: this.rows.target(this.rows.root, name), stated: new Set() };
      if (this.columns[at].target === 'unknown') this.rows.declareColumn(name);
    }
    return this.columns[index];
  }
}
