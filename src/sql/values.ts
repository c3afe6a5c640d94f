import {
  DuckDBArrayValue,
  DuckDBBlobValue,
  DuckDBDecimalValue,
  DuckDBListValue,
  DuckDBMapValue,
  DuckDBStructValue,
  DuckDBTimestampTZValue,
  DuckDBTimestampValue,
  type DuckDBValue,
  DuckDBVariantValue,
} from '@duckdb/node-api';

/** Built as text, so that longs and decimals keep every digit. */
export function toJson(value: DuckDBValue): string {
  if (value === null || typeof value === 'boolean' || typeof value === 'bigint') return String(value);
  if (value instanceof DuckDBDecimalValue || (typeof value === 'number' && Number.isFinite(value)))
    return String(value);
  if (value instanceof DuckDBListValue || value instanceof DuckDBArrayValue)
    return `[${value.items.map(toJson).join(',')}]`;
  if (value instanceof DuckDBVariantValue) return toJson(value.value);
  if (value instanceof DuckDBStructValue) return objectToJson(Object.entries(value.entries));
  if (value instanceof DuckDBMapValue)
    return objectToJson(value.entries.map((entry) => [toText(entry.key), entry.value]));
  return JSON.stringify(toText(value));
}

export function objectToJson(entries: [string, DuckDBValue][]): string {
  return `{${entries.map(([key, value]) => `${JSON.stringify(key)}:${toJson(value)}`).join(',')}}`;
}

export function toText(value: DuckDBValue): string {
  if (value instanceof DuckDBTimestampTZValue) return `${toText(new DuckDBTimestampValue(value.micros))}Z`;
  if (value instanceof DuckDBTimestampValue) return String(value).replace(' ', 'T');
  if (value instanceof DuckDBBlobValue) return Buffer.from(value.bytes).toString('base64');
  const isNested = [DuckDBListValue, DuckDBArrayValue, DuckDBStructValue, DuckDBMapValue, DuckDBVariantValue].some(
    (type) => value instanceof type,
  );
  return isNested ? toJson(value) : value === null ? 'NULL' : String(value);
}
