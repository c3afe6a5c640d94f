import { homedir } from 'node:os';
import { join } from 'node:path';
import { FIRST_ID } from '../checkpoint/receipt.js';
import { isDatabaseUrl } from '../databases/address.js';
import { ConfigError } from '../errors.js';
import { notationsOf } from '../formats/notations.js';
import { naming } from '../given-options.js';
import { flag } from '../option-values.js';
import { parseSchema } from '../schema/ddl.js';
import { placed } from '../sinks/output.js';
import { placeholdersIn } from '../sources/files/listing/allotment.js';
import type { FolderSpec } from '../sources/files/options.js';
import type { CommonSourceSpec } from '../sources/options.js';
import { ownColumnName } from '../sources/options.js';
import { NO_STEPS } from '../steps/spec.js';
import { below, canonicalUrl, isSftp, splitBucket } from '../storage/location.js';
import { checkSettings, settingsOfOptions, withFilesFrom } from '../storage/settings.js';
import type { SourceSpec, StreamSpec, Trigger } from '../stream/spec.js';
import { overwritesOf, resultSinks, takesSnapshots } from '../stream/spec.js';
import { checkMerges, checkTogether } from './checks.js';
import { isDatabaseSourceOption, parseDatabaseSource } from './database-source.js';
import { locate, splitSource } from './locations.js';
import { queueOf } from './notifications.js';
import { type Options, parseOptions, properName } from './options.js';
import { checkReading } from './reading-checks.js';
import { isSinkOption, parseSink } from './sink.js';
import type { Surroundings } from './surroundings.js';
import { takesNames } from './template.js';
import { withPreset } from './with-preset.js';

/** A stream as the user wrote it, in a config file or on the command line. */
export interface StreamInput {
  name: string;
  source: string;
  table: string;
  options: [string, string][];
  trigger: Trigger;
}

/** These are keys of a stream in a config file, and options on the command line. */
export const STREAM_KEYS = ['schema', 'metadataColumn', 'checkpointLocation', 'renamedFrom', 'allowOverlap'] as const;

/** An upload over a network stalls for longer than a local write does. */
const SFTP_SETTLE_TIME = 10_000;

/** A stream of one source and one sink. */
export function streamSpec(input: StreamInput, surroundings: Surroundings): StreamSpec {
  const { where, baseDir } = surroundings;
  const at = <T>(key: string, parse: () => T): T => naming(where(key), parse);
  at('name', () => checkStreamName(input.name));
  const isKey = (name: string) => (entry: [string, string]) => entry[0].toLowerCase() === name.toLowerCase();
  const [schema, metadataColumn, checkpointLocation, renamedFrom, overlap = 'false'] = STREAM_KEYS.map(
    (key) => input.options.findLast(isKey(key))?.[1],
  );
  if (renamedFrom !== undefined) at('renamedFrom', () => checkStreamName(renamedFrom, input.name));
  const { data: allowOverlap } = flag.safeParse(overlap);
  if (allowOverlap === undefined) throw new ConfigError(`${where('allowOverlap')}: must be true or false.`);
  const others = input.options.filter((entry) => !STREAM_KEYS.some((key) => isKey(key)(entry)));
  const isFromDatabase = isDatabaseUrl(input.source);
  const isForSink = (entry: [string, string]) => belongsToSink(entry, input);
  const forSource = others.filter((entry) => !isForSink(entry));
  const warnings: string[] = [];
  const read = isFromDatabase ? parseDatabaseSource(input.source, forSource, surroundings, warnings) : undefined;
  const options = parseOptions(read?.others ?? withPreset(forSource, schema !== undefined, where), where);
  const { root, pattern } = read
    ? { root: read.url, pattern: undefined }
    : at('source', () => splitSource(input.source, baseDir));
  // A database source's dbtable may be a query, with braces of its own.
  checkFilled(
    { ...input, options: input.options.filter((it) => !isFromDatabase || !forSource.includes(it)) },
    pattern,
    where,
  );
  const rescuedColumn = options.schema.rescuedDataColumn ?? '_rescued_data';
  const evolutionMode = options.schema.schemaEvolutionMode ?? (schema === undefined ? 'addNewColumns' : 'rescue');
  const widensTypes = evolutionMode === 'addNewColumnsWithTypeWidening';
  const stream = {
    root,
    rescuedColumn,
    metadataColumn,
    widensTypes,
    notations: notationsOf(options.reading, input.source),
  };
  warnings.unshift(...options.warnings);
  const sink = parseSink(input.table, others.filter(isForSink), stream, surroundings, warnings);
  const { folder, traits } = sink;
  const appends = others.find(([key]) => properName(key) === 'outputMode');
  if (appends && sink.mode !== 'append')
    throw new ConfigError(`${where(appends[0])}: it does not go with sink.mode=${sink.mode}. Leave it out.`);
  const checkpoint =
    checkpointLocation === undefined
      ? folder && below(folder, traits.home + input.name)
      : at('checkpointLocation', () => locate(checkpointLocation, surroundings));
  if (!checkpoint) {
    const kind = sink.listed
      ? "table whose folder is its catalog's"
      : `${traits.isTable ? 'database' : sink.sink.format} sink`;
    throw new ConfigError(`${where('checkpointLocation')}: a ${kind} needs it: a folder or a bucket that lasts.`);
  }
  for (const [key, place] of [
    ['table', folder],
    ['checkpointLocation', checkpoint],
  ] as const)
    if (place && isSftp(place.url))
      throw new ConfigError(`${where(key)}: an SFTP server can only be a source, or its archive.`);
  if (metadataColumn !== undefined && !ownColumnName.safeParse(metadataColumn).success) {
    throw new ConfigError(`${where('metadataColumn')}: "${metadataColumn}" cannot be a column's name.`);
  }
  const batches = { ...options.batches, maxBytesPerTrigger: options.batches.maxBytesPerTrigger ?? sink.maxBatchBytes };
  const givenSchema = schema === undefined ? undefined : at('schema', () => parseSchema(schema));
  const shared = {
    schema: options.schema,
    reading: options.reading,
    givenSchema,
    metadataColumn,
    evolutionMode,
    batches,
  };
  const keys = {
    ...(metadataColumn && { metadataColumn }),
    ...(schema && { schema }),
    ...(allowOverlap && { allowOverlap: 'true' }),
  };
  const common = {
    ...shared,
    id: FIRST_ID,
    name: 'source',
    pattern,
    given: { ...options.given, ...read?.given, ...sink.given, ...keys },
  };
  const source: SourceSpec = read
    ? {
        ...common,
        kind: 'database',
        source: { url: root, settings: {} },
        database: read.database,
        overwrites: false,
        isRepeatable: false,
      }
    : folderSpec(common, root, { ...options, warnings }, surroundings);
  const spec: StreamSpec = {
    ...shared,
    name: input.name,
    renamedFrom,
    allowOverlap,
    sources: [source],
    steps: NO_STEPS,
    sinks: [placed(sink, FIRST_ID, checkpoint)],
    droppedSinks: [],
    lineage: options.lineage,
    allowOverwrites: 'allowOverwrites' in options.given ? options.discovery.allowOverwrites : undefined,
    receipts: options.receipts,
    trigger: input.trigger,
    checkpoint,
    isCheckpointDefault: checkpointLocation === undefined,
    cacheDir: canonicalUrl(surroundings.cacheDir ?? defaultCacheDir(), baseDir),
    warnings,
  };
  checkTogether(spec, where);
  checkMerges(spec, where);
  checkReading(source, warnings, where);
  return completed(spec);
}

/** Tells each source what it needs to know of the sinks. To be called again when those change. */
export function completed(spec: StreamSpec): StreamSpec {
  const sinks = resultSinks(spec);
  const folders = spec.sinks.flatMap(({ folder }) => folder?.url ?? []);
  const allowOverwrites = spec.allowOverwrites ?? (takesSnapshots(spec) || undefined);
  const isFromDms = sinks.some(({ merge }) => merge?.changeFormat === 'dms');
  const completedSource = (own: SourceSpec): SourceSpec => {
    if (own.kind === 'files') {
      const ownUrls = [
        ...folders,
        spec.checkpoint.url,
        `${spec.cacheDir}/`,
        ...(own.badRecords ? [own.badRecords.url] : []),
      ];
      // A snapshot often comes under the name of the last one. AWS DMS writes no header unless it is asked to.
      const discovery = { ...own.discovery, allowOverwrites: allowOverwrites ?? own.discovery.allowOverwrites };
      const reading = isFromDms ? { ...own.reading, header: own.reading.header ?? false } : own.reading;
      return {
        ...own,
        ...{ reading, discovery: takesSnapshots(spec) ? discovery : own.discovery },
        batches: spec.batches,
        ownUrls,
        recordsEmptyFiles: overwritesOf(spec) !== 'none',
      };
    }
    const widening =
      sinks[0].traits.judgesRows && !sinks[0].traits.hasVersions
        ? 'byHint'
        : sinks[0].traits.isTable
          ? 'byOption'
          : undefined;
    const isRepeatable = own.database.incrementalColumn !== undefined || sinks.every(({ mode }) => mode !== 'append');
    return {
      ...own,
      overwrites: sinks.some(({ mode }) => mode === 'overwrite' || mode === 'mirror'),
      isRepeatable,
      widening,
    };
  };
  return { ...spec, allowOverwrites, sources: spec.sources.map(completedSource) };
}

function folderSpec(
  common: Omit<CommonSourceSpec, 'source'>,
  root: string,
  options: Options,
  surroundings: Surroundings,
): FolderSpec {
  const { where } = surroundings;
  const optional = (key: string, text: string | undefined) =>
    text === undefined ? undefined : naming(where(key), () => locate(text, surroundings));
  const { notifications, resourceTags, cleanup } = options;
  const isSlow = isSftp(root) && !('settleTime' in options.given);
  const discovery = isSlow ? { ...options.discovery, settleTime: SFTP_SETTLE_TIME } : options.discovery;
  const destination = 'cleanSource.moveDestination';
  const archive = optional(destination, cleanup.cleanSource === 'MOVE' ? cleanup[destination] : undefined);
  const badRecords = optional('badRecordsPath', options.batches.badRecordsPath);
  const { url, settings } = locate(root, surroundings);
  const source = {
    url,
    settings: { ...settings, ...withFilesFrom(surroundings.baseDir, settingsOfOptions(options.credentials)) },
  };
  naming(where('source'), () => checkSettings(url, source.settings));
  const queue = queueOf(source, options, where);
  // An archive on the source's own server needs no second login.
  const isBeside = archive && isSftp(url) && splitBucket(archive.url).bucket === splitBucket(url).bucket;
  const own = {
    source,
    discovery,
    notifications,
    resourceTags,
    queue,
    cleanup,
    badRecords,
    archive: isBeside ? { ...source, url: archive.url } : archive,
  };
  return { ...common, ...own, kind: 'files', ownUrls: [], recordsEmptyFiles: false };
}

/** A name in braces that is left over would make a folder of that very name, or match none. */
function checkFilled({ table, options }: StreamInput, pattern: string | undefined, where: Surroundings['where']): void {
  const places = options.filter(([key]) => takesNames(key));
  for (const [key, value] of [['table', isDatabaseUrl(table) ? '' : table], ...places, ['source', pattern ?? '']]) {
    const [name] = placeholdersIn(value);
    if (name)
      throw new ConfigError(
        `${where(key)}: {${name}} makes a table for each folder only if it is in both the one source and the sink, in a command or a config.`,
      );
  }
}

/** With `now`, it is the name that the stream had before. */
export function checkStreamName(name: string, now?: string): void {
  if (name === now) throw new ConfigError('it is the name that the stream has now');
  if (/^\w[\w.-]{0,99}$/.test(name)) return;
  throw new ConfigError(`a stream's name is up to 100 letters, digits, _, . and -, not "${name}"`);
}

export function belongsToSink(
  entry: [string, string],
  { source, table }: Pick<StreamInput, 'source' | 'table'>,
): boolean {
  return !(isDatabaseUrl(source) && isDatabaseSourceOption(entry[0])) && isSinkOption(entry, table);
}

function defaultCacheDir(): string {
  const { LONGSHORE_CACHE_DIR, XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  const usual = process.platform === 'darwin' ? join(homedir(), 'Library', 'Caches') : join(homedir(), '.cache');
  return LONGSHORE_CACHE_DIR || join(XDG_CACHE_HOME || LOCALAPPDATA || usual, 'longshore');
}
