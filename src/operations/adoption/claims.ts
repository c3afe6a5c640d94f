import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { DuckDBValue } from '@duckdb/node-api';
import { ConfigError, clauseOf } from '../../errors.js';
import { queryTable } from '../../sinks/registry.js';
import { pathList, quoteName, withDuckDb } from '../../sql/duckdb.js';
import type { ObjectStore } from '../../storage/store.js';

/** What another engine says of one file. */
export interface Claim {
  /** As that engine spells it. */
  name: string;
  size: number | null;
  /** `ingested` reached the sink, and is not marked as committed. `unknown` comes from an export with no such columns. */
  state: 'committed' | 'ingested' | 'discovered' | 'skipped' | 'unknown';
}

/** Gives `take` every claim, a page at a time. */
export type Claims = (take: (page: Claim[]) => void) => Promise<void>;

// Spark writes a null as "", and the download button of Databricks as "null".
const READERS: [RegExp, (files: string) => string][] = [
  [/\.parq(uet)?$/i, (files) => `read_parquet(${files}, union_by_name = true, hive_partitioning = false)`],
  [
    /\.(nd)?jsonl?(\.gz)?$/i,
    // Spark leaves nulls out, so a sample of the rows may not show every column.
    (files) => `read_json(${files}, hive_partitioning = false, union_by_name = true, sample_size = -1)`,
  ],
  [
    /\.csv(\.gz)?$/i,
    (files) =>
      `read_csv(${files}, header = true, all_varchar = true, nullstr = ['', 'null', 'NULL'], hive_partitioning = false)`,
  ],
];

/** From an export of `cloud_files_state`: a local file, or a folder of part files. */
export function exportedClaims(path: string): Claims {
  const source = readerOf(path);
  return (take) =>
    withDuckDb(async (connection) => {
      const unreadable = (error: unknown) => new ConfigError(`Cannot read the export ${path}: ${clauseOf(error)}.`);
      const failed = (error: unknown) => Promise.reject(unreadable(error));
      const names = (await connection.run(`from ${source} limit 0`).catch(failed)).columnNames();
      const has = (name: string) => names.some((it) => it.toLowerCase() === name);
      if (!has('path')) {
        throw new ConfigError(
          `The export ${path} has no column "path". Export all of cloud_files_state, with a header.`,
        );
      }
      const text = (name: string) => (has(name) ? `nullif(${name}::varchar, '')` : 'null::varchar');
      const ingestion = `upper(${text('ingestion_state')})`;
      const state = `case
        when ${!has('commit_time') && !has('ingestion_state') && !has('discovery_time')} then 'unknown'
        when ${ingestion} like 'SKIPPED%' then 'skipped'
        when ${text('commit_time')} is not null and coalesce(${ingestion}, 'INGESTED') = 'INGESTED' then 'committed'
        when ${ingestion} = 'INGESTED' then 'ingested'
        else 'discovered' end`;
      // A streamed result ends in silence where a file is damaged, so all of it is read first. It spills to disk.
      await connection.run(`set memory_limit = '256MB'; set threads = 2; set preserve_insertion_order = false`);
      await connection
        .run(
          `create table claims as select path::varchar, try_cast(${text('size')} as double), ${state} from ${source}`,
        )
        .catch(failed);
      for await (const rows of (await connection.stream('from claims')).yieldRows()) take(claimsOf(rows));
    });
}

/** From the first of `columns` that a Delta table has, which holds each row's file. Dots lead into structs. */
export function tableClaims(table: ObjectStore, ...columns: string[]): Claims {
  return async (take) => {
    for (const column of columns) {
      const sql = `select distinct ${column.split('.').map(quoteName).join('.')}::varchar, null, 'committed' from t`;
      try {
        return await queryTable(table, sql, async ({ chunks }) => {
          for await (const rows of chunks) take(claimsOf(rows));
        });
      } catch (error) {
        if (!(error instanceof ConfigError && error.message.startsWith('Binder Error'))) throw error;
      }
    }
    throw new ConfigError(
      `--from-table: ${table.url} has no column ${columns.join(' or ')}. Name the one that holds each row's file.`,
    );
  };
}

function claimsOf(rows: DuckDBValue[][]): Claim[] {
  return rows.map(([name, size, state]) => ({ name: name ?? '', size, state }) as Claim);
}

function readerOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats)
    throw new ConfigError(`There is no export at ${path}. It is a local file or folder, so download it first.`);
  const parts = () => readdirSync(path).flatMap((name) => (/^[._]/.test(name) ? [] : join(path, name)));
  const files = stats.isDirectory() ? parts() : [path];
  const reader = READERS.find(([extension]) => files.length > 0 && files.every((file) => extension.test(file)));
  if (reader) return reader[1](pathList(files));
  throw new ConfigError(`The export ${path} must be a .csv, .json or .parquet file, or a folder of one such kind.`);
}
