import { gzipSync } from 'node:zlib';
import { Storage } from '@google-cloud/storage';
import { afterAll, afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { splitBucket } from '../../src/storage/location.js';
import { moveObject } from '../../src/storage/move.js';
import { openStore } from '../../src/storage/open.js';
import { storeContract } from '../contracts/store.js';
import { startFakeGcs } from '../support/fake-gcs.js';
import { answer } from '../support/faulty-proxy.js';
import { sendJson, serve } from '../support/loopback.js';
import { scratch, writeFiles } from '../support/scratch.js';
import { bytesOf, inChunks, keysOf, newGcsLocation, newLocalLocation, put, textOf } from '../support/stores.js';
import { faultContract } from './faults.js';

const gcs = await startFakeGcs();
afterAll(gcs.close);
afterEach(() => vi.unstubAllEnvs());

describe('local disk', () => storeContract(newLocalLocation));

describe('the GCS fake', () => storeContract(() => newGcsLocation(gcs)));

describe('the GCS fake on a bad network', () =>
  faultContract(() => newGcsLocation(gcs), {
    emptyPage: ({ pageToken }) => answer(200, JSON.stringify({ nextPageToken: pageToken })),
    encryption: 'kmsKeyName',
  }));

describe('GCS', () => {
  test("reads an object stored gzipped as it is stored, as the SDK's own download does", async () => {
    const location = newGcsLocation(gcs);
    const packed = gzipSync('text');
    const file = new Storage({ apiEndpoint: gcs.url }).bucket(splitBucket(location.url).bucket).file('root/k');
    await file.save(packed, { metadata: { contentEncoding: 'gzip' }, validation: 'md5' });
    expect(await bytesOf((await openStore(location)).read('k'))).toEqual(packed);
    expect(await file.download({ decompress: false, validation: false })).toEqual([packed]);
  });

  test('names the project that pays in every request', async () => {
    const { url, settings } = newGcsLocation(gcs);
    const store = await openStore({ url, settings: { ...settings, userProject: 'payer' } });
    gcs.requests.length = 0;
    await store.write('streamed', inChunks(Buffer.from('x')));
    await moveObject(store, 'k', await put(store, 'k'), store, 'to');
    expect([await keysOf(store.list('')), await textOf(store, 'to')]).toEqual([['streamed', 'to'], 'k']);
    // An upload's session was begun in the payer's name.
    expect(gcs.requests.filter(({ query }) => query.userProject !== 'payer' && !query.upload_id)).toEqual([]);
  });

  test('follows STORAGE_EMULATOR_HOST, with or without a scheme', async () => {
    for (const host of [gcs.url, new URL(gcs.url).host]) {
      vi.stubEnv('STORAGE_EMULATOR_HOST', host);
      const store = await openStore({ url: newGcsLocation(gcs).url, settings: {} });
      await put(store, 'k');
      expect([await keysOf(store.list('')), await textOf(store, 'k')]).toEqual([['k'], 'k']);
    }
  });

  async function openWithWorkloadIdentity(exchangeToken) {
    const tokens = await serve((_, response) => exchangeToken(response));
    onTestFinished(tokens.close);
    const folder = scratch();
    const identity = {
      type: 'external_account',
      audience: 'test',
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      token_url: tokens.url,
      credential_source: { file: `${folder}/token` },
    };
    writeFiles(folder, { token: 'subject', 'identity.json': JSON.stringify(identity) });
    const { url, settings } = newGcsLocation(gcs);
    return openStore({ url, settings: { ...settings, projectId: 'test', keyFile: `${folder}/identity.json` } });
  }

  test("sends a workload identity's token with every request", async () => {
    const store = await openWithWorkloadIdentity((it) => sendJson(it, 200, { access_token: 'tok', expires_in: 3600 }));
    gcs.requests.length = 0;
    await put(store, 'k');
    await store.write('streamed', inChunks(Buffer.from('x')));
    await textOf(store, 'k');
    expect(new Set(gcs.requests.map(({ headers }) => headers.authorization))).toEqual(new Set(['Bearer tok']));
  });

  test('sends a given token, such as a catalog lends', async () => {
    const { url, settings } = newGcsLocation(gcs);
    const store = await openStore({ url, settings: { ...settings, projectId: 'test', accessToken: 'lent' } });
    gcs.requests.length = 0;
    await put(store, 'k');
    await textOf(store, 'k');
    expect(new Set(gcs.requests.map(({ headers }) => headers.authorization))).toEqual(new Set(['Bearer lent']));
  });

  test.each([403, 404])('a token refused with %i is no verdict on an object', async (status) => {
    const store = await openWithWorkloadIdentity((it) => sendJson(it, status, { error: 'invalid_grant' }));
    await expect(store.stat('k')).rejects.toMatchObject({ fault: 'other' });
    await expect(textOf(store, 'k')).rejects.toMatchObject({ fault: 'other' });
  });
});
