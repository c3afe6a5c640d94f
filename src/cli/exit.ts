import { ConfigError, messageOf } from '../errors.js';
import { printable } from './text.js';

export const Exit = { done: 0, failure: 1, usage: 2, filesFailed: 3 } as const;

export function exitStatusOf(error: unknown): number {
  return error instanceof ConfigError ? Exit.usage : Exit.failure;
}

/** Prints an error that ends the command, and returns the exit status. */
export function reportFatal(error: unknown): number {
  process.stderr.write(`error: ${messageOf(error).split('\n').map(printable).join('\n')}\n`);
  return exitStatusOf(error);
}
