import { z } from 'zod';
import { EPOCH_UNITS } from '../columns/notation.js';
import { TimePattern } from '../columns/time-pattern.js';
import { TimeZone } from '../columns/time-zone.js';
import { byteSize, choice, flag, integer, names, parsedBy } from '../option-values.js';
import { FORMATS, type Format } from './extensions.js';
import { parsePathPattern } from './partitions.js';
import { OPTIONS_BY_TYPED_FORMAT, skipFooter, typedOptions } from './typed/options.js';

const CONTROLS: Record<string, string> = { t: '\t', n: '\n', r: '\r' };

/** Control characters are hard to type in a shell, so `\t` and `\u0001` stand for them, as in Spark. */
function withControls(text: string): string {
  return text.replace(/\\(?:([tnr])|u([\da-fA-F]{4}))/g, (_, letter, code) =>
    letter ? CONTROLS[letter] : String.fromCharCode(Number.parseInt(code, 16)),
  );
}

export const matching = (valid: RegExp, expected: string) =>
  parsedBy((text) => valid.exec(withControls(text))?.[0], expected);

/** As a byte, or 0 for none. */
const character = matching(/^(\0|[!-~]?)$/, 'one ASCII character, or empty for none').transform(
  (text) => text.codePointAt(0) ?? 0,
);

/** Kept as text, since options travel to other threads. */
const timePattern = parsedBy((text) => new TimePattern(text) && text, 'a pattern').optional();

const locale = parsedBy((text) => {
  // Auto Loader spells its default as a country.
  const tag = text === 'US' ? 'en-US' : text.replaceAll('_', '-');
  return /^[a-z]{2,3}(-\w{2,8})*$/i.test(tag) ? Intl.NumberFormat.supportedLocalesOf(tag)[0] : undefined;
}, 'a language tag such as de-DE');

export const zoneName = parsedBy((id) => TimeZone.named(id) && id, 'a zone such as Europe/Oslo or +01:00');

const anyFormat = {
  format: choice(...FORMATS).optional(),
  pathPattern: parsedBy(parsePathPattern, 'a pattern').optional(),
  maxRecordSize: byteSize.pipe(z.number().max(2 ** 30, 'must be at most 1g')).prefault('64m'),
  maxCompressionRatio: integer(1).default(500),
  maxNestingDepth: integer(1).pipe(z.number().max(1000)).default(500),
  timeZone: zoneName.optional(),
};

const corruptRecords = {
  mode: choice('PERMISSIVE', 'DROPMALFORMED', 'FAILFAST').default('PERMISSIVE'),
  columnNameOfCorruptRecord: z.string().min(1).default('_corrupt_record'),
};

const encoding = { encoding: parsedBy((name) => new TextDecoder(name).encoding, 'an encoding').prefault('utf-8') };
const lineSep = { lineSep: matching(/^[^\0]{1,16}$/, 'from 1 to 16 characters').optional() };
/** Unset, it is true, but a CSV cell whose lines look like rows fails its file. */
const multiLine = { multiLine: flag.optional() };
const nullValue = { nullValue: z.string().optional() };

const notation = {
  dateFormat: timePattern,
  timestampFormat: parsedBy((text) => (EPOCH_UNITS.has(text) || new TimePattern(text)) && text, 'a pattern').optional(),
  timestampNTZFormat: timePattern,
  enableDateTimeParsingFallback: flag.default(false),
  preferDate: flag.default(true),
  locale: locale.optional(),
  nanValue: z.string().min(1).optional(),
  positiveInf: z.string().min(1).optional(),
  negativeInf: z.string().min(1).optional(),
};

const json = {
  ...corruptRecords,
  ...encoding,
  ...lineSep,
  ...multiLine,
  ...notation,
  recordsPath: parsedBy(
    (path) => (/^[^.]+(\.[^.]+)*$/.test(path) ? path.split('.') : undefined),
    'a path such as data.items',
  ).optional(),
  inferTimestamp: flag.default(false),
  allowBackslashEscapingAnyCharacter: flag.default(false),
  allowComments: flag.default(false),
  allowNonNumericNumbers: flag.default(true),
  allowNumericLeadingZeros: flag.default(false),
  allowSingleQuotes: flag.default(true),
  allowUnquotedControlChars: flag.default(false),
  allowUnquotedFieldNames: flag.default(false),
};

const csv = {
  ...corruptRecords,
  ...encoding,
  ...lineSep,
  ...multiLine,
  ...notation,
  ...nullValue,
  sep: matching(/^[^\r\n\0]+$/, 'one or more characters, with no line break').optional(),
  quote: character.prefault('"'),
  escape: character.optional(),
  charToEscapeQuoteEscaping: character.optional(),
  unescapedQuoteHandling: choice(
    'STOP_AT_DELIMITER',
    'BACK_TO_DELIMITER',
    'STOP_AT_CLOSING_QUOTE',
    'SKIP_VALUE',
    'RAISE_ERROR',
  ).optional(),
  comment: character.prefault(''),
  header: flag.optional(),
  skipRows: integer(0).optional(),
  ...skipFooter,
  enforceSchema: flag.default(false),
  failOnUnknownFields: flag.default(false),
  failOnWidenedFields: flag.default(false),
  emptyValue: z.string().optional(),
  ignoreLeadingWhiteSpace: flag.optional(),
  ignoreTrailingWhiteSpace: flag.default(false),
  maxColumns: integer(1).default(20480),
  maxCharsPerColumn: integer(-1).default(-1),
};

const xml = {
  ...corruptRecords,
  ...encoding,
  ...notation,
  ...nullValue,
  rowTag: matching(/^[^\s<>/]+$/, "an element's name, without < and >").optional(),
  attributePrefix: z.string().default('_'),
  valueTag: z.string().min(1).default('_VALUE'),
  excludeAttribute: flag.default(false),
  ignoreSurroundingSpaces: flag.default(true),
  ignoreNamespace: flag.default(false),
};

const log = {
  ...corruptRecords,
  ...encoding,
  ...lineSep,
  ...notation,
  ...nullValue,
  escape: csv.escape,
  logFields: names
    .refine((it) => it.length > 0 && new Set(it).size === it.length, 'must name each field once')
    .optional(),
  minLogFields: integer(1).optional(),
};

const text = { ...encoding, ...lineSep, wholeText: flag.default(false) };

/** The options that decide how bytes become rows. When one changes, failed files are tried again. */
export const readingOptions = z.object({ ...anyFormat, ...json, ...csv, ...xml, ...log, ...text, ...typedOptions });

export type ReadingOptions = z.infer<typeof readingOptions>;

const OWN_OPTIONS = Object.entries({ json, csv, xml, log, text, ...OPTIONS_BY_TYPED_FORMAT });

/** Whether `name` is an option of other formats only. */
export function isForOtherFormats(name: string, format: Format): boolean {
  if (name === 'maxColumns' && format in OPTIONS_BY_TYPED_FORMAT) return false;
  if ((name in notation || name === 'enforceSchema') && format === 'excel') return false;
  const own = OWN_OPTIONS.find(([it]) => it === format)?.[1] ?? {};
  return name in readingOptions.shape && !(name in anyFormat) && !(name in own);
}

/** What is in a table has passed its writer's limits, so these are the highest. */
export const READING = readingOptions.parse({ maxRecordSize: '1g', maxNestingDepth: '1000', maxColumns: '1000000' });
