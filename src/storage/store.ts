import { messageOf } from '../errors.js';

export interface ObjectInfo {
  /** Relative to the store's root, with `/` between folders. */
  key: string;
  size: number;
  /** Milliseconds since 1970. Never used to tell whether an object was seen. */
  modified: number;
  /** Differs whenever the content does, and is spelled alike by `list` and `stat`. */
  version: string;
}

export interface ListOptions {
  /** Told of a folder that cannot be listed. Without it, such a folder fails the listing. */
  onUnreadable?: (error: StoreError) => void;
}

export interface ReadOptions {
  /** Fail with `changed` unless every byte comes from this version. */
  version?: string;
  start?: number;
  /** Exclusive, and greater than `start`. */
  end?: number;
}

/** A folder of objects. Every method fails with a StoreError. */
export interface ObjectStore {
  /** The root, ending in `/`. It holds no secret. */
  readonly url: string;

  /** Every object whose key starts with `prefix`, in pages that may be empty, in no promised order. */
  list(prefix: string, options?: ListOptions): AsyncIterable<ObjectInfo[]>;

  /** Undefined if there is no such object. */
  stat(key: string): Promise<ObjectInfo | undefined>;

  /** Fails with `missing` if there is no such object. The caller may keep the chunks. */
  read(key: string, options?: ReadOptions): AsyncIterable<Uint8Array>;

  /** Durable on return. For fresh names only: a crash may leave part of the object behind. */
  write(key: string, body: Uint8Array | AsyncIterable<Uint8Array>): Promise<void>;

  /**
   * Atomic and durable: of all callers, one gets `created`, and readers see all of its bytes or none.
   * After an error the outcome is unknown, so callers use `createOnce`.
   */
  create(key: string, body: Uint8Array): Promise<'created' | 'exists'>;

  /** Succeeds if there is no such object. */
  delete(key: string): Promise<void>;
}

export type StoreFault =
  | 'missing'
  /** The object is no longer the version asked for. */
  | 'changed'
  /** No permission, or the object is archived. */
  | 'denied'
  /** Throttling, a 5xx or a cut connection: worth retrying. */
  | 'transient'
  | 'other';

export type StoreOperation = 'list' | 'stat' | 'read' | 'write' | 'create' | 'delete';

export class StoreError extends Error {
  override name = 'StoreError';

  constructor(
    readonly fault: StoreFault,
    operation: StoreOperation,
    location: string,
    cause: unknown,
  ) {
    const advice = fault === 'denied' ? `. Check that these credentials may ${operation} there.` : '';
    super(`Cannot ${operation} ${location}: ${messageOf(cause).replace(/\.$/, '')}${advice}`);
  }
}

export function isFault(error: unknown, fault: StoreFault): error is StoreError {
  return error instanceof StoreError && error.fault === fault;
}

/** The whole object, or undefined if there is none. */
export async function readAll(store: ObjectStore, key: string): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  try {
    for await (const chunk of store.read(key)) chunks.push(chunk);
  } catch (error) {
    if (isFault(error, 'missing')) return undefined;
    throw error;
  }
  return Buffer.concat(chunks);
}
