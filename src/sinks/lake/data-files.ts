import type { Column } from '../../columns/column.js';
import { Rows } from '../../columns/rows.js';
import { clauseOf, FileError, Refusal } from '../../errors.js';
import { READING } from '../../formats/options.js';
import { Damage } from '../../formats/typed/damage.js';
import type { ParquetLayout } from '../../loading/parts/parquet.js';
import type { Part } from '../../loading/task.js';
import { type Field, mapFields, rescuedName, storedName } from '../../schema/data-type.js';
import type { ObjectStore } from '../../storage/store.js';
import { isFault } from '../../storage/store.js';

/** A `kind` other than `parquet` has a writer of its own, which keeps every column in the files and finds each row's partition. */
export interface TableLayout extends Omit<ParquetLayout, 'kind'> {
  kind: string;
  fields: Field[];
  /** With such a writer, the top-level columns that the partitions are computed from. */
  partitionSources?: string[];
}

export const partitionSources = (layout: TableLayout) => layout.partitionSources ?? layout.partitionBy;

/** What a table asks of a copy of its rows, besides its layout. A copy made under other rules cannot be committed. */
export interface CopyRules {
  tableId: string | undefined;
  /** How the table finds its columns in a file. `id` is by their field ids. */
  mapping: string;
  /** By field id, the names that a column may have in a file with no ids. */
  namesById?: Record<number, string[]>;
  /** Where a table can come to be partitioned otherwise, how it is now. */
  partitioning?: string;
  /** The hidden columns in which copied rows keep their ids and commit versions. */
  rowIds?: { id: string; version: string };
  hasChangeFeed?: boolean;
  /** As in `TablePosition`. */
  revision?: string;
}

/** What it takes to read one of a table's files, whatever the table's format. */
export interface DataFile extends Pick<Part, 'path' | 'size' | 'partitionValues'> {
  /** Undefined if it lies outside the table's folder. */
  key: string | undefined;
  /** Hidden ones included. Undefined if the table does not say. */
  rows: number | undefined;
  /** The rows that another engine deleted without rewriting the file. `read` gives their places, ascending. */
  hidden?: { count: number; read(): Promise<Float64Array> };
  /** Why its rows cannot be read rightly, as a whole sentence. */
  obstacle?: string;
  /** The ids of the columns that the file must have, as its partition gives them a value. */
  neededIds?: number[];
  firstRowId?: number | null;
  rowVersion?: number | null;
}

/** A verdict on one of a table's files. It is a result and no error, so that it can cross threads. */
export interface Unusable {
  path: string;
  reason: string;
}

/** The columns that are in the data files. */
export const dataFields = ({ fields, partitionBy }: TableLayout) =>
  fields.filter(({ name }) => !partitionBy.includes(name));

/** Takes rows as they are stored. No column is the reader's own, so rescued data and file metadata are like any other. */
export function storedRows(
  fields: Field[],
  dropsUnknown: boolean,
  take: (root: Column, length: number) => Promise<void>,
): Rows {
  const readable = mapFields(fields, (field) => ({
    ...field,
    source: storedName(field),
    rescuedAs: rescuedName(field),
  }));
  const drops = { unknown: dropsUnknown, empty: false };
  const rules = { rescuedColumn: '', corruptColumn: '', caseSensitive: false, maxColumns: READING.maxColumns, drops };
  return new Rows(readable, { ...rules, mode: 'FAILFAST' }, ({ root, length }) => take(root, length));
}

export const OUTSIDE = "It lies outside the table's folder.";

export function keyIn({ key, obstacle }: DataFile): string {
  if (obstacle) throw new FileError(obstacle);
  if (key === undefined) throw new FileError(OUTSIDE);
  return key;
}

/** A format names its files by URLs, by absolute paths, or from the table's folder. */
export const urlIn = (store: ObjectStore, path: string) => (/^(\w+:)?\//.test(path) ? path : store.url + path);

/** Throws an error that is no verdict on the file. */
export function unusable({ path }: { path: string }, error: unknown): Unusable {
  if (error instanceof FileError || error instanceof Refusal) return { path, reason: clauseOf(error) };
  if (error instanceof Damage) return { path, reason: `It is damaged: ${error.message}` };
  if (isFault(error, 'missing') && error.operation === 'read') return { path, reason: 'It is not in storage' };
  throw error;
}

/** Tells the file's hidden rows, when asked in ascending order. Undefined if it has none. */
export async function hiddenRows(file: DataFile) {
  const hidden = await file.hidden?.read();
  if (!hidden) return undefined;
  let next = 0;
  return (row: number) => {
    while (hidden[next] < row) next++;
    return hidden[next] === row;
  };
}
