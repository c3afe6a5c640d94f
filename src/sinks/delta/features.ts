import type { Metadata, Protocol } from './actions.js';
import { mappingMode } from './schema.js';

/** Features that readers must know too. */
const READER_FEATURES = [
  'columnMapping',
  'deletionVectors',
  'timestampNtz',
  'typeWidening',
  'typeWidening-preview',
  'v2Checkpoint',
  'vacuumProtocolCheck',
  'variantShredding',
  'variantShredding-preview',
  'variantType',
  'variantType-preview',
];

/** The features that each writer version below 7 brings, on top of those before it. */
const LEGACY_FEATURES = [
  [],
  [],
  ['appendOnly', 'invariants'],
  ['checkConstraints'],
  ['changeDataFeed', 'generatedColumns'],
  ['columnMapping'],
  ['identityColumns'],
];

/** Identity columns are accepted only while the table has none. */
const WRITABLE = [
  ...READER_FEATURES,
  ...LEGACY_FEATURES.flat(),
  'allowColumnDefaults',
  'checkpointProtection',
  'clustering',
  'domainMetadata',
  'inCommitTimestamp',
  'rowTracking',
];

function featuresOf({ minWriterVersion, writerFeatures }: Protocol): string[] {
  return minWriterVersion >= 7 ? (writerFeatures ?? []) : LEGACY_FEATURES.slice(0, minWriterVersion + 1).flat();
}

/** Whether the table supports a feature. Most also have a property that turns them on. */
export function hasFeature(protocol: Protocol, feature: string): boolean {
  return featuresOf(protocol).includes(feature);
}

export function isOn(configuration: Metadata['configuration'], property: string): boolean {
  return configuration[property]?.toLowerCase() === 'true';
}

export const isReaderFeature = (feature: string) => READER_FEATURES.includes(feature);

/** The lowest protocol that has `features` and all of `current`, so that the most engines can use the table. */
export function protocolWith(current: Protocol | undefined, features: string[]): Protocol {
  const old = current ?? { minReaderVersion: 1, minWriterVersion: 2 };
  if (features.every((feature) => hasFeature(old, feature))) return old;
  const minReaderVersion = Math.max(
    old.minReaderVersion,
    ...features.filter(isReaderFeature).map((feature) => (feature === 'columnMapping' ? 2 : 3)),
  );
  const versions = features.map((feature) => LEGACY_FEATURES.findIndex((brought) => brought.includes(feature)));
  if (old.minWriterVersion < 7 && !versions.includes(-1)) {
    return { minReaderVersion, minWriterVersion: Math.max(old.minWriterVersion, ...versions) };
  }
  // Under reader version 1, columnMapping cannot have been in use.
  const kept = current ? featuresOf(current).filter((it) => it !== 'columnMapping' || old.minReaderVersion > 1) : [];
  const writerFeatures = [...new Set([...kept, ...features])];
  const readerFeatures = minReaderVersion < 3 ? undefined : writerFeatures.filter(isReaderFeature);
  return { minReaderVersion, minWriterVersion: 7, readerFeatures, writerFeatures };
}

/** What the table uses that Longshore cannot read, by name. */
export function unreadableFeatures(protocol: Protocol, metadata: Metadata): string[] {
  const { format } = metadata;
  const { minReaderVersion, readerFeatures } = protocol;
  const mode = mappingMode(metadata, protocol);
  return [
    ...(minReaderVersion > 3 ? [`reader version ${minReaderVersion}`] : []),
    ...(readerFeatures ?? []).filter((feature) => !isReaderFeature(feature)),
    ...(['none', 'name', 'id'].includes(mode) ? [] : [`columnMapping in ${mode} mode`]),
    ...((format?.provider ?? 'parquet') === 'parquet' ? [] : [`${format.provider} files`]),
  ];
}

/** What the table asks of a writer that Longshore does not do, by name. */
export function unwritableFeatures(protocol: Protocol, metadata: Metadata): string[] {
  const found = [
    ...unreadableFeatures(protocol, metadata),
    ...(protocol.minWriterVersion > 7 ? [`writer version ${protocol.minWriterVersion}`] : []),
    ...(protocol.writerFeatures ?? []).filter((feature) => !WRITABLE.includes(feature)),
    ...(/"delta\.identity\.\w+"\s*:/.test(metadata.schemaString) ? ['identityColumns'] : []),
  ];
  return [...new Set(found)];
}
