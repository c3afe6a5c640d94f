import { quoteText } from '../../../sql/duckdb.js';
import { nodesIn } from '../carry.js';
import { AGGREGATE_TWINS, NAMESAKES, PATTERNS, RENAMED, TWINS, type Twin, WIDER } from './functions.js';
import { differencesIn, type Gravity } from './syntax.js';
import { asStrftime } from './time-pattern.js';

// Transforms are in DuckDB's SQL, but people paste Spark's. This gives Spark's functions their twins, and finds what
// both would take with different meanings.

/** What `input_file_name()` becomes. */
export const FILE_NAME_COLUMN = '_input_file_name';

/** Takes `cut` bytes away at `at`, and puts `text` there. */
export interface Edit {
  at: number;
  cut: number;
  text: string;
}

export interface Remark {
  at: number;
  message: string;
}

export interface Translation {
  edits: Edit[];
  /** Statements that define what the edits call. */
  macros: Set<string>;
  faults: Remark[];
  warnings: Remark[];
}

/** What is read of DuckDB's syntax tree. */
interface Node {
  class?: string;
  type?: string;
  function_name?: string;
  children?: Node[];
  query_location?: number;
  value?: { value?: unknown };
}

const macroName = (name: string, count: number) => `spark_${name}_${count}`;

export const SPARK_AGGREGATES = AGGREGATE_TWINS.map((name) => macroName(name, 1));

/** Those of the twins' names that DuckDB has with another number of arguments. */
const DUCKDB_HAS = new Set(['datediff/3', 'date_sub/3']);

const own = <T>(table: Record<string, T>, name: string) => (Object.hasOwn(table, name) ? table[name] : undefined);

/** `tree` is that of `sql`, whose bytes its locations count. */
export function translate(tree: unknown, sql: Buffer): Translation {
  const translator = new Translator(sql);
  const seen = new Set<string>();
  for (const node of nodesIn<Node>(tree, true)) {
    // The parser repeats a node, as for `x between 1 and 2`.
    const key = `${node.class} ${node.query_location}`;
    if (node.class && !seen.has(key)) translator.visit(node);
    seen.add(key);
  }
  return translator.result();
}

class Translator {
  private readonly edits: Edit[] = [];
  private readonly macros = new Set<string>();
  private readonly faults: Remark[] = [];
  private readonly doubts: Remark[] = [];
  /** What is odd enough in DuckDB's SQL to remark on only beside some of Spark's. */
  private readonly lesserDoubts: Remark[] = [];
  /** Something in it that only Spark has. */
  private sign: string | undefined;

  constructor(private readonly sql: Buffer) {}

  visit(node: Node): void {
    const { class: kind, query_location: at = 0, children = [] } = node;
    if (kind === 'FUNCTION' || kind === 'WINDOW') this.call(node, at, children);
    if (node.type === 'ARRAY_EXTRACT' && typeof children[1]?.value?.value === 'number') {
      const doubts = children[1].value.value === 0 ? this.doubts : this.lesserDoubts;
      const message =
        'an array starts at [1] here, and at [0] in Spark. To be sure, write list_extract(array, 1) for its first';
      doubts.push({ at: children[1].query_location ?? at, message });
    }
    if (kind === 'CONSTANT' && String(node.value?.value).includes('\\\\'))
      this.lesserDoubts.push({ at, message: 'two backslashes are two here, and one in Spark. Write one, or chr(92)' });
  }

  /** Beside something that only Spark has, a doubt is most likely a misreading. */
  result(): Translation {
    const { edits, macros, sign } = this;
    const found = differencesIn(this.sql);
    const of = (wanted: Gravity) => found.filter(({ gravity }) => gravity === wanted);
    const doubts = [...this.doubts, ...of('always')];
    if (sign === undefined) return { edits, macros, faults: this.faults, warnings: doubts };
    const beside = ({ at, message }: Remark) => ({
      at,
      message: `${sign} shows that this is Spark's SQL, but ${message}`,
    });
    const faults = [...this.faults, ...[...doubts, ...this.lesserDoubts, ...of('refused')].map(beside)];
    return {
      edits,
      macros,
      faults: faults.sort((a, b) => a.at - b.at),
      warnings: of('warned').slice(0, 1).map(beside),
    };
  }

  private call({ function_name: name = '' }: Node, at: number, children: Node[]): void {
    const [head, spelt, dialect = '', written] =
      /^((?:(spark|duckdb)\.)?(\w+))\s*\(\s*\)?/i.exec(this.textAt(at)) ?? [];
    // An operator, or a call that is chained to a value, which Spark does not have.
    if (!head || written.toLowerCase() !== name) return;
    const rename = (text: string) => this.edits.push({ at, cut: spelt.length, text });
    const args = children.map((_, index) => `a${index}`);
    const define = (twin: Twin | undefined) => {
      const body = twin?.(...args.map((it) => `(${it})`));
      if (body === undefined) return false;
      this.macros.add(`create or replace macro ${macroName(name, args.length)}(${args.join(', ')}) as ${body}`);
      return rename(macroName(name, args.length)) > 0;
    };
    const [namesake, renamed] = [own(NAMESAKES, name), own(RENAMED, name)];
    const differs = namesake && (namesake.counts?.includes(args.length) ?? true);

    if (dialect.toLowerCase() === 'duckdb') rename(name);
    else if (differs && dialect) {
      if (!define(namesake.twin))
        this.faults.push({ at, message: `Spark's ${name} has no exact twin here. It ${namesake.inSpark}` });
    } else if (differs) {
      const theirs = namesake.twin?.(...args) ? `spark.${name}(…) for Spark's, or ` : '';
      const message = `${name} has another meaning here. In Spark it ${namesake.inSpark}. Write ${theirs}duckdb.${name}(…) for DuckDB's`;
      this.doubts.push({ at, message });
    } else if (define(own(WIDER, name))) return;
    else if (name === 'date_add' && args.length === 2 && isWholeNumber(children[1])) define(TWINS.dateadd);
    else if (name === 'input_file_name' && head.endsWith(')')) {
      this.edits.push({ at, cut: head.length, text: FILE_NAME_COLUMN });
      this.sign ??= name;
    } else if (renamed ? rename(renamed) : define(own(TWINS, name))) {
      this.sign ??= name;
      this.checkArguments(name, at, children[1]);
    } else if (own(TWINS, name) && !DUCKDB_HAS.has(`${name}/${args.length}`)) {
      const counts = [0, 1, 2, 3].filter((length) => TWINS[name](...Array.from({ length }, String)));
      this.faults.push({ at, message: `Spark's ${name} has a twin here only with ${counts.join(' or ')} argument(s)` });
    } else if (name === 'from_json' && /^\s*[\w`]+[ <:]/.test(String(children[1]?.value?.value))) {
      this.faults.push({
        at,
        message: `from_json takes its types as JSON here, such as '{"id": "bigint"}', and not as DDL`,
      });
    } else if (dialect) rename(name);
  }

  private checkArguments(name: string, at: number, second: Node | undefined): void {
    const refuse = (message: string) => this.faults.push({ at, message });
    if (name === 'sha2' && ![0, 256].includes(Number(second?.value?.value)))
      refuse('sha2 has a twin only for 256 bits');
    const use = own(PATTERNS, name);
    if (!second || (!use && name !== 'get_json_object')) return;
    // Spark takes either kind of quotes for a string.
    const start = second.query_location ?? 0;
    const [literal] = /^('(?:[^']|'')*'|"[^"]*")(?=\s*\))/.exec(this.textAt(start)) ?? [];
    if (literal === undefined) return void refuse(`the second argument of ${name} must be text in quotes`);
    const given = literal[0] === '"' ? literal.slice(1, -1) : literal.slice(1, -1).replaceAll("''", "'");
    const text = use ? asStrftime(given, use) : given;
    if (typeof text !== 'string')
      refuse(`${text.unknown} in the pattern of ${name} has no exact twin here. Use strftime or strptime`);
    else if (!use && !/^\$[^*]*$/.test(text))
      refuse('get_json_object has a twin only for a path that starts with $ and has no *');
    else this.edits.push({ at: start, cut: Buffer.byteLength(literal), text: quoteText(text) });
  }

  private textAt(at: number): string {
    return at < this.sql.length ? this.sql.toString('utf8', at, at + 500) : '';
  }
}

const isWholeNumber = (node: Node) => node.class === 'CONSTANT' && Number.isInteger(node.value?.value);
