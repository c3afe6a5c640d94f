import type { Data } from 'apache-arrow';
import { Bytes } from '../../../columns/bytes.js';
import type { Column } from '../../../columns/column.js';
import type { Rows } from '../../../columns/rows.js';
import { VariantBuilder } from '../../../columns/variant/builder.js';
import { Basic, Primitive } from '../../../columns/variant/encoding.js';
import { addEncoded, addKey, addTyped, fitsVariant } from '../../../columns/variant/from-typed.js';
import { unsound, VariantReader } from '../../../columns/variant/reader.js';
import { isNull, type Node, valueAt } from './schema.js';

const PARTS = ['metadata', 'value', 'typed_value'];
const builder = new VariantBuilder();
const rebuilt = new Bytes();

/**
 * Makes one leaf of each group that is a VARIANT. Early writers and DuckDB's results do not mark those, so the column
 * has the last word, as it does where it was made for the bare parts.
 */
export function withVariants(rows: Rows, parent: Column | undefined, nodes: Node[]): Node[] {
  function visit(node: Node, column: Column | undefined): Node {
    const { name, type, children } = node;
    const isMarked = children.some(({ leaf }) => leaf?.isInVariant);
    const isAlike = type.kind === 'struct' && children.length > 1 && children.every((it) => PARTS.includes(it.name));
    const metadata = children.findIndex((it) => it.name === 'metadata' && it.type.kind === 'binary');
    const holdsParts = column?.kind === 'struct' && typeof rows.target(column, 'metadata') === 'object';
    if (metadata >= 0 && (isMarked ? !holdsParts : isAlike && column?.kind === 'variant')) {
      const get = (data: Data, index: number) => variantAt(node, metadata, data, index);
      return { name, children: [], type: { kind: 'variant' }, leaf: { type: { kind: 'variant' }, get } };
    }
    const own = column?.kind === type.kind ? column : undefined;
    if (type.kind === 'struct') {
      const fields = withVariants(rows, own, children);
      return { name, children: fields, type: { kind: 'struct', fields } };
    }
    if (type.kind === 'array') {
      const element = visit(children[0], own?.children[0]);
      return { name, children: [element], type: { kind: 'array', element: element.type } };
    }
    if (type.kind !== 'map') return node;
    const [key, inner] = children[0].children;
    const value = visit(inner, own?.children[1]);
    const entry: Node = { ...children[0], children: [key, value] };
    return { name, children: [entry], type: { ...type, value: value.type } };
  }
  return nodes.map((node) => {
    const target = parent && rows.target(parent, node.name);
    return visit(node, typeof target === 'object' ? target : undefined);
  });
}

/** A value that is not shredded keeps its bytes. */
function variantAt(group: Node, metadataAt: number, data: Data, index: number): Buffer {
  const metadata = (valueAt(group.children[metadataAt], data.children[metadataAt], index) ?? Buffer.alloc(0)) as Buffer;
  const reader = new VariantReader(metadata);
  const { value, typed } = partsOf(group, data, index, reader);
  if (value && !typed) return Buffer.concat([metadata.subarray(0, reader.size), value]);
  addShredded(reader, group, data, index, () => builder.begin());
  rebuilt.length = 0;
  builder.writeTo(rebuilt);
  return Buffer.from(rebuilt.buffer.subarray(0, rebuilt.length));
}

function partsOf({ children }: Node, data: Data, index: number, reader: VariantReader) {
  const [value, typed] = ['value', 'typed_value'].map((name) => {
    const at = isNull(data, index) ? -1 : children.findIndex((it) => it.name === name);
    return at < 0 || isNull(data.children[at], index) ? undefined : { node: children[at], data: data.children[at] };
  });
  if (value && value.node.type.kind !== 'binary') throw unsound('its value is no bytes');
  const bytes = value && (valueAt(value.node, value.data, index) as Buffer);
  if (bytes) reader.check(bytes);
  return { value: bytes, typed };
}

/** Puts together a value that is shredded over typed columns. `announce` is called first, unless a member is absent. */
function addShredded(
  reader: VariantReader,
  group: Node,
  outer: Data,
  index: number,
  announce: () => void,
  isMember = false,
): void {
  const { value, typed } = partsOf(group, outer, index, reader);
  if (isMember && !value && !typed) return;
  announce();
  if (value && typed && (typed.node.type.kind !== 'struct' || (value[0] & 3) !== Basic.object))
    throw unsound('it has two values');
  if (!typed && value) addEncoded(builder, reader, value);
  else if (!typed) builder.null();
  else if (typed.node.leaf) addLeaf(typed.node, typed.data, index);
  else if (typed.node.type.kind === 'array') addElements(reader, typed.node, typed.data, index);
  else addMembers(reader, typed.node, typed.data, index, value);
}

function addElements(reader: VariantReader, node: Node, data: Data, index: number): void {
  builder.open();
  for (let at = data.valueOffsets[index]; at < data.valueOffsets[index + 1]; at++)
    addShredded(reader, node.children[0], data.children[0], at, () => builder.element());
  builder.close(Basic.array);
}

/** `value` has the members that are not shredded. */
function addMembers(reader: VariantReader, node: Node, data: Data, index: number, value: Buffer | undefined): void {
  if (node.type.kind !== 'struct') throw unsound('it is shredded into a map');
  builder.open();
  const twice = () => unsound('a key is both shredded and not');
  for (const [at, child] of node.children.entries()) {
    const named = () => {
      if (!addKey(builder, child.name)) throw twice();
    };
    addShredded(reader, child, data.children[at], index, named, true);
  }
  for (const { key = Buffer.alloc(0), value: inner } of (value && reader.itemsOf(value)) ?? []) {
    if (node.children.some(({ name }) => name === String(key)) || !builder.member(key, 0, key.length)) throw twice();
    addEncoded(builder, reader, inner);
  }
  builder.close(Basic.object);
}

/** Times of day, UUIDs and nanoseconds have types of their own here, which a column would hold as text. */
function addLeaf(node: Node, data: Data, index: number): void {
  const [{ type }, value] = [node, valueAt(node, data, index)];
  const own = node.leaf?.variantType;
  if (own === Primitive.uuid)
    builder.encoded(Buffer.from([own << 2, ...data.values.subarray(16 * index, 16 * index + 16)]));
  else if (own !== undefined) builder.long(own, BigInt(data.values[index]));
  else if (fitsVariant(type, value)) addTyped(builder, type, value);
  else throw unsound('a string is not UTF-8, or a decimal has over 38 digits');
}
