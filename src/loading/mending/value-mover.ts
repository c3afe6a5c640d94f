import { Bytes } from '../../columns/bytes.js';
import { Column } from '../../columns/column.js';
import { hasValue, scalarText, wideInteger } from '../../columns/column-text.js';
import { POINT_OR_THOUSANDS } from '../../columns/decimal-marks.js';
import type { Notation } from '../../columns/notation.js';
import { scanNumber } from '../../columns/numbers.js';
import { elementsOf, membersOf, objectOf } from '../../columns/rescued.js';
import { isTime } from '../../columns/times.js';
import { putScalar } from '../../columns/typed-values.js';
import { putBoolean, putCutTime, putNumber, putString, putText } from '../../columns/values.js';
import { putJson } from '../../columns/variant/from-text.js';
import { rescuedName } from '../../schema/data-type.js';
import { FieldMatcher } from '../../schema/names.js';
import { isNumeric } from '../../schema/widest.js';
import { jsonWriter, type RowText } from '../parts/json-text.js';

/** What a column could not take, as JSON. */
export type Leftover = string | undefined;

const OWN_TIME = /^\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?Z)$/;
const PADDED_NUMBER = /^\s*(\+|-?0\d)/;
const scratch = new Bytes();

/** Takes single values from one type to another, by the loader's rules, and loses none. */
export class ValueMover {
  /** How the text of the row in hand may be written. */
  notations: (Notation | undefined)[] = [undefined];
  /** Whether `1.234` may be a thousand and more. */
  doubtsPoints = false;
  private readonly matchers = new Map<Column, FieldMatcher>();
  private readonly writers = new Map<Column, RowText>();
  private readonly trials = new Map<Column, Column>();

  constructor(
    private readonly caseSensitive: boolean,
    private readonly nullValue: string | undefined,
  ) {}

  /** The field of a struct that a name in a file fills. */
  childFor(parent: Column, key: string): Column | undefined {
    const fields = parent.type.kind === 'struct' ? parent.type.fields : [];
    if (!this.matchers.has(parent)) this.matchers.set(parent, new FieldMatcher(fields, this.caseSensitive));
    const match = this.matchers.get(parent)?.match(key);
    return typeof match === 'object' ? parent.children[fields.indexOf(match)] : undefined;
  }

  /** Stores a value that is not null, with `rescued`, which completes it. */
  move(to: Column, row: number, from: Column, at: number, rescued?: string): Leftover {
    const { type } = from;
    if (
      rescued !== undefined ||
      type.kind === 'struct' ||
      type.kind === 'array' ||
      type.kind === 'map' ||
      (type.kind === 'variant' && to.kind !== 'variant')
    )
      return this.put(to, row, this.spell(from, at, rescued));
    if (to.children.length > 0 && type.kind !== 'string') return this.spell(from, at);
    switch (type.kind) {
      case 'string':
        return this.putText(to, row, scalarText(from, at), false);
      case 'variant':
      case 'binary':
        return putScalar(to, row, type, from.data.buffer.subarray(from.words[at], from.words[at + 1]))
          ? undefined
          : this.spell(from, at);
      default:
        return putScalar(to, row, type, typedValue(from, at)) ? undefined : this.spell(from, at);
    }
  }

  /** Whether what was rescued beside a value is its missing part, or its text as the file had it, and no second value. */
  completes(from: Column, at: number, rescued: string): boolean {
    if (from.children.length > 0) return rescued[0] === (from.kind === 'array' ? '[' : '{');
    if (rescued[0] !== '"' || !(isTime(from) || isNumeric(from.kind))) return false;
    const trial = this.trialFor(from);
    this.putText(trial, 0, JSON.parse(rescued), true);
    return hasValue(trial, 0) && scalarText(trial, 0) === scalarText(from, at);
  }

  /** A value that is not null as JSON, under the files' names, with what was rescued from it. */
  spell(from: Column, at: number, rescued?: string): string {
    const { children, words } = from;
    const inner = (child: Column, row: number, json: string | undefined) => {
      if (!hasValue(child, row)) return json ?? 'null';
      return this.spell(child, row, json !== undefined && this.completes(child, row, json) ? json : undefined);
    };
    if (children.length === 0) {
      if (!this.writers.has(from)) this.writers.set(from, jsonWriter(from));
      return rescued ?? this.writers.get(from)?.(at) ?? 'null';
    }
    const rows = from.hasOffsets
      ? Array.from({ length: words[at + 1] - words[at] }, (_, index) => words[at] + index)
      : [];
    if (from.kind === 'array') {
      const left = elementsOf(rescued ?? '');
      const isAligned = left.length === rows.length;
      return `[${rows.map((row, index) => inner(children[0], row, isAligned && left[index] !== 'null' ? left[index] : undefined)).join(',')}]`;
    }
    const entries: [key: string, Column, number][] =
      from.kind === 'map'
        ? rows.map((row) => [scalarText(children[0], row), children[1], row])
        : children.map((child) => [child.field ? rescuedName(child.field) : '', child, at]);
    const left = new Map(membersOf(rescued ?? ''));
    const members = entries.flatMap(([key, child, row]): [string, string][] => {
      const json = left.get(key);
      const isUsed = json !== undefined && (!hasValue(child, row) || this.completes(child, row, json));
      if (isUsed) left.delete(key);
      return isUsed || hasValue(child, row) || from.kind === 'map' ? [[key, inner(child, row, json)]] : [];
    });
    return objectOf([...members, ...left]) ?? '{}';
  }

  /** Stores as much of a JSON value as fits. */
  put(to: Column, row: number, json: string): Leftover {
    if (json === 'null' || to.field?.isDropped) return undefined;
    if (to.kind === 'variant') return putJson(to, row, scratch.set(json), 0);
    if (json[0] === '"') return this.putText(to, row, JSON.parse(json), true);
    if (to.kind === 'string') to.setString(row, json);
    else if (json[0] === '[') return to.kind === 'array' ? this.putElements(to, row, json) : json;
    else if (json[0] === '{') return to.kind === 'struct' || to.kind === 'map' ? this.putMembers(to, row, json) : json;
    else if (json === 'true' || json === 'false') return putBoolean(to, row, json === 'true') ? undefined : json;
    else {
      const { buffer, length } = scratch.set(json);
      const isNumber = scanNumber(buffer, 0, length) === length;
      const epoch = this.notations.find((it) => it?.epochUnit);
      return (isNumber ? putNumber : putString)(to, row, scratch, 0, length, epoch) ? undefined : json;
    }
    return undefined;
  }

  /** `isRescued` text has bytes in Base64. */
  private putText(to: Column, row: number, text: string, isRescued: boolean): Leftover {
    const asJson = () => JSON.stringify(text);
    if (to.kind !== 'string' && text === this.nullValue) return undefined;
    if (!text.isWellFormed() || (text.trim() === '' && to.kind !== 'string' && to.kind !== 'binary')) return asJson();
    if (to.children.length > 0) return isContainer(text) ? this.put(to, row, text.trim()) : asJson();
    const { length } = scratch.set(text);
    if (to.kind === 'binary' && isRescued) return putString(to, row, scratch, 0, length) ? undefined : asJson();
    const notation = this.notationFor(to, text);
    if (notation === 'inDoubt') return asJson();
    // The column gets the value of `007` or of a time finer than a microsecond, and the full text is kept beside it.
    if (putText(to, row, scratch, 0, length, notation))
      return isNumeric(to.kind) && PADDED_NUMBER.test(text) ? asJson() : undefined;
    // A time that an earlier change of type rescued is in ISO 8601, whatever pattern the files have.
    if (isRescued && notation && isTime(to) && OWN_TIME.test(text) && putText(to, row, scratch, 0, length))
      return undefined;
    putCutTime(to, row, scratch, 0, length, notation);
    return asJson();
  }

  private notationFor(to: Column, text: string): Notation | undefined | 'inDoubt' {
    const [first, ...others] = this.notations;
    if (to.kind === 'string') return undefined;
    if (isNumeric(to.kind) && this.doubtsPoints && !first?.rewritesNumbers && POINT_OR_THOUSANDS.test(text.trim()))
      return 'inDoubt';
    if (others.length === 0) return first;
    const readings = new Map<string, Notation | undefined>();
    for (const notation of this.notations) {
      const trial = this.trialFor(to);
      if (putText(trial, 0, scratch, 0, scratch.length, notation)) readings.set(scalarText(trial, 0), notation);
    }
    return readings.size > 1 ? 'inDoubt' : readings.size === 0 ? first : [...readings.values()][0];
  }

  private putElements(to: Column, row: number, json: string): Leftover {
    const offset = to.nextOffset;
    const left = elementsOf(json).map((element, index) => this.put(to.children[0], offset + index, element));
    to.children[0].padTo(offset + left.length);
    to.setEnd(row, offset + left.length);
    return left.some(Boolean) ? `[${left.map((it) => it ?? 'null').join(',')}]` : undefined;
  }

  private putMembers(to: Column, row: number, json: string): Leftover {
    const [keys, values] = to.children;
    const taken = new Set<string | Column>();
    let entry = to.nextOffset;
    const intoStruct = (key: string, value: string) => {
      const child = this.childFor(to, key);
      return child && !hasValue(child, row) ? this.put(child, row, value) : value;
    };
    const intoMap = (key: string, value: string) => {
      const isKey = this.putText(keys, entry, key, true) === undefined && hasValue(keys, entry);
      if (isKey && taken.size < taken.add(scalarText(keys, entry)).size) return this.put(values, entry++, value);
      keys.truncate(entry);
      return value;
    };
    if (to.kind === 'struct') to.setValid(row);
    const left = membersOf(json).flatMap(([key, value]): [string, string][] => {
      const rest = (to.kind === 'struct' ? intoStruct : intoMap)(key, value);
      return rest === undefined ? [] : [[key, rest]];
    });
    if (to.kind === 'map') {
      values.padTo(entry);
      to.setEnd(row, entry);
    }
    return objectOf(left);
  }

  private trialFor(column: Column): Column {
    const trial =
      this.trials.get(column) ?? new Column(column.type, undefined, { name: '', type: column.type, declared: true });
    this.trials.set(column, trial);
    trial.truncate(0);
    return trial;
  }
}

function typedValue(column: Column, row: number): boolean | number | bigint {
  switch (column.kind) {
    case 'boolean':
      return column.words[row] !== 0;
    case 'long':
      return wideInteger(column, row, 2);
    case 'decimal':
      return wideInteger(column, row, 4);
    case 'float':
      return Math.fround(column.doubles[row]);
    case 'double':
      return column.doubles[row];
    case 'timestamp':
    case 'timestamp_ntz':
      return BigInt(wideInteger(column, row, 2)) * 1000n;
    default:
      return column.words[row];
  }
}

/** Whether text is a JSON object or array. */
export function isContainer(text: string): boolean {
  try {
    return /^\s*[[{]/.test(text) && typeof JSON.parse(text) === 'object';
  } catch {
    return false;
  }
}
