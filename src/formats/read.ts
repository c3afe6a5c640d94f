import type { Rows } from '../columns/rows.js';
import { FileError } from '../errors.js';
import { readCsv } from './csv/read.js';
import { decompress } from './decompress.js';
import { type Format, formatOfName } from './extensions.js';
import { readJson } from './json/read.js';
import type { ReadingOptions } from './options.js';
import { TextWindow } from './text-window.js';
import { TYPED_READERS } from './typed/readers.js';

export interface Input {
  name: string;
  size: number;
  /** The file's bytes as stored, or those from `start` up to `end`, all from one version. */
  read(range?: { start: number; end: number }): AsyncIterable<Uint8Array>;
  /** Set when only the start is wanted, for inference: about this many bytes. */
  sampleBytes?: number;
}

export interface ReadContext {
  options: ReadingOptions;
  /** The user gave a full schema, so a CSV file may have no header. */
  hasGivenSchema: boolean;
}

export type Reader = (input: Input, rows: Rows, context: ReadContext) => Promise<void>;

function textReader(read: (window: TextWindow, rows: Rows, context: ReadContext) => Promise<void>): Reader {
  return async (input, rows, context) => {
    const window = new TextWindow(decompress(input.read()), context.options, input.sampleBytes);
    await window.use(() => read(window, rows, context));
  };
}

const READERS: Record<Format, Reader> = { json: textReader(readJson), csv: textReader(readCsv), ...TYPED_READERS };

/** Adds a file's records to `rows`. A FileError is a verdict on the file; any other error is not. */
export async function readFile(input: Input, rows: Rows, context: ReadContext): Promise<void> {
  const format = context.options.format ?? formatOfName(input.name);
  if (!format) throw new FileError('Its name does not tell its format. Set the format option.');
  await READERS[format](input, rows, context);
}
