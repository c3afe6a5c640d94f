import { FileError } from '../../../errors.js';
import type { Cursor } from '../cursor.js';
import { Damage } from '../damage.js';
import type { Ranges } from '../ranges.js';
import type { Message } from './protobuf.js';
import { type Integer, integerRuns } from './run-length.js';
import type { Compression } from './stream.js';
import type { StripeInfo } from './tail.js';

export const Stream = { present: 0, data: 1, length: 2, dictionary: 3, secondary: 5 } as const;
const MAX_STRIPE_BYTES = 1 << 30;

/** One stripe's streams, by column. */
export class Stripe {
  readonly writerZone: string;
  private readonly streams = new Map<string, Buffer>();
  private readonly encodings: Message[];

  private constructor(
    bytes: Buffer,
    { indexLength, dataLength }: StripeInfo,
    private readonly compression: Compression,
  ) {
    const footer = compression.message(bytes.subarray(dataLength));
    let start = -indexLength;
    for (const stream of footer.messages(1)) {
      const end = start + stream.number(3);
      if (start >= 0) this.streams.set(`${stream.number(2)}/${stream.number(1)}`, bytes.subarray(start, end));
      start = end;
    }
    if (start !== dataLength) throw new Damage("a stripe's streams do not add up to its length");
    this.encodings = footer.messages(2);
    this.writerZone = footer.texts(3)[0] || 'UTC';
  }

  /** Its indexes are of no use for reading every row, and are not fetched. */
  static async read(file: Ranges, info: StripeInfo, compression: Compression): Promise<Stripe> {
    const length = info.dataLength + info.footerLength;
    if (Math.min(length, file.size) > MAX_STRIPE_BYTES) {
      throw new FileError('It has a stripe of over 1 GB. Write it with smaller ones.');
    }
    return new Stripe(await file.read(info.offset + info.indexLength, length), info, compression);
  }

  has(column: number, kind: number): boolean {
    return (this.streams.get(`${column}/${kind}`)?.length ?? 0) > 0;
  }

  /** A stream that would be empty may be left out. */
  open(column: number, kind: number): Cursor {
    return this.compression.open(this.streams.get(`${column}/${kind}`) ?? Buffer.alloc(0));
  }

  integers(column: number, kind: number, signed: boolean): () => Integer {
    return integerRuns(this.open(column, kind), this.encoding(column).number(1) < 2 ? 1 : 2, signed);
  }

  /** Undefined if the column has no dictionary here. */
  dictionarySize(column: number): number | undefined {
    const encoding = this.encoding(column);
    return encoding.number(1) % 2 === 1 ? encoding.number(2) : undefined;
  }

  private encoding(column: number): Message {
    const encoding = this.encodings[column];
    if (!encoding || encoding.number(1) > 3) throw new Damage('a column has no known encoding');
    return encoding;
  }
}
