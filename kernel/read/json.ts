import { isSame } from '../bytes';
import {
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COMMA,
  isNull,
  OPEN_ARRAY,
  OPEN_OBJECT,
  putString,
  QUOTE,
  skipBoolean,
  skipColon,
  skipNumber,
  skipPlainString,
  skipSpace,
  skipValue,
} from './json-text';
import { input, Kind, memberOf, Slot } from './slots';
import { isTime, putBoolean, putByRules, putBytes, putIsoTime, putShortNumber, Spelling } from './values';

/** Takes objects that start before `pause`, for as long as all their values fit. Returns where the last one ends. */
export function readJson(root: Slot, pause: usize, levels: i32, needsComma: bool): usize {
  let end = input;
  for (let at = input; load<u8>(at) === OPEN_OBJECT && at < input + pause && root.length < root.capacity; ) {
    at = struct(root, root.length, at, levels - 1);
    if (at === 0) break;
    end = at;
    root.length++;
    at = skipSpace(at);
    if (load<u8>(at) === COMMA) at = skipSpace(at + 1);
    else if (needsComma) break;
  }
  return end - input;
}

function pastSpace(at: usize): usize {
  return load<u8>(at) > 0x20 ? at : skipSpace(at);
}

function struct(parent: Slot, row: i32, start: usize, levels: i32): usize {
  let at = pastSpace(start + 1);
  if (load<u8>(at) === CLOSE_OBJECT) return at + 1;
  let previous: Slot | null = null;
  while (load<u8>(at) === QUOTE) {
    let slot = previous ? previous.next : parent.first;
    if (!slot || !isSame(slot.key, at + 1, slot.keyLength)) {
      const keyEnd = skipPlainString(at);
      slot = keyEnd === 0 ? null : memberOf(parent, at + 1, i32(keyEnd - at - 1));
      if (previous) previous.next = slot;
      else parent.first = slot;
    }
    // A slot that already has this row means a repeated key.
    if (!slot || slot.length > row) return 0;
    previous = slot;
    at += 1 + slot.keyLength;
    at = load<u8>(at) === 0x3a ? pastSpace(at + 1) : skipColon(at);
    if (at !== 0) at = value(slot, row, at, levels);
    if (at === 0) return 0;
    at = pastSpace(at);
    if (load<u8>(at) !== COMMA) return load<u8>(at) === CLOSE_OBJECT ? at + 1 : 0;
    at = pastSpace(at + 1);
  }
  return 0;
}

function array(slot: Slot, row: i32, start: usize, levels: i32): usize {
  const element = slot.first;
  if (!element) return 0;
  let end = slot.end;
  let at = pastSpace(start + 1);
  while (load<u8>(at) !== CLOSE_ARRAY) {
    if (end > slot.end) at = load<u8>(at) === COMMA ? pastSpace(at + 1) : 0;
    if (at === 0 || end === element.capacity) return 0;
    at = value(element, end++, at, levels);
    if (at === 0) return 0;
    at = pastSpace(at);
  }
  slot.setEnd(row, end);
  return at + 1;
}

/** Keys are checked for repeats one against another, so a longer map is left to the decoder. */
const MAX_ENTRIES = 256;

function map(slot: Slot, row: i32, start: usize, levels: i32): usize {
  const keys = slot.first;
  const values = keys ? keys.next : null;
  if (!keys || !values) return 0;
  const firstKey = keys.end;
  let end = slot.end;
  let at = pastSpace(start + 1);
  while (load<u8>(at) !== CLOSE_OBJECT) {
    if (end > slot.end) at = load<u8>(at) === COMMA ? pastSpace(at + 1) : 0;
    if (at === 0 || load<u8>(at) !== QUOTE || end === keys.capacity || end - slot.end === MAX_ENTRIES) return 0;
    const key = keys.end;
    keys.length = end + 1;
    at = putString(keys, end, at);
    if (at === 0) return 0;
    for (let entry = slot.end, from = firstKey; entry < end; entry++) {
      const to = load<i32>(keys.values + 4 * entry);
      if (to - from === keys.end - key && isSame(keys.data + from, keys.data + key, to - from)) return 0;
      from = to;
    }
    at = skipColon(at);
    if (at !== 0) at = value(values, end++, at, levels);
    if (at === 0) return 0;
    at = pastSpace(at);
  }
  slot.setEnd(row, end);
  return at + 1;
}

function value(slot: Slot, row: i32, start: usize, levels: i32): usize {
  slot.length = row + 1;
  const first = load<u8>(start);
  const kind = slot.kind;
  let end: usize = 0;
  if (first === QUOTE) {
    if (kind === Kind.String) return putString(slot, row, start);
    if (isTime(slot)) end = putIsoTime(slot, row, start + 1);
    if (end !== 0 && load<u8>(end) === QUOTE) return end + 1;
  } else if (isNull(start)) return start + 4;
  else if (kind === Kind.Long || kind === Kind.Double) end = putShortNumber(slot, row, start);
  else if (kind === Kind.Boolean) {
    putBoolean(slot, row, first === 0x74);
    return skipBoolean(start);
  } else if (kind === Kind.Struct) {
    slot.setValid(row);
    return first === OPEN_OBJECT && levels > 0 ? struct(slot, row, start, levels - 1) : 0;
  } else if (kind === Kind.Array) return first === OPEN_ARRAY && levels > 0 ? array(slot, row, start, levels - 1) : 0;
  else if (kind === Kind.Map) return first === OPEN_OBJECT && levels > 0 ? map(slot, row, start, levels - 1) : 0;
  return end !== 0 && first !== QUOTE ? end : rarerValue(slot, row, start, levels);
}

function rarerValue(slot: Slot, row: i32, start: usize, levels: i32): usize {
  if (slot.kind === Kind.String) {
    const end = skipValue(start, levels);
    if (end !== 0) putBytes(slot, row, start, end);
    return end;
  }
  if (load<u8>(start) === QUOTE) {
    const end = skipPlainString(start);
    return end !== 0 && putByRules(slot, row, Spelling.String, start + 1, end - 1) ? end : 0;
  }
  const end = skipNumber(start);
  return end !== 0 && putByRules(slot, row, Spelling.Number, start, end) ? end : 0;
}
