import { ConfigError } from '../errors.js';
import { isForOtherFormats } from '../formats/options.js';
import { fixedColumns } from '../formats/plain.js';
import type { SourceSpec } from '../stream/spec.js';
import type { Surroundings } from './surroundings.js';

/** Refuses reading options that contradict each other, and warns of those that would do nothing. */
export function checkReading(
  { reading, given, givenSchema, schema, kind }: SourceSpec,
  warnings: string[],
  where: Surroundings['where'],
): void {
  const { format, sep, lineSep } = reading;
  if (reading.failOnUnknownFields && !givenSchema) {
    throw new ConfigError(
      `${where('failOnUnknownFields')}: it needs a full schema. For an inferred one, set schemaEvolutionMode=failOnNewColumns.`,
    );
  }
  if (schema.singleVariantColumn && givenSchema)
    throw new ConfigError(
      `${where('singleVariantColumn')}: it takes the place of a schema. Declare any other columns in schemaHints.`,
    );
  if (schema.singleVariantColumn && (kind === 'database' || fixedColumns(format).length > 0))
    throw new ConfigError(
      `${where('singleVariantColumn')}: the columns of ${format ?? 'a database'} are fixed. To gather them, cast a row to VARIANT in a transform.`,
    );
  if (lineSep !== undefined && sep?.startsWith(lineSep)) {
    throw new ConfigError(`${where('lineSep')}: it must differ from the start of sep.`);
  }
  if (reading.enforceSchema && !givenSchema)
    warnings.push(`${where('enforceSchema')} has no effect without a full schema.`);
  for (const name of Object.keys(given)) {
    if (format && isForOtherFormats(name, format))
      warnings.push(`${where(name)} has no effect when format is ${format}.`);
  }
}
