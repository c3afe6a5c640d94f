import type { DataType } from './data-type.js';
import { widest } from './widest.js';

/** The kinds of value seen at one place in the records. */
export const Seen = {
  string: 1 << 0,
  /** Fits a string, but is no reason to choose one. */
  emptyString: 1 << 1,
  boolean: 1 << 2,
  long: 1 << 3,
  /** An integer beyond 64 bits. */
  hugeInteger: 1 << 4,
  fraction: 1 << 5,
  /** Has an exponent or is not finite, so only a double will do. */
  floating: 1 << 6,
  date: 1 << 7,
  timestamp: 1 << 8,
  object: 1 << 9,
  array: 1 << 10,
  /** A header or a path names this column, so it exists even if it is empty, and keeps its position. */
  named: 1 << 11,
  map: 1 << 12,
  /** A file's own schema says what is here, so inferColumnTypes has no say. */
  stated: 1 << 13,
  /** The stated type is a timestamp without a zone. */
  zoneless: 1 << 14,
  /** As in `12E3`: a number among fractions, and otherwise more likely a code. */
  numberOrCode: 1 << 20,
} as const;

/** Evidence for a schema. Plain data, as it travels from tasks to the engine. */
export interface Shape {
  seen: number;
  /** The most digits seen before and after a decimal point. */
  digits: number;
  scale: number;
  /** Set for XML: the field that holds an element's text, should it turn out to be a struct. */
  valueTag?: string;
  fields?: Map<string, Shape>;
  /** Array elements, or a map's values. */
  element?: Shape;
  /** A map's keys. */
  key?: Shape;
  /** The widest of the simple types that files have stated. */
  type?: DataType;
  /** Set for a header's name: `loose` if other spellings of it are the same column, `exact` if one header has two. */
  spelling?: 'loose' | 'exact';
  /** The first file that had a value here. */
  firstIn?: string;
}

export function emptyShape(): Shape {
  return { seen: 0, digits: 0, scale: 0 };
}

export function elementOf(shape: Shape): Shape {
  shape.element ??= emptyShape();
  return shape.element;
}

export function keyOf(shape: Shape): Shape {
  shape.key ??= emptyShape();
  return shape.key;
}

/** Differs whenever the shape has come to hold more evidence. */
export function extentOf({ seen, digits, scale, spelling, valueTag, type, fields, element, key }: Shape): string {
  let extent = `${seen},${digits},${scale},${spelling ?? ''}${valueTag ?? ''}${type ? JSON.stringify(type) : ''}(`;
  for (const inner of [element, key, ...(fields?.values() ?? [])]) extent += inner ? extentOf(inner) : ';';
  return `${extent})`;
}

/** Gathers a Shape in bounded memory, however many different keys the data has. */
export class Findings {
  readonly root = emptyShape();
  private nestedLeft: number;

  constructor(private readonly maxColumns: number) {
    this.nestedLeft = maxColumns * 10;
  }

  get isEmpty(): boolean {
    return this.root.fields === undefined;
  }

  /** Past the bounds, a shape that is attached to nothing. */
  field(parent: Shape, key: string): Shape {
    parent.fields ??= new Map();
    const known = parent.fields.get(key);
    if (known) return known;
    const shape = emptyShape();
    // One more than can become columns, so that evolution sees that the cap was passed.
    const hasRoom = parent.fields.size <= this.maxColumns && (parent === this.root || this.nestedLeft-- > 0);
    if (hasRoom) parent.fields.set(key, shape);
    return shape;
  }

  merge(from: Shape, into = this.root, file?: string): this {
    const firstIn = from.firstIn ?? file;
    if (firstIn !== undefined && (from.seen || from.fields || from.element)) into.firstIn ??= firstIn;
    into.seen |= from.seen;
    if (from.spelling && into.spelling !== 'exact') into.spelling = from.spelling;
    if (from.valueTag) into.valueTag = from.valueTag;
    into.digits = Math.max(into.digits, from.digits);
    into.scale = Math.max(into.scale, from.scale);
    for (const [key, shape] of from.fields ?? []) this.merge(shape, this.field(into, key), file);
    if (from.element) this.merge(from.element, elementOf(into), file);
    if (from.key) this.merge(from.key, keyOf(into), file);
    if (from.type) into.type = widest(into.type, from.type);
    return this;
  }
}
