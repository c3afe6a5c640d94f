import type { Bytes } from '../columns/bytes.js';

// With no `lineSep`, CR, LF and CRLF all end a line. Both functions return -1 if more input could change the answer.

/** Where the line ends, before its separator. */
export function findLineEnd(
  { buffer, length }: Bytes,
  start: number,
  lineSep: Buffer | undefined,
  ended: boolean,
): number {
  let at = start;
  if (lineSep) at = buffer.subarray(0, length).indexOf(lineSep, start);
  else while (at < length && buffer[at] !== 0x0a && buffer[at] !== 0x0d) at++;
  if (at >= 0 && at < length) return at;
  return ended ? length : -1;
}

/** Where the next line starts, given the end of this one. */
export function afterLineEnd(
  { buffer, length }: Bytes,
  at: number,
  lineSep: Buffer | undefined,
  ended: boolean,
): number {
  if (lineSep) return at >= length && !ended ? -1 : Math.min(length, at + lineSep.length);
  // A carriage return at the very end may be half of a CRLF.
  if (!ended && at + (buffer[at] === 0x0d ? 1 : 0) >= length) return -1;
  return Math.min(length, at + (buffer[at] === 0x0d && buffer[at + 1] === 0x0a ? 2 : 1));
}
