import { Column } from '../../columns/column.js';
import type { Rows } from '../../columns/rows.js';
import { FileError } from '../../errors.js';
import { type Field, findField, storedName, struct } from '../../schema/data-type.js';
import type { ObjectStore } from '../../storage/store.js';
import type { Part } from '../task.js';
import { appendRows, rowRange } from './append-rows.js';
import { loggedValue, type PartitionValues, partitionFields, partitionFolder } from './partition-values.js';
import { Partitioner } from './partitioner.js';
import { fitsAsKey, type KeyHome, rescueUnfitKeys } from './unfit-keys.js';
import { Uploads } from './uploads.js';
import type { Chunk, PartWriter } from './writer.js';

/** How rows are divided among files. */
export interface Division {
  /** Names of top-level fields. */
  partitionBy: string[];
  /** A part is held in memory until it is whole, so that a failed upload can be repeated. */
  targetFileSize: number;
  maxRecordsPerFile?: number;
}

/** Builds one file in memory. */
export interface Encoder {
  /** Of the file so far, in bytes. */
  readonly size: number;
  add(root: Column, length: number): void;
  finish(): { bytes: Uint8Array; stats?: string };
}

export interface PartFormat {
  keyHome: KeyHome;
  takesRuns?: boolean;
  /** For a file of these columns. */
  open(fields: Field[]): Promise<Encoder>;
  /** Gives a fresh name to a file of the partition whose folder this is. */
  place(folder: string, partitionValues: Record<string, string | null>): Pick<Part, 'path' | 'partitionValues'>;
  /** Fails the file being read if its rows from `start` on cannot be written. */
  check?(rows: Rows, start: number): void;
}

/** Turns chunks of rows into files of about one size, each with the rows of one partition. */
export class FileParts implements PartWriter {
  readonly takesRuns: boolean;
  readonly copyLimit: number;
  private readonly uploads: Uploads;
  private readonly keys: Field[];
  private readonly others: Field[];
  private partitioner: Partitioner | undefined;
  private open: { encoder: Encoder; values: PartitionValues; rows: number } | undefined;

  constructor(
    store: ObjectStore,
    private readonly layout: Division & { fields: Field[] },
    private readonly format: PartFormat,
  ) {
    this.uploads = new Uploads(store);
    // Dividing a chunk copies its rows out of the buffers.
    this.takesRuns = format.takesRuns === true && layout.partitionBy.length === 0 && !layout.maxRecordsPerFile;
    this.copyLimit = this.takesRuns && !format.check ? layout.targetFileSize : 0;
    this.keys = layout.partitionBy.flatMap((name) => findField(layout.fields, name) ?? []);
    this.others = layout.fields.filter((field) => !this.keys.includes(field));
  }

  admit(rows: Rows, start: number): void {
    rescueUnfitKeys(rows, start, this.keys, this.format.keyHome);
    this.format.check?.(rows, start);
  }

  async write({ root, length, origins }: Chunk): Promise<void> {
    const { fields, partitionBy } = this.layout;
    if (partitionBy.length === 0) return this.add([], root, length);
    // Not checked until there are rows, as the schema that a task starts with may be only a guess.
    this.partitioner ??= new Partitioner(partitionFields(fields, partitionBy), this.others, {
      add: (...rows) => this.add(...rows),
      end: () => this.endFile(),
    });
    await this.partitioner.add(root, length, origins);
  }

  async finish(): Promise<Part[]> {
    await this.partitioner?.drain();
    await this.endFile();
    return this.uploads.finish();
  }

  async discard(): Promise<void> {
    this.open = undefined;
    this.partitioner?.clear();
    await this.uploads.discard();
  }

  private async add(values: PartitionValues, root: Column, length: number): Promise<void> {
    const { targetFileSize, maxRecordsPerFile = Infinity } = this.layout;
    for (let start = 0; start < length; ) {
      this.open ??= { encoder: await this.format.open(this.others), values, rows: 0 };
      const { open } = this;
      const count = Math.min(length - start, maxRecordsPerFile - open.rows);
      open.encoder.add(count === length ? root : this.copyOf(root, start, count), count);
      start += count;
      open.rows += count;
      if (open.encoder.size >= targetFileSize || open.rows >= maxRecordsPerFile) await this.endFile();
    }
  }

  private copyOf(root: Column, start: number, count: number): Column {
    const copy = new Column(struct(this.others));
    appendRows(copy, 0, root, rowRange(start, start + count));
    return copy;
  }

  /** The next rows go into another file. */
  async endFile(): Promise<void> {
    const { open, keys, format } = this;
    this.open = undefined;
    if (!open) return;
    const values = format.keyHome === 'log' ? keys.map((it, at) => loggedValue(it, open.values[at])) : open.values;
    const named = keys.map((field, index) => {
      const value = values[index];
      // Rows that were not admitted must not lose a value in silence.
      if (value === null || fitsAsKey(field, value, format.keyHome, keys.length)) return [storedName(field), value];
      throw new FileError(`A value of ${field.name} is empty or too long, so it cannot name a partition.`);
    });
    const { bytes, stats } = open.encoder.finish();
    const folder = partitionFolder(keys, values, format.keyHome === 'log');
    const place = format.place(folder, Object.fromEntries(named));
    await this.uploads.add(
      { ...place, size: bytes.length, rows: open.rows, ...(format.keyHome === 'log' && { stats }) },
      bytes,
    );
  }
}
