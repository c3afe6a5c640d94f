import { z } from 'zod';
import { type Declarations, shapeOf } from '../../declared-options.js';
import { matching, zoneName } from '../../formats/options.js';
import { layoutOptions } from '../../loading/parts/options.js';
import { choice, flag, integer, parsedBy } from '../../option-values.js';
import { timeFormatter } from './time-format.js';

export const FILE_FORMATS = ['parquet', 'json', 'csv', 'text'] as const;

export type FileFormat = (typeof FILE_FORMATS)[number];

const timePattern = parsedBy((text) => timeFormatter(text) && text, 'a pattern').optional();

const lines = {
  lineSep: {
    value: matching(/^[^\0]{1,16}$/, 'from 1 to 16 characters').optional(),
    about: 'Sets what ends each line of JSON, CSV or text.',
    default: '`\\n`',
  },
  encoding: {
    value: choice('UTF-8', 'UTF8').optional(),
    about: 'Names the encoding of JSON, CSV or text. Only UTF-8 is written.',
    default: '`UTF-8`',
  },
} satisfies Declarations;

const times = {
  dateFormat: {
    value: timePattern,
    about:
      'Gives the pattern in which JSON and CSV get dates. It is a Java pattern, with the letters `y M d E H h a m ' +
      's S X x Z`.',
    default: 'ISO 8601',
  },
  timestampFormat: { value: timePattern, about: 'Gives such a pattern for TIMESTAMP columns.', default: 'ISO 8601' },
  timestampNTZFormat: {
    value: timePattern,
    about: 'Gives such a pattern for TIMESTAMP_NTZ columns.',
    default: 'ISO 8601',
  },
  timeZone: {
    value: zoneName.optional(),
    about: 'Sets the zone in which JSON and CSV get timestamps.',
    default: '`UTC`',
  },
} satisfies Declarations;

const json = {
  ...lines,
  ...times,
  ignoreNullFields: {
    value: flag.optional(),
    about: 'Leaves the fields that are null out of JSON.',
    default: '`true`',
  },
} satisfies Declarations;

const separator = matching(/^[^\r\n\0]+$/, 'one or more characters, with no line break').optional();
const character = matching(/^[!-~]$/, 'one ASCII character').optional();

const csv = {
  ...lines,
  ...times,
  header: { value: flag.optional(), about: 'Starts every CSV file with the names of its columns.', default: '`false`' },
  sep: { value: separator, about: 'Sets what separates the cells of CSV, in one or more characters.', default: '`,`' },
  delimiter: { value: separator, about: 'Means the same as `sink.sep`. Give only one of the two.' },
  quote: { value: character, about: 'Sets the character that quotes a cell of CSV.', default: '`"`' },
  escape: {
    value: character,
    about:
      'Sets the character that goes before a quote inside a quoted cell. By default a quote is doubled, as in RFC ' +
      "4180, whereas Spark's default is `\\`.",
    default: 'the quote',
  },
  quoteAll: { value: flag.optional(), about: 'Quotes every cell of CSV but the nulls.', default: '`false`' },
  nullValue: {
    value: z.string().optional(),
    about: 'Sets what CSV gets for a null. A string that equals it is quoted.',
    default: 'nothing',
  },
  emptyValue: {
    value: z.string().optional(),
    about: 'Sets what CSV gets for an empty string. A string that equals it is quoted.',
    default: '`""`',
  },
} satisfies Declarations;

const OWN_OPTIONS: Record<FileFormat, object> = { parquet: {}, json, csv, text: lines };

/** A file sink also has the options of layout. */
export const FILE_OPTIONS = {
  maxRecordsPerFile: {
    value: integer(1).optional(),
    about: 'Limits the number of rows in a file, in any format.',
    default: 'no limit',
  },
  ...json,
  ...csv,
} satisfies Declarations;

const anyFormat = layoutOptions.extend({
  compression: choice('none', 'uncompressed', 'snappy', 'gzip', 'zstd')
    .transform((name) => (name === 'none' ? 'uncompressed' : name))
    .optional(),
  ...shapeOf(FILE_OPTIONS),
});

export type FileOptions = z.infer<typeof anyFormat>;

/** What would not read back, or would have no effect, by the option to blame. */
function faultsIn(options: FileOptions, format: FileFormat): Record<string, string | false | undefined> {
  const { quote = '"', escape: escaper = quote, nullValue = '', lineSep = '\n', emptyValue } = options;
  const sep = options.sep ?? options.delimiter ?? ',';
  const holds = (text: string, ...marks: string[]) => marks.some((mark) => text.includes(mark));
  const strays = Object.keys({ ...json, ...csv }).filter((name) => name in options && !(name in OWN_OPTIONS[format]));
  if (strays.length > 0) return { [strays[0]]: `a ${format} sink has no such option` };
  const isCsv = format === 'csv';
  return {
    compression: options.compression === 'snappy' && format !== 'parquet' && `for ${format} it is none, gzip or zstd`,
    delimiter: options.sep && options.delimiter && 'it is another name for sep, so give only one',
    sep: isCsv && holds(sep, quote, escaper, lineSep) && 'it must not hold the quote, the escape or lineSep',
    lineSep: isCsv && holds(lineSep, quote, escaper, sep) && 'it must not hold the quote, the escape or sep',
    nullValue:
      isCsv && holds(nullValue, quote, sep, lineSep, '\n', '\r') && 'it must not hold the quote, sep or a line break',
    emptyValue:
      emptyValue !== undefined &&
      emptyValue !== quote + quote &&
      holds(emptyValue, quote, sep, lineSep, '\n', '\r') &&
      'it must not hold the quote, sep or a line break',
  };
}

export const fileSinkOptions = anyFormat
  .extend({ format: choice(...FILE_FORMATS).optional() })
  .superRefine((options, context) => {
    for (const [name, message] of Object.entries(faultsIn(options, options.format ?? 'parquet'))) {
      if (message) context.addIssue({ code: 'custom', path: [name], message });
    }
  });

export type FileSinkSpec = { format: FileFormat } & FileOptions;
