import { Refusal } from '../../errors.js';
import type { DataType, Field } from '../../schema/data-type.js';
import { innerTypes, SIMPLE_KINDS, struct } from '../../schema/data-type.js';
import { groupedBy } from '../../schema/names.js';
import type { IcebergField, IcebergType, Metadata, Schema } from './metadata.js';

/** By field id, the names that fields have in the files, where their columns could not have them. */
export const SOURCE_NAMES = 'longshore.source-names';

/** The only column of a table that has had no rows yet. A catalog may refuse a table with none. */
export const PLACEHOLDER: IcebergField = { id: 1, name: '_longshore_pending', required: false, type: 'string' };

const NAMES: Partial<Record<DataType['kind'], string>> = {
  ...{
    boolean: 'boolean',
    integer: 'int',
    long: 'long',
    float: 'float',
    double: 'double',
    string: 'string',
    binary: 'binary',
  },
  ...{ date: 'date', timestamp: 'timestamptz', timestamp_ntz: 'timestamp' },
};

/** Undefined for a type that Longshore does not have. */
export function scalarType(name: string): DataType | undefined {
  const [, precision, scale] = /^decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)$/.exec(name) ?? [];
  if (precision) return { kind: 'decimal', precision: Number(precision), scale: Number(scale) };
  const kind = SIMPLE_KINDS.find((it) => NAMES[it] === name);
  return kind && { kind };
}

/** Iceberg has no integer that is narrower than 32 bits. */
export const storable = (type: DataType): DataType =>
  type.kind === 'byte' || type.kind === 'short' ? { kind: 'integer' } : type;

/** Whether a column can change so and keep its id. */
export function canPromote(from: DataType, to: DataType): boolean {
  if (from.kind === 'decimal') return to.kind === 'decimal' && to.scale === from.scale && to.precision > from.precision;
  return (from.kind === 'integer' && to.kind === 'long') || (from.kind === 'float' && to.kind === 'double');
}

const known = new WeakMap<Schema, { sources: string | undefined; fields: Field[] }>();

/** The table's columns as a layout has them. Refuses those that Longshore cannot hold. */
export function storedFields(metadata: Metadata | undefined): Field[] {
  const schema = metadata && schemaOf(metadata);
  if (!schema) return [];
  const sources: string | undefined = metadata.properties[SOURCE_NAMES];
  const cached = known.get(schema);
  if (cached && cached.sources === sources) return cached.fields;
  const own = schema.fields.filter(({ name }) => name !== PLACEHOLDER.name);
  const fields = readFields(own, JSON.parse(sources ?? '{}'));
  known.set(schema, { sources, fields });
  return fields;
}

function readFields(fields: IcebergField[], sources: Record<number, string>): Field[] {
  const [twins] = [...groupedBy(fields, ({ name }) => name.toLowerCase()).values()].filter((it) => it.length > 1);
  if (twins)
    throw new Refusal(
      `The table's columns ${twins.map(({ name }) => name).join(' and ')} differ only in letter case. Rename one with another engine.`,
    );
  return fields.map(({ id, name, required, type }) => {
    const innerIds: number[] = [];
    const read = (it: IcebergType): DataType => {
      if (typeof it === 'string') return scalarType(it) ?? unsupported(name, it);
      if (it.type === 'struct') return struct(readFields(it.fields, sources));
      if (it.type === 'list') {
        innerIds.push(it['element-id']);
        return { kind: 'array', element: read(it.element), ...(it['element-required'] && { required: true }) };
      }
      innerIds.push(it['key-id']);
      const key = read(it.key);
      innerIds.push(it['value-id']);
      return { kind: 'map', key, value: read(it.value), ...(it['value-required'] && { required: true }) };
    };
    const own = read(type);
    return {
      ...{ name, type: own, stored: { name, id, ...(innerIds.length > 0 && { innerIds }) } },
      ...(id in sources && { source: sources[id] }),
      ...(required && { required }),
    };
  });
}

function unsupported(name: string, type: string): never {
  throw new Refusal(
    `The table's column ${name} has the type ${type}, which Longshore does not support. Use another table.`,
  );
}

/** The same with nothing that bears only on how they are stored. */
export function plainFields(fields: Field[]): Field[] {
  const plain = (type: DataType): DataType => {
    if (type.kind === 'struct') return struct(plainFields(type.fields));
    if (type.kind === 'array') return { kind: 'array', element: plain(type.element) };
    return type.kind === 'map' ? { kind: 'map', key: plain(type.key), value: plain(type.value) } : type;
  };
  return fields.map(({ stored, required, ...field }) => ({ ...field, type: plain(field.type) }));
}

/** Every named field of a schema, by its id. */
export function fieldsById(type: IcebergType, found = new Map<number, IcebergField>()): Map<number, IcebergField> {
  if (typeof type === 'string') return found;
  if (type.type === 'list') return fieldsById(type.element, found);
  if (type.type === 'map') return fieldsById(type.value, fieldsById(type.key, found));
  for (const field of type.fields) fieldsById(field.type, found.set(field.id, field));
  return found;
}

/** A layout's fields as Iceberg spells them. Those that `previous` has keep what other writers noted on them. */
export function toIcebergFields(fields: Field[], previous: Map<number, IcebergField>): IcebergField[] {
  return fields.map(({ name, type, stored, required = false, comment }) => {
    if (!stored) throw new Error(`The column ${name} has no field id.`);
    const ids = (stored.innerIds ?? []).values();
    const nextId = (): number => ids.next().value ?? -1;
    const spell = (it: DataType): IcebergType => {
      if (it.kind === 'struct') return { type: 'struct', fields: toIcebergFields(it.fields, previous) };
      if (it.kind === 'array')
        return {
          type: 'list',
          'element-id': nextId(),
          element: spell(it.element),
          'element-required': 'required' in it,
        };
      if (it.kind !== 'map')
        return it.kind === 'decimal' ? `decimal(${it.precision}, ${it.scale})` : (NAMES[it.kind] ?? it.kind);
      return {
        type: 'map',
        'key-id': nextId(),
        key: spell(it.key),
        'value-id': nextId(),
        value: spell(it.value),
        'value-required': 'required' in it,
      };
    };
    return {
      ...(previous.get(stored.id) ?? (comment && { doc: comment })),
      id: stored.id,
      name,
      required,
      type: spell(type),
    };
  });
}

/** Whatever has an id: a field, or an element, a key or a value. */
export interface Node {
  id: number;
  path: string[];
  type: DataType;
  source?: string;
  /** It lies inside a list or a map, so a row has any number of its values. */
  isRepeated: boolean;
}

export function nodesOf(fields: Field[], parent: string[] = [], isRepeated = false): Node[] {
  return fields.flatMap(({ name, type, stored, source }) => {
    const ids = (stored?.innerIds ?? []).values();
    const below = (it: DataType, path: string[], isInside: boolean): Node[] => {
      if (it.kind === 'struct') return nodesOf(it.fields, path, isInside);
      return innerTypes(it).flatMap((inner, at) => {
        const here = [...path, it.kind === 'array' ? 'element' : ['key', 'value'][at]];
        return [{ id: ids.next().value ?? -1, path: here, type: inner, isRepeated: true }, ...below(inner, here, true)];
      });
    };
    const path = [...parent, name];
    return [{ id: stored?.id ?? -1, path, type, source, isRepeated }, ...below(type, path, isRepeated)];
  });
}

interface MappedField {
  'field-id'?: number;
  names: string[];
  fields?: MappedField[];
}

/** By field id, the names that columns have in files with no ids. Undefined if the table allows no such files. */
export function nameMapping({ properties }: Metadata): Record<number, string[]> | undefined {
  const entries = (fields: MappedField[] | undefined): [number, string[]][] =>
    (fields ?? []).flatMap((it) => [[it['field-id'] ?? -1, it.names], ...entries(it.fields)]);
  const text: string | undefined = properties['schema.name-mapping.default'];
  return text === undefined ? undefined : Object.fromEntries(entries(JSON.parse(text)));
}

export const schemaOf = (it: Metadata) => it.schemas.find((schema) => schema['schema-id'] === it['current-schema-id']);
