import type { DuckDBConnection } from '@duckdb/node-api';
import { mapConcurrently } from '../../concurrency.js';
import { Unmet } from '../../errors.js';
import type { CarriedName } from '../../loading/parts/carried.js';
import type { Field } from '../../schema/data-type.js';
import { STRING } from '../../schema/data-type.js';
import { claimName } from '../../schema/names.js';
import { quoteName, quoteText } from '../../sql/duckdb.js';
import type { Expectation } from '../spec.js';
import { carrierOf, hiddenFields } from './carrying.js';
import type { Sandbox } from './sandbox.js';
import type { Table } from './stored.js';
import { UserSql } from './user-sql.js';

type Parsed = Omit<Expectation, 'condition'> & { condition: UserSql };

/** No column of a result has a space in its name. */
const UNMET: Field = { name: 'unmet expectations', type: { kind: 'array', element: STRING } };
export const BATCH_COLUMNS: [Field, string][] = [
  [{ name: '_batch_id', type: { kind: 'long' } }, 'batch_id()'],
  [{ name: '_batch_time', type: { kind: 'timestamp' } }, 'batch_time()'],
];

/** A stream's conditions on the rows of the view `result`. */
export class Expectations {
  private constructor(private readonly checks: Parsed[]) {}

  static async parse(connection: DuckDBConnection, expectations: Expectation[]): Promise<Expectations> {
    const parse = async (it: Expectation) => ({
      ...it,
      condition: await UserSql.parse(connection, it.condition, 'condition'),
    });
    return new Expectations(await mapConcurrently(expectations, 1, parse));
  }

  get conditions(): UserSql[] {
    return this.checks.map(({ condition }) => condition);
  }

  /** A count of 0 for each, by its name. */
  noneUnmet(): Record<string, number> {
    return Object.fromEntries(this.checks.map(({ name }) => [name, 0]));
  }

  /** Adds to `unmet`, and sets aside the rows that are to be quarantined. */
  async judge(
    sandbox: Sandbox,
    result: Table,
    carried: CarriedName[],
    unmet: Record<string, number>,
  ): Promise<[passing: Table, quarantined?: Table]> {
    if (this.checks.length === 0) return [result];
    await sandbox.view('result', result.schema, result.files);
    const counts = await this.count(sandbox);
    for (const [index, { name }] of this.checks.entries()) unmet[name] += counts[index];
    const failed = this.checks.filter((_, index) => counts[index] > 0);
    refuseFailures(failed, unmet);
    return failed.some(({ onViolation }) => onViolation === 'quarantine')
      ? this.divide(sandbox, result, carried)
      : [result];
  }

  /** For each expectation, the rows of `result` for which its condition is false or null. */
  count({ connection }: Sandbox): Promise<number[]> {
    return mapConcurrently(this.checks, 1, async ({ condition }) => {
      const sample = await condition.within(['select *, (', ') from result limit 0'], (it) => connection.run(it));
      const type = String(sample.columnTypes().at(-1));
      if (type !== 'BOOLEAN') throw condition.refuse(`it must be true or false, not ${type}`);
      const answer = await condition.overRows(
        ['select count(*) from (select (', ') as met from result) where met is not true'],
        (it) => connection.runAndReadAll(it),
      );
      return Number(answer.value(0, 0));
    });
  }

  /** Each row is judged once, as a condition need not give the same answer twice. */
  private async divide(
    sandbox: Sandbox,
    result: Table,
    carried: CarriedName[],
  ): Promise<[passing: Table, quarantined: Table]> {
    const { schema } = result;
    const names = await mapConcurrently(this.checks, 1, ({ name, condition }) =>
      condition.within(['case when (', `) is true then [] else [${quoteText(name)}] end`], async (it) => it),
    );
    const [column, type] = [quoteName(UNMET.name), UNMET.type];
    const sql = `select *, flatten([${names.join(', ')}]) as ${column} from result`;
    const hidden = hiddenFields(result, carried);
    const all = [...schema, ...hidden];
    const carrier = hidden.length > 0 && (await carrierOf(sandbox, sql, { name: 'result', table: result }, hidden));
    // A condition from which the columns cannot be hidden gets to see them, as the rows must keep them.
    if (!carrier) await sandbox.view('result', all, result.files);
    const judged = await sandbox.write(
      carrier
        ? `select * exclude (${quoteName(carrier.column)}), ${quoteName(carrier.column)}.* from (${carrier.sql})`
        : sql,
      schema,
    );
    await sandbox.view('judged', [...all, UNMET], judged);
    const grave = this.checks
      .filter(({ onViolation }) => onViolation === 'quarantine')
      .map(({ name }) => quoteText(name));
    const isBad = `list_has_any(${column}, [${grave.join(', ')}])`;
    const more: [Field, string][] = [[{ name: '_unmet_expectations', type }, column], ...BATCH_COLUMNS];
    return [
      await extended(sandbox, result, [], `from judged where not ${isBad}`, carried),
      await extended(sandbox, result, more, `from judged where ${isBad}`, carried),
    ];
  }
}

function refuseFailures(failed: Parsed[], unmet: Record<string, number>): void {
  const fatal = failed.find(({ onViolation }) => onViolation === 'fail');
  if (!fatal) return;
  throw new Unmet(
    `${unmet[fatal.name]} row(s) do not meet the expectation ${fatal.name}, so nothing of their batch was written. ` +
      'Repair the source, or change the expectation.',
  );
}

/** Writes rows of `schema` with further columns, each given with its expression. */
export async function extended(
  sandbox: Sandbox,
  table: Table,
  more: [Field, string][],
  from: string,
  carried: CarriedName[],
): Promise<Table> {
  const { schema, link, stamp } = table;
  const taken = new Set(schema.map(({ name }) => name.toLowerCase()));
  const fields = more.map(([{ name, type }]) => ({ name: claimName(name, taken).name, type }));
  const columns = more.map(([, expression], index) => `${expression} as ${quoteName(fields[index].name)}`);
  const all = [...[...schema, ...hiddenFields(table, carried)].map(({ name }) => quoteName(name)), ...columns];
  return {
    schema: [...schema, ...fields],
    link,
    stamp,
    files: await sandbox.write(`select ${all.join(', ')} ${from}`, schema),
  };
}
