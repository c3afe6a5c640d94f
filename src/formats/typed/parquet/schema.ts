import type { Data, Field } from 'apache-arrow';
import type { FileType, Value } from '../../../columns/file-type.js';
import { Damage } from '../damage.js';
import { arrow } from './arrow.js';
import type { Leaf } from './leaves.js';

/** A field of the file, at any depth. A map has one child, the struct of its entries, as in Arrow. */
export interface Node {
  name: string;
  type: FileType;
  children: Node[];
  leaf?: Leaf;
  /** Of a leaf that is one chunk of each row group: which. */
  at?: number;
}

/** Joins the nesting that the library worked out, with its rules for old lists and maps, to our reading of the leaves. */
export function nodesOf(fields: Field[], leaves: Leaf[]): Node[] {
  let used = 0;
  function nodeOf({ name, type }: Field): Node {
    const children: Node[] = (type.children ?? []).map(nodeOf);
    if (arrow.DataType.isStruct(type)) return { name, children, type: { kind: 'struct', fields: children } };
    if (arrow.DataType.isList(type)) return { name, children, type: { kind: 'array', element: children[0].type } };
    if (arrow.DataType.isMap(type)) {
      const [key, value] = children[0].children;
      return { name, children, type: { kind: 'map', key: key.type, value: value.type } };
    }
    const leaf: Leaf | undefined = leaves[used++];
    return { name, children, leaf, at: used - 1, type: leaf?.type ?? { kind: 'void' } };
  }
  const nodes = fields.map(nodeOf);
  if (used !== leaves.length) throw new Damage('its schema has a list or a map of no known form');
  return nodes;
}

export const leavesIn = (nodes: Node[]): Node[] =>
  nodes.flatMap((it) => (it.children.length > 0 ? leavesIn(it.children) : it));

export function isNull({ nullBitmap }: Data, index: number): boolean {
  return nullBitmap?.length > 0 && (nullBitmap[index >> 3] & (1 << (index & 7))) === 0;
}

export function valueAt(node: Node, data: Data, index: number): Value {
  if (isNull(data, index)) return null;
  if (node.leaf) return node.leaf.get(data, index);
  if (node.type.kind === 'struct') return node.children.map((child, at) => valueAt(child, data.children[at], index));
  const items: Value[] = [];
  for (let at = data.valueOffsets[index]; at < data.valueOffsets[index + 1]; at++) {
    items.push(valueAt(node.children[0], data.children[0], at));
  }
  return items;
}
