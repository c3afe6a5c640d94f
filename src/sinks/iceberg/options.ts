import { z } from 'zod';
import { type Declarations, type Described, shapeOf } from '../../declared-options.js';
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
  warehouse: { value: text, about: 'Names the warehouse, as the REST catalog knows it.' },
  prefix: { value: text, about: "Gives the prefix of the REST catalog's paths. The catalog usually gives it itself." },
  token: {
    value: text.regex(/^[!-~]+$/, 'a header carries only ASCII letters, digits and signs'),
    about: 'Gives a bearer token for the REST catalog.',
  },
  clientId: { value: text, about: 'Gives the OAuth client id for the REST catalog. It needs `catalog.clientSecret`.' },
  clientSecret: {
    value: text,
    about: 'Gives the OAuth client secret. Longshore gets tokens with it, and renews them.',
  },
  scope: { value: text, about: 'Sets the OAuth scope that is asked for.', default: '`catalog`' },
  oauthUri: { value: address, about: 'Gives the URL that OAuth tokens come from.', default: 'the catalog itself' },
  signingName: {
    value: text,
    about:
      'Signs the requests to the REST catalog with AWS credentials (SigV4), for the service of this name. The ' +
      'hosts of S3 Tables and Glue need no setting.',
  },
} satisfies Declarations;

/** Each is written with `catalog.` in front. */
export const CATALOG = {
  type: { value: choice('rest', 'glue'), about: 'Says which kind of catalog holds the table.', default: '`rest`' },
  uri: {
    value: address,
    about: "Gives the address of a REST catalog, without `/v1`. For Glue, it gives another endpoint than the SDK's.",
  },
  region: { value: text, about: 'Names the region for which requests are signed, or the region of Glue.' },
  id: { value: text, about: "Gives the id of another account's Glue catalog." },
  ...ofRest,
} satisfies Declarations;

export const TABLE_NAME = {
  table: {
    about: 'Names the table in its catalog, such as `sales.orders`. It needs a catalog. Without one, give only `path`.',
    see: 'iceberg.md#catalogs',
  },
} satisfies Record<string, Described>;

const catalogOptions = z.object(shapeOf(CATALOG)).partial();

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
