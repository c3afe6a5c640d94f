import type { Column } from '../columns/column.js';
import { hasValue } from '../columns/column-text.js';
import { checkRequired } from '../columns/required.js';
import type { LineageColumns } from '../columns/row-rules.js';
import type { Rows } from '../columns/rows.js';
import type { DataType, Field } from '../schema/data-type.js';
import { STRING } from '../schema/data-type.js';
import { DroppedColumns } from './mending/dropped.js';
import { Sifter } from './mending/sifter.js';
import { childNamed } from './parts/unfit-keys.js';
import type { Chunk, PartWriter } from './parts/writer.js';
import { Enforcer } from './rules/enforcer.js';
import type { TableRule } from './rules/expression.js';

const TIMESTAMP: DataType = { kind: 'timestamp' };

/** The fields that `lineage` names. */
export function lineageFields({ file, time }: LineageColumns = {}): Field[] {
  return [
    ...(file ? [{ name: file, type: STRING, isLineage: true }] : []),
    ...(time ? [{ name: time, type: TIMESTAMP, isLineage: true }] : []),
  ];
}

/**
 * The last that happens to rows before a writer has them. It fills the columns that say where each came from and when,
 * takes out what was dropped or forgotten, and holds the rows to the table's rules.
 */
export class Stamper {
  private readonly file: Column | undefined;
  private readonly time: Column | undefined;
  private readonly loadedAt: number;
  /** Copying a URL into every row would add a tenth to a load's time. */
  private readonly usesRuns: boolean;
  private readonly dropped: DroppedColumns | undefined;
  private readonly enforcer: Enforcer | undefined;
  private readonly isDelete: ((row: number) => boolean) | undefined;
  readonly sifter: Sifter | undefined;

  constructor(
    private readonly rows: Rows,
    private readonly writer: PartWriter | undefined,
    rules: TableRule[] = [],
    deletedColumn?: string,
  ) {
    const deleted = deletedColumn === undefined ? undefined : childNamed(rows.root, deletedColumn);
    this.isDelete = deleted && ((row) => hasValue(deleted, row) && deleted.words[row] !== 0);
    this.dropped = DroppedColumns.of(rows.root);
    if (rules.length > 0) this.enforcer = new Enforcer(rows, rules, this.isDelete);
    if (rows.rules.sieves?.length) this.sifter = new Sifter(rows.root, rows.rules.sieves);
    const { file, time, loadedAt = 0 } = rows.rules.lineage ?? {};
    [this.file, this.time] = [file, time].map((name) => (name ? childNamed(rows.root, name) : undefined));
    this.loadedAt = loadedAt;
    const isUsual = (column: Column | undefined, kind: string) =>
      !column || (column.kind === kind && !column.field?.required);
    this.usesRuns =
      writer?.takesRuns === true && !this.enforcer && isUsual(this.file, 'string') && isUsual(this.time, 'timestamp');
  }

  /** Copied columns have no values to look at, so there are none where anything here would. */
  get copyLimit(): number {
    return this.enforcer || this.sifter || this.dropped || this.isDelete ? 0 : (this.writer?.copyLimit ?? 0);
  }

  /** Readies the rows from `start` on, which are of the file at `url`, or fails that file. */
  admit(start: number, url: string): void {
    const { rows, file, time } = this;
    this.dropped?.unrescue(rows, start);
    if (!this.usesRuns && (file || time)) {
      const bytes = Buffer.from(url);
      for (const column of [file, time]) column?.truncate(start);
      for (let row = start; row < rows.length; row++) {
        file?.setString(row, bytes);
        time?.setLong(row, this.loadedAt, 1000, 0);
      }
    }
    this.enforcer?.apply(start);
    this.sifter?.sift(rows, start);
    this.dropped?.hide();
    try {
      this.writer?.admit?.(rows, start);
    } finally {
      this.dropped?.show();
    }
    if (!this.isDelete) checkRequired(rows.root, start, rows.length);
    else
      for (let row = start; row < rows.length; row++) if (!this.isDelete(row)) checkRequired(rows.root, row, row + 1);
  }

  /** Writes all rows, which have been admitted. `url` is for a chunk with no origins. */
  async write(origins: Chunk['origins'], url = ''): Promise<void> {
    const { root, length } = this.rows;
    if (this.usesRuns && this.file) {
      const all = origins.length > 0 ? origins : [{ url, start: 0 }];
      this.file.runs = all.map((it, at) => ({ value: it.url, rows: (all[at + 1]?.start ?? length) - it.start }));
    }
    if (this.usesRuns && this.time) this.time.runs = [{ value: BigInt(this.loadedAt) * 1000n, rows: length }];
    this.dropped?.hide();
    try {
      await this.writer?.write({ root, length, origins });
    } finally {
      this.dropped?.show();
    }
  }
}
