import type { DuckDBStructType, DuckDBType } from '@duckdb/node-api';
import type { DataType, Field, SimpleKind } from '../schema/data-type.js';
import { usesKind } from '../schema/data-type.js';
import { duckdb, quoteName } from './duckdb.js';

const SQL_TYPES: Record<SimpleKind, string> = {
  string: 'VARCHAR',
  binary: 'BLOB',
  boolean: 'BOOLEAN',
  byte: 'TINYINT',
  short: 'SMALLINT',
  integer: 'INTEGER',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  date: 'DATE',
  timestamp: 'TIMESTAMP WITH TIME ZONE',
  timestamp_ntz: 'TIMESTAMP',
  variant: 'VARIANT',
};

export function sqlType(type: DataType): string {
  switch (type.kind) {
    case 'decimal':
      return `DECIMAL(${type.precision},${type.scale})`;
    case 'array':
      return `${sqlType(type.element)}[]`;
    case 'map':
      return `MAP(${sqlType(type.key)}, ${sqlType(type.value)})`;
    case 'struct':
      return `STRUCT(${type.fields.map((field) => `${quoteName(field.name)} ${sqlType(field.type)}`).join(', ')})`;
    default:
      return SQL_TYPES[type.kind];
  }
}

/**
 * What goes before and after a query with these columns, so that DuckDB can write it as Parquet. It would shred a
 * VARIANT unasked, and cannot write one inside another type, so each becomes a struct of its two parts.
 */
export function writable(fields: Field[]): [before: string, after: string] {
  const spell = (value: string, type: DataType, depth: number): string => {
    if (!usesKind(type, 'variant')) return value;
    const item = `"item ${depth}"`;
    if (type.kind === 'array')
      return `list_transform(${value}, lambda ${item}: ${spell(item, type.element, depth + 1)})`;
    if (type.kind === 'map')
      return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: {key: (${item}).key, value: ${spell(`(${item}).value`, type.value, depth + 1)}}))`;
    if (type.kind !== 'struct') return `if(${value} is null, null, variant_to_parquet_variant(${value}))`;
    const members = type.fields.map(
      (it) => `${quoteName(it.name)} := ${spell(`(${value}).${quoteName(it.name)}`, it.type, depth)}`,
    );
    return `if(${value} is null, null, struct_pack(${members}))`;
  };
  const replaced = fields
    .filter(({ type }) => usesKind(type, 'variant'))
    .map(({ name, type }) => `${spell(quoteName(name), type, 0)} as ${quoteName(name)}`);
  return replaced.length > 0 ? [`select * replace (${replaced}) from (`, ')'] : ['', ''];
}

/** Spells the SQL that turns a file's columns into the table's, which may have other names, more fields or wider types. */
export class Projection {
  private lambdas = 0;

  /** `nameInFile` is undefined for a field that the file lacks. */
  constructor(private readonly nameInFile: (field: Field) => string | undefined) {}

  /** `row` is a relation or a struct, of the type `held`. */
  member(row: string, held: DuckDBStructType, field: Field): string {
    const wanted = this.nameInFile(field)?.toLowerCase();
    const index = held.entryNames.findIndex((name) => name.toLowerCase() === wanted);
    if (index < 0) return `null::${sqlType(field.type)}`;
    return this.convert(`${row}.${quoteName(held.entryNames[index])}`, held.entryTypes[index], field.type);
  }

  private convert(value: string, held: DuckDBType, type: DataType): string {
    if (type.kind === 'variant' && held instanceof duckdb.DuckDBStructType)
      return `variant_bytes_to_variant((${value}).metadata || (${value}).value)`;
    if (type.kind === 'struct' && held instanceof duckdb.DuckDBStructType) {
      const isSame = String(held) === sqlType(type) && type.fields.every(({ stored }) => !stored);
      if (isSame) return value;
      const members = type.fields.map(
        (field) => `${quoteName(field.name)} := ${this.member(`(${value})`, held, field)}`,
      );
      return `case when ${value} is not null then struct_pack(${members.join(', ')}) end`;
    }
    const item = `"item ${this.lambdas++}"`;
    if (type.kind === 'array' && held instanceof duckdb.DuckDBListType) {
      const element = this.convert(item, held.valueType, type.element);
      return element === item ? value : `list_transform(${value}, lambda ${item}: ${element})`;
    }
    if (type.kind === 'map' && held instanceof duckdb.DuckDBMapType) {
      const key = this.convert(`(${item}).key`, held.keyType, type.key);
      const inner = this.convert(`(${item}).value`, held.valueType, type.value);
      return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: {key: ${key}, value: ${inner}}))`;
    }
    if (String(held) === sqlType(type)) return value;
    // Some writers leave text unmarked, and a cast would escape it.
    return type.kind === 'string' && String(held) === 'BLOB' ? `decode(${value})` : `(${value})::${sqlType(type)}`;
  }
}
