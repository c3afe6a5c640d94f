import { afterAll, beforeAll, expect, test } from 'vitest';
import { openStore } from '../../src/storage/open.js';
import { longshore, optionFlags } from '../support/cli.js';
import { configFile } from '../support/daemon.js';
import { lines } from '../support/engine.js';
import { startFakeGcs } from '../support/fake-gcs.js';
import { longshore as inProcess } from '../support/in-process.js';
import { idsByDeltaRs, upload } from '../support/remote-stream.js';
import { scratch } from '../support/scratch.js';
import {
  AZURITE_KEYS,
  keysOf,
  newAzureLocation,
  newGcsLocation,
  newLocalLocation,
  newS3Location,
  serverAt,
  textOf,
} from '../support/stores.js';

let gcs;
beforeAll(async () => {
  gcs = await startFakeGcs();
});
afterAll(() => gcs.close());

const STORES = { local: newLocalLocation, s3: newS3Location, azure: newAzureLocation, gcs: () => newGcsLocation(gcs) };
const keysIn = async (location) => keysOf((await openStore(location)).list(''));

const azuriteOptions = () => ({
  azure_storage_account_name: AZURITE_KEYS.account,
  azure_storage_account_key: AZURITE_KEYS.accountKey,
  azure_storage_endpoint: serverAt('TEST_AZURITE'),
  allow_http: 'true',
});

test.each([
  ['azure', 'azure', 'azure'],
  ['gcs', 's3', 'azure'],
  ['s3', 'azure', 'gcs'],
  ['azure', 'gcs', 's3'],
  ['local', 's3', 'local'],
])('from %s into %s, with the checkpoint and the archive on %s', async (...kinds) => {
  const [source, table, checkpoint] = await Promise.all(kinds.map((kind) => STORES[kind]()));
  const archive = { ...checkpoint, url: `${checkpoint.url}archive/` };
  const options = {
    settleTime: 0,
    cleanSource: 'MOVE',
    'cleanSource.retentionDuration': 0,
    'cleanSource.moveDestination': archive.url,
  };
  const config = configFile({ s: { source, table, checkpoint, options } });
  // One real process shows that its threads reach each store.
  for (const [command, files] of [
    [longshore, { 'a b.json': lines(1), 'd/a+b.csv': 'id\n2\n' }],
    [inProcess, { '100%.json': '{"id":3,"more":true}' }],
  ]) {
    await upload(source, files);
    const run = await command(['run', config, '--once', '--json'], { env: { LONGSHORE_CACHE_DIR: scratch() } });
    const count = Object.keys(files).length;
    expect([run.status, run.json.rows, run.json.cleanedFiles], run.stderr).toEqual([0, count, count]);
  }
  expect([await keysIn(source), await keysIn(archive)]).toEqual([[], ['100%.json', 'a b.json', 'd/a+b.csv']]);
  const queried = await longshore([
    'query',
    table.url,
    'select id::int as id from t order by 1',
    '--config',
    config,
    '--json',
  ]);
  expect(queried.json.map(({ id }) => id)).toEqual([1, 2, 3]);
  // delta-rs cannot read from the fake of GCS.
  if (kinds[1] !== 'gcs')
    expect(await idsByDeltaRs(table.url, kinds[1] === 'azure' ? azuriteOptions() : undefined)).toEqual([1, 2, 3]);
});

test('Azure by its usual variable, with abfss:// and wasbs:// as one place', async () => {
  const [source, table] = [await newAzureLocation(), newLocalLocation()];
  await upload(source, { 'a.json': lines(1) });
  const { account, accountKey } = AZURITE_KEYS;
  const env = {
    AZURE_STORAGE_CONNECTION_STRING: `DefaultEndpointsProtocol=http;AccountName=${account};AccountKey=${accountKey};BlobEndpoint=${serverAt('TEST_AZURITE')}`,
  };
  const rows = [];
  for (const [scheme, host] of [
    ['abfss', 'dfs'],
    ['wasbs', 'blob'],
  ]) {
    const url = source.url.replace(/^az:\/\/([^/]+)/, `${scheme}://$1@${account}.${host}.core.windows.net`);
    rows.push((await longshore(['load', url, table.url, '--json'], { env })).json.rows);
  }
  expect(rows).toEqual([1, 0]);
});

test("Auto Loader's credential options reach the source, and neither logs nor receipts", async () => {
  const [source, table] = [await newS3Location(), newLocalLocation()];
  await upload(source, { 'a.json': lines(1) });
  const load = (awsSecretKey) =>
    longshore(['load', source.url, table.url, ...optionFlags({ 'cloudFiles.awsAccessKey': 'testkey', awsSecretKey })], {
      env: { AWS_ACCESS_KEY_ID: 'nobody' },
    });
  const refused = await load('wrong-secret');
  expect([refused.status, refused.stderr]).toEqual([1, expect.stringContaining(`Cannot list ${source.url}`)]);
  const run = await load('testsecret123');
  const receipt = await textOf(
    await openStore(table),
    '_delta_log/.longshore/default/receipts/00000000000000000001~json',
  );
  expect([run.status, /wrong-secret|testsecret123/.test(refused.stderr + run.stderr + receipt)]).toEqual([0, false]);
});

test('doctor says what is wrong where, and leaves nothing behind', async () => {
  const [source, table, checkpoint] = [await newS3Location(), await newAzureLocation(), await newS3Location()];
  const config = configFile({ s: { source, table, checkpoint: { ...checkpoint, url: 's3://no-such-bucket/c/' } } });
  const { status, json } = await longshore(['doctor', config, '--json']);
  const resultsOf = (name) =>
    json.checks.filter(({ place }) => place === name).map(({ check, result }) => `${check} ${result}`);
  expect([status, resultsOf('source'), resultsOf('table'), resultsOf('checkpoint').slice(0, 2)]).toEqual([
    1,
    ['list ok', 'read untested'],
    ['list ok', 'write ok', 'read ok', 'delete ok', 'create-if-absent ok', 'features ok', 'upkeep ok'],
    ['list failed', 'write untested'],
  ]);
  expect([await keysIn(source), await keysIn(table)]).toEqual([[], []]);
});

test.each(['s3', 'azure', 'gcs'])('a mistyped prefix on %s is named, with the folder that was meant', async (kind) => {
  const [root, table] = await Promise.all([STORES[kind](), STORES.local()]);
  await upload(root, { 'landing/orders/a.json': lines(1), 'landing/refunds/a.json': lines(2) });
  const config = configFile({ s: { source: { ...root, url: `${root.url}landing/ordrs/2026/` }, table } });
  const cause = `${root.url}landing/ has no folder ordrs. Did you mean orders?`;
  const run = await inProcess(['run', config, '--once']);
  expect([run.status, run.stderr]).toEqual([0, expect.stringContaining(cause)]);
  expect((await inProcess(['preview', config])).stdout).toContain(cause);
});
