import { Bytes } from '../../columns/bytes.js';
import type { Column } from '../../columns/column.js';
import { hasValue } from '../../columns/column-text.js';
import type { Rows } from '../../columns/rows.js';
import { putText } from '../../columns/values.js';
import { FileError, Refusal } from '../../errors.js';
import { sourceName } from '../../schema/data-type.js';
import { jsonWriter } from '../parts/json-text.js';
import { addRescued, childNamed } from '../parts/unfit-keys.js';
import { compile, converted, type Term, termOf, textFor } from './evaluate.js';
import type { TableRule } from './expression.js';

const scratch = new Bytes();

/** A rule for the rows of `root`, with the column that it fills. Refuses one that cannot be evaluated exactly. */
export function compileRule({ kind, name, expression }: TableRule, root: Column): { term: Term; column?: Column } {
  const term = compile(expression, root, Date.now());
  if (kind === 'check') return { term };
  const column = childNamed(root, name);
  if (!column || column.children.length > 0 || /^(binary|variant)$/.test(column.kind))
    throw new Refusal('its column is of no simple type');
  return { term: converted(term, column.type), column };
}

/** Gives rows a table's defaults and generated columns, and fails a file that breaks one of its constraints. */
export class Enforcer {
  private readonly generated: { term: Term; column: Column }[] = [];
  private readonly checks: { term: Term; name: string }[] = [];

  constructor(
    private readonly rows: Rows,
    rules: TableRule[],
    private readonly isSpared?: (row: number) => boolean,
  ) {
    const defaults: typeof this.generated = [];
    for (const rule of rules) {
      const { term, column } = compileRule(rule, rows.root);
      if (column) (rule.kind === 'default' ? defaults : this.generated).push({ term, column });
      else this.checks.push({ term, name: rule.name });
    }
    if (defaults.length === 0) return;
    // A default is for a record that lacks the field. A null stays a null.
    rows.beforeEnd = () => {
      for (const { term, column } of defaults)
        if (column.length <= rows.length && !rows.named.includes(column)) store(column, rows.length, term);
    };
  }

  /** For the rows from `start` on. */
  apply(start: number): void {
    const { rows } = this;
    const unfit = new Map<number, [key: string, json: string][]>();
    for (const { term, column } of this.generated) {
      const [given, json] = [termOf(column), jsonWriter(column)];
      const key = column.field ? sourceName(column.field) : '';
      for (let row = start; row < Math.min(rows.length, column.length); row++) {
        if (!hasValue(column, row) || Object.is(given.at(row), term.at(row))) continue;
        unfit.set(row, [...(unfit.get(row) ?? []), [key, json(row)]]);
        rows.tally.rescues.merge([{ column: key, reason: 'typeMismatch', count: 1 }]);
        rows.tally.warnings.add(`The table generates ${key}, so a value of the file's that differs is rescued.`);
      }
      column.truncate(start);
      for (let row = start; row < rows.length; row++) store(column, row, term);
    }
    if (unfit.size > 0) addRescued(rows, start, unfit);
    for (const { term, name } of this.checks) {
      for (let row = start; row < rows.length; row++) {
        if (this.isSpared?.(row) || term.at(row) === true) continue;
        throw new FileError(
          `A record does not meet the table's constraint ${name}. Repair the file, or drop the constraint and use --retry-failed.`,
        );
      }
    }
  }
}

function store(column: Column, row: number, term: Term): void {
  const value = term.at(row);
  if (value === null) return;
  const { length } = scratch.set(textFor(column.type, value));
  if (!putText(column, row, scratch, 0, length))
    throw new FileError(
      `What the table computes for its column ${column.field?.name} does not fit it. Repair the file.`,
    );
}
