import { MAX_SECONDS } from '../columns/times.js';
import { decimalText } from '../columns/typed-text.js';
import type { DataType, Field } from '../schema/data-type.js';
import { type Bound, Bounds } from './bounds.js';

/** The columns that get statistics: the first `count`, and those at or below `paths` of names. */
export interface Indexed {
  count: number;
  paths?: string[][];
}

const storedName = ({ name, stored }: Field) => stored?.name ?? name;

/** Row counts, null counts and bounds of one file, for Delta's log. */
export class Statistics {
  rows = 0;
  /** By the stored path, as JSON. */
  private readonly bounds = new Map<string, Bounds>();

  constructor(
    private readonly fields: Field[],
    { count, paths = [] }: Indexed,
  ) {
    let seen = 0;
    const visit = (field: Field, parents: Field[]): void => {
      const path = [...parents, field];
      if (field.type.kind === 'struct') for (const inner of field.type.fields) visit(inner, path);
      else if (seen++ < count || paths.some((names) => names.every((name, at) => isNamed(path[at], name))))
        this.bounds.set(JSON.stringify(path.map(storedName)), new Bounds());
    };
    for (const field of fields) visit(field, []);
  }

  /** Undefined for a column that gets none, as those inside arrays and maps do not. */
  of(storedPath: string[]): Bounds | undefined {
    return this.bounds.get(JSON.stringify(storedPath));
  }

  /** Built as text, since longs and decimals must not pass through a double. */
  toJson(): string {
    type Spell = (bounds: Bounds, type: DataType) => string | undefined;
    const object = (fields: Field[], parent: string[], spell: Spell): string => {
      const members = fields.flatMap(({ type }, at) => {
        const path = [...parent, storedName(fields[at])];
        const bounds = /^(array|map|variant)$/.test(type.kind) ? undefined : this.of(path);
        const json = type.kind === 'struct' ? object(type.fields, path, spell) : bounds && spell(bounds, type);
        return json === undefined || json === '{}' ? [] : [`${JSON.stringify(path.at(-1))}:${json}`];
      });
      return `{${members.join(',')}}`;
    };
    const side = (name: 'min' | 'max') =>
      object(this.fields, [], (bounds, type) => {
        const bound = bounds.get(name);
        return bound === undefined ? undefined : formatBound(type, bound, name === 'max');
      });
    const nulls = object(this.fields, [], (bounds) => String(bounds.nulls));
    return `{"numRecords":${this.rows},"minValues":${side('min')},"maxValues":${side('max')},"nullCount":${nulls}}`;
  }
}

function isNamed(field: Field | undefined, name: string): boolean {
  return field?.name.toLowerCase() === name.toLowerCase() || field?.stored?.name === name;
}

function formatBound(type: DataType, bound: Bound, isMax: boolean): string {
  if (typeof bound === 'object') return JSON.stringify(bound.toString());
  switch (type.kind) {
    case 'boolean':
      return String(bound === 1);
    case 'date':
      return `"${new Date(Number(bound) * 86_400_000).toISOString().slice(0, 10)}"`;
    case 'timestamp':
    case 'timestamp_ntz': {
      // Delta keeps milliseconds, so the bounds are rounded outwards.
      const micros = BigInt(bound) + (isMax ? 999n : 0n);
      const millis = Number((micros - (((micros % 1000n) + 1000n) % 1000n)) / 1000n);
      const text = new Date(Math.min(millis, MAX_SECONDS * 1000 + 999)).toISOString();
      if (millis > MAX_SECONDS * 1000 + 999) return `"${text.slice(0, -1)}999${type.kind === 'timestamp' ? 'Z' : ''}"`;
      return `"${type.kind === 'timestamp' ? text : text.slice(0, -1)}"`;
    }
    case 'decimal':
      return decimalText(bound, type.scale);
    case 'double':
    case 'float':
      if (bound === 0) return isMax ? '0.0' : '-0.0';
      return /[.e]/.test(String(bound)) ? String(bound) : `${bound}.0`;
    default:
      return String(bound);
  }
}
