import { z } from 'zod';
import { byteSize, choice, flag, integer, parsedBy } from '../option-values.js';
import { FORMATS } from './extensions.js';
import { typedOptions } from './typed/options.js';

/** A tab is hard to type in a shell, so `\t` stands for one, as in Spark. */
const separator = parsedBy(
  (text) => (/^[^\r\n\0]+$/.test(text) ? text.replaceAll('\\t', '\t') : undefined),
  'one or more characters, with no line break',
);

/** As a byte, or 0 for none. */
const character = parsedBy(
  (text) => (/^(\0|[!-~]?)$/.test(text) ? (text.codePointAt(0) ?? 0) : undefined),
  'one ASCII character, or empty for none',
);

/** The options that decide how bytes become rows. When one changes, failed files are tried again. */
export const readingOptions = z.object({
  format: choice(...FORMATS).optional(),
  encoding: parsedBy((name) => new TextDecoder(name).encoding, 'an encoding').prefault('utf-8'),
  mode: choice('PERMISSIVE', 'DROPMALFORMED', 'FAILFAST').default('PERMISSIVE'),
  columnNameOfCorruptRecord: z.string().min(1).default('_corrupt_record'),
  maxRecordSize: byteSize.prefault('64m'),
  maxCompressionRatio: integer(1).default(1000),

  recordsPath: parsedBy(
    (path) => (/^[^.]+(\.[^.]+)*$/.test(path) ? path.split('.') : undefined),
    'a path such as data.items',
  ).optional(),
  inferTimestamp: flag.default(false),
  maxNestingDepth: integer(1).pipe(z.number().max(1000)).default(500),

  sep: separator.optional(),
  quote: character.prefault('"'),
  escape: character.optional(),
  comment: character.prefault(''),
  header: flag.optional(),
  skipRows: integer(0).optional(),
  nullValue: z.string().optional(),
  ignoreLeadingWhiteSpace: flag.default(false),
  ignoreTrailingWhiteSpace: flag.default(false),
  maxColumns: integer(1).default(20480),

  ...typedOptions,
});

export type ReadingOptions = z.infer<typeof readingOptions>;
