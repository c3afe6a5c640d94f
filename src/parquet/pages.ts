import { Bounds } from './bounds.js';
import type { Codec } from './codecs.js';
import type { Leaf } from './schema.js';
import type { WrittenStruct } from './thrift.js';
import { write } from './thrift.js';

const Encoding = { plain: 0, runLength: 3, dictionary: 8 };
const [DATA_PAGE, DICTIONARY_PAGE] = [0, 2];

/** A page's body as another file has it. */
export interface StoredPage {
  /** `numbers` are those of a dictionary's entries. */
  kind: 'dictionary' | 'numbers' | 'plain';
  count: number;
  codec: number;
  body: Uint8Array;
  /** Uncompressed. */
  size: number;
  raw(): Uint8Array;
}

type Body = Uint8Array | StoredPage;

/** The pages of one column in one row group, and its entry in the footer. */
export abstract class Pages {
  readonly bounds = new Bounds();
  /** Compressed, with the headers. */
  size = 0;
  private readonly pieces: Uint8Array[] = [];
  private rawSize = 0;
  private slotCount = 0;

  constructor(
    protected readonly leaf: Leaf,
    private readonly codec: Codec,
    protected readonly isBounded: boolean,
  ) {}

  /** Its bytes, which go at `offset` in the file, and its entry in the footer. */
  finish(offset: number): { pieces: Uint8Array[]; rawSize: number; metadata: WrittenStruct } {
    const { leaf, bounds, size: dataSize } = this;
    this.writeDictionary();
    const hasDictionary = this.size > dataSize;
    const metadata = {
      1: leaf.physical,
      2: [Encoding.plain, Encoding.runLength, ...(hasDictionary ? [Encoding.dictionary] : [])],
      3: leaf.path,
      4: this.codec.id,
      5: BigInt(this.slotCount),
      6: BigInt(this.rawSize),
      7: BigInt(this.size),
      9: BigInt(offset + this.size - dataSize),
      11: hasDictionary ? BigInt(offset) : undefined,
      12: this.isBounded ? bounds.forFooter(leaf) : undefined,
    };
    return { pieces: this.pieces, rawSize: this.rawSize, metadata: { 2: BigInt(offset), 3: metadata } };
  }

  /** Calls `addDictionary` if some page went through one. */
  protected abstract writeDictionary(): void;

  protected addData(body: Body, slots: number, usesDictionary: boolean): void {
    const encoding = usesDictionary ? Encoding.dictionary : Encoding.plain;
    const details = { 1: slots, 2: encoding, 3: Encoding.runLength, 4: Encoding.runLength };
    this.pieces.push(...this.seal(body, { 1: DATA_PAGE, 5: details }));
    this.slotCount += slots;
  }

  protected addDictionary(body: Body, entries: number): void {
    this.pieces.unshift(...this.seal(body, { 1: DICTIONARY_PAGE, 7: { 1: entries, 2: Encoding.plain } }));
  }

  private seal(page: Body, fields: WrittenStruct): Uint8Array[] {
    const [body, size] = 'raw' in page ? [this.bodyOf(page), page.size] : [this.codec.compress(page), page.length];
    const header = Buffer.from(write({ ...fields, 2: size, 3: body.length }));
    this.rawSize += header.length + size;
    this.size += header.length + body.length;
    return [header, body];
  }

  /** A copy, so that the rest of the file's bytes can be freed. */
  private bodyOf(page: StoredPage): Uint8Array {
    return page.codec === this.codec.id ? Buffer.from(page.body) : this.codec.compress(page.raw());
  }
}
