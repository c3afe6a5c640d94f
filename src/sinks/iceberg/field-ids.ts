import type { DataType, Field } from '../../schema/data-type.js';
import { findField, innerTypes, struct, typeBelow } from '../../schema/data-type.js';
import { formatType } from '../../schema/ddl.js';
import { canWiden } from '../../schema/widen.js';
import { canPromote, storable } from './schema.js';

/** How a field finds its column in the table, and whether it can keep that column's id. */
interface Rule {
  match(field: Field, columns: Field[]): Field | undefined;
  /** The type that values of `ours` are written as, for a column of `theirs`. */
  scalar(ours: DataType, theirs: DataType): DataType;
}

const isSameOrWider = (ours: DataType, theirs: DataType) =>
  formatType(ours) === formatType(theirs) || canPromote(theirs, ours);

/** A batch's values are read as the table's types where Iceberg cannot widen those, and what does not fit is rescued. */
export const FOR_BATCH: Rule = {
  match: ({ name }, columns) => findField(columns, name),
  scalar: (ours, theirs) => (canWiden(theirs, ours) && !canPromote(theirs, ours) ? theirs : ours),
};

/** A column keeps its id through a rename, and gets another for a type that Iceberg does not promote it to. */
export const FOR_ALTER: Rule = {
  match: (field, columns) => columns.find((it) => it.stored?.id === field.stored?.id && canStay(field.type, it.type)),
  scalar: (ours) => ours,
};

function canStay(ours: DataType, theirs: DataType): boolean {
  if (ours.kind === 'struct' || innerTypes(ours).length > 0) {
    if (ours.kind !== theirs.kind) return false;
    // The keys of a map never change.
    if (ours.kind === 'map' && formatType(ours.key) !== formatType(innerTypes(theirs)[0])) return false;
    return ours.kind === 'struct' || innerTypes(ours).every((it, at) => canStay(it, innerTypes(theirs)[at]));
  }
  return isSameOrWider(storable(ours), theirs);
}

const innerCount = (type: DataType): number =>
  type.kind === 'struct' ? 0 : innerTypes(type).reduce((sum, it) => sum + 1 + innerCount(it), 0);

/** Turns a schema into a layout's fields. A new column keeps its ids for as long as they are free. */
export class FieldIds {
  private readonly reserved = new Map<string, number>();
  private next = 1;

  annotate(schema: Field[], table: Field[], lastId: number, rule: Rule): Field[] {
    for (const [place, id] of this.reserved) if (id <= lastId) this.reserved.delete(place);
    this.next = Math.max(this.next, lastId + 1);

    const fields = (ours: Field[], theirs: Field[], path: string[]): Field[] =>
      ours.map((given) => {
        const { stored, required, ...field } = given;
        const [other, here] = [rule.match(given, theirs), [...path, field.name]];
        const ids = other?.stored ?? this.reserve(here, innerCount(field.type));
        return {
          ...field,
          stored: { ...ids, name: field.name },
          type: type(field.type, other?.type, here),
          ...requiredAs(other),
        };
      });

    const type = (ours: DataType, theirs: DataType | undefined, path: string[]): DataType => {
      if (ours.kind === 'struct')
        return struct(fields(ours.fields, theirs?.kind === 'struct' ? theirs.fields : [], path));
      const inner = (step: string, it: DataType) =>
        type(it, theirs?.kind === ours.kind ? typeBelow(theirs, step) : undefined, [...path, step]);
      const rest = theirs && 'required' in theirs && requiredAs(theirs);
      if (ours.kind === 'array') return { kind: 'array', element: inner('element', ours.element), ...rest };
      if (ours.kind === 'map')
        return { kind: 'map', key: inner('key', ours.key), value: inner('value', ours.value), ...rest };
      return theirs ? rule.scalar(storable(ours), theirs) : storable(ours);
    };
    return fields(schema, table, []);
  }

  private reserve(path: string[], inner: number): { id: number; innerIds?: number[] } {
    const place = JSON.stringify([path, inner]);
    const id = this.reserved.get(place) ?? this.next;
    this.reserved.set(place, id);
    this.next = Math.max(this.next, id + inner + 1);
    return { id, ...(inner > 0 && { innerIds: Array.from({ length: inner }, (_, at) => id + at + 1) }) };
  }
}

const requiredAs = (other?: { required?: boolean }) => other?.required && { required: true as const };
