import { resolve } from 'node:path';
import { z } from 'zod';
import {
  type Declarations,
  type Option,
  type ReaderDeclarations,
  type ReaderOption,
  shapeOf,
} from '../declared-options.js';
import { ConfigError } from '../errors.js';
import { flag } from '../option-values.js';
import { type Cloud, cloudOf, isLocal, isSftp } from './location.js';

const text = z.string().min(1);
const httpUrl = z.url({ protocol: /^https?$/ });

/** Marks a setting that is also an option of a source. */
const READS_TOO = { differs: 'It is used to read the source too, and not only for notifications.' };

export const ANY_CLOUD = {
  endpoint: {
    value: httpUrl,
    about:
      "Gives the URL of the store, in place of the cloud's own. On S3 it turns on path-style addressing, unless " +
      '`forcePathStyle` is `false`.',
  },
  queueEndpoint: {
    value: httpUrl,
    about: "Gives the URL of SQS, Queue Storage or Pub/Sub, in place of the cloud's own.",
  },
} satisfies Declarations;

export const BY_CLOUD = {
  aws: {
    region: { value: text, about: 'Names the AWS region.', autoLoader: READS_TOO },
    accessKeyId: { value: text, about: 'Gives the id of an AWS access key. It goes with `secretAccessKey`.' },
    secretAccessKey: { value: text, about: 'Gives the secret of that access key.' },
    sessionToken: { value: text, about: 'Gives the session token of a temporary access key.' },
    forcePathStyle: {
      value: flag,
      about: "Puts the bucket's name in the path of a request, rather than in its host.",
      default: 'on if there is an `endpoint`',
    },
    roleArn: { value: text, about: 'Names an AWS role to assume.', autoLoader: READS_TOO },
    roleExternalId: {
      value: text,
      about: 'Gives the external id with which `roleArn` is assumed.',
      autoLoader: READS_TOO,
    },
    roleSessionName: {
      value: text,
      about: 'Names the session in which `roleArn` is assumed.',
      default: '`longshore`',
      autoLoader: READS_TOO,
    },
    stsEndpoint: {
      value: httpUrl,
      about: 'Gives the URL of the STS service that is asked for `roleArn`.',
      autoLoader: READS_TOO,
    },
    kmsKeyId: { value: text, about: 'Encrypts what Longshore writes with this KMS key (SSE-KMS).' },
    requesterPays: {
      value: flag,
      about: 'Agrees to pay for the requests to a bucket whose owner demands it.',
    },
  },
  azure: {
    account: { value: text, about: "Names the Azure storage account, where the location's URL does not." },
    accountKey: {
      value: text,
      about: "Gives the account's shared key. Give only one of `accountKey`, `sasToken` and `connectionString`.",
    },
    sasToken: { value: text, about: 'Gives a shared access signature.' },
    connectionString: {
      value: text,
      about: 'Gives an Azure connection string, which holds the account, its endpoints and a shared secret.',
      autoLoader: READS_TOO,
    },
    tenantId: {
      value: text,
      about: 'Gives the tenant of an Azure service principal or workload identity.',
      autoLoader: READS_TOO,
    },
    clientId: {
      value: text,
      about:
        'Gives the id of an Azure service principal. Without `clientSecret`, it is the id of a managed or workload ' +
        'identity.',
      autoLoader: READS_TOO,
    },
    clientSecret: {
      value: text,
      about: "Gives the service principal's secret. It needs `clientId` and `tenantId`.",
      autoLoader: READS_TOO,
    },
    encryptionScope: { value: text, about: 'Encrypts what Longshore writes in this encryption scope.' },
  },
  google: {
    projectId: { value: text, about: 'Names the Google Cloud project.', autoLoader: READS_TOO },
    keyFile: {
      value: text,
      about: "Names a file that holds a service account's key, or a workload identity configuration.",
    },
    client: {
      value: text,
      about: 'Gives the numeric id of the Google service account whose key is in `privateKey`.',
      autoLoader: READS_TOO,
    },
    clientEmail: {
      value: text,
      about: 'Gives the email address of a Google service account. It goes with `privateKey`.',
      autoLoader: READS_TOO,
    },
    privateKey: { value: text, about: "Gives that service account's private key, inline.", autoLoader: READS_TOO },
    privateKeyId: { value: text, about: 'Gives the id of that private key.', autoLoader: READS_TOO },
    accessToken: { value: text, about: 'Gives an OAuth token, which is used as it is and never renewed.' },
    kmsKeyName: { value: text, about: 'Encrypts what Longshore writes with this Cloud KMS key.' },
    userProject: {
      value: text,
      about: 'Names the project that pays for the requests to a bucket whose owner demands it.',
    },
  },
} satisfies Record<Cloud, Record<string, Option | ReaderOption>>;

export const SFTP = {
  sftpPassword: {
    value: text,
    about: "Gives the SFTP user's password, which also answers a server's prompt.",
    autoLoader: 'own',
  },
  sftpKeyFile: { value: text, about: "Names the file that holds the SFTP user's private key.", autoLoader: 'own' },
  sftpPrivateKey: {
    value: text,
    about: 'Gives that private key inline, in place of `sftpKeyFile`.',
    autoLoader: 'own',
  },
  sftpPassphrase: { value: text, about: "Unlocks the SFTP user's private key.", autoLoader: 'own' },
  sftpHostKey: {
    value: text.regex(/SHA256:[\w+/]{43}|\bAAAA/, 'must be a fingerprint that starts with SHA256:, or a public key'),
    about:
      "Gives the server's fingerprint, which starts with `SHA256:`, or its public key. Give several while the " +
      'server changes its key.',
    autoLoader: 'own',
  },
  sftpKnownHostsFile: {
    value: text,
    about:
      'Names a file of known hosts, in place of `sftpHostKey`. Hashed names and `@revoked` lines count, and ' +
      'wildcards and certificates do not.',
    default: '`~/.ssh/known_hosts`',
    autoLoader: 'own',
  },
} satisfies ReaderDeclarations;

/** What decrypts the files of a source in any store. */
export const PGP = {
  pgpKeyFile: {
    value: text,
    about:
      "Names a file with one or more private keys that decrypt the source's files, as `gpg --export-secret-keys` " +
      'writes them.',
    autoLoader: 'own',
  },
  pgpPrivateKey: {
    value: text,
    about: 'Gives those keys inline and armoured, in place of `pgpKeyFile`.',
    autoLoader: 'own',
  },
  pgpPassphrase: {
    value: text,
    about: 'Unlocks the PGP keys. With no key, it is the secret of files that were encrypted with `gpg --symmetric`.',
    autoLoader: 'own',
  },
} satisfies ReaderDeclarations;

const fields = z
  .strictObject(shapeOf({ ...SFTP, ...PGP, ...ANY_CLOUD, ...BY_CLOUD.aws, ...BY_CLOUD.azure, ...BY_CLOUD.google }))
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

/** Auto Loader has other names for these two settings. */
export const AWS_KEYS = {
  awsAccessKey: {
    value: fields.shape.accessKeyId,
    about: 'Gives the id of an AWS access key, as the storage setting `accessKeyId` does.',
    autoLoader: READS_TOO,
  },
  awsSecretKey: {
    value: fields.shape.secretAccessKey,
    about: 'Gives the secret of that access key, as the storage setting `secretAccessKey` does.',
    autoLoader: READS_TOO,
  },
} satisfies ReaderDeclarations;

/** Auto Loader's credential options, and those for SFTP and PGP, as a zod shape. */
export const credentialOptions = {
  ...z.object(shapeOf({ ...SFTP, ...PGP })).partial().shape,
  ...shapeOf(AWS_KEYS),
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
