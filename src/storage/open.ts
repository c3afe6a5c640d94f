import { LocalStore } from './local.js';
import { isLocal, type Location } from './location.js';
import { withRetries } from './retry.js';
import type { ObjectStore } from './store.js';

export type OpenStore = (location: Location) => Promise<ObjectStore>;

const opened = new Map<string, Promise<ObjectStore>>();

/** Stores are kept, so that tasks share connections. An SDK is loaded only when a location needs it. */
export const openStore: OpenStore = (location) => {
  const id = JSON.stringify(location);
  const store = opened.get(id) ?? connect(location).then(withRetries);
  opened.set(id, store);
  return store;
};

async function connect(location: Location): Promise<ObjectStore> {
  if (isLocal(location.url)) return new LocalStore(location.url);
  return new (await import('./s3.js')).S3Store(location);
}
