import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../../../errors.js';
import { canonicalUrl, cloudOf, splitBucket } from '../../../storage/location.js';
import { freshStore } from '../../../storage/open.js';
import type { StorageSettings } from '../../../storage/settings.js';
import { SECRET_SETTINGS } from '../../../storage/settings.js';
import type { ObjectStore } from '../../../storage/store.js';
import type { CatalogEntry } from '../options.js';
import { normalUrl } from '../paths.js';
import type { Lent } from './rest.js';

/** Credentials are renewed when this share of their life has passed, or after this long if they do not say how long they last. */
const RENEW_AT = 0.8;
const USUAL_LIFE = 10 * 60_000;
/** With one of these, the user has said whose credentials to use. */
const OWN: (keyof StorageSettings)[] = [...SECRET_SETTINGS, 'roleArn', 'keyFile', 'clientId'];

/** Reaches files by their URLs, with the config's storage settings and with what a catalog has lent. */
export class Files {
  /** When to ask for other credentials. */
  renewAt = 0;
  private lent: Lent = [];
  private stores = new Map<string, Promise<ObjectStore>>();

  constructor(private readonly storage: CatalogEntry['storage']) {}

  take(lent: Lent): void {
    const now = Date.now();
    const ends = lent.flatMap(({ config }) =>
      Object.entries(config).flatMap(([key, time]) => (/-expires-at(-ms)?(\.|$)/.test(key) && Number(time)) || []),
    );
    this.renewAt = now + (ends.length > 0 ? Math.max(RENEW_AT * (Math.min(...ends) - now), 1000) : USUAL_LIFE);
    if (!isDeepStrictEqual(lent, this.lent)) this.stores = new Map();
    this.lent = lent;
  }

  ownSettings(url: string): StorageSettings {
    return longestFor(url, this.storage, ([prefix]) => prefix)?.[1] ?? {};
  }

  /** The store of the file's bucket, and its key there. What the catalog has lent is only for the table's own files. */
  async at(given: string, isOfTable = true): Promise<[store: ObjectStore, key: string]> {
    const url = normalUrl(given);
    const [root] = /^\w+:\/\/[^/]+\/|^\//.exec(url) ?? [];
    if (!root) throw new Refusal(`The table names ${given}, which is no absolute path or URL. Use another table.`);
    const [bucket, key] = [root === '/' ? root : `${canonicalUrl(root, '/')}/`, url.slice(root.length)];
    const own = this.ownSettings(bucket + key);
    const lent = isOfTable
      ? { ...this.lent[0]?.config, ...longestFor(url, this.lent, ({ prefix }) => normalUrl(prefix))?.config }
      : {};
    const { place, credentials } = settingsIn(lent, bucket);
    const settings = { ...place, ...(OWN.every((name) => own[name] === undefined) && credentials), ...own };
    const id = JSON.stringify([bucket, settings]);
    const store = this.stores.get(id) ?? freshStore({ url: bucket, settings });
    this.stores.set(id, store);
    return [await store, key];
  }
}

function longestFor<T>(url: string, all: T[], prefixOf: (it: T) => string): T | undefined {
  return all
    .filter((it) => url.startsWith(prefixOf(it)))
    .sort((a, b) => prefixOf(a).length - prefixOf(b).length)
    .at(-1);
}

/** From the names of Iceberg's own clients. */
function settingsIn(
  config: Partial<Record<string, string>>,
  bucket: string,
): Record<'place' | 'credentials', StorageSettings> {
  switch (cloudOf(bucket)) {
    case 'aws': {
      const style = config['s3.path-style-access'];
      return {
        place: {
          endpoint: config['s3.endpoint'],
          region: config['s3.region'] ?? config['client.region'],
          forcePathStyle: style ? style === 'true' : undefined,
        },
        credentials: {
          accessKeyId: config['s3.access-key-id'],
          secretAccessKey: config['s3.secret-access-key'],
          sessionToken: config['s3.session-token'],
        },
      };
    }
    case 'azure': {
      const isOfAccount = (key: string) => `${key}.`.startsWith(`adls.sas-token.${splitBucket(bucket).account}.`);
      return {
        place: {},
        credentials: { sasToken: config[Object.keys(config).find(isOfAccount) ?? 'adls.sas-token'] },
      };
    }
    case 'google':
      return {
        place: { endpoint: config['gcs.service.host'], projectId: config['gcs.project-id'] },
        credentials: { accessToken: config['gcs.oauth2.token'] },
      };
    default:
      return { place: {}, credentials: {} };
  }
}
