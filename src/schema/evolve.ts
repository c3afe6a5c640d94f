import { type AlteredColumn, followAltered } from './altered.js';
import { countFields, type DataType, type Field, findField, STRING, sourceName, struct } from './data-type.js';
import { formatType, type Hint } from './ddl.js';
import { type Container, containerOf, type HintNode, hintTree } from './hints.js';
import { type InferenceRules, inferScalar, typedKinds } from './infer.js';
import { claimName, columnName, FieldMatcher, headerKey } from './names.js';
import { condense, type SchemaNote } from './notes.js';
import { Findings, Seen, type Shape } from './shape.js';
import { canWiden, widen } from './widen.js';
import { settleXmlShape } from './xml-shape.js';

/** Deeper objects are kept as JSON text, as other engines cannot read schemas nested much further. */
export const MAX_SCHEMA_DEPTH = 16;

export interface SchemaRules extends InferenceRules {
  hints: Hint[];
  caseSensitive: boolean;
  maxColumns: number;
  /** Whether fields found in the data become columns now, and whether they will in later batches. */
  addsColumns: boolean;
  evolvesLater: boolean;
  /** Whether a number that does not fit its column gets the column a wider type. */
  widensTypes?: boolean;
  dropsEmpty: boolean;
  /** Fields with no column are dropped, as the user asked. */
  dropsUnknown?: boolean;
  partitionColumns: string[];
  /** Columns that Longshore fills itself. A field of that name in the data gets another column. */
  ownColumns: Field[];
  /** The same for columns that only the sinks have. */
  reservedNames?: string[];
  altered?: AlteredColumn[];
}

/**
 * `base` with columns for the hints and for what `evidence` shows. A type in `base` can only widen.
 * More evidence may change the type of a new column, so a batch calls this until it stops changing.
 */
export function evolve(base: Field[], evidence: Shape, rules: SchemaRules): { fields: Field[]; notes: SchemaNote[] } {
  const evolution = new Evolution(rules, rules.maxColumns - countFields(struct(base)));
  const hints = hintTree(rules.hints);
  for (const own of rules.ownColumns) hints.children.delete(own.name.toLowerCase());
  const fields = evolution.fields(base, evidence, hints, []);
  const missing = rules.ownColumns.filter((own) => !findField(fields, own.name));
  return { fields: followAltered([...fields, ...missing], rules.altered), notes: evolution.notes };
}

/** A place in the schema, with all that is known about it. */
interface Place {
  path: string[];
  type?: DataType;
  shape?: Shape;
  hint?: HintNode;
}

class Evolution {
  readonly notes: SchemaNote[] = [];

  constructor(
    private readonly rules: SchemaRules,
    private room: number,
  ) {}

  fields(base: Field[], shape: Shape | undefined, hint: HintNode | undefined, path: string[]): Field[] {
    const firstNote = this.notes.length;
    const own = path.length === 0 ? this.rules.ownColumns : [];
    const reserved = path.length === 0 ? (this.rules.reservedNames ?? []) : [];
    const taken = new Set([...[...base, ...own].map(({ name }) => name), ...reserved].map((it) => it.toLowerCase()));
    const dataFields = base.filter((field) => !findField(own, field.name));
    const matcher = new FieldMatcher(dataFields, this.rules.caseSensitive);
    const places = new Map<Field, Place>(dataFields.map((it) => [it, { path: [...path, it.name], type: it.type }]));
    let spellings: Map<string, Field> | undefined;
    const add = (key: string, more: Partial<Field> = {}): Place => {
      const field = { ...claimName(key, taken), type: STRING, ...more };
      const place = { path: [...path, field.name] };
      matcher.add(field);
      spellings?.set(headerKey(key), field);
      places.set(field, place);
      return place;
    };

    for (const child of hint?.children.values() ?? []) {
      const named = matcher.match(child.name);
      const field = typeof named === 'object' ? named : findField(dataFields, columnName(child.name));
      const place = (field && places.get(field)) ?? add(child.name, { declared: true, comment: child.comment });
      if (!field?.isDropped) place.hint = child;
    }

    // One object used as a map must not use up every column.
    let roomHere = path.length === 0 ? Infinity : this.rules.maxColumns / 2 - base.length;
    for (const [key, seen] of cleanNamesFirst(shape)) {
      let match = matcher.match(key);
      if (typeof match !== 'object' && seen.spelling === 'loose') {
        spellings ??= new Map([...places.keys()].map((field) => [headerKey(sourceName(field)), field]));
        match = spellings.get(headerKey(key)) ?? match;
      }
      const place = typeof match === 'object' ? places.get(match) : undefined;
      if (place) place.shape = place.shape ? this.union([place.shape, seen]) : seen;
      else if (match === 'case') this.notes.push({ kind: 'case', path: [...path, key] });
      else if (!key.isWellFormed()) continue;
      else if (!this.rules.addsColumns) {
        if (!this.rules.dropsUnknown && typedKinds(seen) !== 0)
          this.notes.push({ kind: 'frozen', path: [...path, key] });
      } else if (this.room < 1 || roomHere < 1) this.notes.push({ kind: 'cap', path });
      else {
        this.room--;
        roomHere--;
        add(key).shape = seen;
      }
    }

    const typed = new Map<Field, Field>();
    for (const [field, place] of places) {
      const type = this.type(place);
      if (type) typed.set(field, { ...field, type, ...(place.hint && { declared: true }) });
      else if (!this.rules.dropsEmpty) this.notes.push({ kind: 'untyped', path: [...path, sourceName(field)] });
    }
    for (const note of condense(this.notes.splice(firstNote), path)) this.notes.push(note);
    const added = [...typed].filter(([field]) => !places.get(field)?.type).map(([, field]) => field);
    return [...base.map((field) => typed.get(field) ?? field), ...this.inOrder(added, shape, path)];
  }

  /** Undefined while there have only been nulls, `{}` or `[]`, which could be of any type. */
  private type(given: Place): DataType | undefined {
    const unsettled = given.type || given.hint ? undefined : given.shape;
    const place = unsettled ? { ...given, shape: settleXmlShape(unsettled, this.rules.maxColumns) } : given;
    const { type, shape, hint, path } = place;
    const container = this.containerAt(place);
    if (
      type &&
      hint &&
      contradicts(hint, type) &&
      !(this.rules.widensTypes && hint.type && canWiden(hint.type, type))
    ) {
      this.notes.push({ kind: 'hint', path, actual: type });
      return this.type({ ...place, hint: undefined });
    }
    const inner = (step: string, innerType: DataType | undefined, innerShape: Shape | undefined) =>
      this.type({ path: [...path, step], type: innerType, shape: innerShape, hint: hint?.children.get(step) });
    const orPinned = (found: DataType | undefined) => found ?? (this.rules.evolvesLater ? undefined : STRING);

    switch (container) {
      case 'struct': {
        const fields = this.fields(type?.kind === 'struct' ? type.fields : [], shape, hint, path);
        return orPinned(fields.length > 0 ? struct(fields) : undefined);
      }
      case 'array': {
        const element = inner('element', type?.kind === 'array' ? type.element : undefined, shape?.element);
        return element && { kind: 'array', element };
      }
      case 'map': {
        const known = type?.kind === 'map' ? type : undefined;
        const values = this.union([shape?.element, ...(shape?.fields?.values() ?? [])]);
        const key = inner('key', known?.key, known ? undefined : shape?.key) ?? STRING;
        return { kind: 'map', key, value: inner('value', known?.value, values) ?? STRING };
      }
      case undefined: {
        const known = type ?? hint?.type;
        if (known && shape && this.rules.widensTypes) return widen(known, shape, this.rules.prefersDecimal);
        return orPinned(known ?? (shape && inferScalar(shape, this.rules)));
      }
    }
  }

  private containerAt({ type, shape, hint, path }: Place): Container | undefined {
    if (type) return type.kind === 'struct' || type.kind === 'array' || type.kind === 'map' ? type.kind : undefined;
    if (hint) return hint.type ? undefined : containerOf(hint, shape);
    if (!shape || shape.type || path.length > MAX_SCHEMA_DEPTH) return undefined;
    if (!this.rules.inferColumnTypes && !(shape.seen & Seen.stated)) return undefined;
    if (typedKinds(shape) === Seen.map) return 'map';
    if (typedKinds(shape) === Seen.object) return 'struct';
    return typedKinds(shape) === Seen.array ? 'array' : undefined;
  }

  /** As in Auto Loader: a header's order, or else by name, and partition columns last. */
  private inOrder(added: Field[], shape: Shape | undefined, path: string[]): Field[] {
    if (added.length === 0) return added;
    const seenAt = new Map([...(shape?.fields ?? [])].map(([key, it], index) => [columnName(key), { ...it, index }]));
    const partitions = path.length === 0 ? this.rules.partitionColumns : [];
    const rank = (field: Field): [group: number, position: number] => {
      const seen = seenAt.get(columnName(sourceName(field)));
      if (!this.rules.addsColumns || !seen) return [3, 0];
      if (partitions.includes(sourceName(field))) return [2, partitions.indexOf(sourceName(field))];
      return seen.seen & Seen.named ? [0, seen.index] : [1, 0];
    };
    const ranked = added.map((field) => ({ field, rank: rank(field) }));
    const byName = (a: Field, b: Field) => (a.name < b.name ? -1 : 1);
    ranked.sort(
      (a, b) => a.rank[0] - b.rank[0] || (a.rank[0] === 1 ? byName(a.field, b.field) : a.rank[1] - b.rank[1]),
    );
    return ranked.map(({ field }) => field);
  }

  private union(shapes: (Shape | undefined)[]): Shape {
    const all = new Findings(this.rules.maxColumns);
    for (const shape of shapes) if (shape) all.merge(shape);
    return all.root;
  }
}

/** So that `a_b` keeps its name, and it is `a b` that gets a suffix. */
function cleanNamesFirst(shape: Shape | undefined): [string, Shape][] {
  const isClean = ([key]: [string, Shape]) => Number(columnName(key) === key);
  return [...(shape?.fields ?? [])].sort((a, b) => isClean(b) - isClean(a));
}

function contradicts(hint: HintNode, type: DataType): boolean {
  if (hint.type) return formatType(hint.type) !== formatType(type);
  if (hint.container) return hint.container !== type.kind;
  const steps = [...hint.children.keys()];
  if (type.kind === 'array') return steps.some((step) => step !== 'element');
  if (type.kind === 'map') return steps.some((step) => step !== 'key' && step !== 'value');
  return type.kind !== 'struct';
}
