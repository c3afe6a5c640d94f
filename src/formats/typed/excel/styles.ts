import type { ReadingOptions } from '../../options.js';
import type { ZipMember } from '../../zip.js';
import { readPart } from './xml.js';

/** What a number stands for. Excel stores them all alike, and only the cell's format tells. */
export type Meaning = 'number' | 'fraction' | 'date' | 'timestamp' | 'time';

/** The formats that have a number but no code in the file. From 27 to 36 and 50 to 58 are East Asian. */
const BUILT_IN: [Meaning, first: number, last: number][] = [
  ['fraction', 2, 2],
  ['fraction', 4, 4],
  ['fraction', 7, 13],
  ['date', 14, 17],
  ['time', 18, 21],
  ['timestamp', 22, 22],
  ['time', 32, 33],
  ['date', 27, 36],
  ['fraction', 39, 40],
  ['fraction', 43, 44],
  ['time', 45, 47],
  ['date', 50, 58],
];
/** Excel allows no more. */
const MAX_CODE_LENGTH = 255;

function meaningOfCode(code: string): Meaning {
  // Literal text, padding, colours and locales say nothing about the value; `[h]` is elapsed time.
  const symbols = code.slice(0, MAX_CODE_LENGTH).replace(/"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general/gi, '');
  const hasTime = /[hs]|\[m/i.test(symbols);
  if (/[yd]/i.test(symbols)) return hasTime ? 'timestamp' : 'date';
  if (hasTime) return 'time';
  if (/m/i.test(symbols)) return 'date';
  return /\.[0#?]|%/.test(symbols) ? 'fraction' : 'number';
}

/** By the index that a cell's `s` attribute gives. */
export async function readStyles(part: ZipMember, options: ReadingOptions): Promise<Meaning[]> {
  const custom = new Map<number, Meaning>();
  const formats: number[] = [];
  await readPart(
    part,
    {
      open(name, { numFmtId = '0', formatCode = '' }, parent) {
        if (name === 'numFmt' && parent === 'numFmts') custom.set(Number(numFmtId), meaningOfCode(formatCode));
        if (name === 'xf' && parent === 'cellXfs') formats.push(Number(numFmtId));
      },
    },
    options,
  );
  return formats.map(
    (id) => custom.get(id) ?? BUILT_IN.find(([, first, last]) => id >= first && id <= last)?.[0] ?? 'number',
  );
}
