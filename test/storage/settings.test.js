import { afterEach, describe, expect, test, vi } from 'vitest';
import { ConfigError } from '../../src/errors.js';
import { azureSettings } from '../../src/storage/access/azure.js';
import { canonicalUrl, splitBucket } from '../../src/storage/location.js';
import { openStore } from '../../src/storage/open.js';
import { Remote } from '../../src/storage/remote.js';
import { checkSettings, settingsOfOptions, storageSettings } from '../../src/storage/settings.js';

const LAKE = 'abfss://box@acct.dfs.core.windows.net';

afterEach(() => vi.unstubAllEnvs());

describe('locations', () => {
  test.each([
    ['s3a://b/In/', 's3://b/In'],
    ['GS://b/In/a?.json', 'gs://b/In/a?.json'],
    ['az://box/In//', 'az://box/In'],
    ['abfs://box@acct.dfs.core.windows.net/In', `${LAKE}/In`],
    ['wasbs://Box@Acct.blob.core.windows.net/In/', `${LAKE}/In`],
    ['wasbs://box@acct.blob.core.chinacloudapi.cn', 'abfss://box@acct.dfs.core.chinacloudapi.cn'],
  ])('%s is %s', (text, canonical) => expect(canonicalUrl(text, '/')).toBe(canonical));

  test.each([
    `${LAKE}/in?sv=1&sig=hush`,
    'https://acct.blob.core.windows.net/box?sig=hush',
    'az://acct:hush@box/in',
    'gs://me:hush@b/in',
  ])('%s is refused without being repeated', (text) => {
    expect(() => canonicalUrl(text, '/')).toThrow(ConfigError);
    expect(() => canonicalUrl(text, '/')).not.toThrow(/hush/);
  });

  test('an Azure location splits into its parts', () => {
    const parts = { bucket: 'box', prefix: 'a@b/', account: 'acct', domain: 'core.windows.net' };
    expect(splitBucket(`${LAKE}/a@b/`)).toEqual(parts);
  });
});

describe('settings', () => {
  test.each([
    ['gs://b/', { kmsKeyId: 'k' }, /kmsKeyId cannot apply to gs:\/\/b\/; .*kmsKeyName/],
    ['/data/', { region: 'r' }, /a local folder has no settings/],
    ['s3://b/', { accessKeyId: 'k' }, /go together/],
    ['az://b/', { accountKey: 'k', sasToken: 's' }, /not both/],
  ])('%s refuses %o', (url, settings, message) => expect(() => checkSettings(url, settings)).toThrow(message));

  test('the schema refuses half a service principal', () => {
    expect(storageSettings.safeParse({ clientSecret: 's', clientId: 'c' }).error.message).toMatch(/needs tenantId/);
  });

  test("Auto Loader's options become only the settings that were given", () => {
    const settings = settingsOfOptions({ awsAccessKey: 'a', awsSecretKey: 's', roleArn: 'r', format: 'json' });
    expect(settings).toStrictEqual({ accessKeyId: 'a', secretAccessKey: 's', roleArn: 'r' });
    expect(() => checkSettings('s3://b/', settings)).not.toThrow();
  });

  test("the environment's Azure secret is used only for its own account", () => {
    const connectionString = 'AccountName=other;AccountKey=a2V5';
    vi.stubEnv('AZURE_STORAGE_CONNECTION_STRING', connectionString);
    expect(azureSettings({ url: 'az://box/', settings: {} })).toEqual({ account: 'other', connectionString });
    expect(azureSettings({ url: `${LAKE}/`, settings: {} })).toEqual({ account: 'acct' });
    expect(() => azureSettings({ url: `${LAKE}/`, settings: { connectionString } })).toThrow(/two storage accounts/);
  });

  test('az:// with no account says how to give one', async () => {
    await expect(openStore({ url: 'az://box/', settings: {} })).rejects.toThrow(/AZURE_STORAGE_ACCOUNT/);
  });
});

describe('a call to a cloud', () => {
  const remote = new Remote((cause) => ({ fault: 'other', detail: cause.message }), { clientSecret: 'hush' });
  const call = { operation: 'read', location: 'az://box/k' };

  test('fails without the secrets that a server echoed', async () => {
    const echo = () => Promise.reject(new Error('hush refused at https://host/k?sig=quiet'));
    await expect(remote.call(call, echo)).rejects.toThrow(
      /^Cannot read az:\/\/box\/k: \*\*\* refused at https:\/\/host\/k$/,
    );
  });

  test('is given up, and its request aborted, after a long silence', async () => {
    const request = new AbortController();
    await expect(remote.call({ ...call, request, patience: 1 }, () => new Promise(() => {}))).rejects.toThrow(
      /no answer/,
    );
    expect(request.signal.aborted).toBe(true);
  });
});
