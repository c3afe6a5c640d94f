import { describe, expect, onTestFinished, test } from 'vitest';
import { examine } from '../../src/operations/doctor.js';
import { publish } from '../../src/sinks/files/publish.js';
import { openStore } from '../../src/storage/open.js';
import { optionFlags, sorted } from '../support/cli.js';
import { specFor } from '../support/decode.js';
import { deltaQueries, python } from '../support/delta-rs.js';
import { startFakeGcs } from '../support/fake-gcs.js';
import { longshore, workspace } from '../support/in-process.js';
import { onMinio } from '../support/remote-stream.js';
import {
  keysOf,
  newAzureLocation,
  newGcsLocation,
  newLocalLocation,
  newS3Location,
  put,
  textOf,
} from '../support/stores.js';

const PLACES = ['a/b', 'B B', '%20', '10:00', 'a+b=c#?', 'é😀', 'NULL', '..', ' '];
const jsonLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

const READ_FOLDER = `
import json, os, sys, pyarrow as pa, pyarrow.dataset as ds, pyarrow.fs as fs
folder, files = sys.argv[1], fs.LocalFileSystem()
if folder.startswith("s3://"):
    keys = dict(access_key=os.environ["AWS_ACCESS_KEY_ID"], secret_key=os.environ["AWS_SECRET_ACCESS_KEY"])
    folder, files = folder[5:], fs.S3FileSystem(endpoint_override=os.environ["TEST_MINIO"], region="us-east-1", **keys)
hive = ds.partitioning(pa.schema([("p", pa.string())]), flavor="hive")
rows = ds.dataset(folder, filesystem=files, format=sys.argv[2], partitioning=hive).to_table(columns=["p", "id"])
print(json.dumps([[row["p"], str(row["id"])] for row in rows.to_pylist()]), flush=True)
os._exit(0)
`;

async function load({ source, table }, options) {
  const run = await longshore(['load', source, table, '--json', ...optionFlags(options)]);
  expect(run.status, run.stderr).toBe(0);
}

describe.each([
  ['on disk', workspace, 'parquet', 'gzip'],
  ['on MinIO', onMinio, 'csv', 'zstd'],
])('%s', (_, arrange, format, compression) => {
  test(`delta-rs reads partition values of every type unchanged, from ${compression} files`, async () => {
    const keys =
      'p STRING, ok BOOLEAN, l BIGINT, f FLOAT, d DOUBLE, n DECIMAL(20,2), day DATE, at TIMESTAMP, ntz TIMESTAMP_NTZ';
    const typed =
      '"ok":true,"l":-9007199254740993,"f":0.5,"d":1e21,"n":0.05,"day":"0001-01-01",' +
      '"at":"1969-12-31T23:59:59.000001Z","ntz":"2026-01-01 10:00:00.5"';
    const values = [...PLACES, 'x'.repeat(1000), null, '', 'y'.repeat(5000)];
    const place = await arrange({ 'a.json': `${jsonLines(values.map((p, id) => ({ id, p })))}{"id":99,${typed}}` });
    await load(place, { schema: `id INT, ${keys}`, partitionBy: 'p,ok,l,f,d,n,day,at,ntz', compression });

    const queries = [null, 'select * from t order by id', "select id from t where p = '%20'"];
    const [byArrow, bySql, filtered] = await deltaQueries(place.table, queries);
    expect(sorted(byArrow)).toEqual(sorted(bySql));
    expect(bySql.slice(0, -3).map(({ p }) => p)).toEqual(values.slice(0, -2));
    const rescued = bySql.slice(-3, -1).map((row) => [row.p, JSON.parse(row._rescued_data).p]);
    expect(rescued).toEqual(values.slice(-2).map((value) => [null, value]));
    expect(bySql.at(-1)).toMatchObject({
      ...{ ok: true, l: '-9007199254740993', f: 0.5, d: '1e+21', n: '0.05', day: '0001-01-01' },
      ...{ at: '1969-12-31 23:59:59.000001+00:00', ntz: '2026-01-01 10:00:00.500000' },
    });
    expect(filtered).toEqual([{ id: 2 }]);
  });

  test(`pyarrow reads a partitioned folder of ${format} files, once`, async () => {
    const rows = [...PLACES, null].map((p, id) => ({ p, id: `i${id}` }));
    const place = await arrange({ 'a.json': jsonLines(rows) });
    const options = {
      'sink.format': format,
      partitionBy: 'p',
      compression,
      ...(format === 'csv' && { 'sink.header': true }),
    };
    await load(place, options);
    await load(place, options);
    const read = JSON.parse(await python('-c', READ_FOLDER, place.table, format));
    expect(sorted(read)).toEqual(sorted(rows.map(({ p, id }) => [p, id])));
  });
});

test('doctor finds a folder on MinIO in order', async () => {
  const { source, table } = await onMinio({ 'a.json': '{"id":1}' });
  const checks = await examine(specFor({ 'sink.format': 'csv' }, { source, table }), openStore, false);
  expect(checks.filter(({ result }) => result !== 'ok')).toEqual([]);
});

async function newFakeGcsLocation() {
  const fake = await startFakeGcs();
  onTestFinished(() => fake.close());
  return newGcsLocation(fake);
}

test.each([
  ['on disk', newLocalLocation],
  ['on MinIO', newS3Location],
  ['on Azurite', newAzureLocation],
  ['on a fake Cloud Storage', newFakeGcsLocation],
])('a part is published by rivals, and not again once it is consumed, %s', async (_, newLocation) => {
  const store = await openStore(await newLocation());
  const [staged, final] = ['_delta_log/.longshore/.staged/a b+%', 'p=a%2Fb é/part-1.json'];
  await put(store, staged, 'rows');
  await Promise.all([1, 2, 3].map(() => publish(store, staged, final)));
  expect([await keysOf(store.list('')), await textOf(store, final)]).toEqual([[final], 'rows']);
  await store.delete(final);
  await publish(store, staged, final);
  expect(await keysOf(store.list(''))).toEqual([]);
});
