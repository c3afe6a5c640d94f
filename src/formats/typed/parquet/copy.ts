import { isUtf8 } from 'node:buffer';
import type { Data } from 'apache-arrow';
import type { Column } from '../../../columns/column.js';
import type { Rows } from '../../../columns/rows.js';
import { MAX_SECONDS, MIN_SECONDS } from '../../../columns/times.js';
import { putScalar } from '../../../columns/typed-values.js';
import { FIRST_GREGORIAN_DAY } from '../calendar.js';
import type { Leaf } from './leaves.js';
import { isNull, type Node } from './schema.js';

const DAY = 86_400;

/**
 * The fast path: writes all of `data` into a column from row `start`, a buffer at a time. False if any value needs
 * rescuing, and then the caller truncates the column and goes value by value.
 */
export function copyColumn(rows: Rows, column: Column, start: number, node: Node, data: Data): boolean {
  if (node.leaf) return copyLeaf(column, start, node.leaf, data);
  // A map's keys have to be checked for repeats.
  if (column.kind !== node.type.kind || column.kind === 'map') return false;
  const offset = column.nextOffset;
  copyValidity(column, start, data);
  if (column.kind === 'array') {
    copyOffsets(column, start, data, offset);
    return (
      data.valueOffsets[0] === 0 && copyColumn(rows, column.children[0], offset, node.children[0], data.children[0])
    );
  }
  return node.children.every((child, index) => {
    const target = rows.target(column, child.name);
    if (typeof target !== 'object' || target.length > start) return false;
    return copyColumn(rows, target, start, child, data.children[index]);
  });
}

function copyLeaf(column: Column, start: number, leaf: Leaf, data: Data): boolean {
  const { type } = leaf;
  if (type.kind !== 'void' && !copyAsStored(column, start, leaf, data)) {
    for (let index = 0; index < data.length; index++) {
      if (isAbsent(column, start, data, index)) continue;
      if (!putScalar(column, start + index, type, leaf.get(data, index))) return false;
    }
  }
  column.padTo(start + data.length);
  return true;
}

/** Whether a leaf's values are those of the column, provided that they are in range. */
export function isStoredAs(column: Column, { type, asStored }: Leaf): boolean {
  const isSameKind = column.kind === type.kind || (column.kind === 'timestamp' && type.kind === 'timestamp_ntz');
  return isSameKind && (asStored !== undefined || type.kind === 'boolean');
}

/** Earlier dates and times may need a rebase. */
export const firstSecondOf = ({ asStored }: Leaf) =>
  asStored === 'CORRECTED' ? MIN_SECONDS : FIRST_GREGORIAN_DAY * DAY;

function copyAsStored(column: Column, start: number, leaf: Leaf, data: Data): boolean {
  // Arrow packs booleans into bits.
  if (!isStoredAs(column, leaf) || column.kind === 'boolean') return false;
  const { length, values, valueOffsets } = data;
  if (column.hasOffsets) {
    const bytes = values.subarray(valueOffsets[0], valueOffsets[length]);
    if (column.kind === 'string' && !isText(bytes, data)) return false;
    copyValidity(column, start, data);
    copyOffsets(column, start, data, column.data.length);
    column.data.append(bytes);
  } else if (column.kind === 'double' || column.kind === 'float') {
    copyValidity(column, start, data);
    column.doubles.set(values.subarray(0, length), start);
  } else {
    const width = values.BYTES_PER_ELEMENT / 4;
    const words = new Int32Array(values.buffer, values.byteOffset, width * length);
    if (!isInRange(column, words, firstSecondOf(leaf))) return false;
    copyValidity(column, start, data);
    column.words.set(words, width * start);
  }
  return true;
}

/** The whole is UTF-8, and no value starts inside a character. */
function isText(bytes: Uint8Array, { length, values, valueOffsets }: Data): boolean {
  const end = valueOffsets[length];
  for (let index = 0; index < length && valueOffsets[index] < end; index++) {
    if ((values[valueOffsets[index]] & 0xc0) === 0x80) return false;
  }
  return isUtf8(bytes);
}

function isInRange({ kind }: Column, words: Int32Array, firstSecond: number): boolean {
  if (kind === 'long' || kind === 'integer') return true;
  if (kind === 'date') return allBetween(words, 0, 1, firstSecond / DAY, MAX_SECONDS / DAY);
  if (kind === 'byte' || kind === 'short') {
    const limit = kind === 'byte' ? 2 ** 7 : 2 ** 15;
    return allBetween(words, 0, 1, -limit, limit - 1);
  }
  // By the high word alone, so the first and last hour or so take the slower way.
  return allBetween(words, 1, 2, (firstSecond * 1e6) / 2 ** 32, (MAX_SECONDS * 1e6) / 2 ** 32 - 1);
}

function allBetween(words: Int32Array, first: number, step: number, min: number, max: number): boolean {
  for (let at = first; at < words.length; at += step) if (words[at] < min || words[at] > max) return false;
  return true;
}

/** Statistics count a member of a null struct as null, whatever the library put there. */
function isAbsent({ parent }: Column, start: number, data: Data, index: number): boolean {
  return isNull(data, index) || (isInnerStruct(parent) && !parent.isValid(start + index));
}

function isInnerStruct(column: Column | undefined): column is Column {
  return column?.kind === 'struct' && column.parent !== undefined;
}

function copyValidity(column: Column, start: number, data: Data): void {
  const end = start + data.length;
  column.setAllValid(start, end);
  const { parent } = column;
  const isUnderNulls = isInnerStruct(parent) && !isAllValid(parent, start, end);
  if (data.nullCount === 0 && !isUnderNulls) return;
  for (let index = 0; index < data.length; index++) {
    if (isAbsent(column, start, data, index)) column.setNull(start + index);
  }
}

function isAllValid(column: Column, start: number, end: number): boolean {
  for (let row = start; row < end; row++) {
    if ((row & 7) === 0 && column.validity[row >> 3] === 0xff) row += 7;
    else if (!column.isValid(row)) return false;
  }
  return true;
}

function copyOffsets({ words }: Column, start: number, { length, valueOffsets }: Data, base: number): void {
  const shift = base - valueOffsets[0];
  for (let index = 1; index <= length; index++) words[start + index] = valueOffsets[index] + shift;
}
