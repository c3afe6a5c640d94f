import { withDuckDb } from '../../sql/duckdb.js';
import { nodesIn } from './carry.js';
import { SPARK_AGGREGATES } from './spark/translate.js';

/** What is read of DuckDB's syntax tree. */
interface Node {
  type?: string;
  class?: string;
  table_name?: string;
  function_name?: string;
  setop_type?: string;
  setop_all?: boolean;
  join_type?: string;
  left?: Node;
  right?: Node;
  sample?: unknown;
  modifiers?: Node[];
  group_expressions?: Node[];
  aggregate_handling?: string;
  cte_map?: { map: { key: string; value: unknown }[] };
}

let aggregates: Promise<Set<string>> | undefined;

/** The names of DuckDB's aggregate functions, with the macros that stand for one. They are slow to list. */
export function aggregateNames(): Promise<Set<string>> {
  aggregates ??= withDuckDb(async (connection) => {
    const sql =
      "select function_name, macro_definition from duckdb_functions() where function_type in ('aggregate', 'macro')";
    const rows = (await connection.runAndReadAll(sql)).getRows();
    const names = new Set(rows.flatMap(([name, definition]) => (definition === null ? String(name) : [])));
    for (const name of SPARK_AGGREGATES) names.add(name);
    const callsOne = (text: string) =>
      !/\bselect\b/i.test(text) && text.match(/\w+(?=\()/g)?.some((it) => names.has(it));
    // Some macros call others.
    for (const _ of [1, 2])
      for (const [name, definition] of rows) if (callsOne(String(definition))) names.add(String(name));
    return names;
  });
  return aggregates;
}

/**
 * Whether each row of a query's result depends on one row of `batch` alone. Only then does it give the same rows however
 * the files are divided among batches, and only then can one file's rows be replaced.
 */
export async function isRowWise(query: unknown): Promise<boolean> {
  const names = await aggregateNames();
  const tables = new Set(['batch']);
  const reads = (tree: unknown) =>
    [...nodesIn<Node>(tree, true)].some((it) => tables.has(it.table_name?.toLowerCase() ?? ''));
  const nodes = [...nodesIn<Node>(query, true)];
  for (const { key, value } of nodes.flatMap((it) => it.cte_map?.map ?? []))
    if (reads(value)) tables.add(key.toLowerCase());
  const combinesRows = (node: Node): boolean => {
    const { type, left, right, join_type: join = '' } = node;
    if (node.class === 'SUBQUERY' || type === 'PIVOT' || type === 'RECURSIVE_CTE_NODE' || node.sample)
      return reads(node);
    if (type === 'JOIN') {
      const [isLeft, isRight] = [reads(left), reads(right)];
      return (isLeft && (isRight || /RIGHT|FULL|OUTER/.test(join))) || (isRight && !/INNER|RIGHT/.test(join));
    }
    // A constant's `type` is an object.
    if (!String(type).endsWith('_NODE') || !reads(node)) return false;
    if (node.modifiers?.some((it) => it.type !== 'ORDER_MODIFIER')) return true;
    if (type === 'SET_OPERATION_NODE')
      return !(node.setop_all && node.setop_type?.startsWith('UNION') && reads(left) && reads(right));
    if (node.group_expressions?.length || node.aggregate_handling === 'FORCE_AGGREGATES') return true;
    const { cte_map, ...clauses } = node;
    return [...nodesIn<Node>(clauses, false)].some((it) => it.class === 'WINDOW' || names.has(it.function_name ?? ''));
  };
  return !nodes.some(combinesRows);
}
