import { Bytes } from '../../columns/bytes.js';
import type { Column } from '../../columns/column.js';
import { Rescued } from '../../columns/rescued.js';
import type { Rows } from '../../columns/rows.js';
import { observeText, putText } from '../../columns/values.js';
import type { VariantBuilder } from '../../columns/variant/builder.js';
import { builder } from '../../columns/variant/builder.js';
import { Basic } from '../../columns/variant/encoding.js';
import { addText } from '../../columns/variant/from-text.js';
import { addKey } from '../../columns/variant/from-typed.js';
import { elementOf, type Findings, Seen, type Shape } from '../../schema/shape.js';
import type { ReadingOptions } from '../options.js';
import type { Members, XmlValue } from './row.js';

/** What a value could not store, as JSON. Its container takes it. */
type Leftover = string | undefined;

const scratch = new Bytes();

/** XML does not say what may repeat or have attributes, so one occurrence fits an array, and bare text a struct. */
export class XmlColumns {
  constructor(
    private readonly rows: Rows,
    private readonly options: ReadingOptions,
  ) {}

  addRow(members: Members): void {
    const { rows } = this;
    rows.beginRow();
    rows.whole?.set((to) => void this.addVariant(to, members));
    for (const [name, value] of members) {
      if (rows.whole && typeof rows.target(rows.root, name) !== 'object') continue;
      const leftover = this.member(rows.root, rows.length, name, value);
      if (leftover !== undefined) rows.rescue(name, leftover);
    }
    rows.endRow();
  }

  private member(parent: Column, row: number, name: string, value: XmlValue): Leftover {
    const { rows } = this;
    const target = rows.target(parent, name);
    if (typeof target === 'object') {
      if (target.length <= row) return this.value(target, row, value);
      return typeof value === 'string' && rows.repeatsPartition(target, value) ? undefined : jsonOf(value);
    }
    const { drops } = rows.rules;
    if (drops.empty && !value) return undefined;
    this.observe(parent, name, value);
    return drops.unknown && target === 'unknown' ? undefined : jsonOf(value);
  }

  private value(column: Column, row: number, value: XmlValue): Leftover {
    if (value === null || (value === '' && (column.kind === 'struct' || column.kind === 'map'))) {
      column.padTo(row + 1);
      return undefined;
    }
    if (column.kind === 'array') return this.array(column, row, Array.isArray(value) ? value : [value]);
    if (column.kind === 'variant') {
      this.addVariant(builder.begin(), value);
      builder.finish(column, row);
      return undefined;
    }
    if (column.kind === 'string') {
      column.setString(row, typeof value === 'string' ? value : jsonOf(value));
      return undefined;
    }
    if (column.kind === 'struct' && !Array.isArray(value)) return this.struct(column, row, this.asMembers(value));
    if (column.kind === 'map' && !Array.isArray(value)) return this.map(column, row, this.asMembers(value));
    if (typeof value === 'string') {
      if (this.text(column, row, value)) return undefined;
      this.rows.putCutTime(column, row, scratch, 0, scratch.length);
    }
    column.padTo(row + 1);
    this.observe(column, undefined, value);
    return jsonOf(value);
  }

  private addVariant(to: VariantBuilder, value: XmlValue): void {
    if (value === null) to.null();
    else if (typeof value === 'string')
      addText(to, scratch.set(value), 0, scratch.length, !this.rows.notation?.rewritesNumbers);
    else {
      to.open();
      for (const [name, inner] of value.entries()) {
        if (typeof name === 'string') addKey(to, name);
        else to.element();
        this.addVariant(to, inner);
      }
      to.close(Array.isArray(value) ? Basic.array : Basic.object);
    }
  }

  private text(column: Column, row: number, text: string): boolean {
    scratch.set(column.kind === 'string' || column.kind === 'binary' ? text : text.trim());
    return putText(column, row, scratch, 0, scratch.length, this.rows.notation);
  }

  private struct(column: Column, row: number, members: Members): Leftover {
    column.setValid(row);
    return leftoversOf(members, (name, value) => this.member(column, row, name, value));
  }

  private array(column: Column, row: number, values: XmlValue[]): Leftover {
    const offset = column.nextOffset;
    const leftovers = values.map((value, index) => this.value(column.children[0], offset + index, value));
    column.setEnd(row, offset + values.length);
    return leftovers.some(Boolean) ? `[${leftovers.map((it) => it ?? 'null').join(',')}]` : undefined;
  }

  private map(column: Column, row: number, members: Members): Leftover {
    const [keys, values] = column.children;
    let entry = column.nextOffset;
    const leftover = leftoversOf(members, (name, value) =>
      this.text(keys, entry, name) ? this.value(values, entry++, value) : jsonOf(value),
    );
    column.setEnd(row, entry);
    return leftover;
  }

  private asMembers(value: string | Members): Members {
    return typeof value === 'string' ? new Map([[this.options.valueTag, value]]) : value;
  }

  private observe(column: Column, name: string | undefined, value: XmlValue): void {
    this.rows.observe(column, name, (shape, findings) => this.note(value, shape, findings));
  }

  private note(value: XmlValue, shape: Shape, findings: Findings): void {
    shape.valueTag = this.options.valueTag;
    if (Array.isArray(value)) {
      shape.seen |= Seen.array;
      for (const each of value) this.note(each, elementOf(shape), findings);
    } else if (value instanceof Map) {
      shape.seen |= Seen.object;
      for (const [name, member] of value) this.note(member, findings.field(shape, name), findings);
    } else if (value !== null) {
      scratch.set(value.trim());
      observeText(shape, scratch, 0, scratch.length, this.rows.notation);
    }
  }
}

function leftoversOf(members: Members, put: (name: string, value: XmlValue) => Leftover): Leftover {
  let rescued: Rescued | undefined;
  for (const [name, value] of members) {
    const leftover = put(name, value);
    if (leftover === undefined) continue;
    rescued ??= new Rescued();
    rescued.add(name, leftover);
  }
  return rescued?.close();
}

function jsonOf(value: XmlValue): string {
  if (Array.isArray(value)) return `[${value.map(jsonOf).join(',')}]`;
  return value instanceof Map ? (leftoversOf(value, (_, member) => jsonOf(member)) ?? '{}') : JSON.stringify(value);
}
