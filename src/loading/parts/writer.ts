import type { Column } from '../../columns/column.js';
import type { NotationOptions } from '../../columns/notation.js';
import type { Rows } from '../../columns/rows.js';
import type { Field } from '../../schema/data-type.js';
import type { TableRule } from '../rules/expression.js';
import type { Part, SourceFile } from '../task.js';
import type { CarriedName } from './carried.js';

/** How a sink wants its rows written. It is plain data, as it travels with a task. */
export interface Layout {
  kind: string;
  fields: Field[];
  /** `fields` and the dropped columns, if there are any. Rows are read into these. */
  read?: Field[];
  carries?: CarriedName[];
  /** The field that takes the order which rows have carried through the steps. */
  orderColumn?: string;
  /** A row in which this field is true is a delete, to which the table's rules do not apply. */
  deletedColumn?: string;
  rules?: TableRule[];
}

/** The first `length` rows of `root`, which are valid only until the writer returns. */
export interface Chunk {
  root: Column;
  length: number;
  /** From row `start` of the chunk on, the rows are those of `file` from its row `firstRow` on. Empty for a database's rows. */
  origins: { file: Pick<SourceFile, 'path' | 'modified'>; url: string; start: number; firstRow: number }[];
}

/** Turns chunks of rows into objects that a receipt can name. */
export interface PartWriter {
  /** It takes columns that are given as `runs`. */
  readonly takesRuns?: boolean;
  /** It takes `copied` columns, from row groups of up to this many bytes. */
  readonly copyLimit?: number;
  /**
   * Rescues what the layout cannot hold in the rows from `start` on, which are of the file being read, or fails that
   * file. Every row passes through here, at least once, before it is written.
   */
  admit?(rows: Rows, start: number): void;
  write(chunk: Chunk): Promise<void>;
  finish(): Promise<Part[]>;
  /** Deletes whatever was written. */
  discard(): Promise<void>;
}

/** How the text of a file's rows may write numbers and times. */
export type Notations = (file: string | undefined) => NotationOptions[];
