import type { DuckDBType, DuckDBTypeId } from '@duckdb/node-api';
import { type DataType, type Field, MAX_DECIMAL_DIGITS, type SimpleKind, struct } from '../../schema/data-type.js';
import { formatPath } from '../../schema/ddl.js';
import { columnName } from '../../schema/names.js';

import { duckdb } from '../../sql/duckdb.js';

const Id = duckdb.DuckDBTypeId;

/** Each holds every value of DuckDB's type. */
const KINDS: Partial<Record<DuckDBTypeId, SimpleKind>> = {
  [Id.BOOLEAN]: 'boolean',
  [Id.TINYINT]: 'byte',
  [Id.SMALLINT]: 'short',
  [Id.UTINYINT]: 'short',
  [Id.INTEGER]: 'integer',
  [Id.USMALLINT]: 'integer',
  [Id.BIGINT]: 'long',
  [Id.UINTEGER]: 'long',
  [Id.FLOAT]: 'float',
  [Id.DOUBLE]: 'double',
  [Id.VARCHAR]: 'string',
  [Id.UUID]: 'string',
  [Id.ENUM]: 'string',
  [Id.BLOB]: 'binary',
  [Id.VARIANT]: 'variant',
  [Id.DATE]: 'date',
  [Id.TIMESTAMP_TZ]: 'timestamp',
  [Id.TIMESTAMP]: 'timestamp_ntz',
  [Id.TIMESTAMP_S]: 'timestamp_ntz',
  [Id.TIMESTAMP_MS]: 'timestamp_ntz',
};

/** The fields of a query's result. What no table could hold exactly is refused. */
export function resultSchema(
  names: readonly string[],
  types: readonly DuckDBType[],
  refuse: (why: string) => Error,
  parent: string[] = [],
): Field[] {
  function typeOf(type: DuckDBType, path: string[]): DataType {
    switch (type.typeId) {
      case Id.DECIMAL:
        return { kind: 'decimal', precision: type.width, scale: type.scale };
      case Id.UBIGINT:
        return { kind: 'decimal', precision: 20, scale: 0 };
      // What a sum of integers gives. The cast fails for the few values that have 39 digits.
      case Id.HUGEINT:
      case Id.UHUGEINT:
        return { kind: 'decimal', precision: MAX_DECIMAL_DIGITS, scale: 0 };
      case Id.LIST:
      case Id.ARRAY:
        return { kind: 'array', element: typeOf(type.valueType, path) };
      case Id.MAP:
        return { kind: 'map', key: typeOf(type.keyType, path), value: typeOf(type.valueType, path) };
      case Id.STRUCT:
        return struct(resultSchema(type.entryNames, type.entryTypes, refuse, path));
    }
    const kind = KINDS[type.typeId];
    if (kind) return { kind };
    throw refuse(
      `the column ${formatPath(path)} is ${type}, which a table cannot hold. Cast it, for example to VARCHAR`,
    );
  }

  return names.map((name, index) => {
    const path = [...parent, name];
    if (columnName(name) !== name)
      throw refuse(`a column cannot be named "${path.join('.')}". Name it with AS, using no space or any of ,;{}()=`);
    return { name, type: typeOf(types[index], path) };
  });
}
