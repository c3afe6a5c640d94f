import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { bzip2Block } from '../../src/formats/codecs/bzip2.js';
import { ExpansionGuard } from '../../src/formats/codecs/expansion.js';
import { snappyBlock } from '../../src/formats/codecs/snappy.js';
import { zstdBlock } from '../../src/formats/codecs/zstd.js';
import { openZip } from '../../src/formats/zip.js';
import { decode } from '../support/decode.js';
import { cuts, mutated, outcomeOf, SEEDED } from '../support/mutate.js';
import { zip } from '../support/zip.js';

// Written by the zstd tool, libbzip2 and Rust's snap. `rows` holds TEXT, and `spaces` 100 MiB of spaces.
const fixture = (name) => readFileSync(join(import.meta.dirname, '../fixtures/compressed', name));
const ROWS = Array.from({ length: 40 }, (_, id) => ({ id: String(id), s: 'a'.repeat((id * 7) % 300) }));
const TEXT = ROWS.map(({ id, s }) => `{"id":${id},"s":"${s}"}\n`).join('');
const anyByte = fc.uint8Array({ maxLength: 2 });

describe.each([
  ['gz', gzipSync(TEXT)],
  ['deflate', deflateSync(TEXT)],
  ...['zst', 'bz2', 'sz', 'snappy'].map((suffix) => [suffix, fixture(`rows.json.${suffix}`)]),
])('.%s', (suffix, bytes) => {
  const name = `F.JSON.${suffix.toUpperCase()}`;

  test('two members load, in any chunks', async () => {
    for (const chunks of [[1 << 20], [1], [bytes.length]]) {
      expect((await decode(name, Buffer.concat([bytes, bytes]), {}, chunks)).rows).toEqual([...ROWS, ...ROWS]);
    }
  });

  test.each([
    ['cut short', bytes.subarray(0, -1)],
    ['cut in its second member', Buffer.concat([bytes, bytes.subarray(0, 20)])],
    ['followed by plain rows', Buffer.concat([bytes, Buffer.from('{"id":40}\n')])],
    ['followed by a zero and plain rows', Buffer.concat([bytes, Buffer.from('\0{"id":40}\n')])],
  ])('a file %s fails', async (_, content) => {
    await expect(decode(name, content)).rejects.toThrow('cut short or damaged');
  });

  // Hadoop's blocks have no checksum, so there damage can only be required not to crash.
  test('damage fails the file, or changes nothing', () =>
    fc.assert(
      fc.asyncProperty(mutated(bytes, anyByte), cuts, async (content, chunks) => {
        const { rows, failure } = await outcomeOf(decode(name, content, {}, chunks));
        if (failure || suffix === 'snappy') expect(failure ?? rows).toBeDefined();
        else expect(rows).toEqual(ROWS);
      }),
      SEEDED,
    ));
});

test.each(['zst', 'bz2', 'sz'])('.%s is known by its first bytes, and plain text despite that name', async (suffix) => {
  expect((await decode('f.json', fixture(`rows.json.${suffix}`))).rows).toEqual(ROWS);
  expect((await decode(`f.json.${suffix}`, TEXT)).rows).toEqual(ROWS);
});

test.each([
  ['zstd', zstdBlock, fixture('rows.json.zst'), TEXT],
  ['bzip2', bzip2Block, fixture('rows.json.bz2'), TEXT],
  ['snappy', snappyBlock, Buffer.from([9, 0, 0x61, 0x11, 1]), 'a'.repeat(9)],
])('a %s block is decoded up to a length, and only whole', (_, decodeBlock, block, text) => {
  expect(Buffer.from(decodeBlock(block, text.length)).toString()).toBe(text);
  expect(() => decodeBlock(block, text.length - 1)).toThrow('holds more than');
  expect(() => decodeBlock(block.subarray(0, -2), text.length)).toThrow('damaged');
});

test('maxCompressionRatio stops a file that expands without end, and can be raised', async () => {
  const [zstd, bzip2] = [fixture('spaces.json.zst'), fixture('spaces.json.bz2')];
  await expect(decode('f.json', bzip2)).rejects.toThrow('maxCompressionRatio (500)');
  await expect(decode('f.zip', zip({ 'f.json.zst': zstd }))).rejects.toThrow('maxCompressionRatio (500)');
  expect(() => new ExpansionGuard(500).block(zstd, zstdBlock)).toThrow('maxCompressionRatio (500)');
  expect((await decode('f.json', zstd, { maxCompressionRatio: 100_000 })).rows).toEqual([]);
});

describe('zip', () => {
  const files = { 'a.json': '{"id":1}', 'd/': '', 'd/b.CSV': 'id\n2\n', 'c.json.gz': gzipSync('{"id":3}') };
  const ids = ['1', '2', '3'].map((id) => ({ id }));

  test.each([{}, { method: 0 }, { zip64: true }])('members load by their names, with %j', async (layout) => {
    const hidden = { '__MACOSX/._a.json': '\0', '.DS_Store': '\0', 'empty.json': '' };
    expect(await decode('f.ZIP', zip({ ...files, ...hidden }, layout))).toMatchObject({ rows: ids, warnings: [] });
  });

  test('a member of no known format is named, and loads if format is set', async () => {
    const archive = zip({ 'a.json': '{"id":1}', 'b.txt': '{"id":2}' });
    expect(await decode('f.zip', archive)).toMatchObject({
      rows: [ids[0]],
      warnings: [expect.stringContaining('b.txt')],
    });
    expect((await decode('f', archive, { format: 'json' })).rows).toEqual(ids.slice(0, 2));
  });

  const wide = zip(files, { zip64: true });
  function withEndField(at, value) {
    const archive = zip(files);
    archive.writeUInt16LE(value, archive.length - 22 + at);
    return archive;
  }

  test('members past a count that has wrapped round are listed, in two requests', async () => {
    const names = Array.from({ length: 0x10001 }, (_, index) => [`f${index}`, '']);
    const archive = zip(Object.fromEntries(names), { method: 0 });
    const read = vi.fn(({ start, end }) => [archive.subarray(start, end)]);
    expect((await openZip({ size: archive.length, read })).length).toBe(names.length);
    expect(read).toHaveBeenCalledTimes(2);
  });

  test("a store's error is not taken for damage", async () => {
    const error = new Error('connection reset');
    const read = () => Readable.from([Promise.reject(error)]);
    await expect(openZip({ size: 100, read })).rejects.toBe(error);
  });

  test.each([
    ['one bad member', zip({ ...files, 'bad.json': '[{"id":' }), 'Member bad.json: It ends in the middle'],
    ['a password', zip(files, { flags: 1 }), 'encrypted'],
    ['another method', zip(files, { method: 14 }), 'method 14'],
    ['no end', zip(files).subarray(0, -5), 'cut short'],
    ['another archive before it', Buffer.concat([zip(files), zip(files)]), 'damaged'],
    ['a zip64 archive before it', Buffer.concat([wide, wide]), 'damaged'],
    ['a count of members that is too low', withEndField(10, 1), 'members are missing'],
    ['other parts', withEndField(4, 1), 'split zip archive'],
    ['strong encryption', zip(files, { flags: 0x41 }), 'encrypted'],
    ['an archive inside', zip({ 'in.zip': zip(files) }), 'inside an archive'],
    ['only unknown members', zip({ 'a.txt': 'x' }), 'Set the format option'],
  ])('with %s, it fails', async (_, content, cause) => {
    await expect(decode('f.zip', content)).rejects.toThrow(cause);
  });

  test.each([{}, { method: 0, zip64: true }])('damage fails the archive, or loses nothing in silence: %j', (layout) =>
    fc.assert(
      fc.asyncProperty(mutated(zip(files, layout), anyByte), async (content) => {
        const { rows, warnings, failure } = await outcomeOf(decode('f.zip', content));
        expect(failure || warnings.length > 0 ? ids : rows).toEqual(ids);
      }),
      { ...SEEDED, numRuns: 1000 },
    ),
  );
});
