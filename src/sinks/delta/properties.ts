import { z } from 'zod';
import { ConfigError } from '../../errors.js';
import { byteSize, choice, flag, integer } from '../../option-values.js';

interface Property {
  /** Its output, as text, is what the table gets. */
  value: z.ZodType<string | number | boolean, string>;
  /** What any value but `false`, `none` or `classic` needs. */
  features?: string[];
  /** Changing it later takes a rewrite of the table's schema or files. */
  isFixed?: boolean;
}

/** As every engine reads it. */
const duration = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^(interval )?\d+ (millisecond|second|minute|hour|day|week)s?$/, 'must be such as "interval 7 days"')
  .transform((text) => text.replace(/^(interval )?/, 'interval '));

const PROPERTIES: Record<string, Property> = {
  'delta.appendOnly': { value: flag, features: ['appendOnly'] },
  'delta.autoOptimize.autoCompact': { value: choice('true', 'false', 'auto', 'legacy') },
  'delta.autoOptimize.optimizeWrite': { value: flag },
  'delta.checkpoint.writeStatsAsJson': { value: flag },
  'delta.checkpoint.writeStatsAsStruct': { value: flag },
  'delta.checkpointInterval': { value: integer(1) },
  'delta.checkpointPolicy': { value: choice('classic', 'v2'), features: ['v2Checkpoint'] },
  'delta.columnMapping.mode': { value: choice('none', 'name', 'id'), features: ['columnMapping'], isFixed: true },
  'delta.dataSkippingNumIndexedCols': { value: integer(-1) },
  'delta.dataSkippingStatsColumns': { value: z.string() },
  'delta.deletedFileRetentionDuration': { value: duration },
  'delta.enableChangeDataFeed': { value: flag, features: ['changeDataFeed'] },
  'delta.enableDeletionVectors': { value: flag, features: ['deletionVectors'] },
  'delta.enableExpiredLogCleanup': { value: flag },
  'delta.enableInCommitTimestamps': { value: flag, features: ['inCommitTimestamp'] },
  'delta.enableRowTracking': { value: flag, features: ['rowTracking', 'domainMetadata'], isFixed: true },
  'delta.enableTypeWidening': { value: flag, features: ['typeWidening'] },
  'delta.isolationLevel': { value: choice('Serializable', 'WriteSerializable') },
  'delta.logRetentionDuration': { value: duration },
  'delta.parquet.compression.codec': { value: choice('snappy', 'zstd', 'gzip', 'uncompressed', 'none') },
  'delta.targetFileSize': { value: byteSize },
  'delta.tuneFileSizesForRewrites': { value: flag },
};

const REFUSED: [RegExp, string][] = [
  [/^delta\.constraints\./i, 'Longshore does not evaluate checkConstraints.'],
  [/^delta\.feature\./i, "Set the feature's own property, and the protocol follows."],
  [/^delta\.(universalFormat|enableIcebergCompat)/i, 'Longshore does not write icebergCompat tables.'],
  [/^delta\.setTransactionRetentionDuration$/i, 'It would expire the marker of the batches that the table holds.'],
];

const OFF = ['false', 'none', 'classic'];

/** The properties as the table gets them. Those outside `delta.` are the user's own. `where` says where a key was written. */
export function parseProperties(
  given: Record<string, string>,
  where: (key: string) => string,
  didYouMean: (word: string, names: string[]) => string,
): Record<string, string> {
  const names = Object.keys(PROPERTIES);
  const entries = Object.entries(given).map(([key, text]) => {
    if (!/^delta\./i.test(key)) return [key, text];
    const name = names.find((it) => it.toLowerCase() === key.toLowerCase());
    if (!name) {
      const why = REFUSED.find(([pattern]) => pattern.test(key))?.[1];
      throw new ConfigError(
        `${where(key)}: ${why ? `not supported. ${why}` : `not a table property that Longshore sets.${didYouMean(key, names)}`}`,
      );
    }
    const { data, error } = PROPERTIES[name].value.safeParse(text);
    if (error) throw new ConfigError(`${where(key)}: ${error.issues[0].message}.`);
    return [name, String(data)];
  });
  return Object.fromEntries(entries);
}

export function featuresFor(properties: Record<string, string>): string[] {
  return Object.entries(properties).flatMap(([name, value]) =>
    OFF.includes(value) ? [] : (PROPERTIES[name]?.features ?? []),
  );
}

/** The first of `properties` that only a new table can be given, and that differs from this table's. */
export function fixedChange(
  properties: Record<string, string>,
  configuration: Record<string, string>,
): string | undefined {
  const setting = (value = 'none') => (OFF.includes(value.toLowerCase()) ? 'none' : value.toLowerCase());
  return Object.keys(properties).find(
    (name) => PROPERTIES[name]?.isFixed && setting(properties[name]) !== setting(configuration[name]),
  );
}
