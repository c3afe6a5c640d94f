import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CLI, longshore, optionFlags, query, start, workspace } from '../support/cli.js';
import { lines } from '../support/engine.js';
import { scratch, writeFiles } from '../support/scratch.js';

describe('load', () => {
  test('prints a summary to stdout and JSON logs to stderr, and exits 3 while a file is failed', async () => {
    const it = workspace({ 'a.json': '{"id":1}\nnope\n', 'b.CSV': 'id\n2\n', 'c.json': '[{' });
    const run = await it.load();
    expect([run.status, run.json]).toMatchObject([
      3,
      { files: 2, rows: 3, rescuedRows: 1, failedFiles: 1, megabytesPerSecond: expect.any(Number) },
    ]);
    expect(run.logs).toHaveLength(run.stderr.trimEnd().split('\n').length);
    expect(run.logs).toContainEqual(
      expect.objectContaining({ level: 'error', path: 'c.json', msg: expect.stringContaining('cut short') }),
    );

    const again = await longshore(['load', 'landing', `file://${it.table}`], { cwd: it.root });
    expect([again.status, again.stdout]).toEqual([
      3,
      expect.stringMatching(/^Loaded 0 files and 0 rows \(0 rescued rows\) in .* MB\/s; 1 failed/),
    ]);
    it.add({ 'c.json': lines(3) });
    expect((await it.load()).status).toBe(0);
    expect(await it.query('select id from t where id is not null order by id')).toEqual([
      { id: '1' },
      { id: '2' },
      { id: '3' },
    ]);
  });

  test.each([
    [
      ['-o', 'cloudFiles.maxFilesPerTriger=1'],
      '-o cloudFiles.maxFilesPerTriger: unknown option. Did you mean maxFilesPerTrigger?',
    ],
    [['-o', 'header'], 'key=value'],
    [['--name', '../up'], '--name'],
    [['--wach'], 'unknown option'],
  ])('%j is bad usage, and nothing is written', async (flags, message) => {
    const it = workspace({ 'a.json': lines(1) });
    const run = await it.load({}, ...flags);
    expect([run.status, run.stderr, existsSync(it.table)]).toEqual([2, expect.stringContaining(message), false]);
  });

  test('a source that does not exist, or whose format cannot be told, is bad usage', async () => {
    const it = workspace({ 'events-0001': lines(1) });
    expect(await longshore(['load', join(it.root, 'typo'), it.table])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('does not exist'),
    });
    expect(await it.load()).toMatchObject({ status: 2, stderr: expect.stringContaining('Set the format option') });
    expect((await it.load({ format: 'JSON' })).json.rows).toBe(1);
  });

  test('a refusal exits 1, also with --watch', async () => {
    const it = workspace({ 'a.json': lines(1) });
    await it.load();
    rmSync(join(it.table, '_delta_log/.longshore'), { recursive: true });
    expect(await it.load({}, '--watch')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('Restore the checkpoint'),
    });
  });

  test('--watch loads files as they arrive, until SIGTERM', async () => {
    const it = workspace({ 'a.json': lines(1) });
    const run = start(['load', it.source, it.table, '--watch', '--json']);
    await expect.poll(() => run.stderr).toContain('Batch 1');
    it.add({ 'b.json': lines(2) });
    await expect.poll(() => run.stderr).toContain('Batch 2');
    run.child.kill('SIGTERM');
    expect([(await run.ended).status, run.json.rows]).toEqual([0, 2]);
  });

  test('on a terminal it draws a progress bar, and no name can drive the terminal', () => {
    const it = workspace({ 'a.json': lines(1), 'bad\x1b[2J.json': '[{' });
    const pretend =
      'data:text/javascript,process.stderr.isTTY=true;process.stderr.write=(text)=>process.stdout.write(text)';
    const output = execFileSync(
      process.execPath,
      ['--import', pretend, CLI, 'load', it.source, it.table, '-o', 'ignoreCorruptFiles=true'],
      { encoding: 'utf8' },
    );
    expect(output).toMatch(/░+ 0% .* 2 files pending/);
    expect(output).toContain('warning: bad\\x1b[2J.json is skipped');
    expect(output).toContain('Batch 1: 1 file, 1 row');
  });
});

describe('query', () => {
  test('keeps every digit, in a folder with an awkward name', async () => {
    const it = workspace({
      'a.json':
        '{"n":9007199254740993,"d":12345678901234567890.123456789,"t":"2026-01-01T10:10:10.123456Z","m":{"k":[1]}}',
    });
    const table = join(it.root, "it's [a] *table?", 'n=5');
    await longshore([
      'load',
      it.source,
      table,
      ...optionFlags({ schema: 'n BIGINT, d DECIMAL(38,9), t TIMESTAMP, m MAP<STRING,ARRAY<INT>>' }),
    ]);
    const { stdout } = await longshore(['query', '--json', table, 'select * from t']);
    expect(stdout).toContain(
      '{"n":9007199254740993,"d":12345678901234567890.123456789,"t":"2026-01-01T10:10:10.123456Z","m":{"k":[1]},"_rescued_data":null,"_source_file":',
    );
    expect((await longshore(['query', table, 'select n, m from t'])).stdout).toBe(
      'n                 m\n----------------  ---------\n9007199254740993  {"k":[1]}\n',
    );
    expect(await query(table, 'select * from t where false')).toEqual([]);
    expect(await longshore(['query', table, 'select nope from t'])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('nope'),
    });
  });

  test('says so when there is no table', async () => {
    expect(await longshore(['query', scratch(), 'select 1'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('no Delta or Iceberg table'),
    });
  });
});

test('files lists every state and reason, by table or by source and table', async () => {
  const it = workspace({ 'a.json': lines(1), 'b.json': '[{', 'c.csv': 'id\n1\n' });
  await it.load({ pathGlobFilter: '*.json' });
  it.add({ 'd.json': lines(2) });
  const { json } = await longshore(['files', it.table, '--json']);
  expect(json.slice(1)).toMatchObject([
    { path: 'a.json', state: 'loaded', rows: 1, batchId: 1, reason: null },
    { path: 'b.json', state: 'failed', reason: expect.stringContaining('cut short') },
    { path: 'c.csv', state: 'skipped', reason: expect.stringContaining('pathGlobFilter') },
    { path: 'd.json', state: 'pending' },
  ]);
  const { stdout } = await longshore(['files', it.source, it.table, '--state', 'failed']);
  expect(stdout.split('\n').map((line) => line.split(/ +/, 2).join(' '))).toEqual([
    'path state',
    '------ ------',
    'b.json failed',
    '',
  ]);
});

describe('run', () => {
  function configured(http = '') {
    const root = scratch();
    writeFiles(root, {
      'good/a.json': lines(1),
      'longshore.yaml': `
http: { port: 0, ${http} }
cacheDir: ./cache
streams:
  good: { source: good, sink: { format: delta, path: out/good } }
  late: { source: late, sink: { path: out/late }, trigger: { processingTime: 100 ms } }`,
    });
    return { root, config: join(root, 'longshore.yaml') };
  }

  test('--once runs every stream, though one fails', async () => {
    const { root, config } = configured();
    const run = await longshore(['run', config, '--once', '--json']);
    expect([run.status, run.json.streams]).toMatchObject([
      2,
      [
        { rows: 1, error: null },
        { rows: 0, error: expect.stringContaining('does not exist') },
      ],
    ]);
    expect(existsSync(join(root, 'cache'))).toBe(true);
    expect((await longshore(['files', config, '--name', 'good', '--json'])).json).toMatchObject([
      { stream: 'good', state: 'loaded' },
    ]);
  });

  test('the daemon serves its streams, each failing and recovering on its own', async () => {
    const { root, config } = configured('token: "$' + '{TEST_TOKEN}"');
    const run = start(['run', config], { env: { TEST_TOKEN: 's3cret' } });
    await expect.poll(() => run.logs[0]?.address).toMatch('http://127.0.0.1:');
    const get = (path, token = 's3cret') =>
      fetch(run.logs[0].address + path, { headers: { authorization: `Bearer ${token}` } });
    const states = async () =>
      (await (await get('/v1/streams')).json()).streams.map(({ state, rows }) => [state, rows]);
    const statuses = (...requests) => Promise.all(requests.map(async (it) => (await it).status));

    await expect.poll(states).toEqual([
      ['idle', 1],
      ['failing', 0],
    ]);
    expect(
      await statuses(get('/healthz', ''), get('/readyz', ''), get('/v1/streams', 'wrong'), get('/v1/streams/none')),
    ).toEqual([200, 503, 401, 404]);
    mkdirSync(join(root, 'late'));
    writeFiles(root, { 'late/b.json': lines(2, 3) });
    await expect.poll(states).toEqual([
      ['idle', 1],
      ['idle', 2],
    ]);
    expect([(await get('/readyz')).status, (await (await get('/v1/streams/late')).json()).lastBatch.rows]).toEqual([
      200, 2,
    ]);

    run.child.kill('SIGTERM');
    expect(await run.ended).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('late: Loaded 1 file and 2 rows'),
    });
    expect(run.stderr).not.toContain('s3cret');
  });
});

test('the demo shows a new column and a rescued value', () => {
  const output = execFileSync(process.execPath, ['scripts/demo.js'], { encoding: 'utf8', stdio: 'pipe' });
  expect(output).toMatch(/Accra +TIDE10 +NULL\n4 +buoy +NULL +Osaka +NULL +\{"quantity":"a dozen"/);
});
