import { type DataType, type Field, sourceName } from './data-type.js';
import type { Hint } from './ddl.js';
import { Seen, type Shape } from './shape.js';

/** What the user declared at one place in the schema, and below it. */
export interface HintNode {
  name: string;
  /** Set for a simple type. Nested types are spelled out in `children`. */
  type?: DataType;
  container?: Container;
  comment?: string;
  /** By name in lower case: fields, or `element`, `key` and `value`. */
  children: Map<string, HintNode>;
}

export type Container = 'struct' | 'array' | 'map';

export function hintTree(hints: Hint[]): HintNode {
  const root: HintNode = { name: '', children: new Map() };
  for (const { path, type, comment } of hints) {
    const node = path.reduce(childOf, root);
    node.comment = comment;
    spellOut(node, type);
  }
  return root;
}

export function hintsOfSchema(fields: Field[]): Hint[] {
  return fields.map((field) => ({ path: [sourceName(field)], type: field.type, comment: field.comment }));
}

function childOf(parent: HintNode, name: string): HintNode {
  const child = parent.children.get(name.toLowerCase()) ?? { name, children: new Map() };
  parent.children.set(name.toLowerCase(), child);
  return child;
}

function spellOut(node: HintNode, type: DataType): void {
  if (type.kind === 'struct') {
    for (const field of type.fields) {
      const child = childOf(node, sourceName(field));
      child.comment = field.comment;
      spellOut(child, field.type);
    }
  } else if (type.kind === 'array') {
    spellOut(childOf(node, 'element'), type.element);
  } else if (type.kind === 'map') {
    spellOut(childOf(node, 'key'), type.key);
    spellOut(childOf(node, 'value'), type.value);
  } else {
    node.type = type;
    return;
  }
  node.container = type.kind;
}

/** What a path such as `price.value` goes through. `element`, `key` and `value` are field names where the data says so. */
export function containerOf(hint: HintNode, shape: Shape | undefined): Container {
  if (hint.container) return hint.container;
  const steps = [...hint.children.keys()];
  if (steps.some((step) => shape?.fields?.has(step))) return 'struct';
  if (steps.every((step) => step === 'key' || step === 'value')) return 'map';
  const isObject = shape !== undefined && (shape.seen & (Seen.object | Seen.array)) === Seen.object;
  return steps.length === 1 && steps[0] === 'element' && !isObject ? 'array' : 'struct';
}
