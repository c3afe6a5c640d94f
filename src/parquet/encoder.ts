import type { Column } from '../columns/column.js';
import type { Field } from '../schema/data-type.js';
import { storedName } from '../schema/data-type.js';
import { VERSION } from '../version.js';
import { CALENDAR_MARK } from './calendar.js';
import { type Codec, type Compression, codecFor } from './codecs.js';
import { ColumnChunk } from './column-chunk.js';
import type { CheckedChunk } from './copied-chunk.js';
import { CopiedChunk } from './copied-chunk.js';
import { forEachLeaf } from './levels.js';
import type { Pages } from './pages.js';
import { RunChunk } from './run-chunk.js';
import { fileSchema } from './schema.js';
import { type Indexed, Statistics } from './statistics.js';
import { type WrittenStruct, write } from './thrift.js';

export type { Compression };

export interface EncoderOptions {
  compression: Compression;
  indexed?: Indexed;
}

export interface Encoded {
  bytes: Uint8Array;
  rows: number;
  /** Delta's statistics, as JSON text. */
  stats: string;
}

const MAGIC = Buffer.from('PAR1');
const ROW_GROUP_BYTES = 16 << 20;
/** For rows that compress to nearly nothing: readers split their work by row groups. */
const ROW_GROUP_ROWS = 1 << 20;
/** Spark's default. */
const INDEXED = { count: 32 };

/** Builds one Parquet file in memory, from chunks of rows. It uses only the encodings that every engine reads. */
export class ParquetEncoder {
  /** Of the file so far, in bytes. */
  size = MAGIC.length;
  private readonly schema;
  readonly statistics: Statistics;
  private readonly pieces: Uint8Array[] = [MAGIC];
  private readonly rowGroups: WrittenStruct[] = [];
  private group: { chunks: Pages[]; offset: number; rows: number; copiedRows?: number } | undefined;

  private constructor(
    private readonly fields: Field[],
    private readonly codec: Codec,
    indexed: Indexed,
  ) {
    this.schema = fileSchema(fields);
    this.statistics = new Statistics(fields, indexed);
  }

  /** `fields` are the top-level columns that the file gets, under their `stored` names and ids if they have any. */
  static async open(fields: Field[], { compression, indexed = INDEXED }: EncoderOptions): Promise<ParquetEncoder> {
    return new ParquetEncoder(fields, await codecFor(compression), indexed);
  }

  /** Takes the first `length` rows of a struct, whose children are found by their fields' names. */
  add(root: Column, length: number): void {
    if (length === 0) return;
    const byName = new Map(root.children.map((child) => [child.field?.name, child]));
    const columns = this.fields.map(({ name }) => byName.get(name) ?? missing(name));
    // Copied pages cannot be divided, so their rows are a row group of their own.
    const copiedRows = columns.find(({ copied }) => copied)?.copied?.rows;
    if (copiedRows !== undefined && this.group?.copiedRows === undefined) this.endRowGroup();
    this.group ??= { chunks: this.chunksFor(columns), offset: this.size, rows: 0, copiedRows };
    const { group } = this;
    let leaf = 0;
    for (const column of columns) {
      if (column.copied) leaf += column.copied.leaves.length;
      else if (column.runs) (group.chunks[leaf++] as RunChunk).add(column.runs);
      else forEachLeaf([column], length, (inner, levels) => (group.chunks[leaf++] as ColumnChunk).add(inner, levels));
    }
    group.rows += length;
    // The size stands still meanwhile, so that the file is not ended either.
    if (group.rows < (copiedRows ?? 0)) return;
    this.size = group.chunks.reduce((sum, { size }) => sum + size, group.offset);
    if (copiedRows || this.size - group.offset >= ROW_GROUP_BYTES || group.rows >= ROW_GROUP_ROWS) this.endRowGroup();
  }

  private chunksFor(columns: Column[]): Pages[] {
    const byName = new Map(this.fields.map((field, at) => [storedName(field), columns[at]]));
    const copies = columns.flatMap(({ copied }) => copied?.leaves ?? []) as CheckedChunk[];
    let copy = 0;
    return this.schema.leaves.map((leaf) => {
      const column = byName.get(leaf.path[0]);
      const isBounded = this.statistics.of(leaf.path) !== undefined;
      if (column?.copied) return new CopiedChunk(leaf, this.codec, isBounded, copies[copy++]);
      return new (column?.runs ? RunChunk : ColumnChunk)(leaf, this.codec, isBounded);
    });
  }

  endRowGroup(): void {
    if (!this.group) return;
    const { chunks, offset, rows, copiedRows = rows } = this.group;
    if (rows !== copiedRows) throw new Error(`A row group has ${rows} rows, and its copied columns ${copiedRows}.`);
    this.group = undefined;
    this.size = offset;
    let rawSize = 0;
    const columns = chunks.map((chunk, leaf) => {
      const finished = chunk.finish(this.size);
      for (const piece of finished.pieces) this.pieces.push(piece);
      this.size += chunk.size;
      rawSize += finished.rawSize;
      this.statistics.of(this.schema.leaves[leaf].path)?.merge(chunk.bounds);
      return finished.metadata;
    });
    this.statistics.rows += rows;
    this.rowGroups.push({
      1: columns,
      2: BigInt(rawSize),
      3: BigInt(rows),
      5: BigInt(offset),
      6: BigInt(this.size - offset),
    });
  }

  finish(): Encoded {
    this.endRowGroup();
    const { statistics, schema } = this;
    const footer = Buffer.from(
      write({
        1: 1,
        2: schema.elements,
        3: BigInt(statistics.rows),
        4: this.rowGroups,
        5: [{ 1: CALENDAR_MARK.key, 2: CALENDAR_MARK.value }],
        6: `longshore version ${VERSION}`,
        // Without these orders, readers do not trust the bounds.
        7: schema.leaves.map(() => ({ 1: {} })),
      }),
    );
    const length = Buffer.alloc(4);
    length.writeUInt32LE(footer.length);
    const bytes = Buffer.concat([...this.pieces.splice(0), footer, length, MAGIC]);
    return { bytes, rows: statistics.rows, stats: statistics.toJson() };
  }
}

function missing(name: string): never {
  throw new Error(`The rows have no column ${name}.`);
}
