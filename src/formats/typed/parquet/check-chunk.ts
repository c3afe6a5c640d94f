import { isUtf8 } from 'node:buffer';
import { createRequire } from 'node:module';
import { Bounds } from '../../../parquet/bounds.js';
import type { CheckedChunk } from '../../../parquet/copied-chunk.js';
import { bytesAt, copyIn, kernel, withKernel } from '../../../parquet/kernel.js';
import type { StoredPage } from '../../../parquet/pages.js';
import type { DataType } from '../../../schema/data-type.js';
import { Cursor } from '../cursor.js';
import { readStruct, type Struct } from './thrift.js';

const [UNCOMPRESSED, SNAPPY] = [0, 1];
const [DATA_PAGE, DICTIONARY_PAGE] = [0, 2];
const [PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY] = [0, 2, 3, 8];
/** Of what the kernel holds for one chunk. */
const MAX_WORKING_BYTES = 192 << 20;

/** Of a stored value in bytes, or 0 for those of any length. Booleans are bits. */
const WIDTHS: Partial<Record<DataType['kind'], number>> = {
  ...{ string: 0, binary: 0, boolean: 0, byte: 4, short: 4, integer: 4, date: 4 },
  ...{ long: 8, double: 8, timestamp: 8, timestamp_ntz: 8 },
};

export const mayBeChecked = ({ kind }: DataType, codec: number) =>
  kind in WIDTHS && (codec === SNAPPY || codec === UNCOMPRESSED);

/** A leaf whose every parent is optional, and which is in one list at most. */
export interface LeafForm {
  type: DataType;
  /** The definition level of a value, and that of an element of its list, or 0. */
  fullLevel: number;
  listLevel: number;
}

export interface Checked extends CheckedChunk {
  /** For each level below the full one, a digest of where it is null there. The last is one of its lists' lengths. */
  digests: bigint[];
}

/** Undefined unless every engine would read from these pages just the values that Longshore does. */
export function checkChunk(bytes: Buffer, codec: number, form: LeafForm, rows: number): Checked | undefined {
  let checked: Checked | undefined;
  withKernel(() => {
    checked = new ChunkCheck(codec, form).run(new Cursor(bytes), rows);
  });
  return checked;
}

class ChunkCheck {
  private readonly bounds = new Bounds();
  private readonly pages: StoredPage[] = [];
  private readonly walk: number;
  /** `used` has a byte for each entry. */
  private dictionary: { entries: number; used: number } | undefined;
  private workingBytes = 0;

  constructor(
    private readonly codec: number,
    private readonly form: LeafForm,
  ) {
    this.walk = kernel().newWalk(form.fullLevel);
  }

  run(cursor: Cursor, rows: number): Checked | undefined {
    while (cursor.left > 0) {
      const header = readStruct(cursor);
      if (!this.takePage(header, cursor.take(header.size(3)))) return undefined;
    }
    const { dictionary, walk, pages, bounds } = this;
    // An entry that no row has would be a value in the table that no query finds, and so no erasure.
    if (dictionary && bytesAt(dictionary.used, dictionary.entries).includes(0)) return undefined;
    if (kernel().rowsWalked(walk) !== rows) return undefined;
    const digests = Array.from({ length: this.form.fullLevel + 1 }, (_, level) => kernel().sumAt(walk, level));
    return { pages, bounds, digests };
  }

  private takePage(header: Struct, body: Buffer): boolean {
    const isDictionary = header.number(1) === DICTIONARY_PAGE;
    const details = isDictionary ? header.struct(7) : header.number(1) === DATA_PAGE ? header.struct(5) : undefined;
    const [count, size] = [details?.size(1) ?? 0, header.size(2)];
    this.workingBytes += size + 16 * count;
    if (!details || count === 0 || this.workingBytes > MAX_WORKING_BYTES) return false;
    const raw = this.codec === SNAPPY ? unsnappy(body, size) : body;
    if (raw?.length !== size) return false;
    const kind = isDictionary ? this.takeDictionary(details, raw, count) : this.takeData(details, raw, count);
    if (kind) this.pages.push({ kind, count, codec: this.codec, body, size, raw: () => this.rawOf(body, size) });
    return kind !== undefined;
  }

  private rawOf(body: Buffer, size: number): Uint8Array {
    return (this.codec === SNAPPY && unsnappy(body, size)) || body;
  }

  private takeDictionary(details: Struct, raw: Buffer, entries: number): 'dictionary' | undefined {
    const isPlain = details.number(2) === PLAIN || details.number(2) === PLAIN_DICTIONARY;
    if (!isPlain || this.pages.length > 0 || this.form.type.kind === 'boolean') return undefined;
    if (!this.takeValues(copyIn(raw, raw.length), raw.length, entries)) return undefined;
    this.dictionary = { entries, used: kernel().allocate(entries) };
    bytesAt(this.dictionary.used, entries).fill(0);
    return 'dictionary';
  }

  private takeData(details: Struct, raw: Buffer, count: number): 'plain' | 'numbers' | undefined {
    const { unpack, walkLevels, markEntries } = kernel();
    const { form, dictionary } = this;
    const start = copyIn(raw, raw.length);
    let at = 0;
    const levels = (encoding: number | undefined, most: number) => {
      const length = at + 4 <= raw.length ? raw.readUInt32LE(at) : Infinity;
      at += 4 + length;
      return encoding === RLE && at <= raw.length
        ? unpack(start + at - length, length, 32 - Math.clz32(most), count)
        : 0;
    };
    const repeats = form.listLevel > 0 ? levels(details.number(4), 1) : undefined;
    const defined = levels(details.number(3), form.fullLevel);
    if (repeats === 0 || defined === 0) return undefined;
    const present = walkLevels(this.walk, repeats ?? 0, defined, count, form.listLevel, form.fullLevel);
    if (present < 0) return undefined;
    this.bounds.nulls += count - present;
    const encoding = details.number(2);
    if (encoding === PLAIN) return this.takeValues(start + at, raw.length - at, present) ? 'plain' : undefined;
    // Some readers cannot go back from plain pages to a dictionary.
    if (!dictionary || this.pages.at(-1)?.kind === 'plain') return undefined;
    if ((encoding !== RLE_DICTIONARY && encoding !== PLAIN_DICTIONARY) || !(raw[at] <= 32)) return undefined;
    const numbers = unpack(start + at + 1, raw.length - at - 1, raw[at], present);
    return numbers !== 0 && markEntries(numbers, present, dictionary.used, dictionary.entries) ? 'numbers' : undefined;
  }

  private takeValues(start: number, length: number, count: number): boolean {
    const { plainBits, plainValues } = kernel();
    const { type } = this.form;
    const values =
      type.kind === 'boolean'
        ? plainBits(start, length, count)
        : plainValues(start, length, WIDTHS[type.kind] ?? 0, count);
    if (values === 0 || (type.kind === 'string' && !isUtf8(bytesAt(start, length)))) return false;
    if (count > 0) this.bounds.widen(type, values);
    return true;
  }
}

const require = createRequire(import.meta.url);

/** The library allocates what the body says that it holds, so that is looked at first. */
function unsnappy(body: Buffer, size: number): Buffer | undefined {
  const { uncompressSync }: typeof import('snappy') = require('snappy');
  try {
    if (Number(new Cursor(body).varint()) !== size) return undefined;
    return uncompressSync(body, { asBuffer: true, copyOutputData: true }) as Buffer;
  } catch {
    return undefined;
  }
}
