import { Bytes } from '../bytes.js';
import type { Column } from '../column.js';
import { Basic, Primitive, VERSION } from './encoding.js';

/** Objects that are used as maps have no end of keys. */
const MAX_KEYS_KEPT = 1 << 16;
const MAX_SHORT_STRING = 63;

interface Key {
  /** Its UTF-8 bytes as Latin-1, so that keys compare as the encoding orders them. */
  readonly name: string;
  /** The key that followed it last time, which most likely does so again. */
  next: Key | undefined;
  /** Its place in the dictionary of the value with the number `usedIn`. */
  id: number;
  usedIn: number;
  /** The innermost open object that has it. */
  owner: number;
}

/** A member or an element of an open container. */
interface Item {
  key: Key | undefined;
  at: number;
  formerOwner: number;
}

const widthOf = (size: number) => (size < 1 << 8 ? 1 : size < 1 << 16 ? 2 : size < 1 << 24 ? 3 : 4);
const sizeOf = (value: number): number =>
  value < 0 ? sizeOf(-value - 1) : value < 2 ** 7 ? 0 : value < 2 ** 15 ? 1 : value < 2 ** 31 ? 2 : 3;
const byName = (a: Item, b: Item) => ((a.key as Key).name < (b.key as Key).name ? -1 : 1);

/** Writes one VARIANT at a time. A container is opened, given `member` or `element` before each value, and closed. */
export class VariantBuilder {
  private readonly out = new Bytes();
  private readonly known = new Map<string, Key>();
  private previous: Key | undefined;
  private dictionary: Key[] = [];
  private items: Item[] = [];
  private containers: { id: number; start: number; firstItem: number }[] = [];
  private values = 0;
  private opened = 0;

  begin(): this {
    if (this.known.size > MAX_KEYS_KEPT) {
      this.known.clear();
      this.previous = undefined;
    }
    this.values++;
    this.out.length = 0;
    this.dictionary = [];
    this.items = [];
    this.containers = [];
    return this;
  }

  null(): void {
    this.primitive(Primitive.null, 0);
  }

  boolean(value: boolean): void {
    this.primitive(value ? Primitive.true : Primitive.false, 0);
  }

  /** It takes `2 ** size` bytes, and must fit them. */
  integer(value: number | bigint, size = sizeOf(Number(value))): void {
    const at = this.primitive(Primitive.int8 + size, 1 << size);
    if (size < 3) this.out.view.setInt32(at, Number(value), true);
    else this.out.view.setBigInt64(at, BigInt(value), true);
  }

  /** Neither its digits nor its scale may be more than 38. */
  decimal(unscaled: number | bigint, scale: number): void {
    const magnitude = unscaled < 0 ? -unscaled : unscaled;
    // From the narrower types DuckDB makes 0.5 into .5, which is no JSON.
    const size = magnitude >= 1e18 || magnitude < 10 ** scale ? 2 : magnitude < 1e9 ? 0 : 1;
    const at = this.primitive(Primitive.decimal4 + size, 1 + (4 << size));
    const { view } = this.out;
    view.setUint8(at, scale);
    if (size === 0) view.setInt32(at + 1, Number(unscaled), true);
    else view.setBigInt64(at + 1, BigInt(unscaled), true);
    if (size === 2) view.setBigInt64(at + 9, BigInt(unscaled) >> 64n, true);
  }

  double(value: number): void {
    const at = this.primitive(Primitive.double, 8);
    this.out.view.setFloat64(at, value, true);
  }

  float(value: number): void {
    const at = this.primitive(Primitive.float, 4);
    this.out.view.setFloat32(at, value, true);
  }

  date(days: number): void {
    const at = this.primitive(Primitive.date, 4);
    this.out.view.setInt32(at, days, true);
  }

  /** For any primitive of 64 bits. */
  long(type: number, value: bigint): void {
    const at = this.primitive(type, 8);
    this.out.view.setBigInt64(at, value, true);
  }

  /** The bytes must be UTF-8. */
  string(from: Bytes, start: number, end: number): void {
    const { out } = this;
    if (end - start > MAX_SHORT_STRING) this.sized(Primitive.string, end - start);
    else {
      out.reserve(1);
      out.buffer[out.length++] = ((end - start) << 2) | Basic.shortString;
    }
    out.appendRange(from, start, end);
  }

  binary(bytes: Uint8Array): void {
    this.sized(Primitive.binary, bytes.length);
    this.out.append(bytes);
  }

  /** Adds a value that is encoded already, and is no container. */
  encoded(bytes: Uint8Array): void {
    this.out.append(bytes);
  }

  open(): void {
    this.containers.push({ id: ++this.opened, start: this.out.length, firstItem: this.items.length });
  }

  /** False, and no value may follow, if the object has this key already. */
  member(buffer: Buffer, start: number, end: number): boolean {
    const key = this.keyOf(buffer, start, end);
    const { id } = this.containers[this.containers.length - 1];
    if (key.owner === id) return false;
    if (key.usedIn !== this.values) {
      key.usedIn = this.values;
      key.id = this.dictionary.push(key) - 1;
    }
    this.items.push({ key, at: this.out.length, formerOwner: key.owner });
    key.owner = id;
    return true;
  }

  element(): void {
    this.items.push({ key: undefined, at: this.out.length, formerOwner: 0 });
  }

  /** The container's header depends on its size, so its values are moved along to make room. */
  close(basic: typeof Basic.object | typeof Basic.array): void {
    const { out } = this;
    const { start, firstItem } = this.containers.pop() ?? { start: 0, firstItem: 0 };
    const items = this.items.splice(firstItem);
    const isObject = basic === Basic.object;
    if (isObject) items.sort(byName);
    const size = out.length - start;
    const [idWidth, offsetWidth] = [isObject ? widthOf(this.dictionary.length) : 0, widthOf(size)];
    const isLarge = items.length > 255;
    const ids = start + (isLarge ? 5 : 2);
    const offsets = ids + idWidth * items.length;
    const first = offsets + offsetWidth * (items.length + 1);
    out.reserve(first - start);
    const { buffer } = out;
    buffer.copyWithin(first, start, out.length);
    out.length = first + size;

    const flags = isObject ? (Number(isLarge) << 4) | ((idWidth - 1) << 2) : Number(isLarge) << 2;
    buffer[start] = ((flags | (offsetWidth - 1)) << 2) | basic;
    writeNumber(buffer, start + 1, isLarge ? 4 : 1, items.length);
    for (let index = 0; index < items.length; index++) {
      const { key, at, formerOwner } = items[index];
      writeNumber(buffer, offsets + index * offsetWidth, offsetWidth, at - start);
      if (!key) continue;
      writeNumber(buffer, ids + index * idWidth, idWidth, key.id);
      key.owner = formerOwner;
    }
    writeNumber(buffer, first - offsetWidth, offsetWidth, size);
  }

  /** Stores the value as a column's row. */
  finish(column: Column, row: number): void {
    this.writeTo(column.data);
    column.setEnd(row, column.data.length);
  }

  writeTo(target: Bytes): void {
    const { dictionary } = this;
    let size = 0;
    for (const { name } of dictionary) size += name.length;
    const width = widthOf(Math.max(size, dictionary.length));
    const names = 1 + width * (dictionary.length + 2);
    target.reserve(names + size);
    const { buffer, length: start } = target;
    buffer[start] = VERSION | ((width - 1) << 6);
    writeNumber(buffer, start + 1, width, dictionary.length);
    let at = start + names;
    for (let id = 0; id <= dictionary.length; id++) {
      writeNumber(buffer, start + 1 + width * (id + 1), width, at - start - names);
      const name = id < dictionary.length ? dictionary[id].name : '';
      for (let index = 0; index < name.length; index++) buffer[at++] = name.charCodeAt(index);
    }
    target.length = at;
    target.appendRange(this.out, 0, this.out.length);
  }

  /** Returns where its `size` bytes go. */
  private primitive(type: number, size: number): number {
    const { out } = this;
    out.reserve(1 + size);
    out.buffer[out.length] = type << 2;
    out.length += 1 + size;
    return out.length - size;
  }

  private sized(type: number, length: number): void {
    const at = this.primitive(type, 4);
    this.out.view.setUint32(at, length, true);
  }

  private keyOf(buffer: Buffer, start: number, end: number): Key {
    const { previous } = this;
    let key = previous?.next;
    if (!key || !isSpelt(key.name, buffer, start, end)) {
      const name = buffer.toString('latin1', start, end);
      key = this.known.get(name) ?? { name, next: undefined, id: 0, usedIn: 0, owner: 0 };
      this.known.set(name, key);
      if (previous) previous.next = key;
    }
    this.previous = key;
    return key;
  }
}

function isSpelt(name: string, buffer: Buffer, start: number, end: number): boolean {
  if (name.length !== end - start) return false;
  for (let at = start; at < end; at++) if (buffer[at] !== name.charCodeAt(at - start)) return false;
  return true;
}

function writeNumber(buffer: Buffer, at: number, width: number, value: number): void {
  for (let byte = 0; byte < width; byte++) buffer[at + byte] = value >>> (8 * byte);
}

/** For values that are begun and finished in one go. */
export const builder = new VariantBuilder();
