import { randomUUID } from 'node:crypto';
import { Refusal } from '../errors.js';
import { beforeRetry, jitteredBackoff } from './retry.js';
import { type ObjectStore, readAll, StoreError } from './store.js';

/**
 * Creates `key` unless it exists, and tells whether what is there is ours. `body` must hold a nonce.
 *
 * A lost reply is an unknown outcome, and the retry may be refused because of our own first try. So the object is
 * read back; finding nothing proves nothing, as the first try may still land, and the same bytes are sent again.
 */
export async function createOnce(
  store: ObjectStore,
  key: string,
  body: Uint8Array,
  backoff = jitteredBackoff,
): Promise<'ours' | 'theirs'> {
  for (let attempt = 1; ; attempt++) {
    try {
      if ((await store.create(key, body)) === 'created') return 'ours';
      const stored = await readAll(store, key);
      if (stored) return stored.equals(body) ? 'ours' : 'theirs';
      throw new StoreError('transient', 'create', store.url + key, 'it is said to exist, but cannot be read');
    } catch (error) {
      await beforeRetry(error, attempt, backoff);
    }
  }
}

/** Some S3-compatible stores accept the condition and ignore it, which would let two writers both win. */
export async function checkCreateIfAbsent(store: ObjectStore): Promise<void> {
  const key = `_longshore-probe-${randomUUID()}`;
  await createOnce(store, key, Buffer.from('first'));
  const second = await createOnce(store, key, Buffer.from('second'));
  await store.delete(key).catch(() => {}); // Loading needs no permission to delete.
  if (second === 'theirs') return;
  throw new Refusal(
    `${store.url} overwrote an object that it was told to create only if absent, so exactly-once cannot hold there. ` +
      'Upgrade the store, or keep the table and the checkpoint on one with conditional writes.',
  );
}
