import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { DuckDBConnection } from '@duckdb/node-api';
import { mapConcurrently } from '../../concurrency.js';
import { messageOf, Refusal } from '../../errors.js';
import { type Field, findField, storedName } from '../../schema/data-type.js';
import { duckdb, pathList, quoteName, quoteText, withDuckDb } from '../../sql/duckdb.js';
import { Projection, sqlType } from '../../sql/projection.js';
import { isLocal } from '../../storage/location.js';
import type { ObjectStore } from '../../storage/store.js';
import type { ValueLimits } from '../mender.js';
import { mayHaveValues } from './candidates.js';
import type { CopyRules, DataFile, TableLayout } from './data-files.js';
import { OUTSIDE } from './data-files.js';
import { LACKS_PARTITION, NO_IDS } from './field-ids.js';
import type { LakeFile, LakeTable } from './table.js';

const PATH = 'longshore file';
/** In a view that `isNumbered`: the place of each row's file in the list, and of the row in its file. */
export const [FILE_NUMBER, ROW_NUMBER] = ['"longshore file number"', '"longshore row number"'];
const BYTES_AT_ONCE = 256 << 20;
/** Opening a file costs about as much as reading this many bytes. */
const LEAST_FILE_COST = 1 << 19;

interface LocalFile extends DataFile {
  localPath: string;
}

/** Files of one Parquet schema. */
interface Group {
  files: LocalFile[];
  namesById: Map<number, string>;
  names: Set<string>;
}

interface ViewOptions {
  name?: string;
  isNumbered?: boolean;
  /** SQL can read nothing but these files. */
  isSealed?: boolean;
}

/** What it takes to read files as a table's. */
interface Source extends Pick<CopyRules, 'mapping' | 'namesById'> {
  store: ObjectStore;
  layout: Pick<TableLayout, 'fields' | 'partitionBy'>;
}

/** Lends `job` a database in which some of a table's files are the view `t`. */
export function withView<File extends LakeFile, T>(
  table: LakeTable<File>,
  chosen: File[],
  options: ViewOptions,
  job: (connection: DuckDBConnection) => Promise<T>,
): Promise<T> {
  return withDuckDb(async (connection, folder) => {
    const paths = await addTableView(connection, folder, table, chosen, options);
    if (options.isSealed) {
      await connection.run(
        `set allowed_directories = [${quoteText(folder)}]; set allowed_paths = [${paths.map(quoteText)}];
         set enable_external_access = false; set lock_configuration = true`,
      );
    }
    return job(connection);
  });
}

export function addTableView<File extends LakeFile>(
  connection: DuckDBConnection,
  folder: string,
  table: LakeTable<File>,
  chosen: File[],
  { name = 't', isNumbered = false, isSealed }: ViewOptions = {},
): Promise<string[]> {
  const source = { store: table.store, layout: table.layout, ...table.rules };
  const files = chosen.map((it) => table.describe(it));
  return addView(connection, folder, source, files, name, { isNumbered, isSealed });
}

/** Makes a view of some files, and returns where they are. Remote ones are copied into `folder` first. */
export async function addView(
  connection: DuckDBConnection,
  folder: string,
  { store, layout: { fields, partitionBy }, mapping, namesById }: Source,
  chosen: DataFile[],
  name: string,
  { isNumbered = true, isSealed }: ViewOptions = {},
): Promise<string[]> {
  const refuse = ({ path }: DataFile, why: string) =>
    new Refusal(
      `Longshore cannot read the file ${path} of ${store.url}. ${why} Use another engine to read the table, or to rewrite that file.`,
    );
  const keys = partitionBy.flatMap((it) => findField(fields, it) ?? []);
  const own = `longshore_${randomUUID().replaceAll('-', '')}`;
  const files = await mapConcurrently(chosen, 8, async (file, index) => {
    if (file.obstacle || file.key === undefined) throw refuse(file, file.obstacle ?? OUTSIDE);
    // A sealed database checks a path as it is spelt, and these characters would have to be escaped.
    const isInPlace = isLocal(store.url) && !(isSealed && /[*?[]/.test(store.url + file.key));
    const localPath = isInPlace ? store.url + file.key : join(folder, `${own}-${index}.parquet`);
    if (!isInPlace) await writeFile(localPath, store.read(file.key));
    return { ...file, localPath };
  });
  await describeFiles(connection, own, files, keys);
  const isById = mapping === 'id';
  const empty = fields.map((it) => `null::${sqlType(it.type)} as ${quoteName(it.name)}`);
  const numbers = isNumbered ? [`0 as ${FILE_NUMBER}`, `0::bigint as ${ROW_NUMBER}`] : [];
  const selects = [`select ${[...empty, ...numbers].join(', ')} where false`];
  for (const group of await groupBySchema(connection, files)) {
    const hasIds = group.namesById.size > 0;
    if (isById && !hasIds && !namesById) throw refuse(group.files[0], NO_IDS);
    const nameOf = (id: number) =>
      hasIds ? group.namesById.get(id) : namesById?.[id]?.find((it) => group.names.has(it));
    const partial = group.files.find(({ neededIds }) => neededIds?.some((id) => nameOf(id) === undefined));
    if (partial) throw refuse(partial, LACKS_PARTITION);
    const projection = new Projection(isById ? ({ stored }) => stored && nameOf(stored.id) : storedName);
    selects.push(await selectFrom(connection, own, group.files, fields, keys, projection, isNumbered));
  }
  await connection.run(`create view ${name} as ${selects.join(' union all ')}`);
  return files.map(({ localPath }) => localPath);
}

/** As a mender's. It fetches only files that may have values, a few at a time, and the newest first. */
export async function eachValue<File extends LakeFile>(
  table: LakeTable<File>,
  name: string,
  take: (values: string[]) => void,
  limits: ValueLimits = { rows: Infinity, bytes: Infinity },
): Promise<boolean> {
  const column = findField(table.layout.fields, name);
  const files = [...table.files.values()].filter((it) => mayHaveValues(table, it, column)).reverse();
  let { rows: rowsLeft, bytes: bytesLeft } = limits;
  while (files.length > 0 && rowsLeft > 0 && bytesLeft > 0) {
    const most = Math.min(BYTES_AT_ONCE, bytesLeft);
    let bytes = 0;
    const count = files.findIndex(({ size }) => {
      bytes += Math.max(size, LEAST_FILE_COST);
      return bytes > most;
    });
    bytesLeft -= bytes;
    await withView(table, files.splice(0, count < 0 ? Infinity : count + 1), {}, async (connection) => {
      const result = await connection.stream(`select ${quoteName(name)}::varchar as it from t where it is not null`);
      for await (const rows of result.yieldRows()) {
        take(rows.map(([value]) => String(value)));
        rowsLeft -= rows.length;
        if (rowsLeft <= 0) break;
      }
    });
  }
  return files.length === 0 && rowsLeft > 0;
}

/** Fills two tables, named for `own`, with what the table says of the files: their partition values, and their deleted rows. */
async function describeFiles(
  connection: DuckDBConnection,
  own: string,
  files: LocalFile[],
  keys: Field[],
): Promise<void> {
  const columns = keys.map((_, index) => `, key${index} varchar`).join('');
  await connection.run(
    `create table ${own}_files (number integer, path varchar${columns});
     create table ${own}_deleted (number integer, place double)`,
  );
  const described = await connection.createAppender(`${own}_files`);
  const deleted = await connection.createAppender(`${own}_deleted`);
  await mapConcurrently(files, 8, async ({ localPath, partitionValues, hidden }, number) => {
    described.appendInteger(number);
    described.appendVarchar(localPath);
    const values = new Map(Object.entries(partitionValues ?? {}).map(([name, value]) => [name.toLowerCase(), value]));
    for (const key of keys) {
      const value = values.get(storedName(key).toLowerCase());
      if (value) described.appendVarchar(value);
      else described.appendNull();
    }
    described.endRow();
    for (const place of (await hidden?.read()) ?? []) {
      deleted.appendInteger(number);
      deleted.appendDouble(place);
      deleted.endRow();
    }
  });
  described.closeSync();
  deleted.closeSync();
}

async function groupBySchema(connection: DuckDBConnection, files: LocalFile[]): Promise<Group[]> {
  if (files.length === 0) return [];
  const result = await connection
    .runAndReadAll(
      `select list(file_name), any_value(names), any_value(ids) from (
       select file_name,
         list((name, type, repetition_type, num_children, converted_type, scale, precision, field_id, logical_type)) as elements,
         list(name) as names, list(field_id::integer) as ids
       from parquet_schema(${pathList(files.map(({ localPath }) => localPath))}) group by file_name
     ) group by elements`,
    )
    .catch((error) => {
      throw new Error(
        `A file of the table cannot be read. ${messageOf(error).split('\n')[0]}. Restore it, or run "longshore audit".`,
      );
    });
  const groups = new Map<string, Group>();
  for (const [paths, names, ids] of result.getRowsJS() as [string[], string[], (number | null)[]][]) {
    const named = ids.flatMap((id, at) => (id === null || at === 0 ? [] : [[id, names[at]] as const]));
    const group = { files: [], namesById: new Map(named), names: new Set(names) };
    for (const path of paths) groups.set(path, group);
  }
  const inOrder = new Set<Group>();
  for (const file of files) {
    const group = groups.get(file.localPath);
    if (!group) throw new Error(`${file.localPath} is in the table, and its schema could not be read.`);
    group.files.push(file);
    inOrder.add(group);
  }
  return [...inOrder];
}

async function selectFrom(
  connection: DuckDBConnection,
  own: string,
  files: LocalFile[],
  fields: Field[],
  keys: Field[],
  projection: Projection,
  isNumbered: boolean,
): Promise<string> {
  const paths = files.map(({ localPath }) => localPath);
  const sample = await connection.run(
    `from read_parquet(${pathList(paths.slice(0, 1))}, hive_partitioning = false) limit 0`,
  );
  const held = new duckdb.DuckDBStructType(sample.columnNames(), sample.columnTypes());
  const columns = fields.map((field) => {
    if (!keys.includes(field)) return projection.member('data', held, field);
    const text = `file.key${keys.indexOf(field)}`;
    return field.type.kind === 'binary' ? `encode(${text})` : `${text}::${sqlType(field.type)}`;
  });
  const hidesRows = files.some(({ hidden }) => hidden);
  if (isNumbered) columns.push('file.number', 'data.file_row_number');
  const needsLog = hidesRows || isNumbered || keys.length > 0;
  return [
    `select ${columns.join(', ')} from read_parquet(${pathList(paths)}, hive_partitioning = false`,
    needsLog
      ? `, filename = '${PATH}', file_row_number = ${hidesRows || isNumbered}) data join ${own}_files file on file.path = data."${PATH}"`
      : ') data',
    hidesRows ? `anti join ${own}_deleted gone on gone.number = file.number and gone.place = data.file_row_number` : '',
  ].join(' ');
}
