// Thrift's compact protocol, in which Parquet keeps its footer and page headers.

export const [TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT] = Array.from(
  { length: 12 },
  (_, index) => index + 1,
);

/** A number is written as an i32 and a bigint as an i64; neither is negative. */
export type Written = Int8 | number | bigint | string | Uint8Array | Written[] | WrittenStruct;
export type WrittenStruct = { [id: number]: Written | boolean | undefined };

/** The highest that a field of Parquet's has, of those that are written. */
const MAX_ID = 16;

export class Int8 {
  constructor(readonly value: number) {}
}

export function write(value: Written, out: number[] = []): number[] {
  if (typeof value === 'number' || typeof value === 'bigint') writeVarint(2 * Number(value), out);
  else if (typeof value === 'string') write(Buffer.from(value), out);
  else if (value instanceof Int8) out.push(value.value);
  else if (value instanceof Uint8Array) {
    writeVarint(value.length, out);
    for (const byte of value) out.push(byte);
  } else if (Array.isArray(value)) {
    out.push((Math.min(value.length, 15) << 4) | typeOf(value[0]));
    if (value.length >= 15) writeVarint(value.length, out);
    for (const item of value) write(item, out);
  } else {
    let previous = 0;
    // Counting up is several times as quick as listing keys that are numbers.
    for (let id = 1; id <= MAX_ID; id++) {
      const field = value[id];
      if (field === undefined) continue;
      const step = id - previous;
      out.push((step > 15 ? 0 : step << 4) | typeOf(field));
      if (step > 15) writeVarint(2 * id, out);
      previous = id;
      if (typeof field !== 'boolean') write(field, out);
    }
    out.push(0);
  }
  return out;
}

function typeOf(value: Written | boolean = {}): number {
  if (typeof value === 'boolean') return value ? TRUE : FALSE;
  if (typeof value === 'string' || value instanceof Uint8Array) return BINARY;
  if (value instanceof Int8) return BYTE;
  if (typeof value === 'object') return Array.isArray(value) ? LIST : STRUCT;
  return typeof value === 'bigint' ? I64 : I32;
}

function writeVarint(value: number, out: number[]): void {
  let rest = value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) out.push((rest % 128) | 128);
  out.push(rest);
}
