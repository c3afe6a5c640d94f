import { FileError } from '../errors.js';
import { countFields, type Field, sourceName, struct } from '../schema/data-type.js';
import { FieldMatcher } from '../schema/names.js';
import { elementOf, type Findings, Seen, type Shape } from '../schema/shape.js';
import { isNumeric } from '../schema/widest.js';
import { Advice, pathOf } from './advice.js';
import { Bytes } from './bytes.js';
import { Column } from './column.js';
import type { MarkJudge } from './decimal-marks.js';
import { type FileFacts, putFileMetadata } from './file-metadata.js';
import { type FileTally, newTally } from './file-tally.js';
import type { Notation } from './notation.js';
import { Rescued } from './rescued.js';
import type { RowRules } from './row-rules.js';
import { observeText, putCutTime, putText } from './values.js';
import { WholeRecord } from './variant/whole-record.js';

/** A column, or why a name has none. */
export type Target = Column | 'case' | 'unknown';

/** Small enough to stay in the processor's cache on the way to Parquet. */
const CHUNK_BYTES = 4 << 20;
/** Each column has a fixed cost in every chunk, so wide tables get larger ones. */
const CHUNK_BYTES_PER_COLUMN = 16 << 10;
/** Each costs some hundred bytes until its record ends, which `maxRecordSize` alone would not bound. */
const MAX_MISFITS = 250_000;
/** Each costs a trial evolution of the schema, and an object used as a map has no end of them. */
const MAX_KEYS_MET = 256;
/** Of those keys times the schema's fields, as each trial goes through all of them. */
const MAX_TRIED_FIELDS = 8192;
const FILE_PATH = '_file_path';

const tooLarge = () =>
  new FileError(
    'One record grows to several times maxRecordSize in its columns. Split the record, or raise the limit.',
  );

/**
 * The rows being built, for every format. A reader calls `beginRow`, writes values into columns at row `length`,
 * passes what does not fit to `rescue` and `observe`, and calls `endRow`. Whenever `isFull`, it awaits `flush`.
 */
export class Rows {
  readonly root: Column;
  readonly whole: WholeRecord | undefined;
  length = 0;
  isFull = false;
  tally: FileTally;
  /** Takes unparseable records in place of the table. It returns true to ask for a flush. */
  divert: ((text: string, cause: string) => boolean) | undefined;
  /** Given the evidence of a row with a key not met before, it returns true to have the reader stop ahead of that row. */
  stopsFor: ((news: Shape) => boolean) | undefined = undefined;
  /** Told of each row that has a value rescued after it was built, and whether that is its first. */
  onRescued: ((url: string | undefined, isFirst: boolean) => void) | undefined = undefined;
  /** Fills what the row being ended lacks. While it is set, every row passes through `endRow`. */
  beforeEnd: (() => void) | undefined = undefined;
  /** Up to this size, the columns of a Parquet row group may be given as `copied`. */
  copyLimit = 0;
  /** The columns that the file being read has in every row, if only as null. */
  named: Target[] = [];
  /** The row being built is one to ask `stopsHere` about. */
  hasNewKey = false;
  file: FileFacts | undefined;
  /** The new names in the header being read that another file may spell otherwise. */
  readonly looseNames = new Set<string>();
  /** Of the text being read. */
  notation: Notation | undefined = undefined;
  isUntyped = false;
  marks: MarkJudge | undefined = undefined;
  /** The columns in which the row being built has a time cut to the microsecond. */
  readonly cutTimes = new Set<Column>();

  private readonly rescuedColumn: Column | undefined;
  private readonly corruptColumn: Column | undefined;
  private readonly metadataColumn: Column | undefined;
  private readonly ownColumns: Set<Column | undefined>;
  private readonly targets = new Map<Column, (key: string) => Target>();
  private readonly keysMet = new Set<string>();
  private advice = new Advice(this);
  /** The first row of untyped text that `advice` has not looked at. */
  private unreviewed = Infinity;
  /** What one record of text may grow to. Escapes swell rescued text, and absent fields take room in columns. */
  private maxRecordBytes = Infinity;
  private partitions: { key: string; value: Bytes | undefined; target: Target }[] = [];
  private rescued: Rescued | undefined;
  private rescuedMembers: [string, string][] = [];
  private observations: (() => void)[] = [];
  private readonly chunkBytes: number;
  private readonly maxKeysMet: number;
  private nextSizeCheck = 1;

  constructor(
    schema: Field[],
    readonly rules: RowRules,
    /** Takes the rows built so far. They are cleared when it returns. */
    private readonly drain: (rows: Rows) => Promise<void>,
  ) {
    this.root = new Column(struct(schema));
    this.chunkBytes = Math.max(CHUNK_BYTES, CHUNK_BYTES_PER_COLUMN * countFields(this.root.type));
    this.maxKeysMet = Math.min(MAX_KEYS_MET, MAX_TRIED_FIELDS / countFields(this.root.type));
    const own = (name?: string) =>
      this.root.children.find((it) => it.field?.name.toLowerCase() === name?.toLowerCase());
    this.rescuedColumn = own(rules.rescuedColumn);
    this.metadataColumn = own(rules.metadataColumn);
    const corrupt = own(rules.corruptColumn);
    this.corruptColumn = corrupt?.kind === 'string' && corrupt.declared ? corrupt : undefined;
    const { file, time } = rules.lineage ?? {};
    const { variantColumn } = rules;
    this.whole = variantColumn === undefined ? undefined : new WholeRecord(variantColumn, own(variantColumn));
    const filled = [this.rescuedColumn, this.corruptColumn, this.metadataColumn, this.whole?.column];
    this.ownColumns = new Set([...filled, own(file), own(time)]);
    this.tally = newTally(this.rules);
  }

  beginFile(file: FileFacts): void {
    this.file = file;
    this.named = [];
    this.partitions = [...file.partitions].map(([key, text]) => {
      const target = this.target(this.root, key);
      // After `month=12` has made a column of numbers, `month=01` is January. Its spelling stays in the path.
      const value = typeof target === 'object' && target.kind === 'long' ? text?.replace(/^0+(?=\d+$)/, '') : text;
      return { key, value: typeof value === 'string' ? Bytes.of(value) : undefined, target };
    });
  }

  /** The URL of a row's file. */
  urlAt(_row: number): string | undefined {
    return this.file?.url;
  }

  resetTally(): void {
    this.tally = newTally(this.rules);
    this.advice = new Advice(this);
  }

  /** Runs the reader of a text format. `isUntyped` if the format does not tell numbers from strings. */
  async readText(
    notation: Notation | undefined,
    isUntyped: boolean,
    read: () => Promise<void>,
    maxRecordSize = Infinity,
  ): Promise<void> {
    this.notation = notation;
    this.isUntyped = isUntyped;
    this.maxRecordBytes = 4 * Math.max(maxRecordSize, 64 << 20);
    if (isUntyped && this.rules.infersTypes) this.unreviewed = this.length;
    try {
      await read();
      this.checkSize();
      this.review();
      this.tally.decimalMarks = this.marks?.found;
    } finally {
      this.unreviewed = this.maxRecordBytes = Infinity;
      this.notation = this.marks = undefined;
      this.isUntyped = false;
    }
  }

  /** The top-level columns that the file's path fills. */
  get fromPath(): Target[] {
    return this.partitions.map(({ target }) => target);
  }

  /** The top-level columns that a file's records fill, in order. */
  get dataColumns(): Column[] {
    const { fromPath } = this;
    const all = this.rules.givenOrder?.map((name) => this.target(this.root, name)) ?? this.root.children;
    return all.filter((it): it is Column => typeof it === 'object' && !this.isOwn(it) && !fromPath.includes(it));
  }

  /** Where the member `key` of a struct goes. */
  target(parent: Column, key: string): Target {
    let find = this.targets.get(parent);
    if (!find) {
      const columns = new Map(parent.children.flatMap((it) => (it.field && !this.isOwn(it) ? [[it.field, it]] : [])));
      const matcher = new FieldMatcher([...columns.keys()], this.rules.caseSensitive);
      find = (name) => {
        const match = matcher.match(name);
        return match === 'case' ? match : ((match && columns.get(match)) ?? 'unknown');
      };
      this.targets.set(parent, find);
    }
    return find(key);
  }

  beginRow(): void {
    this.whole?.begin();
    if (this.partitions.length > 0) this.putPartitions();
  }

  /** Keeps a top-level member of this row that has no place in a column. */
  rescue(key: string, json: string): void {
    if (json.length > this.maxRecordBytes / 2) throw tooLarge();
    if (!this.rescued) this.rescuedMembers = [];
    this.rescuedMembers.push([key, json]);
    this.rescued ??= new Rescued([FILE_PATH]);
    this.rescued.add(key, json);
  }

  /** Notes evidence about `column`, or about its member `key`. It counts only if the row does. */
  observe(column: Column, key: string | undefined, note: (shape: Shape, findings: Findings) => void): void {
    if (key !== undefined && this.stopsFor && this.keysMet.size < this.maxKeysMet && !this.keysMet.has(key)) {
      this.keysMet.add(key);
      this.hasNewKey = true;
    }
    if (this.observations.push(() => note(this.shapeOf(column, key), this.tally.findings)) <= MAX_MISFITS) return;
    throw new FileError(
      `One record has more than ${MAX_MISFITS} values that fit no column, which is the limit. Give them a type in schemaHints.`,
    );
  }

  stopsHere(): boolean {
    this.hasNewKey = false;
    const { tally } = this;
    const news = newTally(this.rules);
    this.tally = news;
    for (const observation of this.observations) observation();
    this.tally = tally;
    return this.stopsFor?.(news.findings.root) === true;
  }

  /** For text that did not fit, and is rescued. If it is a time finer than a microsecond, its column gets the rest. */
  putCutTime(column: Column, row: number, from: Bytes, start: number, end: number): void {
    if (this.rules.readsSource && putCutTime(column, row, from, start, end, this.notation)) this.cutTimes.add(column);
  }

  /** Whether this cell, such as `1.234`, must not be taken for a number. */
  doubts(target: Target, key: string, from: Bytes, start: number, end: number): boolean {
    if (!this.marks?.isWary) return false;
    if (typeof target !== 'object') return this.marks.doubts(key, from, start, end);
    return (
      (isNumeric(target.kind) || target.kind === 'variant') &&
      this.marks.doubts(target.field ? sourceName(target.field) : key, from, start, end)
    );
  }

  /** Stores or rescues one top-level value that is plain text, and tells whether it was stored. */
  putText(target: Target, key: string, from: Bytes, start: number, end: number): boolean {
    if (this.whole) {
      const mayBeNumber = !this.notation?.rewritesNumbers && !this.doubts('unknown', key, from, start, end);
      this.whole.addText(key, from, start, end, mayBeNumber);
      if (typeof target !== 'object') return true;
    }
    const isDoubted = this.marks !== undefined && this.doubts(target, key, from, start, end);
    if (typeof target === 'object' && target.length <= this.length) {
      if (!isDoubted && putText(target, this.length, from, start, end, this.notation)) return true;
      this.putCutTime(target, this.length, from, start, end);
      target.padTo(this.length + 1);
      if (isNumeric(target.kind)) this.marks?.note(pathOf(target), from.text(start, end).trim());
    }
    const text = from.text(start, end);
    if (this.repeatsPartition(target, text)) return true;
    const shape = typeof target === 'object' ? this.shapeOf(target) : this.shapeOf(this.root, key);
    if (isDoubted) shape.seen |= Seen.string;
    else observeText(shape, from, start, end, this.notation);
    if (target !== 'unknown' || !this.rules.drops.unknown) this.rescue(key, JSON.stringify(text));
    return false;
  }

  /** Notes a column that a header names, so that it exists even if all its cells are empty. */
  declareColumn(key: string): void {
    if (this.whole) return;
    const shape = this.shapeOf(this.root, key);
    shape.seen |= Seen.named;
    if (shape.spelling !== 'exact') shape.spelling = this.looseNames.has(key) ? 'loose' : 'exact';
  }

  /** The path's value wins a column. The record's is worth rescuing only if it says something else. */
  repeatsPartition(target: Target, text: string): boolean {
    return (
      typeof target === 'object' && this.partitions.some((it) => it.target === target && it.value?.text() === text)
    );
  }

  endRow(): void {
    this.beforeEnd?.();
    const leftover = this.whole?.end(this.length);
    if (this.whole && leftover !== undefined) this.rescue(this.whole.name, leftover);
    if (this.observations.length > 0) {
      for (const observation of this.observations) observation();
      this.observations = [];
    }
    if (this.rescued) {
      const json = this.rescued.close(`"${FILE_PATH}":${JSON.stringify(this.file?.url)}`);
      this.rescuedColumn?.setString(this.length, json);
      this.rescued = undefined;
      const advice = this.rules.readsSource ? this.advice : undefined;
      if (this.tally.rescues.addRow(this, this.rescuedMembers, advice)) this.tally.rescuedRows++;
      if (this.cutTimes.size > 0) this.cutTimes.clear();
    }
    if (this.metadataColumn && this.file) putFileMetadata(this.metadataColumn, this.length, this.file);
    this.tally.rows++;
    if (++this.length >= this.nextSizeCheck) this.checkSize();
  }

  /** Ends rows whose records' values are all in their columns already. */
  addRows(count: number): void {
    if (this.partitions.length > 0 || this.metadataColumn || this.beforeEnd) {
      for (let row = 0; row < count; row++) {
        this.beginRow();
        this.endRow();
      }
      return;
    }
    this.tally.rows += count;
    this.length += count;
    if (this.length >= this.nextSizeCheck) this.checkSize();
  }

  /** Forgets a row that was begun. */
  abandonRow(): void {
    this.truncate(this.length);
  }

  /** Adds a record that could not be parsed, as `mode` says. */
  addCorrupt(text: string, cause: string): void {
    if (this.rules.mode === 'FAILFAST') {
      throw new FileError(
        `${cause}, and mode is FAILFAST. Repair the file, or use mode=PERMISSIVE to rescue such records.`,
      );
    }
    this.tally.corruptRecords++;
    this.tally.firstCorruption ??= cause;
    this.tally.rowsBeforeCorruption = this.tally.rows;
    if (this.divert?.(text, cause)) this.isFull = true;
    if (this.divert || this.rules.mode === 'DROPMALFORMED') return;
    this.beginRow();
    if (this.corruptColumn) this.corruptColumn.setString(this.length, text);
    else this.rescue(this.rules.corruptColumn, JSON.stringify(text));
    this.endRow();
  }

  truncate(length: number): void {
    this.root.truncate(length);
    this.length = length;
    this.rescued = undefined;
    if (this.cutTimes.size > 0) this.cutTimes.clear();
    this.observations = [];
  }

  async flush(): Promise<void> {
    this.review();
    if (this.length > 0 || this.divert) await this.drain(this);
    this.truncate(0);
    this.isFull = false;
    this.nextSizeCheck = 1;
  }

  /** Walks every column, so it is done only as often as the rows so far suggest, and for each new piece of input. */
  checkSize(): void {
    const bytes = this.root.bytesFor(this.length);
    if (bytes > this.chunkBytes + 2 * this.maxRecordBytes) throw tooLarge();
    this.isFull = bytes >= this.chunkBytes;
    const rowsLeft = (this.length * (this.chunkBytes - bytes)) / (bytes + 1);
    this.nextSizeCheck = this.length + Math.max(1, Math.min(Math.ceil(rowsLeft), this.length, 4096));
  }

  private review(): void {
    if (this.unreviewed === Infinity) return;
    for (const column of this.dataColumns) this.advice.review(column, this.unreviewed, this.length);
    this.unreviewed = 0;
  }

  private putPartitions(): void {
    for (const { key, value, target } of this.partitions) {
      if (!value) continue;
      const stored = typeof target === 'object' && putText(target, this.length, value, 0, value.length);
      if (stored) continue;
      observeText(this.shapeOf(this.root, key), value, 0, value.length);
      this.rescue(key, JSON.stringify(value.text()));
    }
  }

  private shapeOf(column: Column, key?: string): Shape {
    const { findings } = this.tally;
    let shape = findings.root;
    if (column.parent) {
      const parent = this.shapeOf(column.parent);
      shape = column.field ? findings.field(parent, sourceName(column.field)) : elementOf(parent);
    }
    return key === undefined ? shape : findings.field(shape, key);
  }

  private isOwn(column: Column): boolean {
    return this.ownColumns.has(column);
  }
}
