import { z } from 'zod';
import { Damage } from '../damage.js';

const PRIMITIVES = ['null', 'boolean', 'int', 'long', 'float', 'double', 'bytes', 'string'] as const;
/** Keeps the parser's own recursion safe. maxNestingDepth is applied later. */
const MAX_DEPTH = 1000;
/** Matching two unions takes quadratic time. */
const MAX_BRANCHES = 1000;

interface Common {
  /** Without its namespace; or the type's own name, if it has no other. */
  name: string;
  aliases: string[];
  logicalType?: unknown;
  precision?: unknown;
  scale?: unknown;
}

export interface RecordField {
  name: string;
  aliases: string[];
  schema: Schema;
  default?: unknown;
}

/** Names are resolved, so a record may contain itself. */
export type Schema = Common &
  (
    | { type: (typeof PRIMITIVES)[number] }
    | { type: 'fixed'; size: number }
    | { type: 'enum'; symbols: string[]; default?: string }
    | { type: 'array' | 'map'; items: Schema }
    | { type: 'record'; fields: RecordField[] }
    | { type: 'union'; branches: Schema[] }
  );

const named = { name: z.string(), aliases: z.array(z.string()).default([]) };
const NAMED = z.looseObject({ ...named, namespace: z.string().nullish() });
const TYPED = z.looseObject({ type: z.unknown() });
const RECORD = z.object({ fields: z.array(z.looseObject(named)) });
const ENUM = z.object({ symbols: z.array(z.string()), default: z.string().optional() });
const FIXED = z.object({ size: z.int().min(0) });

const invalid = (why: string) => new Damage(`the schema is not valid, as ${why}`);
const shortName = (name: string) => name.slice(name.lastIndexOf('.') + 1);

function check<T>(shape: z.ZodType<T>, json: unknown): T {
  const { data, error } = shape.safeParse(json);
  if (error) throw invalid(`a type lacks a proper "${String(error.issues[0].path[0] ?? 'type')}"`);
  return data;
}

export function parseAvroSchema(text: string): Schema {
  const defined = new Map<string, Schema>();

  function parse(json: unknown, namespace: string, depth: number): Schema {
    if (depth > MAX_DEPTH) throw invalid('it nests without end');
    const inner = (child: unknown) => parse(child, namespace, depth + 1);
    if (Array.isArray(json)) {
      if (json.length > MAX_BRANCHES) throw invalid(`a union has more than ${MAX_BRANCHES} types`);
      const branches = json.map(inner);
      if (branches.some(({ type }) => type === 'union')) throw invalid('a union holds a union');
      return { type: 'union', name: 'union', aliases: [], branches };
    }
    const { type, logicalType, precision, scale, items, values } = check(
      TYPED,
      typeof json === 'string' ? { type: json } : json,
    );
    if (typeof type !== 'string') return inner(type);
    const common = { name: type, aliases: [], logicalType, precision, scale };
    const primitive = PRIMITIVES.find((it) => it === type);
    if (primitive) return { ...common, type: primitive };
    if (type === 'array' || type === 'map') return { ...common, type, items: inner(type === 'map' ? values : items) };
    if (['record', 'error', 'enum', 'fixed'].includes(type)) return define(json, common, namespace, depth);
    const known = defined.get(`${namespace}.${type}`) ?? defined.get(type.includes('.') ? type : `.${type}`);
    if (!known) throw invalid(`the type "${type}" is not defined`);
    return known;
  }

  function define(json: unknown, common: Common, outer: string, depth: number): Schema {
    const { name, aliases, ...rest } = check(NAMED, json);
    const namespace = name.includes('.') ? name.slice(0, name.lastIndexOf('.')) : (rest.namespace ?? outer);
    const head = { ...common, name: shortName(name), aliases: aliases.map(shortName) };
    let schema: Schema = { ...head, type: 'record', fields: [] };
    if (rest.type === 'enum') schema = { ...head, type: 'enum', ...check(ENUM, json) };
    if (rest.type === 'fixed') schema = { ...head, type: 'fixed', ...check(FIXED, json) };
    defined.set(`${namespace}.${head.name}`, schema);
    if (schema.type === 'record') {
      for (const field of check(RECORD, json).fields) {
        schema.fields.push({ ...field, schema: parse(field.type, namespace, depth + 1) });
      }
    }
    return schema;
  }

  try {
    return parse(JSON.parse(text), '', 0);
  } catch (error) {
    throw error instanceof SyntaxError ? invalid('it is not JSON') : error;
  }
}
