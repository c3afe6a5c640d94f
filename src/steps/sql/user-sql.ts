import type { DuckDBConnection } from '@duckdb/node-api';
import { ConfigError, messageOf, RowFault } from '../../errors.js';
import type { Sql } from '../../sinks/output.js';
import type { QueryNode } from './lineage.js';
import { type Edit, type Remark, translate } from './spark/translate.js';

const VARIABLES = ['batch_id', 'batch_time'];
/** Kinds of DuckDB's errors: about the SQL itself, and about the machine. Any other may quote a value. */
const OF_SQL = /^(Parser|Binder|Catalog|Not implemented|Permission)$/;
const OF_MACHINE = /^(IO|Out of Memory|INTERRUPT)$/i;

/** The little that is read of DuckDB's syntax tree. Locations count bytes. */
interface Node {
  class?: string;
  type?: string;
  alias?: string;
  column_names?: string[];
  query_location?: number;
}

interface Parsed {
  error: boolean;
  error_type?: string;
  error_message?: string;
  /** In characters. */
  position?: string;
  statements?: { node: QueryNode & { modifiers: Node[] } }[];
}

/** What a piece of SQL is put between, to be one statement. The line break ends a comment. */
type Frame = [before: string, after: string];

/** A user's query or condition. Errors in the statements that are built around it point into the user's own text. */
export class UserSql {
  private constructor(
    private readonly place: string,
    private readonly bytes: Buffer,
    /** By position: what turns each variable into a call of its macro, and each of Spark's functions into its twin. */
    private readonly edits: Edit[],
    private readonly macros: Set<string>,
    readonly tree: QueryNode & { modifiers: Node[] },
    /** Of what Spark would read otherwise. */
    readonly warnings: string[],
  ) {}

  /** Refuses all but one SELECT statement, or one condition. */
  static async parse(
    connection: DuckDBConnection,
    { text, place }: Sql,
    kind: 'query' | 'condition',
  ): Promise<UserSql> {
    const own = text.trimEnd().replace(/;$/, '');
    const bytes = Buffer.from(own);
    const before = kind === 'query' ? '' : 'select 1 where ';
    const treeOf = async (sql: string) => {
      const answer = await connection.runAndReadAll('select json_serialize_sql($1::varchar)', [before + sql]);
      const parsed: Parsed = JSON.parse(String(answer.value(0, 0)));
      if (parsed.error_type === 'parser') {
        const characters = Number(parsed.position) - before.length;
        const at = characters >= 0 ? Buffer.byteLength([...own].slice(0, characters).join('')) : undefined;
        const advice = own.includes('`')
          ? ' A name goes in "double quotes" here, not in backticks.'
          : / at or near "[,)a-z]/i.test(parsed.error_message ?? '')
            ? ' If a column has the name of a keyword, such as at, end or order, put it in "double quotes".'
            : '';
        throw new ConfigError(`${place}: ${positionIn(bytes, at)}${parsed.error_message}.${advice}`);
      }
      if (parsed.statements?.length !== 1)
        throw new ConfigError(`${place}: it must be one ${kind === 'query' ? 'SELECT statement' : kind}.`);
      return parsed.statements[0].node;
    };
    const written = await treeOf(own);
    const spark = translate(written, Buffer.from(before + own));
    const said = ({ at, message }: Remark) => `${place}: ${positionIn(bytes, at - before.length)}${message}.`;
    if (spark.faults.length > 0) throw new ConfigError(spark.faults.map(said).join('\n'));
    const twins = spark.edits.map((it) => ({ ...it, at: it.at - before.length })).sort(byPosition);
    const calls = [...variablesIn(written, false)].map(({ name, location, isUnnamed }) => {
      const start = location - before.length;
      const isQuoted = bytes.toString('latin1', start, start + 1) === '"';
      return { at: start + name.length + (isQuoted ? 2 : 0), cut: 0, text: isUnnamed ? `() as ${name}` : '()' };
    });
    // The parser repeats a node, as for `x between 1 and 2`.
    const edits = [...twins, ...new Map(calls.map((it) => [it.at, it])).values()].sort(byPosition);
    const tree = twins.length > 0 ? await treeOf(edited(bytes, twins)) : written;
    return new UserSql(place, bytes, edits, spark.macros, tree, spark.warnings.map(said));
  }

  get isOrdered(): boolean {
    return this.tree.modifiers.some(({ type }) => type === 'ORDER_MODIFIER');
  }

  /** Gives a database the functions that this calls. */
  async prepare(connection: DuckDBConnection): Promise<void> {
    for (const macro of this.macros) await connection.run(macro);
  }

  /** Hands `run` the statement that `frame` makes of this. It must read no rows. */
  within<T>(frame: Frame, run: (statement: string) => Promise<T>): Promise<T> {
    return this.attempt(frame, run, false);
  }

  /**
   * As `within`, for a statement that reads rows. Its errors leave out DuckDB's words, which quote values. They name no
   * position if `rewritten` takes the place of the user's text.
   */
  overRows<T>(frame: Frame, run: (statement: string) => Promise<T>, rewritten?: string): Promise<T> {
    if (rewritten === undefined) return this.attempt(frame, run, true);
    return run(frame.join(rewritten)).catch((error) => Promise.reject(this.explain(error, Infinity, true)));
  }

  private async attempt<T>(
    [before, after]: Frame,
    run: (statement: string) => Promise<T>,
    readsRows: boolean,
  ): Promise<T> {
    try {
      return await run(`${before}${edited(this.bytes, this.edits)}\n${after}`);
    } catch (error) {
      throw this.explain(error, Buffer.byteLength(before), readsRows);
    }
  }

  refuse(why: string): ConfigError {
    return new ConfigError(`${this.place}: ${why}.`);
  }

  private explain(error: unknown, offset: number, readsRows: boolean): Error {
    const { type, message, position, subtype } = faultOf(error);
    let at = position - offset;
    for (const edit of this.edits)
      if (at > edit.at) at = Math.max(edit.at, at + edit.cut - Buffer.byteLength(edit.text));
    const isOwn = at >= 0 && at <= this.bytes.length && type !== 'Parser';
    const where = `${this.place}: ${positionIn(this.bytes, isOwn ? at : undefined)}`;
    const said = where + message;
    if (OF_MACHINE.test(type)) return new Error(said);
    if (readsRows || !OF_SQL.test(type)) {
      const cause =
        type === 'Conversion' ? 'a value cannot be cast' : `a value makes the SQL fail (${type || 'unknown'} error)`;
      return new RowFault(`${where}${cause}.`, 'Allow for such values, as with try() or try_cast().');
    }
    if (type === 'Permission')
      return new ConfigError(`${said} SQL here reads only the table batch, and the stream's lookups.`);
    if (subtype === 'COLUMN_NOT_FOUND')
      return new ConfigError(`${said} If no file has brought the column yet, declare it in schemaHints.`);
    return new ConfigError(said);
  }
}

/** DuckDB's errors, which are JSON here, as one sentence. */
export function faultOf(error: unknown): { type: string; message: string; position: number; subtype?: string } {
  const text = messageOf(error);
  const start = text.indexOf('{"exception_type"');
  const fault = start < 0 ? { exception_message: text } : JSON.parse(text.slice(start));
  const message = String(fault.exception_message)
    .trim()
    .replace(/\s*\n\s*/g, ' ')
    .slice(0, 1000);
  return {
    type: fault.exception_type ?? '',
    message: message.replace(/(?<![.?!])$/, '.'),
    position: Number(fault.position),
    subtype: fault.error_subtype,
  };
}

const byPosition = (a: Edit, b: Edit) => a.at - b.at;

function edited(bytes: Buffer, edits: Edit[]): string {
  const after = (edit: Edit | undefined) => (edit ? edit.at + edit.cut : 0);
  const pieces = edits.map(({ at, text }, index) => bytes.toString('utf8', after(edits[index - 1]), at) + text);
  return pieces.join('') + bytes.toString('utf8', after(edits.at(-1)));
}

function positionIn(bytes: Buffer, at: number | undefined): string {
  if (at === undefined) return '';
  const lines = bytes.toString('utf8', 0, at).split('\n');
  return `line ${lines.length}, column ${[...lines[lines.length - 1]].length + 1}: `;
}

/** `isItem` if the value is an entry of a select list. */
function* variablesIn(
  value: unknown,
  isItem: boolean,
): Iterable<{ name: string; location: number; isUnnamed: boolean }> {
  if (Array.isArray(value)) {
    for (const item of value) yield* variablesIn(item, isItem);
  } else if (typeof value === 'object' && value !== null) {
    const { column_names: names = [], query_location: location = 0, alias, class: kind }: Node = value;
    const name = kind === 'COLUMN_REF' && names.length === 1 ? names[0].toLowerCase() : '';
    if (VARIABLES.includes(name)) yield { name, location, isUnnamed: isItem && !alias };
    for (const [key, inner] of Object.entries(value)) yield* variablesIn(inner, key === 'select_list');
  }
}
