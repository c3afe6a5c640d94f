import { randomUUID } from 'node:crypto';
import type { ObjectStore } from '../../storage/store.js';
import type { Long, Metadata } from './metadata.js';

/** One spelling for what engines write in several. */
export const normalUrl = (url: string) => url.replace(/^file:(\/\/)?(?=\/)/, '').replace(/^s3[an]:/, 's3:');

/** As the table's metadata names the file with this key. */
export const pathOf = ({ location }: Metadata, key: string) => `${location.replace(/\/+$/, '')}/${key}`;

/** The key of a file that the metadata names. Undefined if it is out of the store's reach. */
export function keyOf(store: ObjectStore, metadata: Metadata, path: string): string | undefined {
  const url = normalUrl(path);
  const root = [normalUrl(pathOf(metadata, '')), store.url].find((it) => url.startsWith(it));
  const key = root === undefined ? undefined : url.slice(root.length);
  if (url.split('/').includes('..')) return undefined;
  // A catalog's store also takes whole URLs.
  return key ?? (isListed(store) ? url : undefined);
}

export const isListed = ({ url }: { url: string }) => url.startsWith('iceberg:');

// Longshore's manifests and lists end their UUIDs as the table's does, and have their snapshot's sequence number in
// their names. So it is known without any clock that one which is not in the table can never come to be.

const ownUuid = (metadata: Metadata) => randomUUID().slice(0, 24) + metadata['table-uuid'].slice(24);

export const manifestKey = (metadata: Metadata, sequence: number) => `metadata/${ownUuid(metadata)}-m${sequence}.avro`;

export const listKey = (metadata: Metadata, sequence: number, id: Long) =>
  `metadata/snap-${id}-${sequence}-${ownUuid(metadata)}.avro`;

/** Whether Longshore wrote this manifest or list for a commit that has by now succeeded, or never will. */
export function isSettled(metadata: Metadata, key: string): boolean {
  const [, ofList, end, ofManifest] =
    /^metadata\/(?:snap-\d+-(\d+)-)?[0-9a-f-]{24}([0-9a-f]{12})(?:-m(\d+))?\.avro$/.exec(key) ?? [];
  return end === metadata['table-uuid'].slice(24) && Number(ofList ?? ofManifest) <= metadata['last-sequence-number'];
}

/** Where in a table's folder Longshore keeps what is its own. Spark's removal of orphans passes over such a name. */
export const HOME = '_longshore/';
