// The JSON Schema of a config file. Longshore reads every value as text, but an editor gives YAML's numbers, booleans and
// nulls their types first, so each kind of value takes both forms. Almost nothing is required, as `defaults` or another
// file of the folder may hold it.

import { FOR_WRITING, HARMLESS, NEEDLESS, REFUSED } from '../../dist/config/other-options.js';
import { STREAM_KEYS } from '../../dist/config/stream.js';
import { NEEDLESS as JAVA_SETTINGS } from '../../dist/databases/address.js';
import { OTHER_TLS_MODES } from '../../dist/databases/settings.js';
import { fileSinkOptions } from '../../dist/sinks/files/options.js';
import { PUSH_DOWNS } from '../../dist/sources/database/options.js';
import {
  aliasesOf,
  comparisonOf,
  DATABASE,
  defaultOf,
  joined,
  KEYS,
  mapValues,
  READER,
  SINK,
  STORAGE,
  takenBy,
} from './declarations.js';

const VARIABLE = '\\$\\{\\w+(:-[^}]*)?\\}';

const ref = (name) => ({ $ref: `#/definitions/${name}` });
const anyOf = (...all) => (all.length === 1 ? all[0] : { anyOf: all });
const mapOf = (value) => ({ type: 'object', additionalProperties: value });
const exactly = (names) => `^(${names.join('|')})$`;
const matching = (pattern) => ({ type: 'string', pattern: `^(${pattern})$|${VARIABLE}` });

/** A schema's patterns have no flag for this. */
const anyCase = (text) =>
  text.replace(/[.^$[\]]/g, '\\$&').replace(/[a-z]/gi, (it) => `[${it.toLowerCase()}${it.toUpperCase()}]`);

/** An editor offers `choices`, and accepts `others` too. */
function oneOf(choices, others = []) {
  const offered = choices.map((it) => (/^(\d+|true|false)$/.test(it) ? JSON.parse(it) : it));
  return anyOf({ enum: offered }, matching([...choices, ...others].map(anyCase).join('|')));
}

const VALUES = {
  text: { type: ['string', 'number', 'boolean', 'null'] },
  list: anyOf(ref('text'), { type: 'array', items: ref('text') }),
  flag: anyOf({ type: 'boolean' }, matching(`${anyCase('true')}|${anyCase('false')}`)),
  integer: anyOf({ type: 'integer' }, matching('-?\\d+')),
  size: anyOf({ type: 'number' }, matching('\\s*[\\d.]+\\s*([kmgtpKMGTP][iI]?)?[bB]?\\s*')),
  interval: anyOf({ const: 0 }, matching(`\\s*(${anyCase('interval')}\\s+)?(0\\s*|([\\d.]+\\s*[a-zA-Z]+\\s*)+)`)),
  variable: { type: 'string', pattern: VARIABLE },
  // A section whose lines are all commented out.
  empty: anyOf({ enum: [null, ''] }, ref('variable')),
};

const word = (...words) => anyOf({ enum: words }, ref('variable'));
const orEmpty = (schema) => anyOf(schema, ref('empty'));

/** `text` is the kind that stands for any text. */
function schemaOfValue(option, text = 'text') {
  const { kind, choices } = takenBy(option);
  const schema = kind === 'choice' ? oneOf(choices) : ref(/^(text|names)$/.test(kind) ? text : kind);
  // A connection's setting that is empty is one that is not set.
  return option.choices ? orEmpty(schema) : schema;
}

/** An option's schema, with its text and its default. */
function described(option, schema = schemaOfValue(option)) {
  const usual = defaultOf(option);
  const text = [option.about, usual && `Default: ${usual}.`, comparisonOf(option)].filter(Boolean).join(' ');
  const [, literal] = /^`([^`]+)`$/.exec(usual) ?? [];
  return {
    description: text.replace(/\[([^\]]+)\]\([^)]+\)/g, '$1').replaceAll('**', ''),
    ...(literal && { default: /^(-?\d+|true|false)$/.test(literal) ? JSON.parse(literal) : literal }),
    // In draft 7, whatever stands beside a $ref is ignored.
    ...(schema.$ref ? { allOf: [schema] } : schema),
  };
}

/** A mapping whose keys are written exactly. `nested` has the schemas of those that hold more than one value. */
function mapping(keys, nested = {}) {
  const properties = mapValues(keys, (option, name) => described(option, nested[name]));
  return { type: 'object', properties, additionalProperties: false };
}

const noEffect = (why, schema = ref('text')) => ({ description: `It has no effect. ${why}`, allOf: [schema] });

/** Options, each with the names that it goes by and its schema. The key of each is that of its definition. */
function optionsOf(kind, group, special = {}, text = 'text') {
  return Object.entries(group)
    .filter(([name]) => !/\.[A-Z]+$/.test(name))
    .map(([name, option]) => ({
      key: `${kind}.${name}`,
      names: [name, ...aliasesOf(name, option)],
      schema: described(option, special[name] ?? schemaOfValue(option, text)),
    }));
}

/** Options that are accepted, but that an editor should not offer. */
const tolerated = (schemas) =>
  Object.entries(schemas).map(([name, schema]) => ({ key: `other.${name}`, names: [name], schema, isHidden: true }));

const readers = [
  ...optionsOf('reader', joined(READER), { format: oneOf([...takenBy(READER.files.format).choices, 'jdbc']) }),
  ...tolerated(mapValues(NEEDLESS, ({ why }) => noEffect(why))),
  ...tolerated(mapValues(HARMLESS, (value, name) => ({ description: REFUSED[name], ...oneOf([value]) }))),
];

const { source: reading, ...connecting } = DATABASE;
const tlsModes = [...connecting.any.sslmode.choices, ...Object.keys(OTHER_TLS_MODES)];
const connections = [
  ...optionsOf('connection', joined(connecting), {
    sslmode: oneOf(connecting.any.sslmode.choices, [
      ...Object.keys(OTHER_TLS_MODES),
      ...tlsModes.filter((it) => it.includes('-')).map((it) => it.replace('-', '_')),
    ]),
  }),
  ...tolerated(Object.fromEntries(JAVA_SETTINGS.map((it) => [it, noEffect('It is a setting of a Java driver.')]))),
];

const databaseSources = [
  ...optionsOf('database', reading, { columns: ref('list'), incrementalKey: ref('list'), predicates: ref('list') }),
  ...tolerated(Object.fromEntries(PUSH_DOWNS.map((it) => [it, noEffect('The database does the work.', ref('flag'))]))),
];

const sinks = [
  ...optionsOf(
    'sink',
    joined(SINK),
    { compression: oneOf(takenBy({ value: fileSinkOptions.shape.compression }).choices) },
    'list',
  ),
  ...connections,
];

const forWriting = readers.filter(({ names }) => FOR_WRITING.test(names[0]));
const streamKeys = optionsOf('stream', Object.fromEntries(STREAM_KEYS.map((it) => [it, KEYS.stream[it]])));
const hidden = (options) => options.map((it) => ({ ...it, isHidden: true }));

/** A mapping of options in any letter case. Each of `uses` is some options, and a prefix that they are written with. */
function optionMapping(uses, properties, patterns) {
  const spellings = new Map();
  for (const [options, prefix = ''] of uses)
    for (const { key, names, isHidden } of options)
      for (const name of names) {
        const entry = spellings.get(prefix + name) ?? { prefix, name, keys: new Set(), isOffered: false };
        entry.keys.add(key);
        entry.isOffered ||= !isHidden;
        spellings.set(prefix + name, entry);
      }
  const offered = {};
  // The spellings of one name that mean the same share a pattern, which keeps the file small.
  const alike = new Map();
  for (const [spelling, { prefix, name, keys, isOffered }] of spellings) {
    const schema = anyOf(...[...keys].map(ref));
    if (isOffered) offered[spelling] = schema;
    const meaning = [name, ...keys].join();
    alike.set(meaning, { name, schema, prefixes: [...(alike.get(meaning)?.prefixes ?? []), prefix] });
  }
  const patternOf = ({ name, prefixes }) =>
    `^${prefixes.join('') && `(${prefixes.map(anyCase).join('|')})`}${anyCase(name)}$`;
  return {
    type: 'object',
    properties: { ...offered, ...properties },
    patternProperties: {
      ...Object.fromEntries([...alike.values()].map((it) => [patternOf(it), it.schema])),
      ...patterns,
    },
    additionalProperties: false,
  };
}

const PROPERTY = `(${anyCase('properties')}|${anyCase('delta')})`;
const property = described(SINK.property['properties.NAME'], ref('list'));

/**
 * What a stream's `options` hold. A source and a lookup hold the same, beside keys of their own. Draft 7 cannot add keys
 * to a closed mapping, so this one has those too, and `withOptions` takes away the ones that do not belong.
 */
function streamOptions() {
  // A sink's option needs its prefix where a reader has the name, except for `mode`, which its value tells apart.
  const isFree = (name) => name === 'mode' || !readers.some(({ names }) => names.includes(name));
  const bare = sinks.filter(({ names }) => isFree(names[0]));
  return optionMapping(
    [
      [readers],
      [readers, 'cloudFiles.'],
      [databaseSources],
      [connections],
      [hidden([...streamKeys, ...bare])],
      [hidden([...sinks, ...forWriting]), 'sink.'],
    ],
    {},
    {
      [`^(${anyCase('cloudFiles.')})?${anyCase('resourceTag.')}.`]: described(READER.notifications['resourceTag.KEY']),
      [`^(${anyCase('sink.')})?${PROPERTY}\\..`]: property,
      [exactly(Object.keys(KEYS.lookup))]: true,
    },
  );
}

function withOptions(own = {}) {
  const strays = Object.keys(KEYS.lookup).filter((name) => !(name in own));
  return {
    type: 'object',
    allOf: [ref('options')],
    properties: own,
    ...(strays.length > 0 && { patternProperties: { [exactly(strays)]: false } }),
  };
}

export function configSchema() {
  const catalog = optionMapping([[optionsOf('sink.catalog', KEYS.catalog)]]);
  const sinkOptions = [[[...sinks, ...forWriting]]];
  const flatProperties = { [`^${PROPERTY}\\..`]: property };
  const properties = described(SINK.property['properties.NAME'], mapOf(ref('text')));
  const sink = optionMapping(
    sinkOptions,
    {
      ...mapping(KEYS.sink).properties,
      catalog: ref('catalog'),
      properties,
      // This groups the sink's options, unless it is PostgreSQL's setting of that name.
      options: anyOf(optionMapping(sinkOptions, {}, flatProperties), ref('connection.options')),
    },
    {
      ...flatProperties,
      [`^${PROPERTY}$`]: properties,
      [`^${anyCase('catalog')}$`]: ref('catalog'),
      [`^${anyCase('options')}$`]: true,
    },
  );
  const text = ref('text');
  const stream = mapping(KEYS.stream, {
    source: ref('source'),
    sources: mapOf(ref('source')),
    options: orEmpty(withOptions()),
    allowOverlap: ref('flag'),
    trigger: orEmpty(anyOf(word('availableNow', 'once', 'default'), mapping(KEYS.trigger))),
    lookups: mapOf(anyOf(text, withOptions(mapping(KEYS.lookup, { catalog: ref('catalog') }).properties))),
    window: mapping(KEYS.window),
    expectations: anyOf(word('none'), mapOf(anyOf(text, mapping(KEYS.expectation)))),
    sink: ref('sink'),
    sinks: mapOf(anyOf(ref('sink'), word('none'))),
    quarantine: ref('sink'),
    rescued: anyOf(ref('sink'), word('drop')),
    overrides: orEmpty(mapOf(anyOf(ref('stream'), word('none')))),
  });
  const temporal = mapping(KEYS.temporal, { tls: anyOf(ref('flag'), mapping(KEYS.tls)) });
  const all = [...readers, ...databaseSources, ...sinks, ...streamKeys];
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    $comment: 'Written by `npm run generate`, from the declarations in src/.',
    title: 'Longshore config',
    ...mapping(KEYS.config, {
      http: orEmpty(mapping(KEYS.http)),
      alerts: orEmpty(mapping(KEYS.alerts)),
      failover: anyOf(ref('flag'), mapping(KEYS.failover)),
      executor: mapping(KEYS.executor, { temporal: { ...temporal, required: ['address'] } }),
      storage: orEmpty(mapOf(mapping(joined(STORAGE)))),
      defaults: orEmpty(ref('stream')),
      streams: mapOf(ref('stream')),
    }),
    definitions: {
      ...VALUES,
      stream,
      source: anyOf(text, withOptions(mapping(KEYS.source).properties)),
      sink,
      catalog,
      options: streamOptions(),
      ...Object.fromEntries(all.map(({ key, schema }) => [key, schema])),
    },
  };
}
