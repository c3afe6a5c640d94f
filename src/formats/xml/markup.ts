import type { Bytes } from '../../columns/bytes.js';

const OPEN = 0x3c;
const CLOSE = 0x3e;
const SLASH = 0x2f;

/** What starts after `<`, and what ends it. The markup inside these is only text. */
const OPAQUE = [
  ['<!--', '-->'],
  ['<![CDATA[', ']]>'],
  ['<?', '?>'],
] as const;

/**
 * Finds tags in sealed bytes without checking them. Rows are cut out this way before the parser sees them, so that a
 * fault in one cannot reach the next.
 */
export class Markup {
  kind: 'start' | 'end' | 'empty' | 'declaration' | 'opaque' = 'opaque';
  start = 0;
  private nameStart = 0;
  private nameEnd = 0;

  constructor(private readonly input: Bytes) {}

  /** Moves to the first markup at or after `from`, and returns its end; or -1 if the input ends first. */
  next(from: number): number {
    const { buffer, length } = this.input;
    let at = from;
    while (at < length && buffer[at] !== OPEN) at++;
    this.start = at++;
    if (buffer[at] === 0x21 || buffer[at] === 0x3f) return this.special();
    this.kind = buffer[at] === SLASH ? 'end' : 'start';
    if (buffer[at] === SLASH) at++;
    this.nameStart = at;
    while (buffer[at] > 0x20 && buffer[at] !== CLOSE && buffer[at] !== SLASH && buffer[at] !== OPEN) at++;
    this.nameEnd = at;
    // No tag can hold a `<`, so a broken one ends there.
    for (let quote = 0; at < length; at++) {
      const byte = buffer[at];
      if (byte === OPEN) return at;
      if (quote !== 0) quote = byte === quote ? 0 : quote;
      else if (byte === 0x22 || byte === 0x27) quote = byte;
      else if (byte === CLOSE) {
        if (this.kind === 'start' && buffer[at - 1] === SLASH) this.kind = 'empty';
        return at + 1;
      }
    }
    return -1;
  }

  get name(): string {
    return this.input.text(this.nameStart, this.nameEnd);
  }

  isTag(name: Buffer): boolean {
    if (this.kind === 'opaque' || this.kind === 'declaration' || this.nameEnd - this.nameStart !== name.length)
      return false;
    const { buffer } = this.input;
    for (let at = 0; at < name.length; at++) if (buffer[this.nameStart + at] !== name[at]) return false;
    return true;
  }

  private special(): number {
    const bytes = this.input.buffer.subarray(0, this.input.length);
    const ahead = bytes.toString('latin1', this.start, this.start + 9);
    const opaque = OPAQUE.find(([opening]) => ahead.startsWith(opening));
    this.kind = opaque ? 'opaque' : 'declaration';
    if (opaque) {
      const at = bytes.indexOf(opaque[1], this.start + opaque[0].length);
      return at < 0 ? -1 : at + opaque[1].length;
    }
    this.nameStart = this.start + 2;
    this.nameEnd = this.start + 8;
    // A DOCTYPE ends here where its own declarations begin.
    for (let at = this.nameStart; at < bytes.length; at++) {
      if (bytes[at] === OPEN) return at;
      if (bytes[at] === CLOSE) return at + 1;
    }
    return -1;
  }
}
