import type { Column } from '../columns/column.js';
import { copyIn, kernel, withKernel } from './kernel.js';
import { variantParts } from './variant.js';

/** Calls `visit` for each leaf below the first `length` rows of these top-level columns, in the file's order. */
export function forEachLeaf(columns: Column[], length: number, visit: (column: Column, levels: number) => void): void {
  const descend = (column: Column, outer: number, isRequired = false): void => {
    const { rowsOf, withoutNulls, elementsOf } = kernel();
    const rows = rowsOf(outer);
    column.padTo(rows);
    const levels = isRequired ? outer : withoutNulls(outer, copyIn(column.validity, (rows + 7) >> 3));
    if (column.kind === 'struct') for (const child of column.children) descend(child, levels);
    else if (column.kind === 'variant') for (const part of variantParts(column, rows)) visit(part, levels);
    else if (column.children.length === 0) visit(column, levels);
    else {
      const elements = elementsOf(levels, copyIn(column.words, 4 * (rows + 1)));
      for (const [index, child] of column.children.entries())
        descend(child, elements, column.kind === 'map' && index === 0);
    }
  };
  for (const column of columns) withKernel(() => descend(column, kernel().topLevels(length)));
}
