import type { DataType, Field } from '../schema/data-type.js';
import type { WrittenStruct } from './thrift.js';
import { Int8 } from './thrift.js';
import { VARIANT_PARTS } from './variant.js';

// The numbers are those of parquet.thrift.

export const Physical = { boolean: 0, int32: 1, int64: 2, float: 4, double: 5, bytes: 6, fixedBytes: 7 };
const [REQUIRED, OPTIONAL, REPEATED] = [0, 1, 2];
const Converted = { utf8: 0, map: 1, list: 3, decimal: 5, date: 6, timestampMicros: 10, int8: 15, int16: 16 };

/** A column of values in the file. */
export interface Leaf {
  type: DataType;
  /** The stored names, from the top. */
  path: string[];
  physical: number;
  /** Of one stored value, in bytes; 0 for booleans and strings. */
  width: number;
}

/** The footer's schema, and its leaves in order. */
export function fileSchema(fields: Field[]): { elements: WrittenStruct[]; leaves: Leaf[] } {
  const elements: WrittenStruct[] = [{ 4: 'schema', 5: fields.length }];
  const leaves: Leaf[] = [];
  const visitField = ({ name, type, stored }: Field, parent: string[]) =>
    visit(type, [...parent, stored?.name ?? name], OPTIONAL, [stored?.id, ...(stored?.innerIds ?? [])]);

  function visit(type: DataType, path: string[], repetition: number, ids: (number | undefined)[]): void {
    const common = { 3: repetition, 4: path.at(-1), 9: ids.shift() };
    if (type.kind === 'struct') {
      elements.push({ ...common, 5: type.fields.length });
      for (const field of type.fields) visitField(field, path);
    } else if (type.kind === 'variant') {
      elements.push({ ...common, 5: VARIANT_PARTS.length, 10: { 16: { 1: new Int8(1) } } });
      for (const name of VARIANT_PARTS) visit({ kind: 'binary' }, [...path, name], REQUIRED, []);
    } else if (type.kind === 'array') {
      elements.push({ ...common, 5: 1, 6: Converted.list, 10: { 3: {} } }, { 3: REPEATED, 4: 'list', 5: 1 });
      visit(type.element, [...path, 'list', 'element'], OPTIONAL, ids);
    } else if (type.kind === 'map') {
      elements.push({ ...common, 5: 1, 6: Converted.map, 10: { 2: {} } }, { 3: REPEATED, 4: 'key_value', 5: 2 });
      visit(type.key, [...path, 'key_value', 'key'], REQUIRED, ids);
      visit(type.value, [...path, 'key_value', 'value'], OPTIONAL, ids);
    } else {
      const [physical, width, annotations] = storedAs(type);
      elements.push({ ...common, 1: physical, ...annotations });
      leaves.push({ type, path, physical, width });
    }
  }

  for (const field of fields) visitField(field, []);
  return { elements, leaves };
}

function storedAs(type: DataType): [physical: number, width: number, annotations?: WrittenStruct] {
  switch (type.kind) {
    case 'boolean':
      return [Physical.boolean, 0];
    case 'byte':
      return [Physical.int32, 4, { 6: Converted.int8 }];
    case 'short':
      return [Physical.int32, 4, { 6: Converted.int16 }];
    case 'integer':
      return [Physical.int32, 4];
    case 'date':
      return [Physical.int32, 4, { 6: Converted.date, 10: { 6: {} } }];
    case 'long':
      return [Physical.int64, 8];
    case 'timestamp':
      return [Physical.int64, 8, { 6: Converted.timestampMicros, 10: { 8: { 1: true, 2: { 2: {} } } } }];
    case 'timestamp_ntz':
      return [Physical.int64, 8, { 10: { 8: { 1: false, 2: { 2: {} } } } }];
    case 'float':
      return [Physical.float, 4];
    case 'double':
      return [Physical.double, 8];
    case 'decimal': {
      const { precision, scale } = type;
      const annotations = { 6: Converted.decimal, 7: scale, 8: precision, 10: { 5: { 1: scale, 2: precision } } };
      if (precision <= 18) return precision <= 9 ? [Physical.int32, 4, annotations] : [Physical.int64, 8, annotations];
      const width = Math.ceil((precision * Math.log2(10) + 1) / 8);
      return [Physical.fixedBytes, width, { 2: width, ...annotations }];
    }
    case 'string':
      return [Physical.bytes, 0, { 6: Converted.utf8, 10: { 1: {} } }];
    default:
      return [Physical.bytes, 0];
  }
}
