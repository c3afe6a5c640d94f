import { isDeepStrictEqual } from 'node:util';
import { floorDivide } from '../../columns/typed-text.js';
import { Refusal } from '../../errors.js';
import type { Bound } from '../../parquet/bounds.js';
import type { DataType, Field } from '../../schema/data-type.js';
import { formatType } from '../../schema/ddl.js';
import { columnName } from '../../schema/names.js';
import type { PartitionKey } from './partition-keys.js';
import { keyText } from './partition-keys.js';
import type { Node } from './schema.js';
import { nodesOf } from './schema.js';
import { toBytes } from './values.js';

const INT: DataType = { kind: 'integer' };
const HOUR = 3_600_000_000n;
const DAY = 24n * HOUR;

/** What a transform does to values of one type. */
export interface Transform {
  type: DataType;
  apply(value: Bound): Bound | null;
}

/** Undefined if Longshore does not know the transform, or if it does not go with the type. */
export function transformOf(spelling: string, type: DataType): Transform | undefined {
  const [, name, given] = /^(\w+)(?:\[(\d+)\])?$/.exec(spelling) ?? [];
  const [{ kind }, width] = [type, Number(given)];
  if (kind === 'struct' || kind === 'array' || kind === 'map') return undefined;
  const isTime = kind === 'timestamp' || kind === 'timestamp_ntz';
  const days = (value: Bound) => (isTime ? Number(floorDivide(value as bigint, DAY)[0]) : (value as number));
  const months = (value: Bound) => {
    const date = new Date(days(value) * 86_400_000);
    return 12 * (date.getUTCFullYear() - 1970) + date.getUTCMonth();
  };
  const ifDated = (transform: Transform) => (isTime || kind === 'date' ? transform : undefined);

  switch (name) {
    case 'identity':
      return { type, apply: (value) => value };
    case 'void':
      return { type, apply: () => null };
    case 'year':
      return ifDated({ type: INT, apply: (value) => Math.floor(months(value) / 12) });
    case 'month':
      return ifDated({ type: INT, apply: months });
    case 'day':
      return ifDated({ type: { kind: 'date' }, apply: days });
    case 'hour':
      return isTime ? { type: INT, apply: (value) => Number(floorDivide(value as bigint, HOUR)[0]) } : undefined;
    case 'bucket': {
      if (kind === 'boolean' || kind === 'float' || kind === 'double') return undefined;
      // An int is hashed as a long, so that a promotion moves no row.
      const hashed: DataType = kind === 'decimal' ? type : { kind: 'long' };
      return { type: INT, apply: (value) => (murmur3(toBytes(hashed, value)) & 0x7fffffff) % width };
    }
    case 'truncate':
      return /^(integer|long|decimal|string|binary)$/.test(kind)
        ? { type, apply: (value) => truncated(value, width, kind) }
        : undefined;
    default:
      return undefined;
  }
}

/** The lowest integers wrap around, as they do in Java. */
function truncated(value: Bound, width: number, kind: DataType['kind']): Bound {
  if (typeof value === 'number') return (value - (((value % width) + width) % width)) | 0;
  if (typeof value === 'bigint')
    return BigInt.asIntN(kind === 'long' ? 64 : 128, value - floorDivide(value, BigInt(width))[1]);
  if (kind === 'binary') return value.subarray(0, width);
  let end = 0;
  for (let left = width; left > 0 && end < value.length; left--) while ((value[++end] & 0xc0) === 0x80);
  return value.subarray(0, end);
}

/** MurmurHash3, x86 and 32 bits, with the seed 0. */
function murmur3(bytes: Buffer): number {
  const rotate = (word: number, by: number) => (word << by) | (word >>> (32 - by));
  const scramble = (word: number) => Math.imul(rotate(Math.imul(word, 0xcc9e2d51), 15), 0x1b873593);
  const whole = bytes.length & ~3;
  let hash = 0;
  for (let at = 0; at < whole; at += 4)
    hash = (Math.imul(rotate(hash ^ scramble(bytes.readInt32LE(at)), 13), 5) + 0xe6546b64) | 0;
  if (whole < bytes.length) hash ^= scramble(bytes.readUIntLE(whole, bytes.length - whole));
  hash ^= bytes.length;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

export type BoundKey = PartitionKey & Transform & { id: number };

/** Finds the keys' columns among a layout's fields. Refuses what cannot be partitioned by. */
export function boundKeys(keys: PartitionKey[], fields: Field[]): BoundKey[] {
  const nodes = keys.length > 0 ? nodesOf(fields).filter((it) => !it.isRepeated) : [];
  return keys.map((key) => {
    const node = nodeFor(key, nodes);
    if (!node) {
      const known = fields.slice(0, 30).map((it) => it.name);
      throw new Refusal(
        `partitionBy: the rows have no column ${key.source.join('.')}, only ${known.join(', ')}. ` +
          'Correct the name, or declare the column in schemaHints if the first files lack it.',
      );
    }
    const transform = transformOf(key.transform, node.type);
    if (transform) return { ...key, ...transform, source: node.path, id: node.id };
    const name = node.path.join('.');
    const step = /^(year|month|day|hour)$/.test(key.transform)
      ? `Give it a type of time, as with schemaHints="${name} TIMESTAMP"`
      : 'Choose another column or transform';
    throw new Refusal(
      `partitionBy: ${keyText(key)} does not go with ${name}, which is ${formatType(node.type)}. ${step}.`,
    );
  });
}

export function nodeFor({ source }: PartitionKey, nodes: Node[]): Node | undefined {
  const dotted = source.join('.').toLowerCase();
  return (
    nodes.find(({ path }) => isDeepStrictEqual(path, source)) ??
    nodes.find(({ path }) => [dotted, columnName(dotted)].includes(path.join('.').toLowerCase()))
  );
}

/** Equal for the same way of partitioning. */
export const signatureOf = (keys: Pick<BoundKey, 'id' | 'transform'>[]) =>
  keys.map(({ id, transform }) => `${transform} ${id}`).join();
