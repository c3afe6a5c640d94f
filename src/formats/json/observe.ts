import { observeScanned } from '../../columns/numbers.js';
import { elementOf, type Findings, Seen, type Shape } from '../../schema/shape.js';
import { type JsonScanner, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from './scanner.js';

/** Adds the valid JSON value at `start` to the evidence, and returns its end. */
export function observeJson(
  scanner: JsonScanner,
  start: number,
  shape: Shape,
  findings: Findings,
  observeContent: (shape: Shape) => void,
): number {
  const first = scanner.input.buffer[start];
  if (first === OPEN_OBJECT || first === OPEN_ARRAY) {
    shape.seen |= first === OPEN_OBJECT ? Seen.object : Seen.array;
    return scanner.forEach(start, (at, key) =>
      observeJson(
        scanner,
        at,
        key === undefined ? elementOf(shape) : findings.field(shape, key),
        findings,
        observeContent,
      ),
    );
  }
  if (first === QUOTE) {
    const end = scanner.skipString(start);
    if (!scanner.content(start, end)) shape.seen |= Seen.string;
    else observeContent(shape);
    return end;
  }
  const end = scanner.skipNumber(start);
  if (end >= 0) {
    observeScanned(shape, scanner.input.buffer, end);
    return end;
  }
  const word = scanner.wordAt(start) ?? 'null';
  if (word !== 'null') shape.seen |= word === 'true' || word === 'false' ? Seen.boolean : Seen.floating;
  return start + word.length;
}
