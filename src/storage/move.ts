import { createHash } from 'node:crypto';
import { canonicalUrl, cloudOf, isLocal, isSftp } from './location.js';
import { jitteredBackoff, retrying } from './retry.js';
import { type CallOptions, changedError, type ObjectInfo, type ObjectStore, StoreError } from './store.js';

/**
 * Moves one version of an object between any two stores, and can be repeated after a failure at any point.
 *
 * Fails with `changed` if the source is another version, with `missing` if the object is in neither place, and with
 * `other` if the destination holds other content. The source is then left as it is.
 */
export async function moveObject(
  from: ObjectStore,
  key: string,
  version: string,
  to: ObjectStore,
  toKey: string,
  { signal }: CallOptions = {},
): Promise<void> {
  const [source, destination] = [from.url + key, to.url + toKey];
  const readSource = () => from.read(key, { version, signal });

  const copy = async () => {
    const [original, present] = await Promise.all([from.stat(key, { signal }), to.stat(toKey, { signal })]);
    if (!original && present) return;
    if (!original) throw new StoreError('missing', 'move', source, 'there is no such object');
    if (original.version !== version) throw changedError('move', source);
    if (present && isOneObject(source, original, destination, present)) {
      throw new StoreError('other', 'move', source, `${destination} is the same object`);
    }
    if (!present && (await copyOnServer(from, original, to, toKey, signal))) return;
    const body = { size: original.size, [Symbol.asyncIterator]: () => readSource()[Symbol.asyncIterator]() };
    if (!present && (await to.create(toKey, body)) === 'created') return;
    const isCopy =
      (!present || present.size === original.size) &&
      (await digest(readSource())) === (await digest(to.read(toKey, { signal })));
    if (!isCopy) throw new StoreError('other', 'move', source, `${destination} exists, with other content`);
  };

  try {
    await retrying(copy, jitteredBackoff, signal);
  } catch (error) {
    signal?.throwIfAborted(); // The destination reports a stop as a failure of the body.
    throw error;
  }
  await from.delete(key, { version, signal });
}

/** False if the bytes have to pass through here, as when each store has credentials that the other's bucket refuses. */
async function copyOnServer(
  from: ObjectStore,
  original: ObjectInfo,
  { copier }: ObjectStore,
  toKey: string,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  if (!copier || copier.service !== from.copier?.service) return false;
  try {
    await copier.copy(from.url, original, toKey, { signal });
    return true;
  } catch (error) {
    if (error instanceof StoreError && error.fault !== 'transient') return false;
    throw error;
  }
}

/** An object would pass for its own copy, and then be deleted. Links, and `az://` beside `abfss://`, can hide that. */
function isOneObject(url: string, object: ObjectInfo, otherUrl: string, other: ObjectInfo): boolean {
  if (isLocal(url) && isLocal(otherUrl)) return canonicalUrl(url, '/') === canonicalUrl(otherUrl, '/');
  return url === otherUrl || ((cloudOf(url) === 'azure' || isSftp(url)) && object.version === other.version);
}

async function digest(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}
