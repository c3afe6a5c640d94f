import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { ConfigError } from '../errors.js';
import type { StorageSettings } from './settings.js';

/** A folder in a store, as plain data, so that it can be sent to a worker. */
export interface Location {
  /** Canonical and ending in `/`: `/data/in/` or `s3://bucket/in/`. Names are literal, not percent-encoded. */
  url: string;
  settings: StorageSettings;
}

const SCHEME = /^([a-z][a-z0-9+.-]*):\/\//i;

export function isLocal(url: string): boolean {
  return !SCHEME.test(url);
}

/** One spelling for each place, without a closing `/`. */
export function canonicalUrl(text: string, baseDir: string): string {
  const scheme = SCHEME.exec(text)?.[1].toLowerCase();
  const rest = text.replace(SCHEME, '');
  switch (scheme) {
    case undefined:
      return localUrl(resolve(baseDir, text));
    case 'file':
      // Not `new URL`, which would cut a glob at `?`.
      return localUrl(resolve(rest.replace(/^localhost\//, '/').replace(/(%[0-9a-f]{2})+/gi, decodeURIComponent)));
    case 's3':
    case 's3a':
      if (!/^[\w.-]+(\/|$)/.test(rest)) {
        throw new ConfigError('an S3 location is s3://bucket/path, with no credentials or port in it');
      }
      return `s3://${rest.replace(/\/+$/, '')}`;
    default:
      throw new ConfigError(`${scheme}:// locations are not supported; use a path, file:// or s3://`);
  }
}

function localUrl(path: string): string {
  return realPath(path).replaceAll(sep, '/').replace(/\/$/, '');
}

/** Resolves links in as much of the path as exists. */
function realPath(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
}

export function childLocation(parent: Location, folder: string): Location {
  return { ...parent, url: `${parent.url}${folder}/` };
}

/** `scheme://bucket/prefix/` in two. */
export function splitBucket(url: string): { bucket: string; prefix: string } {
  const rest = url.replace(SCHEME, '');
  const slash = rest.indexOf('/');
  return { bucket: rest.slice(0, slash), prefix: rest.slice(slash + 1) };
}
