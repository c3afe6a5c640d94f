import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { optionFlags, query, sorted } from '../support/cli.js';
import { actionsOf, hideRows } from '../support/delta-log.js';
import { deltaQueries, deltaRows, python } from '../support/delta-rs.js';
import { lines, rig } from '../support/engine.js';
import { longshore, workspace } from '../support/in-process.js';
import { withoutLineage } from '../support/lineage.js';
import { idsByDeltaRs, onMinio } from '../support/remote-stream.js';

const load = async ({ source, table }, options) => {
  const run = await longshore(['load', source, table, '--json', ...optionFlags(options)]);
  expect(run.status, run.stderr).toBe(0);
  return run.json;
};

describe.each([
  ['on disk', workspace],
  ['on MinIO', onMinio],
])('delta-rs reads the same rows %s', (_, arrange) => {
  test('of every type', async () => {
    const schema =
      's STRING, bin BINARY, ok BOOLEAN, b TINYINT, h SMALLINT, i INT, l BIGINT, f FLOAT, d DOUBLE, small DECIMAL(5,2), ' +
      'big DECIMAL(38,9), day DATE, at TIMESTAMP, local TIMESTAMP_NTZ, o STRUCT<a: ARRAY<STRUCT<x: INT>>>, m MAP<STRING, ARRAY<INT>>';
    const full =
      '{"s":"é\\u0000😀","bin":"AAH/","ok":true,"b":-128,"h":32767,"i":-1,"l":9007199254740993,"f":0.5,"d":0.1,"small":-1.5,' +
      '"big":12345678901234567890.123456789,"day":"0001-01-01","at":"2026-01-01T10:10:10.123456+01:00","local":"9999-12-31 23:59:59.999999",' +
      '"o":{"a":[{"x":1},null,{}]},"m":{"k":[1,null],"e":[],"n":null}}';
    const place = await arrange({ 'a.json': `${full}\n{}\n` });
    await load(place, { schema });
    const [row, empty] = await deltaRows(place.table);
    expect(row).toEqual({
      ...JSON.parse(full),
      bin: '0001ff',
      l: '9007199254740993',
      small: '-1.50',
      big: '12345678901234567890.123456789',
      at: '2026-01-01 09:10:10.123456+00:00',
      o: { a: [{ x: 1 }, null, { x: null }] },
      m: [
        ['k', [1, null]],
        ['e', []],
        ['n', null],
      ],
      _rescued_data: null,
      _source_file: place.source.replace(/\/?$/, '/a.json'),
      _loaded_at: expect.stringMatching(/^2\d{3}-.*\+00:00$/),
    });
    expect(Object.values(empty)).toEqual([...Array(17).fill(null), row._source_file, row._loaded_at]);
  });

  test('through evolution, rescue, odd keys and partition values, as longshore query does', async () => {
    const place = await arrange({
      'p=a%2Fb/a b.json': '{"id":1,"o":{"a":1},"l":[{"a":1}],"first name":"Al"}',
      'p=B B/a+b.json': '{"id":2}',
      'p=%2520/a%2Bb.json': '{"id":3}',
      'p=10:00/100%.json': '{"id":4}',
      'p=__HIVE_DEFAULT_PARTITION__/é.json': '{"id":5}',
      _SUCCESS: '',
    });
    await load(place, { inferColumnTypes: true });
    await place.add({ 'p=x/later.json': '{"id":6,"o":{"a":"misfit","b":true},"l":[{"c":"x"}],"new":1.5}' });
    expect(await load(place, { inferColumnTypes: true })).toMatchObject({ files: 1, rescuedRows: 1 });
    const rows = withoutLineage(await deltaRows(place.table));
    expect(sorted(rows)).toEqual(sorted(await query(place.table)));
    expect(rows.toSorted((a, b) => a.id - b.id).map(({ p }) => p)).toEqual(['a/b', 'B B', '%20', '10:00', null, 'x']);
    expect(rows.find(({ id }) => id === 6)).toMatchObject({
      o: { a: null, b: true },
      l: [{ a: null, c: 'x' }],
      new: 1.5,
    });
  });
});

test('statistics are true bounds: a filter finds every row, though it skips files', async () => {
  const long = `${'é'.repeat(15)}a😀😀😀😀`;
  const cases = {
    TIMESTAMP: ['"2026-01-01T00:00:00.807126Z"', '"1969-12-31T23:59:59.999001Z"', '"9999-12-31T23:59:59.999999Z"'],
    DOUBLE: ['NaN', 'Infinity', '-Infinity', '0.0', '1e300', '-1.5'],
    FLOAT: ['0.1', '-3.3'],
    STRING: [`"${long}"`, `"${'\u{10FFFF}'.repeat(12)}"`, '"\uFFFD"', '"😀"', '""'],
    BIGINT: ['9007199254740993', '-9223372036854775808', '4294967296', '-1'],
    'DECIMAL(38,9)': ['12345678901234567890.123456789', '-0.000000001'],
    DATE: ['"0001-01-01"', '"2026-12-31"'],
    BOOLEAN: ['true', 'false'],
  };
  const types = Object.keys(cases);
  const values = types.flatMap((type, column) => cases[type].map((json) => ({ type, json, name: `c${column}` })));
  const records = values.map(({ json, name }, id) => `{"id":${id},"${name}":${json},"o":{"${name}":${json}}}\n`);
  const columns = types.map((type, column) => `c${column} ${type}`).join(',');
  // Each value is in a file of its own, and again in one with all the others.
  const it = rig({
    ...Object.fromEntries(records.map((record, id) => [`${id}.json`, record])),
    'all.json': records.join(''),
  });
  await it.load({ schema: `id INT, ${columns}, o STRUCT<${columns}>`, maxFilesPerTrigger: 1 });

  const queries = values.flatMap(({ type, json, name }) => {
    const literal = `cast('${json.replaceAll('"', '')}' as ${type === 'TIMESTAMP' ? 'timestamp(6) with time zone' : type})`;
    return [name, `o.${name}`].map((path) => `select id from t where ${path} = ${literal}`);
  });
  expect(await deltaQueries(it.table, queries)).toEqual(values.flatMap((_, id) => Array(2).fill([{ id }, { id }])));
  const { minValues, maxValues } = JSON.parse(actionsOf(it, 'add').at(-1).stats);
  expect([minValues.c0, minValues.c1, maxValues.id, minValues.o.c6]).toEqual([
    '1969-12-31T23:59:59.999Z',
    undefined,
    values.length - 1,
    '0001-01-01',
  ]);
});

test('delta-rs reads the deepest schema that inference makes', async () => {
  const it = rig({
    'a.json': `{"id":1,"a":${'[{"a":'.repeat(30)}1${'}]'.repeat(30)},"o":${'{"o":'.repeat(30)}1${'}'.repeat(30)}}`,
  });
  await it.load({ inferColumnTypes: true });
  expect(withoutLineage(await deltaRows(it.table))).toEqual(await it.query());
});

/** Hides rows 0 and 9. */
const PORTABLE_VECTOR = {
  storageType: 'i',
  pathOrInlineDv: '^Bg9^0rr910000000000iXQKl0rr91000315c8Xg000r9',
  sizeInBytes: 36,
  cardinality: 2,
};

describe('beside delta-rs', () => {
  /** Runs `code` for each table in one process, as `path`. It may `show` values, which are returned. */
  async function deltaRs(rigs, code) {
    const script = `import json, sys, os, pyarrow as pa, pyarrow.parquet as pq
from deltalake import *
shown = []
show = shown.append
sql = lambda text: pa.table(QueryBuilder().register('t', DeltaTable(path)).execute(text).read_all()).to_pylist()
for path in sys.argv[2:]: exec(sys.argv[1])
print(json.dumps(shown, default=str), flush=True)
os._exit(0)`;
    return JSON.parse(await python('-c', script, code, ...[rigs].flat().map(({ table }) => table)));
  }

  test('the stream goes on after its append, compaction, checkpoint and log clean-up', async () => {
    const it = rig({ 'a.json': lines(1), 'b.json': lines(2) });
    await it.load({ maxFilesPerTrigger: 1 });
    await deltaRs(
      it,
      `write_deltalake(path, pa.table({'id': ['3'], '_rescued_data': pa.array([None], pa.string())}), mode='append', schema_mode='merge')
t = DeltaTable(path); t.optimize.compact(); t.create_checkpoint()`,
    );
    const log = join(it.table, '_delta_log');
    for (const name of readdirSync(log).filter((file) => /^0+[012]\.json$/.test(file))) rmSync(join(log, name));
    it.add({ 'c.json': lines(4) });
    await it.load();
    expect([await idsByDeltaRs(it.table), await it.ids()]).toEqual([
      [1, 2, 3, 4],
      [1, 2, 3, 4],
    ]);
  });

  test("a table that it made is the stream's starting schema", async () => {
    const it = rig({ 'a.json': '{"id":2,"more":"x"}' });
    await deltaRs(it, `write_deltalake(path, pa.table({'id': pa.array([1], pa.int32())}))`);
    await it.load();
    expect([await it.schema(), await idsByDeltaRs(it.table)]).toEqual([
      'id INT, more STRING, _rescued_data STRING',
      [1, 2],
    ]);
  });

  test('its partitioned table with NOT NULL, NTZ and deletion vectors is shared through a delete and a new column', async () => {
    const it = rig({
      'a.json': '{"id":3,"p":"a/b %","at":"2026-01-02 03:04:05.000006","l":[1]}\n{"id":4}',
      'null.json': '{"p":"x"}',
    });
    await deltaRs(
      it,
      `schema = pa.schema([pa.field('id', pa.int64(), False), ('p', pa.string()), ('at', pa.timestamp('us')), ('l', pa.list_(pa.field('element', pa.int32(), False)))])
rows = pa.Table.from_pylist([{'id': 1, 'p': 'a/b %', 'at': 0}, {'id': 2, 'p': 'é:+'}], schema)
write_deltalake(path, rows, partition_by=['p', 'at'], configuration={'delta.enableDeletionVectors': 'true'})`,
    );
    await it.load();
    await deltaRs(
      it,
      `DeltaTable(path).delete('id = 4')
DeltaTable(path).alter.add_columns([Field('theirs', 'integer')])
DeltaTable(path).optimize.compact()
DeltaTable(path).create_checkpoint()`,
    );
    it.add({ 'b.json': '{"id":5,"p":"é:+","theirs":7}' });
    await it.load();
    const text = `select id, p, replace(cast("at" as varchar), 'T', ' ') as moment, l, theirs from t order by id`;
    const rows = await it.query(text);
    expect(rows.map(Object.values)).toEqual([
      [1, 'a/b %', '1970-01-01 00:00:00', null, null],
      [2, 'é:+', null, null, null],
      [3, 'a/b %', '2026-01-02 03:04:05.000006', [1], null],
      [5, 'é:+', null, null, 7],
    ]);
    expect(await deltaRows(it.table, text)).toEqual(rows);
    expect((await it.files())['null.json'].reason).toContain('NOT NULL');
  });

  test('a mapping mode that it sets without the feature is not heeded', async () => {
    const it = rig({ 'a.json': lines(2) });
    await deltaRs(
      it,
      `write_deltalake(path, pa.table({'id': [1]}), configuration={'delta.columnMapping.mode': 'name'})`,
    );
    await it.load();
    expect(await it.ids()).toEqual([1, 2]);
    expect(await deltaRs(it, `show([pq.read_schema(uri).names[0] for uri in DeltaTable(path).file_uris()])`)).toEqual([
      ['id', 'id'],
    ]);
  });

  test('it reads and checkpoints tables with the features that it cannot write, and the stream goes on from there', async () => {
    const features = [
      { 'delta.columnMapping.mode': 'name', partitionBy: 'p' },
      { 'delta.enableRowTracking': true, 'delta.enableInCommitTimestamps': true, 'delta.checkpointPolicy': 'v2' },
      { 'delta.enableDeletionVectors': true, 'delta.enableChangeDataFeed': true },
      { schemaEvolutionMode: 'addNewColumnsWithTypeWidening', schemaHints: 'id INT', 'delta.enableTypeWidening': true },
    ];
    const rigs = features.map((options) =>
      rig(
        { 'a.json': `${lines(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)}{"id":11,"p":"a b","o":{"x":1}}` },
        { inferColumnTypes: true, ...options },
      ),
    );
    for (const it of rigs) await it.load();
    hideRows(rigs[2], actionsOf(rigs[2], 'add')[0], PORTABLE_VECTOR);
    await deltaRs(rigs, 'DeltaTable(path).create_checkpoint()');
    for (const it of rigs) {
      it.add({ 'b.json': '{"id":3000000000,"p":"c","o":{"y":[{"z":true}]}}' });
      await it.load();
    }
    const queries = [
      'select * from t order by id',
      'select id from t where id > 11',
      "select id from t where p = 'a b'",
    ];
    const ours = await Promise.all(rigs.map((it) => Promise.all(queries.map((sql) => it.query(sql)))));
    const theirs = await deltaRs(rigs, `show([sql(text) for text in ${JSON.stringify(queries)}])`);
    expect(theirs.map((results) => results.map((rows) => withoutLineage(rows)))).toEqual(ours);
    expect(ours.map((results) => results.map(({ length }) => length))).toEqual(
      [12, 12, 10, 12].map((all) => [all, 1, 1]),
    );
    expect(actionsOf(rigs[1], 'add').map(({ baseRowId }) => baseRowId)).toEqual([0, 11]);
  });

  test('a V2 checkpoint in Parquet, made of its checkpoint and a sidecar, is read', async () => {
    const it = rig(
      { 'a.json': lines(1), 'b.json': lines(2) },
      { maxFilesPerTrigger: 1, 'delta.checkpointPolicy': 'v2' },
    );
    await it.load();
    await deltaRs(
      it,
      `DeltaTable(path).create_checkpoint()
os.chdir(path + '/_delta_log')
whole = pq.read_table('%020d.checkpoint.parquet' % 1)
os.mkdir('_sidecars')
pq.write_table(whole.filter(whole['add'].is_valid()).select(['add', 'remove']), '_sidecars/files.parquet')
sidecar = {'sidecar': {'path': 'files.parquet', 'sizeInBytes': os.path.getsize('_sidecars/files.parquet'), 'modificationTime': 1}}
rest = pa.concat_tables([whole.filter(whole['add'].is_null()), pa.Table.from_pylist([sidecar], whole.schema)])
pq.write_table(rest, '%020d.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.parquet' % 1)
for name in ['%020d.checkpoint.parquet' % 1, '%020d.json' % 0, '_last_checkpoint']: os.remove(name)`,
    );
    it.add({ 'c.json': lines(3) });
    await it.load();
    expect(await it.ids()).toEqual([1, 2, 3]);
    expect(await deltaRows(it.table, 'select cast(id as int) as id from t order by 1')).toEqual(
      [1, 2, 3].map((id) => ({ id })),
    );
  });

  test('its RESTORE is refused', async () => {
    const it = rig({ 'a.json': lines(1), 'b.json': lines(2) });
    await it.load({ maxFilesPerTrigger: 1 });
    await deltaRs(it, 't = DeltaTable(path); t.restore(0); t.create_checkpoint()');
    await expect(it.load()).rejects.toThrow('was restored');
  });
});
