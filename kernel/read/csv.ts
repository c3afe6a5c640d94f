import { isSame } from '../bytes';
import { skipBoolean } from './json-text';
import { INPUT_BYTES, input, Kind, Slot } from './slots';
import { isTime, putBoolean, putByRules, putBytes, putIsoTime, putShortNumber, Spelling } from './values';

export const MAX_CELLS: i32 = 1024;
export const MAX_NULL_BYTES: i32 = 64;
const NAME_KEYS = 4096;

const cells = memory.data(4 * MAX_CELLS, 4);
const unescaped = memory.data(INPUT_BYTES + 16);
const nullValue = memory.data(MAX_NULL_BYTES + 16);
/** Set at the key of each name in the header. */
const names = memory.data(NAME_KEYS);

let separator: u8 = 0;
let quote: u8 = 0;
let escapeByte: u8 = 0;
let escapeOfEscape: u8 = 0;
let comment: u8 = 0;
let trims = false;
let spansLines = false;
let nullLength = -1;
/** Each value of the row so far may be a name in the header. */
let mayBeHeader = false;

/** The bytes are 0 for none. The null value is at the start of the input. */
export function setDialect(
  sep: u8,
  quoteMark: u8,
  escapeMark: u8,
  escapeMarkOfEscape: u8,
  commentMark: u8,
  trimsBlanks: bool,
  multiLine: bool,
  nullBytes: i32,
): void {
  separator = sep;
  quote = quoteMark;
  escapeByte = escapeMark;
  escapeOfEscape = escapeMarkOfEscape;
  comment = commentMark;
  trims = trimsBlanks;
  spansLines = multiLine;
  nullLength = nullBytes;
  memory.copy(nullValue, input, max(0, nullBytes));
  memory.fill(names, 0, NAME_KEYS);
}

/** Rows that may hold only such names are not taken, since they may be the header again. */
export function markName(length: i32, first: i32, last: i32): void {
  store<u8>(names + keyOf(length, first, last), 1);
}

/** The same in either letter case. */
function keyOf(length: i32, first: i32, last: i32): i32 {
  return ((length * 61 + (first | 0x20)) * 61 + (last | 0x20)) & (NAME_KEYS - 1);
}

function mayBeName(from: usize, to: usize): bool {
  let start = from;
  let end = to;
  while (start < end && load<u8>(start) <= 0x20) start++;
  while (start < end && load<u8>(end - 1) <= 0x20) end--;
  // 0xef starts a byte order mark.
  if (start === end || load<u8>(start) === 0xef || load<u8>(from) === 0x1a) return true;
  return load<u8>(names + keyOf(i32(end - start), load<u8>(start), load<u8>(end - 1))) !== 0;
}

/** A cell with no slot has to be empty. */
export function bindCell(index: i32, slot: Slot | null): void {
  store<Slot | null>(cells + 4 * index, slot);
}

/** Takes rows of `count` cells that start before `pause`, for as long as all their values fit. Returns their end. */
export function readCsv(root: Slot, pause: usize, count: i32): usize {
  let end = input;
  while (end < input + pause && root.length < root.capacity && load<u8>(end) !== comment) {
    const next = readRow(root.length, end, count);
    if (next === 0) break;
    end = next;
    root.length++;
  }
  return end - input;
}

/** The next of these bytes, line break or zero. */
function nextOf(start: usize, a: u8, b: u8, c: u8): usize {
  let at = start;
  while (true) {
    const bytes = v128.load(at);
    let marks = v128.or(i8x16.eq(bytes, i8x16.splat(a)), i8x16.eq(bytes, i8x16.splat(b)));
    marks = v128.or(marks, i8x16.eq(bytes, i8x16.splat(c)));
    marks = v128.or(marks, v128.or(i8x16.eq(bytes, i8x16.splat(0x0a)), i8x16.eq(bytes, i8x16.splat(0x0d))));
    const found = i8x16.bitmask(v128.or(marks, i8x16.eq(bytes, i8x16.splat(0))));
    if (found !== 0) return at + ctz(found);
    at += 16;
  }
}

function readRow(row: i32, start: usize, count: i32): usize {
  let at = start;
  let isBlank = true;
  mayBeHeader = true;
  for (let index = 0; index < count; index++) {
    if (index > 0 && load<u8>(at++) !== separator) return 0;
    const slot = load<Slot | null>(cells + 4 * index);
    const first = load<u8>(at);
    if (first === 0) return 0;
    if (first === quote) {
      at = slot ? quotedCell(slot, row, at + 1) : 0;
      if (at === 0) return 0;
      isBlank = false;
      continue;
    }
    const end = nextOf(at, separator, 0, 0);
    if (end === at) continue;
    if (trims && (first <= 0x20 || load<u8>(end - 1) <= 0x20)) return 0;
    if (!slot || !put(slot, row, at, end)) return 0;
    if (first > 0x20) isBlank = false;
    at = end;
  }
  if (isBlank || mayBeHeader) return 0;
  if (load<u8>(at) === 0x0d) at++;
  return load<u8>(at) === 0x0a ? at + 1 : 0;
}

/** Only one that has no escapes other than doubled quotes. */
function quotedCell(slot: Slot, row: i32, start: usize): usize {
  let length: usize = 0;
  let from = start;
  let hasLines = false;
  while (true) {
    let at = nextOf(from, quote, escapeByte, escapeOfEscape);
    for (; spansLines && (load<u8>(at) === 0x0a || load<u8>(at) === 0x0d); hasLines = true)
      at = nextOf(at + 1, quote, escapeByte, escapeOfEscape);
    if (load<u8>(at) !== quote) return 0;
    const isDoubled = load<u8>(at + 1) === quote;
    if (hasLines && !isDoubled && (slot.kind !== Kind.String || mayHoldRows(start, at))) return 0;
    if (!isDoubled && from === start) return put(slot, row, start, at) ? at + 1 : 0;
    if (slot.kind !== Kind.String) return 0;
    memory.copy(unescaped + length, from, at + 1 - from);
    length += at + 1 - from;
    if (!isDoubled) return put(slot, row, unescaped, unescaped + length - 1) ? at + 1 : 0;
    from = at + 2;
  }
}

/** Whether a cell of several lines has a separator as rows do, and not only as prose does, with a space after it. */
function mayHoldRows(start: usize, end: usize): bool {
  for (let at = nextOf(start, separator, quote, 0); at < end; at = nextOf(at + 1, separator, quote, 0))
    if (load<u8>(at) === separator && (separator === 0x09 || separator === 0x20 || load<u8>(at + 1) !== 0x20))
      return true;
  return false;
}

function put(slot: Slot, row: i32, start: usize, end: usize): bool {
  if (mayBeHeader) mayBeHeader = mayBeName(start, end);
  if (i32(end - start) === nullLength && isSame(nullValue, start, nullLength)) return true;
  if (slot.length > row) return false;
  slot.length = row + 1;
  if (slot.kind === Kind.String) {
    putBytes(slot, row, start, end);
    return true;
  }
  if (start === end) return true;
  let reached: usize = 0;
  if (slot.kind === Kind.Long || slot.kind === Kind.Double) reached = putShortNumber(slot, row, start);
  else if (isTime(slot)) reached = putIsoTime(slot, row, start);
  else if (slot.kind === Kind.Boolean) {
    putBoolean(slot, row, load<u8>(start) === 0x74);
    reached = skipBoolean(start);
  }
  return reached === end || putByRules(slot, row, Spelling.Text, start, end);
}
