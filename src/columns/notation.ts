import { Seen } from '../schema/shape.js';
import { Bytes } from './bytes.js';
import { TimePattern } from './time-pattern.js';
import { TimeZone } from './time-zone.js';
import { scannedTime, scanTime } from './times.js';
import { scanWrittenTime } from './written-times.js';

export interface NotationOptions {
  dateFormat?: string;
  timestampFormat?: string;
  timestampNTZFormat?: string;
  enableDateTimeParsingFallback: boolean;
  preferDate: boolean;
  timeZone?: string;
  locale?: string;
  nanValue?: string;
  positiveInf?: string;
  negativeInf?: string;
}

export type TimeKind = 'date' | 'timestamp' | 'timestamp_ntz';

/** What `timestampFormat` may be in place of a pattern. */
export const EPOCH_UNITS = new Map([
  ['epochSeconds', 1],
  ['epochMillis', 1e3],
  ['epochMicros', 1e6],
]);

const notations = new WeakMap<NotationOptions, Notation | undefined>();
const plain = new Bytes();

/** How files write numbers and times, where that is not as JSON and ISO 8601 do. */
export class Notation {
  /** The user's own words for NaN and the infinities. */
  readonly nonFinite: Map<string, number> | undefined;
  /** How many make a second, if a whole number in a TIMESTAMP counts from 1970. */
  readonly epochUnit: number | undefined;
  private readonly patterns: Record<TimeKind, TimePattern | undefined>;
  private readonly allPatterns: TimePattern[];
  private readonly zone: TimeZone | undefined;
  private readonly rewrite: ((text: string) => string | undefined) | undefined;

  constructor(readonly options: NotationOptions) {
    const { locale, timeZone, nanValue, positiveInf, negativeInf } = options;
    this.epochUnit = EPOCH_UNITS.get(options.timestampFormat ?? '');
    const pattern = (text?: string) =>
      text === undefined || EPOCH_UNITS.has(text) ? undefined : new TimePattern(text, locale);
    this.patterns = {
      date: pattern(options.dateFormat),
      timestamp: pattern(options.timestampFormat),
      timestamp_ntz: pattern(options.timestampNTZFormat),
    };
    this.allPatterns = Object.values(this.patterns).flatMap((it) => it ?? []);
    this.zone = timeZone === undefined ? undefined : TimeZone.named(timeZone);
    const values = [Number.NaN, Infinity, -Infinity];
    const words = [nanValue, positiveInf, negativeInf].flatMap((word, at) =>
      word ? [[word, values[at]] as const] : [],
    );
    this.nonFinite = words.length > 0 ? new Map(words) : undefined;
    if (locale) this.rewrite = numbersOf(locale);
  }

  /** Undefined if the options ask for nothing, which keeps the usual files on the shortest path. */
  static of(options: NotationOptions): Notation | undefined {
    if (!notations.has(options)) {
      const { dateFormat, timestampFormat, timestampNTZFormat, timeZone, locale } = options;
      const { nanValue, positiveInf, negativeInf, preferDate } = options;
      const asked = [
        dateFormat,
        timestampFormat,
        timestampNTZFormat,
        timeZone,
        locale,
        nanValue,
        positiveInf,
        negativeInf,
      ];
      notations.set(options, asked.some(Boolean) || !preferDate ? new Notation(options) : undefined);
    }
    return notations.get(options);
  }

  get rewritesNumbers(): boolean {
    return this.rewrite !== undefined;
  }

  /** With a decimal point and no grouping, until the next call. Undefined if it is no number in this notation. */
  plainNumber(from: Bytes, start: number, end: number): Bytes | undefined {
    const text = this.rewrite?.(from.text(start, end));
    return text === undefined ? undefined : plain.set(text);
  }

  readsNumber(text: string): boolean {
    return this.rewrite?.(text) !== undefined;
  }

  /**
   * Like `scanTime`, for a column of this kind. Its own pattern comes first, but a date is a timestamp too.
   * `inAnySpelling` also takes those that are no reason to infer a time.
   */
  scanTime(kind: TimeKind, from: Bytes, start: number, end: number, toInfer = false): boolean {
    const own = this.patterns[kind];
    const text = this.allPatterns.length > 0 ? from.text(start, end) : '';
    const found =
      own?.scan(text) ||
      this.allPatterns.some((pattern) => pattern !== own && pattern.scan(text)) ||
      this.scanIso(kind === 'date' ? undefined : own, from, start, end) ||
      (this.takesAnySpelling && scanWrittenTime(from.buffer, start, end, toInfer));
    if (found && this.zone && kind === 'timestamp' && !scannedTime.hasOffset) {
      scannedTime.offsetSeconds = this.zone.offsetAt(scannedTime.seconds);
    }
    return found;
  }

  /** The kind of time that the text is, as `Seen` counts it; or 0. */
  timeSeen(from: Bytes, start: number, end: number): number {
    if (!this.scanTime('timestamp', from, start, end, true)) return 0;
    return scannedTime.hasTime || scannedTime.hasOffset || !this.options.preferDate ? Seen.timestamp : Seen.date;
  }

  /** A value that goes against the user's pattern is in doubt, however it could be read. */
  private get takesAnySpelling(): boolean {
    return this.allPatterns.length === 0 || this.options.enableDateTimeParsingFallback;
  }

  /** A pattern replaces ISO 8601, or `yyyy-dd-MM` would read its impossible dates the other way round. */
  private scanIso(timePattern: TimePattern | undefined, from: Bytes, start: number, end: number): boolean {
    if (!scanTime(from.buffer, start, end)) return false;
    return this.options.enableDateTimeParsingFallback || !(scannedTime.hasTime ? timePattern : this.patterns.date);
  }
}

/** Groups must have their proper lengths, so that `1.5` is never fifteen in German. */
function numbersOf(locale: string): (text: string) => string | undefined {
  const parts = new Intl.NumberFormat(locale, { numberingSystem: 'latn' }).formatToParts(1_111_111_111.5);
  const mark = (type: string) => parts.find((part) => part.type === type)?.value ?? '';
  // Keyboards have neither the narrow space nor the curly apostrophe that the standard asks for.
  const group = `[${[' \u00a0\u202f', "'’"].find((alike) => alike.includes(mark('group'))) ?? mark('group')}]`;
  const size = parts.filter((part) => part.type === 'integer').at(-2)?.value.length ?? 3;
  const grouped = `[1-9]\\d{0,2}(?:${group}\\d{${size},3}){0,12}${group}\\d{3}`;
  const number = new RegExp(`^([-+−]?)(\\d*|${grouped})(?:[${mark('decimal')}](\\d+))?([eE][-+]?\\d+)?$`);
  return (text) => {
    const match = number.exec(text);
    if (!match) return undefined;
    const [, sign, integer, fraction, exponent = ''] = match;
    return `${sign === '−' ? '-' : sign}${integer.replace(/\D/g, '')}${fraction ? `.${fraction}` : ''}${exponent}`;
  };
}
