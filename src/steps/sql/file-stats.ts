import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { MAX_SECONDS, MIN_SECONDS } from '../../columns/times.js';
import type { Bound } from '../../parquet/bounds.js';
import { Statistics } from '../../parquet/statistics.js';
import { type DataType, type Field, findField, innerTypes, struct, usesKind } from '../../schema/data-type.js';
import { duckdb, pathList, quoteName, quoteText } from '../../sql/duckdb.js';

/** As many as a Delta table keeps statistics for, unless it says otherwise. */
export const MAX_COLUMNS = 32;

/**
 * Delta's statistics for a file that DuckDB wrote, so that a table can take it as it is. Undefined for a file that is
 * better written again: a wide one, or one that may hold a value that engines disagree on or that has to be rescued.
 */
export async function statsOf(
  connection: DuckDBConnection,
  schema: Field[],
  path: string,
): Promise<string | undefined> {
  const all = leavesOf(schema, []);
  const leaves = all.filter(({ type }) => innerTypes(type).length === 0);
  // DuckDB has written a VARIANT as a plain struct.
  if (usesKind(struct(schema), 'variant')) return undefined;
  if (all.length > MAX_COLUMNS || all.some(({ type }) => innerTypes(type).some(holdsTime))) return undefined;
  const file = pathList([path]);
  const from = `read_parquet(${file}, hive_partitioning = false) data`;
  const columns = leaves.map(({ names, type }) => {
    const column = `data.${names.map(quoteName).join('.')}`;
    if (!findField(schema, names[0])?.isLineage) return ['count', 'min', 'max'].map((it) => `${it}(${column})`);
    // Scanning these two would take longer than all the others. The time is one value, and the footer has bounds for the URLs.
    if (type.kind !== 'string') return ['count(*)', ...Array(2).fill(`(select ${column} from ${from} limit 1)`)];
    const ofFooter = ['sum(num_values - stats_null_count)::bigint', 'min(stats_min_value)', 'max(stats_max_value)'];
    const isKnown = 'count(stats_min_value) + count(stats_max_value) = 2 * count(*)';
    return ofFooter.map(
      (it) =>
        `(select ${it} from parquet_metadata(${file}) where path_in_schema = ${quoteText(names[0])} having ${isKnown})`,
    );
  });
  const answer = await connection.runAndReadAll(`select ${['count(*)', ...columns.flat()].join(', ')} from ${from}`);
  const [rows, ...values] = answer.getRows()[0];
  const statistics = new Statistics(schema, { count: MAX_COLUMNS });
  statistics.rows = Number(rows);
  for (const [index, { names, type }] of leaves.entries()) {
    const [count, ...ends] = values.slice(3 * index, 3 * index + 3);
    const bounds = statistics.of(names);
    if (!bounds) return undefined;
    bounds.nulls = Number(rows) - Number(count);
    if (count === 0n || type.kind === 'binary') continue;
    const [min, max] = ends.map(boundOf);
    if (min === undefined || max === undefined) return undefined;
    bounds.include(min, max);
  }
  return statistics.toJson();
}

/** An array or a map is one leaf, as it gets no statistics. */
function leavesOf(fields: Field[], parents: string[]): { names: string[]; type: DataType }[] {
  return fields.flatMap(({ name, type }) =>
    type.kind === 'struct' ? leavesOf(type.fields, [...parents, name]) : { names: [...parents, name], type },
  );
}

/** With no bounds, nothing shows that its times are within the years that a table holds. */
function holdsTime(type: DataType): boolean {
  return /^(date|timestamp)/.test(type.kind) || innerTypes(type).some(holdsTime);
}

function boundOf(value: DuckDBValue): Bound | undefined {
  const isInRange = (seconds: number) => seconds >= MIN_SECONDS && seconds < MAX_SECONDS;
  if (typeof value === 'string') return Buffer.from(value);
  if (typeof value === 'bigint') return value;
  // NaN is DuckDB's greatest number, so it shows here.
  if (typeof value !== 'object') return Number.isFinite(Number(value)) ? Number(value) : undefined;
  if (value instanceof duckdb.DuckDBDecimalValue) return value.value;
  if (value instanceof duckdb.DuckDBDateValue) return isInRange(value.days * 86_400) ? value.days : undefined;
  const isTime = value instanceof duckdb.DuckDBTimestampValue || value instanceof duckdb.DuckDBTimestampTZValue;
  return isTime && isInRange(Number(value.micros) / 1e6) ? value.micros : undefined;
}
