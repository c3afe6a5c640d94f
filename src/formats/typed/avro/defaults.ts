import type { Value } from '../../../columns/file-type.js';
import { FileError } from '../../../errors.js';
import type { RecordField, Schema } from './schema.js';
import { logicalOf, placeIn } from './types.js';

const MAX_DEPTH = 100;

/** The value of a field of `avroSchema` in a file that lacks it. */
export function defaultOf(field: RecordField): Value {
  const value = fromJson(field.schema, field.default, 0);
  if (value !== undefined) return value;
  throw new FileError(`It lacks the field ${field.name}, for which avroSchema has no valid default. Give it one.`);
}

/** Undefined if `json` is no value of the schema. */
function fromJson(schema: Schema, json: unknown, depth: number): Value | undefined {
  const stored = depth > MAX_DEPTH ? undefined : storedValue(schema, json, depth + 1);
  const logical = logicalOf(schema);
  return stored !== undefined && logical ? logical.convert(stored, 'CORRECTED') : stored;
}

function storedValue(schema: Schema, json: unknown, depth: number): Value | undefined {
  const all = (values: (Value | undefined)[]) => (values.includes(undefined) ? undefined : (values as Value[]));
  const isObject = typeof json === 'object' && json !== null && !Array.isArray(json);
  const members = isObject ? new Map(Object.entries(json)) : undefined;
  switch (schema.type) {
    case 'null':
      return json === null ? null : undefined;
    case 'boolean':
      return typeof json === 'boolean' ? json : undefined;
    case 'int':
      return typeof json === 'number' && (json | 0) === json ? json : undefined;
    case 'long':
      return typeof json === 'number' && Number.isSafeInteger(json) ? json : undefined;
    case 'float':
      return typeof json === 'number' ? Math.fround(json) : undefined;
    case 'double':
      return typeof json === 'number' ? json : undefined;
    case 'string':
    case 'enum':
      return typeof json === 'string' ? json : undefined;
    case 'bytes':
    case 'fixed':
      return typeof json === 'string' ? Buffer.from(json, 'latin1') : undefined;
    case 'array':
      return Array.isArray(json) ? all(json.map((item) => fromJson(schema.items, item, depth))) : undefined;
    case 'map':
      return members && all([...members].map(([key, item]) => all([key, fromJson(schema.items, item, depth)])));
    case 'record': {
      const given = ({ name, default: fallback }: RecordField) => (members?.has(name) ? members.get(name) : fallback);
      return members && all(schema.fields.map((field) => fromJson(field.schema, given(field), depth)));
    }
    case 'union':
      for (const branch of schema.branches) {
        const value = fromJson(branch, json, depth);
        if (value !== undefined) return placeIn(schema, branch)?.(value) ?? value;
      }
      return undefined;
  }
}
