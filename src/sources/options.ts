import { z } from 'zod';
import { type ReaderDeclarations, shapeOf } from '../declared-options.js';
import type { ReadingOptions } from '../formats/options.js';
import { byteSize, choice, flag, integer, names, parsedBy } from '../option-values.js';
import type { Field } from '../schema/data-type.js';
import { parseHints } from '../schema/ddl.js';
import { columnName } from '../schema/names.js';
import type { Location } from '../storage/location.js';

export const ownColumnName = parsedBy(
  (name) => (columnName(name) === name ? name : undefined),
  'a column name with no space or any of ,;{}()=',
);

export const SCHEMA = {
  inferColumnTypes: {
    value: flag.default(false),
    about: "Infers each column's type from its values. Without it, every column of JSON, CSV and XML is a STRING.",
    autoLoader: { differs: 'It is off by default for XML too. Integers in CSV are BIGINT, and `007` is a STRING.' },
    see: 'schema.md#inference',
  },
  prefersDecimal: {
    value: flag.default(false),
    about: 'Makes `inferColumnTypes` choose DECIMAL rather than DOUBLE for numbers that have a fraction.',
    autoLoader: { differs: 'The precision is 38, so that larger values fit later.' },
  },
  primitivesAsString: {
    value: flag.default(false),
    about:
      'Makes `inferColumnTypes` choose STRING for every single value, while objects and arrays keep their ' +
      'structure.',
    autoLoader: 'same',
  },
  dropFieldIfAllNull: {
    value: flag.default(false),
    about:
      'Drops the values of a field that has only been `null`, `{}` or `[]`. Otherwise they are kept in ' +
      '`_rescued_data`.',
    autoLoader: { differs: 'Such a field gets no column until it has a real value, whether or not this is set.' },
    see: 'schema.md#inference',
  },
  schemaHints: {
    value: parsedBy((text) => (text.trim() ? parseHints(text) : []), 'hints').optional(),
    about:
      'Gives the types of some columns as DDL, such as `id BIGINT, total DECIMAL(12,2)`. The other columns are ' +
      "inferred. Spark's StructType, as JSON or as Python writes it, and `struct<...>` work too.",
    autoLoader: 'same',
    see: 'schema.md#declaring-types',
  },
  schemaEvolutionMode: {
    value: choice('addNewColumns', 'addNewColumnsWithTypeWidening', 'rescue', 'failOnNewColumns', 'none').optional(),
    about:
      'Says what happens to a new field. `addNewColumns` makes it a column, `rescue` keeps it in `_rescued_data`, ' +
      '`failOnNewColumns` stops the stream, and `none` drops it unless `rescuedDataColumn` is set. ' +
      '`addNewColumnsWithTypeWidening` adds columns and also [widens their types](schema.md#type-widening), which ' +
      'needs a Delta or Iceberg table.',
    default: '`addNewColumns`, or `rescue` if the stream has a `schema`',
    autoLoader: { differs: '`addNewColumns` does not stop the stream, and with a schema the default is `rescue`.' },
    see: 'schema.md#evolution',
  },
  partitionColumns: {
    value: names.optional(),
    about: 'Names the keys of `key=value` folders that become columns. An empty list turns this off.',
    default: 'the keys that are found',
    autoLoader: { differs: 'Where the layouts of folders conflict, every key is a column.' },
    see: 'schema.md#partition-columns',
  },
  rescuedDataColumn: {
    value: ownColumnName.optional(),
    about: 'Names the column that keeps the values which fit no other column.',
    default: '`_rescued_data`',
    autoLoader: { differs: 'The column is always there, and this option renames it.' },
    see: 'schema.md#_rescued_data',
  },
  singleVariantColumn: {
    value: ownColumnName.optional(),
    about: 'Puts each whole record in one VARIANT column of this name.',
    autoLoader: { differs: 'An array at the top of a file is still a list of records.' },
    see: 'variant.md#one-column-for-the-record',
  },
  readerCaseSensitive: {
    value: flag.default(true),
    about:
      "Rescues a field whose name differs from a column's only in letter case. If it is `false`, the field goes in " +
      'that column.',
    autoLoader: { differs: 'The [headers](formats.md#headers) of CSV and Excel always match in any letter case.' },
  },
  maxSchemaColumns: {
    value: integer(2).default(2000),
    about: 'Limits the number of fields in the schema. Further fields are rescued.',
    autoLoader: 'own',
    see: 'schema.md#evolution',
  },
} satisfies ReaderDeclarations;

export const schemaOptions = z.object(shapeOf(SCHEMA));

export const BATCHES = {
  maxFilesPerTrigger: {
    value: integer(1).default(1000),
    about: 'Limits the number of files in a batch. It is a hard cap.',
    autoLoader: 'same',
    see: 'config.md#triggers',
  },
  maxBytesPerTrigger: {
    value: byteSize.optional(),
    about: 'Limits the size of a batch. The batch includes the file that crosses the limit.',
    default: 'no limit, or `128m` for a `foreachBatch` sink',
    autoLoader: 'same',
  },
  maxPartitionBytes: {
    value: byteSize.prefault('128m'),
    about:
      'Sets about the most input that one load task reads, as `spark.sql.files.maxPartitionBytes` does in Spark. A ' +
      'larger JSON, CSV or Parquet file is read in pieces, on every core, unless the file as a whole is ' +
      'compressed.',
    autoLoader: 'own',
  },
  latestFirst: { value: flag.default(false), about: 'Loads the newest files first, as in Spark.', autoLoader: 'same' },
  ignoreCorruptFiles: {
    value: flag.default(false),
    about: 'Records a file that cannot be read as `skipped` rather than `failed`.',
    autoLoader: { differs: 'Either way, a bad file never adds rows and never stops the stream.' },
    see: 'guarantees.md#the-states-of-a-file',
  },
  badRecordsPath: {
    value: z.string().optional(),
    about:
      'Names a folder for the records that cannot be parsed. Each becomes a line with `path`, `record` and ' +
      '`reason` in `<path>/<yyyyMMddTHHmmss>/bad_records/`, and failed files are named in `bad_files/` beside it. ' +
      'It needs `mode=PERMISSIVE`.',
    autoLoader: { differs: 'Bad records are written exactly once, like the rows. A network error never lands there.' },
  },
} satisfies ReaderDeclarations;

export const batchOptions = z.object(shapeOf(BATCHES));

export const LINEAGE = {
  lineage: {
    value: flag.optional(),
    about:
      'Adds the columns `_source_file` and `_loaded_at` to any sink if it is `true`, and leaves them out if it is ' +
      '`false`.',
    default: 'on for tables that Longshore creates',
    autoLoader: 'own',
    see: 'lineage.md#which-sinks-get-them',
  },
  sourceFileColumn: {
    value: ownColumnName.optional(),
    about: 'Names the column that holds the file which each row came from.',
    default: '`_source_file`',
    autoLoader: 'own',
  },
  loadTimeColumn: {
    value: ownColumnName.optional(),
    about: 'Names the column that holds the time at which each row was loaded.',
    default: '`_loaded_at`',
    autoLoader: 'own',
  },
} satisfies ReaderDeclarations;

export const lineageOptions = z.object(shapeOf(LINEAGE));

/** What decides a stream's columns. */
export interface SchemaSpec {
  schema: z.infer<typeof schemaOptions>;
  reading: ReadingOptions;
  givenSchema?: Field[];
  metadataColumn?: string;
  evolutionMode: NonNullable<SchemaSpec['schema']['schemaEvolutionMode']>;
}

/** What every kind of source has. It includes the options that all of its stream's sources share. */
export interface CommonSourceSpec extends SchemaSpec {
  /** It never changes, whatever the source's name and place in the list. Until a stream is opened, it is a guess. */
  id: string;
  name: string;
  source: Location;
  /** The glob below `source`. */
  pattern?: string;
  /** The options as they were written, by their proper names, less the secrets. */
  given: Record<string, string>;
  batches: z.infer<typeof batchOptions>;
}
