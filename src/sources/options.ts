import { z } from 'zod';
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

export const schemaOptions = z.object({
  inferColumnTypes: flag.default(false),
  prefersDecimal: flag.default(false),
  primitivesAsString: flag.default(false),
  dropFieldIfAllNull: flag.default(false),
  schemaHints: parsedBy((text) => (text.trim() ? parseHints(text) : []), 'hints').optional(),
  schemaEvolutionMode: choice(
    'addNewColumns',
    'addNewColumnsWithTypeWidening',
    'rescue',
    'failOnNewColumns',
    'none',
  ).optional(),
  partitionColumns: names.optional(),
  rescuedDataColumn: ownColumnName.optional(),
  singleVariantColumn: ownColumnName.optional(),
  readerCaseSensitive: flag.default(true),
  maxSchemaColumns: integer(2).default(2000),
});

export const batchOptions = z.object({
  maxFilesPerTrigger: integer(1).default(1000),
  maxBytesPerTrigger: byteSize.optional(),
  maxPartitionBytes: byteSize.default(128 << 20),
  latestFirst: flag.default(false),
  ignoreCorruptFiles: flag.default(false),
  badRecordsPath: z.string().optional(),
});

export const lineageOptions = z.object({
  lineage: flag.optional(),
  sourceFileColumn: ownColumnName.optional(),
  loadTimeColumn: ownColumnName.optional(),
});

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
