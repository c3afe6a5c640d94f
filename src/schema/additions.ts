import { mergeSchemas } from './compare.js';
import { type DataType, type Field, sourceName, struct } from './data-type.js';
import { formatPath, formatType } from './ddl.js';
import type { Shape } from './shape.js';

export interface Addition {
  column: string;
  type: string;
  /** The first file in which the evidence met it. Null for a column that no file brought, such as a hinted one. */
  file: string | null;
}

/** The columns that `after` adds to `before`, at any depth. */
export function additions(before: Field[], after: Field[], evidence?: Shape): Addition[] {
  const added = new Set(mergeSchemas(before, after).added);
  const found: Addition[] = [];

  function walk(type: DataType, path: string[], shape: Shape | undefined): void {
    const column = formatPath(path);
    if (added.has(column)) found.push({ column, type: formatType(type), file: shape?.firstIn ?? null });
    else if (type.kind === 'array') walk(type.element, [...path, 'element'], shape?.element);
    else if (type.kind === 'map') {
      walk(type.key, [...path, 'key'], shape?.key);
      walk(type.value, [...path, 'value'], shape?.element);
    } else if (type.kind === 'struct') {
      for (const field of type.fields) walk(field.type, [...path, field.name], shape?.fields?.get(sourceName(field)));
    }
  }

  if (added.size > 0) walk(struct(after), [], evidence);
  return found;
}
