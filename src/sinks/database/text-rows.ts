import { Column } from '../../columns/column.js';
import type { Dialect, SqlColumn, TableFacts } from '../../databases/dialect.js';
import { type Leftover, ValueMover } from '../../loading/mending/value-mover.js';
import type { DataType } from '../../schema/data-type.js';
import { type Field, findField, innerTypes, mapFields, sourceName, struct } from '../../schema/data-type.js';
import { ORDER_COLUMN } from '../merge/options.js';

// A table's values as text, and back into columns, for the work that follows the loader's rules.

/** The columns that hold the rows' data. A nested one is JSON, so its type is the one that the stream `known` has. */
export function fieldsOf({ columns }: TableFacts, known: Field[]): Field[] {
  return columns
    .filter(({ name }) => name !== ORDER_COLUMN && !name.startsWith('_longshore_alter_'))
    .map(({ name, type, sql }) => {
      const own = findField(known, name);
      const isNested = own && innerTypes(own.type).length > 0 && /json|text/i.test(sql);
      return { name, type: isNested ? own.type : type, ...(own?.source !== undefined && { source: own.source }) };
    });
}

export const textOf = (column: SqlColumn, dialect: Dialect, table = '') =>
  wholeText(dialect, table + dialect.quote(column.name), column.type);

/** MySQL prints a FLOAT with six digits, and a DOUBLE with all that it needs. */
export function wholeText(dialect: Dialect, expression: string, type: DataType): string {
  return dialect.asText(type.kind === 'float' && dialect.commitsDdl ? `(${expression} * 1e0)` : expression, type);
}

/** `onLeftover` is told of what a field's type cannot hold, such as an infinite date. */
export function columnsOf(
  fields: Field[],
  rows: (string | null)[][],
  onLeftover: (row: number, field: Field, json: string) => void = () => {},
): Column {
  // The JSON has the columns' names, and not those of the files.
  const root = new Column(
    struct(mapFields(fields, (it) => ({ ...it, declared: true, aliases: [sourceName(it), it.name] }))),
  );
  const mover = new ValueMover(true, undefined);
  const put = (column: Column, row: number, text: string): Leftover => {
    if (column.kind === 'string') column.setString(row, text);
    else if (column.kind === 'binary') column.setString(row, Buffer.from(text.replace('\\x', ''), 'hex'));
    else if (column.kind === 'float') column.setDouble(row, Number(text));
    else if (column.kind === 'boolean' && /^[01]$/.test(text)) column.setInt(row, Number(text));
    else return mover.put(column, row, column.children.length > 0 ? text.trim() : JSON.stringify(text));
    return undefined;
  };
  for (const [row, values] of rows.entries()) {
    for (const [at, text] of values.entries()) {
      const left = text === null ? undefined : put(root.children[at], row, text);
      if (left !== undefined) onLeftover(row, fields[at], left);
    }
  }
  return root;
}
