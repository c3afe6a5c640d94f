import { isUtf8 } from 'node:buffer';
import { MAX_DECIMAL_DIGITS } from '../../schema/data-type.js';
import { INTEGERS } from '../../schema/widest.js';
import { Bytes } from '../bytes.js';
import type { FileType, ScalarType, Value } from '../file-type.js';
import { keyText, textOf } from '../typed-text.js';
import type { VariantBuilder } from './builder.js';
import { Basic, Primitive } from './encoding.js';
import { primitiveOf, VariantReader } from './reader.js';

const DECIMAL_LIMIT = 10n ** BigInt(MAX_DECIMAL_DIGITS);
const text = new Bytes();

/** Whether `addTyped` would keep all of a value. */
export function fitsVariant(type: FileType, value: Value): boolean {
  if (value === null) return true;
  const items = value as Value[];
  switch (type.kind) {
    case 'struct':
      return (
        areKeys(type.fields.map(({ name }) => name)) && type.fields.every((it, at) => fitsVariant(it.type, items[at]))
      );
    case 'array':
      return items.every((it) => fitsVariant(type.element, it));
    case 'map': {
      const pairs = value as Value[][];
      const isWhole = ([key, inner]: Value[]) =>
        key !== null && fitsVariant(type.key, key) && fitsVariant(type.value, inner);
      return pairs.every(isWhole) && areKeys(pairs.map(([key]) => keyText(type.key, key)));
    }
    case 'string':
      return typeof value === 'string' ? value.isWellFormed() : isUtf8(value as Buffer);
    case 'decimal':
      return (
        type.scale <= MAX_DECIMAL_DIGITS && (value as bigint) < DECIMAL_LIMIT && (value as bigint) > -DECIMAL_LIMIT
      );
    default:
      return true;
  }
}

const areKeys = (names: string[]) => new Set(names).size === names.length && names.every((it) => it.isWellFormed());

/** Adds a value whose type its file states. */
export function addTyped(to: VariantBuilder, type: FileType, value: Value): void {
  if (value === null || type.kind === 'void') to.null();
  else if (type.kind === 'struct' || type.kind === 'map' || type.kind === 'array') {
    to.open();
    for (const [at, item] of (value as Value[]).entries()) {
      if (type.kind === 'array') {
        to.element();
        addTyped(to, type.element, item);
      } else if (type.kind === 'struct') {
        addKey(to, type.fields[at].name);
        addTyped(to, type.fields[at].type, item);
      } else {
        addKey(to, keyText(type.key, (item as Value[])[0]));
        addTyped(to, type.value, (item as Value[])[1]);
      }
    }
    to.close(type.kind === 'array' ? Basic.array : Basic.object);
  } else addScalar(to, type, value);
}

function addScalar(to: VariantBuilder, type: ScalarType, value: Value): void {
  const { kind } = type;
  if (kind === 'variant') {
    const reader = new VariantReader(value as Buffer);
    addEncoded(to, reader, (value as Buffer).subarray(reader.size));
  } else if (kind === 'timestamp' || kind === 'timestamp_ntz') {
    const micros = (value as bigint) / 1000n;
    // Spark cannot read the types for nanoseconds.
    if (BigInt.asIntN(64, micros) * 1000n !== value) addScalar(to, { kind: 'string' }, textOf(type, value));
    else to.long(kind === 'timestamp' ? Primitive.timestamp : Primitive.zoneless, micros);
  } else if (kind === 'string') to.string(text.set(value as string | Buffer), 0, text.length);
  else if (kind === 'binary') to.binary(value as Buffer);
  else if (kind === 'boolean') to.boolean(value as boolean);
  else if (kind === 'double' || kind === 'float' || kind === 'date') to[kind](value as number);
  else if (kind === 'decimal') to.decimal(value as bigint, type.scale);
  else to.integer(value as bigint, INTEGERS.indexOf(kind));
}

/** False if the open object has that key already. */
export const addKey = (to: VariantBuilder, name: string) => to.member(text.set(name).buffer, 0, text.length);

/** Adds a sound value that has another dictionary. */
export function addEncoded(to: VariantBuilder, reader: VariantReader, value: Buffer): void {
  const items = reader.itemsOf(value);
  if (!items) {
    to.encoded(primitiveOf(value));
    return;
  }
  to.open();
  for (const { key, value: inner } of items) {
    if (key) to.member(key, 0, key.length);
    else to.element();
    addEncoded(to, reader, inner);
  }
  to.close((value[0] & 3) === Basic.object ? Basic.object : Basic.array);
}
