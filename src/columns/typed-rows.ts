import type { Column } from './column.js';
import { type FileField, type FileType, stateType, type Value } from './file-type.js';
import { Rescued } from './rescued.js';
import type { Rows, Target } from './rows.js';
import { jsonOf, keyText } from './typed-text.js';
import { putCutScalar, putScalar, putVariant } from './typed-values.js';

/** What a value could not store, as JSON. Its container takes it. */
type Leftover = string | undefined;

/** Adds the records of a file that states its own types. */
export class TypedRows {
  private readonly fields: FileField[];
  /** Where each of the file's top-level fields goes. */
  readonly targets: Target[];

  /** Adds the type of the file's records to the evidence. One that is no struct gets the column `value`. */
  constructor(
    readonly rows: Rows,
    private readonly type: FileType,
  ) {
    const record: FileType = type.kind === 'struct' ? type : { kind: 'struct', fields: [{ name: 'value', type }] };
    this.fields = record.fields;
    this.targets = this.fields.map(({ name }) => rows.target(rows.root, name));
    const { findings } = rows.tally;
    if (!rows.whole) stateType(record, findings.root, findings);
  }

  add(record: Value): void {
    const members = this.type.kind === 'struct' ? ((record ?? []) as Value[]) : [record];
    this.rows.beginRow();
    for (let index = 0; index < members.length; index++) this.put(index, members[index]);
    this.rows.endRow();
  }

  /** Stores or rescues one top-level value of the row that has been begun. */
  put(index: number, value: Value): void {
    this.putNamed(this.fields[index], this.targets[index], value);
  }

  /** Likewise, for a format whose types are known only value by value. */
  putNamed({ name, type }: FileField, target: Target, value: Value): void {
    this.rows.whole?.addTyped(name, type, value);
    if (this.rows.whole && typeof target !== 'object') return;
    const leftover = this.member(target, this.rows.length, type, value);
    if (leftover !== undefined) this.rows.rescue(name, leftover);
  }

  private member(target: Target, row: number, type: FileType, value: Value): Leftover {
    // Under another of its names, the record may still have a value.
    if (value === null && typeof target === 'object' && target.field?.aliases) return undefined;
    // A column that already has this row was filled from the path, or by a field of the same name.
    if (typeof target === 'object' && target.length <= row) return this.value(target, row, type, value);
    // A null says nothing, unless it is all there is to show of a column that has no type yet.
    if (value === null && (type.kind !== 'void' || target !== 'unknown')) return undefined;
    const { drops } = this.rows.rules;
    if (target === 'unknown' && drops.unknown) return undefined;
    if (typeof target === 'object' && this.rows.repeatsPartition(target, keyText(type, value))) return undefined;
    const json = jsonOf(type, value);
    return drops.empty && /^(null|\{\}|\[\])$/.test(json) ? undefined : json;
  }

  private value(column: Column, row: number, type: FileType, value: Value): Leftover {
    if (value === null || type.kind === 'void') {
      column.padTo(row + 1);
      return undefined;
    }
    if (type.kind !== 'struct' && type.kind !== 'array' && type.kind !== 'map') {
      if (putScalar(column, row, type, value)) return undefined;
      if (this.rows.rules.readsSource && putCutScalar(column, row, type, value)) this.rows.cutTimes.add(column);
    } else if (column.kind === type.kind) {
      if (type.kind === 'struct') return this.struct(column, row, type.fields, value as Value[]);
      if (type.kind === 'array') return this.array(column, row, type.element, value as Value[]);
      return this.map(column, row, type.key, type.value, value as Value[][]);
    } else if (column.kind === 'string') {
      column.setString(row, jsonOf(type, value));
      return undefined;
    } else if (column.kind === 'variant' && putVariant(column, row, type, value)) return undefined;
    column.padTo(row + 1);
    return jsonOf(type, value);
  }

  private struct(column: Column, row: number, fields: FileField[], members: Value[]): Leftover {
    let rescued: Rescued | undefined;
    column.setValid(row);
    for (let index = 0; index < fields.length; index++) {
      const { name, type } = fields[index];
      const leftover = this.member(this.rows.target(column, name), row, type, members[index]);
      if (leftover === undefined) continue;
      rescued ??= new Rescued();
      rescued.add(name, leftover);
    }
    return rescued?.close();
  }

  private array(column: Column, row: number, type: FileType, elements: Value[]): Leftover {
    const offset = column.nextOffset;
    const leftovers = elements.map((element, index) => this.value(column.children[0], offset + index, type, element));
    column.setEnd(row, offset + elements.length);
    return leftovers.some(Boolean) ? `[${leftovers.map((it) => it ?? 'null').join(',')}]` : undefined;
  }

  private map(column: Column, row: number, keyType: FileType, valueType: FileType, pairs: Value[][]): Leftover {
    const [keys, values] = column.children;
    const names = new Set<string>();
    let rescued: Rescued | undefined;
    let entry = column.nextOffset;
    for (const [key, value] of pairs) {
      const name = keyText(keyType, key);
      const hasKey = key !== null && !names.has(name) && this.value(keys, entry, keyType, key) === undefined;
      if (hasKey) names.add(name);
      else keys.truncate(entry);
      const leftover = hasKey ? this.value(values, entry++, valueType, value) : jsonOf(valueType, value);
      if (leftover === undefined) continue;
      rescued ??= new Rescued();
      rescued.add(name, leftover);
    }
    column.setEnd(row, entry);
    return rescued?.close();
  }
}
