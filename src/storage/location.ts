import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, posix, resolve, sep } from 'node:path';
import { ConfigError } from '../errors.js';
import type { StorageSettings } from './settings.js';

/** A folder in a store, as plain data, so that it can be sent to a worker. */
export interface Location {
  /** Canonical and ending in `/`: `/data/in/` or `s3://bucket/in/`. Names are literal, not percent-encoded. */
  url: string;
  settings: StorageSettings;
  /** Set where a catalog says where the objects are, and `url` only names them. It may hold secrets. */
  entry?: { kind: string /** For the objects that the catalog's own storage cannot keep. */; aside?: Location };
}

const SCHEME = /^([a-z][a-z0-9+.-]*):\/\//i;

export function isLocal(url: string): boolean {
  return !SCHEME.test(url);
}

export const isSftp = (url: string) => url.startsWith('sftp://');

export type Cloud = 'aws' | 'azure' | 'google';

const CLOUDS: Record<string, Cloud> = { s3: 'aws', az: 'azure', abfss: 'azure', gs: 'google' };

/** Of a canonical URL. Undefined on local disk and for SFTP. */
export function cloudOf(url: string): Cloud | undefined {
  return CLOUDS[SCHEME.exec(url)?.[1] ?? ''];
}

/** One spelling for each place, without a closing `/`. */
export function canonicalUrl(written: string, baseDir: string): string {
  // Spark writes a local file so.
  const text = written.replace(/^file:\/(?!\/)/i, 'file:///');
  checkIsPlace(text);
  const scheme = SCHEME.exec(text)?.[1].toLowerCase();
  const rest = text.replace(SCHEME, '');
  if (scheme && /[?&](sig|x-amz-signature|x-goog-signature)=/i.test(rest)) {
    throw new ConfigError(
      'a location is logged and stored, so it cannot hold a signature; put a SAS in AZURE_STORAGE_SAS_TOKEN or ' +
        'in sasToken under storage:, and give other credentials there too',
    );
  }
  switch (scheme) {
    case undefined:
      return localUrl(resolve(baseDir, text));
    case 'file':
      // Not `new URL`, which would cut a glob at `?`.
      return localUrl(resolve(rest.replace(/^localhost\//, '/').replace(/(%[0-9a-f]{2})+/gi, decodeURIComponent)));
    case 's3':
    case 's3a':
      return bucketUrl('s3', 'an S3', rest);
    case 'gs':
      return bucketUrl('gs', 'a Cloud Storage', rest);
    case 'az':
    case 'abfs':
    case 'abfss':
    case 'wasb':
    case 'wasbs':
      return azureUrl(rest);
    case 'sftp':
      return sftpUrl(rest);
    default:
      throw new ConfigError(
        `${scheme}:// locations are not supported; use a path, file://, s3://, gs://, az://, abfss://, wasbs:// or sftp://`,
      );
  }
}

/** Each of these would pass for a folder on this machine, and a table would be made there. */
function checkIsPlace(text: string): void {
  const [mount] = /^\/(dbfs|Volumes)(?=\/)/.exec(text) ?? [];
  if (/^dbfs:/i.test(text) || (mount && !existsSync(mount))) {
    throw new ConfigError(
      `${mount ?? 'dbfs:'} exists only inside Databricks. Give the s3://, abfss:// or gs:// location behind it, which ` +
        'dbutils.fs.mounts() or DESCRIBE VOLUME shows',
    );
  }
  const [, scheme] = /^(s3a?|gs|az|abfss?|wasbs?|sftp)(:(?!\/\/)|\/\/)/i.exec(text) ?? [];
  if (scheme) throw new ConfigError(`write ${scheme}:// before a remote location, or ./ before a folder of that name`);
}

function bucketUrl(scheme: string, kind: string, rest: string): string {
  if (/^[\w.-]+(\/|$)/.test(rest)) return `${scheme}://${rest.replace(/\/+$/, '')}`;
  throw new ConfigError(`${kind} location is ${scheme}://bucket/path, with no credentials or port in it`);
}

function sftpUrl(rest: string): string {
  const [, user, host, port = '22', path = ''] =
    /^([^/:\s]+)@([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?(\/.*)?$/is.exec(rest) ?? [];
  if (!user)
    throw new ConfigError(
      'an SFTP location is sftp://user@host/path, perhaps with a port, and with no password in it: give that as sftpPassword',
    );
  return `sftp://${user}@${host.toLowerCase()}${port === '22' ? '' : `:${port}`}${posix.normalize(`/${path}`).replace(/\/$/, '')}`;
}

const AZURE = /^([\w$-]+)(?:@([a-z0-9-]+)\.(?:blob|dfs)\.([a-z0-9.-]+))?(\/.*)?$/is;

/** The `blob` and `dfs` hosts serve the same objects. `az://` stays, as its account is known only from settings. */
function azureUrl(rest: string): string {
  const [, container, account, domain, path = ''] = AZURE.exec(rest) ?? [];
  if (!container) {
    throw new ConfigError(
      'an Azure location is az://container/path or abfss://container@account.dfs.core.windows.net/path, ' +
        'with no credentials or port in it',
    );
  }
  const root = account ? `abfss://${container}@${account}.dfs.${domain}` : `az://${container}`;
  return root.toLowerCase() + path.replace(/\/+$/, '');
}

function localUrl(path: string): string {
  return realPath(path).replaceAll(sep, '/').replace(/\/$/, '');
}

/** Resolves links in as much of the path as exists. */
function realPath(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
}

/** `scheme://bucket/prefix/` in parts. An Azure container is the bucket, and may come with its account and domain. */
export function splitBucket(url: string): { bucket: string; prefix: string; account?: string; domain?: string } {
  const [authority, ...path] = url.replace(SCHEME, '').split('/');
  const [, container, account, domain] = (!isSftp(url) && AZURE.exec(authority)) || [];
  const prefix = path.join('/');
  return account ? { bucket: container, prefix, account, domain } : { bucket: authority, prefix };
}

/** Up to and including a key's last `/`. Empty for a key at the root. */
export const folderOf = (key: string) => key.slice(0, key.lastIndexOf('/') + 1);

/** S3 Express One Zone. */
export const isDirectoryBucket = (bucket: string) => bucket.endsWith('--x-s3');

export const below = (location: Location, folder: string): Location => ({
  ...location,
  url: `${location.url}${folder}/`,
});
