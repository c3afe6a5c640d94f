import type { Column, CopiedColumn } from '../../../columns/column.js';
import type { Rows } from '../../../columns/rows.js';
import { MAX_SECONDS } from '../../../columns/times.js';
import type { Bounds } from '../../../parquet/bounds.js';
import { type Checked, checkChunk, type LeafForm, mayBeChecked } from './check-chunk.js';
import { firstSecondOf, isStoredAs } from './copy.js';
import type { Footer, RowGroup } from './footer.js';
import type { Leaf } from './leaves.js';
import type { Node } from './schema.js';

// Decoding a column only to encode it again is most of a load's time, so one that the table would store just as the file
// does is checked and copied.

const [OPTIONAL, REPEATED] = [1, 2];
const DAY = 86_400;

interface PlannedLeaf extends LeafForm {
  leaf: Leaf;
  /** Which chunk of a row group. */
  at: number;
  /** How many levels it shares with the leaf before it. */
  shared: number;
}

/** A top-level field of the file that has the very form of its column. The leaves are in the column's order. */
export interface CopyPlan {
  /** Among the file's fields. */
  index: number;
  column: Column;
  leaves: PlannedLeaf[];
}

export function planCopies(rows: Rows, nodes: Node[], footer: Footer): CopyPlan[] {
  if (rows.copyLimit === 0 || rows.whole) return [];
  const repetitions = repetitionsOf(footer);
  const targets = nodes.map(({ name }) => rows.target(rows.root, name));
  const free = new Set(rows.dataColumns);
  const seen = new Set();
  const repeated = new Set(targets.filter((it) => seen.has(it) || !seen.add(it)));
  return nodes.flatMap((node, index) => {
    const column = targets[index];
    if (typeof column !== 'object' || !free.has(column) || repeated.has(column)) return [];
    const leaves: PlannedLeaf[] = [];
    let shared = 0;
    const visit = ({ leaf, at, type, children }: Node, into: Column, path: number[]): boolean => {
      if (into.field?.required || 'required' in into.type) return false;
      if (leaf) {
        if (at === undefined || !isStoredAs(into, leaf) || repetitions[at] !== path.join()) return false;
        leaves.push({
          leaf,
          at,
          shared,
          type: into.type,
          fullLevel: path.length,
          listLevel: path.indexOf(REPEATED) + 1,
        });
        return true;
      }
      if (into.kind !== type.kind || children.length !== into.children.length) return false;
      if (into.kind === 'array')
        return !path.includes(REPEATED) && visit(children[0], into.children[0], [...path, REPEATED, OPTIONAL]);
      if (into.kind !== 'struct') return false;
      const byColumn = new Map(children.map((it) => [rows.target(into, it.name), it]));
      return into.children.every((child, place) => {
        if (place > 0) shared = path.length;
        const own = byColumn.get(child);
        return own !== undefined && visit(own, child, [...path, OPTIONAL]);
      });
    };
    return visit(node, column, [OPTIONAL]) && leaves.length > 0 ? { index, column, leaves } : [];
  });
}

/** For each leaf, the repetition of every element down to it. */
function repetitionsOf({ elements, leaves }: Footer): string[] {
  const found: string[] = [];
  let next = 0;
  const visit = (parents: (number | undefined)[]) => {
    const element = elements[next++];
    const path = [...parents, element.number(3)];
    if (element === leaves[found.length]) found.push(path.join());
    for (let child = element.number(5) ?? 0; child > 0; child--) visit(path);
  };
  while (next < elements.length) visit([]);
  return found;
}

export const mayBeCopied = ({ leaves }: CopyPlan, { chunks }: RowGroup) =>
  leaves.every(({ type, at }) => mayBeChecked(type, chunks[at].codec));

/** `bytes` start at `origin` in the file. Undefined if the column has to be decoded, which also gives the verdict on any damage. */
export function checkedCopy(plan: CopyPlan, group: RowGroup, bytes: Buffer, origin: number): CopiedColumn | undefined {
  const leaves: Checked[] = [];
  for (const planned of plan.leaves) {
    const { start, length, codec } = group.chunks[planned.at];
    const checked = checkChunk(bytes.subarray(start - origin, start - origin + length), codec, planned, group.rows);
    if (!checked || !isInRange(planned, checked.bounds) || !agrees(planned, checked, leaves.at(-1))) return undefined;
    leaves.push(checked);
  }
  return { rows: group.rows, leaves };
}

function agrees({ shared, listLevel }: PlannedLeaf, { digests }: Checked, before: Checked | undefined): boolean {
  if (!before) return true;
  if (listLevel > 0 && listLevel <= shared && digests.at(-1) !== before.digests.at(-1)) return false;
  return digests.slice(0, shared).every((digest, level) => digest === before.digests[level]);
}

function isInRange({ type: { kind }, leaf }: PlannedLeaf, bounds: Bounds): boolean {
  const isWithin = (least: number, end: number) =>
    [bounds.get('min'), bounds.get('max')].every((it) => it === undefined || (Number(it) >= least && Number(it) < end));
  if (kind === 'byte') return isWithin(-(2 ** 7), 2 ** 7);
  if (kind === 'short') return isWithin(-(2 ** 15), 2 ** 15);
  if (kind === 'date') return isWithin(firstSecondOf(leaf) / DAY, MAX_SECONDS / DAY);
  return !kind.startsWith('timestamp') || isWithin((firstSecondOf(leaf) + 1) * 1e6, MAX_SECONDS * 1e6);
}
