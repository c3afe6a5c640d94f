import { Bytes } from '../../columns/bytes.js';
import type { Rows, Target } from '../../columns/rows.js';
import { kernel } from '../kernel/module.js';
import { Runs } from '../kernel/runs.js';
import type { ReadingOptions } from '../options.js';
import type { TextWindow } from '../text-window.js';
import type { Dialect } from './scanner.js';

/**
 * Sets the kernel up for a file's rows, until the thread is next given up. The result moves the window past a run that
 * starts before `pause`, or returns false. Undefined for options that the kernel does not know.
 */
export function csvRuns(
  window: TextWindow,
  rows: Rows,
  { sep, quote, escape: escapeByte, escapeOfEscape, comment, lineSep, multiLine }: Dialect,
  targets: Target[],
  header: Buffer[],
  options: ReadingOptions,
): ((pause: number) => boolean) | undefined {
  const { MAX_CELLS, MAX_NULL_BYTES, setDialect, bindCell, markName, readCsv } = kernel();
  const nullValue = Bytes.of(options.nullValue ?? '');
  const isKnown =
    Buffer.byteLength(sep) === 1 &&
    !lineSep &&
    !options.emptyValue &&
    options.maxCharsPerColumn < 0 &&
    nullValue.length <= MAX_NULL_BYTES.value &&
    targets.length <= Math.min(MAX_CELLS.value, options.maxColumns);
  const runs = Runs.for(rows, options);
  const slots = isKnown ? runs.slots : undefined;
  if (!slots) return undefined;

  const trims = options.ignoreLeadingWhiteSpace || options.ignoreTrailingWhiteSpace;
  const nullBytes = options.nullValue === undefined ? -1 : nullValue.length;
  slots.setInput(nullValue, 0, nullValue.length);
  setDialect(
    sep.charCodeAt(0),
    quote,
    escapeByte,
    escapeOfEscape,
    comment,
    trims,
    multiLine && !options.skipFooter,
    nullBytes,
  );
  for (const name of header) markName(name.length, name[0], name[name.length - 1]);
  for (const [index, slot] of slots.addressesOf(targets).entries()) bindCell(index, slot);
  return (pause) => {
    const end = runs.take(window, (root, position) => readCsv(root, pause - position, targets.length));
    if (end >= 0) window.position = end;
    return end >= 0;
  };
}
