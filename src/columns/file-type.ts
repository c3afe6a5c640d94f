import { type DataType, MAX_DECIMAL_DIGITS, type SimpleKind, STRING } from '../schema/data-type.js';
import { elementOf, type Findings, keyOf, Seen, type Shape } from '../schema/shape.js';
import { widest } from '../schema/widest.js';

/** A decimal may have more digits than a column can. */
export type ScalarType = { kind: SimpleKind } | { kind: 'decimal'; precision: number; scale: number };

/** A type as a file states it. `void` holds only nulls. A struct may contain itself. */
export type FileType =
  | ScalarType
  | { kind: 'void' }
  | { kind: 'struct'; fields: FileField[] }
  | { kind: 'array'; element: FileType }
  | { kind: 'map'; key: FileType; value: FileType };

export interface FileField {
  name: string;
  type: FileType;
}

/**
 * A value, which only its FileType explains. Integers and a decimal's unscaled digits are a number or a bigint; dates
 * are days, and timestamps a bigint of nanoseconds, since 1970. A string may be bytes, not yet known to be UTF-8.
 * A VARIANT is its bytes, which are sound. A struct is its members in order, and a map its [key, value] pairs.
 */
export type Value = null | boolean | number | bigint | string | Buffer | Value[];

/** Adds a file's own type to the evidence. Where a type recurs inside itself, the column holds JSON text. */
export function stateType(type: FileType, shape: Shape, findings: Findings, outer: FileType[] = []): void {
  const inside = (inner: FileType, innerShape: Shape) => stateType(inner, innerShape, findings, [...outer, type]);
  shape.seen |= Seen.stated | Seen.named;
  if (type.kind === 'timestamp_ntz') shape.seen |= Seen.zoneless;
  if (outer.includes(type)) shape.type = STRING;
  else if (type.kind === 'struct') {
    shape.seen |= Seen.object;
    for (const field of type.fields) inside(field.type, findings.field(shape, field.name));
  } else if (type.kind === 'array') {
    shape.seen |= Seen.array;
    inside(type.element, elementOf(shape));
  } else if (type.kind === 'map') {
    shape.seen |= Seen.map;
    inside(type.key, keyOf(shape));
    inside(type.value, elementOf(shape));
  } else if (type.kind !== 'void') shape.type = widest(shape.type, columnType(type));
}

function columnType(type: ScalarType): DataType {
  // TIMESTAMP_NTZ needs a newer Delta protocol, which an existing table may lack, so it takes a hint.
  if (type.kind === 'timestamp_ntz') return { kind: 'timestamp' };
  // So does VARIANT, which fewer engines can read.
  return type.kind === 'variant' || (type.kind === 'decimal' && type.precision > MAX_DECIMAL_DIGITS) ? STRING : type;
}
