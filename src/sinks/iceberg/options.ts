import { z } from 'zod';
import type { GivenOptions } from '../../given-options.js';
import { choice } from '../../option-values.js';
import type { Location } from '../../storage/location.js';
import type { StorageSettings } from '../../storage/settings.js';
import type { LakeSinkSpec } from '../lake/options.js';
import type { PartitionKey } from './partition-keys.js';

/** It is shown and stored, so it must hold no secret. */
const address = z
  .url({ protocol: /^https?$/, error: 'must be an http or https URL', abort: true })
  .refine((it) => !/[?#]|^[^/]*\/\/[^/]*@/.test(it), 'must have no user name, password or query')
  .transform((it) => it.replace(/\/+$/, ''));
const text = z.string().min(1, 'it is empty');

const ofRest = {
  warehouse: text,
  prefix: text,
  token: text.regex(/^[!-~]+$/, 'a header carries only ASCII letters, digits and signs'),
  clientId: text,
  clientSecret: text,
  scope: text,
  oauthUri: address,
  signingName: text,
};

const catalogOptions = z
  .object({ type: choice('rest', 'glue'), uri: address, region: text, id: text, ...ofRest })
  .partial();

export type CatalogOptions = z.infer<typeof catalogOptions>;

export const CATALOG_OPTIONS = Object.keys(catalogOptions.shape).map((name) => `catalog.${name}`);
export const SECRET_OPTIONS = ['catalog.token', 'catalog.clientSecret'];

/** A table in a catalog. It may hold secrets. */
export interface CatalogEntry extends NonNullable<Location['entry']> {
  kind: 'iceberg';
  catalog: CatalogOptions;
  namespace: string[];
  name: string;
  /** Where it is to be created, without the closing `/`. */
  path?: string;
  /** The config's storage settings, by URL prefix. */
  storage: [string, StorageSettings][];
}

export interface IcebergSinkSpec extends LakeSinkSpec {
  format: 'iceberg';
  partitionKeys?: PartitionKey[];
  widensTypes?: boolean;
}

/** Undefined if no catalog is given. */
export function parseCatalog(options: GivenOptions): CatalogOptions | undefined {
  const given = options.among(CATALOG_OPTIONS).map(([name, value]) => [name.slice('catalog.'.length), value]);
  if (given.length === 0) return undefined;
  const refuse = (name: PropertyKey, why: string) => options.refuse(`catalog.${String(name)}`, why);
  const { data: it, error } = catalogOptions.safeParse(Object.fromEntries(given));
  if (error) throw refuse(error.issues[0].path[0], error.issues[0].message);
  const refuseAny = (names: string[], why: string) => {
    const name = names.find((one) => one in it);
    if (name) throw refuse(name, why);
  };

  if (it.type === 'glue') {
    refuseAny(Object.keys(ofRest), 'it is for a catalog of the type rest');
    return it;
  }
  if (!it.uri) throw refuse('uri', 'a REST catalog needs its address. For Glue, set the type to glue');
  refuseAny(['id'], 'it is for a catalog of the type glue. A REST catalog takes a warehouse');
  // Only these two have to be signed, and their hosts say how.
  const [, service, region] =
    /^(s3tables|glue)\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?$/.exec(new URL(it.uri).hostname) ?? [];
  const signingName: string | undefined = it.signingName ?? service;
  if (signingName)
    refuseAny(['token', 'clientId', 'clientSecret'], 'requests to this catalog are signed with AWS credentials');
  else refuseAny(['region'], 'it needs signingName');
  if (it.token) refuseAny(['clientSecret'], 'give it or token, not both');
  if (!it.clientSecret) refuseAny(['clientId', 'scope', 'oauthUri'], 'it needs clientSecret');
  return { ...it, type: 'rest', signingName, region: it.region ?? region };
}
