import { existsSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { examine } from '../../src/operations/doctor.js';
import { protocolWith } from '../../src/sinks/delta/features.js';
import { openStore } from '../../src/storage/open.js';
import { specFor } from '../support/decode.js';
import {
  actionsOf,
  alterTable,
  arrayOf,
  createTable,
  field,
  fieldsOf,
  mapped,
  protocolOf,
  structOf,
} from '../support/delta-log.js';
import { before, crashBefore, lines, rig } from '../support/engine.js';

const ID = field('id', 'long');
const COMMIT = /^create .*_delta_log\/\d/;
const statsOf = (it) => JSON.parse(actionsOf(it, 'add').at(-1).stats);

test.each([
  ['catalogManaged', [ID], { protocol: protocolOf(['catalogManaged']) }],
  ['icebergCompatV2', [ID], { protocol: protocolOf([], ['icebergCompatV2']) }],
  ['writer version 8', [ID], { protocol: { minReaderVersion: 1, minWriterVersion: 8 } }],

  ['invariants', [field('id', 'long', { 'delta.invariants': '{}' })], {}],
  ['generatedColumns', [ID, field('o', structOf(field('a', 'long', { 'delta.generationExpression': 'id' })))], {}],
  ['identityColumns', [field('id', 'long', { 'delta.identity.start': 1 })], {}],

  ['void', [ID, field('v', 'void')], {}],
])('a table with %s is refused by name, before anything is written', async (name, fields, table) => {
  const it = rig({ 'a.json': lines(1) });
  createTable(it, fields, table);
  await expect(it.load()).rejects.toThrow(name);
  expect([it.commits().length, it.parts()]).toEqual([1, []]);
});

test('row tracking and in-commit timestamps go on from where the table is, and clustering gets its statistics', async () => {
  const it = rig({ 'a.json': lines(1, 2, 3), 'b.json': '{"id":4,"o":{"a":1,"b":2}}' });
  const future = Date.now() + 3_600_000;
  const domain = (name, value) => ({
    domainMetadata: { domain: name, configuration: JSON.stringify(value), removed: false },
  });
  createTable(it, [mapped('id', 'long', 1), mapped('o', structOf(mapped('a', 'long', 3), mapped('b', 'long', 4)), 2)], {
    protocol: protocolOf(
      ['columnMapping', 'deletionVectors', 'v2Checkpoint'],
      ['rowTracking', 'domainMetadata', 'inCommitTimestamp', 'clustering', 'invariants'],
    ),
    configuration: {
      'delta.columnMapping.mode': 'name',
      'delta.columnMapping.maxColumnId': '4',
      'delta.enableInCommitTimestamps': 'true',
      'delta.dataSkippingNumIndexedCols': '1',
      'delta.parquet.compression.codec': 'ZSTD',
    },
    actions: [
      { commitInfo: { inCommitTimestamp: future } },
      domain('delta.rowTracking', { rowIdHighWaterMark: 99 }),
      domain('delta.clustering', { clusteringColumns: [['col-2', 'col-4']] }),
    ],
  });
  await it.load({ maxFilesPerTrigger: 1 });
  expect(it.commits().map(([first]) => first.commitInfo.inCommitTimestamp - future)).toEqual([0, 1, 2]);
  expect(actionsOf(it, 'add')).toMatchObject([
    { baseRowId: 100, defaultRowCommitVersion: 1, path: expect.stringMatching(/zstd/) },
    { baseRowId: 103, defaultRowCommitVersion: 2 },
  ]);
  expect(actionsOf(it, 'domainMetadata').at(-1)).toEqual(
    domain('delta.rowTracking', { rowIdHighWaterMark: 103 }).domainMetadata,
  );
  expect(statsOf(it).minValues).toEqual({ 'col-1': 4, 'col-2': { 'col-4': 2 } });
  expect(actionsOf(it, 'protocol')).toHaveLength(1);
});

test('the columns that a table names get the statistics', async () => {
  const it = rig({ 'a.json': '{"a":1,"b.c":2,"o":{"x":3,"y":4}}' }, { inferColumnTypes: true });
  await it.load({ 'delta.dataSkippingStatsColumns': '`b.c`, O.y' });
  expect(statsOf(it).maxValues).toEqual({ 'b.c': 2, o: { y: 4 } });
});

describe.each(['name', 'id'])('column mapping by %s', (mode) => {
  function mappedTable(files) {
    const it = rig(files, { inferColumnTypes: true });
    createTable(
      it,
      [mapped('id', 'long', 1), mapped('first name', 'string', 2), mapped('_rescued_data', 'string', 3)],
      {
        protocol: { minReaderVersion: 2, minWriterVersion: 5 },
        configuration: { 'delta.columnMapping.mode': mode, 'delta.columnMapping.maxColumnId': '7' },
      },
    );
    return it;
  }
  const idOf = ({ metadata }) => metadata['delta.columnMapping.id'];

  test('new columns get fresh ids, and keep their values through a rename and a drop', async () => {
    const it = mappedTable({ 'a.json': '{"id":1,"first name":"Al","l":[{"x":1},null]}' });
    await it.load();
    const list = fieldsOf(it).at(-1);
    expect([idOf(list), idOf(list.type.elementType.fields[0])]).toEqual([8, 9]);
    expect(actionsOf(it, 'metaData').at(-1).configuration['delta.columnMapping.maxColumnId']).toBe('9');

    alterTable(it, ([id, , rescued, l]) => [id, rescued, { ...l, name: 'renamed' }]);
    it.add({ 'b.json': '{"id":2,"first name":"Bo","renamed":[{"y":true}]}' });
    await it.load();
    expect(await it.query('select id, "first name", renamed from t order by id')).toEqual([
      { id: 1, 'first name': null, renamed: [{ x: 1, y: null }, null] },
      { id: 2, 'first name': 'Bo', renamed: [{ x: null, y: true }] },
    ]);
  });

  test.each([
    ['while the batch loads', /^write .*parquet$/, false],
    ['once it is decided', COMMIT, true],
  ])('parts are written again if another writer takes their id %s', async (_, moment, isVoid) => {
    const it = mappedTable({ 'a.json': '{"id":1,"ours":"x"}' });
    const intercept = before(moment, () =>
      alterTable(it, (fields) => [...fields, mapped('theirs', 'string', 8)], {
        'delta.columnMapping.maxColumnId': '8',
      }),
    );
    await it.load({}, { intercept });
    expect([intercept.fired, it.receipts().some(({ kind }) => kind === 'void')]).toEqual([true, isVoid]);
    expect(await it.query('select id, ours, theirs from t')).toEqual([{ id: 1, ours: 'x', theirs: null }]);
    expect(new Set(fieldsOf(it).map(idOf)).size).toBe(5);
  });

  test('a decided batch is committed by the next process, with the ids that it was written with', async () => {
    const it = mappedTable({ 'a.json': '{"id":1,"ours":"x"}' });
    await expect(it.load({}, { intercept: crashBefore(COMMIT) })).rejects.toThrow('crash');
    await it.load();
    expect([await it.query('select ours from t'), it.parts().length]).toEqual([[{ ours: 'x' }], 1]);
  });
});

describe('NOT NULL', () => {
  test('a file with a null there fails, and the others load', async () => {
    const it = rig({
      'fine.json': '{"id":1,"o":null,"l":[]}\n{"id":2,"o":{"a":1},"l":[1]}',
      'absent.json': '{"id":3}\n{}',
      'misfit.json': '{"id":"x"}',
      'nested.json': '{"id":4,"o":{}}',
      'element.json': '{"id":5,"l":[1,null]}',
    });
    const fields = [
      field('id', 'long', {}, false),
      field('o', structOf(field('a', 'long', {}, false))),
      field('l', arrayOf('long', false)),
    ];
    createTable(it, fields);
    await it.load();
    const columns = Object.values(await it.files()).map(({ path, reason }) => [
      path,
      /column (\S+) is NOT NULL/.exec(reason)?.[1],
    ]);
    expect(Object.fromEntries(columns)).toEqual({
      'absent.json': 'id',
      'misfit.json': 'id',
      'nested.json': 'o.a',
      'element.json': 'l.element',
    });
    expect([await it.ids(), fieldsOf(it).slice(0, 3)]).toEqual([[1, 2], fields]);
  });

  test.each([
    ['is set on a column', ([id]) => [{ ...id, nullable: false }]],
    ['comes with a column that the parts lack', ([id]) => [id, field('more', 'long', {}, false)]],
  ])('a decided batch is not committed if it %s', async (_, change) => {
    const it = rig({ 'a.json': '{"id":null}' });
    createTable(it, [ID]);
    await it.load({}, { intercept: before(COMMIT, () => alterTable(it, change)) });
    expect([actionsOf(it, 'add'), (await it.files())['a.json'].reason]).toEqual([
      [],
      expect.stringContaining('NOT NULL'),
    ]);
  });
});

describe('options', () => {
  test('partitionBy must agree with the table, which needs none', async () => {
    const it = rig({ 'a.json': '{"id":1,"Day":"a b/%"}' });
    await expect(it.load({ partitionBy: 'dya' })).rejects.toThrow('no column dya');
    expect(existsSync(`${it.table}/_delta_log/${'0'.repeat(20)}.json`)).toBe(false);
    await it.load({ partitionBy: 'day' });
    it.add({ 'b.json': lines(2) });
    await expect(it.load({ partitionBy: 'id' })).rejects.toThrow('is partitioned by Day');
    await it.load();
    expect(actionsOf(it, 'add').map(({ path, partitionValues }) => [path.split('/')[0], partitionValues])).toEqual([
      ['Day=a%2520b%252F%2525', { Day: 'a b/%' }],
      ['Day=__HIVE_DEFAULT_PARTITION__', { Day: null }],
    ]);
    expect(await it.query('select Day from t order by id')).toEqual([{ Day: 'a b/%' }, { Day: null }]);
  });

  test('a decided batch is written again if another writer creates the table with other partitions', async () => {
    const it = rig({ 'a.json': '{"id":1,"day":"x"}' });
    const create = () =>
      createTable(it, [field('id', 'string'), field('day', 'string')], { partitionColumns: ['day'] });
    await it.load({}, { intercept: before(COMMIT, create) });
    expect(await it.query('select id, day from t')).toEqual([{ id: '1', day: 'x' }]);
  });

  test('properties are set at creation and when they change, and no more often', async () => {
    const it = rig({ 'a.json': lines(1), 'b.json': lines(2) }, { maxFilesPerTrigger: 1, 'properties.owner': 'ops' });
    await it.load({ 'delta.appendOnly': true });
    it.add({ 'c.json': lines(3), 'd.json': lines(4) });
    await it.load({ 'delta.enableInCommitTimestamps': true });
    const [first, second, ...more] = actionsOf(it, 'metaData').map(({ configuration }) => configuration);
    expect([first, more]).toEqual([{ owner: 'ops', 'delta.appendOnly': 'true' }, []]);
    expect(second).toEqual({
      ...first,
      'delta.enableInCommitTimestamps': 'true',
      'delta.inCommitTimestampEnablementVersion': '2',
      'delta.inCommitTimestampEnablementTimestamp': String(it.commits()[2][0].commitInfo.inCommitTimestamp),
    });
    expect(actionsOf(it, 'protocol').at(-1)).toEqual(protocolOf([], ['appendOnly', 'invariants', 'inCommitTimestamp']));
    await expect(it.load({ 'delta.columnMapping.mode': 'name' })).rejects.toThrow('only on a new table');
  });

  test.each([
    ['timestampNtz', { schemaHints: 'at TIMESTAMP_NTZ' }],
    ['deletionVectors', { 'delta.enableDeletionVectors': true }],
  ])('an upgrade to %s takes an opt-in', async (feature, options) => {
    const it = rig({ 'a.json': lines(1) });
    createTable(it, [ID]);
    await expect(it.load(options)).rejects.toThrow(new RegExp(`${feature}.*allowProtocolUpgrade`));
    expect([it.commits().length, it.parts()]).toEqual([1, []]);
    await it.load({ ...options, allowProtocolUpgrade: true });
    expect(actionsOf(it, 'protocol').at(-1)).toMatchObject({
      readerFeatures: [feature],
      writerFeatures: ['appendOnly', 'invariants', feature],
    });
  });

  test('a protocol is no higher than its features need', () => {
    const legacy = (minReaderVersion, minWriterVersion) => ({ minReaderVersion, minWriterVersion });
    expect(protocolWith(undefined, ['changeDataFeed'])).toEqual(legacy(1, 4));
    expect(protocolWith(undefined, ['columnMapping'])).toEqual(legacy(2, 5));
    expect(protocolWith(undefined, ['timestampNtz'])).toEqual(protocolOf(['timestampNtz']));
    expect(protocolWith(legacy(2, 5), ['typeWidening']).readerFeatures).toEqual(['columnMapping', 'typeWidening']);
  });
});

test('doctor says whether a table can be written, and whether upkeep is on', async () => {
  const report = async ({ source, table }, options = {}) => {
    const checks = await examine(specFor(options, { source, table }), openStore, false);
    return checks
      .filter(({ check }) => /features|upkeep|markers/.test(check))
      .map(({ result, detail }) => `${result}: ${detail}`)
      .join('\n');
  };
  const [ours, theirs, managed] = [rig({ 'a.json': lines(1) }), rig(), rig()];
  await ours.load();
  createTable(theirs, [ID], { configuration: { 'delta.setTransactionRetentionDuration': 'interval 1 day' } });
  createTable(managed, [ID], { protocol: protocolOf(['catalogManaged']) });
  expect(await report(ours)).toMatch(/^ok: .*can write.*\nok: It is on.$/);
  expect(await report(theirs)).toMatch(/^ok: .*\nok: It is off.*\nwarning: .*loses its marker/);
  expect(await report(managed)).toMatch(/^failed: .*catalogManaged/);
  expect(await report(rig(), { 'sink.format': 'csv' })).toMatch(/^ok: .*as csv/);
});
