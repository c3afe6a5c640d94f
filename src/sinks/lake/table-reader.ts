import { Bytes } from '../../columns/bytes.js';
import type { Column } from '../../columns/column.js';
import type { Rows } from '../../columns/rows.js';
import { putText } from '../../columns/values.js';
import { FileError } from '../../errors.js';
import { READING } from '../../formats/options.js';
import type { Footer } from '../../formats/typed/parquet/footer.js';
import { readParquet } from '../../formats/typed/parquet/read.js';
import { childNamed } from '../../loading/parts/unfit-keys.js';
import { ReadAhead } from '../../loading/read-ahead.js';
import { type Field, storedName } from '../../schema/data-type.js';
import type { ObjectStore } from '../../storage/store.js';
import { type CopyRules, type DataFile, hiddenRows, keyIn, storedRows } from './data-files.js';
import { namesByIds } from './field-ids.js';

export const rowIdFields = ({ rowIds }: CopyRules) =>
  Object.values(rowIds ?? {}).map((name): Field => ({ name, type: { kind: 'long' } }));

/** `isHidden` is given if another engine has deleted rows of the file. It has to be asked in the rows' order. */
type Take = (root: Column, length: number, isHidden?: (row: number) => boolean) => Promise<void>;

/** Reads a table's files with its present types and its row ids. It fails a file in which any value would change. */
export class TableReader {
  /** The one being read, and the place in it of the chunk's first row. */
  file: DataFile | undefined;
  position = 0;
  private isHidden: ((row: number) => boolean) | undefined;
  private readonly rows: Rows;

  /** `keys` are the partition columns among `fields`. */
  constructor(
    private readonly store: ObjectStore,
    private readonly fields: Field[],
    private readonly rules: CopyRules,
    take: Take,
    private readonly keys: string[] = [],
  ) {
    // A column that the table lacks was dropped.
    this.rows = storedRows([...fields, ...rowIdFields(rules)], true, async (root, length) => {
      const { isHidden, position } = this;
      this.complete(root, length);
      await take(root, length, isHidden && ((row) => isHidden(position + row)));
      this.position += length;
    });
  }

  /** Returns how many live rows they have. Files of several partitions need `keys`. */
  async read(files: DataFile[]): Promise<number> {
    const { rows, rules, keys } = this;
    const readAhead = new ReadAhead(
      this.store,
      files.map(({ path, key, size }) => ({ path: key ?? path, size })),
    );
    let live = 0;
    try {
      for (const [index, file] of files.entries()) {
        // Where a row's file or its place there matters, no chunk spans two files.
        if (rules.rowIds || this.isHidden || file.hidden || keys.length > 0) await rows.flush();
        this.file = file;
        this.position = 0;
        this.isHidden = await hiddenRows(file);
        const input = { name: keyIn(file), size: file.size, read: readAhead.read.bind(readAhead, index) };
        const fields = [...this.fields, ...rowIdFields(rules)];
        const rename =
          rules.mapping === 'id' ? (all: Footer['elements']) => namesByIds(all, fields, rules, file) : undefined;
        await readParquet(input, rows, { options: READING, hasGivenSchema: true, rename });
        const { rows: count, rescuedRows } = rows.tally;
        if (rescuedRows > 0) throw new FileError(`${rescuedRows} of its rows have a value that a copy would change.`);
        if (count !== (file.rows ?? count))
          throw new FileError(`It holds ${count} rows, and the log says ${file.rows}.`);
        live += count - (file.hidden?.count ?? 0);
        rows.resetTally();
      }
      await rows.flush();
      return live;
    } finally {
      readAhead.close();
    }
  }

  private complete(root: Column, length: number): void {
    const { file, rules } = this;
    if (rules.rowIds) {
      this.number(childNamed(root, rules.rowIds.id), length, file?.firstRowId, 1);
      this.number(childNamed(root, rules.rowIds.version), length, file?.rowVersion, 0);
    }
    const values = new Map(Object.entries(file?.partitionValues ?? {}).map(([name, it]) => [name.toLowerCase(), it]));
    for (const column of this.keys.flatMap((name) => childNamed(root, name) ?? [])) {
      const text = Bytes.of((column.field && values.get(storedName(column.field).toLowerCase())) || '');
      column.truncate(0);
      if (text.length === 0) continue;
      if (!putText(column, 0, text, 0, text.length)) throw new FileError('Its partition value is of another type.');
      for (let row = 1; row < length; row++) column.copyRow(0, row);
    }
  }

  /** A row that has not been copied before has its id and version from its place in the file. */
  private number(column: Column | undefined, length: number, first: number | null | undefined, step: number): void {
    if (!column || typeof first !== 'number') throw new FileError('It has no row ids, which the table needs.');
    column.padTo(length);
    for (let row = 0; row < length; row++) {
      if (!column.isValid(row)) column.setLong(row, 0, 0, first + step * (this.position + row));
    }
    column.padTo(length);
  }
}
