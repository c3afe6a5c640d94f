import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { longshore, optionFlags, query, sorted, workspace } from '../support/cli.js';
import { deltaQueries, deltaRows, python } from '../support/delta-rs.js';
import { lines, rig } from '../support/engine.js';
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
    });
    expect(Object.values(empty)).toEqual(Array(17).fill(null));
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
    const rows = await deltaRows(place.table);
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
  const { minValues, maxValues } = JSON.parse(it.commits().at(-1).at(-1).add.stats);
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
  expect(await deltaRows(it.table)).toEqual(await it.query());
});

describe('beside delta-rs', () => {
  const deltaRs = (it, code) =>
    python(
      '-c',
      `import sys, os, pyarrow as pa\nfrom deltalake import *\npath = sys.argv[1]\n${code}\nos._exit(0)`,
      it.table,
    );

  test('the stream goes on after its append, compaction, checkpoint and log clean-up', async () => {
    const it = rig({ 'a.json': lines(1), 'b.json': lines(2) });
    await it.load({ maxFilesPerTrigger: 1 });
    await deltaRs(
      it,
      `write_deltalake(path, pa.table({'id': ['3'], '_rescued_data': pa.array([None], pa.string())}), mode='append')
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

  test('its RESTORE is refused', async () => {
    const it = rig({ 'a.json': lines(1), 'b.json': lines(2) });
    await it.load({ maxFilesPerTrigger: 1 });
    await deltaRs(it, 't = DeltaTable(path); t.restore(0); t.create_checkpoint()');
    await expect(it.load()).rejects.toThrow('was restored');
  });
});
