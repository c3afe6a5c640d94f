import { isNumeric } from '../schema/widest.js';
import type { Column } from './column.js';
import { DECIMAL_COMMA, GROUPED, POINT_OR_THOUSANDS } from './decimal-marks.js';
import type { Notation } from './notation.js';
import { isTime } from './times.js';
import { isDaySerial, isPackedDate } from './written-times.js';

// Why a value does not fit, and what would make it. A cause is logged, so it never quotes the value.

const NUMERIC_DATE = /^(\d{1,2}|\d{4})([./-])(\d{1,2})\2(\d{4}|\d\d?)(,? \d\d?:\d\d.*|T\d\d:.*)?$/;
const WORDED_DATE = /^(\d\d?\.?[ -]\p{L}{3,10}\.?[ -]|\p{L}{3,10}\.? \d\d?,? )(\d{4}|\d\d)(,? \d\d?:\d\d.*)?$/u;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const WITH_UNIT = /^[-+(]?(\p{Sc}|[A-Z]{3}) ?[-+]?[\d.,' ]+\)?$|^[-+]?\d[\d.,' ]*(\p{Sc}|%|\p{L}{1,3})$/u;
export const NO_VALUE = /^(n\/?a|#n\/a|nan|null|nil|none|unknown|missing|\\N|[-–—?.]+)$/i;
export const LONGEST = 48;

const retype = (type: string) => `Change the column to ${type}`;
const AS_TEXT = 'Change the column to STRING, and convert it in SQL';

export interface Spelling {
  notation: Notation | undefined;
  /** The format does not tell numbers from strings. */
  isUntyped: boolean;
}

/** `value` is as in the rescued JSON. */
export function causeOf(column: Column, value: unknown, { notation, isUntyped }: Spelling): string {
  const other = 'it is of another type. Correct the files, or change the column to STRING';
  if (column.kind === 'string') return 'it is not valid Unicode. Correct the files, or change the column to BINARY';
  if (column.kind === 'variant')
    return 'a key is repeated, text is not valid Unicode, or a number has over 38 digits or is in doubt. Correct the files, or set locale';
  if (column.kind === 'map') return `a key is repeated, or a key or value is of another type. ${retype('STRING')}`;
  if (typeof value !== 'string' && typeof value !== 'number') return other;
  const text = String(value).trim();
  const isQuoted = typeof value === 'string' && !isUntyped;
  if (text.length > LONGEST) return other;
  if (/^(#[A-Z/0]+[!?]|#N\/A|=.+)$/.test(text)) return "it is a spreadsheet's error or formula. Correct the cell";
  if (isUntyped && NO_VALUE.test(text)) return 'it is a word for no value. Set nullValue to that word';
  if (isTime(column)) return timeCause(column, text) ?? other;
  if (column.kind === 'boolean') return `it is not ${isQuoted ? 'a bare ' : ''}true or false. ${AS_TEXT}`;
  if (!isNumeric(column.kind)) return other;

  const readsText = isUntyped || (column.kind === 'decimal' && column.declared);
  if (isQuoted && !readsText && NUMBER.test(text)) return `it is a number in quotes. ${retype('a DECIMAL type')}`;
  // Such a number fits a DOUBLE unless it was doubted.
  const isDoubted = isUntyped && (column.kind === 'double' || text.endsWith('.000'));
  const local = readsText && typeof value === 'string' ? numberCause(text, notation, isDoubted) : undefined;
  if (local) return local;
  if (WITH_UNIT.test(text)) return `it has a currency sign or a unit. ${AS_TEXT}`;
  return NUMBER.test(text) ? sizeCause(column, text) : other;
}

function sizeCause({ kind, declared }: Column, text: string): string {
  if (!declared && /^\+|^-?0\d/.test(text))
    return 'a leading zero or plus sign would be lost. Change the column to STRING, or declare its type in schemaHints to drop that';
  if (kind === 'double' || kind === 'float' || kind === 'decimal')
    return `it has more digits than that type holds. ${retype('a DECIMAL type with room for them')}`;
  if (/\.\d*[1-9]|e/i.test(text)) return `it has a fraction or an exponent. ${retype('DOUBLE or a DECIMAL type')}`;
  return `it is too large for that type. ${retype('a wider one')}`;
}

function timeCause({ kind, declared }: Column, text: string): string | undefined {
  const option = kind === 'timestamp_ntz' ? 'timestampNTZFormat' : `${kind}Format`;
  if (NUMBER.test(text)) {
    if (isPackedDate(Number(text))) return `it is a number that looks like a date written as yyyyMMdd. ${AS_TEXT}`;
    if (isDaySerial(Number(text)))
      return `it looks like a spreadsheet's count of days. Export the cells as dates; or ${AS_TEXT.replace('C', 'c')}`;
    const seconds = declared && kind === 'timestamp' ? ', and only whole seconds since 1970 in JSON are read' : '';
    return `it is a number${seconds}. ${AS_TEXT}`;
  }
  if (kind === 'date' && /^\d{4}\D.*\d:\d\d/.test(text)) return `it has a time of day. ${retype('TIMESTAMP')}`;
  if (kind === 'timestamp_ntz' && /:\d\d.*(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$/.test(text))
    return `it has a time zone. ${retype('TIMESTAMP')}`;
  return (
    dateCause(text, option) ??
    `it is no time that exists, or is written in an unknown way. Correct the files, or set ${option}`
  );
}

export function numberCause(text: string, notation: Notation | undefined, isDoubted: boolean): string | undefined {
  const [hasComma, isGrouped] = [DECIMAL_COMMA.test(text), GROUPED.test(text)];
  const locale = notation?.options.locale;
  if (locale) {
    const isForeign = (hasComma || isGrouped || /^-?\d+\.\d+$/.test(text)) && !notation.readsNumber(text);
    return isForeign ? `locale ${locale} does not write numbers so. Correct locale` : undefined;
  }
  if (isDoubted && POINT_OR_THOUSANDS.test(text)) {
    return 'beside semicolons or decimal commas its point may separate thousands. Set locale, such as de-DE if it does or en-US if not';
  }
  if (hasComma && isGrouped) return 'its comma may mark decimals or thousands. Set locale, such as de-DE or en-US';
  if (isGrouped) return `it has thousands separators. Set locale, such as ${localeFor(text, 'en-US')}`;
  if (!hasComma) return undefined;
  return `it has a decimal comma. Set locale, such as ${localeFor(text, 'de-DE')}`;
}

function localeFor(text: string, otherwise: string): string {
  if (/\s/.test(text)) return 'fr-FR';
  if (/['’]/.test(text)) return 'de-CH';
  return /\..*\./.test(text) ? 'de-DE' : otherwise;
}

export function dateCause(text: string, option: string): string | undefined {
  if (WORDED_DATE.test(text))
    return `its month is a name. Set ${option} to a pattern with MMM, and locale if it is not English`;
  const match = NUMERIC_DATE.exec(text);
  if (!match) return undefined;
  const [, first, mark, second, last, time = ''] = match;
  const [yearFirst, isShort] = [first.length === 4, last.length < 4];
  // An ISO date that does not exist, or a version such as 1.2.10.
  if (
    yearFirst
      ? mark === '-' && second.length + last.length === 4
      : isShort && mark !== '/' && first.length + second.length + last.length < 6
  ) {
    return undefined;
  }
  const year = isShort ? 'yy' : 'yyyy';
  const orders = yearFirst
    ? [['yyyy', 'MM', 'dd']]
    : [...(Number(second) <= 12 ? [['dd', 'MM', year]] : []), ...(Number(first) <= 12 ? [['MM', 'dd', year]] : [])];
  if (orders.length === 0) return undefined;
  const clock = /^\D*[\d:]*/
    .exec(time)?.[0]
    .replace('T', "'T'")
    .replace(/\d+/, /[AP]M$/i.test(time) ? 'h' : 'HH')
    .replace(/\d+/, 'mm')
    .replace(/\d+/, 'ss');
  const patterns = orders.map((order) => `"${order.join(mark)}${clock}${/[AP]M$/i.test(time) ? ' a' : ''}"`);
  const cause = orders.length > 1 ? 'its day or its month may come first' : 'it is not an ISO 8601 date';
  return `${cause}. Set ${option}, such as ${patterns.join(' or ')}`;
}
