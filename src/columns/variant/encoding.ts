// Parquet's binary encoding of VARIANT. A column holds each value as its metadata followed by its value.

/** The two lowest bits of a value's first byte. */
export const Basic = { primitive: 0, shortString: 1, object: 2, array: 3 } as const;

/** The other six, for a primitive. */
export const Primitive = {
  ...{ null: 0, true: 1, false: 2, int8: 3, int16: 4, int32: 5, int64: 6, double: 7 },
  ...{ decimal4: 8, decimal8: 9, decimal16: 10, date: 11, timestamp: 12, zoneless: 13, float: 14 },
  ...{ binary: 15, string: 16, time: 17, timestampNanos: 18, zonelessNanos: 19, uuid: 20 },
};

export const VERSION = 1;
/** The most that maxNestingDepth allows. */
export const MAX_DEPTH = 1000;

/** Where the value starts, in a sound VARIANT at `start`. */
export function metadataEnd(buffer: Buffer, start: number): number {
  const width = (buffer[start] >> 6) + 1;
  const offsets = start + 1 + width;
  const count = buffer.readUIntLE(start + 1, width);
  return offsets + width * (count + 1) + buffer.readUIntLE(offsets + width * count, width);
}
