import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { escapeGlob, GLOB_CHARACTER, pathGlob } from '../discovery/glob.js';
import { ConfigError } from '../errors.js';
import { formatOfName } from '../formats/extensions.js';
import type { Field } from '../schema/data-type.js';
import { parseSchema } from '../schema/ddl.js';
import { canonicalUrl, isLocal, type Location } from '../storage/location.js';
import type { StorageSettings } from '../storage/settings.js';
import { type Options, ownColumnName, parseOptions } from './options.js';
import { checkReading } from './reading-checks.js';

export type Trigger = { kind: 'default' | 'availableNow' | 'once' } | { kind: 'processingTime'; interval: number };

/** Everything about one stream, checked. */
export interface StreamSpec extends Options {
  name: string;
  source: Location;
  /** The glob below `source`. */
  pattern?: string;
  table: Location;
  checkpoint: Location;
  cacheDir: string;
  trigger: Trigger;
  givenSchema?: Field[];
  metadataColumn?: string;
  evolutionMode: NonNullable<Options['schema']['schemaEvolutionMode']>;
}

/** A stream as the user wrote it, in a config file or on the command line. */
export interface StreamInput {
  name: string;
  source: string;
  table: string;
  options: [string, string][];
  trigger: Trigger;
}

export interface Surroundings {
  /** Relative paths start here. */
  baseDir: string;
  cacheDir?: string;
  /** By canonical URL prefix. */
  storage: Map<string, StorageSettings>;
  /** Names a key as the user would find it, for messages. */
  where(key: string): string;
}

/** These are keys of a stream in a config file, and options on the command line. */
export const STREAM_KEYS = ['schema', 'metadataColumn', 'checkpointLocation'] as const;

export function streamSpec(input: StreamInput, surroundings: Surroundings): StreamSpec {
  const { where, baseDir } = surroundings;
  const at = <T>(key: string, parse: () => T): T => naming(where(key), parse);
  if (!/^\w[\w.-]{0,99}$/.test(input.name)) {
    throw new ConfigError(
      `${where('name')}: a stream's name is up to 100 letters, digits, _, . and -, not "${input.name}".`,
    );
  }
  const isKey = (name: string) => (entry: [string, string]) => entry[0].toLowerCase() === name.toLowerCase();
  const [schema, metadataColumn, checkpointLocation] = STREAM_KEYS.map(
    (key) => input.options.findLast(isKey(key))?.[1],
  );
  const options = parseOptions(
    input.options.filter((entry) => !STREAM_KEYS.some((key) => isKey(key)(entry))),
    where,
  );

  const { root, pattern } = at('source', () => splitSource(input.source, baseDir));
  const table = at('table', () => locate(input.table, surroundings));
  const checkpoint = at('checkpointLocation', () =>
    locate(checkpointLocation ?? `${table.url}_longshore/${input.name}`, surroundings),
  );
  const source = locate(root, surroundings);
  for (const [key, { url }] of [
    ['table', table],
    ['checkpointLocation', checkpoint],
  ] as const) {
    if (url === source.url) throw new ConfigError(`${where(key)}: it must be another folder than the source.`);
  }
  if (metadataColumn !== undefined && !ownColumnName.safeParse(metadataColumn).success) {
    throw new ConfigError(`${where('metadataColumn')}: "${metadataColumn}" cannot be a column's name.`);
  }

  const spec: StreamSpec = {
    ...options,
    name: input.name,
    source,
    pattern,
    table,
    checkpoint,
    cacheDir: canonicalUrl(surroundings.cacheDir ?? defaultCacheDir(), baseDir),
    trigger: input.trigger,
    givenSchema: schema === undefined ? undefined : at('schema', () => parseSchema(schema)),
    metadataColumn,
    evolutionMode: options.schema.schemaEvolutionMode ?? (schema === undefined ? 'addNewColumns' : 'rescue'),
  };
  checkTogether(spec, where);
  checkReading(spec, where);
  return spec;
}

function checkTogether(spec: StreamSpec, where: Surroundings['where']): void {
  const { givenSchema, schema, reading, discovery, warnings } = spec;
  const refuse = (key: string, why: string) => new ConfigError(`${where(key)}: ${why}.`);
  if (givenSchema && spec.evolutionMode === 'addNewColumns') {
    throw refuse(
      'schemaEvolutionMode',
      'addNewColumns does not go with a full schema. Give the known types as schemaHints',
    );
  }
  const undeclared =
    givenSchema &&
    schema.partitionColumns?.find((key) => !givenSchema.some((field) => (field.source ?? field.name) === key));
  if (undeclared) throw refuse('partitionColumns', `${undeclared} is not in the schema`);
  if ((discovery.modifiedAfter ?? -Infinity) >= (discovery.modifiedBefore ?? Infinity)) {
    throw refuse('modifiedBefore', 'it must be later than modifiedAfter');
  }
  if (spec.metadataColumn?.toLowerCase() === (schema.rescuedDataColumn ?? '_rescued_data').toLowerCase()) {
    throw refuse('metadataColumn', 'it must differ from rescuedDataColumn');
  }
  if (givenSchema && schema.schemaHints?.length)
    warnings.push(`${where('schemaHints')} has no effect beside a full schema.`);
  const typing = { inferTimestamp: reading.inferTimestamp, prefersDecimal: schema.prefersDecimal };
  for (const [key, isOn] of Object.entries(typing)) {
    if (isOn && !schema.inferColumnTypes) warnings.push(`${where(key)} has no effect without inferColumnTypes=true.`);
  }
}

/** Puts the key in front of a ConfigError's message. */
export function naming<T>(key: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw error instanceof ConfigError ? new ConfigError(`${key}: ${error.message.replace(/\.$/, '')}.`) : error;
  }
}

/** With the settings of the longest prefix in `storage` that holds it. */
export function locate(text: string, { baseDir, storage }: Pick<Surroundings, 'baseDir' | 'storage'>): Location {
  if (text === '') throw new ConfigError('it is empty');
  const url = `${canonicalUrl(text, baseDir)}/`;
  const [prefix] = [...storage.keys()].filter((it) => url.startsWith(it)).sort((a, b) => b.length - a.length);
  return { url, settings: storage.get(prefix) ?? {} };
}

/** The folder that identifies the source, and the glob below it. A single file is a glob for its own name. */
function splitSource(text: string, baseDir: string): { root: string; pattern?: string } {
  if (text === '') throw new ConfigError('it is empty');
  const url = canonicalUrl(text, baseDir);
  const exists = (path: string) => isLocal(url) && existsSync(path || '/');
  const segments = url.split('/');
  const firstFolder = isLocal(url) ? 1 : 3;
  // A local name that exists is taken as it stands, brackets and all.
  const glob = segments.findIndex(
    (name, index) => GLOB_CHARACTER.test(name) && !exists(segments.slice(0, index + 1).join('/')),
  );
  if (glob >= firstFolder) {
    const pattern = segments.slice(glob).join('/');
    pathGlob(pattern, false);
    return { root: `${segments.slice(0, glob).join('/')}/`, pattern };
  }
  const name = segments[segments.length - 1];
  const isFile = exists(url)
    ? statSync(url || '/').isFile()
    : !isLocal(url) && segments.length > firstFolder && formatOfName(name);
  return isFile ? { root: `${segments.slice(0, -1).join('/')}/`, pattern: escapeGlob(name) } : { root: `${url}/` };
}

function defaultCacheDir(): string {
  const { LONGSHORE_CACHE_DIR, XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  const usual = process.platform === 'darwin' ? join(homedir(), 'Library', 'Caches') : join(homedir(), '.cache');
  return LONGSHORE_CACHE_DIR || join(XDG_CACHE_HOME || LOCALAPPDATA || usual, 'longshore');
}
