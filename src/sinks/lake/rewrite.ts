import { posix } from 'node:path';
import { Column } from '../../columns/column.js';
import { FileError } from '../../errors.js';
import { deleteParts } from '../../loading/delete-parts.js';
import { appendRows } from '../../loading/parts/append-rows.js';
import { partName } from '../../loading/parts/parquet.js';
import { childNamed } from '../../loading/parts/unfit-keys.js';
import type { Chunk, PartWriter } from '../../loading/parts/writer.js';
import type { Part } from '../../loading/task.js';
import { ParquetEncoder } from '../../parquet/encoder.js';
import type { Field } from '../../schema/data-type.js';
import type { ObjectStore } from '../../storage/store.js';
import { openPartWriter } from '../writers.js';
import { PATH_FIELD } from './candidates.js';
import {
  type CopyRules,
  type DataFile,
  dataFields,
  keyIn,
  type TableLayout,
  type Unusable,
  unusable,
} from './data-files.js';
import { rowIdFields, TableReader } from './table-reader.js';

/** Inputs that fill the target size may come out a little larger, which is no reason for a second, tiny file. */
const LEEWAY = 1.5;

export interface Rewrite<File = DataFile> {
  layout: TableLayout;
  rules: CopyRules;
  /** Of one partition. */
  files: File[];
  /** Leaves out the rows from these source files, which must be `count` in all. */
  without?: { column: string; urls: string[]; count: number };
}

/** Copies the rows of some files into new ones, with the table's present types. If any would change, it writes none. */
export async function rewrite(store: ObjectStore, request: Rewrite): Promise<Part[] | Unusable> {
  const { layout, rules, files, without } = request;
  const writer = await copyWriter(store, layout, [...dataFields(layout), ...rowIdFields(rules)], files[0]);
  const [urls, chooser] = [new Set(without?.urls), new RowChooser()];
  const reader = new TableReader(store, dataFields(layout), rules, async (root, length, isHidden) => {
    const column = without && childNamed(root, without.column);
    const paths = column?.kind === 'struct' ? childNamed(column, PATH_FIELD) : column;
    const isReplaced = (row: number) =>
      paths?.isValid(row) && urls.has(paths.data.text(paths.words[row], paths.words[row + 1]));
    const keeps = paths || isHidden ? (row: number) => !isHidden?.(row) && !isReplaced(row) : undefined;
    await writer.write(chooser.choose(root, length, keeps));
  });
  try {
    const live = await reader.read(files);
    return checkCount(await writer.finish(), live - (without?.count ?? 0));
  } catch (error) {
    await writer.discard();
    return unusable(reader.file ?? files[0], error);
  }
}

export function checkCount(parts: Part[], expected: number): Part[] {
  const written = parts.reduce((sum, part) => sum + part.rows, 0);
  if (written !== expected) throw new FileError(`Its copy has ${written} rows, not ${expected}.`);
  return parts;
}

/** Gives some of a chunk's rows, in columns that it uses again for the next. */
export class RowChooser {
  private kept: Column | undefined;

  /** `keeps` is asked about the rows in their order. Without it, all are kept. */
  choose(root: Column, length: number, keeps?: (row: number) => boolean): Chunk {
    const chosen = keeps && Int32Array.from({ length }, (_, row) => row).filter(keeps);
    if (!chosen || chosen.length === length) return { root, length, origins: [] };
    this.kept ??= new Column(root.type);
    this.kept.truncate(0);
    appendRows(this.kept, 0, root, chosen);
    return { root: this.kept, length: chosen.length, origins: [] };
  }
}

/** Writes `fields` of rows that were in `file`, or in others of its partition. */
export async function copyWriter(
  store: ObjectStore,
  layout: TableLayout,
  fields: Field[],
  file: DataFile,
): Promise<PartWriter> {
  if (layout.kind === 'parquet') return new PartsBeside(store, layout, fields, file);
  const own = { ...layout, fields, targetFileSize: LEEWAY * layout.targetFileSize };
  return openPartWriter(store, own);
}

/** Writes parts into the folder of one of the table's files, with its partition values as the table spells them. */
export class PartsBeside implements PartWriter {
  private readonly parts: Part[] = [];
  private encoder: ParquetEncoder | undefined;

  /** `prefix` goes before the folder. */
  constructor(
    private readonly store: ObjectStore,
    private readonly layout: TableLayout,
    private readonly fields: Field[],
    private readonly file: DataFile,
    private readonly prefix = '',
  ) {}

  async write({ root, length }: Chunk): Promise<void> {
    if (length === 0) return;
    if (this.encoder && this.encoder.size >= LEEWAY * this.layout.targetFileSize) await this.finish();
    this.encoder ??= await ParquetEncoder.open(this.fields, this.layout);
    this.encoder.add(root, length);
  }

  async finish(): Promise<Part[]> {
    if (!this.encoder) return this.parts;
    const { bytes, rows, stats } = this.encoder.finish();
    this.encoder = undefined;
    const path = this.prefix + posix.join(posix.dirname(keyIn(this.file)), partName(this.layout));
    this.parts.push({ path, size: bytes.length, rows, stats, partitionValues: this.file.partitionValues });
    await this.store.write(path, bytes);
    return this.parts;
  }

  async discard(): Promise<void> {
    this.encoder = undefined;
    await deleteParts(this.store, this.parts.splice(0));
  }
}
