import type { Receipt } from '../checkpoint/receipt.js';
import { FILE_METADATA } from '../columns/file-metadata.js';
import type { RowRules } from '../columns/row-rules.js';
import { ConfigError } from '../errors.js';
import type { ReadingOptions } from '../formats/options.js';
import { partitionsOf } from '../formats/partitions.js';
import { fixedColumns } from '../formats/plain.js';
import type { SourceFile } from '../loading/task.js';
import { type Field, findField, STRING, sourceName, usesKind, VARIANT } from '../schema/data-type.js';
import { formatType } from '../schema/ddl.js';
import type { SchemaRules } from '../schema/evolve.js';
import { hintsOfSchema } from '../schema/hints.js';
import { columnName } from '../schema/names.js';
import type { SchemaSpec } from './options.js';

// What the options mean for one batch, given the schema that it starts from.

const RESCUED_COLUMN = '_rescued_data';

export function rowRules({ schema, reading, metadataColumn, evolutionMode, givenSchema }: SchemaSpec): RowRules {
  const dropsUnknown = evolutionMode === 'none' && schema.rescuedDataColumn === undefined;
  return {
    rescuedColumn: schema.rescuedDataColumn ?? RESCUED_COLUMN,
    corruptColumn: reading.columnNameOfCorruptRecord,
    metadataColumn,
    variantColumn: schema.singleVariantColumn,
    caseSensitive: schema.readerCaseSensitive,
    maxColumns: schema.maxSchemaColumns,
    givenOrder: givenSchema?.map(sourceName),
    infersTypes: schema.inferColumnTypes && !schema.primitivesAsString,
    drops: { unknown: dropsUnknown, empty: schema.dropFieldIfAllNull },
    mode: reading.mode,
    readsSource: true,
  };
}

/** `files` are those that the schema is inferred from. */
export function schemaRules(
  spec: SchemaSpec,
  base: Field[],
  source: Pick<Receipt, 'schema' | 'partitionColumns'>,
  files: SourceFile[],
  {
    reservedNames = [],
    formats = [spec.reading.format],
    altered,
  }: Pick<SchemaRules, 'reservedNames' | 'altered'> & { formats?: ReadingOptions['format'][] } = {},
): SchemaRules {
  const { schema, givenSchema, evolutionMode } = spec;
  const fromPattern = spec.reading.pathPattern?.columns ?? [];
  // Were their types inferred, month 12 would be a number and month 01 would not fit it.
  const impliedColumns = [
    ...[...new Set(formats)].flatMap(fixedColumns),
    ...fromPattern.map((name) => ({ name, type: STRING })),
  ];
  const widensTypes = evolutionMode === 'addNewColumnsWithTypeWidening';
  const evolvesLater = widensTypes || evolutionMode === 'addNewColumns';
  const known = source.schema ? source.partitionColumns : [];
  // A later folder must not take over a column that the files' records fill.
  const isNew = (key: string) => !source.schema || (evolvesLater && !findField(base, columnName(key)));
  const fromFolders = schema.partitionColumns ??
    givenSchema?.map(sourceName) ?? [...known, ...partitionKeys(files).filter(isNew)];
  return {
    inferColumnTypes: schema.inferColumnTypes,
    prefersDecimal: schema.prefersDecimal,
    primitivesAsString: schema.primitivesAsString,
    hints: givenSchema ? hintsOfSchema(givenSchema) : [...hintsOfSchema(impliedColumns), ...(schema.schemaHints ?? [])],
    caseSensitive: schema.readerCaseSensitive,
    maxColumns: schema.maxSchemaColumns,
    addsColumns: evolvesLater || (base.length === 0 && !givenSchema),
    evolvesLater,
    widensTypes,
    dropsEmpty: schema.dropFieldIfAllNull,
    dropsUnknown: rowRules(spec).drops.unknown,
    partitionColumns: [...new Set([...fromFolders, ...fromPattern])],
    ownColumns: ownColumns(spec, base),
    reservedNames,
    altered,
  };
}

/** Whether the user has given the rows a column of this name. */
export function declares({ givenSchema, schema, metadataColumn }: SchemaSpec, name: string): boolean {
  const names = givenSchema?.map((it) => it.name) ?? schema.schemaHints?.map(({ path }) => path[0]) ?? [];
  return [...names, metadataColumn, schema.rescuedDataColumn, schema.singleVariantColumn].some(
    (it) => it?.toLowerCase() === name.toLowerCase(),
  );
}

export function declaresVariant({ givenSchema = [], schema }: SchemaSpec): boolean {
  const declared = [...givenSchema, ...(schema.schemaHints ?? [])];
  return schema.singleVariantColumn !== undefined || declared.some(({ type }) => usesKind(type, 'variant'));
}

export function partitionKeys(files: SourceFile[]): string[] {
  return [...new Set(files.flatMap(({ path }) => [...partitionsOf(path).keys()]))];
}

function ownColumns({ schema, metadataColumn }: SchemaSpec, base: Field[]): Field[] {
  const own = {
    ...(schema.singleVariantColumn && { singleVariantColumn: { name: schema.singleVariantColumn, type: VARIANT } }),
    rescuedDataColumn: { name: schema.rescuedDataColumn ?? RESCUED_COLUMN, type: STRING },
    ...(metadataColumn && { metadataColumn: { name: metadataColumn, type: FILE_METADATA } }),
  };
  for (const [option, { name, type }] of Object.entries(own)) {
    const existing = findField(base, name);
    if (existing && formatType(existing.type) !== formatType(type)) {
      throw new ConfigError(
        `${option}: the table already has a column ${existing.name} of another type. Choose another name.`,
      );
    }
  }
  return Object.values(own);
}
