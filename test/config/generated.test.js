import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Ajv from 'ajv';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { configSchema } from '../../scripts/generate/config-schema.js';
import { optionsPage } from '../../scripts/generate/options-page.js';
import { isDatabaseSourceOption } from '../../src/config/database-source.js';
import { readConfig } from '../../src/config/file.js';
import { OPTION_NAMES } from '../../src/config/options.js';
import { ALIASES, NEEDLESS, REFUSED } from '../../src/config/other-options.js';
import { stream } from '../../src/config/stream-keys.js';
import { ADDRESS_OPTIONS } from '../../src/databases/address.js';
import { SINKS } from '../../src/sinks/registry.js';
import { databaseSourceOptions, PUSH_DOWNS } from '../../src/sources/database/options.js';
import { credentialOptions, storageSettings } from '../../src/storage/settings.js';
import { longshore, workspace } from '../support/in-process.js';
import { scratch, writeFiles } from '../support/scratch.js';

const page = readFileSync('docs/reference/options.md', 'utf8');
const schema = JSON.parse(readFileSync('config/schema.json', 'utf8'));

test('the reference and the schema are what `npm run generate` writes', () => {
  expect(page).toBe(optionsPage());
  expect(schema).toEqual(configSchema());
});

describe('the reference', () => {
  const between = (from, to) => page.slice(page.indexOf(`\n## ${from}\n`), to && page.indexOf(`\n## ${to}\n`));
  const quoted = (text) => [...text.matchAll(/`([^`]+)`/g)].map(([, name]) => name);
  /** The names that have an entry from one heading up to another, with their aliases. */
  const described = (from, to) =>
    (between(from, to).match(/^- \*\*`.+?`\*\*( \(or [^)]+\))?/gm) ?? []).flatMap(quoted).sort();
  const sorted = (...names) => [...new Set(names.flat())].sort();

  test('describes each option of a source of files once, and compares it with Auto Loader', () => {
    expect(described('Which files', 'Database sources')).toEqual(
      sorted(OPTION_NAMES, Object.keys(ALIASES), 'resourceTag.KEY'),
    );
    const entries = between('Which files', 'Database sources').split(/^- /m).slice(1);
    expect(entries.filter((it) => !/Auto\s+Loader\.|Longshore's\s+own\./.test(it))).toEqual([]);
    expect(described('Needless', 'Refused')).toEqual(sorted(Object.keys(NEEDLESS)));
    expect(described('Refused')).toEqual(sorted(Object.keys(REFUSED)));
  });

  test('describes each option of a database source once, or says that it is needless or refused', () => {
    const entries = described('Database sources', 'Lake tables');
    const others = quoted(between('Needless'));
    const accepted = sorted(Object.keys(databaseSourceOptions.shape), ADDRESS_OPTIONS, PUSH_DOWNS);
    expect(entries).toEqual(sorted(entries.filter(isDatabaseSourceOption)));
    expect(accepted.filter((name) => entries.includes(name) === others.includes(name))).toEqual([]);
  });

  test('describes each option of a sink once', () => {
    const connections = described('Database connections', 'Lake tables');
    const own = SINKS.flatMap(({ names }) => names).filter(
      (name) => name !== 'format' && !ADDRESS_OPTIONS.includes(name) && !connections.includes(name),
    );
    expect(described('Lake tables', 'Config keys')).toEqual(sorted(own, 'properties.NAME').map((it) => `sink.${it}`));
  });

  test('describes each key of a stream and each storage setting once', () => {
    expect(described('Stream keys', 'Storage settings').filter((it) => !it.includes('.'))).toEqual(
      sorted(Object.keys(stream.shape), 'overrides', 'maxTables'),
    );
    expect(described('Storage settings', 'Failover')).toEqual(
      sorted(Object.keys(storageSettings.shape).filter((name) => !(name in credentialOptions))),
    );
  });

  test.each([
    ['maxFilesPerTrigger', 'It takes a whole number. Default: `1000`.'],
    ['maxPartitionBytes', 'It takes a size. Default: `128m`.'],
    ['backfillInterval', 'It takes an interval. Default: `1 hour`.'],
    ['cleanSource', 'It takes `OFF`, `DELETE` or `MOVE`. Default: `OFF`.'],
  ])('reads the values and the default of %s from its parser', (name, facts) => {
    expect(page.split(/^- /m).find((it) => it.startsWith(`**\`${name}\``))).toContain(facts);
  });
});

describe('the schema', () => {
  const validate = new Ajv({ allowUnionTypes: true, allowMatchingProperties: true }).compile(schema);
  /** As an editor reads it, with YAML's own types. */
  const faultsIn = (text) => (validate(parse(text, { merge: true })) ? [] : validate.errors);
  const read = (text) => {
    const root = scratch();
    writeFiles(root, { 'c.yaml': text });
    return readConfig(join(root, 'c.yaml'));
  };
  const variable = (text) => `"$${`{${text}}`}"`;
  const one = (keys) => `streams: { s: { ${keys} } }`;
  const withKeys = (keys) => one(`source: in, sink: { path: out }, ${keys}`);
  const withOptions = (options) => withKeys(`options: { ${options} }`);
  const withSink = (keys) => one(`source: in, checkpointLocation: state, sink: { ${keys} }`);
  const withTop = (keys) => `${keys}\n${withKeys('')}`;
  const DB = '"postgresql://localhost/shop"';

  test.each(readdirSync('config').filter((it) => it.endsWith('.yaml')))('accepts config/%s, which names it', (name) => {
    const text = readFileSync(join('config', name), 'utf8');
    expect(text).toMatch(/^# yaml-language-server: \$schema=schema\.json\n/);
    expect(faultsIn(text)).toEqual([]);
  });

  test('accepts what init writes', async () => {
    const it = workspace({ 'a.json': '{"id":1,"at":"2026-03-01T10:00:00Z"}\n' });
    const options = ['settleTime=0', 'sink.compression=zstd', 'pgpPassphrase=x', 'delta.appendOnly=true'];
    const { stdout } = await longshore(['init', it.source, '--output', '-', ...options.flatMap((it) => ['-o', it])]);
    expect(stdout).toContain('schemaHints');
    expect(faultsIn(stdout)).toEqual([]);
  });

  test.each([
    withOptions('CLOUDFILES.Format: CSV, INFERSCHEMA: "True", delimiter: ";", maxfilespertrigger: "10", skipRows: 2'),
    withOptions('nullValue: NULL, quote: "", headerRows: 1, maxBytesPerTrigger: 1.5 GiB, maxFileAge: interval 1 year'),
    withOptions(`format: ${variable('UNSET_FORMAT:-json')}, maxFilesPerTrigger: ${variable('UNSET_COUNT:-5')}`),
    withOptions('cloudFiles.schemaLocation: /s, useManagedFileEvents: false, cloudFiles.resourceTag.team: data'),
    withOptions('mode: overwrite, partitionBy: day, sink.compression: zstd, delta.appendOnly: false, Schema: day DATE'),
    withOptions('mode: failfast, sink.properties.owner: me, sink.outputMode: append, settleTime: 0'),
    withSink('path: out, MODE: Upsert, keys: [a, b], queryName: q, delta.minReaderVersion: 1, properties.owner: me'),
    withSink('path: out, properties: { owner: me, delta.appendOnly: true }, delta: { checkpointInterval: 5 }'),
    withSink('path: out, format: csv, options: { header: true, compression: none }'),
    withSink('format: iceberg, table: a.b, partitionBy: ["day(at)"], catalog: { URI: "http://localhost:1" }'),
    withSink('format: iceberg, table: a.b, catalog.type: glue'),
    withSink(
      `url: ${DB}, dbtable: t, options: -c a=b, ssl-mode: VERIFY_IDENTITY, keepalives: 0, driver: x, queryTimeout: 5`,
    ),
    withSink('module: ./sink.mjs'),
    one(`source: { url: ${DB}, format: jdbc, dbtable: t, columns: [a], pushDownLimit: true }, sink: { path: out }`),
    one('sources: { a: in, b: { url: more, sep: ";" } }, sinks: { x: { path: out }, y: none }'),
    one(`source: "in/{table}", sink: { path: "out/{table}" }, maxTables: 5,
      overrides: { a: none, b: { sink: { mode: upsert, keys: id } } }`),
    withKeys('trigger: availableNow, expectations: none, allowOverlap: true, transform: select 1, rescued: drop'),
    withKeys('window: { length: 1m }, transform: select 1, expectations: { a: none, b: { condition: true } }'),
    withKeys('lookups: { a: a.csv, b: { url: b.csv, refresh: 1 minute, header: true, schema: id INT } }'),
    withKeys('options: , trigger: '),
    withTop('http:\nalerts:\nstorage:\ndefaults:\nfailover: true\nworkers: "2"'),
    withTop('defaults: { source: { format: csv }, sink: { upkeep: false }, trigger: { processingTime: 1h 30m } }'),
    withTop('failover: { timeout: 1 minute }\nexecutor: { temporal: { address: "localhost:7233", tls: false } }'),
    withTop('storage: { "s3://a": &a { region: x, requesterPays: true }, "s3://b": { <<: *a, kmsKeyId: 7 } }'),
  ])('accepts, as Longshore does: %s', (text) => {
    const { streams, templates } = read(text);
    expect([...streams, ...templates]).toHaveLength(1);
    expect(faultsIn(text)).toEqual([]);
  });

  test.each([
    withTop('worker: 2'),
    withTop('http: { prot: 80 }'),
    withTop('storage: { "s3://a": { regoin: x } }'),
    withTop('defaults: { options: { inferColumnType: true } }'),
    withTop('executor: { temporal: { namespace: a } }'),
    withKeys('checkpoint: state'),
    withKeys('trigger: availablenow'),
    withKeys('expectations: { a: { condition: id > 0, onViolation: drop } }'),
    withKeys('lookups: { a: { url: a.csv, refesh: 1m } }'),
    withOptions('cloudFiles.fromat: json'),
    withOptions('cloudFiles.format: jsn'),
    withOptions('FORMAT: jsn'),
    withOptions('mode: merge'),
    withOptions('url: in'),
    withOptions('inferColumnTypes: yes'),
    withOptions('maxFilesPerTrigger: many'),
    withOptions('maxBytesPerTrigger: 10 tons'),
    withOptions('maxFileAge: 7'),
    withOptions('partitionColumns: [a, b]'),
    withOptions('useManagedFileEvents: true'),
    withOptions('pathRewrites: x'),
    withSink('path: out, format: detla'),
    withSink('path: out, mode: FAILFAST'),
    withSink('path: out, partitonBy: day'),
    withSink('path: out, options: { compression: lzo }'),
    withSink('format: iceberg, table: a.b, catalog: { type: hive }'),
    withSink(`url: ${DB}, dbtable: t, sslmode: always`),
    one('source: { url: in, seperator: ";" }, sink: { path: out }'),
    one('source: "in/{table}", sink: { path: "out/{table}" }, overrides: { a: { sinc: {} } }'),
  ])('flags, as Longshore does: %s', (text) => {
    expect(() => read(text)).toThrow(/c\.yaml: /);
    expect(faultsIn(text)).not.toEqual([]);
  });
});
