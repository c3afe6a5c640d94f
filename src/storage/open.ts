import { LocalStore } from './local.js';
import { cloudOf, isSftp, type Location } from './location.js';
import { withCounts } from './requests.js';
import { withRetries } from './retry.js';
import type { ObjectStore } from './store.js';
import { hiddenFromLogReaders } from './under-log.js';

export type OpenStore = (location: Location) => Promise<ObjectStore>;

const opened = new Map<string, Promise<ObjectStore>>();

const finders = new Map<string, OpenStore>();

/** Says how to open the locations whose `entry` is of this kind. */
export function addFinder(kind: string, open: OpenStore): void {
  finders.set(kind, open);
}

/** Stores are kept, so that tasks share connections. An SDK is loaded only when a location needs it. */
export const openStore: OpenStore = (location) => {
  const id = JSON.stringify(location);
  const store = opened.get(id) ?? (finders.get(location.entry?.kind ?? '') ?? freshStore)(location);
  opened.set(id, store);
  return store;
};

/** One that is not kept, as its credentials will not last. */
export const freshStore: OpenStore = (location) =>
  connect(location).then(withCounts).then(withRetries).then(hiddenFromLogReaders);

async function connect(location: Location): Promise<ObjectStore> {
  switch (cloudOf(location.url)) {
    case undefined:
      return isSftp(location.url)
        ? new (await import('./sftp/store.js')).SftpStore(location)
        : new LocalStore(location.url);
    case 'aws':
      return new (await import('./s3.js')).S3Store(location);
    case 'azure':
      return new (await import('./azure.js')).AzureStore(location);
    case 'google':
      return new (await import('./gcs.js')).GcsStore(location);
  }
}
