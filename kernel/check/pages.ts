import { allocate } from '../bytes';
import { Values } from '../write/values';

// Checks the pages of another writer's Parquet, so that they can go into a table as they are. Anything but the strictest
// form is turned down, and then the column is decoded as usual.

/** Numbers in Parquet's hybrid of runs and packed bits. Returns them, or 0 unless they fill the bytes exactly. */
export function unpack(start: usize, length: i32, bits: i32, count: i32): usize {
  const numbers = allocate(4 * count);
  const end = start + length;
  const mask = (u64(1) << u64(bits)) - 1;
  let at = start;
  for (let done = 0; done < count; ) {
    let header: u64 = 0;
    for (let shift: u64 = 0; shift === 0 || load<u8>(at - 1) >= 0x80; shift += 7) {
      if (at >= end || shift > 28) return 0;
      header |= u64(load<u8>(at++) & 0x7f) << shift;
    }
    const isPacked = (header & 1) !== 0;
    const run = isPacked ? 8 * (header >> 1) : header >> 1;
    const bytes = isPacked ? (header >> 1) * u64(bits) : u64((bits + 7) >> 3);
    if (run === 0 || bytes > u64(end - at) || (!isPacked && run > u64(count - done))) return 0;
    const last = done + i32(min(run, u64(count - done)));
    if (isPacked) {
      for (let bit: u64 = 0; done < last; bit += u64(bits))
        store<u32>(numbers + 4 * done++, u32((load<u64>(at + usize(bit >> 3)) >> (bit & 7)) & mask));
    } else {
      const value = load<u64>(at) & ((u64(1) << (8 * bytes)) - 1);
      if (value > mask) return 0;
      while (done < last) store<u32>(numbers + 4 * done++, u32(value));
    }
    at += usize(bytes);
  }
  return at === end ? numbers : 0;
}

/** How far a column's levels have come. The fields of a struct must agree on where it is null and how long its lists are. */
@unmanaged
export class Walk {
  rows: i32 = 0;
  /** In the row's list. */
  element: i32 = 0;
  lastLevel: i32 = 0;
  /** Eight bytes for each level: a sum over the places that are null there. That of the full level is over later elements. */
  sums: usize = 0;
}

export function newWalk(fullLevel: i32): Walk {
  const walk = new Walk();
  walk.sums = allocate(8 * (fullLevel + 1));
  memory.fill(walk.sums, 0, 8 * (fullLevel + 1));
  return walk;
}

export function rowsWalked(walk: Walk): i32 {
  return walk.rows;
}

export function sumAt(walk: Walk, level: i32): u64 {
  return load<u64>(walk.sums + 8 * level);
}

function note(walk: Walk, level: i32): void {
  let mixed = ((u64(walk.rows) << 32) | u64(walk.element)) * ((u64(0x9e3779b9) << 32) | 0x7f4a7c15);
  mixed = (mixed ^ (mixed >> 31)) * ((u64(0xbf58476d) << 32) | 0x1ce4e5b9);
  store<u64>(walk.sums + 8 * level, sumAt(walk, level) + (mixed ^ (mixed >> 29)));
}

/** `repeats` is 0 outside a list, whose elements exist from `listLevel` on. Returns how many values there are, or -1. */
export function walkLevels(walk: Walk, repeats: usize, levels: usize, count: i32, listLevel: i32, fullLevel: i32): i32 {
  let present = 0;
  for (let index = 0; index < count; index++) {
    const level = load<i32>(levels + 4 * index);
    if (repeats !== 0 && load<i32>(repeats + 4 * index) !== 0) {
      if (min(level, walk.lastLevel) < listLevel) return -1;
      walk.element++;
      note(walk, fullLevel);
    } else {
      walk.rows++;
      walk.element = 0;
    }
    walk.lastLevel = level;
    if (level > fullLevel) return -1;
    if (level === fullLevel) present++;
    else note(walk, level);
  }
  return present;
}

/** Sets a byte in `used` for each entry that is named. False if one does not exist. */
export function markEntries(numbers: usize, count: i32, used: usize, entries: u32): bool {
  for (let index = 0; index < count; index++) {
    const entry = load<u32>(numbers + 4 * index);
    if (entry >= entries) return false;
    store<u8>(used + entry, 1);
  }
  return true;
}

/** Values of one `width`, or strings if it is 0, whose lengths are wiped so that only their text is left. */
export function plainValues(start: usize, length: i32, width: i32, count: i32): Values | null {
  const values = new Values();
  values.count = count;
  values.width = width;
  values.data = start;
  if (width) return i64(width) * count === length ? values : null;
  if (count > length / 4) return null;
  values.starts = allocate(4 * count);
  values.ends = allocate(4 * count);
  let at = 0;
  for (let index = 0; index < count; index++) {
    if (length - at < 4) return null;
    const size = load<u32>(start + at);
    store<u32>(start + at, 0);
    at += 4;
    if (size > u32(length - at)) return null;
    store<i32>(values.starts + 4 * index, at);
    at += size;
    store<i32>(values.ends + 4 * index, at);
  }
  return at === length ? values : null;
}

/** Booleans, as the numbers that a column holds. */
export function plainBits(start: usize, length: i32, count: i32): Values | null {
  if (length !== (count + 7) >> 3) return null;
  const numbers = allocate(4 * count);
  for (let at = 0; at < count; at++) store<i32>(numbers + 4 * at, (i32(load<u8>(start + (at >> 3))) >> (at & 7)) & 1);
  return plainValues(numbers, 4 * count, 4, count);
}
