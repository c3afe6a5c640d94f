import { resolve } from 'node:path';
import { z } from 'zod';
import { ConfigError } from '../errors.js';
import { flag } from '../option-values.js';
import { type Cloud, cloudOf, isLocal, isSftp } from './location.js';

const text = z.string().min(1);
const httpUrl = z.url({ protocol: /^https?$/ });

const ANY_CLOUD = {
  endpoint: httpUrl,
  /** Of SQS, Queue Storage or Pub/Sub. */
  queueEndpoint: httpUrl,
};

const BY_CLOUD = {
  aws: {
    region: text,
    accessKeyId: text,
    secretAccessKey: text,
    sessionToken: text,
    forcePathStyle: flag,
    roleArn: text,
    roleExternalId: text,
    roleSessionName: text,
    stsEndpoint: httpUrl,
    /** What we write is encrypted with this key (SSE-KMS). */
    kmsKeyId: text,
    /** Agrees to pay for the requests to a bucket whose owner demands it. */
    requesterPays: flag,
  },
  azure: {
    account: text,
    accountKey: text,
    sasToken: text,
    connectionString: text,
    tenantId: text,
    /** Of a service principal, or without a secret, of a managed or workload identity. */
    clientId: text,
    clientSecret: text,
    /** What we write is encrypted in this scope. */
    encryptionScope: text,
  },
  google: {
    projectId: text,
    /** A service account's key, or a workload identity configuration. */
    keyFile: text,
    /** The service account's numeric id. */
    client: text,
    clientEmail: text,
    privateKey: text,
    privateKeyId: text,
    /** An OAuth token, which is used as it is and never renewed. */
    accessToken: text,
    /** What we write is encrypted with this key. */
    kmsKeyName: text,
    /** The project that pays for the requests to a bucket whose owner demands it. */
    userProject: text,
  },
} satisfies Record<Cloud, z.ZodRawShape>;

const SFTP = {
  sftpPassword: text,
  sftpKeyFile: text,
  sftpPrivateKey: text,
  sftpPassphrase: text,
  /** Fingerprints or public keys. */
  sftpHostKey: text.regex(
    /SHA256:[\w+/]{43}|\bAAAA/,
    'must be a fingerprint that starts with SHA256:, or a public key',
  ),
  sftpKnownHostsFile: text,
};

/** What decrypts the files of a source in any store. */
const PGP = { pgpKeyFile: text, pgpPrivateKey: text, pgpPassphrase: text };

const fields = z
  .strictObject({ ...SFTP, ...PGP, ...ANY_CLOUD, ...BY_CLOUD.aws, ...BY_CLOUD.azure, ...BY_CLOUD.google })
  .partial();

export type StorageSettings = z.infer<typeof fields>;
type Name = keyof StorageSettings;

const TOGETHER: [Name, Name][] = [
  ['accessKeyId', 'secretAccessKey'],
  ['clientEmail', 'privateKey'],
];

const NEEDS: [Name, Name][] = [
  ['sessionToken', 'accessKeyId'],
  ['roleExternalId', 'roleArn'],
  ['roleSessionName', 'roleArn'],
  ['stsEndpoint', 'roleArn'],
  ['clientSecret', 'clientId'],
  ['clientSecret', 'tenantId'],
  ['client', 'privateKey'],
  ['privateKeyId', 'privateKey'],
];

const RIVALS: [Name, Name][] = [
  ['accountKey', 'sasToken'],
  ['connectionString', 'accountKey'],
  ['connectionString', 'sasToken'],
  ['connectionString', 'endpoint'],
  ['connectionString', 'queueEndpoint'],
  ['keyFile', 'privateKey'],
  ['accessToken', 'keyFile'],
  ['accessToken', 'privateKey'],
  ['sftpKeyFile', 'sftpPrivateKey'],
  ['sftpHostKey', 'sftpKnownHostsFile'],
  ['pgpKeyFile', 'pgpPrivateKey'],
];

function conflictsIn(settings: StorageSettings): string[] {
  return [
    ...TOGETHER.filter(([a, b]) => !settings[a] !== !settings[b]).map(([a, b]) => `${a} and ${b} go together`),
    ...NEEDS.filter(([a, b]) => settings[a] && !settings[b]).map(([a, b]) => `${a} needs ${b}`),
    ...RIVALS.filter(([a, b]) => settings[a] && settings[b]).map(([a, b]) => `give ${a} or ${b}, not both`),
  ];
}

/** How to reach a store and its queue, where the SDK's usual chain is not enough. May hold secrets. */
export const storageSettings = fields.superRefine((settings, context) => {
  for (const message of conflictsIn(settings)) context.addIssue({ code: 'custom', message });
});

/** Refuses settings that would have no effect at the canonical `url`, or that contradict each other once merged. */
export function checkSettings(url: string, settings: StorageSettings): void {
  const cloud = cloudOf(url);
  const known = { ...(cloud ? { ...ANY_CLOUD, ...BY_CLOUD[cloud] } : isSftp(url) && SFTP), ...PGP };
  const strays = Object.entries(settings).filter(([name, value]) => value !== undefined && !(name in known));
  if (strays.length > 0) {
    const choices = isLocal(url)
      ? 'a local folder has no settings but those for PGP'
      : `its settings are ${Object.keys(known).join(', ')}`;
    throw new ConfigError(`${strays.map(([name]) => name).join(', ')} cannot apply to ${url}; ${choices}`);
  }
  const conflicts = conflictsIn(settings);
  if (conflicts.length > 0) throw new ConfigError(`${url}: ${conflicts.join('; ')}`);
}

/** With the files that they name found from `baseDir`. */
export function withFilesFrom(baseDir: string, settings: StorageSettings): StorageSettings {
  const entries = Object.entries(settings);
  return Object.fromEntries(
    entries.map(([name, it]) => [name, name.endsWith('File') ? resolve(baseDir, String(it)) : it]),
  );
}

/** Auto Loader's credential options, and those for SFTP and PGP, as a zod shape. */
export const credentialOptions = {
  ...z.object({ ...SFTP, ...PGP }).partial().shape,
  awsAccessKey: fields.shape.accessKeyId,
  awsSecretKey: fields.shape.secretAccessKey,
  ...fields.pick({
    roleArn: true,
    roleExternalId: true,
    roleSessionName: true,
    stsEndpoint: true,
    region: true,
    connectionString: true,
    tenantId: true,
    clientId: true,
    clientSecret: true,
    projectId: true,
    client: true,
    clientEmail: true,
    privateKey: true,
    privateKeyId: true,
  }).shape,
};

export type CredentialOptions = z.infer<z.ZodObject<typeof credentialOptions>>;

/** Holds only what was given, so it can be spread over other settings. Other options in `options` are passed over. */
export function settingsOfOptions(options: CredentialOptions): StorageSettings {
  const { awsAccessKey, awsSecretKey, ...sameNames } = z.object(credentialOptions).parse(options);
  const settings = { ...sameNames, accessKeyId: awsAccessKey, secretAccessKey: awsSecretKey };
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
}

/** The settings whose values must never be shown. */
export const SECRET_SETTINGS: readonly Name[] = [
  'secretAccessKey',
  'sessionToken',
  'accountKey',
  'sasToken',
  'connectionString',
  'clientSecret',
  'privateKey',
  'accessToken',
  'sftpPassword',
  'sftpPrivateKey',
  'sftpPassphrase',
  'pgpPrivateKey',
  'pgpPassphrase',
];
