import { hashOf, isSame, PADDING } from '../bytes';

// Where a run of rows is built, one slot a column. Rows and offsets count from the run's start.

/** How much text a run can see. No slot gets more bytes than that. */
export const INPUT_BYTES: i32 = 64 << 10;
const MAX_ROWS: i32 = 2048;
const MAX_ELEMENTS: i32 = 16384;
const KEY_BITS: i32 = 12;

export const input = memory.data(INPUT_BYTES + PADDING, 16);
/** The validity of the slot that was sealed last. */
export const bits = memory.data(MAX_ELEMENTS / 8 + 8);
const byKey = memory.data(4 << KEY_BITS, 4);

/** In the order of `KINDS` in src/formats/kernel/slots.ts. */
export enum Kind {
  Other,
  String,
  Long,
  Double,
  Boolean,
  Date,
  Timestamp,
  TimestampNtz,
  Struct,
  Array,
  Map,
}

@unmanaged
export class Slot {
  kind: Kind = Kind.Other;
  id: i32 = 0;
  /** One past the last row written, null or not. */
  length: i32 = 0;
  capacity: i32 = 0;
  /** Bytes a row in `values`. */
  width: i32 = 0;
  /** A byte a row. */
  valid: usize = 0;
  /** Values; or where each valid row's bytes or elements end. */
  values: usize = 0;
  data: usize = 0;
  /** The bytes or elements so far. */
  end: i32 = 0;
  parent: Slot | null = null;
  /** An array's elements or a map's keys; or the member of a struct that came first last time. */
  first: Slot | null = null;
  /** The member that followed this one last time; or, after a map's keys, its values. */
  next: Slot | null = null;
  sameHash: Slot | null = null;
  /** As JSON spells it, less the opening quote. */
  key: usize = 0;
  keyLength: i32 = 0;

  get hasElements(): bool {
    return this.kind === Kind.Array || this.kind === Kind.Map;
  }

  setValid(row: i32): void {
    store<u8>(this.valid + row, 1);
  }

  setEnd(row: i32, end: i32): void {
    this.setValid(row);
    store<i32>(this.values + 4 * row, end);
    this.end = end;
  }
}

/** Forgets every slot. */
export function clearSlots(): void {
  heap.reset();
  memory.fill(byKey, 0, 4 << KEY_BITS);
}

/** The slot's key is at the start of the input. */
export function addSlot(parent: Slot | null, id: i32, kind: Kind, width: i32, keyLength: i32): Slot {
  const slot = new Slot();
  slot.id = id;
  slot.kind = kind;
  slot.width = width;
  slot.parent = parent;
  slot.capacity = parent ? (parent.hasElements ? MAX_ELEMENTS : parent.capacity) : MAX_ROWS;
  slot.valid = heap.alloc(slot.capacity + PADDING);
  memory.fill(slot.valid, 0, slot.capacity + PADDING);
  slot.values = heap.alloc(slot.capacity * width);
  if (kind === Kind.String) slot.data = heap.alloc(INPUT_BYTES + PADDING);
  if (!parent) return slot;
  if (parent.hasElements) {
    const keys = parent.first;
    if (keys) keys.next = slot;
    else parent.first = slot;
  } else {
    slot.key = heap.alloc(keyLength + PADDING);
    slot.keyLength = keyLength;
    memory.copy(slot.key, input, keyLength);
    const bucket = bucketOf(parent, input, keyLength);
    slot.sameHash = load<Slot | null>(bucket);
    store<Slot>(bucket, slot);
  }
  return slot;
}

/** How many rows the run has. */
export function takeCount(root: Slot): i32 {
  const count = root.length;
  root.length = 0;
  return count;
}

export function valuesOf(slot: Slot): usize {
  return slot.values;
}

export function dataOf(slot: Slot): usize {
  return slot.data;
}

export function memberOf(parent: Slot, key: usize, length: i32): Slot | null {
  let slot = load<Slot | null>(bucketOf(parent, key, length));
  while (slot && (slot.parent !== parent || slot.keyLength !== length || !isSame(slot.key, key, length)))
    slot = slot.sameHash;
  return slot;
}

function bucketOf(parent: Slot, key: usize, length: i32): usize {
  return byKey + 4 * usize(hashOf(parent.id, key, length) >> (32 - KEY_BITS));
}

/**
 * Turns the first `count` rows into Arrow's form, for a column that has `row` rows and `offset` bytes or elements.
 * The slot is then empty, also of a row that was given up. Returns how many rows there are, or -1 if it was not touched.
 */
export function seal(slot: Slot, count: i32, row: i32, offset: i32): i32 {
  if (slot.length === 0) return -1;
  const length = min(count, slot.length);
  const valid = slot.valid;
  memory.fill(valid + length, 0, slot.length - length);
  if (slot.kind === Kind.String || slot.hasElements) {
    for (let at = 0, end = 0, values = slot.values; at < length; at++, values += 4) {
      end = select(load<i32>(values), end, load<u8>(valid + at));
      store<i32>(values, offset + end);
    }
  }
  let carried = 0;
  for (let at = 0; at < length + 8; at += 16) {
    carried |= i8x16.bitmask(i8x16.neg(v128.load(valid + at))) << (row & 7);
    store<u16>(bits + (at >> 3), carried);
    carried >>>= 16;
  }
  memory.fill(valid, 0, length);
  slot.length = slot.end = 0;
  return length;
}
