import { Levels } from './levels';

// A function writes at `out`, and returns the end.

/** A shorter run takes more room than its packed bits. */
const MIN_RUN: i32 = 16;

export function bitWidth(max: i32): i32 {
  return 32 - clz(max);
}

export function writeLevels(out: usize, levels: Levels): usize {
  const next = writeSized(out, levels.repetition, levels.count, levels.maxRepetition);
  return writeSized(next, levels.definition, levels.count, levels.maxDefinition);
}

function writeSized(out: usize, values: usize, count: i32, max: i32): usize {
  if (max === 0) return out;
  const end = values
    ? writeHybrid(out + 4, values, count, bitWidth(max))
    : writeRun(out + 4, max, count, bitWidth(max));
  store<i32>(out, i32(end - out) - 4);
  return end;
}

/** Of eight values. */
function sameAtStart(values: usize, wanted: v128): i32 {
  return ctz(~i16x8.bitmask(i16x8.eq(v128.load(values), wanted)));
}

/** 16-bit values in Parquet's hybrid of runs and packed bits. It takes under three bytes each. */
export function writeHybrid(start: usize, values: usize, count: i32, width: i32): usize {
  let out = start;
  let packedFrom = 0;
  // Packed bits come in groups of eight values, so a run can start only after a whole group.
  for (let at = 0; at < count; ) {
    const value = load<u16>(values + 2 * at);
    const wanted = i16x8.splat(value);
    let end = at + sameAtStart(values + 2 * at, wanted);
    if (end === at + 8) {
      // The step does not wait for the comparison, which makes long runs several times quicker.
      while (end < count && !v128.any_true(v128.xor(v128.load(values + 2 * end), wanted))) end += 8;
      if (end < count) end += sameAtStart(values + 2 * end, wanted);
    }
    end = min(end, count);
    if (end - at < MIN_RUN) at += 8;
    else {
      out = writeRun(writePacked(out, values, packedFrom, at, width), value, end - at, width);
      at = packedFrom = end;
    }
  }
  return writePacked(out, values, packedFrom, count, width);
}

function writeRun(start: usize, value: i32, count: i32, width: i32): usize {
  const out = writeVarint(start, count * 2);
  store<u16>(out, value);
  return out + ((width + 7) >> 3);
}

function writePacked(start: usize, values: usize, first: i32, end: i32, width: i32): usize {
  if (first === end) return start;
  const groups = (end - first + 7) >> 3;
  const out = writeVarint(start, groups * 2 + 1);
  let to = out;
  let bits: u64 = 0;
  let used = 0;
  for (let at = first; at < end; at++) {
    bits |= u64(load<u16>(values + 2 * at)) << u64(used);
    used += width;
    if (used < 32) continue;
    store<u32>(to, u32(bits));
    to += 4;
    bits >>= 32;
    used -= 32;
  }
  v128.store(to + 8, i8x16.splat(0));
  store<u64>(to, bits);
  return out + groups * width;
}

function writeVarint(start: usize, value: i32): usize {
  let out = start;
  let rest = value;
  for (; rest >= 128; rest >>>= 7) store<u8>(out++, (rest & 127) | 128);
  store<u8>(out, rest);
  return out + 1;
}
