import { expect, test } from 'vitest';
import { Cursor } from '../../../src/formats/typed/cursor.js';
import { lz4Block } from '../../../src/formats/typed/orc/lz4.js';
import { booleanRuns, integerRuns } from '../../../src/formats/typed/orc/run-length.js';
import { timestampReader } from '../../../src/formats/typed/orc/timestamps.js';
import { decode } from '../../support/decode.js';

const cursor = (hex) => new Cursor(Buffer.from(hex.replaceAll(' ', ''), 'hex'));

test.each([
  ['a falling run', 1, true, '01 fe 03', [-2, -4, -6, -8]],
  ['literals', 1, false, 'fe 01 ac02', [1, 300]],
  ['a short repeat', 2, true, '09 0101', [-129, -129, -129, -129]],
  ['packed bits', 2, false, '44 02 e5 80', [7, 1, 3]],
  ['64 bits', 2, true, '7e 00 ffffffffffffffff', [-(2n ** 63n)]],
  ['a fixed step', 2, false, 'c0 02 0a 05', [10, 7, 4]],
  ['falling steps', 2, false, 'c6 03 64 01 2f', [100, 99, 97, 82]],
  ['a patch on a negative base', 2, true, '86 02 03 21 85 1230 a8', [-4, -3, 158]],
])('run-length encoding: %s', (_, version, signed, hex, values) => {
  const next = integerRuns(cursor(hex), version, signed);
  expect(values.map(() => next())).toEqual(values);
  expect(next).toThrow('past the end');
});

test('booleans start at the high bit', () => {
  const next = booleanRuns(cursor('ff a0'));
  expect([next(), next(), next(), next()]).toEqual([true, false, true, false]);
});

test("a timestamp is the time on its writer's clock, summer or winter", () => {
  const clock = (zone, days) =>
    new Date(
      Number(
        timestampReader(
          () => days * 86_400,
          () => 0,
          zone,
        )() / 1_000_000n,
      ),
    ).toISOString();
  expect(clock('America/Los_Angeles', 0)).toBe('2015-01-01T00:00:00.000Z');
  expect(clock('America/Los_Angeles', 181)).toBe('2015-07-01T01:00:00.000Z');
  expect(clock('GMT+08:00', 181)).toBe('2015-07-01T00:00:00.000Z');
  expect(() => clock('Mars/Olympus', 0)).toThrow('the time zone "Mars/Olympus"');
});

test('an LZ4 copy may overlap itself, but not start before the block or outgrow it', () => {
  const { bytes } = cursor('2f 6162 0200 01 10 63');
  expect(Buffer.from(lz4Block(bytes, 100)).toString()).toBe(`${'ab'.repeat(11)}c`);
  expect(() => lz4Block(bytes, 10)).toThrow('more than the 10 bytes');
  expect(() => lz4Block(cursor('10 61 0200').bytes, 100)).toThrow('before the block');
});

test('another format is named', async () => {
  await expect(decode('a.orc', 'id,total\n1,2\n')).rejects.toThrow('not a whole ORC file');
});
