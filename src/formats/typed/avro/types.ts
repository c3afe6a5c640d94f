import type { FileField, FileType, Value } from '../../../columns/file-type.js';
import { clockText, uuidText } from '../../../columns/typed-text.js';
import type { ReadingOptions } from '../../options.js';
import { type RebaseMode, rebase } from '../calendar.js';
import { SchemaLimits } from '../damage.js';
import { decimalType, unscaledOf } from '../logical-values.js';
import type { Schema } from './schema.js';

const PLAIN = { null: 'void', int: 'integer', bytes: 'binary', fixed: 'binary', enum: 'string' } as const;
const NANOS = { millis: 1_000_000n, micros: 1000n, nanos: 1n };

export interface Logical {
  type: FileType;
  convert(stored: Value, calendar: RebaseMode): Value;
}

/** As the specification asks, a logical type that is unknown or does not suit its base type is passed over. */
export function logicalOf(schema: Schema): Logical | undefined {
  const { type, logicalType } = schema;
  if (typeof logicalType !== 'string') return undefined;
  if (logicalType === 'decimal' && (type === 'bytes' || type === 'fixed')) {
    const decimal = decimalType(schema.precision, schema.scale ?? 0);
    return decimal && { type: decimal, convert: (bytes) => unscaledOf(bytes as Buffer) };
  }
  if (logicalType === 'uuid' && schema.type === 'fixed' && schema.size === 16) {
    return { type: { kind: 'string' }, convert: (bytes) => uuidText(bytes as Buffer) };
  }
  if (logicalType === 'date' && type === 'int') {
    return { type: { kind: 'date' }, convert: (days, calendar) => rebase(days as number, calendar) };
  }
  const time = /^(time|timestamp|local-timestamp)-(millis|micros|nanos)$/.exec(logicalType);
  if (!time || type !== (logicalType === 'time-millis' ? 'int' : 'long')) return undefined;
  const unit = NANOS[time[2] as keyof typeof NANOS];
  const nanos = (count: Value) => BigInt(count as number | bigint) * unit;
  if (time[1] === 'time') return { type: { kind: 'string' }, convert: (count) => clockText(nanos(count)) };
  if (time[1] === 'local-timestamp') return { type: { kind: 'timestamp_ntz' }, convert: nanos };
  return { type: { kind: 'timestamp' }, convert: (count, calendar) => rebase(nanos(count), calendar) };
}

/** Spark's rules. A union is one type that may be null, or else a struct with a member for each type. */
export function layoutOf(branches: Schema[]): { single: Schema } | { members: Schema[] } {
  const members = branches.filter(({ type }) => type !== 'null');
  if (members.length <= 1 && branches.length > 0) return { single: members[0] ?? branches[0] };
  const plain = (type: string) => members.find((it) => it.type === type && !logicalOf(it));
  const wider = members.length === 2 && ((plain('int') && plain('long')) || (plain('float') && plain('double')));
  return wider ? { single: wider } : { members };
}

export function fileTypeOf(root: Schema, options: ReadingOptions): FileType {
  const limits = new SchemaLimits(options);
  const open = new Map<Schema, FileType>();

  function typeOf(schema: Schema, depth: number): FileType {
    const inner = (child: Schema) => {
      limits.count(depth + 1);
      return typeOf(child, depth + 1);
    };
    switch (schema.type) {
      case 'array':
        return { kind: 'array', element: inner(schema.items) };
      case 'map':
        return { kind: 'map', key: { kind: 'string' }, value: inner(schema.items) };
      case 'record': {
        const outer = open.get(schema);
        if (outer) return outer;
        const fields: FileField[] = [];
        const type: FileType = { kind: 'struct', fields };
        open.set(schema, type);
        for (const field of schema.fields) fields.push({ name: field.name, type: inner(field.schema) });
        open.delete(schema);
        return type;
      }
      case 'union': {
        const layout = layoutOf(schema.branches);
        if ('single' in layout) return typeOf(layout.single, depth);
        const { enableStableIdentifiersForUnionType: isStable, stableIdentifierPrefixForUnionType: prefix } = options;
        const fields = layout.members.map((member, index) => ({
          name: isStable ? prefix + member.name : `member${index}`,
          type: inner(member),
        }));
        return { kind: 'struct', fields };
      }
      case 'boolean':
      case 'long':
      case 'float':
      case 'double':
      case 'string':
        return logicalOf(schema)?.type ?? { kind: schema.type };
      default:
        return logicalOf(schema)?.type ?? ({ kind: PLAIN[schema.type] } as FileType);
    }
  }

  return typeOf(root, 0);
}

/** Puts a value of one branch of `union` where the union's type has it. */
export function placeIn(union: Schema, branch: Schema): ((value: Value) => Value) | undefined {
  const layout = union.type === 'union' && branch.type !== 'null' ? layoutOf(union.branches) : undefined;
  if (!layout || 'single' in layout) return undefined;
  return (value) => layout.members.map((member) => (member === branch ? value : null));
}
