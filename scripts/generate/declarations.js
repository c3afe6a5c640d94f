// Gathers the declarations of options, and reads from each one's parser what it takes and what its default is.

import { RECEIPTS } from '../../dist/checkpoint/options.js';
import { ALERTS, CONFIG_KEYS, EXECUTOR, HTTP } from '../../dist/config/file.js';
import { ALIASES } from '../../dist/config/other-options.js';
import { PRESET } from '../../dist/config/presets.js';
import { section } from '../../dist/config/sections.js';
import { SINK_FORMAT } from '../../dist/config/sink.js';
import * as stream from '../../dist/config/stream-keys.js';
import { TEMPLATE_KEYS } from '../../dist/config/template-section.js';
import { ANY_DATABASE, MYSQL, POSTGRES, SESSION } from '../../dist/databases/settings.js';
import { TEMPORAL_TLS, temporalKeys } from '../../dist/executors/temporal/options.js';
import { OPTIONS_BY_FORMAT, SHARED_BY_FORMATS } from '../../dist/formats/options.js';
import { LAYOUT } from '../../dist/loading/parts/options.js';
import { ACCEPTED, byteSize, flag, interval, names } from '../../dist/option-values.js';
import { DATABASE_SINK } from '../../dist/sinks/database/options.js';
import { DELTA_OPTIONS } from '../../dist/sinks/delta/options.js';
import { FILE_OPTIONS } from '../../dist/sinks/files/options.js';
import { GLUE } from '../../dist/sinks/glue/options.js';
import { CATALOG, TABLE_NAME } from '../../dist/sinks/iceberg/options.js';
import { TABLE_PROPERTY, UPKEEP } from '../../dist/sinks/lake/options.js';
import { MERGING, MODE } from '../../dist/sinks/merge/options.js';
import { DATABASE_SOURCE } from '../../dist/sources/database/options.js';
import { CLEANUP } from '../../dist/sources/files/clean-source.js';
import { NOTIFICATIONS, RESOURCE_TAG } from '../../dist/sources/files/notifications/options.js';
import { DISCOVERY } from '../../dist/sources/files/options.js';
import { BATCHES, LINEAGE, SCHEMA } from '../../dist/sources/options.js';
import { ANY_CLOUD, AWS_KEYS, BY_CLOUD, credentialOptions, PGP, SFTP } from '../../dist/storage/settings.js';
import { FAILOVER } from '../../dist/stream/failover-options.js';

export const mapValues = (group, change) =>
  Object.fromEntries(Object.entries(group).map(([name, it]) => [name, change(it, name)]));

export const prefixed = (prefix, group) =>
  Object.fromEntries(Object.entries(group).map(([name, it]) => [prefix + name, it]));

/** All the options of these groups, as one group. */
export const joined = (groups) => Object.assign({}, ...Object.values(groups));

export const STORAGE = { anyCloud: ANY_CLOUD, ...BY_CLOUD, sftp: SFTP, pgp: PGP };

const { format, ...anyFormat } = SHARED_BY_FORMATS.anyFormat;

/** The options of a source of files. */
export const READER = {
  files: { format, ...PRESET, ...DISCOVERY },
  batches: BATCHES,
  schema: SCHEMA,
  lineage: LINEAGE,
  cleanup: CLEANUP,
  notifications: { ...NOTIFICATIONS, ...RESOURCE_TAG },
  credentials: Object.fromEntries(
    Object.entries({ ...AWS_KEYS, ...joined(STORAGE) }).filter(([name]) => name in credentialOptions),
  ),
  receipts: RECEIPTS,
  anyFormat,
  anyText: SHARED_BY_FORMATS.text,
  notation: SHARED_BY_FORMATS.notation,
  ...OPTIONS_BY_FORMAT,
};

export const DATABASE = {
  source: Object.fromEntries(Object.entries(DATABASE_SOURCE).filter(([name]) => !(name in SESSION))),
  any: ANY_DATABASE,
  session: SESSION,
  postgres: POSTGRES,
  mysql: MYSQL,
};

export const SINK = {
  format: SINK_FORMAT,
  mode: MODE,
  layout: LAYOUT,
  upkeep: UPKEEP,
  property: TABLE_PROPERTY,
  delta: DELTA_OPTIONS,
  iceberg: { ...TABLE_NAME, ...prefixed('catalog.', CATALOG) },
  glue: GLUE,
  merging: MERGING,
  files: FILE_OPTIONS,
  database: DATABASE_SINK,
};

/** The keys of each mapping in a config file. */
export const KEYS = {
  config: CONFIG_KEYS,
  http: HTTP,
  alerts: ALERTS,
  executor: EXECUTOR,
  failover: FAILOVER,
  temporal: temporalKeys(section),
  tls: TEMPORAL_TLS,
  stream: { ...stream.KEYS_OF_STREAM, ...TEMPLATE_KEYS },
  source: stream.SOURCE_KEYS,
  sink: stream.SINK_KEYS,
  catalog: CATALOG,
  trigger: stream.TRIGGER,
  window: stream.WINDOW,
  expectation: stream.EXPECTATION,
  lookup: stream.LOOKUP_KEYS,
};

/** An option's other names. */
export function aliasesOf(name, option) {
  return option.autoLoader ? Object.keys(ALIASES).filter((it) => ALIASES[it] === name) : (option.aliases ?? []);
}

/** A parser, and then each one that it wraps or refines. */
function* layersOf(parser) {
  for (let it = parser; it; it = it._zod.parent ?? it.def.innerType ?? it.def.in) yield it;
}

const KINDS = new Map([
  [flag, 'flag'],
  [byteSize, 'size'],
  [interval, 'interval'],
  [names, 'names'],
]);

/** What an option takes. The kind is `text` if nothing more is known. */
export function takenBy({ value, choices }) {
  if (choices) return choices.join() === 'true,false' ? { kind: 'flag' } : { kind: 'choice', choices };
  for (const layer of layersOf(value)) {
    if (KINDS.has(layer)) return { kind: KINDS.get(layer) };
    const accepted = ACCEPTED.get(layer);
    if (accepted) return { kind: accepted.choices ? 'choice' : 'integer', ...accepted };
  }
  return { kind: 'text' };
}

/** The default as Markdown, or undefined if there is none. */
export function defaultOf(option) {
  if (option.default) return option.default;
  const { def } = [...layersOf(option.value)].find((it) => /^(default|prefault)$/.test(it.def.type)) ?? {};
  if (!def || typeof def.defaultValue === 'object' || def.defaultValue === '') return undefined;
  if (def.type === 'default' && /^(size|interval)$/.test(takenBy(option).kind))
    throw new Error(`Give this option's default as a user would write it, with prefault: ${option.about}`);
  return `\`${def.defaultValue}\``;
}

/** How the option compares with Auto Loader's, as a sentence, if it is one for a source of files. */
export function comparisonOf({ autoLoader }) {
  if (autoLoader?.differs) return `**Differs from Auto Loader.** ${autoLoader.differs}`;
  return { same: 'Same as Auto Loader.', own: "Longshore's own." }[autoLoader];
}
