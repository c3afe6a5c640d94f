import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import fc from 'fast-check';
import { expect } from 'vitest';
import { FileError } from '../../src/errors.js';
import { decode } from './decode.js';

export const fixture = (name) => readFileSync(join(import.meta.dirname, '../fixtures/typed', name));

export const decodeFixture = (name, options) => decode(name, fixture(name), options);

/** Up to four bytes changed, dropped or added, and sometimes the end cut off. */
export function mutationsOf(valid) {
  const place = fc.noBias(fc.nat(valid.length - 1));
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(0, 0x7f, 0x80, 0xff));
  const edit = fc.tuple(place, fc.constantFrom('set', 'set', 'set', 'set', 'drop', 'add'), byte);
  return fc
    .tuple(
      fc.array(edit, { minLength: 1, maxLength: 4 }),
      fc.oneof({ arbitrary: fc.constant(undefined), weight: 9 }, place),
    )
    .map(([edits, end]) => {
      const bytes = [...valid];
      for (const [at, kind, value] of edits)
        bytes.splice(at, kind === 'add' ? 0 : 1, ...(kind === 'drop' ? [] : [value]));
      return Buffer.from(bytes.slice(0, end));
    });
}

/** A damaged file gets a verdict, or else gives a number of rows that is `allowed`. */
export async function expectVerdictOrRows(name, bytes, allowed) {
  const outcome = await decode(name, bytes).catch((error) => {
    if (error instanceof FileError) return error;
    throw error;
  });
  if (outcome instanceof FileError) expect(outcome.message).toMatch(/\. [A-Z].*\.$/s);
  else expect(bytes.length === 0 ? [0] : allowed).toContain(outcome.tally.rows);
}

const LONG = avro.Type.forSchema('long');
const SYNC = Buffer.from('0123456789abcdef');
const sized = (bytes) => Buffer.concat([LONG.toBuffer(bytes.length), bytes]);

export const avroLong = (value) => LONG.toBuffer(value);

/** A container of `blocks`, each a count and the bytes to store. */
export function avroContainer(schema, blocks, metadata = {}) {
  const entries = Object.entries({ 'avro.schema': JSON.stringify(schema), ...metadata });
  return Buffer.concat([
    Buffer.from('Obj\x01'),
    avroLong(entries.length),
    ...entries.flat().map((text) => sized(Buffer.from(text))),
    avroLong(0),
    SYNC,
    ...blocks.flatMap(([count, bytes]) => [avroLong(count), sized(bytes), SYNC]),
  ]);
}

const bigLong = avro.types.LongType.__with({
  fromBuffer: (bytes) => bytes.readBigInt64LE(),
  toBuffer: (value) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value) => typeof value === 'bigint',
  compare: (a, b) => Number(a - b),
});

/** Records as avsc encodes them. Longs are BigInts. */
export function avroFile(schema, records, { codec = 'null', compress = (bytes) => bytes, metadata } = {}) {
  const type = avro.Type.forSchema(schema, {
    typeHook: (it) => (it === 'long' || it.type === 'long' ? bigLong : undefined),
  });
  const bytes = Buffer.concat(records.map((record) => type.toBuffer(record)));
  return avroContainer(schema, [[records.length, compress(bytes)]], { 'avro.codec': codec, ...metadata });
}

export const avroRecord = (fields, name = 'Row') => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
});
