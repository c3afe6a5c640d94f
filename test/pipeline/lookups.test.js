import { expect, test } from 'vitest';
import { command, json, project } from './project.js';

const JOIN = 'select b.*, c.name from batch b left join countries c using (code)';
const COUNTRIES = 'Countries of 2026\n\ncode;name\n47;Norway\n51;Peru\n';
const order = (id, code) => json({ id, code });
const open = (files, more = {}) =>
  project(
    { 'countries.csv': COUNTRIES, 'in/1.json': order(1, 47), ...files },
    { lookups: { countries: 'countries.csv' }, transform: JOIN, ...more },
  );

test('a joined row keeps its file, and a replay takes the lookup as it is now', async () => {
  const it = open({ 'in/2.json': order(2, 51) + order(3, 81) });
  expect((await it.ask('preview')).text).toContain('Norway');
  await it.run();
  it.write({ 'countries.csv': 'code,name\n47,Norge\n51,Peru\n81,Japan\n', 'in/3.json': order(4, 47) });
  await it.ask('replay', 0, '--path', '2.json');
  await it.run();
  expect(await it.rows('id, name, _source_file')).toEqual([
    [1, 'Norway', 'in/1.json'],
    [2, 'Peru', 'in/2.json'],
    [3, 'Japan', 'in/2.json'],
    [4, 'Norge', 'in/3.json'],
  ]);
  await it.ask('audit');
  expect((await it.ask('doctor')).text).toContain('lookup countries');
});

test.each(['delta', 'iceberg'])('a %s table is a lookup, also for an expectation', async (format) => {
  const expectations = { known: { condition: 'code in (from known select code)', onViolation: 'quarantine' } };
  const it = open(
    { 'codes/1.json': order(0, 47), 'in/2.json': order(2, 51) },
    { lookups: { known: 'lake', unused: 'nowhere.csv' }, transform: undefined, expectations },
  );
  const load = () =>
    command('load', it.at('codes'), it.at('lake'), '-o', `sink.format=${format}`, '-o', 'inferColumnTypes=true');
  await load();
  await it.run();
  it.write({ 'codes/2.json': order(0, 51), 'in/3.json': order(3, 51) });
  await load();
  await it.run();
  expect(await it.ids()).toEqual([1, 3]);
});

test('a lookup with a schema may have no rows', async () => {
  const lookups = { blocked: { url: 'blocked.csv', schema: 'code BIGINT' } };
  const it = open({ 'blocked.csv': 'code\n' }, { lookups, transform: 'from batch anti join blocked using (code)' });
  await it.run();
  expect(await it.ids()).toEqual([1]);
});

test('the SQL of one sink can join a lookup', async () => {
  const lookups = { countries: 'countries.csv' };
  const sinks = { first: { path: 'table', transform: JOIN }, second: { path: 'plain' } };
  const it = open({}, { lookups, sinks, transform: undefined });
  await it.run();
  expect(await it.rows('id, name')).toEqual([[1, 'Norway']]);
});

test.each([
  ['is empty', '', 'There is no file with rows'],
  ['has only its header', 'code,name\n', 'It has no rows'],
  ['has a value that does not fit', 'code,name\n47,Norway\nx,Peru\n', 'fits no column'],
  ['is cut short', 'code,name\n47,"Nor', 'countries.csv is failed'],
])('files wait while the lookup %s', async (_, content, message) => {
  const it = open(
    { 'countries.csv': content },
    { lookups: { countries: { url: 'countries.csv', schemaHints: 'code INT' } } },
  );
  expect((await it.run(1)).text).toContain(message);
  it.write({ 'countries.csv': COUNTRIES });
  await it.run();
  expect(await it.rows('id, name')).toEqual([[1, 'Norway']]);
});

test('the SQL can still read nothing else, and what it removes stays removed', async () => {
  const it = open(
    { 'in/1.json': json({ id: 1, code: 47, ssn: 5 }, { id: 2, code: 47, ssn: 'secret' }) },
    { options: { schemaHints: 'ssn INT' } },
  );
  it.configure({ transform: `select b.* from batch b, countries, read_csv('${it.at('countries.csv')}')` });
  expect((await it.run(2)).text).toContain("and the stream's lookups");
  it.configure({ transform: JOIN.replace('b.*', 'b.* exclude (ssn)'), rescued: 'drop' });
  await it.run();
  expect(JSON.stringify(await it.rows('*'))).not.toContain('secret');
});

test.each([
  [{ batch: 'countries.csv' }, 'lookups.batch: that name is taken'],
  [
    { countries: { url: 'countries.csv', cleanSource: 'DELETE' } },
    'lookups.countries.cleanSource: a lookup is only read',
  ],
  [{ countries: { url: 'countries.csv', seperator: ';' } }, 'lookups.countries.seperator'],
  [{ countries: { url: 'countries.csv', mode: 'upsert', keys: 'code' } }, 'no options of a sink'],
])('%j is refused', async (lookups, message) => {
  expect((await open({}, { lookups }).run(2)).text).toContain(message);
});
