import type { Rows } from '../columns/rows.js';
import type { ExpansionGuard } from './codecs/expansion.js';
import type { ReadingOptions } from './options.js';
import type { Span, TextWindow } from './text-window.js';

export interface Input {
  name: string;
  size: number;
  /** The file's bytes as stored, or those from `start` up to `end`, all from one version. */
  read(range?: { start: number; end: number }): AsyncIterable<Uint8Array>;
  /** The same bytes, where the file is small. */
  whole?: Buffer;
  /** Set when only the start is wanted, for inference: about this many bytes. */
  sampleBytes?: number;
  /** Set where `isSplittable` holds. The reader may then also stop early, ahead of a record that brings a new column. */
  span?: Span;
  /** The span is of bytes that were appended to a file which has been loaded. */
  isTail?: boolean;
  /** For a reader whose rows may take less than a byte, to tell the place of its span's first row in the file. */
  startsAtRow?(row: number): void;
  /** Set for a member of an archive, whose stored bytes this guard has counted already. */
  guard?: ExpansionGuard;
}

export interface ReadContext {
  options: ReadingOptions;
  /** The user gave a full schema, so a CSV file may have no header. */
  hasGivenSchema: boolean;
  /** Later batches may add columns, so one can wait for its first value. */
  evolvesLater?: boolean;
}

export type Reader = (input: Input, rows: Rows, context: ReadContext) => Promise<void>;

/** Opens the file's text again from its start, for a reader that must look ahead. */
export type Reopen = () => TextWindow;
