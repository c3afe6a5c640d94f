import type { DecimalMarks } from './decimal-marks.js';

/** What came before the file being read, which helps to tell a header from a title, from data and from a stray file. */
export interface EarlierFiles {
  columns: string[];
  /** They were CSV files or workbooks. */
  hadHeaders: boolean;
}

/** The columns that say which file a row came from, and when it was loaded. */
export interface LineageColumns {
  file?: string;
  time?: string;
}

export interface Lineage extends LineageColumns {
  loadedAt: number;
}

/** Knows forgotten rows again, by a salted hash of the values that they were chosen by. */
export interface Sieve {
  salt: string;
  /** With none, it takes out every row. */
  columns: string[][];
  hashes: string[];
  /** By URL, the files that it applies to, each with the rows that it has to find there at least. */
  files: [url: string, rows: number][];
}

export interface RowRules {
  sieves?: Sieve[];
  earlier?: EarlierFiles;
  rescuedColumn: string;
  corruptColumn: string;
  metadataColumn?: string;
  /** It takes each record whole, so that a field with no column of its own is neither new nor rescued. */
  variantColumn?: string;
  lineage?: Lineage;
  caseSensitive: boolean;
  /** A given schema's columns in its own order, which the table's need not be. */
  givenOrder?: string[];
  maxColumns: number;
  /** The rows come from a stream's files. A copy, in contrast, must count every change as a fault, and needs no advice. */
  readsSource?: boolean;
  decimalMarks?: DecimalMarks;
  /** Whether a column of numbers or dates is meant to get their type. */
  infersTypes?: boolean;
  /** Fields without a column are dropped, not rescued: all of them, or those that hold no value. */
  drops: { unknown: boolean; empty: boolean };
  mode: 'PERMISSIVE' | 'DROPMALFORMED' | 'FAILFAST';
}

/** Holds what a document has beside the records at `recordsPath`. */
export const ENVELOPE_COLUMN = '_envelope';
