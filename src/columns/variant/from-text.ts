import { MAX_DECIMAL_DIGITS } from '../../schema/data-type.js';
import { Bytes } from '../bytes.js';
import type { Column } from '../column.js';
import { asDouble, digitsOfScanned, scanNumber, scanned } from '../numbers.js';
import { Rescued } from '../rescued.js';
import { builder, VariantBuilder } from './builder.js';
import { Basic, MAX_DEPTH } from './encoding.js';

const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, OPEN_OBJECT] = [0x22, 0x5c, 0x2c, 0x5b, 0x7b];
/** The words that JSON's readers take, by their first letters. */
const WORD = /^(?:null|true|false|NaN|[-+]?(?:Infinity|INF))/;
const unescaped = new Bytes();

/** A part of the input as it is to be rescued. */
type Spell = (start: number, end: number) => string;

/**
 * Adds the JSON value at `start`, which is known to be valid. What VARIANT cannot hold becomes null, and is returned in
 * its place within the value: a number with too many digits, half a surrogate pair, or the value of a repeated key.
 */
export function addJson(to: VariantBuilder, from: Bytes, start: number, spell?: Spell): string | undefined {
  const walk = new JsonWalk(to, from, spell ?? ((first, end) => from.text(first, end)));
  walk.value(start);
  return walk.leftover;
}

/** The same into a column. */
export function putJson(column: Column, row: number, from: Bytes, start: number, spell?: Spell): string | undefined {
  const leftover = addJson(builder.begin(), from, start, spell);
  // Only a container has a part that still fits.
  if (leftover === undefined || /^[[{]/.test(leftover)) builder.finish(column, row);
  else column.padTo(row + 1);
  return leftover;
}

/** Adds text that has no type of its own. It is JSON where it is all of a JSON container, a plain number or a boolean. */
export function addText(to: VariantBuilder, from: Bytes, start: number, end: number, mayBeNumber = true): void {
  const { buffer } = from;
  const isNumber = mayBeNumber && end > start && scanNumber(buffer, start, end) === end;
  // 12E345 is more likely a code.
  if (isNumber && scanned.strict && !scanned.hasExponent && addNumber(to, buffer, start, end)) return;
  const word = end - start <= 5 ? from.text(start, end).toLowerCase() : '';
  if (word === 'true' || word === 'false') to.boolean(word === 'true');
  else if (end > start && (buffer[start] | 0x20) === OPEN_OBJECT && fitsWhole(from, start, end))
    addJson(to, from, start);
  else to.string(from, start, end);
}

let trial: VariantBuilder | undefined;

/** Whether text is JSON of which nothing would be left over. */
export function fitsWhole(from: Bytes, start: number, end: number): boolean {
  try {
    JSON.parse(from.text(start, end));
    trial ??= new VariantBuilder();
    return addJson(trial.begin(), from, start) === undefined;
  } catch {
    return false;
  }
}

/** Adds the number just scanned, unless no type would keep its value. */
function addNumber(to: VariantBuilder, buffer: Buffer, start: number, end: number): boolean {
  const { negative, mantissa, integerDigits, fractionDigits, hasExponent } = scanned;
  if (hasExponent || (negative && mantissa === 0)) {
    if (addDouble(to, buffer, start, end)) return true;
  } else if (mantissa < 1e15 && fractionDigits <= MAX_DECIMAL_DIGITS) {
    if (fractionDigits === 0) to.integer(negative ? -mantissa : mantissa);
    else to.decimal(negative ? -mantissa : mantissa, fractionDigits);
    return true;
  }
  const isAsWritten = !hasExponent && integerDigits + fractionDigits <= MAX_DECIMAL_DIGITS;
  const { digits, shift } = digitsOfScanned(buffer, start, end);
  const scale = isAsWritten ? fractionDigits : Math.max(-shift, 0);
  if (scale > MAX_DECIMAL_DIGITS || digits.length + shift + scale > MAX_DECIMAL_DIGITS)
    return addDouble(to, buffer, start, end);
  const unscaled = BigInt(`${negative ? '-' : ''}0${digits}${'0'.repeat(shift + scale)}`);
  if (scale === 0 && BigInt.asIntN(64, unscaled) === unscaled) to.integer(unscaled);
  else to.decimal(unscaled, scale);
  return true;
}

function addDouble(to: VariantBuilder, buffer: Buffer, start: number, end: number): boolean {
  const value = asDouble(buffer, start, end);
  if (!Number.isNaN(value)) to.double(value);
  return !Number.isNaN(value);
}

/** Each method takes the position of a token, and returns the position after it. */
class JsonWalk {
  /** What the value just read could not store. Its container takes it. */
  leftover: string | undefined = undefined;
  private readonly buffer: Buffer;
  private isEscaped = false;
  private depth = 0;

  constructor(
    private readonly to: VariantBuilder,
    private readonly from: Bytes,
    private readonly spell: Spell,
  ) {
    this.buffer = from.buffer;
  }

  value(start: number): number {
    const { to, from, buffer } = this;
    const first = buffer[start];
    if (first === OPEN_OBJECT || first === OPEN_ARRAY) {
      if (++this.depth > MAX_DEPTH) throw new RangeError('The JSON is nested too deeply.');
      to.open();
      const end = first === OPEN_OBJECT ? this.members(start) : this.elements(start);
      to.close(first === OPEN_OBJECT ? Basic.object : Basic.array);
      this.depth--;
      return end;
    }
    if (first === QUOTE) {
      const end = this.skipString(start);
      if (!this.isEscaped) to.string(from, start + 1, end - 1);
      else if (this.unescape(start, end)) to.string(unescaped, 0, unescaped.length);
      else this.misfit(start, end);
      return end;
    }
    const end = first <= 0x39 ? scanNumber(buffer, start, buffer.length) : start;
    if (end === start) return this.word(start);
    if (!addNumber(to, buffer, start, end)) this.misfit(start, end);
    return end;
  }

  private word(start: number): number {
    const first = this.buffer[start];
    if (first === 0x6e) this.to.null();
    else if (first === 0x74 || first === 0x66) this.to.boolean(first === 0x74);
    else {
      const [word] = WORD.exec(this.from.text(start, start + 9)) ?? [''];
      this.to.double(Number(word.replace('INF', 'Infinity')));
      return start + word.length;
    }
    return start + (first === 0x66 ? 5 : 4);
  }

  private members(start: number): number {
    const { to, buffer } = this;
    let rescued: Rescued | undefined;
    let at = this.skipBetween(start + 1);
    while (buffer[at] === QUOTE) {
      const [key, keyEnd] = [at, this.skipString(at)];
      const isNew = this.isEscaped
        ? this.unescape(key, keyEnd) && to.member(unescaped.buffer, 0, unescaped.length)
        : to.member(buffer, key + 1, keyEnd - 1);
      const first = this.skipBetween(keyEnd);
      at = isNew ? this.value(first) : this.skipValue(first);
      const leftover = isNew ? this.leftover : this.spell(first, at);
      if (leftover !== undefined) {
        rescued ??= new Rescued();
        rescued.add(JSON.parse(this.from.text(key, keyEnd)), leftover);
        this.leftover = undefined;
      }
      at = this.skipBetween(at);
    }
    this.leftover = rescued?.close();
    return at + 1;
  }

  private elements(start: number): number {
    let rescued: string[] | undefined;
    let at = this.skipBetween(start + 1);
    for (let count = 0; this.buffer[at] !== OPEN_ARRAY + 2; count++) {
      this.to.element();
      at = this.skipBetween(this.value(at));
      if (this.leftover !== undefined) rescued ??= new Array(count).fill('null');
      rescued?.push(this.leftover ?? 'null');
      this.leftover = undefined;
    }
    this.leftover = rescued && `[${rescued.join(',')}]`;
    return at + 1;
  }

  private misfit(start: number, end: number): void {
    this.to.null();
    this.leftover = this.spell(start, end);
  }

  private unescape(start: number, end: number): boolean {
    const text: string = JSON.parse(this.from.text(start, end));
    unescaped.set(text);
    return text.isWellFormed();
  }

  /** Past space, a comma or a colon. */
  private skipBetween(start: number): number {
    const { buffer } = this;
    let at = start;
    while (buffer[at] <= 0x20 || buffer[at] === COMMA || buffer[at] === 0x3a) at++;
    return at;
  }

  private skipString(start: number): number {
    const { buffer } = this;
    let at = start + 1;
    this.isEscaped = false;
    for (let byte = buffer[at]; byte !== QUOTE; byte = buffer[++at]) {
      if (byte !== BACKSLASH) continue;
      this.isEscaped = true;
      at++;
    }
    return at + 1;
  }

  private skipValue(start: number): number {
    const { buffer } = this;
    let at = start;
    for (let depth = 0; ; ) {
      const bracket = buffer[at] | 0x20;
      if (depth === 0 && (buffer[at] <= 0x20 || buffer[at] === COMMA || bracket === OPEN_OBJECT + 2)) return at;
      if (buffer[at] === QUOTE) at = this.skipString(at);
      else {
        depth += bracket === OPEN_OBJECT ? 1 : bracket === OPEN_OBJECT + 2 ? -1 : 0;
        at++;
      }
    }
  }
}
