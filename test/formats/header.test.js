import { describe, expect, test } from 'vitest';
import { decode } from '../support/decode.js';
import { rig } from '../support/engine.js';
import { xlsx } from '../support/xlsx.js';

// In these tables, ` / ` is a line break.
const csv = (text) => `${text.replaceAll(' / ', '\n')}\n`;
const sheet = (text) =>
  xlsx(
    text.split(' / ').map((row) => row.split(',').map((cell) => (/^\d+$/.test(cell) ? Number(cell) : cell || null))),
  );
const table = (rows) =>
  rows
    .map((row) =>
      Object.values(row)
        .map((cell) => cell ?? '')
        .join(),
    )
    .sort();
function asText({ schema, rows }) {
  const names = schema.split(', ').map((it) => it.split(' ')[0].replaceAll('`', ''));
  return [names.join(), ...table(rows.map((row) => names.map((name) => row[name])))].join(' / ');
}

describe.each([
  ['csv', csv, (header) => ({ header })],
  ['xlsx', sheet, (header) => ({ headerRows: Number(header) })],
])('a first %s file', (extension, write, given) => {
  const read = (text, options) => decode(`a.${extension}`, write(text), options);

  test.each([
    'region,2025,2026 / north,1,2',
    '2025,2026 / 1,2',
    'region,2025 / north,1',
    'region,2026-01-01,2026-01-02 / north,1,2',
    'id,1,2 / 7,8,9',
    'name / Ada',
    'name,port / Ada,Oslo',
    '[id],#no / 1,2',
  ])('%s loads', async (text) => expect(asText(await read(text))).toBe(text));

  test.each(['name,port', 'region,2025,2026'])('%s holds no rows', async (text) => {
    expect((await read(text)).tally.rows).toBe(0);
  });

  test.each([
    '1,Ada / 2,Ben',
    '1,Ada',
    '1,Ada,unknown / 2,Ben,5',
    'Ada,1990 / Ben,1985',
    'Ada,2026-01-05 / Ben,2026-01-06',
    'Ada,ada@example.com / Ben,ben@example.com',
    'Ada,n/a,5 / Ben,3,6',
  ])('%s fails, unless it is said to have a header or none', async (text) => {
    await expect(read(text)).rejects.toThrow('looks like data');
    const count = text.split(' / ').length;
    expect((await read(text, given(true))).tally.rows).toBe(count - 1);
    expect((await read(text, given(false))).tally.rows).toBe(count);
  });

  test('a schema that renames every column needs enforceSchema', async () => {
    const [text, schema] = ['name,qty / Ada,1', 'who STRING, n BIGINT'];
    await expect(read(text, { schema, ...given(true) })).rejects.toThrow('enforceSchema=true');
    await expect(read(text, { schema })).rejects.toThrow('enforceSchema=true');
    expect(asText(await read(text, { schema, ...given(true), enforceSchema: true }))).toBe('who,n / Ada,1');
    for (const same of ['Ada,1', 'N,WHO / 1,Ada', 'Report / who,n / Ada,1']) {
      expect(asText(await read(same, { schema }))).toBe('who,n / Ada,1');
    }
  });

  test('names that differ within one header stay apart', async () => {
    expect(asText(await read('a b,ab,x_1_2,x_12 / 1,2,3,4'))).toBe('a_b,ab,x_1_2,x_12 / 1,2,3,4');
  });
});

test('the header of a tab file is no title, though its rows hold commas', async () => {
  const { rows } = await decode('a.csv', csv('name\tport\tnote / Marsh, Ada\tOslo / Okoro, Ben\tLima'));
  expect(rows.map(({ name, port }) => `${name}|${port}`)).toEqual(['Marsh, Ada|Oslo', 'Okoro, Ben|Lima']);
});

const CLOUDFRONT = '#Version: 1.0\n#Fields: date x-edge-location\n2026-01-05\tOSL50\n';

test.each([
  ['a workbook', sheet('name,port / Ben,Lima'), 'It is a workbook'],
  ['an error page', '<!DOCTYPE html>\n<html><body>Forbidden, sorry</body></html>', 'HTML or XML'],
  ['a bare error page', '<html>\r\n<head><title>502</title></head>', 'HTML or XML'],
  ["a store's error", '<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', 'HTML or XML'],
  ['JSON', '{"entries":[{"url":"a"},{"url":"b"}],"count":2}', 'It is JSON'],
  ['indented JSON', '[\n  {\n    "url": "a"\n  }\n]', 'It is JSON'],
  ['a CloudFront log', CLOUDFRONT, 'format=log'],
])('%s is not read as CSV', async (_, content, cause) => {
  for (const options of [{}, { format: 'csv', schema: 'name STRING' }]) {
    await expect(decode('a.csv', content, options)).rejects.toThrow(cause);
  }
});

test('what only starts like another format is CSV', async () => {
  expect(table((await decode('a.csv', CLOUDFRONT, { comment: '#', schema: 'day DATE, edge STRING' })).rows)).toEqual([
    '2026-01-05,OSL50',
  ]);
  expect((await decode('a.csv', csv('<TITLE>,<DATE> / A,B'))).rows).toEqual([{ '<TITLE>': 'A', '<DATE>': 'B' }]);
  expect((await decode('a.csv', '{"a":1}\t5\n', { header: false })).rows).toEqual([{ _c0: '{"a":1}', _c1: '5' }]);
});

/** Loads `later` after a clean file, and gives the table and the reasons of the files that failed. */
async function after(clean, later, when, options = {}) {
  const it = rig({}, options);
  it.add(clean, new Date(Date.now() - 60_000));
  if (when === 'a later batch') await it.load();
  it.add(later, new Date(Date.now() - 30_000));
  const run = await it.load(when === 'another task' ? { maxPartitionBytes: 1 } : {});
  const rows = await it.query();
  expect(rows.filter((row) => row._rescued_data)).toEqual([]);
  const columns = Object.keys(rows[0]).filter((name) => name !== '_rescued_data');
  return {
    table: [columns.join(), ...table(rows.map((row) => columns.map((name) => row[name])))].join(' / '),
    failed: run.of('fileRejected').map(({ reason }) => reason),
  };
}

describe.each(['a later batch', 'the same batch', 'another task'])('after a clean file, in %s', (when) => {
  const CLEAN = 'name,HomePort / Ada,Oslo';
  const clean = { 'a.csv': csv(CLEAN) };

  test('headers in any spelling, and under a title, fill the same columns', async () => {
    const later = {
      'b.csv': csv('NAME,Home Port / Ben,Lima'),
      'c.csv': csv('home_port,na\u200Bme / Accra,Cy'),
      'd.csv': csv('Report,January / name,HomePort / Di,Riga'),
      'e.csv': csv('Report,January / name,HomePort / Ed,Cork'),
      'f.xlsx': sheet('Report,January / Name,home-port / Flo,Nice'),
      'g.csv': csv('name,HomePort'),
      'h.json': '{"name":"Gus"}',
    };
    expect(await after(clean, later, when)).toEqual({
      table: `${CLEAN} / Ben,Lima / Cy,Accra / Di,Riga / Ed,Cork / Flo,Nice / Gus,`,
      failed: [],
    });
  });

  test('files with no header, and strays, fail and add no column', async () => {
    const later = {
      'b.csv': csv('Ben,Lima / Cy,Accra'),
      'c.csv': csv('Di,Riga'),
      'd.xlsx': sheet('Ed,Cork / Flo,Nice'),
      'e.csv': 'Access Denied',
      'region=eu/f.csv': csv('Gus,Bonn / Hal,Kiel'),
      'manifest.json': '{"name":"export","files":["a.csv"],"count":1}',
      'summary.json': '{"files":[{"name":"a.csv"}]}',
    };
    const { table, failed } = await after(clean, later, when);
    expect(table).toBe(CLEAN);
    expect(failed.map((it) => /no header|manifest/.exec(it)?.[0]).sort()).toEqual([
      ...Array(2).fill('manifest'),
      ...Array(5).fill('no header'),
    ]);
  });

  test('new columns are added, once each', async () => {
    const later = {
      'b.csv': csv('name,ShipName,flag / Ben,Ark,PE'),
      'c.csv': csv('name,Ship Name / Cy,Bee'),
      'd.csv': csv('qty / 5'),
      'region=eu/e.csv': csv('name / Di'),
    };
    const { table, failed } = await after(clean, later, when);
    const [columns, ...rows] = table.split(' / ').map((row) => row.split(',').filter(Boolean).sort().join());
    expect([columns, rows.sort(), failed]).toEqual([
      'HomePort,ShipName,flag,name,qty,region',
      ['5', 'Ada,Oslo', 'Ark,Ben,PE', 'Bee,Cy', 'Di,eu'],
      [],
    ]);
  });
});

test('the usual header wins a first batch, even if a stray comes first', async () => {
  const clean = { 'b.csv': csv('name,port / Ada,Oslo'), 'c.csv': csv('name,port / Di,Riga') };
  expect(await after({ 'a.csv': csv('Ben,Lima / Cy,Accra') }, clean, 'the same batch')).toEqual({
    table: 'name,port / Ada,Oslo / Di,Riga',
    failed: [expect.stringContaining('no header')],
  });
});

test('a hint admits a file whose columns are all new', async () => {
  const it = rig({ 'a.csv': csv('name / Ada') });
  await it.load();
  it.add({ 'b.csv': csv('ship,flag / Ark,PE') });
  await it.load({ schemaHints: 'ship STRING' });
  expect(table(await it.query('select name, ship, flag from t'))).toEqual([',Ark,PE', 'Ada,,']);
});

test('rows of data above a header are not taken for a title', async () => {
  const later = { 'b.csv': csv('Ben,2 / name,qty / Cy,3') };
  expect(await after({ 'a.csv': csv('name,qty / Ada,1') }, later, 'a later batch')).toEqual({
    table: 'name,qty / Ada,1',
    failed: [expect.stringContaining('skipRows=1')],
  });
});
