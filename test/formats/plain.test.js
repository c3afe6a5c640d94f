import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { parsePathPattern, partitionsOf } from '../../src/formats/partitions.js';
import { decode } from '../support/decode.js';

test.each([
  ['1\r\n\n 2 \r3', {}, ['1', '', ' 2 ', '3']],
  ['1\n2\n', { inferColumnTypes: true }, ['1', '2']],
  ['a\nb--c--', { lineSep: '--' }, ['a\nb', 'c']],
  ['first\nsecond\n', { wholeText: true }, ['first\nsecond\n']],
  [gzipSync('a\nb'), {}, ['a', 'b']],
  ['a', { schema: 'line STRING' }, ['a']],
])('the text %j with %j', async (content, options, values) => {
  for (const chunks of [[1 << 20], [1]]) {
    const { rows } = await decode('f', content, { format: 'text', ...options }, chunks);
    expect(rows.flatMap(Object.values)).toEqual(values);
  }
});

test('binaryFile keeps the bytes as they are stored', async () => {
  const content = gzipSync('a');
  expect(await decode('f.zip', content, { format: 'binaryFile' }, [3])).toMatchObject({
    schema: 'path STRING, modificationTime TIMESTAMP, length BIGINT, content BINARY',
    rows: [{ path: 'f.zip', modificationTime: '1970-01-01T00:00:00.000000', length: BigInt(content.length), content }],
  });
});

test('binaryFile has no size limit when the schema leaves the content out', async () => {
  const options = { format: 'binaryFile', schema: 'length BIGINT', maxRecordSize: 1 };
  expect(await decode('f', 'abc', options)).toMatchObject({ rows: [{ length: 3n }], rescued: [null] });
});

test.each([
  ['{y}/{m}', '2026/01/31/f.json', { y: '2026', m: '01' }],
  ['*/dt.{y}-{m}', 'logs/dt.2026-01/k=v/f.json', { k: 'v', y: '2026', m: '01' }],
  ['**/year{y}', 'a/b/year2026/f.json', { y: '2026' }],
  ['{y}/{m}', '2026/f.json', {}],
])('pathPattern %s on %s', (pattern, path, columns) => {
  expect(Object.fromEntries(partitionsOf(path, parsePathPattern(pattern)))).toEqual(columns);
});

test.each(['a/b', '{y}{m}', '{y}/{Y}', '{a b}'])('pathPattern %s is refused', (pattern) => {
  expect(() => parsePathPattern(pattern)).toThrow();
});
