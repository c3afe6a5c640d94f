import type { DuckDBConnection } from '@duckdb/node-api';
import { type Field, findField, storedName } from '../../schema/data-type.js';
import { quoteText } from '../../sql/duckdb.js';
import { sqlType } from '../../sql/projection.js';
import type { LakeFile, LakeTable } from './table.js';

// Finds the files that a query on the view `t` needs, from their bounds and partition values. Whatever is not
// understood here rules nothing out.

/** Of DuckDB's syntax tree. */
interface Node {
  class?: string;
  type?: string;
  alias?: string;
  table_name?: string;
  column_name_alias?: string[];
  column_names?: string[];
  function_name?: string;
  is_operator?: boolean;
  cast_type?: { id: string };
  value?: { type: { id: string; type_info?: { scale?: number } }; value?: unknown };
  children?: Node[];
  select_list?: Node[];
  modifiers?: Node[];
  from_table?: Node;
  where_clause?: Node;
  child?: Node;
  left?: Node;
  right?: Node;
  input?: Node;
  lower?: Node;
  upper?: Node;
  limit?: Node;
}

/** `rows` is set where only their number matters, and then there are no files. */
export interface Needed<File> {
  files: File[];
  rows?: number;
}

const BOUNDS = 'longshore_bounds';
const PLAIN_CLAUSES = /^(type|modifiers|cte_map|select_list|from_table|aggregate_handling)$/;

/** It leaves a transaction open, so that `now()` is the same for the query. */
export async function neededBy<File extends LakeFile>(
  connection: DuckDBConnection,
  table: LakeTable<File>,
  sql: string,
): Promise<Needed<File>> {
  const files = [...table.files.values()];
  const parse = 'select json_serialize_sql($1::varchar, skip_null := true, skip_empty := true)';
  const tree = JSON.parse(String((await connection.runAndReadAll(parse, [sql])).getRows()[0][0]));
  const nodes = nodesIn(tree);
  const uses = nodes.filter(({ type, table_name }) => type === 'BASE_TABLE' && table_name?.toLowerCase() === 't');
  const selects = nodes.filter(({ from_table: from }) => from && uses.includes(from) && isPlainTable(from));
  // A function may read the view by its name, and a common table expression may hide it.
  const isOpaque = (it: Node) => it.type === 'TABLE_FUNCTION' || ('key' in it && /^t$/i.test(String(it.key)));
  if (tree.statements?.length !== 1 || uses.length === 0 || selects.length < uses.length || nodes.some(isOpaque))
    return { files };
  if (selects.length === 1 && isBare(selects[0])) return forBare(table, files, selects[0]);

  const filter = new Filter(table.layout.fields);
  const condition = selects.map((it) => filter.mayHold(it.where_clause, it.from_table?.alias || 't')).join(' or ');
  if (filter.paths.length === 0) return { files };
  await connection.run('begin');
  await addBounds(connection, table, files, filter.paths);
  const found = await connection.runAndReadAll(`select number from ${BOUNDS} where ${condition} order by 1`).then(
    (result) => result.getRows().map(([number]) => files[Number(number)]),
    // The query itself will say what is wrong with it.
    () => connection.run('rollback').then(() => files),
  );
  return { files: found };
}

const nodesIn = (value: unknown): Node[] =>
  value && typeof value === 'object' ? [value, ...Object.values(value).flatMap(nodesIn)] : [];

const isPlainTable = (from: Node) => !from.column_name_alias?.length && !('sample' in from);

const isBare = (select: Node) =>
  Object.keys(select).every((key) => PLAIN_CLAUSES.test(key)) &&
  'aggregate_handling' in select &&
  select.aggregate_handling === 'STANDARD_HANDLING';

/** A count needs no file, and the first rows need only the first files. */
function forBare<File extends LakeFile>(table: LakeTable<File>, files: File[], select: Node): Needed<File> {
  const { select_list: list = [], modifiers = [] } = select;
  const counts = files.map((file) => {
    const { rows = NaN, hidden, obstacle } = table.describe(file);
    return obstacle ? NaN : rows - (hidden?.count ?? 0);
  });
  const rows = counts.reduce((sum, it) => sum + it, 0);
  if (Number.isNaN(rows)) return { files };
  if (modifiers.length === 0 && list.every((it) => it.function_name === 'count_star' && !('filter' in it)))
    return { files: [], rows };
  const [only] = modifiers;
  const limit =
    modifiers.length === 1 && only.type === 'LIMIT_MODIFIER' && !('offset' in only) && only.limit?.value?.value;
  if (typeof limit !== 'number' || nodesIn(list).some((it) => it.class && !/^(STAR|COLUMN_REF)$/.test(it.class)))
    return { files };
  let taken = 0;
  for (let left = limit; left > 0 && taken < files.length; taken++) left -= counts[taken];
  return { files: files.slice(0, taken) };
}

type Side = 'min' | 'max';
const SIDES: Record<string, Side[]> = {
  COMPARE_EQUAL: ['min', 'max'],
  COMPARE_LESSTHAN: ['min'],
  COMPARE_LESSTHANOREQUALTO: ['min'],
  COMPARE_GREATERTHAN: ['max'],
  COMPARE_GREATERTHANOREQUALTO: ['max'],
};

/** Turns a condition on rows into one on the bounds of their files. */
class Filter {
  /** The fields whose bounds it looks at, from the top. */
  readonly paths: Field[][] = [];

  constructor(private readonly fields: Field[]) {}

  mayHold(node: Node | undefined, alias: string): string {
    const { type = '', children = [], left, right, input, lower, upper } = node ?? {};
    const all = (parts: string[], word: string) => `(${parts.join(` ${word} `)})`;
    const within = (column: Node | undefined, sides: Side[], value?: Node) => this.within(column, alias, sides, value);
    if (type === 'CONJUNCTION_AND' || type === 'CONJUNCTION_OR') {
      const parts = children.map((it) => this.mayHold(it, alias));
      return all(parts, type === 'CONJUNCTION_AND' ? 'and' : 'or');
    }
    if (type === 'COMPARE_BETWEEN') return all([within(input, ['max'], lower), within(input, ['min'], upper)], 'and');
    if (type === 'COMPARE_IN') {
      const parts = children.slice(1).map((it) => within(children[0], SIDES.COMPARE_EQUAL, it));
      return all(parts, 'or');
    }
    const sides = SIDES[type];
    if (!sides || node?.class !== 'COMPARISON') return 'true';
    const mirrored = sides.map((it): Side => (it === 'min' ? 'max' : 'min'));
    return all([within(left, sides, right), within(right, mirrored, left)], 'and');
  }

  private within(column: Node | undefined, alias: string, sides: Side[], value: Node | undefined): string {
    const isDay = column?.class === 'CAST' && column.cast_type?.id === 'DATE';
    const path = this.pathOf(isDay ? column.child : column, alias);
    const [kind, constant] = [path?.at(-1)?.type.kind ?? '', value && constantSql(value)];
    if (!path || !constant || !BOUNDED.test(kind) || (isDay && !kind.startsWith('timestamp'))) return 'true';
    // Against anything but text, a string is cast to a type that sorts otherwise.
    if (kind === 'string' && value?.value?.type.id !== 'VARCHAR') return 'true';
    let at = this.paths.findIndex((it) => it.at(-1) === path.at(-1));
    if (at < 0) at = this.paths.push(path) - 1;
    const tests = sides.map(
      (it) => `coalesce(${it}${at}${isDay ? '::date' : ''} ${it === 'min' ? '<=' : '>='} ${constant}, true)`,
    );
    return `(${tests.join(' and ')})`;
  }

  private pathOf(node: Node | undefined, alias: string): Field[] | undefined {
    const names = node?.class === 'COLUMN_REF' ? (node.column_names ?? []) : [];
    const path: Field[] = [];
    for (const name of names.slice(names.length > 1 && names[0].toLowerCase() === alias.toLowerCase() ? 1 : 0)) {
      const parent = path.at(-1)?.type ?? { kind: 'struct', fields: this.fields };
      const field = parent.kind === 'struct' ? findField(parent.fields, name) : undefined;
      if (!field) return undefined;
      path.push(field);
    }
    return path.length > 0 ? path : undefined;
  }
}

/** Writers leave NaN out of a double's bounds, and round those of a decimal. */
const BOUNDED = /^(string|byte|short|integer|long|date|timestamp|timestamp_ntz)$/;
const PURE = /^(to_(years|months|weeks|days|hours|minutes|seconds)|trunc|now)$/;

/** Undefined unless it has one value for the whole query. */
function constantSql(node: Node): string | undefined {
  const { value, function_name: name = '', cast_type: type, column_names: names } = node;
  if (value?.type.id === 'VARCHAR' && typeof value.value === 'string') return quoteText(value.value);
  if (value)
    return /^(INTEGER|BIGINT)$/.test(value.type.id) && Number.isSafeInteger(value.value)
      ? `(${value.value})`
      : undefined;
  if (names) return /^current_(date|timestamp)$/i.test(names.join('.')) ? names[0] : undefined;
  const inner = (node.child ? [node.child] : (node.children ?? [])).map(constantSql);
  if (inner.includes(undefined)) return undefined;
  if (type)
    return /^(DATE|TIMESTAMP( WITH TIME ZONE)?|INTERVAL|INTEGER|BIGINT|DOUBLE)$/.test(type.id)
      ? `${inner[0]}::${type.id}`
      : undefined;
  if (node.class !== 'FUNCTION') return undefined;
  if (node.is_operator) return /^[+-]$/.test(name) && inner.length === 2 ? `(${inner.join(` ${name} `)})` : undefined;
  return PURE.test(name) ? `${name}(${inner})` : undefined;
}

async function addBounds<File extends LakeFile>(
  connection: DuckDBConnection,
  table: LakeTable<File>,
  files: File[],
  paths: Field[][],
): Promise<void> {
  await connection.run(
    `create table ${BOUNDS}_text (number integer${paths.map((_, at) => `, min${at} varchar, max${at} varchar`).join('')})`,
  );
  const appender = await connection.createAppender(`${BOUNDS}_text`);
  for (const [number, file] of files.entries()) {
    const [bounds, { partitionValues = {} }] = [table.boundsOf(file), table.describe(file)];
    appender.appendInteger(number);
    for (const names of paths.map((path) => path.map(storedName))) {
      const key = names.length === 1 && Object.hasOwn(partitionValues ?? {}, names[0]) && partitionValues[names[0]];
      const { min, max } = key ? { min: key, max: key } : bounds(names);
      for (const bound of [min, max]) {
        if (typeof bound === 'string' || Number.isSafeInteger(bound)) appender.appendVarchar(String(bound));
        else appender.appendNull();
      }
    }
    appender.endRow();
  }
  appender.closeSync();
  const columns = paths.map((path, at) => {
    const { type } = path[path.length - 1];
    // Writers cut a string's maximum short, and a time's to the millisecond.
    const rest =
      type.kind === 'string' ? '|| chr(1114111)' : type.kind.startsWith('timestamp') ? '+ interval 1 millisecond' : '';
    return `try_cast(min${at} as ${sqlType(type)}) as min${at}, try_cast(max${at} as ${sqlType(type)}) ${rest} as max${at}`;
  });
  await connection.run(`create view ${BOUNDS} as select number, ${columns} from ${BOUNDS}_text`);
}
