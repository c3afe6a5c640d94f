import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import { describe, expect, test } from 'vitest';
import { longshore, optionFlags, query, workspace } from '../support/cli.js';
import { killedAt } from '../support/crashes.js';
import { longshore as inProcess } from '../support/in-process.js';
import { rewriteAsFormat2 } from '../support/old-receipts.js';
import { writeFiles } from '../support/scratch.js';
import { json } from '../support/steps.js';

const SECRET = '078051120';
const HASHED = 'select id, qty, sha256(ssn) as ssn from batch';
const schemaHints = 'id INT, qty INT';

/** A workspace whose cache and temporary folder are beside its table, so that everything written can be searched. */
function watched(files, runner = inProcess) {
  const it = workspace(files);
  writeFiles(it.root, { 'tmp/.keep': '' });
  const env = { LONGSHORE_CACHE_DIR: join(it.root, 'cache'), TMPDIR: join(it.root, 'tmp') };
  let output = '';
  async function command(...args) {
    const run = await runner(args, { env });
    output += run.stdout + run.stderr;
    return run;
  }
  const checkpoint = join(it.table, '_delta_log/.longshore/default');
  return {
    ...it,
    checkpoint,
    command,
    env,
    load: (options) => command('load', it.source, it.table, '--json', ...optionFlags({ schemaHints, ...options })),
    run(keys) {
      const path = join(it.root, 'c.yaml');
      const stream = { source: 'landing', sink: { path: 'table' }, options: { schemaHints }, ...keys };
      writeFileSync(path, JSON.stringify({ streams: { default: stream } }));
      return command('run', path, '--once');
    },
    receipts: () => filesBelow(join(checkpoint, 'receipts')).sort(),
    /** Where `text` is, outside the source. */
    async leaks(text = SECRET) {
      const found = output.includes(text) ? ['output'] : [];
      for (const path of filesBelow(it.root).filter((file) => !file.startsWith(it.source)))
        if ((await decoded(path)).includes(text)) found.push(path.slice(it.root.length + 1));
      return found;
    },
  };
}

const filesBelow = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

async function decoded(path) {
  const bytes = readFileSync(path);
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) return gunzipSync(bytes).toString();
  if (bytes.toString('latin1', 0, 4) !== 'PAR1') return bytes.toString('latin1');
  const database = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
  const connection = await database.connect();
  const rows = await connection.runAndReadAll('select t::varchar from read_parquet($1) t', [path]);
  connection.closeSync();
  database.closeSync();
  return bytes.toString('latin1') + rows.getRows().join();
}

// A real process, so that what its threads and native libraries print is searched too.
const spawned = (files) => watched(files, longshore);

describe('what a transform removes', () => {
  const files = {
    'a.json': json({ id: 1, qty: 1, ssn: SECRET }),
    'b.json': json({ id: 2, qty: 'many', ssn: SECRET }, { id: 3, SSN: SECRET }),
    'c.json': `{"id":4,"ssn":"a","ssn":"${SECRET}"}\n{"id":5,"ssn":"${SECRET}\n`,
    'd.csv': `id,qty,ssn\n6,1,a,${SECRET}\n`,
  };
  const cleans = { cleanSource: 'DELETE', 'cleanSource.retentionDuration': '0 seconds' };
  const rollsUp = { maxFilesPerTrigger: 1, 'receipts.rollUpEvery': 2 };

  test.each([HASHED, 'select * exclude (ssn) from batch'])('is nowhere after "%s"', async (transform) => {
    const it = spawned(files);
    const { status, logs } = await it.load({ transform, ...cleans, ...rollsUp });
    expect(status).toBe(0);
    expect(await it.query('select count(*)::int as n from t')).toEqual([{ n: 6 }]);
    expect(readdirSync(it.source).sort()).toEqual(['.keep', 'b.json', 'c.json', 'd.csv']);
    expect(logs.reduce((sum, { steps }) => sum + (steps?.leftOut ?? 0), 0)).toBe(transform === HASHED ? 5 : 4);
    expect((await it.command('files', it.table)).stdout).toMatch(/b\.json.*The transform left out/);
    await it.command('preview', it.source, ...optionFlags({ schemaHints, transform }));
    expect(existsSync(join(it.checkpoint, 'rescued'))).toBe(false);
    expect(await it.leaks()).toEqual([]);
  });

  test('is let go with rescued=drop, and its files are cleaned', async () => {
    const it = spawned(files);
    await it.load({ transform: HASHED, rescued: 'drop', ...cleans });
    expect([readdirSync(it.source), await it.leaks()]).toEqual([['.keep'], []]);
  });

  test('goes to a rescued sink that is named, and only there', async () => {
    const it = spawned(files);
    await it.run({ transform: HASHED, rescued: { path: 'raw' } });
    expect(await query(join(it.root, 'raw'), 'select id from t order by id')).toEqual(
      [2, 3, 4, 6, null].map((id) => ({ id })),
    );
    expect((await it.leaks()).filter((path) => !path.startsWith('raw/'))).toEqual([]);
  });

  test('is not in a declared column of corrupt records', async () => {
    const it = spawned({ 'c.json': files['c.json'].replace('"ssn":"a",', '') });
    const transform = 'select * exclude (ssn) from batch';
    await it.load({ transform, schemaHints: '_corrupt_record STRING', ...cleans });
    expect(await it.query('select count(*)::int as n from t')).toEqual([{ n: 2 }]);
    expect([readdirSync(it.source).sort(), await it.leaks()]).toEqual([['.keep', 'c.json'], []]);
  });

  test.each(['ssn::tinyint', 'error(ssn)::int', "strptime(ssn, '%b')", 'timezone(ssn, now())'])(
    'is not quoted when %s fails',
    async (expression) => {
      const it = spawned({ 'a.json': files['a.json'] });
      const { status, logs } = await it.load({ transform: `select id, ${expression} as x from batch` });
      const told = logs.map((it) => JSON.stringify(it)).filter((it) => it.includes('a.json'));
      expect([status, told]).toEqual([3, expect.arrayContaining([expect.stringContaining('try_cast')])]);
      expect(await it.leaks()).toEqual([]);
    },
  );

  test.each(['after write result-', 'after create receipts/0+1'])(
    'is gone once a run has followed a kill %s',
    async (step) => {
      const it = spawned({ 'a.json': files['a.json'] });
      await longshore(
        ['load', it.source, it.table, '-o', `transform=${HASHED}`, '-o', `schemaHints=${schemaHints}`],
        killedAt(step, it.env),
      );
      expect(await it.leaks()).toEqual([expect.stringContaining('/steps/')]);
      await it.load({ transform: HASHED });
      expect([await it.leaks(), readdirSync(it.env.TMPDIR).filter((name) => name.startsWith('longshore'))]).toEqual([
        [],
        [],
      ]);
      expect(await it.query('select id from t')).toEqual([{ id: 1 }]);
    },
  );
});

describe('a stream with no steps', () => {
  test.each([{}, { rescuedDataColumn: 'odd' }])('has its values only in data files, with %o', async (options) => {
    const it = spawned({
      'a.json': json({ id: 1, qty: `${SECRET},5` }, { id: 2, qty: 2 }),
      'b.csv': `id,qty\n3,"${SECRET},5"\n`,
      'c.json': json({ id: 4, note: 'ordinary' }),
    });
    await it.load({ ...options, maxFilesPerTrigger: 1, 'receipts.rollUpEvery': 2 });
    expect((await it.command('optimize', it.table)).status).toBe(0);
    expect(await it.leaks()).toEqual(Array(3).fill(expect.stringMatching(/^table\/part-.*parquet$/)));
    expect((await it.leaks('ordinary')).filter((path) => !/^table\/(part-|_delta_log\/\d)/.test(path))).toEqual([]);
  });

  test('has the same statistics when another process commits its batch', async () => {
    const files = {
      'a.json': json({ id: 1, day: 'mon', at: { x: 1.5 }, note: 'n' }, { id: 'two', day: 'mon', at: { x: -2 } }),
    };
    // Lineage differs between the two tables.
    const options = { inferColumnTypes: true, partitionBy: 'day', lineage: false };
    const [whole, cut] = [watched(files), watched(files)];
    const args = ['load', cut.source, cut.table, ...optionFlags({ schemaHints, ...options })];
    expect((await longshore(args, killedAt('after create receipts/0+1', cut.env))).signal).toBe('SIGKILL');
    const [expected, found] = await Promise.all(
      [whole, cut].map(async (it) => {
        await it.load(options);
        const actions = readFileSync(join(it.table, '_delta_log', `${'0'.repeat(20)}.json`), 'utf8')
          .trim()
          .split('\n');
        return actions.flatMap((line) => JSON.parse(line).add?.stats ?? []);
      }),
    );
    expect([found, found[0]]).toEqual([expected, expect.stringContaining('"x":1.5')]);
  });

  test('does not carry the samples in old receipts into the cache or a roll-up', async () => {
    const it = watched({ 'a.json': json({ id: 1, qty: 'many' }) });
    await it.load();
    const path = it.receipts()[1];
    const receipt = JSON.parse(readFileSync(path, 'utf8'));
    receipt.progress.rescues[0].samples = [{ file: 'a.json', value: SECRET }];
    writeFileSync(path, JSON.stringify(receipt));
    rmSync(join(it.root, 'cache'), { recursive: true });
    it.add({ 'b.json': json({ id: 2 }), 'c.json': json({ id: 3 }), 'd.json': json({ id: 4 }) });
    await it.load({ maxFilesPerTrigger: 1, 'receipts.rollUpEvery': 2 });
    expect(filesBelow(it.checkpoint).some((file) => /roll-?up/i.test(file))).toBe(true);
    expect((await it.leaks()).filter((file) => !path.endsWith(file))).toEqual([]);
  });
});

describe('a step that has vanished', () => {
  const first = { 'a.json': json({ id: 1, qty: 1, ssn: 'a' }) };
  const later = { 'b.json': json({ id: 2, qty: 1, ssn: SECRET }) };
  const expectations = { has_id: 'id is not null', some: 'qty > 0' };

  /** Makes the receipts as the last release wrote them. */
  function makeOld(it, edit) {
    rewriteAsFormat2(it.checkpoint, edit);
    rmSync(join(it.root, 'cache'), { recursive: true });
  }

  test('is refused, until the user says transform=none', async () => {
    const it = watched(first);
    await it.load({ transform: "select id, qty, sha256('pepper' || ssn) as ssn from batch" });
    it.add(later);
    expect((await it.command('pause', it.table)).status).toBe(0);
    expect((await it.command('resume', it.table)).status).toBe(0);
    await it.command('retry', it.table);
    await it.command('replay', it.table, '--path', 'a.json');
    for (const { status, stderr } of [await it.load(), await it.run({ expectations })])
      expect([status, stderr]).toEqual([1, expect.stringContaining('transform=none')]);
    expect((await it.command('doctor', join(it.root, 'c.yaml'))).stdout).toMatch(/failed .*transform=none/);
    expect([await it.leaks(), await it.leaks('pepper')]).toEqual([[], []]);

    await it.load({ transform: 'none' });
    it.add({ 'c.json': json({ id: 3, ssn: 'c' }) });
    await it.load();
    expect(await it.query('select ssn from t where id > 1 order by id')).toEqual([{ ssn: SECRET }, { ssn: 'c' }]);
  });

  test('is refused though the stream had loaded nothing', async () => {
    const it = watched();
    await it.load({ transform: HASHED });
    it.add(later);
    expect([(await it.load()).status, await it.leaks()]).toEqual([1, []]);
  });

  test('is refused for each expectation, until it is none', async () => {
    const it = watched(first);
    await it.run({ expectations });
    const { has_id } = expectations;
    expect((await it.run({ expectations: { has_id } })).stderr).toContain('some: none');
    expect((await it.run({ expectations: { has_id, some: 'none' } })).status).toBe(0);
    expect((await it.load()).stderr).toContain('has_id: none');
    expect([(await it.load({ expectations: 'none' })).status, (await it.load()).status]).toEqual([0, 0]);
  });

  test.each([
    ['the default rescued table', ({ progress }) => progress && Object.assign(progress.steps.written, { rescued: 0 })],
    ['rescued=drop', undefined],
  ])('is told from the receipts of a transform with %s', async (_, edit) => {
    const it = watched(first);
    await it.run({ transform: HASHED, expectations });
    makeOld(it, edit);
    it.add(later);
    expect((await it.run({ expectations })).stderr).toContain('transform=none');
    expect((await it.load({ transform: HASHED })).stderr).toContain('has_id: none');
    expect([(await it.run({ transform: HASHED, expectations })).status, await it.leaks()]).toEqual([0, []]);
  });

  test('is not imagined in old receipts of a stream that had only expectations', async () => {
    const it = watched(first);
    await it.run({ expectations });
    makeOld(it);
    expect((await it.run({ expectations })).status).toBe(0);
  });

  test('is not imagined when the last receipt names the rescued table that used to be the default', async () => {
    const it = watched({ 'a.json': json({ id: 1, qty: 'many', ssn: SECRET }) });
    const former = join(it.checkpoint, 'rescued');
    await it.run({ transform: HASHED, rescued: { path: former } });
    makeOld(it);
    it.add({ 'b.json': json({ id: 2, qty: 'more', ssn: SECRET }) });
    const { status, stderr } = await it.load({ transform: HASHED });
    expect([status, stderr]).toEqual([0, expect.stringContaining('is no longer written')]);
    expect(await query(former, 'select id from t')).toEqual([{ id: 1 }]);

    rmSync(former, { recursive: true });
    await it.command('load', it.source, it.table, ...optionFlags({ transform: HASHED }), '--accept-table');
    expect((await it.load({ transform: HASHED })).status).toBe(0);
    expect([await it.query('select id from t order by id'), await it.leaks()]).toEqual([[{ id: 1 }, { id: 2 }], []]);
  });
});
