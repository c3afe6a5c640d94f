import { z } from 'zod';
import { EPOCH_UNITS } from '../columns/notation.js';
import { TimePattern } from '../columns/time-pattern.js';
import { TimeZone } from '../columns/time-zone.js';
import { type ReaderDeclarations, shapeOf } from '../declared-options.js';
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
  format: {
    value: choice(...FORMATS).optional(),
    about: 'Reads every file as this format, whatever its name. A database source may say `jdbc`.',
    default: "each file's extension decides",
    autoLoader: { differs: 'It is optional.' },
    see: 'formats.md',
  },
  pathPattern: {
    value: parsedBy(parsePathPattern, 'a pattern').optional(),
    about: 'Turns folders such as `2026/01/31` into columns, by a pattern such as `{year}/{month}/{day}`.',
    autoLoader: 'own',
    see: 'formats.md#columns-from-folders',
  },
  maxRecordSize: {
    value: byteSize.pipe(z.number().max(2 ** 30, 'must be at most 1g')).prefault('64m'),
    about:
      'Limits the size of one record, row, line, whole text or binary file. It is at most `1g`. A value that is ' +
      'rescued as JSON may take twice the limit. A record in its columns may take eight times the limit, or eight ' +
      'times `64m` if that is more.',
    autoLoader: 'own',
    see: 'formats.md#limits',
  },
  maxCompressionRatio: {
    value: integer(1).default(500),
    about: 'Limits how many bytes a compressed file may give for each byte that is read, after the first 64 MiB.',
    autoLoader: 'own',
    see: 'formats.md#limits',
  },
  maxNestingDepth: {
    value: integer(1).pipe(z.number().max(1000)).default(500),
    about: 'Limits how deeply values may be nested, in JSON, XML and the schemas of typed files. It is at most 1000.',
    autoLoader: { differs: 'A file that goes past the limit fails.' },
  },
  timeZone: {
    value: zoneName.optional(),
    about:
      'Sets the zone of times that have none, as a region such as `Europe/Oslo` or an offset such as `+01:00`. It ' +
      'also applies to `modifiedAfter` and `modifiedBefore`. For a time in a gap or an overlap of the clocks, the ' +
      'offset before the change holds.',
    default: '`UTC`',
    autoLoader: 'same',
  },
} satisfies ReaderDeclarations;

const corruptRecords = {
  mode: {
    value: choice('PERMISSIVE', 'DROPMALFORMED', 'FAILFAST').default('PERMISSIVE'),
    about:
      'Says what happens to a record that cannot be parsed. `PERMISSIVE` keeps it as text, `DROPMALFORMED` drops ' +
      'it with a warning, and `FAILFAST` fails its file. A value of the wrong type is rescued in every mode.',
    autoLoader: { differs: '`FAILFAST` fails the file, not the stream. A damaged Avro record always fails its file.' },
    see: 'schema.md#_rescued_data',
  },
  columnNameOfCorruptRecord: {
    value: z.string().min(1).default('_corrupt_record'),
    about:
      'Names the column that holds the text of a record that cannot be parsed. The column exists only if a hint or ' +
      'the schema declares it, such as `_corrupt_record STRING`.',
    autoLoader: { differs: 'Without that column, the text is in `_rescued_data`, under this name.' },
  },
} satisfies ReaderDeclarations;

const encoding = {
  encoding: {
    value: parsedBy((name) => new TextDecoder(name).encoding, 'an encoding').prefault('utf-8'),
    about:
      'Names the encoding of the files by any [WHATWG label](https://encoding.spec.whatwg.org/#names-and-labels), ' +
      'such as `windows-1252`, `utf-16le` or `shift_jis`. `utf-16` is little-endian.',
    autoLoader: {
      differs:
        'There is no UTF-32, bytes that are invalid in the encoding fail the file, and the `text` format is ' +
        'transcoded too.',
    },
  },
} satisfies ReaderDeclarations;

const lineSep = {
  lineSep: {
    value: matching(/^[^\0]{1,16}$/, 'from 1 to 16 characters').optional(),
    about:
      'Sets what ends a line, in up to 16 characters. Here and in `sep`, `\\t`, `\\r`, `\\n` and `\\u0001` stand ' +
      'for control characters.',
    default: 'CR, LF or CRLF',
    autoLoader: 'same',
  },
} satisfies ReaderDeclarations;

const multiLine = {
  multiLine: {
    value: flag.optional(),
    about:
      'Lets records span lines. If you set it to `true` yourself, it also admits [CSV cells whose lines look like ' +
      'rows](formats.md#quotes), which otherwise fail their file. If `false`, a CSV quote must close on its line, ' +
      'and a broken JSON record ends with its line.',
    default: 'records may span lines',
    autoLoader: { differs: 'It is on by default, and valid JSON may span lines even if it is `false`.' },
  },
} satisfies ReaderDeclarations;

const nullValue = {
  nullValue: {
    value: z.string().optional(),
    about: 'Gives the text that stands for null.',
    default: 'none, or `-` in a log',
    autoLoader: { differs: 'In CSV, an empty cell without quotes is always null, and `""` is an empty string.' },
  },
} satisfies ReaderDeclarations;

const notation = {
  dateFormat: {
    value: timePattern,
    about: 'Gives the pattern of dates, such as `dd/MM/yyyy`.',
    default: 'ISO 8601',
    autoLoader: { differs: 'Leading zeros are optional, and abbreviations of zones are not read.' },
    see: 'formats.md#numbers-and-times',
  },
  timestampFormat: {
    value: parsedBy((text) => (EPOCH_UNITS.has(text) || new TimePattern(text)) && text, 'a pattern').optional(),
    about:
      'Gives the pattern of timestamps, such as `yyyy-MM-dd HH:mm:ss[.SSS][XXX]`. For counts since 1970, write ' +
      '`epochSeconds`, `epochMillis` or `epochMicros`.',
    default: 'ISO 8601',
    autoLoader: {
      differs:
        'Leading zeros are optional, abbreviations of zones are not read, and the three `epoch` values are ' +
        "Longshore's own.",
    },
    see: 'formats.md#numbers-and-times',
  },
  timestampNTZFormat: {
    value: timePattern,
    about: 'Gives the pattern for the columns that are declared TIMESTAMP_NTZ.',
    default: 'the pattern in `timestampFormat`',
    autoLoader: {
      differs: 'TIMESTAMP_NTZ is never inferred, so it needs a hint. Without one, such values give a TIMESTAMP.',
    },
  },
  enableDateTimeParsingFallback: {
    value: flag.default(false),
    about: 'Accepts ISO 8601 as well as the pattern that you gave.',
    autoLoader: 'same',
  },
  preferDate: {
    value: flag.default(true),
    about: 'Infers dates as DATE. If `false`, they are inferred as TIMESTAMP.',
    autoLoader: 'same',
  },
  locale: {
    value: locale.optional(),
    about:
      'Sets the decimal mark, the grouping of digits, and the names of months and days, by a tag such as `de-DE`. ' +
      'In JSON, the only numbers that are read this way are strings in a column that is declared DECIMAL.',
    autoLoader: {
      differs:
        'There is no default. The locale applies to every numeric type, and groups must be whole, so `1.5` is not ' +
        'a number in `de-DE`.',
    },
  },
  nanValue: {
    value: z.string().min(1).optional(),
    about: 'Gives one more spelling of `NaN`.',
    autoLoader: { differs: 'It adds a spelling, rather than replacing one.' },
  },
  positiveInf: {
    value: z.string().min(1).optional(),
    about: 'Gives one more spelling of infinity, besides `Inf`.',
    autoLoader: { differs: 'It adds a spelling, rather than replacing one.' },
  },
  negativeInf: {
    value: z.string().min(1).optional(),
    about: 'Gives one more spelling of negative infinity, besides `-Inf`.',
    autoLoader: { differs: 'It adds a spelling, rather than replacing one.' },
  },
} satisfies ReaderDeclarations;

const json = {
  ...corruptRecords,
  ...encoding,
  ...lineSep,
  ...multiLine,
  ...notation,
  recordsPath: {
    value: parsedBy(
      (path) => (/^[^.]+(\.[^.]+)*$/.test(path) ? path.split('.') : undefined),
      'a path such as data.items',
    ).optional(),
    about: 'Takes the rows from the array at this path in each document, such as `Records` or `data.items`.',
    autoLoader: 'own',
    see: 'formats.md#json',
  },
  inferTimestamp: {
    value: flag.default(false),
    about: 'Lets `inferColumnTypes` choose DATE or TIMESTAMP for JSON strings.',
    autoLoader: { differs: 'A date with no time is a DATE.' },
  },
  allowBackslashEscapingAnyCharacter: {
    value: flag.default(false),
    about: 'Accepts a backslash before any character, so that `\\$` is `$`.',
    autoLoader: 'same',
  },
  allowComments: { value: flag.default(false), about: 'Accepts `// …` and `/* … */` comments.', autoLoader: 'same' },
  allowNonNumericNumbers: {
    value: flag.default(true),
    about: 'Accepts `NaN`, `Infinity`, `-Infinity`, `+INF` and `-INF` as numbers.',
    autoLoader: 'same',
  },
  allowNumericLeadingZeros: {
    value: flag.default(false),
    about: 'Accepts numbers with leading zeros, so that `007` is 7.',
    autoLoader: 'same',
  },
  allowSingleQuotes: {
    value: flag.default(true),
    about: "Accepts names and strings in single quotes, as in `{'a': 'b'}`.",
    autoLoader: 'same',
  },
  allowUnquotedControlChars: {
    value: flag.default(false),
    about: 'Accepts a raw tab or line break inside a string.',
    autoLoader: 'same',
  },
  allowUnquotedFieldNames: {
    value: flag.default(false),
    about: 'Accepts names without quotes, as in `{a: 1}`.',
    autoLoader: 'same',
  },
} satisfies ReaderDeclarations;

const csv = {
  ...corruptRecords,
  ...encoding,
  ...lineSep,
  ...multiLine,
  ...notation,
  ...nullValue,
  sep: {
    value: matching(/^[^\r\n\0]+$/, 'one or more characters, with no line break').optional(),
    about: 'Sets what separates the cells, in one or more characters.',
    default: 'a comma, semicolon, tab or pipe, as the file shows, or what a `sep=;` line says',
    autoLoader: { differs: 'If it is not set, it is taken from the file.' },
  },
  quote: {
    value: character.prefault('"'),
    about: 'Sets the character that quotes a cell. Leave it empty for none.',
    autoLoader: 'same',
  },
  escape: {
    value: character.optional(),
    about:
      'Sets the character that makes a quote inside quotes literal. In CSV, a doubled quote always works too. A ' +
      'log has no escape unless you set one.',
    default: 'the quote',
    autoLoader: {
      differs:
        "If it is not set, CSV has RFC 4180's doubled quote, and a backslash where the file shows that it uses " +
        'one.',
    },
    see: 'formats.md#quotes',
  },
  charToEscapeQuoteEscaping: {
    value: character.optional(),
    about: 'Sets the character that makes the escape character literal.',
    default: 'the escape character',
    autoLoader: { differs: 'It follows `escape`, whose default differs.' },
  },
  unescapedQuoteHandling: {
    value: choice(
      'STOP_AT_DELIMITER',
      'BACK_TO_DELIMITER',
      'STOP_AT_CLOSING_QUOTE',
      'SKIP_VALUE',
      'RAISE_ERROR',
    ).optional(),
    about:
      'Says how to read a quoted cell that has a quote in it which is not escaped. If the option is not set, such ' +
      'a cell gets a warning.',
    default: '`STOP_AT_DELIMITER`',
    autoLoader: { differs: '`SKIP_VALUE` rescues what it skips, and `RAISE_ERROR` fails the file.' },
    see: 'formats.md#quotes',
  },
  comment: {
    value: character.prefault(''),
    about: 'Passes over the lines that start with this character.',
    autoLoader: 'same',
  },
  header: {
    value: flag.optional(),
    about: 'Says whether the first row names the columns. With no header, inferred columns are `_c0`, `_c1` and so on.',
    default: "`true`, but with a full `schema` only if the first row mostly names the schema's columns",
    autoLoader: { differs: 'The default is `true`. With a schema, a first row that names its columns is a header.' },
    see: 'formats.md#headers',
  },
  skipRows: {
    value: integer(0).optional(),
    about: 'Passes over this many lines before the header. Any value turns off the search for a title.',
    autoLoader: 'same',
  },
  ...skipFooter,
  enforceSchema: {
    value: flag.default(false),
    about:
      "Binds cells to the columns of a full `schema` by position, and ignores the header's names. Without this " +
      "option, a header that names none of the schema's columns fails the file.",
    autoLoader: { differs: 'It is off by default, and works only with a full schema.' },
  },
  failOnUnknownFields: {
    value: flag.default(false),
    about: 'Fails a file that has a column outside the schema. It needs a full `schema`.',
    autoLoader: { differs: 'It fails the file, not the stream.' },
  },
  failOnWidenedFields: {
    value: flag.default(false),
    about: 'Fails a file that has a number which does not fit its declared numeric type.',
    autoLoader: { differs: 'It fails the file, not the stream.' },
  },
  emptyValue: {
    value: z.string().optional(),
    about: 'Sets what a cell of `""` is read as.',
    default: 'an empty string',
    autoLoader: 'same',
  },
  ignoreLeadingWhiteSpace: {
    value: flag.optional(),
    about: 'Drops the blanks before a cell.',
    default: 'on if a space follows every separator in the first rows',
    autoLoader: 'same',
  },
  ignoreTrailingWhiteSpace: {
    value: flag.default(false),
    about: 'Drops the blanks after a cell that has no quotes.',
    autoLoader: 'same',
  },
  maxColumns: {
    value: integer(1).default(20480),
    about: 'Limits the number of cells in a row of CSV or Excel, and of fields in a Parquet, Avro or ORC file.',
    autoLoader: { differs: 'It fails the file, not the stream.' },
  },
  maxCharsPerColumn: {
    value: integer(-1).default(-1),
    about: 'Limits the number of characters in a cell. `-1` means no limit.',
    autoLoader: { differs: 'It fails the file, not the stream.' },
  },
} satisfies ReaderDeclarations;

const xml = {
  ...corruptRecords,
  ...encoding,
  ...notation,
  ...nullValue,
  rowTag: {
    value: matching(/^[^\s<>/]+$/, "an element's name, without < and >").optional(),
    about: 'Names the element that is a row, with its prefix if it has one. XML cannot be read without it.',
    autoLoader: 'same',
    see: 'formats.md#xml',
  },
  attributePrefix: {
    value: z.string().default('_'),
    about: "Sets the text that goes before an attribute's name. It may be empty.",
    autoLoader: 'same',
  },
  valueTag: {
    value: z.string().min(1).default('_VALUE'),
    about: 'Names the field for the text of an element that also has attributes or children.',
    autoLoader: 'same',
  },
  excludeAttribute: { value: flag.default(false), about: 'Drops all attributes.', autoLoader: 'same' },
  ignoreSurroundingSpaces: {
    value: flag.default(true),
    about: 'Trims the blanks around values. Blank text between child elements is always dropped.',
    autoLoader: 'same',
  },
  ignoreNamespace: { value: flag.default(false), about: 'Drops the prefixes from names.', autoLoader: 'same' },
} satisfies ReaderDeclarations;

const log = {
  ...corruptRecords,
  ...encoding,
  ...lineSep,
  ...notation,
  ...nullValue,
  escape: csv.escape,
  logFields: {
    value: names
      .refine((it) => it.length > 0 && new Set(it).size === it.length, 'must name each field once')
      .optional(),
    about:
      'Names the fields of a line, in their order. A `#Fields:` line in a file takes its place. Fields beyond the ' +
      'last name are rescued.',
    default: "the names in the file's `#Fields:` line or its first line",
    autoLoader: 'own',
  },
  minLogFields: {
    value: integer(1).optional(),
    about:
      'Lets a line have fewer fields than `logFields` names, down to this many. The missing ones are null, and a ' +
      'shorter line is a corrupt record.',
    default: 'all of `logFields`',
    autoLoader: 'own',
  },
} satisfies ReaderDeclarations;

const text = {
  ...encoding,
  ...lineSep,
  wholeText: {
    value: flag.default(false),
    about: 'Makes one row of each file, rather than one of each line.',
    autoLoader: 'same',
  },
} satisfies ReaderDeclarations;

/** The options that decide how bytes become rows. When one changes, failed files are tried again. */
export const readingOptions = z.object(
  shapeOf({ ...anyFormat, ...json, ...csv, ...xml, ...log, ...text, ...typedOptions }),
);

export type ReadingOptions = z.infer<typeof readingOptions>;

export const OPTIONS_BY_FORMAT = { json, csv, xml, log, text, ...OPTIONS_BY_TYPED_FORMAT };

/** The options that several formats have, as the reference groups them. */
export const SHARED_BY_FORMATS = {
  anyFormat,
  text: { ...encoding, ...corruptRecords, ...lineSep, ...multiLine, ...nullValue },
  notation,
};

const OWN_OPTIONS = Object.entries(OPTIONS_BY_FORMAT);

/** Whether `name` is an option of other formats only. */
export function isForOtherFormats(name: string, format: Format): boolean {
  if (name === 'maxColumns' && format in OPTIONS_BY_TYPED_FORMAT) return false;
  if ((name in notation || name === 'enforceSchema') && format === 'excel') return false;
  const own = OWN_OPTIONS.find(([it]) => it === format)?.[1] ?? {};
  return name in readingOptions.shape && !(name in anyFormat) && !(name in own);
}

/** What is in a table has passed its writer's limits, so these are the highest. */
export const READING = readingOptions.parse({ maxRecordSize: '1g', maxNestingDepth: '1000', maxColumns: '1000000' });
