import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { optionFlags } from '../support/cli.js';
import { longshore, workspace } from '../support/in-process.js';
import { json } from './project.js';

// The lines are made up, in the formats that AWS documents.

const lines = (...all) => `${all.join('\n')}\n`;
const gz = (...all) => gzipSync(lines(...all));
const load = (it, options) => it.load({ settleTime: 0, ...options });

const OLD_ALB =
  'https 2026-03-01T10:00:00.123456Z app/shop/1a2b 198.51.100.7:4711 10.0.0.5:80 0.001 0.020 0.000 200 200 120 4096 ' +
  '"GET https://shop.example:443/?q=a HTTP/1.1" "Agent/1 (\\"x\\" y)" ECDHE TLSv1.2 arn:tg "Root=1-a"';
const ALB =
  'h2 2026-03-01T10:00:01.000000Z app/shop/1a2b [2001:db8::1]:4712 - -1 -1 -1 503 - 0 300 "- - - " "-" - - - "-" "-" "-" 0 ' +
  '2026-03-01T10:00:00.900000Z "waf,forward" "-" "-" "10.0.0.5:80 10.0.0.6:80" "-" "-" "-" TID_1 "-" "-" "-"';
const S3 =
  'abc123 shop [01/Mar/2026:10:00:00 +0000] 192.0.2.3 arn:aws:iam::1:user/a 00123 REST.GET.OBJECT 007.csv "GET /007.csv HTTP/1.1" ' +
  '200 - 113 113 7 6 "-" "" - hostid= SigV4 ECDHE AuthHeader shop.s3.amazonaws.com TLSv1.3 - Yes';
const trail = (eventName, more) => ({
  eventVersion: '1.09',
  userIdentity: { accountId: '012345678901', sessionContext: { attributes: { creationDate: '2026-03-01T09:00:00Z' } } },
  eventTime: '2026-03-01T10:00:00Z',
  eventSource: 's3.amazonaws.com',
  eventName,
  readOnly: true,
  ...more,
});
const delivery = (logStream, timestamp) =>
  gzipSync(
    JSON.stringify({
      messageType: 'DATA_MESSAGE',
      owner: '012345678901',
      logGroup: 'web',
      logStream,
      logEvents: [{ id: '0'.repeat(56), timestamp, message: '{"a": 1}' }],
    }),
  );

const FEEDS = {
  alb: {
    files: {
      'AWSLogs/1/ELBAccessLogTestFile': 'Enable AccessLog for ELB',
      'AWSLogs/1/conn_log.1_elasticloadbalancing_app.shop.log.gz': gz('2026-03-01T10:00:00Z 1 2'),
      'AWSLogs/1/1_elasticloadbalancing_app.shop_1.log.gz': gz(OLD_ALB, ALB),
    },
    sql: 'time, client, target_processing_time, target_status_code, user_agent, target_port_list, request_creation_time',
    rows: [
      ['2026-03-01T10:00:00.123456Z', '198.51.100.7:4711', 0.02, 200, 'Agent/1 (\\"x\\" y)', null, null],
      [
        '2026-03-01T10:00:01Z',
        '[2001:db8::1]:4712',
        -1,
        null,
        null,
        '10.0.0.5:80 10.0.0.6:80',
        '2026-03-01T10:00:00.9Z',
      ],
    ],
  },
  cloudfront: {
    files: {
      'E1.2026-03-01-10.a.gz': gz(
        '#Version: 1.0',
        '#Fields: date time x-edge-location sc-bytes cs(User-Agent) sc-status',
        '2026-03-01\t10:00:00\tOSL50\t512\t"odd agent\t000',
      ),
      'E1.2026-03-02-10.b.gz': gz(
        '#Version: 1.0',
        '#Fields: date x-edge-location time-taken cs(Host)',
        '2026-03-02\tOSL50\t0.25\t-',
      ),
    },
    sql: 'date, time, sc_bytes, cs_user_agent, sc_status, time_taken, cs_host',
    rows: [
      ['2026-03-01', '10:00:00', 512, '"odd agent', 0, null, null],
      ['2026-03-02', null, null, null, null, 0.25, null],
    ],
  },
  cloudtrail: {
    files: {
      'CloudTrail-Digest/1_CloudTrail-Digest_eu_trail.json.gz': gz(
        '{"digestStartTime":"2026-03-01T09:00:00Z","logFiles":[]}',
      ),
      'CloudTrail/1_CloudTrail_eu_a.json.gz': gz(
        JSON.stringify({
          Records: [
            trail('A', { requestParameters: { n: 1 }, responseElements: null }),
            trail('B', { requestParameters: { n: 'x' } }),
          ],
        }),
      ),
    },
    sql: 'eventName, eventTime, readOnly, requestParameters, userIdentity.accountId, year(userIdentity.sessionContext.attributes.creationDate) as y',
    rows: [
      ['A', '2026-03-01T10:00:00Z', true, '{"n":1}', '012345678901', 2026],
      ['B', '2026-03-01T10:00:00Z', true, '{"n":"x"}', '012345678901', 2026],
    ],
  },
  cloudwatch: {
    files: {
      '2026/03/01/10/stream-1-abc': gzipSync(
        Buffer.concat([delivery('a', 1772359200123), delivery('b', 1772359201000)]),
      ),
    },
    sql: 'timestamp, _envelope.logStream, _envelope.owner, length(id) as n, message',
    rows: [
      ['2026-03-01T10:00:00.123Z', 'a', '012345678901', 56, '{"a": 1}'],
      ['2026-03-01T10:00:01Z', 'b', '012345678901', 56, '{"a": 1}'],
    ],
  },
  's3-access': {
    files: {
      '2026-03-01-10-00-00-ABCDEF': lines(
        S3,
        `${S3.replace('10:00:00', '11:00:00').replace('"" -', '""quoted"" -')} eu-north-1`,
      ),
    },
    sql: 'time, request_id, key, http_status, error_code, user_agent, acl_required, source_region',
    rows: [
      ['2026-03-01T10:00:00Z', '00123', '007.csv', 200, null, '', 'Yes', null],
      ['2026-03-01T11:00:00Z', '00123', '007.csv', 200, null, '"quoted"', 'Yes', 'eu-north-1'],
    ],
  },
  'vpc-flow': {
    files: {
      '1_vpcflowlogs_a.log.gz': gz(
        'version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end action log-status',
        '2 012345678901 eni-1 - - - - - - - 1772359200 1772359260 - NODATA',
      ),
      '1_vpcflowlogs_b.log.gz': gz('start srcaddr bytes tcp-flags', '1772359300 10.0.0.1 4000000000 19'),
    },
    sql: 'start, "end", account_id, srcaddr, bytes, tcp_flags, log_status',
    rows: [
      ['2026-03-01T10:00:00Z', '2026-03-01T10:01:00Z', '012345678901', null, null, null, 'NODATA'],
      ['2026-03-01T10:01:40Z', null, null, '10.0.0.1', 4000000000, 19, null],
    ],
  },
};

describe.each(Object.entries(FEEDS))('%s', (preset, { files, sql, rows }) => {
  async function expectLoaded(run, it) {
    expect([run.status, run.logs.filter(({ event }) => event === 'warning')]).toEqual([0, []]);
    const found = await it.query(`select ${sql} from t where _rescued_data is null order by 1`);
    expect(found.map(Object.values)).toEqual(rows);
    expect(await it.query('select count(*) as n from t')).toEqual([{ n: rows.length }]);
  }

  test('loads with its types, and nothing rescued', async () => {
    const it = workspace(files);
    await expectLoaded(await load(it, { preset }), it);
    expect((await longshore(['audit', it.table])).status).toBe(0);
  });

  test('is no more than the options that are printed for it', async () => {
    const it = workspace(files);
    await expectLoaded(await load(it, parse((await longshore(['presets', preset])).stdout).options), it);
  });

  test('is suggested by preview, and chosen by init', async () => {
    const it = workspace(files);
    expect((await longshore(['preview', it.source])).stdout).toContain(`Try -o preset=${preset}\n`);
    await longshore(['init', 'landing', 'table', '-o', 'settleTime=0'], { cwd: it.root });
    await expectLoaded(await longshore(['run', 'longshore.yaml', '--once'], { cwd: it.root }), it);
  });
});

test("a user's options and hints go on top of a preset's", async () => {
  const it = workspace(FEEDS.alb.files);
  await load(it, {
    'cloudFiles.PRESET': 'ALB',
    nullValue: '-1',
    schemaHints: 'target_status_code STRING, matched_rule_priority STRING, note STRING',
  });
  expect(
    await it.query('select target_status_code, target_processing_time, note, sent_bytes from t order by time'),
  ).toEqual([
    { target_status_code: '200', target_processing_time: 0.02, note: null, sent_bytes: 4096 },
    { target_status_code: '-', target_processing_time: null, note: null, sent_bytes: 300 },
  ]);
});

describe('a log', () => {
  const options = { format: 'log', logFields: 'ip, time, request, status', minLogFields: 3 };

  test('keeps a line that cannot be split, and a field that has no name', async () => {
    const bad = ['a [b]', 'a [b] "c', 'a [b] "c" d" 200'];
    const it = workspace({ 'a.log': lines('a [1 2] "x y"', '', '  ', ...bad, 'b  [] "" 200 - new\r') });
    await load(it, options);
    const rows = await it.query('select * from t');
    const rescued = ({ _rescued_data }) => Object.values(JSON.parse(_rescued_data ?? '{}')).slice(0, -1);
    expect(rows.map((row) => [row.ip, row.time, row.request, row.status, ...rescued(row)])).toEqual([
      ['a', '1 2', 'x y', null],
      ...bad.map((line) => [null, null, null, null, line]),
      ['b', '', '', '200', 'new'],
    ]);
  });

  test('may have empty fields between tabs, and a tab at the end', async () => {
    const it = workspace({ 'a.log': lines('#Fields: a b c', '1\t\t', '2\t3\t4\t') });
    await load(it, { format: 'log', schema: 'a INT, b INT, c INT' });
    expect((await it.query('select * from t order by a')).map(Object.values)).toEqual([
      [1, null, null, null],
      [2, 3, 4, null],
    ]);
  });

  test('follows its header where that changes or comes again', async () => {
    const it = workspace({
      'a.log': lines('#Fields: a b', '1 2', '#Date: today', '#Fields: b c', '3 4'),
      'b.log': lines('a c', '5 6', 'a c', '7 8'),
    });
    await load(it, { format: 'log', inferColumnTypes: true });
    expect((await it.query('select a, b, c from t order by coalesce(b, a)')).map(Object.values)).toEqual([
      [1, 2, null],
      [null, 3, 4],
      [5, null, 6],
      [7, null, 8],
    ]);
  });

  test.each([
    [{ preset: 'alb' }, 'just some words\n', 'None of its lines is a record of this log'],
    [{ format: 'log' }, '192.0.2.1 GET\n', 'Name them in logFields'],
    [{ format: 'log' }, '#Fields: a A\n1 2\n', 'names a field twice'],
  ])('of another kind fails: %j', async (given, text, reason) => {
    const run = await load(workspace({ 'a.log': text }), given);
    expect([run.status, run.stderr]).toEqual([3, expect.stringContaining(reason)]);
  });
});

test('a count since 1970 is read in its unit, and anything else is rescued', async () => {
  const values = [-1, '1500', 1.5, 1e17, '2026-01-01T00:00:00Z'];
  const it = workspace({ 'a.json': json(...values.map((at, id) => ({ id, at }))) });
  await load(it, { schema: 'id INT, at TIMESTAMP', timestampFormat: 'epochMillis' });
  expect((await it.query('select "at", _rescued_data is not null from t order by id')).map(Object.values)).toEqual([
    ['1969-12-31T23:59:59.999Z', false],
    ['1970-01-01T00:00:01.5Z', false],
    [null, true],
    [null, true],
    ['2026-01-01T00:00:00Z', false],
  ]);
});

describe('recordsPath is suggested', () => {
  const suggested = async (text, options = {}) =>
    JSON.parse(
      (await longshore(['preview', workspace({ 'a.json': text }).source, '--json', ...optionFlags(options)])).stdout,
    ).suggested?.value;
  const page = JSON.stringify({ tags: ['[{', [{}]], meta: { n: 2 }, data: { items: [{ id: 1 }, { id: 2 }] } }, null, 1);

  test('for a document with an array of objects', async () => expect(await suggested(page)).toBe('data.items'));
  test('but not once it is set', async () =>
    expect(await suggested(page, { recordsPath: 'data.items' })).toBeUndefined());
  test('nor for records that have arrays', async () =>
    expect(await suggested(json({ lines: [{ n: 1 }] }, { lines: [{ n: 2 }] }))).toBeUndefined());
});

describe('init', () => {
  const FILES = {
    'day=2026-03-01/a.json': json({
      id: 1,
      'unit price': 2.5,
      at: '2026-03-01T10:00:00Z',
      ship: { 'to: #port': 'Oslo' },
      '${HOME}\n`': 'x',
      none: null,
    }),
    'day=2026-03-01/b.csv': 'id,zip\n2,00123\n',
  };

  test('writes hints that load as inference would, from any folder', async () => {
    const [it, plain] = [workspace(FILES), workspace(FILES)];
    it.add({ '../conf/.keep': '' });
    const run = await longshore(
      ['init', 'landing', '--output', 'conf/c.yaml', '-o', 'settleTime=0', '-o', 'sink.compression=zstd'],
      { cwd: it.root },
    );
    expect(run.status).toBe(0);
    const text = readFileSync(join(it.root, 'conf/c.yaml'), 'utf8');
    const { source, sink, options } = parse(text).streams.landing;
    expect([source, sink]).toEqual(['../landing', { path: '../tables/landing', compression: 'zstd' }]);
    expect(options.schemaHints).toContain('`unit price` DOUBLE,\n');
    expect(existsSync(join(it.root, 'tables'))).toBe(false);

    expect((await longshore(['run', join(it.root, 'conf/c.yaml'), '--once'])).status).toBe(0);
    await load(plain, { inferColumnTypes: true, inferTimestamp: true });
    const sql = 'select * exclude (_rescued_data, _source_file, _loaded_at) from t order by id';
    const rowsOf = async (table) => JSON.parse((await longshore(['query', '--json', table, sql])).stdout);
    expect(await rowsOf(join(it.root, 'tables/landing'))).toEqual(await rowsOf(plain.table));
  });

  test('leaves a table whose stream the commands find, or whose streams they name', async () => {
    const it = workspace(FILES);
    const run = (...args) => longshore(args, { cwd: it.root });
    await run('init', 'landing', 'table');
    await run('run', 'longshore.yaml', '--once');
    expect((await run('files', 'table', '--state', 'loaded', '--json')).json).toHaveLength(2);
    it.add({ '../more/a.json': json({ id: 3 }) });
    await run('load', 'more', 'table', '--name', 'other');
    expect((await run('files', 'table')).stderr).toMatch(/choose one of the streams of .*: landing, other/);
  });

  test('overwrites no file, and writes no secret', async () => {
    const it = workspace({ ...FILES, '../longshore.yaml': 'mine' });
    const run = await longshore(['init', 'landing'], { cwd: it.root });
    expect([run.status, readFileSync(join(it.root, 'longshore.yaml'), 'utf8')]).toEqual([2, 'mine']);
    const printed = await longshore(['init', it.source, '--output', '-', '-o', 'pgpPassphrase=hunter2']);
    expect(parse(printed.stdout).streams.landing.options.pgpPassphrase).toBe(`\${PGP_PASSPHRASE}`);
    expect(printed.stdout + printed.stderr).not.toContain('hunter2');
  });

  test('says why it found no rows', async () => {
    const it = workspace({ 'a.dat': 'x' });
    const run = await longshore(['init', 'landing'], { cwd: it.root });
    expect([run.status, run.stderr]).toEqual([
      2,
      expect.stringContaining('a.dat is skipped. Its name does not tell its format'),
    ]);
  });
});
