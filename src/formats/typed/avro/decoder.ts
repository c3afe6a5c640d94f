import type { Value } from '../../../columns/file-type.js';
import { FileError } from '../../../errors.js';
import type { ReadingOptions } from '../../options.js';
import type { RebaseMode } from '../calendar.js';
import { asInt32, type Cursor } from '../cursor.js';
import { Damage, RecordBudget, VALUE_BYTES } from '../damage.js';
import { defaultOf } from './defaults.js';
import type { Schema } from './schema.js';
import { logicalOf, placeIn } from './types.js';

type Read = (cursor: Cursor) => Value;
type RecordSchema = Extract<Schema, { type: 'record' }>;

/** What each type may be read as, beside itself. */
const PROMOTIONS: Partial<Record<Schema['type'], Schema['type'][]>> = {
  int: ['long', 'float', 'double'],
  long: ['float', 'double'],
  float: ['double'],
  string: ['bytes'],
  bytes: ['string'],
};

/** Reads values that were written with one schema as values of another, by the specification's rules. */
export class AvroDecoder {
  /** The fields that the reader's schema leaves out. */
  readonly skipped = new Set<string>();
  private readonly records = new Map<Schema, Map<Schema, Read>>();
  private readonly budget: RecordBudget;
  private readonly root: Read;
  private depth = 0;

  constructor(
    writer: Schema,
    reader: Schema,
    private readonly calendar: RebaseMode,
    private readonly options: ReadingOptions,
  ) {
    this.budget = new RecordBudget(options);
    this.root = this.resolve(writer, reader, 'the record');
  }

  read(cursor: Cursor): Value {
    this.budget.reset();
    return this.root(cursor);
  }

  private resolve(writer: Schema, reader: Schema, place: string): Read {
    if (writer.type === 'union') {
      const branches = writer.branches.map((branch) => this.resolve(branch, reader, place));
      return (cursor) => pick(branches, cursor)(cursor);
    }
    const candidates = reader.type === 'union' ? reader.branches : [reader];
    const match =
      candidates.find((it) => it === writer) ??
      candidates.find((it) => it.type === writer.type && (it === reader || isNamed(it, writer.name))) ??
      candidates.find((it) => PROMOTIONS[writer.type]?.includes(it.type));
    // A branch that no record takes does no harm.
    if (!match || !meansTheSame(writer, match)) return () => mismatch(place, writer.name);
    const logical = logicalOf(match);
    const stored = this.stored(writer, match, place);
    const read: Read = logical ? (cursor) => logical.convert(stored(cursor), this.calendar) : stored;
    const inUnion = placeIn(reader, match);
    return inUnion ? (cursor) => inUnion(read(cursor)) : read;
  }

  /** `reader` is of the same type as `writer`, or one that it is promoted to. */
  private stored(writer: Exclude<Schema, { type: 'union' }>, reader: Schema, place: string): Read {
    switch (writer.type) {
      case 'null':
        return () => null;
      case 'boolean':
        return (cursor) => [false, true][cursor.byte()] ?? damaged('a boolean is neither true nor false');
      case 'int':
      case 'long': {
        const read: Read = writer.type === 'int' ? (it) => asInt32(it.signedVarint()) : (it) => it.signedVarint();
        if (reader.type === 'int' || reader.type === 'long') return read;
        return (cursor) => {
          const exact = read(cursor) as number | bigint;
          const value = reader.type === 'float' ? Math.fround(Number(exact)) : Number(exact);
          return BigInt(value) === BigInt(exact) ? value : mismatch(place, `value ${exact}`);
        };
      }
      case 'float':
        return (cursor) => cursor.float();
      case 'double':
        return (cursor) => cursor.double();
      case 'string':
      case 'bytes':
        return (cursor) => this.bytes(cursor);
      case 'fixed':
        return (cursor) => this.bytes(cursor, writer.size);
      case 'enum': {
        const { symbols, default: fallback } = reader as typeof writer;
        const known = new Set(symbols);
        return (cursor) => {
          const symbol = pick(writer.symbols, cursor);
          return known.has(symbol) ? symbol : (fallback ?? mismatch(place, `symbol ${symbol}`));
        };
      }
      case 'array':
      case 'map': {
        const item = this.resolve(writer.items, (reader as typeof writer).items, place);
        const entry: Read = writer.type === 'array' ? item : (cursor) => [this.bytes(cursor), item(cursor)];
        return (cursor) => this.items(cursor, entry);
      }
      case 'record':
        return this.records.get(writer)?.get(reader) ?? this.record(writer, reader as RecordSchema);
    }
  }

  private record(writer: RecordSchema, reader: RecordSchema): Read {
    const steps: { read: Read; position: number | undefined }[] = [];
    const defaults: Value[] = reader.fields.map(() => null);
    const read: Read = (cursor) => {
      this.descend();
      this.budget.spend(VALUE_BYTES * defaults.length);
      const members = defaults.slice();
      for (const step of steps) {
        const value = step.read(cursor);
        if (step.position !== undefined) members[step.position] = value;
      }
      this.depth--;
      return members;
    };
    // Known before its fields are, since they may lead back to it.
    this.records.set(writer, (this.records.get(writer) ?? new Map()).set(reader, read));

    const positions = new Map(reader.fields.flatMap(({ aliases }, index) => aliases.map((it) => [it, index] as const)));
    for (const [index, { name }] of reader.fields.entries()) positions.set(name, index);
    const unfilled = new Set(reader.fields.keys());
    for (const [index, { name, schema }] of writer.fields.entries()) {
      const found = writer === reader ? index : positions.get(name);
      const position = found !== undefined && unfilled.delete(found) ? found : undefined;
      if (position === undefined) this.skipped.add(name);
      const wanted = position === undefined ? schema : reader.fields[position].schema;
      steps.push({ read: this.resolve(schema, wanted, `the field ${name}`), position });
    }
    for (const position of unfilled) defaults[position] = defaultOf(reader.fields[position]);
    return read;
  }

  private descend(): void {
    const { maxNestingDepth } = this.options;
    if (++this.depth <= maxNestingDepth) return;
    throw new FileError(`A record nests deeper than maxNestingDepth (${maxNestingDepth}). Raise the limit to load it.`);
  }

  private bytes(cursor: Cursor, length = Number(cursor.signedVarint())): Buffer {
    const bytes = cursor.take(length);
    this.budget.spend(length + VALUE_BYTES);
    return bytes;
  }

  /** Blocks of items, up to an empty one. A negative count is followed by the block's size. */
  private items(cursor: Cursor, read: Read): Value[] {
    const items: Value[] = [];
    this.descend();
    for (let count = Number(cursor.signedVarint()); count !== 0; count = Number(cursor.signedVarint())) {
      if (count < 0) cursor.signedVarint();
      this.budget.spend(VALUE_BYTES * Math.abs(count));
      for (let left = Math.abs(count); left > 0; left--) items.push(read(cursor));
    }
    this.depth--;
    return items;
  }
}

function isNamed(schema: Schema, name: string): boolean {
  return schema.name === name || schema.aliases.includes(name);
}

/** Reading milliseconds as microseconds, or digits at another scale, would alter the value. */
function meansTheSame(writer: Schema, reader: Schema): boolean {
  if (writer.type === 'fixed' && reader.type === 'fixed' && writer.size !== reader.size) return false;
  if (!logicalOf(writer) || !logicalOf(reader)) return true;
  return writer.logicalType === reader.logicalType && (writer.scale ?? 0) === (reader.scale ?? 0);
}

function pick<T>(choices: T[], cursor: Cursor): T {
  return choices[Number(cursor.signedVarint())] ?? damaged('a union or an enum has no such choice');
}

function damaged(why: string): never {
  throw new Damage(why);
}

function mismatch(place: string, what: string): never {
  throw new FileError(`The ${what} in ${place} does not fit avroSchema. Correct avroSchema, or leave it out.`);
}
