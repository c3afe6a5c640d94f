import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { optionFlags, longshore as realCommand } from '../support/cli.js';
import { longshore, workspace } from '../support/in-process.js';
import { json } from './project.js';

const warningsOf = (run) => run.logs.filter(({ event }) => event === 'warning').map(({ msg }) => msg);
const site = () =>
  workspace({ 'a.json': json({ id: 1, 'unit price': 2.5, tags: ['a'], m: { k: { at: '2026-01-01 10:00:00' } } }, {}) });
const firstCommit = (it) =>
  readFileSync(join(it.table, `_delta_log/${'0'.repeat(20)}.json`), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .reduce((all, action) => Object.assign(all, action), {});

describe('a schema', () => {
  const field = (name, type, nullable = true) => ({ name, type, nullable, metadata: {} });
  const at = { type: 'struct', fields: [field('at', 'timestamp_ntz')] };
  const fields = [
    { ...field('id', 'long', false), metadata: { comment: "it's \\" } },
    field('unit price', 'decimal(5,2)'),
    field('tags', { type: 'array', elementType: 'string', containsNull: true }),
    field('m', { type: 'map', keyType: 'string', valueType: at, valueContainsNull: true }),
  ];
  test.each([
    JSON.stringify({ fields, type: 'struct' }, null, 2),
    'struct<id:bigint not null,`unit price`:decimal(5,2),tags:array<string>,m:map<string,struct<at:timestamp_ntz>>>',
    "id BIGINT NOT NULL COMMENT 'x', `unit price` DECIMAL(5,2), tags ARRAY<STRING>, m MAP<STRING, STRUCT<at: TIMESTAMP_NTZ NOT NULL>>",
    `StructType([  # as in the notebook
       StructField("id", LongType(), nullable=False), StructField('unit price', T.DecimalType(5, 2), True),
       StructField('tags', ArrayType(StringType(), True)),
       StructField('m', MapType(StringType(), StructType([StructField('at', TimestampNTZType())]))),
     ])`,
  ])('is taken in the spelling %#', async (text) => {
    for (const key of ['schema', 'schemaHints']) {
      const run = await longshore(['preview', site().source, '--json', '-o', `${key}=${text}`]);
      const { schema, rowsRead, rescuedRows, warnings } = JSON.parse(run.stdout);
      expect([schema.split(/, (?=[a-z_])/).sort(), rowsRead, rescuedRows]).toEqual([
        [
          'id BIGINT',
          'unit_price DECIMAL(5,2)',
          'tags ARRAY<STRING>',
          'm MAP<STRING, STRUCT<at: TIMESTAMP_NTZ>>',
          '_rescued_data STRING',
        ].sort(),
        2,
        0,
      ]);
      expect(warnings).toEqual([expect.stringContaining(`-o ${key}: NOT NULL has no effect`)]);
    }
  });

  test.each([
    ['{"fields": [{"name": "a", "type": "long"}, {"type": "long"}]}', 'its field 2 lacks a name'],
    ['{"fields": [{"name": "a", "type": "long, b string"}]}', 'its field 1 lacks a name or a known type'],
    ['{"fields": [', 'not the JSON of a StructType'],
    ['StructType([StructField("a", address)])', 'address is not understood'],
    ['StructType([StructField("a", LongType()', 'its end is not understood'],
    [`a ${'ARRAY<'.repeat(5000)}`, 'nested more than 1000 deep'],
  ])('that is wrong says how: %#', async (text, message) => {
    const run = await site().load({ schema: text });
    expect([run.status, run.stderr]).toEqual([2, expect.stringContaining(message)]);
  });
});

describe("a writer's options", () => {
  const pasted = {
    outputMode: 'append',
    queryName: 'bronze',
    overwriteSchema: 'true',
    mergeSchema: 'true',
    'delta.minReaderVersion': '2',
    'delta.tuneFileSizesForRewrites': 'true',
    clusterBy: 'id, m.k.at',
  };

  test.each(['options', 'sink'])('are honoured or called needless, under %s', async (place) => {
    const it = site();
    const stream = {
      source: 'landing',
      options: { settleTime: 0, inferColumnTypes: true, maxFileAge: '99 years 1 month' },
      sink: { path: 'table' },
    };
    Object.assign(stream[place], pasted);
    writeFileSync(join(it.root, 'c.yaml'), JSON.stringify({ streams: { s: stream } }));
    const run = await longshore(['run', join(it.root, 'c.yaml'), '--once']);
    expect(run.status).toBe(0);
    expect(warningsOf(run).map((it) => /\.((delta\.)?\w+) has no effect/.exec(it)[1])).toEqual([
      'queryName',
      'overwriteSchema',
      'mergeSchema',
      'delta.minReaderVersion',
    ]);
    const { protocol, metaData, domainMetadata } = firstCommit(it);
    expect(protocol).toEqual({
      minReaderVersion: 1,
      minWriterVersion: 7,
      writerFeatures: ['clustering', 'domainMetadata'],
    });
    expect(metaData.configuration).toEqual({ 'delta.tuneFileSizesForRewrites': 'true' });
    expect(JSON.parse(domainMetadata.configuration)).toEqual({ clusteringColumns: [['id'], ['m', 'k', 'at']] });
    it.add({ 'b.json': json({ id: 2 }) });
    expect((await longshore(['run', join(it.root, 'c.yaml'), '--once'])).status).toBe(0);
    expect(await it.query('select count(*) as n from t')).toEqual([{ n: 3 }]);
  });

  test.each([
    [{ outputMode: 'complete' }, 'set sink.mode=overwrite'],
    [{ outputMode: 'append', 'sink.mode': 'overwrite' }, 'does not go with sink.mode=overwrite'],
    [{ clusterBy: 'id', partitionBy: 'id' }, 'does not go with partitionBy'],
    [{ clusterBy: 'nope' }, 'the rows have no column nope'],
    [{ clusterBy: 'tags', inferColumnTypes: true }, 'tags can have no bounds'],
  ])('%j is refused', async (options, message) => {
    const it = site();
    const run = await it.load({ settleTime: 0, ...options });
    expect([run.status > 0, run.stderr]).toEqual([true, expect.stringContaining(message)]);
    expect(existsSync(join(it.table, `_delta_log/${'0'.repeat(20)}.json`))).toBe(false);
  });

  test('clusterBy must agree with a table that exists', async () => {
    const it = site();
    await it.load({ settleTime: 0 });
    it.add({ 'b.json': json({ id: 2 }) });
    expect((await it.load({ settleTime: 0, clusterBy: 'id' })).stderr).toContain('is not clustered so');
  });
});

test.each([
  ['dbfs:/mnt/landing', 'dbfs: exists only inside Databricks'],
  ['dbfs:///mnt/landing', 'dbfs: exists only inside Databricks'],
  ['/dbfs/mnt/landing', '/dbfs exists only inside Databricks'],
  ['s3:/bucket/landing', 'write s3:// before a remote location'],
  ['gs//bucket/landing', 'write gs:// before a remote location'],
])('%s is no folder on this machine', async (place, message) => {
  const it = site();
  for (const args of [
    [place, it.table],
    [it.source, place],
    [it.source, it.table, '-o', `checkpointLocation=${place}`],
  ]) {
    const run = await longshore(['load', ...args], { cwd: it.root });
    expect([run.status, run.stderr]).toEqual([2, expect.stringContaining(message)]);
  }
});

test("Spark's file:/ is a local path", async () => {
  const it = site();
  await longshore(['load', `file:${it.source}`, `file:${it.table}`, '-o', 'settleTime=0']);
  expect(await it.query('select count(*) as n from t')).toEqual([{ n: 2 }]);
});

test('a glob that matches nothing is named, until the stream has loaded', async () => {
  const it = site();
  const load = (glob) => longshore(['load', join(it.source, glob), it.table, '-o', 'settleTime=0']);
  expect(warningsOf(await load('b*'))).toEqual([expect.stringContaining('matches b*. Check its spelling')]);
  await load('a*');
  expect(warningsOf(await load('b*')).join()).not.toContain('spelling');
});

describe('all mistakes are reported at once', () => {
  const placesIn = ({ stderr }) =>
    stderr
      .trim()
      .split('\n')
      .slice(1)
      .map((line) => /(?:\.yaml: |^-o )([^\s:,]+)/.exec(line)[1])
      .sort();

  test('in a config', async () => {
    const { root } = site();
    writeFileSync(
      join(root, 'c.yaml'),
      `
      htpp: { port: 99999 }
      workers: many
      defaults: { options: { maxFilesPerTriger: 0 } }
      streams:
        a:
          source: dbfs:/mnt/a
          options: { cloudFiles.formt: json, header: maybe, sep: "\${NOT_SET_ANYWHERE}", schemaHints: a NUMBER }
          sink: { path: t/a, mode: upsrt, keys: id, options: { compression: lz9 } }
          trigger: { processingTime: soon }
          transform: selec 1
        b:
          source: landing
          windw: { length: 1 minute }
          options: { cleanSource: MOVE }
        c: { source: landing, sink: { path: t/c }, options: { useNotifications: true } }
        fine: { source: landing, sink: { path: t/fine } }`,
    );
    const run = await realCommand(['run', join(root, 'c.yaml'), '--once']);
    expect(run.status).toBe(2);
    expect(placesIn(run)).toEqual(
      [
        ...[
          'htpp',
          'http.port',
          'workers',
          'defaults.options.maxFilesPerTriger',
          'defaults.options.maxFilesPerTrigger',
        ],
        ...[
          'source',
          'options.cloudFiles.formt',
          'options.header',
          'options.sep',
          'options.schemaHints',
          'sink.mode',
          'sink.compression',
          'trigger.processingTime',
          'transform',
        ].map((it) => `streams.a.${it}`),
        ...[
          'streams.b.windw',
          'streams.b.sink',
          'streams.b.options.cleanSource.moveDestination',
          'streams.c.options.useNotifications',
        ],
      ].sort(),
    );
    expect(existsSync(join(root, 't'))).toBe(false);
  });

  test('on the command line', async () => {
    const it = site();
    const options = {
      formt: 'jsn',
      header: 'maybe',
      'sink.compresion': 'zstd',
      targetFileSize: 'big',
      transform: 'selec',
    };
    const run = await realCommand(['load', it.source, it.table, ...optionFlags(options)]);
    expect(run.stderr).toMatch(/^error: There are 6 mistakes:/);
    expect(placesIn(run)).toEqual(['format', 'formt', 'header', 'sink.compresion', 'targetFileSize', 'transform']);
  });
});
