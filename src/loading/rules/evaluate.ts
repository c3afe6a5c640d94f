import { Bytes } from '../../columns/bytes.js';
import { Column } from '../../columns/column.js';
import { hasValue, scalarText, wideInteger } from '../../columns/column-text.js';
import { decimalText, floorDivide, textOf } from '../../columns/typed-text.js';
import { putText } from '../../columns/values.js';
import { FileError, Refusal } from '../../errors.js';
import { type DataType, MAX_DECIMAL_DIGITS, STRING } from '../../schema/data-type.js';
import { formatPath, parseSchema } from '../../schema/ddl.js';
import { digitsOf, INTEGERS, isNumeric, widest } from '../../schema/widest.js';
import { columnAt } from '../mending/sifter.js';
import type { Expression } from './expression.js';

// Spark's SQL as a session in UTC evaluates it, for the part that can be matched exactly. All else is refused.

/** Integers, decimals without their point, days and microseconds are bigints. */
type Value = bigint | number | string | boolean;

export interface Term {
  /** Undefined for NULL. */
  type: DataType | undefined;
  isConstant?: boolean;
  at(row: number): Value | null;
}

const [BOOLEAN, INT, DATE, TIMESTAMP]: DataType[] = [
  { kind: 'boolean' },
  { kind: 'integer' },
  { kind: 'date' },
  { kind: 'timestamp' },
];
const DAY = 86_400_000_000n;
const BITS: Record<string, number> = { byte: 8, short: 16, integer: 32, long: 64 };
/** Where each part of a time lies in its ISO 8601 text. */
const PARTS: Record<string, [number, number]> = {
  yyyy: [0, 4],
  MM: [5, 7],
  dd: [8, 10],
  HH: [11, 13],
  mm: [14, 16],
  ss: [17, 19],
};
const FIELDS: Record<string, string> = {
  YEAR: 'yyyy',
  MONTH: 'MM',
  DAY: 'dd',
  DAYOFMONTH: 'dd',
  HOUR: 'HH',
  MINUTE: 'mm',
};
const UNITS: Record<string, number> = {
  YEAR: 4,
  YYYY: 4,
  MONTH: 7,
  MM: 7,
  MON: 7,
  DAY: 10,
  DD: 10,
  HOUR: 13,
  MINUTE: 16,
};
const ORDERS: Record<string, number[]> = {
  '=': [0],
  '==': [0],
  '<>': [-1, 1],
  '!=': [-1, 1],
  '<': [-1],
  '<=': [-1, 0],
  '>': [1],
  '>=': [0, 1],
};

const isExact = (type?: DataType) => type !== undefined && (type.kind === 'decimal' || INTEGERS.includes(type.kind));
const isTime = (type?: DataType) => /^(date|timestamp)/.test(type?.kind ?? '');
const scaleOf = (type?: DataType) => (type?.kind === 'decimal' ? type.scale : 0);
const constant = (type: DataType | undefined, value: Value | null): Term => ({
  type,
  isConstant: true,
  at: () => value,
});

function refuse(what: string): never {
  throw new Refusal(`${what} cannot be evaluated exactly`);
}

/** A term that is null if any of its operands is. */
function lift<T extends Value[]>(
  type: DataType | undefined,
  operands: Term[],
  apply: (...values: T) => Value | null,
): Term {
  return {
    type,
    isConstant: operands.every((it) => it.isConstant),
    at(row) {
      const values = operands.map((it) => it.at(row));
      return values.includes(null) ? null : apply(...(values as T));
    },
  };
}

export function compile(expression: Expression, root: Column, now: number): Term {
  switch (expression.kind) {
    case 'column':
      return termOf(columnAt(root, expression.path) ?? refuse(`the column ${formatPath(expression.path)}`));
    case 'literal':
      return literalOf(expression.type, expression.text);
    case 'cast': {
      if (!/^(DATE|TIMESTAMP|STRING|\w*INT|INTEGER|LONG|DOUBLE|DECIMAL.*)$/i.test(expression.type))
        refuse(`a cast to ${expression.type}`);
      return converted(compile(expression.value, root, now), parseSchema(`it ${expression.type}`)[0].type);
    }
    case 'call':
      return callOf(
        expression.name,
        expression.operands.map((it) => compile(it, root, now)),
        now,
      );
  }
}

export function termOf(column: Column): Term {
  const { kind, type } = column;
  const read = (row: number): Value => {
    if (kind === 'string' || kind === 'binary' || kind === 'variant') return scalarText(column, row);
    if (kind === 'boolean' || column.children.length > 0) return column.words[row] !== 0;
    if (kind === 'double' || kind === 'float')
      return kind === 'float' ? Math.fround(column.doubles[row]) : column.doubles[row];
    return BigInt(column.width === 1 ? column.words[row] : wideInteger(column, row, column.width === 2 ? 2 : 4));
  };
  return { type, at: (row) => (hasValue(column, row) ? read(row) : null) };
}

/** As the type rules read it back. */
export function textFor(type: DataType, value: Value): string {
  if (type.kind === 'date') return textOf(type, Number(value));
  if (type.kind === 'timestamp' || type.kind === 'timestamp_ntz') return textOf(type, BigInt(value) * 1000n);
  return type.kind === 'decimal' ? decimalText(BigInt(value), type.scale) : String(value);
}

function literalOf(type: string, text: string): Term {
  if (type === 'null') return constant(undefined, null);
  if (type !== 'number') return type === 'string' ? constant(STRING, text) : constant(BOOLEAN, text === 'TRUE');
  const [whole, fraction = ''] = text.split('.');
  const value = BigInt(whole + fraction);
  if (!text.includes('.') && value < 2n ** 63n) return constant(value < 2n ** 31n ? INT : { kind: 'long' }, value);
  return constant({ kind: 'decimal', precision: (whole + fraction).length, scale: fraction.length }, value);
}

function parsed(type: DataType, text: string): Value | null | undefined {
  const [column, bytes] = [new Column(type, undefined, { name: '', type, declared: true }), Bytes.of(text)];
  return putText(column, 0, bytes, 0, bytes.length) ? termOf(column).at(0) : undefined;
}

/** Only casts that round nothing, but for a time's to its day. */
export function converted(term: Term, to: DataType): Term {
  const from = term.type;
  if (!from || (from.kind === to.kind && to.kind !== 'decimal')) return { ...term, type: to };
  if (from.kind === 'string' && term.isConstant && (!isTime(to) || /^\d{4}-\d\d-\d\d/.test(String(term.at(0)))))
    return constant(to, parsed(to, String(term.at(0))) ?? refuse('a string that is of another type'));
  if (isTime(from) && isTime(to))
    return lift<[bigint]>(to, [term], (it) =>
      to.kind === 'date' ? floorDivide(it, DAY)[0] : from.kind === 'date' ? it * DAY : it,
    );
  if (to.kind === 'string' && (isExact(from) || from.kind === 'date'))
    return lift(to, [term], (it) => textFor(from, it));
  if (to.kind === 'double' && isNumeric(from.kind)) return lift(to, [term], (it) => Number(textFor(from, it)));
  if (!isExact(from) || !isExact(to) || scaleOf(to) < scaleOf(from)) refuse(`a cast from ${from.kind} to ${to.kind}`);
  return lift<[bigint]>(to, [term], (it) => within(to, it * 10n ** BigInt(scaleOf(to) - scaleOf(from))));
}

/** Spark would wrap the number or fail, depending on its settings. */
function within(type: DataType, value: bigint): bigint {
  const size = value < 0n ? -value : value;
  const fits =
    type.kind === 'decimal' ? size < 10n ** BigInt(type.precision) : BigInt.asIntN(BITS[type.kind], value) === value;
  if (fits) return value;
  throw new FileError(
    "A number is too large for one of the table's constraints or generated columns. Repair the file.",
  );
}

/** The terms, all of one type. */
function alike(terms: Term[]): Term[] {
  const typed = terms.filter(({ type, isConstant }) => type && !(type.kind === 'string' && isConstant));
  const types = (typed.length > 0 ? typed : terms).flatMap(({ type }) => type ?? []);
  const type = types.reduce<DataType | undefined>((a, b) => {
    if (!a || (a.kind === b.kind && a.kind !== 'decimal')) return b;
    if (isTime(a) && isTime(b)) return TIMESTAMP;
    return isNumeric(a.kind) && isNumeric(b.kind) ? widest(a, b) : refuse(`${a.kind} beside ${b.kind}`);
  }, undefined);
  if (type && /^(struct|array|map|binary|variant)$/.test(type.kind)) refuse(`a value of the type ${type.kind}`);
  return terms.map((it) => (type ? converted(it, type) : it));
}

function order(a: Value, b: Value): number {
  if (typeof a === 'string') return Buffer.compare(Buffer.from(a), Buffer.from(String(b)));
  // NaN equals itself, and is greater than any number.
  if (Number.isNaN(a) || Number.isNaN(b)) return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
  return a < b ? -1 : a > b ? 1 : 0;
}

function arithmetic(name: string, terms: Term[]): Term {
  const [a, b] = terms.map(({ type }) => type ?? INT);
  if (!isNumeric(a.kind) || !isNumeric(b.kind) || [a, b].some(({ kind }) => kind === 'float'))
    refuse(`${a.kind} ${name} ${b.kind}`);
  let type = widest(a, b);
  if (type.kind === 'double') {
    if (name === '%') refuse('% of fractions');
    return lift<[number, number]>(type, alike(terms), (x, y) => (name === '+' ? x + y : name === '-' ? x - y : x * y));
  }
  if (type.kind === 'decimal') {
    const [x, y] = [a, b].map(digitsOf);
    const scale = name === '*' ? x.scale + y.scale : type.scale;
    const precision = scale + 1 + (name === '*' ? x.whole + y.whole : Math.max(x.whole, y.whole));
    if (precision > MAX_DECIMAL_DIGITS) refuse('arithmetic of over 38 digits');
    type = { kind: 'decimal', precision, scale };
  }
  if (name === '%' && !(terms[1].isConstant && terms[1].at(0))) refuse('% by a column');
  return lift<[bigint, bigint]>(type, name === '*' ? terms : alike(terms), (x, y) =>
    within(type, name === '+' ? x + y : name === '-' ? x - y : name === '*' ? x * y : x % y),
  );
}

function callOf(name: string, terms: Term[], now: number): Term {
  const [first, second, third] = terms;
  const text = (term = first) => (term?.type?.kind === 'string' ? term : refuse(`${name} of what is no string`));
  const fixed = (term?: Term) =>
    term?.isConstant ? String(term.at(0)) : refuse(`${name} with a column for its format`);
  const iso = (term = first) =>
    isTime(term?.type)
      ? lift(STRING, [converted(term, TIMESTAMP)], (it) => textFor(TIMESTAMP, it))
      : refuse(`${name} of what is no time`);
  const truncated = (time: Term, unit: Term) => {
    const length = UNITS[fixed(unit).toUpperCase()] ?? refuse(`${name} to ${fixed(unit)}`);
    return lift<[string]>(
      TIMESTAMP,
      [iso(time)],
      (it) => 1000n * BigInt(Date.parse(it.slice(0, length) + '0000-01-01T00:00:00Z'.slice(length))),
    );
  };
  if (Object.hasOwn(ORDERS, name)) return lift(BOOLEAN, alike(terms), (a, b) => ORDERS[name].includes(order(a, b)));
  if (Object.hasOwn(FIELDS, name))
    return lift<[string]>(INT, [iso()], (it) => BigInt(it.slice(...PARTS[FIELDS[name]])));
  switch (`${name}/${/^(AND|OR|COALESCE|CONCAT)$/.test(name) ? 'n' : terms.length}`) {
    case 'AND/n':
    case 'OR/n':
      return {
        type: BOOLEAN,
        at(row) {
          const values = terms.map((it) => it.at(row));
          return values.includes(name === 'OR') ? name === 'OR' : values.includes(null) ? null : name !== 'OR';
        },
      };
    case 'NOT/1':
      return lift(BOOLEAN, terms, (it) => !it);
    case 'ISNULL/1':
    case 'ISNOTNULL/1':
      return { type: BOOLEAN, at: (row) => (first.at(row) === null) === (name === 'ISNULL') };
    case '<=>/2': {
      const equal = callOf('=', terms, now);
      return { type: BOOLEAN, at: (row) => equal.at(row) ?? first.at(row) === second.at(row) };
    }
    case 'IF/3': {
      const [yes, no] = alike([second, third]);
      return { type: yes.type, at: (row) => (first.at(row) ? yes : no).at(row) };
    }
    case 'COALESCE/n':
    case 'NVL/2': {
      const all = alike(terms);
      return { type: all[0]?.type, at: (row) => all.find((it) => it.at(row) !== null)?.at(row) ?? null };
    }
    case '+/2':
    case '-/2':
    case '*/2':
    case '%/2':
      return arithmetic(name, terms);
    case 'NEGATIVE/1':
    case 'ABS/1':
      if (!isNumeric(first.type?.kind ?? '')) refuse(`${name} of what is no number`);
      return lift<[bigint | number]>(first.type, terms, (it) => (name === 'ABS' && it >= 0 ? it : -it));
    case 'LIKE/2': {
      if (fixed(second).includes('\\')) refuse('LIKE with an escape');
      const wildcard = (it: string) =>
        it === '%' ? '.*' : it === '_' ? '.' : `\\u{${it.codePointAt(0)?.toString(16)}}`;
      const pattern = new RegExp(`^${[...fixed(second)].map(wildcard).join('')}$`, 'su');
      return lift<[string]>(BOOLEAN, [text()], (it) => pattern.test(it));
    }
    case 'LENGTH/1':
    case 'CHAR_LENGTH/1':
      return lift<[string]>(INT, [text()], (it) => BigInt([...it].length));
    case 'LOWER/1':
    case 'UPPER/1':
      return lift<[string]>(STRING, [text()], (it) => (name === 'LOWER' ? it.toLowerCase() : it.toUpperCase()));
    case 'TRIM/1':
      return lift<[string]>(STRING, [text()], (it) => it.replace(/^ +|(?<! ) +$/g, ''));
    case '||/2':
    case 'CONCAT/n':
      return lift(
        STRING,
        terms.map((it) => converted(it, STRING)),
        (...all) => all.join(''),
      );
    case 'SUBSTRING/2':
    case 'SUBSTRING/3':
    case 'SUBSTR/2':
    case 'SUBSTR/3': {
      const [start, length] = [Math.max(Number(fixed(second)) - 1, 0), third ? Number(fixed(third)) : Infinity];
      if (!(Number(fixed(second)) >= 0 && length >= 0)) refuse(`${name} from the end`);
      return lift<[string]>(STRING, [text()], (it) => [...it].slice(start, start + length).join(''));
    }
    case 'DATE/1':
    case 'TO_DATE/1':
      return converted(first, DATE);
    case 'DATE_FORMAT/2': {
      const pieces = fixed(second).match(/([a-z])\1*|[^a-z]+/gi) ?? [];
      if (!pieces.every((it) => Object.hasOwn(PARTS, it) || /^[-/:_. ]+$/.test(it)))
        refuse(`the pattern ${fixed(second)}`);
      return lift<[string]>(STRING, [iso()], (time) =>
        pieces.map((it) => (PARTS[it] ? time.slice(...PARTS[it]) : it)).join(''),
      );
    }
    case 'DATE_TRUNC/2':
      return truncated(second, first);
    case 'TRUNC/2':
      return UNITS[fixed(second).toUpperCase()] <= UNITS.MONTH
        ? converted(truncated(first, second), DATE)
        : refuse(`TRUNC to ${fixed(second)}`);
    case 'CURRENT_TIMESTAMP/0':
    case 'NOW/0':
      return constant(TIMESTAMP, BigInt(now) * 1000n);
    case 'CURRENT_DATE/0':
      return constant(DATE, (BigInt(now) * 1000n) / DAY);
    default:
      return refuse(`the function ${name.toLowerCase()}`);
  }
}
