import { FileError } from '../errors.js';
import type { ReadingOptions } from './options.js';

export function tooDeep({ maxNestingDepth }: Pick<ReadingOptions, 'maxNestingDepth'>): FileError {
  return new FileError(
    `It nests deeper than maxNestingDepth (${maxNestingDepth}). Flatten the data, or raise the limit.`,
  );
}

/** In one XML row or one JSON map. Each is held as an object until the record ends, which its size would not bound. */
export const MAX_MEMBERS = 1_000_000;

export function tooManyMembers(what: string, advice: string): FileError {
  return new FileError(`One record has more than ${MAX_MEMBERS} ${what}, which is the limit. ${advice}`);
}
