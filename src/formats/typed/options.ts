import { z } from 'zod';
import type { ReaderDeclarations } from '../../declared-options.js';
import { choice, flag, integer, parsedBy } from '../../option-values.js';
import { parseAvroSchema } from './avro/schema.js';
import { parseAddress } from './excel/address.js';

const rebaseMode = choice('CORRECTED', 'LEGACY', 'EXCEPTION').default('CORRECTED');

/** Checked here, but kept as text: options are plain data. */
const checkedBy = (parse: (text: string) => unknown, expected: string) =>
  parsedBy((text) => (parse(text) ? text : undefined), expected).optional();

const orc = {
  datetimeRebaseMode: {
    value: rebaseMode,
    about:
      'Says how dates before 15 October 1582 are read from Parquet, Avro and ORC. `CORRECTED` takes them as they ' +
      'are stored, `LEGACY` takes them as Julian dates (as Hive and Spark 2 wrote them), and `EXCEPTION` fails the ' +
      "file. A file that names its calendar, as Spark's do, is read by that calendar.",
    autoLoader: { differs: 'The default is `CORRECTED`, rather than `LEGACY`.' },
  },
} satisfies ReaderDeclarations;

const parquet = {
  ...orc,
  int96RebaseMode: {
    value: rebaseMode,
    about: "Does the same as `datetimeRebaseMode` for Parquet's INT96 timestamps.",
    autoLoader: { differs: 'The default is `CORRECTED`, rather than `LEGACY`.' },
  },
  durationUnit: {
    value: choice('s', 'ms', 'us', 'ns').optional(),
    about:
      'Sets the unit in which Parquet durations are loaded. You must set it if their column is not a decimal with ' +
      "nine places, because the column's unit is then unknown. Do not change it for a table that has rows.",
    default: '`s`',
    autoLoader: 'own',
  },
} satisfies ReaderDeclarations;

const avro = {
  ...orc,
  avroSchema: {
    value: checkedBy(parseAvroSchema, 'an Avro schema in JSON'),
    about:
      "Gives a reader's schema for Avro, in JSON, with Avro's promotions, aliases and defaults. Fields that it " +
      'leaves out are not read, with a warning. A value that it cannot hold fails the file.',
    autoLoader: 'same',
  },
  enableStableIdentifiersForUnionType: {
    value: flag.default(false),
    about: 'Names the members of an Avro union by their types, such as `member_int`.',
    autoLoader: 'same',
  },
  stableIdentifierPrefixForUnionType: {
    value: z.string().default('member_'),
    about: 'Sets the prefix of the names that `enableStableIdentifiersForUnionType` gives.',
    autoLoader: 'same',
  },
} satisfies ReaderDeclarations;

/** CSV has it too. Those rows wait in memory until the file ends. */
export const skipFooter = {
  skipFooter: {
    value: integer(0).pipe(z.number().max(1000)).optional(),
    about:
      'Passes over this many lines at the end of a CSV file, or rows at the end of each Excel sheet, up to 1000. ' +
      'Empty ones are not counted. Any value turns off the search for a totals row.',
    autoLoader: 'own',
    see: 'formats.md#below-the-header',
  },
} satisfies ReaderDeclarations;

const excel = {
  ...skipFooter,
  dataAddress: {
    value: checkedBy(parseAddress, "a sheet, a range or both, such as 'My sheet'!B3:F90"),
    about:
      "Names the sheet, the range or both, such as `Sales`, `B3:F90`, `B:F` or `'Q1 sales'!B3:F90`. One cell, such " +
      'as `B3`, means everything below it and to its right. `*` or `*!B3` reads every visible sheet.',
    default: 'the visible sheet that has data',
    autoLoader: 'same',
    see: 'typed-formats.md#excel',
  },
  headerRows: {
    value: choice('0', '1').transform(Number).optional(),
    about:
      'Says whether the first row names the columns. With `0`, they are `_c0`, `_c1` and so on, or they follow a ' +
      'given schema. `enforceSchema` works as it does for CSV.',
    default: 'the header is [found as in CSV](formats.md#headers)',
    autoLoader: 'same',
  },
  ignoreMissingSheet: {
    value: flag.default(false),
    about: 'Lets a workbook that lacks the sheet give no rows, rather than fail.',
    autoLoader: 'same',
  },
  includePhoneticRuns: {
    value: flag.default(false),
    about: 'Keeps the reading aids of Japanese text.',
    autoLoader: 'same',
  },
} satisfies ReaderDeclarations;

export const OPTIONS_BY_TYPED_FORMAT = { parquet, avro, orc, excel };

export const typedOptions = { ...parquet, ...avro, ...excel };
