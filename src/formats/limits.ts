import { FileError } from '../errors.js';
import type { ReadingOptions } from './options.js';

export function tooDeep({ maxNestingDepth }: Pick<ReadingOptions, 'maxNestingDepth'>): FileError {
  return new FileError(
    `It nests deeper than maxNestingDepth (${maxNestingDepth}). Flatten the data, or raise the limit.`,
  );
}
