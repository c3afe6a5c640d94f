import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { DEFAULT_CHECKPOINT } from '../support/checkpoints.js';
import { optionFlags } from '../support/cli.js';
import { configFile, daemon } from '../support/daemon.js';
import { longshore, workspace } from '../support/in-process.js';
import { rewriteAsFormat2 } from '../support/old-receipts.js';
import { scratch } from '../support/scratch.js';
import { workbookParts } from '../support/xlsx.js';
import { zip } from '../support/zip.js';

const DELETE = { cleanSource: 'DELETE', 'cleanSource.retentionDuration': '0 seconds' };
const TABLE = [
  ['id', 'qty', 'price'],
  [1, 2, 3],
];
const book = (sheets) => zip(workbookParts(sheets, { hidden: ['Returns'] }));
const left = ({ source }) =>
  readdirSync(source, { recursive: true })
    .filter((name) => /\w\.\w/.test(name))
    .sort();
const freshCache = () => ({ env: { LONGSHORE_CACHE_DIR: scratch() } });
const cleanAfresh = (it) => longshore(['load', it.source, it.table, ...optionFlags(DELETE)], freshCache());
async function reasons(...target) {
  const { json } = await longshore(['files', '--json', ...target]);
  return Object.fromEntries(json.map(({ path, reason }) => [path, reason]));
}

test('a file with content that no option left out is kept, and says why', async () => {
  const row = '{"id":1}\n';
  const it = workspace({
    'sheets.xlsx': book({ First: TABLE, Blank: [], Returns: TABLE }),
    'title.xlsx': book({ First: [['Sales in May'], ...TABLE] }),
    'formula.xlsx': book({ First: [...TABLE, [2, 2, { xml: '<f>A1+1</f>' }]] }),
    'title.csv': 'Sales in May\nid,qty,price\n1,2,3\n4,5,6\n',
    'comment.xlsx': zip({ ...workbookParts({ First: TABLE }), 'xl/comments1.xml': '<comments/>' }),
    'member.zip': zip({ 'a.json': row, 'contract.pdf': 'x' }),
    'hidden.zip': zip({ 'a.json': row, '_more.json': row }),
    'inner.zip': zip({ 'in.xlsx': book({ First: TABLE, Returns: TABLE }) }),
    'blank.xlsx': book({ First: TABLE, Sheet2: [], Sheet3: [[]] }),
    'whole.zip': zip({ 'd/': '', 'd/a.json': row, '__MACOSX/d/._a.json': 'x', '.DS_Store': 'x', 'empty.txt': '' }),
    'plain.csv': 'id,qty,price\n1,2,3\n',
  });
  const kept = {
    'comment.xlsx': 'comments',
    'formula.xlsx': 'formulas',
    'hidden.zip': 'member _more.json',
    'inner.zip': 'sheet "Returns"',
    'member.zip': 'member contract.pdf',
    'sheets.xlsx': 'sheet "Returns"',
    'title.csv': 'title',
    'title.xlsx': 'title',
  };
  const saying = (start) =>
    Object.fromEntries(Object.entries(kept).map(([path, what]) => [path, expect.stringMatching(`${start}.*${what}`)]));
  expect((await it.load({ headerRows: 1 })).status).toBe(0);
  expect(await reasons(it.table)).toMatchObject({ ...saying(''), 'blank.xlsx': null });

  const run = await cleanAfresh(it);
  expect([run.status, left(it)]).toEqual([0, Object.keys(kept)]);
  expect(run.stderr).toContain('It keeps 7 more');
  expect(await reasons(it.table)).toMatchObject(saying('cleanSource keeps it'));
  expect((await longshore(['explain', 'member.zip', it.table])).stdout).toContain('contract.pdf was not read');
});

test("what the user's own option leaves out does not keep a file", async () => {
  const it = workspace({ 'a.xlsx': book({ First: TABLE, Returns: TABLE }), 'b.csv': 'Sales\nid,qty,price\n1,2,3\n' });
  const run = await it.load({ ...DELETE, headerRows: 1, dataAddress: 'Returns', skipRows: 1 });
  expect([run.json.rows, left(it)]).toEqual([2, []]);
});

/** Rewrites a checkpoint as format 2 had it. */
function downgrade(table) {
  rewriteAsFormat2(join(table, DEFAULT_CHECKPOINT));
  for (const name of readdirSync(table, { recursive: true }).filter((it) => /rolled\/.*gz$/.test(it))) {
    const path = join(table, name);
    const value = JSON.parse(gunzipSync(readFileSync(path)));
    if (Array.isArray(value[0])) writeFileSync(path, gzipSync(JSON.stringify(value.map((row) => row.slice(0, 15)))));
  }
}

test.each([
  ['this release', () => {}, ['a.zip', 'd.zip']],
  ['an earlier release', downgrade, ['a.zip', 'b.xlsx', 'd.zip', 'e.xlsx']],
])('from the roll-ups and the receipts of %s', async (_, rewrite, kept) => {
  const some = [zip({ 'a.json': '{"id":1}', 'a.pdf': 'x' }), book({ First: TABLE }), '{"id":1}'];
  const it = workspace({ 'a.zip': some[0], 'b.xlsx': some[1], 'c.json': some[2] });
  await it.load({ headerRows: 1, maxFilesPerTrigger: 1, 'receipts.rollUpEvery': 1 });
  it.add({ 'd.zip': some[0], 'e.xlsx': some[1], 'f.json': some[2] });
  await it.load({ headerRows: 1 });
  expect(readdirSync(it.table, { recursive: true }).join()).toContain('rolled/');
  rewrite(it.table);
  const { status, stderr } = await cleanAfresh(it);
  expect([status, left(it)], stderr).toEqual([0, kept]);
});

/** The stream `s` cleans the whole folder, and `other` reads the JSON of one folder in it. */
function twoStreams() {
  const it = workspace({ 'top.json': '{"id":0}' });
  const at = (url) => ({ url, settings: {} });
  it.add({ 'eu/old.json': '{"id":1}' });
  const otherTable = join(it.root, 'other');
  const config = configFile({
    s: { source: at(it.source), table: at(it.table), options: DELETE },
    other: { source: at(join(it.source, 'eu', '*.json')), table: at(otherTable) },
  });
  return { ...it, config, otherTable };
}

test('a file stays until every stream of the config that covers it has loaded it', async () => {
  const it = twoStreams();
  const run = await daemon(it.config);
  await expect.poll(() => left(it)).toEqual([]);
  await run.act('other/pause', {});
  it.add({ 'eu/a.json': '{"id":2}', 'eu/b.csv': 'id\n3\n', 'c.json': '{"id":4}' });
  await expect.poll(() => left(it)).toEqual(['eu/a.json']);
  await expect
    .poll(async () => (await reasons(it.table, '--name', 's'))['eu/a.json'])
    .toContain('"other" reads it too');
  await run.act('other/resume', {});
  await expect.poll(() => left(it)).toEqual([]);
  expect((await longshore(['query', '--json', it.otherTable, 'select id::int id from t order by 1'])).json).toEqual([
    { id: 1 },
    { id: 2 },
  ]);
});

test('and while such a stream cannot start', async () => {
  const it = twoStreams();
  writeFileSync(it.otherTable, 'not a folder');
  const once = () => longshore(['run', it.config, '--once']);
  expect([(await once()).status === 0, left(it)]).toEqual([false, ['eu/old.json']]);
  rmSync(it.otherTable);
  await once();
  expect([(await once()).status, left(it)]).toEqual([0, []]);
});
