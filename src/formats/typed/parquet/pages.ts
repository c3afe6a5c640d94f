import { crc32 } from 'node:zlib';
import type { ReadingOptions } from '../../options.js';
import { Cursor } from '../cursor.js';
import { checkSize, Damage, VALUE_BYTES } from '../damage.js';
import type { Chunk } from './footer.js';
import { readStruct } from './thrift.js';

/** DuckDB writes pages of up to 100 MB, whatever the size of a record. */
const USUAL_PAGE_BYTES = 128 << 20;

/**
 * Checks a chunk's page headers, whose sizes the library allocates without question, and its checksums, which the
 * library ignores. Returns about how many bytes its values take once decoded.
 */
export function checkPages(bytes: Buffer, chunk: Chunk, options: ReadingOptions): number {
  const cursor = new Cursor(bytes);
  let decoded = 0;
  let values = 0;
  let dictionaryEntry = 0;
  while (cursor.left > 0) {
    const header = readStruct(cursor);
    const size = header.size(2);
    if (size > USUAL_PAGE_BYTES) checkSize('A page', size, options);
    const page = cursor.take(header.size(3));
    const checksum = header.number(4);
    if (checksum !== undefined && checksum >>> 0 !== crc32(page)) throw new Damage('a page fails its checksum');
    const entries = header.struct(7)?.size(1);
    if (entries !== undefined) {
      if (entries > Math.max(size, page.length)) throw new Damage('a dictionary has more entries than bytes');
      dictionaryEntry = size / Math.max(entries, 1);
    }
    const count = (header.struct(5) ?? header.struct(8))?.size(1) ?? 0;
    values += count;
    decoded += size + count * (dictionaryEntry + VALUE_BYTES);
  }
  if (values !== chunk.values) throw new Damage('the pages of a column do not add up to its count of values');
  return decoded;
}
