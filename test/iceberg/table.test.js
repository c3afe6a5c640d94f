import { cpSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import avro from 'avsc';
import { expect, onTestFinished, test, vi } from 'vitest';
import { transformOf } from '../../src/sinks/iceberg/transforms.js';
import { command, ids, json, project } from '../pipeline/project.js';
import { before, crashAfter, crashBefore, lines, rig } from '../support/engine.js';
import { filesUnder } from '../support/folder.js';
import { editMetadata, expireAll, metadataOf, rollBack, setProperties } from '../support/iceberg.js';
import { age, DAY, filesOf, range } from '../support/upkeep.js';

const ICEBERG = { path: 'table', format: 'iceberg' };
const open = (files, sink = {}, options = {}) =>
  project(files, { sink: { ...ICEBERG, ...sink }, options: { maxFilesPerTrigger: 1, ...options } });
const engine = (files, options) => rig(files, { 'sink.format': 'iceberg', inferColumnTypes: true, ...options });
const landing = (...numbers) => Object.fromEntries(numbers.map((id) => [`in/${id}.json`, ids(id)]));
const dataOf = (table) => readdirSync(`${table}/data`);
const COMMIT = /^create .*metadata\/v\d/;

function later(ms) {
  vi.useFakeTimers({ now: Date.now() + ms, toFake: ['Date'], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
}

test("buckets are those of the specification's own examples", () => {
  const hash = (kind, value) => transformOf(`bucket[${2 ** 31}]`, { kind }).apply(value);
  const hashes = [
    hash('integer', 34),
    hash('long', 34n),
    hash('decimal', 1420n),
    hash('date', 17486),
    hash('timestamp', 1510871468000000n),
    hash('string', Buffer.from('iceberg')),
    hash('binary', Buffer.of(0, 1, 2, 3)),
  ];
  expect(hashes).toEqual(
    [2017239379, 2017239379, -500754589, -653330422, -2047944441, 1210000089, -188683207].map((it) => it & 0x7fffffff),
  );
});

test('it works after -o, and the other commands need only its folder', async () => {
  const it = project(landing(1, 2));
  const table = it.at('table');
  expect(
    (await command('load', it.at('in'), table, '-o', 'sink.format=iceberg', '-o', 'maxFilesPerTrigger=1')).status,
  ).toBe(0);
  for (const name of ['status', 'audit', 'files', 'optimize', 'vacuum'])
    expect([name, (await command(name, table)).status]).toEqual([name, 0]);
  expect((await command('explain', '2.json', table, '--json')).json[0]).toMatchObject({
    state: 'loaded',
    tableVersion: 2,
  });
  expect(await it.ids()).toEqual(['1', '2']);
});

test.each([
  ['iceberg', 'delta'],
  ['delta', 'iceberg'],
  ['iceberg', 'parquet'],
])('a table of the format %s gets no %s files', async (format, other) => {
  const it = open(landing(1), { format });
  await it.run();
  const files = filesUnder(it.at('table'));
  it.write(landing(2));
  for (const more of [{}, { name: 'other', checkpointLocation: 'state' }]) {
    it.configure({ sink: { path: 'table', format: other }, ...more });
    expect((await it.run(1)).text).toMatch(/sink\.format/);
  }
  expect(filesUnder(it.at('table'))).toEqual(files);
});

test.each([
  [{ partitionBy: 'week(at)' }, 'week(at) must be a column, or such as'],
  [{ partitionBy: 'bucket(id)' }, 'bucket(id) must be'],
  [{ partitionBy: 'day(at), hour(at)' }, 'names at twice'],
  [{ table: 'a.b' }, 'it needs a catalog'],
  [{ catalog: { type: 'rest' }, table: 'a.b' }, 'needs its address'],
  [{ catalog: { uri: 'http://u:hunter2@127.0.0.1' }, table: 'a.b' }, 'no user name'],
  [{ catalog: { uri: 'http://127.0.0.1:1' }, table: 'b' }, 'such as sales.orders'],
  [
    { catalog: { uri: 'http://127.0.0.1:1' }, table: 'a.b' },
    "checkpointLocation: a table whose folder is its catalog's needs it",
  ],
  [{ catalog: { uri: 'http://127.0.0.1:1', scope: 'x' }, table: 'a.b' }, 'it needs clientSecret'],
  [{ catalog: { type: 'glue', token: 'hunter2' }, table: 'a.b' }, 'of the type rest'],
  [{ properties: { 'format-version': 3 } }, 'writes version 2'],
  [{ 'delta.appendOnly': true }, 'of Delta tables'],
])('%j is refused', async (sink, message) => {
  const { text } = await open({}, sink).run(2);
  expect([text.includes(message), text.includes('hunter2')], text).toEqual([true, false]);
});

test.each([
  ['day(at)', 'schemaHints="at TIMESTAMP"'],
  ['nope', 'no column nope'],
])('partitionBy=%s is refused before a table is made', async (partitionBy, message) => {
  const it = open({ 'in/1.json': json({ at: 'noon' }) }, { partitionBy });
  expect((await it.run(1)).stderr).toContain(JSON.stringify(message).slice(1, -1));
  expect(filesUnder(it.at('table')).filter((key) => !key.startsWith('_'))).toEqual([]);
});

const addField =
  (type, name = 'extra') =>
  (it) =>
    it.schemas[0].fields.push({ id: ++it['last-column-id'], name, type, required: false });

test.each([
  ['format-version 1', (it) => Object.assign(it, { 'format-version': 1 })],
  ['format-version 3', (it) => Object.assign(it, { 'format-version': 3 })],
  ['the type uuid', addField('uuid')],
  ['differ only in letter case', addField('string', 'ID')],
  [
    'transform zorder',
    (it) => it['partition-specs'][0].fields.push({ 'source-id': 1, 'field-id': 1000, name: 'z', transform: 'zorder' }),
  ],
  ['encryption', (it) => Object.assign(it.properties, { 'encryption.key-id': 'k' })],
  ['write.data.path', (it) => Object.assign(it.properties, { 'write.data.path': '/elsewhere' })],
])('a table is refused by name for %s', async (name, edit) => {
  const it = open(landing(1));
  await it.run();
  editMetadata(it.at('table'), edit);
  it.write(landing(2));
  expect([(await it.run(1)).text, dataOf(it.at('table')).length]).toEqual([expect.stringContaining(name), 1]);
});

test('a copy of a table is read but not written, and a table that a catalog has committed to is neither', async () => {
  const it = open(landing(1), {}, {});
  await it.run();
  cpSync(it.at('table'), it.at('copy'), { recursive: true });
  it.configure({ sink: { ...ICEBERG, path: 'copy' } });
  expect([(await it.run(1)).text, await it.ids('copy')]).toEqual([expect.stringContaining('Move it back'), [1]]);
  it.write({ 'table/metadata/00001-0e1f.metadata.json': '{}' });
  expect((await command('vacuum', it.at('table'))).text).toContain('Give the sink that catalog');
});

test.each([
  ['metadata', /v1\.metadata/, (size) => size - 9],
  ['manifest', /-m1\.avro/, (size) => size - 9],
])('damaged %s is named', async (_, pattern, sizeAfter) => {
  const it = open(landing(1));
  await it.run();
  const path = it.at(`table/${filesUnder(it.at('table')).find((key) => pattern.test(key))}`);
  truncateSync(path, sizeAfter(readFileSync(path).length));
  expect((await command('query', it.at('table'), 'from t')).text).toMatch(new RegExp(`${path}.*Restore it`));
});

test("others' 64-bit snapshot ids and unknown metadata are kept as they are", async () => {
  const it = open(landing(1));
  await it.run();
  const id = 2n ** 63n - 3n;
  editMetadata(it.at('table'), (table) => {
    table.snapshots.push({
      ...table.snapshots[0],
      'snapshot-id': id,
      'parent-snapshot-id': table['current-snapshot-id'],
      'sequence-number': 2,
      summary: { operation: 'append' },
    });
    Object.assign(table, {
      'current-snapshot-id': id,
      'last-sequence-number': 2,
      novelty: [1.5],
      refs: { main: { 'snapshot-id': id, type: 'branch', 'min-snapshots-to-keep': 7 } },
    });
  });
  it.write(landing(2));
  await it.run();
  const { snapshots, novelty, refs } = metadataOf(it.at('table'));
  expect([snapshots[2]['parent-snapshot-id'], novelty, refs.main['min-snapshots-to-keep'], await it.ids()]).toEqual([
    id,
    [1.5],
    7,
    [1, 2],
  ]);
});

test.each([
  ['before the commit', crashBefore(COMMIT)],
  ['after the commit', crashAfter(COMMIT)],
  ['before the hint', crashBefore(/version-hint/)],
])('a crash %s leaves each row once, with its partition and bounds, and the hint right', async (_, intercept) => {
  const it = engine({ '1.json': lines(1, 2, 3) }, { partitionBy: 'truncate(2, id)' });
  await it
    .load(
      {},
      {
        intercept: (call, proceed) => (intercept.fired ? Promise.reject(new Error('crash')) : intercept(call, proceed)),
      },
    )
    .catch(() => {});
  const run = await it.load();
  expect([intercept.fired, run.warnings(), await it.ids(), dataOf(it.table).length]).toEqual([true, '', [1, 2, 3], 2]);
  expect(readFileSync(`${it.table}/metadata/version-hint.text`, 'utf8')).toBe('1');
});

test.each([
  ['gives out the id that a new column has taken', (it) => (it['last-column-id'] += 1)],
  ['adds another column under that id', addField('string')],
  [
    'partitions the table',
    (it) =>
      Object.assign(it, { 'default-spec-id': 1, 'last-partition-id': 1000 })['partition-specs'].push({
        'spec-id': 1,
        fields: [{ 'source-id': 1, 'field-id': 1000, name: 'id', transform: 'identity' }],
      }),
  ],
])('no value is lost if another engine %s while a batch is under way', async (_, edit) => {
  for (const step of [/^write .*data\/part-/, COMMIT]) {
    const it = engine({ '1.json': lines(1) });
    await it.load();
    it.add({ '2.json': json({ id: 2, v: 'x' }, { id: 3, v: 'y' }) });
    const intercept = before(step, () => editMetadata(it.table, edit));
    await it.load({}, { intercept });
    expect([intercept.fired, await it.query('select v from t order by id')]).toEqual([
      true,
      [null, 'x', 'y'].map((v) => ({ v })),
    ]);
  }
});

test('a field with the name of a partition field is rescued, and narrow integers are stored as INT', async () => {
  const it = open({ 'in/1.json': json({ id: 1 }) }, { partitionBy: 'bucket(2, id)' }, { schemaHints: 'id TINYINT' });
  await it.run();
  it.write({ 'in/2.json': json({ id: 2, id_bucket: 'mine' }) });
  await it.run();
  expect([
    await it.rows("id, _rescued_data->>'id_bucket'"),
    metadataOf(it.at('table')).schemas.at(-1).fields[0].type,
  ]).toEqual([
    [
      [1, null],
      [2, 'mine'],
    ],
    'int',
  ]);
  expect((await it.ask('alter', 1, '--column', 'id STRING')).text).toContain('the partitioning');
  await it.ask('alter', 0, '--column', 'id BIGINT');
});

test('alter keeps an id through a rename, which rewrites nothing, and a promotion, and takes a new one otherwise', async () => {
  const it = open({ 'in/1.json': json({ a: 1, b: 2, c: '3', s: [{ d: 4 }] }) }, {}, { schemaHints: 'b INT' });
  await it.run();
  const idsNow = () => {
    const { schemas, 'current-schema-id': current } = metadataOf(it.at('table'));
    return Object.fromEntries(
      schemas[current].fields.map(({ name, id, type }) => [name, type.element?.fields[0].id ?? id]),
    );
  };
  const first = idsNow();
  await it.ask('alter', 0, '--rename', 'a=z');
  expect(dataOf(it.at('table')).length).toBe(1);
  await it.ask('alter', 0, '--column', 'b BIGINT', '--column', 'c INT', '--column', 's.element.d STRING');
  const { z, b, c, s } = idsNow();
  expect([z, b, Math.min(c, s) > Math.max(...Object.values(first))]).toEqual([first.a, first.b, true]);
  expect(await it.rows('z, b, c, s')).toEqual([[1, 2, 3, [{ d: '4' }]]]);
});

test('a rollback is noticed though another stream has since expired every trace of it, as is that of a mending', async () => {
  const it = open(landing(1, 2));
  await it.run();
  rollBack(it.at('table'), 0);
  it.write({ 'more/9.json': ids(9) });
  await command('load', it.at('more'), it.at('table'), '--name', 'other', '-o', 'sink.format=iceberg');
  expireAll(it.at('table'));
  expect((await it.run(1)).text).toContain('restored to an earlier version');
  await it.run(0, '--accept-table');
  await it.ask('alter', 0, '--column', 'id STRING');
  rollBack(it.at('table'), -2);
  await it.run(1);
});

test('a marker outlasts expiry, and the loss of its property', async () => {
  const it = open(landing(1, 2));
  await it.run();
  await it.ask('optimize');
  editMetadata(it.at('table'), (table) => Object.assign(table, { properties: {} }));
  it.write(landing(3));
  await it.run();
  await it.ask('optimize');
  expireAll(it.at('table'));
  it.wipeCache();
  await it.run();
  expect(await it.ids()).toEqual([1, 2, 3]);
});

test('audit counts the rows, as expiry leaves no history of a loss', async () => {
  const it = open(landing(1, 2, 3));
  await it.run();
  // The last snapshot comes to hold what the first did.
  editMetadata(it.at('table'), ({ snapshots }) =>
    Object.assign(snapshots[2], { 'manifest-list': snapshots[0]['manifest-list'] }),
  );
  expireAll(it.at('table'));
  expect((await it.ask('audit', 1)).text).toContain('2 row(s) fewer');
  await it.ask('audit', 0, '--accept');
  await it.ask('audit');
  rmSync(it.at('table/data'), { recursive: true });
  expect((await it.ask('audit', 1)).text).toContain('not in storage');
});

test('its metadata stays bounded, manifests go only after a grace, and a tag keeps its snapshot', async () => {
  const kept = {
    'history.expire.min-snapshots-to-keep': 5,
    'write.metadata.previous-versions-max': 5,
    'commit.manifest.min-count-to-merge': 6,
  };
  const it = engine(filesOf([0]), {
    maxFilesPerTrigger: 1,
    compactMinFiles: 10,
    ...Object.fromEntries(Object.entries(kept).map(([name, value]) => [`sink.properties.${name}`, value])),
  });
  await it.load();
  const [tagged] = metadataOf(it.table).snapshots;
  editMetadata(it.table, ({ refs }) =>
    Object.assign(refs, { first: { type: 'tag', 'snapshot-id': tagged['snapshot-id'] } }),
  );
  const count = (pattern) => filesUnder(`${it.table}/metadata`).filter((key) => pattern.test(key)).length;
  it.add(filesOf(range(1, 40)));
  await it.load();
  expect([metadataOf(it.table).snapshots.length < 9, count(/json$/) < 15, count(/^snap/) >= 40]).toEqual([
    true,
    true,
    true,
  ]);
  expect(Number(metadataOf(it.table).snapshots.at(-1).summary['total-data-files'])).toBeLessThan(20);

  for (const last of [50, 56]) {
    later(3_600_000);
    it.add(filesOf(range(last === 50 ? 40 : 50, last)));
    await it.load({ 'sink.properties.history.expire.min-snapshots-to-keep': 8 });
  }
  expect(count(/^snap/)).toBeLessThan(20);
  expect([readFileSync(tagged['manifest-list']).length > 0, await it.ids()]).toEqual([true, range(0, 56)]);
});

test("another engine's table gets no upkeep unless that is asked for", async () => {
  const it = engine(filesOf([0]), { maxFilesPerTrigger: 1, compactMinFiles: 2 });
  await it.load();
  editMetadata(it.table, ({ properties }) => delete properties['longshore.created-at']);
  setProperties(it.table, { 'history.expire.min-snapshots-to-keep': '1' });
  it.add(filesOf([1, 2, 3]));
  await it.load();
  expect([metadataOf(it.table).snapshots.length, dataOf(it.table).length]).toEqual([4, 4]);
  it.add(filesOf([4, 5]));
  await it.load({ upkeep: true });
  expect(metadataOf(it.table).snapshots.length).toBeLessThan(3);
});

test('vacuum deletes what was removed before the retention, and old orphans, and nothing else', async () => {
  const it = open(landing(1, 2));
  await it.run();
  await it.ask('optimize');
  const table = it.at('table');
  const [orphan, stray] = ['data/00000-0-orphan.parquet', 'data/notes.parquet'];
  it.write({ [`table/${stray}`]: 'x', 'table/data/00000-0-older.parquet': 'x' });
  writeFileSync(`${table}/${orphan}`, 'x');
  age(`${table}/${stray}`, 0);
  const doomed = async (...flags) =>
    (await it.ask('vacuum', 0, '--json', ...flags)).json[0].files
      .map(({ kind, path }) => `${kind} ${path.split('/')[0]}`)
      .sort();
  expect(await doomed()).toEqual([]);
  later(8 * DAY);
  const expected = ['orphan data', 'removed data', 'removed data', ...Array(4).fill('removed metadata')];
  expect([await doomed('--dry-run'), await doomed(), await doomed()]).toEqual([expected, expected, expect.anything()]);
  expect([dataOf(table).length, await it.ids()]).toEqual([3, [1, 2]]);
  setProperties(table, { 'gc.enabled': 'false' });
  expect((await it.ask('vacuum', 1)).text).toContain('gc.enabled');
});

test('a purge leaves the value in no file, bounds and partitions included, and waits for a tag to go', async () => {
  const files = { 'in/1.json': json({ name: 'Zebulon' }, { name: 'Ada' }), 'in/2.json': json({ name: 'Bo' }) };
  const it = open(files, { partitionBy: 'name', compression: 'uncompressed' });
  await it.run();
  const table = it.at('table');
  editMetadata(table, (now) =>
    Object.assign(now.refs, { audit: { type: 'tag', 'snapshot-id': now['current-snapshot-id'] } }),
  );
  const purge = (status) => it.ask('forget', status, '--where', "name = 'Zebulon'", '--purge');
  expect([(await purge(1)).text, await it.rows('name')]).toEqual([
    expect.stringContaining('tag or branch audit'),
    ['Ada', 'Bo'],
  ]);
  editMetadata(table, ({ refs }) => delete refs.audit);
  await purge(0);
  const textOf = async (path) =>
    path.endsWith('.avro')
      ? JSON.stringify(await avro.createFileDecoder(path).toArray(), (_, value) =>
          value?.type === 'Buffer' ? String(Buffer.from(value)) : value,
        )
      : String(readFileSync(path));
  const texts = await Promise.all(filesUnder(table).map(async (key) => key + (await textOf(`${table}/${key}`))));
  expect([
    texts.filter((text) => text.includes('Ada')).length > 1,
    texts.filter((text) => text.includes('Zebulon')),
  ]).toEqual([true, []]);
});

test('a lost checkpoint is recovered, and a transform feeds an Iceberg table beside a Delta one', async () => {
  const sinks = { ice: { ...ICEBERG, partitionBy: 'bucket(2, twice)' }, delta: { path: 'delta' } };
  const it = project(landing(1, 2), {
    sinks,
    transform: 'select id, 2 * id as twice from batch',
    checkpointLocation: 'state',
  });
  await it.ask('preview');
  await it.run();
  it.remove('state');
  await it.ask('recover');
  it.write(landing(3));
  await it.run();
  expect([await it.rows('twice'), await it.rows('twice', 'delta')]).toEqual(Array(2).fill([2, 4, 6]));
  await it.ask('audit');
});
