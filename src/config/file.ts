import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { type Declarations, shapeOf } from '../declared-options.js';
import { ConfigError } from '../errors.js';
import { type TemporalSpec, temporalSection, withPathsFrom } from '../executors/temporal/options.js';
import { naming } from '../given-options.js';
import { flag, integer, interval } from '../option-values.js';
import { canonicalUrl } from '../storage/location.js';
import { checkSettings, storageSettings, withFilesFrom } from '../storage/settings.js';
import { failoverOptions } from '../stream/failover-options.js';
import type { StreamSpec } from '../stream/spec.js';
import { foldersOf, runsForever } from '../stream/spec.js';
import type { Section } from './defaults.js';
import { isSection, layered, sets } from './defaults.js';
import type { Places } from './locations.js';
import { pastKey, withAllMistakes } from './mistakes.js';
import { parseKeys, section } from './sections.js';
import type { Plan } from './template.js';
import { specsOf, Template } from './template.js';
import { parseSection } from './template-section.js';
import type { ConfigText } from './yaml.js';
import { configTexts, parseYaml } from './yaml.js';

export const HTTP = {
  host: { value: z.string().min(1).default('127.0.0.1'), about: 'Sets the address on which the daemon listens.' },
  port: {
    value: integer(0).pipe(z.number().max(65535)).default(8080),
    about: 'Sets the port on which the daemon listens.',
  },
  token: {
    value: z
      .string()
      .regex(/^[!-~]([ -~]*[!-~])?$/, {
        error: 'a header carries only ASCII letters, digits and signs, with no space at either end',
      })
      .optional(),
    about: 'Sets the bearer token that the API and the webhook ask for. It must be ASCII.',
    see: 'api.md#access',
  },
  allowUnauthenticated: {
    value: flag.optional(),
    about:
      'Lets the daemon or a worker listen on another address than loopback with no token, which is otherwise ' +
      'refused.',
    default: '`false`',
  },
} satisfies Declarations;

const http = section(shapeOf(HTTP));

/** Its messages never quote the URL, which is a secret. */
const isWebhook = (text: string) => /^https?:\/\/[^/@]+(\/|$)/i.test(text) && URL.canParse(text);

export const ALERTS = {
  webhook: {
    value: z.string().refine(isWebhook, { error: 'must be an http or https URL, with no user name' }).optional(),
    about: 'Gives the URL to which alerts are posted.',
  },
  after: {
    value: interval.prefault('30 seconds'),
    about: 'Sets how long a change must last before an alert is posted.',
  },
} satisfies Declarations;

const alerts = section(shapeOf(ALERTS));

export type AlertOptions = z.infer<typeof alerts>;

const failover = z.preprocess(
  (value) => (value === 'true' ? {} : value === 'false' ? undefined : value),
  z.looseObject({}, { error: 'must be true, false or a mapping' }).pipe(section(failoverOptions)).optional(),
);

export const EXECUTOR = {
  temporal: {
    value: temporalSection(section),
    about: 'Sends the reading of files and database partitions to worker processes, through Temporal.',
    see: 'options.md#temporal',
  },
} satisfies Declarations;

const executor = section(shapeOf(EXECUTOR));

export const CONFIG_KEYS = {
  http: { value: http.prefault({}), about: "Holds the settings of the daemon's API and dashboard.", see: 'api.md' },
  alerts: { value: alerts.prefault({}), about: 'Says where and when alerts are sent.', see: 'api.md#alerts' },
  cacheDir: {
    value: z.string().optional(),
    about: 'Names the folder that holds the index of files, which may be deleted at any time.',
    default: "the variable `LONGSHORE_CACHE_DIR`, or else the user's cache folder",
  },
  workers: {
    value: integer(1).optional(),
    about: 'Sets how many tasks work at once, for all streams together, as far as memory allows.',
    default: 'one for each core, and at most one for each 256 MB of memory',
    see: 'deploy.md#memory',
  },
  failover: {
    value: failover.optional(),
    about:
      'Makes one process lead each stream, where several run this config. It is `true`, `false`, or a mapping of ' +
      '[its settings](options.md#failover).',
    default: '`false`',
    see: 'failover.md',
  },
  executor: {
    value: executor.optional(),
    about: 'Says where the reading is done.',
    default: 'on the threads of this process',
    see: 'scaling.md',
  },
  storage: {
    value: z.record(z.string(), storageSettings).default({}),
    about: 'Maps a URL to the credentials and endpoints for the locations below it. The longest prefix applies.',
    see: 'options.md#storage-settings',
  },
  defaults: {
    value: z.looseObject({}).default({}),
    about: "Holds stream keys that apply to all streams. A stream's own value wins.",
    see: 'many-feeds.md#defaults',
  },
  streams: {
    value: z
      .record(z.string(), z.unknown())
      .refine((all) => Object.keys(all).length > 0, { error: 'name at least one stream' }),
    about: "Maps each stream's name to its keys. A config needs at least one stream.",
    see: 'options.md#stream-keys',
  },
} satisfies Declarations;

const configFile = section(shapeOf(CONFIG_KEYS));

export interface Config extends Plan {
  http: z.infer<typeof http>;
  alerts: AlertOptions;
  workers?: number;
  temporal?: TemporalSpec;
  places: Places;
}

/** `path` is a file, or a folder of them. With `isOnce`, every stream runs to an end. */
export function readConfig(path: string, { texts = configTexts(path), isOnce = false } = {}): Config {
  const { whole, fileOf, unset } = joined(path, texts);
  const past = pastKey([path, ...texts.map((it) => it.path)]);
  const parse = (keys: Section) => {
    // A variable that is not set is the first mistake of its key.
    const [message] = unset.splice(0, 1);
    if (message) throw new ConfigError(message);
    return parseConfig(keys, fileOf, dirname(resolve(texts[0].path)), isOnce);
  };
  return withAllMistakes(whole, parse, past);
}

function parseConfig(whole: Section, fileOf: (key: string) => string, baseDir: string, isOnce: boolean): Config {
  const data = parseKeys(configFile, whole, (key) => `${fileOf(key)}: ${key || 'the file'}`);
  const storage: Places['storage'] = new Map();
  for (const [prefix, settings] of Object.entries(data.storage)) {
    naming(`${fileOf(`storage.${prefix}`)}: storage`, () => {
      const url = `${canonicalUrl(prefix, baseDir)}/`;
      checkSettings(url, settings);
      storage.set(url, withFilesFrom(baseDir, settings));
    });
  }
  const finish = (spec: StreamSpec): StreamSpec => {
    const trigger = isOnce && runsForever(spec) ? ({ kind: 'availableNow' } as const) : spec.trigger;
    return { ...spec, trigger, failover: data.failover };
  };
  const parsed = Object.entries(data.streams).map(([name, own]) => {
    const where = (key: string) => {
      const place =
        sets(data.defaults, key) && !sets(own, key) ? `defaults.${key}` : `streams.${name}${key && `.${key}`}`;
      return `${fileOf(place)}: ${place}${place.startsWith('defaults') ? `, for the stream ${name}` : ''}`;
    };
    const surroundings = { baseDir, cacheDir: data.cacheDir, storage, where };
    const section = isSection(own) ? layered(data.defaults, own) : own;
    return parseSection(name, section, surroundings, finish);
  });
  const templates = parsed.filter((it) => it instanceof Template);
  const streams = parsed.flatMap((it) => (it instanceof Template ? [] : it));
  checkApart({ streams, templates }, (name) => `${fileOf(`streams.${name}`)}: streams.${name}`);
  noteOtherReaders(streams);
  const temporal = data.executor && withPathsFrom(baseDir, data.executor.temporal);
  return {
    http: data.http,
    alerts: data.alerts,
    workers: data.workers,
    temporal,
    streams,
    templates,
    places: { baseDir, storage },
  };
}

/** The files of a folder as one. Only streams and storage can be in several, and each key of theirs in one. */
function joined(path: string, texts: ConfigText[]) {
  if (texts.length === 0) throw new ConfigError(`${path} has no file that ends in .yaml or .yml.`);
  const files = new Map<string, string>();
  const whole: Section = {};
  const unset: string[] = [];
  for (const text of texts) {
    const take = (key: string) => {
      if (files.has(key)) throw new ConfigError(`${text.path}: ${key}: ${files.get(key)} has it too. Keep one.`);
      files.set(key, text.path);
    };
    const own = parseKeys(
      z.looseObject({}),
      parseYaml(text, (message) => unset.push(`${text.path}: ${message}`)),
      () => `${text.path}: the file`,
    );
    for (const [key, value] of Object.entries(own)) {
      const earlier = whole[key] ?? {};
      const isJoined = (key === 'streams' || key === 'storage') && isSection(value) && isSection(earlier);
      for (const name of isJoined ? Object.keys(value).map((it) => `${key}.${it}`) : [key]) take(name);
      whole[key] = isJoined ? { ...earlier, ...value } : value;
    }
  }
  const fileOf = (key: string) => files.get(key) ?? [...files].find(([it]) => key.startsWith(`${it}.`))?.[1] ?? path;
  return { whole, fileOf, unset };
}

function checkApart({ streams, templates }: Plan, where: (name: string) => string): void {
  const all = specsOf({ streams, templates });
  const checkpoints = new Set<string>();
  for (const { name, checkpoint } of all) {
    if (checkpoints.has(checkpoint.url))
      throw new ConfigError(`${where(name)}.checkpointLocation: each stream needs its own.`);
    checkpoints.add(checkpoint.url);
  }
  for (const { name, whole } of templates)
    for (const other of all.filter((it) => it !== whole)) {
      if (other.name.startsWith(`${name}.`))
        throw new ConfigError(
          `${where(other.name)}: names that start with "${name}." are for the tables of ${name}. Choose another.`,
        );
      if (cleansFor(whole, other) || cleansFor(other, whole))
        throw new ConfigError(
          `${where(name)}: it shares its folder with ${other.name}, and cleanSource cannot wait for tables that are yet to appear. Give each its own folder.`,
        );
    }
}

/** Whether `spec` removes files from a folder that `other` reads. */
function cleansFor(spec: StreamSpec, other: StreamSpec): boolean {
  const cleaned = foldersOf(spec).flatMap(({ cleanup, source }) => (cleanup.cleanSource === 'OFF' ? [] : source.url));
  return cleaned.some((url) =>
    foldersOf(other).some(({ source }) => source.url.startsWith(url) || url.startsWith(source.url)),
  );
}

/** cleanSource must not remove a file before every stream that covers it has loaded it. */
function noteOtherReaders(streams: StreamSpec[]): void {
  for (const spec of streams) {
    const others = streams.filter((it) => it !== spec && cleansFor(spec, it));
    if (others.length > 0) spec.otherReaders = others.map((it) => ({ ...it, otherReaders: undefined }));
  }
}
