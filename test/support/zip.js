import { crc32, deflateRawSync } from 'node:zlib';

/** Little-endian numbers, each given as [bytes, value]. */
function fields(...pairs) {
  return Buffer.concat(pairs.map(([length, value]) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer, 0, length)));
}

/** A zip archive of `files`, by name. Any method but deflate (8) stores them as they are. */
export function zip(files, { method = 8, flags = 0, zip64 = false } = {}) {
  const [members, directory] = [[], []];
  let offset = 0;
  const narrow = (value) => [4, zip64 ? 0xffffffff : value];
  for (const [path, content] of Object.entries(files)) {
    const [name, data] = [Buffer.from(path), Buffer.from(content)];
    const stored = method === 8 ? deflateRawSync(data) : data;
    const extra = zip64 ? fields([2, 1], [2, 24], [8, data.length], [8, stored.length], [8, offset]) : Buffer.alloc(0);
    const head = fields([2, 45], [2, flags], [2, method], [4, 0], [4, crc32(data)]);
    const sizes = fields(narrow(stored.length), narrow(data.length), [2, name.length], [2, extra.length]);
    directory.push(fields([4, 0x02014b50], [2, 45]), head, sizes, fields([6, 0], [4, 0], narrow(offset)), name, extra);
    members.push(Buffer.concat([fields([4, 0x04034b50]), head, sizes, name, extra, stored]));
    offset += members.at(-1).length;
  }
  const [count, length] = [members.length, Buffer.concat(directory).length];
  const wideEnd = [
    fields([4, 0x06064b50], [8, 44], [4, 45], [8, 0], [8, count], [8, count], [8, length], [8, offset]),
    fields([4, 0x07064b50], [4, 0], [8, offset + length], [4, 1]),
  ];
  const end = fields([4, 0x06054b50], [4, 0], [2, count], [2, count], narrow(length), narrow(offset), [2, 0]);
  return Buffer.concat([...members, ...directory, ...(zip64 ? wideEnd : []), end]);
}
