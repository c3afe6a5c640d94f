import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { removeOf } from '../../src/sinks/delta/actions.js';
import { ids, json, project, QUARANTINE } from '../pipeline/project.js';
import { longshore } from '../support/cli.js';
import { killedAt } from '../support/crashes.js';
import { commitAsOther, liveFiles, optimize } from '../support/upkeep.js';

const EMAIL = 'zelda@example.org';
const WHERE = ['--where', `email = '${EMAIL}'`];
const FILES = {
  'in/a.json': json({ id: 1, email: EMAIL }, { id: 2, email: 'b@example.org' }),
  'in/b.json': json({ id: 3, email: 'c@example.org' }),
  'in/c.json': json({ id: -4, email: EMAIL }),
};
const forget = async (it, status, ...flags) => (await it.ask('forget', status, ...flags, '--json')).json[0];

/** The files outside the source whose name or bytes hold the text. */
function holding(it, text) {
  return readdirSync(it.root, { recursive: true, withFileTypes: true }).flatMap((entry) => {
    const path = join(entry.parentPath, entry.name).slice(it.root.length + 1);
    const bytes = entry.isFile() ? readFileSync(it.at(path)) : Buffer.alloc(0);
    return !path.startsWith('in/') && (path.endsWith('.gz') ? gunzipSync(bytes) : bytes).includes(text) ? path : [];
  });
}

describe.each([
  ['with no steps', {}, ['table']],
  [
    'with a quarantine and a second table',
    {
      expectations: { positive: { condition: 'id > 0', onViolation: 'quarantine' } },
      sinks: { a: { path: 'table' }, b: { path: 'copy' } },
    },
    ['table', 'copy', QUARANTINE],
  ],
])('%s', (_, stream, tables) => {
  const left = async (it) => {
    const found = [];
    for (const table of tables) found.push(String(await it.ids(table)));
    return found.join(' ');
  };
  const [all, others] = tables.length > 1 ? ['1,2,3 1,2,3 -4', '2,3 2,3 '] : ['-4,1,2,3', '2,3'];

  test('forgotten rows leave every table, and no replay brings them back', async () => {
    const it = project(FILES, stream);
    await it.run();
    expect((await forget(it, 0, ...WHERE, '--dry-run')).sourceFiles).toEqual([it.at('in/a.json'), it.at('in/c.json')]);
    expect(await left(it)).toBe(all);
    await forget(it, 0, ...WHERE);
    expect(await left(it)).toBe(others);
    expect(await it.explain('a.json')).toMatchObject({ forgottenRows: 1 });
    await it.ask('audit');

    it.wipeCache();
    it.write({ 'in/a.json': json({ id: 2, email: 'b@example.org' }, { id: 1, email: EMAIL, note: 'corrected' }) });
    expect((await it.ask('replay', 0, '--all')).stdout).toContain('2 rows replaced 2 earlier rows.');
    await it.ask('replay', 0, '--all', '--restore');
    expect(await left(it)).toBe(others);
    await it.ask('audit');
  });

  test('after a purge the values are in no file of the tables, the checkpoint or the cache', async () => {
    const it = project(FILES, { ...stream, options: { maxFilesPerTrigger: 1 } });
    // A crash leaves parts that no receipt names.
    await longshore(['run', it.config, '--once'], killedAt('before create receipts/0+1'));
    await it.run();
    await optimize(it.at('table'));
    await forget(it, 0, ...WHERE);
    expect(holding(it, 'zelda')).not.toEqual([]);
    const { stdout } = await it.ask('forget', 0, ...WHERE, '--purge');
    expect(stdout).toMatch(/Time travel.*still in 2 source files/s);
    expect(holding(it, 'zelda')).toEqual([]);
    it.write({ 'in/d.json': json({ id: 5, email: EMAIL }) });
    await it.run();
    await it.ask('replay', 0, '--all');
    expect(await it.ids()).toEqual([2, 3, 5]);
    await it.ask('audit');
  });

  test('a file in which the forgotten rows cannot be known again fails, and keeps its rows', async () => {
    const it = project({ 'in/a.json': json({ id: 1, day: '31.01.2026' }, { id: 2, day: '01.02.2026' }) }, stream);
    await it.run();
    await forget(it, 0, '--where', "day = '31.01.2026'");
    it.configure({ options: { dateFormat: 'dd.MM.yyyy' } });
    await it.ask('alter', 0, '--column', 'day DATE');
    expect((await it.ask('replay', 3, '--all')).stdout).toContain('can no longer be told from its others');
    expect(await it.ids()).toEqual([2]);
  });
});

test('a file that is taken back stays out until it is restored or has other content', async () => {
  const it = project({ 'in/a.json': ids(1, 2), 'in/b.json': ids(3) });
  await it.run();
  await forget(it, 0, '--path', 'a.json');
  it.touch('in/a.json');
  await it.ask('replay', 0, '--all');
  expect(await it.ids()).toEqual([3]);
  await it.ask('replay', 0, '--path', 'a.json', '--restore');
  expect(await it.ids()).toEqual([1, 2, 3]);
  await forget(it, 0, '--path', it.at('in/a.json'));
  it.write({ 'in/a.json': ids(7, 8) });
  await it.ask('replay', 0, '--path', 'a.json');
  expect(await it.ids()).toEqual([3, 7, 8]);
  await it.ask('audit');
});

test('it says which sinks cannot forget, and what it has passed by', async () => {
  const sinks = {
    a: { path: 'table' },
    b: { path: 'plain', format: 'json' },
    c: { path: 'masked', transform: 'select id from batch' },
  };
  const it = project(
    { 'in/a.json': json({ id: 1, email: EMAIL }, { id: 2, Email: EMAIL }) },
    { sinks, options: { schemaHints: 'email STRING' } },
  );
  await it.run();
  const { tables, cannot } = await forget(it, 3, ...WHERE);
  expect(tables).toMatchObject([
    { rows: 1, remarks: [expect.stringContaining('1 other row(s) have that text in _rescued_data')] },
  ]);
  expect(cannot.map(({ table }) => table)).toEqual([`${it.at('plain')}/`, `${it.at('masked')}/`]);
  expect((await it.ask('forget', 2, '--where', 'mail = 1')).stderr).toContain('"mail" not found');
  expect((await it.ask('forget', 2, '--where', `id in (from read_csv('${it.at('in/a.json')}'))`)).stderr).toContain(
    'Permission',
  );
});

test('a condition on a partition, a field or the time of loading holds through a replay', async () => {
  const rows = [1, 2, 3, 4].map((id) => ({ id, day: `d${id}`, user: { mail: `m${id}` } }));
  const it = project({ 'in/a.json': json(...rows) }, { sink: { path: 'table', partitionBy: 'day' } });
  await it.run();
  for (const where of ["day = 'd1'", `"user".mail = 'm2'`, 'id = 3 and _loaded_at < now()'])
    await forget(it, 0, '--where', where, '--purge');
  expect(readdirSync(it.at('table')).sort()).toEqual(['_delta_log', 'day=d4']);
  await it.ask('replay', 0, '--all');
  expect(await it.ids()).toEqual([4]);
});

describe.each([
  ['with no steps', {}],
  ['after SQL', { transform: 'select * from batch' }],
])('rows that another engine deleted, %s,', (_, stream) => {
  test('come back only when told to, and audit can accept that they are gone', async () => {
    const it = project({ 'in/a.json': ids(1, 2) }, stream);
    await it.run();
    const [first] = await liveFiles(it.at('table'));
    it.write({ 'in/b.json': ids(3) });
    await it.run();
    await commitAsOther(it.at('table'), 'DELETE', () => [{ remove: removeOf(first, Date.now(), true) }]);
    expect((await it.ask('audit', 1)).stdout).toContain('audit --accept');
    await it.ask('audit', 0, '--accept');
    await it.ask('audit');
    expect((await it.ask('replay', 1, '--all')).stderr).toContain('add --restore');
    expect(await it.ids()).toEqual([3]);
    expect((await it.ask('replay', 0, '--all', '--restore')).stdout).toContain('3 rows replaced 1 earlier row.');
    await it.ask('replay', 0, '--all');
    expect(await it.ids()).toEqual([1, 2, 3]);
  });
});
