import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { totalmem } from 'node:os';
import { join } from 'node:path';
import type { DuckDBConnection } from '@duckdb/node-api';
import { mapConcurrently } from '../../concurrency.js';
import type { Part } from '../../loading/task.js';
import { CALENDAR_MARK } from '../../parquet/calendar.js';
import type { Field } from '../../schema/data-type.js';
import { duckdb, pathList, quoteName, quoteText, withDuckDb } from '../../sql/duckdb.js';
import { Projection, sqlType, writable } from '../../sql/projection.js';
import { isLocal } from '../../storage/location.js';
import type { ObjectStore } from '../../storage/store.js';
import type { LookupRows } from '../spec.js';

/** Of the machine's memory. Beyond it, DuckDB spills to disk. */
const MEMORY_SHARE = 0.4;
/** Results are cut into files of about this size, which is within the usual `targetFileSize` and lets several workers take them. */
const FILE_BYTES = 24 << 20;
const ROW_GROUP_BYTES = 16 << 20;

/** Parquet on this machine's disk. `part` is where the store has it too. */
export interface LocalFile {
  path: string;
  size: number;
  rows: number;
  part?: Part;
}

/** How a view shows some of its columns. */
export interface Shown {
  /** Expressions over its columns that take the places of some, by their names. */
  rewrites?: Map<string, string>;
  /** The names that some have in the files. */
  aliases?: Map<Field, string>;
}

/** A database that can reach nothing but some parts, the lookups and its own temporary folder. */
export class Sandbox {
  private constructor(
    readonly connection: DuckDBConnection,
    private readonly folder: string,
    private readonly files: Map<string, LocalFile>,
    private readonly isOrdered: boolean,
  ) {}

  /** With `isOrdered`, results keep the order of their rows, and are written on one thread. */
  static use<T>(
    {
      store,
      parts,
      isOrdered,
      signal,
      lookups = new Map(),
    }: { store?: ObjectStore; parts: Part[]; isOrdered: boolean; signal: AbortSignal; lookups?: LookupRows },
    job: (sandbox: Sandbox) => Promise<T>,
  ): Promise<T> {
    return withDuckDb(async (connection, folder) => {
      const files = store ? await mapConcurrently(parts, 8, (part) => fetched(store, part, folder, signal)) : [];
      for (const [name, bytes] of lookups) {
        const path = join(folder, `${randomUUID()}.parquet`);
        await writeFile(path, bytes);
        await connection.run(
          `create view ${quoteName(name)} as from read_parquet(${pathList([path])}, hive_partitioning = false)`,
        );
      }
      const memory = Math.min(process.constrainedMemory() || Infinity, totalmem());
      await connection.run(
        `set memory_limit = '${Math.ceil((memory * MEMORY_SHARE) / 2 ** 20)}MiB';
         set preserve_insertion_order = ${isOrdered};
         set errors_as_json = true;
         set allowed_directories = [${quoteText(folder)}];
         set allowed_paths = [${files.map(({ path }) => quoteText(path)).join(',')}];
         set enable_external_access = false;
         set lock_configuration = true`,
      );
      signal.throwIfAborted();
      const interrupt = () => connection.interrupt();
      signal.addEventListener('abort', interrupt);
      try {
        const byPath = new Map(files.map((file, index) => [parts[index].path, file]));
        return await job(new Sandbox(connection, folder, byPath, isOrdered));
      } catch (error) {
        signal.throwIfAborted();
        throw error;
      } finally {
        signal.removeEventListener('abort', interrupt);
      }
    });
  }

  filesOf(parts: Part[]): LocalFile[] {
    return parts.flatMap(({ path }) => this.files.get(path) ?? []);
  }

  /** What `batch_id` and `batch_time` stand for from now on. */
  async setBatch(batchId: number, time: number): Promise<void> {
    await this.connection.run(
      `create or replace macro batch_id() as ${batchId}::bigint;
       create or replace macro batch_time() as ${timeLiteral(time)}`,
    );
  }

  /** A view with exactly `schema`, over files that may be from before a column was added or widened. */
  async view(
    name: string,
    schema: Field[],
    files: LocalFile[],
    { rewrites = new Map(), aliases }: Shown = {},
  ): Promise<void> {
    const paths = pathList(files.map(({ path }) => path));
    const from = files.length > 0 ? `read_parquet(${paths}, union_by_name = true, hive_partitioning = false) data` : '';
    const sample = from ? await this.connection.run(`from ${from} limit 0`) : undefined;
    const held = new duckdb.DuckDBStructType(sample?.columnNames() ?? [], sample?.columnTypes() ?? []);
    const projection = new Projection((field) => aliases?.get(field) ?? field.name);
    const columns = schema.map((field) => `${projection.member('data', held, field)} as ${quoteName(field.name)}`);
    const plain = `select ${columns.join(', ')} ${from ? `from ${from}` : 'where false'}`;
    const replaced = [...rewrites].map(([column, expression]) => `${expression} as ${quoteName(column)}`);
    const query = replaced.length > 0 ? `select * replace (${replaced.join(', ')}) from (${plain})` : plain;
    await this.connection.run(`create or replace view ${name} as ${query}`);
  }

  /** What goes before and after a query, to have its rows written as Parquet. `written` reads the answer. */
  copying(schema: Field[]): [before: string, after: string] {
    const [before, after] = writable(schema);
    const path = quoteText(join(this.folder, randomUUID()));
    const division = this.isOrdered ? '' : `file_size_bytes ${FILE_BYTES}, row_group_size_bytes ${ROW_GROUP_BYTES},`;
    const mark = `kv_metadata {${quoteName(CALENDAR_MARK.key)}: ${quoteText(CALENDAR_MARK.value)}}`;
    return [
      `copy (${before}`,
      `${after}) to ${path} (format parquet, compression snappy, ${mark}, ${division} write_bloom_filter false, return_stats)`,
    ];
  }

  async write(query: string, schema: Field[]): Promise<LocalFile[]> {
    const stats = await this.connection.runAndReadAll(this.copying(schema).join(query));
    return written(stats.getRowObjectsJS());
  }
}

export const timeLiteral = (time: number) => `${quoteText(new Date(time).toISOString())}::timestamptz`;

export function written(stats: Record<string, unknown>[]): LocalFile[] {
  return stats
    .map((it) => ({ path: String(it.filename), size: Number(it.file_size_bytes), rows: Number(it.count) }))
    .filter(({ rows }) => rows > 0);
}

/** `rewrites` are expressions that take the places of some columns, by their names in lower case. */
export const castAll = (schema: Field[], rewrites?: Map<string, string>) =>
  schema
    .map(
      ({ name, type }) =>
        `(${rewrites?.get(name.toLowerCase()) ?? quoteName(name)})::${sqlType(type)} as ${quoteName(name)}`,
    )
    .join(', ');

async function fetched(store: ObjectStore, part: Part, folder: string, signal: AbortSignal): Promise<LocalFile> {
  // DuckDB checks a path as it is spelt, and these characters would have to be escaped.
  const isInPlace = isLocal(store.url) && !/[*?[]/.test(store.url);
  const path = isInPlace ? store.url + part.path : join(folder, `${randomUUID()}.parquet`);
  if (!isInPlace) await writeFile(path, store.read(part.path, { signal }));
  return { path, size: part.size, rows: part.rows, part };
}
