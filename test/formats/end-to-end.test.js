import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { workspace } from '../support/cli.js';
import { zip } from '../support/zip.js';

const rescuedOf = ({ _rescued_data }) => _rescued_data?.replace(/,"_file_path".*/, '}') ?? null;

test('XML evolves and is rescued, at any depth', async () => {
  const order = (id, inner) => `<order id="${id}">${inner}</order>`;
  const space = workspace({
    'a.xml': `<all>${order(1, '<line><qty>1</qty></line>')}</all>`,
    'b.XML.gz': gzipSync(`<all>${order(2, '<line><qty>2</qty></line><line><qty>3</qty></line>')}</all>`),
  });
  const options = { rowTag: 'order', inferColumnTypes: true };
  expect((await space.load(options)).status).toBe(0);
  space.add({ 'c.xml': order(3, '<line sku="k"><qty>few</qty></line><paid>true</paid>') });
  expect((await space.load(options)).status).toBe(0);

  const rows = await space.query('select * from t order by _id');
  expect(rows).toMatchObject([
    { _id: 1, line: [{ qty: 1, _sku: null }], paid: null },
    { _id: 2, line: [{ qty: 2 }, { qty: 3 }], paid: null },
    { _id: 3, line: [{ qty: null, _sku: 'k' }], paid: true },
  ]);
  expect(rows.map(rescuedOf)).toEqual([null, null, '{"line":[{"qty":"few"}]}']);
});

test('a zip archive evolves and is rescued, and its members load together or not at all', async () => {
  const space = workspace({ 'a.zip': zip({ 'a.csv': 'id\n1\n', 'b.json': '{"id":2}' }) });
  expect((await space.load({ inferColumnTypes: true })).status).toBe(0);
  space.add({
    'b.zip': zip({ 'a.csv': 'id,n\nx,3\n' }),
    'c.zip': zip({ 'a.json': '{"id":4,"never":1}', 'b.json': '[{"id":5},' }),
  });
  expect((await space.load({ inferColumnTypes: true })).status).toBe(3);
  const rows = await space.query('select * from t order by id');
  expect(rows.map((row) => ({ ...row, _rescued_data: rescuedOf(row) }))).toEqual([
    { id: 1, n: null, _rescued_data: null },
    { id: 2, n: null, _rescued_data: null },
    { id: null, n: 3, _rescued_data: '{"id":"x"}' },
  ]);
});

test('text gains columns from pathPattern, and a folder that does not fit is rescued', async () => {
  const space = workspace({ '2026/12/a.log': 'one\n' });
  expect((await space.load({ format: 'text' })).status).toBe(0);
  space.add({ '2026/01/b.log': 'two\n', 'old/02/c.log': 'three\n', 'd.log': 'four\n' });
  const run = await space.load({ format: 'text', pathPattern: '{year}/{month}', schemaHints: 'year INT' });
  expect(run.stderr).toContain('do not match pathPattern');
  const rows = await space.query('select * from t order by value');
  expect(rows.map((row) => [row.value, row.year, row.month, rescuedOf(row)])).toEqual([
    ['four', null, null, null],
    ['one', null, null, null],
    ['three', null, '02', '{"year":"old"}'],
    ['two', 2026, '01', null],
  ]);
});

test('binaryFile gains a partition column, and a file past the limit fails alone', async () => {
  const space = workspace({ 'a.bin': Buffer.from([0xff, 0]) });
  expect((await space.load({ format: 'binaryFile' })).status).toBe(0);
  space.add({ 'n=x/b.bin': 'b', 'n=1/large.bin': 'x'.repeat(2000) });
  const options = { format: 'binaryFile', maxRecordSize: '1k', partitionColumns: 'n', schemaHints: 'n INT' };
  expect((await space.load(options)).status).toBe(3);
  const rows = await space.query('select path, length, hex(content) hex, n, _rescued_data from t order by path');
  expect(rows.map((row) => [row.path, row.length, row.hex, row.n, rescuedOf(row)])).toEqual([
    [`${space.source}/a.bin`, 2, 'FF00', null, null],
    [`${space.source}/n=x/b.bin`, 1, '62', null, '{"n":"x"}'],
  ]);
});

test('a notation reaches the workers, and its absence gives a warning', async () => {
  const files = { 'a.csv': 'day;price\n31.01.2026;1.234,5\n' };
  const { stderr } = await workspace(files).load({ inferColumnTypes: true });
  expect(stderr).toMatch(/Column day.*dateFormat[\s\S]*Column price.*locale/);
  const space = workspace(files);
  await space.load({ inferColumnTypes: true, locale: 'de-DE', dateFormat: 'dd.MM.yyyy' });
  expect(await space.query()).toEqual([{ day: '2026-01-31', price: 1234.5, _rescued_data: null }]);
});
