import type { Bytes } from '../../columns/bytes.js';
import type { Column } from '../../columns/column.js';
import type { Rows, Target } from '../../columns/rows.js';
import type { JsonScanner } from './scanner.js';

/** Keys without a column are remembered too, but an object used as a map has no end of them. */
const MAX_UNKNOWN_KEYS = 4096;
const RECENT_BITS = 9;

/** One spelling of a key, quotes included, and where its values go. */
export class Member {
  /** The key that followed this one last time. Records mostly repeat their order, so it is tried first. */
  next: Member | undefined = undefined;
  readonly length: number;
  private readonly words: Int32Array;
  private readonly lastMask: number;

  constructor(
    readonly name: string,
    readonly target: Target,
    readonly node: Node | undefined,
    spelling: Uint8Array,
  ) {
    this.length = spelling.length;
    // Byte by byte, as asking a small typed array for its buffer moves it off the heap.
    this.words = new Int32Array((spelling.length + 3) >> 2);
    for (let at = 0; at < spelling.length; at++) this.words[at >> 2] |= spelling[at] << (8 * (at & 3));
    this.lastMask = (-1 >>> (8 * (-spelling.length & 3))) | 0;
  }

  isAt(view: DataView, start: number): boolean {
    const words = this.words;
    const last = words.length - 1;
    let at = start;
    for (let index = 0; index < last; index++, at += 4) if (view.getInt32(at, true) !== words[index]) return false;
    return (view.getInt32(at, true) & this.lastMask) === words[last];
  }
}

/** A column, with what the decoder has learnt about the keys below it. */
export class Node {
  readonly children: Node[];
  first: Member | undefined = undefined;
  private readonly byHash = new Map<number, Member>();
  /** In front of `byHash`, for keys that come in no fixed order. */
  private recent: (Member | undefined)[] | undefined = undefined;

  constructor(readonly column: Column) {
    this.children = column.children.map((child) => new Node(child));
  }

  /** The member for the valid key between `start` and `end`. */
  lookUp(scanner: JsonScanner, start: number, end: number, rows: Rows): Member {
    const { view } = scanner.input;
    const ends = end - start < 5 ? view.getUint8(start + 1) : view.getInt32(start + 1) + 31 * view.getInt32(end - 5);
    const slot = Math.imul(ends + end - start, 0x9e3779b1) >>> (32 - RECENT_BITS);
    this.recent ??= new Array(1 << RECENT_BITS).fill(undefined);
    const recent = this.recent[slot];
    if (recent?.isAt(view, start)) return recent;
    const member = this.find(scanner, start, end, rows);
    this.recent[slot] = member;
    return member;
  }

  private find(scanner: JsonScanner, start: number, end: number, rows: Rows): Member {
    const hash = hashOf(scanner.input, start, end);
    const known = this.byHash.get(hash);
    if (known?.isAt(scanner.input.view, start)) return known;
    const name = scanner.stringValue(start, end);
    const target = rows.target(this.column, name);
    const node = typeof target === 'object' ? this.children[this.column.children.indexOf(target)] : undefined;
    const member = new Member(name, target, node, scanner.input.buffer.subarray(start, end));
    if (this.byHash.size >= this.children.length + MAX_UNKNOWN_KEYS) {
      this.byHash.clear();
      this.first = undefined;
    }
    this.byHash.set(hash, member);
    return member;
  }
}

function hashOf({ buffer }: Bytes, start: number, end: number): number {
  let hash = 0;
  for (let at = start + 1; at < end; at++) hash = Math.imul(hash ^ buffer[at], 0x01000193);
  return hash >> 2; // Small enough to stay unboxed as a Map's key.
}
