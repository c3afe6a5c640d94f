import { FileError } from '../../errors.js';
import type { ReadingOptions } from '../options.js';

/** The bytes contradict their format. The message is a clause, which the reader's wrapper makes a verdict. */
export class Damage extends Error {}

export function notFormat(name: string, sign: string): FileError {
  return new FileError(
    `It is not a whole ${name} file: ${sign}. Upload it again if it was cut short, unpack it if it was compressed as a whole, or check the format option.`,
  );
}

export function unsupported(what: string, advice: string): FileError {
  return new FileError(`It uses ${what}, which Longshore cannot read. ${advice}`);
}

/** For anything that has to be in memory at once. */
export function checkSize(what: string, bytes: number, { maxRecordSize }: ReadingOptions): void {
  if (bytes <= maxRecordSize) return;
  throw new FileError(
    `${what} is larger than maxRecordSize (${maxRecordSize} bytes). Upload the file again if it is damaged, or raise the limit.`,
  );
}

/** Counts a schema's types as they are read, since a few bytes can describe a vast one. */
export class SchemaLimits {
  private columns = 0;

  constructor(private readonly options: ReadingOptions) {}

  /** A top-level field has depth 1. */
  count(depth: number): void {
    const { maxColumns, maxNestingDepth } = this.options;
    if (depth > maxNestingDepth) {
      throw new FileError(
        `Its schema nests deeper than maxNestingDepth (${maxNestingDepth}). Flatten the data, or raise the limit.`,
      );
    }
    if (++this.columns > maxColumns) {
      throw new FileError(`Its schema has more fields than maxColumns (${maxColumns}). Raise the limit to load it.`);
    }
  }
}

/** About what a value takes in memory beside its own bytes. */
export const VALUE_BYTES = 8;

/** Holds one record to maxRecordSize as it is decoded, since a count costs a file next to nothing. */
export class RecordBudget {
  private spent = 0;

  constructor(private readonly options: ReadingOptions) {}

  reset(): void {
    this.spent = 0;
  }

  spend(bytes: number): void {
    if (bytes < 0) throw new Damage('a length is negative');
    this.spent += bytes;
    checkSize('A record', this.spent, this.options);
  }
}
