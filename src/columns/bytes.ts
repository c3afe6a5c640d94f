/** Readers load four bytes at a time, and may look this far past the end. */
const PADDING = 16;

/** A growable buffer that is reused from record to record. */
export class Bytes {
  buffer: Buffer;
  view: DataView;
  length = 0;

  constructor(capacity = 64) {
    this.buffer = Buffer.allocUnsafeSlow(capacity + PADDING);
    this.view = new DataView(this.buffer.buffer);
  }

  static of(content: string | Uint8Array): Bytes {
    return new Bytes(content.length).set(content);
  }

  /** Makes room for `extra` more bytes. `buffer` and `view` may be replaced. */
  reserve(extra: number): void {
    const needed = this.length + extra + PADDING;
    if (needed <= this.buffer.length) return;
    const grown = Buffer.allocUnsafeSlow(Math.max(needed, this.buffer.length * 2));
    this.buffer.copy(grown, 0, 0, this.length);
    this.buffer = grown;
    this.view = new DataView(grown.buffer);
  }

  /** Replaces the content, and seals it. */
  set(content: string | Uint8Array): this {
    this.length = 0;
    this.append(content);
    this.seal();
    return this;
  }

  append(content: string | Uint8Array): void {
    if (typeof content === 'string') {
      this.reserve(Buffer.byteLength(content));
      this.length += this.buffer.write(content, this.length);
    } else {
      this.reserve(content.length);
      this.buffer.set(content, this.length);
      this.length += content.length;
    }
  }

  /** A native copy costs about as much as 128 bytes copied here, and most values are shorter. */
  appendRange(from: Bytes, start: number, end: number): void {
    this.reserve(end - start);
    if (end - start > 128) from.buffer.copy(this.buffer, this.length, start, end);
    else {
      const source = from.view;
      const target = this.view;
      for (let at = start, to = this.length; at < end; at += 4, to += 4) {
        target.setInt32(to, source.getInt32(at, true), true);
      }
    }
    this.length += end - start;
  }

  /** Puts zeros after the content, where scanners stop without checking the length at every byte. */
  seal(): void {
    for (let at = this.length; at < this.length + PADDING; at += 4) this.view.setInt32(at, 0);
  }

  text(start = 0, end = this.length): string {
    return this.buffer.toString('utf8', start, end);
  }
}
