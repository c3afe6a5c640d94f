/** Rows and columns count from 0, and both ends are inside. */
export interface Range {
  firstRow?: number;
  lastRow: number;
  firstColumn: number;
  lastColumn: number;
}

export const WHOLE_SHEET: Range = { lastRow: Infinity, firstColumn: 0, lastColumn: Infinity };
const RANGE = /^([A-Z]{1,3})([1-9]\d*)?(?::([A-Z]{1,3})([1-9]\d*)?)?$/;

export function columnIndex(letters: string): number {
  let number = 0;
  for (let at = 0; at < letters.length; at++) number = number * 26 + letters.charCodeAt(at) - 64;
  return number - 1;
}

/** `B3:F90` or `B:F`; or `B3`, for all that is below and to the right of it. */
function parseRange(text: string): Range | undefined {
  const [, left, top, right, bottom] = RANGE.exec(text.replaceAll('$', '').toUpperCase()) ?? [];
  if (!left || (!top && !right)) return undefined;
  const range = {
    firstRow: top ? Number(top) - 1 : undefined,
    lastRow: bottom ? Number(bottom) - 1 : Infinity,
    firstColumn: columnIndex(left),
    lastColumn: right ? columnIndex(right) : Infinity,
  };
  return (range.firstRow ?? 0) <= range.lastRow && range.firstColumn <= range.lastColumn ? range : undefined;
}

/** A bare `Q1` is a sheet if the workbook has one of that name, and otherwise a cell. */
export function parseAddress(
  text: string,
  isSheet = (_name: string) => false,
): { sheet?: string; range: Range } | undefined {
  const bare = isSheet(text) ? undefined : parseRange(text);
  if (bare) return { range: bare };
  const [, quoted, plain, cells] = /^(?:'((?:[^']|'')+)'|([^!:]+))(?:!(.*))?$/.exec(text) ?? [];
  const range = cells === undefined ? WHOLE_SHEET : parseRange(cells);
  const sheet = quoted?.replaceAll("''", "'") ?? plain;
  return sheet && range ? { sheet, range } : undefined;
}
