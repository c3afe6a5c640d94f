import { allocate } from '../bytes';

/** Where a column's values stand among the nulls and lists above it. */
@unmanaged
export class Levels {
  count: i32 = 0;
  /** Each is `count` 16-bit levels, or 0 where all are at their maximum. */
  repetition: usize = 0;
  definition: usize = 0;
  maxRepetition: i32 = 0;
  maxDefinition: i32 = 0;
  /** How many are at `maxDefinition`, and so have a row in the column. */
  present: i32 = 0;
  /** Those rows, or 0 where they are simply the first `present`. */
  rows: usize = 0;

  rowAt(index: i32): i32 {
    return this.rows ? load<i32>(this.rows + 4 * index) : index;
  }

  /** Rows ascend, so the last one tells whether any was left out. */
  setRows(rows: usize, present: i32): void {
    this.present = present;
    this.rows = present === 0 || load<i32>(rows + 4 * (present - 1)) === present - 1 ? 0 : rows;
  }
}

export function topLevels(count: i32): Levels {
  const levels = new Levels();
  levels.count = levels.present = count;
  return levels;
}

export function countOf(levels: Levels): i32 {
  return levels.count;
}

export function presentOf(levels: Levels): i32 {
  return levels.present;
}

/** The rows that are present, or 0 where they are the first ones. */
export function placesOf(levels: Levels): usize {
  return levels.rows;
}

/** One past the last row that is present. */
export function rowsOf(levels: Levels): i32 {
  return levels.present === 0 ? 0 : levels.rowAt(levels.present - 1) + 1;
}

function levelAt(levels: usize, index: i32, max: i32): i32 {
  return levels ? i32(load<u16>(levels + 2 * index)) : max;
}

function isValid(validity: usize, row: i32): bool {
  return ((load<u8>(validity + (row >> 3)) >> u8(row & 7)) & 1) !== 0;
}

function areValid(validity: usize, count: i32): bool {
  let row = 0;
  while (row + 64 <= count && load<i64>(validity + (row >> 3)) === -1) row += 64;
  while (row < count && isValid(validity, row)) row++;
  return row === count;
}

export function withoutNulls(outer: Levels, validity: usize): Levels {
  const depth = outer.maxDefinition;
  const inner = new Levels();
  memory.copy(changetype<usize>(inner), changetype<usize>(outer), offsetof<Levels>());
  inner.maxDefinition++;
  const isDense = !outer.definition && !outer.rows;
  if (isDense && areValid(validity, outer.present)) return inner;
  inner.definition = allocate(2 * outer.count);
  const rows = allocate(4 * outer.present);
  const present = isDense
    ? markDense(outer.count, depth, validity, inner.definition, rows)
    : markSparse(outer, validity, inner.definition, rows);
  inner.setRows(rows, present);
  return inner;
}

/** Eight rows at a time, as a wide table is mostly such columns. Returns how many are present. */
function markDense(count: i32, depth: i32, validity: usize, definition: usize, rows: usize): i32 {
  let present = 0;
  const absent = i16x8.splat(i16(depth));
  for (let row = 0; row < count; row += 8) {
    if ((row & 31) === 0 && row + 32 <= count && load<i32>(validity + (row >> 3)) === 0) {
      const at = definition + 2 * row;
      v128.store(at, absent);
      v128.store(at, absent, 16);
      v128.store(at, absent, 32);
      v128.store(at, absent, 48);
      row += 24;
      continue;
    }
    let bits = i32(load<u8>(validity + (row >> 3))) & (0xff >> max(0, row + 8 - count));
    const lanes = v128.and(i16x8.splat(i16(bits)), i16x8(1, 2, 4, 8, 16, 32, 64, 128));
    v128.store(definition + 2 * row, i16x8.add(absent, i16x8.min_u(lanes, i16x8.splat(1))));
    for (; bits !== 0; bits &= bits - 1) store<i32>(rows + 4 * present++, row + ctz(bits));
  }
  return present;
}

function markSparse(outer: Levels, validity: usize, definition: usize, rows: usize): i32 {
  const depth = outer.maxDefinition;
  let present = 0;
  for (let index = 0, next = 0; index < outer.count; index++) {
    let level = levelAt(outer.definition, index, depth);
    if (level === depth) {
      const row = outer.rowAt(next++);
      store<i32>(rows + 4 * present, row);
      present += i32(isValid(validity, row));
      level += i32(isValid(validity, row));
    }
    store<u16>(definition + 2 * index, level);
  }
  return present;
}

export function elementsOf(outer: Levels, offsets: usize): Levels {
  const depth = outer.maxDefinition;
  const elements = load<i32>(offsets + 4 * rowsOf(outer));
  const inner = new Levels();
  inner.maxDefinition = depth + 1;
  inner.maxRepetition = outer.maxRepetition + 1;
  const definition = allocate(2 * (outer.count + elements));
  const repetition = allocate(2 * (outer.count + elements));
  const rows = allocate(4 * elements);
  let count = 0;
  let present = 0;
  for (let index = 0, next = 0; index < outer.count; index++) {
    const level = levelAt(outer.definition, index, depth);
    const first = count;
    if (level === depth) {
      const bounds = offsets + 4 * outer.rowAt(next++);
      for (let element = load<i32>(bounds), end = load<i32>(bounds + 4); element < end; element++, count++) {
        store<i32>(rows + 4 * present++, element);
        store<u16>(definition + 2 * count, depth + 1);
        store<u16>(repetition + 2 * count, inner.maxRepetition);
      }
    }
    if (count === first) store<u16>(definition + 2 * count++, level);
    store<u16>(repetition + 2 * first, levelAt(outer.repetition, index, outer.maxRepetition));
  }
  inner.count = count;
  inner.repetition = repetition;
  inner.definition = present === count ? 0 : definition;
  inner.setRows(rows, present);
  return inner;
}
