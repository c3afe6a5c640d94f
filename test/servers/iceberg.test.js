import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ids, json, project } from '../pipeline/project.js';
import { sorted } from '../support/cli.js';
import { clickHouse } from '../support/clickhouse.js';
import { filesUnder } from '../support/folder.js';
import { usePyIceberg } from '../support/pyiceberg.js';

const python = usePyIceberg();
const ICEBERG = { path: 'table', format: 'iceberg' };
const open = (files, sink = {}, options = {}) => project(files, { sink: { ...ICEBERG, ...sink }, options });

/** As pyiceberg reads them. */
async function rowsOf(it, columns, filter = 'true') {
  const rows = await python('result = rows(where, columns, wanted)', {
    where: it.at('table'),
    columns,
    wanted: filter,
  });
  return sorted(rows.map((row) => columns.map((name) => row[name])));
}
const byClickHouse = async (it, columns, filter = 'true') =>
  sorted(await clickHouse(`select ${columns} from icebergLocal('${it.at('table')}') where ${filter}`, it.root));

/** By column: its type, and a value for each row. */
const VALUES = {
  i: ['INT', -(2 ** 31), -1, 0, 2 ** 31 - 1],
  l: ['BIGINT', '-9223372036854775807n', -1, '9007199254740993n', '9223372036854775807n'],
  d: ['DECIMAL(9,2)', '-9999999.99', '-1.28', '1.28', '9999999.99'],
  wide: ['DECIMAL(38,10)', `-${'9'.repeat(28)}.5`, '-0.0000000001', '0', `${'9'.repeat(28)}.5`],
  f: ['FLOAT', -1.5, 0, 0.1, 3e38],
  x: ['DOUBLE', -1e300, 0, 0.1, 1e300],
  s: ['STRING', '', `${'é'.repeat(40)}z`, '\uffff', '😀'.repeat(20)],
  day: ['DATE', '1900-01-01', '1969-12-31', '1970-01-01', '2999-12-31'],
  ts: [
    'TIMESTAMP',
    '1900-01-01T00:00:00Z',
    '1969-12-31T23:59:59.999999Z',
    '2024-02-29T12:00:00.000001Z',
    '2250-01-01T00:00:00Z',
  ],
  local: [
    'TIMESTAMP_NTZ',
    '1900-01-01T00:00:00',
    '1969-12-31T23:59:59.999999',
    '2024-02-29T12:00:00.000001',
    '2250-01-01T00:00:00',
  ],
  flag: ['BOOLEAN', true, false, true, false],
};
const SCHEMA = `n INT, ${Object.entries(VALUES).map(([name, [type]]) => `${name} ${type}`)}, o STRUCT<k: BIGINT>`;
const ROWS = [
  ...[0, 1, 2, 3].map((n) => ({
    n,
    o: { k: n },
    ...Object.fromEntries(Object.entries(VALUES).map(([name, all]) => [name, all[n + 1]])),
  })),
  { n: 4 },
];
const FILES = Object.fromEntries(
  [[0], [1, 2], [3, 4]].map((some, at) => [
    `in/${at}.json`,
    json(...some.map((n) => ROWS[n])).replace(/"(-?\d+)n"/g, '$1'),
  ]),
);

/** Asks for each value of each column by a filter, and says where the rows differ from those of a full scan. */
const FILTERED = `
  from pyiceberg.expressions import EqualTo, GreaterThanOrEqual, IsNull, LessThanOrEqual
  from pyiceberg.types import DecimalType
  t = table(where)
  everything = t.scan().to_arrow().flatten().to_pylist()
  result = {"wrong": [], "pruned": 0}
  for name in names:
      for value in {row[name] for row in everything}:
          tests = [(IsNull(name), lambda it: it is None)] if value is None else [
              (kind(name, value), lambda it, holds=holds: it is not None and holds(it))
              for kind, holds in [(EqualTo, lambda it: it == value), (LessThanOrEqual, lambda it: it <= value), (GreaterThanOrEqual, lambda it: it >= value)]
          ]
          for expression, holds in tests:
              paths = [task.file.file_path for task in t.scan(row_filter=expression).plan_files()]
              found = {n for path in paths for n in pq.read_table(path, columns=["n"])["n"].to_pylist()}
              if {row["n"] for row in everything if holds(row[name])} - found:
                  result["wrong"].append(str(expression))
              result["pruned"] += len(found) < len(everything)
`;

test('every type is read alike by pyiceberg and ClickHouse, and no filter loses a row to the bounds', async () => {
  const it = project(FILES, { sink: ICEBERG, schema: SCHEMA, options: { maxFilesPerTrigger: 1 } });
  await it.run();
  const names = [...Object.keys(VALUES), 'o.k'];
  const { wrong, pruned } = await python(FILTERED, { where: it.at('table'), names });
  expect([wrong, pruned > 100, await it.rows('_rescued_data')]).toEqual([[], true, Array(5).fill(null)]);
  expect(await rowsOf(it, ['n', 'd', 's', 'ts', 'local', 'o'], "ts = '1969-12-31T23:59:59.999999+00:00'")).toEqual([
    [1, '-1.28', VALUES.s[2], '1969-12-31 23:59:59.999999+00:00', '1969-12-31 23:59:59.999999', { k: 1 }],
  ]);
  expect(await byClickHouse(it, 'n, toString(l), toString(d), s, flag', 'l > 0')).toEqual([
    [2, '9007199254740993', '1.28', '\uffff', true],
    [3, '9223372036854775807', '9999999.99', VALUES.s[4], false],
  ]);
  const exact = `
    metrics = table(where).inspect.files()["readable_metrics"].to_pylist()
    result = sorted(str(it["ts"]["upper_bound"]) for it in metrics)`;
  expect(await python(exact, { where: it.at('table') })).toContain('2024-02-29 12:00:00.000001+00:00');
});

test.each([
  'year(ts), month(day), hour(local), bucket(7, l), truncate(2, s)',
  'days(ts), day(day), year(local), bucket(s, 5), truncate(10, i), truncate(50, d)',
  'bucket(3, i), bucket(9, wide), bucket(4, ts), bucket(2, day), truncate(1000, l), bucket(3, o.k)',
  // pyiceberg reads a partition value of the type DOUBLE as a FLOAT, also in its own tables.
  'i, l, d, wide, f, s, day, ts, local, flag, o.k',
])('partitionBy=%s gives each row the partition that pyiceberg would', async (partitionBy) => {
  // pyiceberg's integers do not wrap around.
  const files = { ...FILES, 'in/0.json': json({ ...ROWS[0], i: -15, l: -1001 }) };
  const it = project(files, { sink: { ...ICEBERG, partitionBy }, schema: SCHEMA });
  await it.run();
  const compared = `
    from pyiceberg.partitioning import _to_partition_representation
    t = table(where)
    result = []
    for task in t.scan().plan_files():
        for row in pq.read_table(task.file.file_path).flatten().to_pylist():
            for at, field in enumerate(t.spec().fields):
                kind = t.schema().find_type(field.source_id)
                value = row[t.schema().find_column_name(field.source_id)]
                wanted = field.transform.transform(kind)(_to_partition_representation(kind, value))
                result.append(wanted == task.file.partition[at] or f"{field.name}: {wanted!r} {task.file.partition[at]!r}")`;
  const results = await python(compared, { where: it.at('table') });
  expect([results.length >= 5 * 5, results.filter((one) => one !== true)]).toEqual([true, []]);
  expect(
    (await python(FILTERED, { where: it.at('table'), names: ['i', 'l', 'd', 's', 'day', 'ts', 'local'] })).wrong,
  ).toEqual([]);
});

test('columns are added at any depth and promoted, and what Iceberg cannot widen is rescued', async () => {
  const options = {
    schemaEvolutionMode: 'addNewColumnsWithTypeWidening',
    schemaHints: 'n INT, k INT, m MAP<STRING, STRUCT<a: BIGINT>>',
  };
  const it = open(
    { 'in/1.json': json({ n: 1, k: 1, 'a b': 'x', s: { l: [{ p: 1 }] }, m: { u: { a: 1 } } }) },
    {},
    options,
  );
  await it.run();
  it.write({
    'in/2.json': json({ n: 2 ** 40, k: 1.5, 'a b': 'y', s: { l: [{ p: 2, q: [[3]] }], r: true }, m: { v: { a: 2 } } }),
  });
  await it.run();
  expect(await rowsOf(it, ['n', 'k', 'a_b', 's', 'm'])).toEqual([
    [1, 1, 'x', { l: [{ p: 1, q: null }], r: null }, [['u', { a: 1 }]]],
    [2 ** 40, null, 'y', { l: [{ p: 2, q: [[3]] }], r: true }, [['v', { a: 2 }]]],
  ]);
  expect([await rowsOf(it, ['n'], 'n = 1'), await it.rows("_rescued_data->>'k'")]).toEqual([[[1]], ['1.5', null]]);
});

test('both read a table that was compacted, replayed, altered, and has had its snapshots expired', async () => {
  const upkeep = {
    partitionBy: 'bucket(2, id)',
    compactMinFiles: 3,
    properties: { 'history.expire.min-snapshots-to-keep': 2, 'commit.manifest.min-count-to-merge': 3 },
  };
  const row = (id, v = `${id}.5`) => json({ id, v, old: `o${id}`, gone: 1 });
  const it = open(Object.fromEntries([1, 2, 3, 4, 5, 6, 7].map((id) => [`in/${id}.json`, row(id)])), upkeep, {
    maxFilesPerTrigger: 1,
  });
  await it.run();
  it.write({ 'in/2.json': row(2, 'n/a') });
  await it.ask('replay', 0, '--path', '2.json');
  await it.run();
  await it.ask('alter', 0, '--column', 'v DECIMAL(4,1)', '--rename', 'old=new', '--drop', 'gone');
  await it.ask('forget', 0, '--where', 'id = 4', '--purge');
  it.write({ 'in/8.json': row(8) });
  await it.run();
  const expected = [1, 2, 3, 5, 6, 7, 8].map((id) => [id, id === 2 ? null : `${id}.5`, `o${id}`]);
  expect(await rowsOf(it, ['id', 'v', 'new'])).toEqual(expected);
  expect(await rowsOf(it, ['id'], "v > 6 and new <> 'o7'")).toEqual([[6], [8]]);
  expect(await byClickHouse(it, 'id::Int32, toString(v), new')).toEqual(expected);
  expect(await byClickHouse(it, 'count()::Int32')).toEqual([[7]]);
  await it.ask('audit');
});

test('both read a history, after late changes and a delete', async () => {
  const sink = {
    mode: 'upsert',
    keys: 'id',
    sequenceBy: 'seq',
    deleteWhen: 'gone',
    history: true,
    partitionBy: 'truncate(1, v)',
  };
  const change = (id, seq, v, gone = false) => json({ id, seq, v, gone });
  const it = open(
    {
      'in/1.json': change(1, 1, 'a') + change(2, 1, 'b'),
      'in/2.json': change(1, 5, 'c') + change(2, 2, null, true),
      'in/3.json': change(1, 3, 'd'),
    },
    sink,
    { maxFilesPerTrigger: 1 },
  );
  await it.run();
  const expected = [
    [1, 'a', 1, 3],
    [1, 'c', 5, null],
    [1, 'd', 3, 5],
    [2, 'b', 1, 2],
  ];
  expect(await rowsOf(it, ['id', 'v', '__START_AT', '__END_AT'])).toEqual(expected);
  expect(await byClickHouse(it, 'id::Int32, v, __START_AT::Int32, __END_AT::Nullable(Int32)', "v >= 'c'")).toEqual(
    expected.slice(1, 3),
  );
});

/** Lets pyiceberg change the table `t` in a folder, through a catalog of its own whose last metadata file then becomes the next version. */
async function asOther(it, code, values = {}) {
  const [table, home] = [it.at('table'), it.at(`catalog-${filesUnder(it.at('table')).length}`)];
  const versions = filesUnder(table).flatMap((key) => Number(/^metadata\/v(\d+)\./.exec(key)?.[1]) || []);
  const version = Math.max(0, ...versions);
  mkdirSync(home);
  const file = await python(
    `
c = load_catalog("own", type="sql", uri=f"sqlite:///{home}/db")
c.create_namespace("n")
t = c.register_table("n.t", f"{where}/metadata/v{version}.metadata.json") if version else None
${code.replace(/\n {4}/g, '\n')}
result = c.load_table("n.t").metadata_location.removeprefix("file://")`,
    { home, where: table, version, ...values },
  );
  writeFileSync(`${table}/metadata/v${version + 1}.metadata.json`, readFileSync(file));
  writeFileSync(`${table}/metadata/version-hint.text`, String(version + 1));
  for (const key of filesUnder(table).filter((name) => /^metadata\/\d/.test(name) && name.endsWith('.json')))
    renameSync(`${table}/${key}`, `${home}/${key.slice(9)}`);
}

test("another engine's table is loaded and rewritten by its field ids, whatever has become of the names", async () => {
  const it = open(
    { 'in/1.json': json({ id: 3, b: 'b3', a: 'a3', region: 'x', tags: ['t'] }), 'in/2.json': json({ b: 'no id' }) },
    { upkeep: true },
  );
  await asOther(
    it,
    `
    schema = pa.schema([pa.field("id", pa.int32(), False), ("a", pa.string()), ("c", pa.string()), ("region", pa.string()), ("tags", pa.list_(pa.string()))])
    t = c.create_table("n.t", schema, location=f"file://{where}")
    t.append(pa.Table.from_pylist([dict(id=1, a="was a", c="dropped", region="x", tags=["u"])], schema))
    pq.write_table(pa.Table.from_pylist([dict(id=2, a="no ids", c="dropped", region="x", tags=["v"])], schema), f"{where}/plain.parquet")
    t.add_files([f"file://{where}/plain.parquet"])
    with t.update_schema() as change:
        change.rename_column("a", "b").delete_column("c").update_column("id", __import__("pyiceberg.types").types.LongType())
    with t.update_schema() as change:
        change.add_column("c", __import__("pyiceberg.types").types.StringType())
    with t.update_spec() as change:
        change.add_identity("region")`,
  );
  expect((await it.run(3)).text).toContain('id is NOT NULL');
  const expected = [
    [1, 'was a', null, null, ['u']],
    // Without ids, the table's name mapping decides, and pyiceberg gave the name to the new column.
    [2, 'no ids', 'dropped', null, ['v']],
    [3, 'b3', null, 'a3', ['t']],
  ];
  expect([await it.rows('id, b, c, a, tags'), await rowsOf(it, ['id', 'b', 'c', 'a', 'tags'])]).toEqual([
    expected,
    expected,
  ]);
  expect((await it.ask('optimize')).text).toContain('Compacted 2 files into 1');
  expect(await rowsOf(it, ['id', 'b', 'c', 'a', 'tags'], "region = 'x'")).toEqual(expected);
});

/** Adds a delete file as a merge-on-read engine would. pyiceberg has no call for it. */
const DELETING = `
    from pyiceberg.manifest import DataFile, DataFileContent, FileFormat, ManifestContent, ManifestEntry, ManifestEntryStatus, ManifestWriterV2
    from pyiceberg.table.snapshots import Operation
    from pyiceberg.table.update.snapshot import _FastAppendFiles
    from pyiceberg.typedef import Record
    import os
    def field(name, kind, id):
        return pa.field(name, kind, False, {"PARQUET:field_id": str(id)})
    path = f"{where}/data/00000-0-{kind}-deletes.parquet"
    if kind == 1:
        [task] = t.scan(row_filter="id = 2").plan_files()
        deleted = pa.table([[task.file.file_path], [1]], pa.schema([field("file_path", pa.string(), 2147483546), field("pos", pa.int64(), 2147483545)]))
    else:
        deleted = pa.table([[2]], pa.schema([field("id", pa.int64(), 1)]))
    pq.write_table(deleted, path)
    class Writer(ManifestWriterV2):
        content = lambda self: ManifestContent.DELETES
        _meta = property(lambda self: {**ManifestWriterV2._meta.fget(self), "content": "deletes"})
    class Deleting(_FastAppendFiles):
        def _manifests(self):
            with Writer(t.spec(), t.schema(), self.new_manifest_output(), self.snapshot_id, "deflate") as writer:
                writer.add(ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, snapshot_id=self.snapshot_id, data_file=DataFile.from_args(
                    content=DataFileContent(kind), file_path=path, file_format=FileFormat.PARQUET, partition=Record(), record_count=1,
                    file_size_in_bytes=os.path.getsize(path), equality_ids=[1] if kind == 2 else None)))
            return [writer.to_manifest_file(), *self._existing_manifests()]
    with t.transaction() as transaction:
        Deleting(Operation.DELETE, transaction, t.io).commit()`;

test('rows that a position delete hides stay deleted through every rewrite, and its file goes with the last of them', async () => {
  const it = open({ 'in/1.json': ids(1, 2, 3, 4) });
  await it.run();
  await asOther(it, DELETING, { kind: 1 });
  it.write({ 'in/2.json': ids(5) });
  await it.run();
  await it.ask('optimize');
  expect([await rowsOf(it, ['id']), await it.ids()]).toEqual([
    [[1], [3], [4], [5]],
    [1, 3, 4, 5],
  ]);
  expect((await it.ask('audit', 1)).text).toContain('removed at least 1 row(s)');
  await it.ask('audit', 0, '--accept');
  await it.ask('forget', 0, '--where', 'id = 3', '--purge');
  expect([await rowsOf(it, ['id']), await byClickHouse(it, 'id::Int32')]).toEqual(Array(2).fill([[1], [4], [5]]));
  expect(filesUnder(it.at('table')).filter((key) => key.includes('deletes'))).toEqual([]);
  await it.ask('audit');
});

test('files under an equality delete are never rewritten, though rows are added beside them', async () => {
  const it = open({ 'in/1.json': ids(1, 2, 3) });
  await it.run();
  await asOther(it, DELETING, { kind: 2 });
  it.write({ 'in/2.json': ids(2), 'in/3.json': ids(4) });
  it.configure({ options: { maxFilesPerTrigger: 1 } });
  await it.run();
  expect((await it.ask('optimize')).text).toContain('Compacted 2 files into 1');
  for (const [name, ...flags] of [
    ['forget', '--where', 'id = 1'],
    ['alter', '--column', 'id STRING'],
  ])
    expect((await it.ask(name, 1, ...flags)).text).toContain('Equality deletes apply to it');
  expect(await byClickHouse(it, 'id::Int32')).toEqual([[1], [2], [3], [4]]);
  it.configure({ sink: { ...ICEBERG, mode: 'overwrite' } });
  it.write({ 'in/4.json': ids(2) });
  await it.run();
  expect(await rowsOf(it, ['id'])).toEqual([[2]]);
});
