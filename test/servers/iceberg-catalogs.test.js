import { readFileSync } from 'node:fs';
import { CreateDatabaseCommand, CreateTableCommand, GetTableCommand, GlueClient } from '@aws-sdk/client-glue';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { command, ids, json, project } from '../pipeline/project.js';
import { longshore, start } from '../support/cli.js';
import { clickHouse } from '../support/clickhouse.js';
import { answer, loseReply, pass, startFaultyProxy } from '../support/faulty-proxy.js';
import { filesUnder } from '../support/folder.js';
import { sendJson } from '../support/loopback.js';
import { usePyIceberg } from '../support/pyiceberg.js';
import { scratch, writeFiles } from '../support/scratch.js';
import { startFront, startSeaweed } from '../support/seaweed.js';
import { freshName, newS3Location, serverAt } from '../support/stores.js';
import { startWorker, temporalConfig } from '../support/temporal.js';
import { startTemporal } from '../support/temporal-server.js';
import { range } from '../support/upkeep.js';

const python = usePyIceberg();
let weed;
beforeAll(async () => {
  weed = await startSeaweed(scratch());
});
afterAll(() => weed?.close());

const s3Of = (endpoint) => ({
  ...{ 's3.endpoint': endpoint, 's3.region': 'us-east-1', 's3.resolve-region': 'false' },
  ...{ 's3.access-key-id': 'testkey', 's3.secret-access-key': 'testsecret123' },
});
const filesOf = (numbers) => Object.fromEntries(numbers.map((id) => [`in/${id}.json`, ids(id)]));
const isRestCommit = ({ method, path }) => method === 'POST' && /\/tables\/[^/]+$/.test(path);

/** Each gives a table in a catalog, behind a front that makes its commits atomic. */
const CATALOGS = {
  async rest() {
    const front = await startFront(weed.rest);
    onTestFinished(front.close);
    const table = `${freshName().replace('-', '_')}.orders`;
    return {
      front,
      isCommit: isRestCommit,
      sink: { format: 'iceberg', table, catalog: { type: 'rest', uri: front.url } },
      top: { storage: { 's3://warehouse': { endpoint: weed.s3 } } },
      stream: { checkpointLocation: 'state' },
      where: { table, catalog: { type: 'rest', uri: front.url, ...s3Of(weed.s3) } },
    };
  },
  async glue() {
    const front = await startFront(serverAt('TEST_MOTO'));
    onTestFinished(front.close);
    const isCommit = ({ headers }) => headers['x-amz-target'] === 'AWSGlue.UpdateTable';
    // moto takes an update whatever its VersionId, so the front checks that, on a front of its own.
    const checking = await startFaultyProxy(front.url);
    onTestFinished(checking.close);
    const seen = new Set();
    const checked = (exchange) => {
      const { request, forward } = exchange;
      const conflict = { status: 400, headers: {}, body: '{"__type":"ConcurrentModificationException"}' };
      const once = (it) => {
        const { VersionId } = JSON.parse(request.body);
        return VersionId === undefined || seen.has(VersionId) ? conflict : seen.add(VersionId) && forward(it);
      };
      return isCommit(request) ? { ...exchange, forward: async (it) => once(it) } : exchange;
    };
    checking.faults.shift = () => (exchange) => checking.handle(checked(exchange));
    checking.handle = pass;
    const [table, { url: path }] = [`${freshName()}.orders`, await newS3Location()];
    return {
      front: checking,
      isCommit,
      sink: { format: 'iceberg', table, path, catalog: { type: 'glue', uri: checking.url } },
      where: {
        table,
        catalog: {
          type: 'glue',
          'glue.endpoint': checking.url,
          'glue.region': 'us-east-1',
          ...s3Of(serverAt('TEST_MINIO')),
        },
      },
    };
  },
};

async function open(kind, files, more = {}, options = {}) {
  const { sink, top, stream, ...place } = await CATALOGS[kind]();
  const it = project(files, { sink: { ...sink, ...more }, options, ...stream }, top);
  const other = (code) => python(`t = table(where)\n${code}`, { where: place.where });
  /** The next commit goes to `fault`. */
  const onCommit = (fault) => {
    place.front.handle = (exchange) => {
      if (!place.isCommit(exchange.request)) return pass(exchange);
      place.front.handle = pass;
      return fault(exchange);
    };
  };
  const read = () => python('result = sorted(it["id"] for it in rows(where, ["id"]))', { where: place.where });
  return { ...it, ...place, sink, top, stream, other, onCommit, ids: read };
}

const append = (id) => `t.append(pa.table({"id": [${id}]}))`;
const EXPIRE = `
t.maintenance.expire_snapshots().by_ids([it.snapshot_id for it in t.snapshots() if it != t.current_snapshot()]).commit()
result = len(table(where).snapshots())`;

describe.each(Object.keys(CATALOGS))('%s', (kind) => {
  test("a table is a lookup, and another writer's rows join the next batch", async () => {
    const known = await open(kind, filesOf([1]));
    await known.run();
    const lookups = { known: { url: known.sink.table, catalog: known.sink.catalog } };
    const transform = 'select b.* from batch b join known using (id)';
    const it = project(filesOf([1, 2]), { lookups, transform }, known.top);
    await it.run();
    await known.other(append(3));
    it.write(filesOf([3, 4]));
    await it.run();
    expect(await it.ids()).toEqual([1, 3]);
  });

  test('a table is created, evolved and mended, and the other commands find it', async () => {
    const row = (id, more) => json({ id, at: `2024-01-0${id}T00:00:00Z`, ...more });
    const it = await open(
      kind,
      { 'in/1.json': row(1), 'in/2.json': row(2) },
      { partitionBy: ['month(at)'] },
      { inferTimestamp: true, maxFilesPerTrigger: 1 },
    );
    expect((await it.ask('doctor')).text).toMatch(/catalog.*It will be created|It will be created.*catalog/s);
    await it.run();
    it.write({ 'in/3.json': row(3, { o: { l: [{ v: 'x' }] } }) });
    await it.run();
    expect(
      await it.other(
        'result = [t.scan(row_filter="at > \'2024-01-02T12:00:00+00:00\'").to_arrow()["o"].to_pylist(), [it.name for it in t.spec().fields]]',
      ),
    ).toEqual([[{ l: [{ v: 'x' }] }], ['at_month']]);
    expect((await it.ask('optimize')).text).toContain('Compacted 3 files into 1');
    await it.ask('alter', 0, '--column', 'id INT');
    await it.ask('forget', 0, '--where', 'id = 2', '--purge');
    await it.ask('replay', 0, '--all');
    await it.run();
    await it.ask('vacuum', 0, '--retention', '0', '--force');
    expect(await it.ids()).toEqual([1, 3]);
    expect(
      (await command('query', '--json', '--config', it.config, it.sink.table, 'select sum(id)::int as total from t'))
        .json,
    ).toEqual([{ total: 4 }]);
    await it.ask('audit');
    expect((await it.ask('doctor')).text).toContain('can be written, read and deleted from');
  });

  test('an upsert remembers its deletes', async () => {
    const change = (id, seq, gone = false) => json({ id, seq, gone });
    const files = {
      'in/1.json': change(1, 1) + change(2, 5, true),
      'in/2.json': change(2, 1) + change(3, 1) + change(1, 2),
    };
    const it = await open(
      kind,
      files,
      { mode: 'upsert', keys: 'id', sequenceBy: 'seq', deleteWhen: 'gone' },
      { maxFilesPerTrigger: 1 },
    );
    await it.run();
    expect(await it.ids()).toEqual([1, 3]);
    await it.ask('audit');
  });

  test('each row comes once through commits that fail, land unheard, land late, or are sent twice', async () => {
    const it = await open(kind, filesOf([0]));
    await it.run();
    const faults = [
      answer(503),
      loseReply,
      (exchange) => exchange.forward().then(() => answer(500)(exchange)),
      (exchange) => exchange.forward().then(() => pass(exchange)),
      // It lands after the client has looked for it, just ahead of the second try.
      (late) => {
        it.onCommit((exchange) => late.forward().then(() => pass(exchange)));
        answer(504)(late);
      },
      async (exchange) => {
        await it.other(append(100));
        await pass(exchange);
      },
    ];
    for (const [at, fault] of faults.entries()) {
      let isMet = false;
      it.write(filesOf([at + 1]));
      it.onCommit((exchange) => {
        isMet = true;
        return fault(exchange);
      });
      await it.run();
      expect(isMet).toBe(true);
    }
    expect(await it.ids()).toEqual([...range(0, 7), 100]);
  });

  test("a kill just after a commit doubles nothing, though another writer expires that commit's snapshot", async () => {
    const it = await open(kind, filesOf([1]));
    await it.run();
    it.write(filesOf([2]));
    it.onCommit((exchange) => exchange.forward().then(() => doomed.child.kill('SIGKILL')));
    const doomed = start(['run', '--once', it.config]);
    expect((await doomed.ended).signal).toBe('SIGKILL');
    await it.other(append(100));
    expect(await it.other(EXPIRE)).toBe(1);
    it.wipeCache();
    it.write(filesOf([3]));
    await it.run();
    expect(await it.ids()).toEqual([1, 2, 3, 100]);
  });

  test('a rollback is noticed, also once others have written on top of it', async () => {
    const it = await open(kind, filesOf([1, 2]), {}, { maxFilesPerTrigger: 1 });
    await it.run();
    await it.other('t.manage_snapshots().rollback_to_snapshot(t.current_snapshot().parent_snapshot_id).commit()');
    it.write(filesOf([3]));
    expect((await it.run(1)).text).toContain('restored to an earlier version');
    await it.other(append(100));
    await it.run(1);
    await it.run(0, '--accept-table');
    await it.run();
    expect(await it.ids()).toEqual([1, 3, 100]);
  });

  test('rivals create one table and load each file once, with upkeep beside them', async () => {
    const sink = { compactMinFiles: 4, properties: { 'history.expire.min-snapshots-to-keep': 3 } };
    const it = await open(kind, filesOf(range(0, 16)), sink, { maxFilesPerTrigger: 1 });
    const runs = await Promise.all([1, 2].map(() => longshore(['run', '--once', it.config])));
    expect(
      runs.map(({ status }) => status),
      runs.map(({ stderr }) => stderr).join(),
    ).toEqual([0, 0]);
    expect([await it.ids(), await it.other('result = len(t.snapshots()) < 10')]).toEqual([range(0, 16), true]);
  });
});

test("Glue's entry has the columns, a table that pyiceberg made is loaded, and another kind is left alone", async () => {
  const it = await open('glue', filesOf([1]));
  const [DatabaseName] = it.sink.table.split('.');
  const client = new GlueClient({ endpoint: serverAt('TEST_MOTO') });
  await client.send(new CreateDatabaseCommand({ DatabaseInput: { Name: DatabaseName } }));
  await client.send(new CreateTableCommand({ DatabaseName, TableInput: { Name: 'hive' } }));
  await python('catalog(where).create_table(where["table"], pa.schema([("note", pa.string())]), location=path)', {
    where: it.where,
    path: it.sink.path,
  });
  await it.run();
  const { Table } = await client.send(new GetTableCommand({ DatabaseName, Name: 'orders' }));
  expect(Table.StorageDescriptor.Columns.map(({ Name }) => Name)).toEqual(['note', 'id', '_rescued_data']);
  expect([Table.Parameters.table_type, await it.ids()]).toEqual(['ICEBERG', [1]]);
  it.configure({ sink: { ...it.sink, table: `${DatabaseName}.hive` }, checkpointLocation: 'other' });
  expect((await it.run(1)).text).toContain('is not an Iceberg table');
  it.configure({ sink: { ...it.sink, path: `${it.sink.path}elsewhere` } });
  expect((await it.run(1)).text).toContain('Correct the path');
});

test("upkeep is left to Glue's optimizers, and the checkpoint kept out of their way", async () => {
  const it = await open('glue', filesOf([1, 2, 3]), { compactMinFiles: 2 }, { maxFilesPerTrigger: 1 });
  const TableOptimizers = ['compaction', 'orphan_file_deletion'].map((type) => ({
    tableOptimizer: { type, configuration: { enabled: true } },
  }));
  it.front.handle = (exchange) =>
    exchange.request.headers['x-amz-target'].endsWith('Optimizer')
      ? sendJson(exchange.response, 200, { TableOptimizers })
      : pass(exchange);
  expect((await it.run(1)).text).toContain('give that as checkpointLocation');
  it.configure({ checkpointLocation: 'state' });
  await it.run();
  expect(await it.other('result = len(list(t.scan().plan_files()))')).toBe(3);
  expect((await it.ask('doctor')).text).toContain('The catalog compacts small files');
});

test('ClickHouse reads a table of the REST catalog', async () => {
  const it = await open('rest', filesOf([1, 2]), { partitionBy: 'bucket(2, id)' });
  await it.run();
  const location = await it.other('result = t.location()');
  const from = `icebergS3('${weed.s3}/${location.slice('s3://'.length)}/', 'testkey', 'testsecret123')`;
  expect(await clickHouse(`select id::Int32 from ${from} where id = 2`, it.root)).toEqual([[2]]);
});

test('requests are signed as botocore signs them', async () => {
  const it = await open('rest', filesOf([1]));
  const catalog = {
    ...it.sink.catalog,
    signingName: 's3tables',
    region: 'eu-west-1',
    warehouse: 'arn:aws:s3tables:eu-west-1:1:bucket/a b',
  };
  const prefix = encodeURIComponent(catalog.warehouse);
  it.configure({ sink: { ...it.sink, catalog } });
  it.front.handle = (exchange) => {
    const { request, response, forward } = exchange;
    if (request.path === '/v1/config') return sendJson(response, 200, { defaults: {}, overrides: { prefix } });
    const { authorization, ...headers } = request.headers;
    return pass({
      response,
      forward: () => forward({ ...request, headers, target: request.target.replace(`/${prefix}`, '') }),
    });
  };
  await it.run();
  const requests = it.front.requests.map((one) => ({ ...one, body: String(one.body) }));
  const signatures = `
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials
    result = []
    for it in requests:
        given = it["headers"]["authorization"]
        names = given.split("SignedHeaders=")[1].split(",")[0].split(";")
        request = AWSRequest(it["method"], url + it["target"], {name: it["headers"][name] for name in names if name != "x-amz-content-sha256"}, it["body"])
        request.headers["x-amz-content-sha256"] = __import__("hashlib").sha256(it["body"].encode()).hexdigest()
        request.context["timestamp"] = it["headers"]["x-amz-date"]
        auth = SigV4Auth(Credentials("testkey", "testsecret123"), "s3tables", "eu-west-1")
        result.append(given.endswith(auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)))`;
  expect(new Set(await python(signatures, { requests, url: it.front.url }))).toEqual(new Set([true]));
  expect(requests.filter(({ path }) => path.startsWith(`/v1/${prefix}/`)).some(isRestCommit)).toBe(true);
  expect((await it.ask('vacuum', 1)).text).toContain('deletes its old files by itself');
});

/** Makes the catalog demand OAuth, and lend keys for an S3 that takes no others. `lapse` ends all tokens and keys at once. */
async function guarded(it, life = 3_600_000) {
  const gate = await startFaultyProxy(weed.s3);
  onTestFinished(gate.close);
  const state = {
    tokens: new Set(),
    keys: new Map(),
    issued: 0,
    refused: 0,
    lapse: () => [state.tokens, state.keys].map((all) => all.clear()),
  };
  gate.faults.shift = () => (exchange) => {
    if (state.keys.get(/Credential=(\w+)/.exec(exchange.request.headers.authorization)?.[1]) > Date.now())
      return pass(exchange);
    state.refused++;
    return answer(403, '<Error><Code>AccessDenied</Code><Message>The key has lapsed</Message></Error>')(exchange);
  };
  it.front.handle = async ({ request, response, forward }) => {
    if (request.path === '/token') {
      const form = new URLSearchParams(String(request.body));
      if (form.get('client_secret') !== 'open sesame')
        return sendJson(response, 401, {
          error: 'invalid_client',
          error_description: `No ${form.get('client_secret')}`,
        });
      const token = `token-${freshName()}`;
      state.tokens.add(token);
      return sendJson(response, 200, { access_token: token, expires_in: 3600 });
    }
    const { authorization = '', ...headers } = request.headers;
    if (!state.tokens.has(authorization.slice('Bearer '.length)))
      return sendJson(response, 401, { error: { message: `Not ${authorization}` } });
    const reply = await forward({ ...request, headers });
    let text = String(reply.body);
    if (reply.status === 200 && headers['x-iceberg-access-delegation'] === 'vended-credentials') {
      const key = `lent${state.issued++}`;
      state.keys.set(key, Date.now() + life);
      const config = {
        ...s3Of(gate.url),
        's3.access-key-id': key,
        's3.session-token-expires-at-ms': String(state.keys.get(key)),
      };
      const lent = [
        { prefix: 's3://warehouse', config },
        { prefix: 's3://', config: { 's3.access-key-id': 'wrong' } },
      ];
      text = text.replace('{', `{"storage-credentials":${JSON.stringify(lent)},`);
    }
    response.writeHead(reply.status).end(text);
  };
  const catalog = {
    ...it.sink.catalog,
    clientId: 'loader',
    clientSecret: 'open sesame',
    oauthUri: `${it.front.url}/token`,
  };
  return Object.assign(state, { sink: { ...it.sink, catalog } });
}

test('OAuth tokens and vended credentials are renewed, in the daemon and on a Temporal worker, and are stored nowhere', async () => {
  const temporal = await startTemporal(scratch());
  onTestFinished(() => temporal.close());
  const it = await open('rest', filesOf([1]));
  const guard = await guarded(it);
  const stream = {
    source: it.at('in'),
    checkpointLocation: it.at('state'),
    sink: guard.sink,
    options: { inferColumnTypes: true },
  };
  const config = temporalConfig({ address: temporal.address, taskQueue: freshName() }, { orders: stream });
  const worker = await startWorker(config);
  const daemon = start(['run', config]);
  const batches = () => daemon.logs.filter(({ event }) => event === 'batch').length;
  await expect.poll(batches).toBe(1);
  guard.lapse();
  writeFiles(it.root, filesOf([2]));
  await expect.poll(batches).toBe(2);
  expect([
    guard.refused > 0,
    worker.tasks().length > 1,
    daemon.logs.filter(({ level, event }) => level !== 'info' && event !== 'health'),
  ]).toEqual([true, true, []]);
  daemon.child.kill('SIGKILL');
  await daemon.ended;
  it.front.handle = pass;
  expect(await it.ids()).toEqual([1, 2]);
  const stored = filesUnder(it.at('state')).map((key) => readFileSync(it.at(`state/${key}`)));
  expect([daemon.stderr, worker.stderr, ...stored].join()).not.toMatch(/sesame|token-t|lent\d/);
});

test('credentials are renewed ahead of their end, and doctor names a wrong secret or token without showing it', async () => {
  const it = await open('rest', filesOf([1]));
  const guard = await guarded(it, 600_000);
  const place = project({}, { source: it.at('in'), checkpointLocation: 'state', sink: guard.sink });
  await place.run();
  const { issued } = guard;
  it.write(filesOf([2]));
  vi.useFakeTimers({ now: Date.now() + 540_000, toFake: ['Date'], shouldAdvanceTime: true });
  await place.run().finally(() => vi.useRealTimers());
  expect([guard.issued - issued, guard.refused]).toEqual([1, 0]);

  for (const [catalog, said] of [
    [{ ...guard.sink.catalog, clientSecret: 'hunter2' }, 'gave no token: No ***'],
    [{ ...it.sink.catalog, token: 'hunter2' }, 'Check the token'],
  ]) {
    place.configure({ sink: { ...it.sink, catalog } });
    const { text } = await place.ask('doctor', 1);
    expect([text.includes(said), text.includes('hunter2')], text).toEqual([true, false]);
  }
  guard.tokens.add('given');
  place.configure({ sink: { ...it.sink, catalog: { ...it.sink.catalog, token: 'given' } } });
  await place.ask('doctor');
});
