import { textOf } from '../../../columns/typed-text.js';
import { FileError } from '../../../errors.js';
import type { Cell } from './cells.js';
import type { SheetRow } from './sheet.js';

/** The header is judged on exactly this many rows, so that it does not depend on how the file arrives in chunks. */
export const HEAD_ROWS = 20;

const cellText = ({ kind, value }: Cell) => textOf({ kind }, value).trim();
const isAllText = ({ cells }: SheetRow) => [...cells.values()].every(({ kind }) => kind === 'string');

/** The first row that is more than half as wide as the widest. */
function firstWideRow(head: SheetRow[]): number {
  const width = Math.max(...head.map(({ cells }) => cells.size));
  return head.findIndex(({ cells }) => 2 * cells.size > width);
}

/** Takes the rows of a title off `head`, and returns their text. */
export function takeTitle(head: SheetRow[]): string | undefined {
  const count = firstWideRow(head.slice(0, HEAD_ROWS));
  if (count === 0) return undefined;
  const header = head[count];
  const title = head.splice(0, count);
  if (!isAllText(header) || title.some(({ cells }) => cells.size > 1)) {
    throw new FileError(
      `Row ${title[0].number} is too short to be its header, which may be row ${header.number}. Say where the table starts with dataAddress, such as A${header.number}.`,
    );
  }
  return title.flatMap(({ cells }) => [...cells.values()].map(cellText)).join(' ');
}

export function seemsToHaveHeader(head: SheetRow[]): boolean {
  return isAllText(head[firstWideRow(head.slice(0, HEAD_ROWS))]);
}

/** By position. A repeated name gets its position, as in CSV. */
export function namesOf({ cells }: SheetRow): Map<number, string> {
  const names = new Map<number, string>();
  const taken = new Set<string>();
  for (const [index, cell] of cells) {
    let name = cellText(cell);
    if (name === '') continue;
    while (taken.has(name)) name += `_${index}`;
    taken.add(name);
    names.set(index, name);
  }
  return names;
}
