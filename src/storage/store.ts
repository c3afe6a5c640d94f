import { clauseOf } from '../errors.js';

export interface ObjectInfo {
  /** Relative to the store's root, with `/` between folders. */
  key: string;
  size: number;
  /** Milliseconds since 1970. Never used to tell whether an object was seen. */
  modified: number;
  /** Differs whenever the content does, and is spelled alike by `list` and `stat`. */
  version: string;
  /** Where a file can be appended to or renamed, what stays the same through both. */
  identity?: string;
}

/** How a store's files behave. */
export interface StoreTraits {
  /** A file can be seen while it is being written, so it has to settle before it is read. */
  showsPartialFiles: boolean;
  /** A file can be renamed, and keeps its version and its identity. */
  renamesFiles: boolean;
  /** Its times are coarse, and come from a clock that may be hours off. */
  hasOwnClock: boolean;
  /** Each request costs money, a page of a listing as much as a write. */
  billsRequests: boolean;
}

export const FILE_SYSTEM: StoreTraits = {
  showsPartialFiles: true,
  renamesFiles: true,
  hasOwnClock: false,
  billsRequests: false,
};
export const OBJECT_STORE: StoreTraits = {
  showsPartialFiles: false,
  renamesFiles: false,
  hasOwnClock: false,
  billsRequests: true,
};

export interface CallOptions {
  /** Ends the call and its retries at once. It then fails with the signal's reason, not with a StoreError. */
  signal?: AbortSignal;
}

export interface ListOptions extends CallOptions {
  /** The most objects in a page. By default, as many as the store gives. */
  pageSize?: number;
  /** Told of a folder that cannot be listed. Without it, such a folder fails the listing. */
  onUnreadable?: (error: StoreError) => void;
  /** On a server with real folders, a root that is not there fails the listing. */
  mustExist?: boolean;
  /** Where folders are real, told of each just before it is read. */
  onFolder?: (key: string) => void;
}

export interface PageOptions extends CallOptions {
  pageSize?: number;
  /** The `next` of the page before. */
  token?: string;
  /** Name the folders directly below the prefix, in place of what is in them. */
  shallow?: boolean;
  /** The caller has no use for the keys up to this one. A store that cannot start midway gives them all the same. */
  after?: string;
}

export interface Page {
  objects: ObjectInfo[];
  /** Keys ending in `/`, in a shallow listing. */
  folders: string[];
  /** Absent on the last page. An empty page may have one. */
  next?: string;
}

export interface ReadOptions extends CallOptions {
  /** Fail with `changed` unless every byte comes from this version. */
  version?: string;
  start?: number;
  /** Exclusive, and greater than `start`. */
  end?: number;
  /** Fail after half a minute of silence, where other work waits behind this read. */
  isImpatient?: boolean;
  /** Milliseconds of silence after which one request fails. */
  patience?: number;
}

export interface DeleteOptions extends CallOptions {
  /** Fail with `changed` if the object is there as another version. */
  version?: string;
}

/** If an iterable fails, no object is made. Its `size` lets a store choose parts that are large enough. */
export type Body = Uint8Array | (AsyncIterable<Uint8Array> & { size?: number });

/** Copies objects without fetching them. */
export interface Copier {
  /** The same for the stores that one server holds. */
  service: string;
  /** `folder` is the root of such a store. Fails if the object there is another version, or if `toKey` exists. */
  copy(folder: string, object: ObjectInfo, toKey: string, options?: CallOptions): Promise<void>;
}

/** A folder of objects. Every method fails with a StoreError. */
export interface ObjectStore {
  /** The root, ending in `/`. It holds no secret. */
  readonly url: string;
  readonly traits: StoreTraits;
  readonly copier?: Copier;

  /** Every object whose key starts with `prefix`, in pages that may be empty, in no promised order. */
  list(prefix: string, options?: ListOptions): AsyncIterable<ObjectInfo[]>;

  /** One request of a listing, where requests are slow enough for `listInParallel` to pay. */
  listPage?(prefix: string, options?: PageOptions): Promise<Page>;

  /** Undefined if there is no such object. */
  stat(key: string, options?: CallOptions): Promise<ObjectInfo | undefined>;

  /** Fails with `missing` if there is no such object. The caller may keep the chunks. */
  read(key: string, options?: ReadOptions): AsyncIterable<Uint8Array>;

  /** As `read`, for a small object as it was listed, where setting up a stream would cost more than the reading. */
  readWhole?(key: string, version: string, size: number): Promise<Buffer>;

  /** Durable on return. For fresh names only: a crash may leave part of the object behind. */
  write(key: string, body: Body): Promise<void>;

  /**
   * Atomic and durable: of all callers, one gets `created`, and readers see all of its bytes or none.
   * After an error the outcome is unknown, so callers use `createOnce`.
   */
  create(key: string, body: Body): Promise<'created' | 'exists'>;

  /**
   * Where the store can do it itself, so that it fails with `missing` once the object has gone. Readers see all of
   * `toKey` or none, and it must be a fresh name.
   */
  rename?(key: string, toKey: string): Promise<void>;

  /** Succeeds if there is no such object. */
  delete(key: string, options?: DeleteOptions): Promise<void>;
}

export type StoreFault =
  | 'missing'
  /** The object is no longer the version asked for. */
  | 'changed'
  | 'denied'
  /** The object is in a tier that cannot be read. The same version can be, once someone has restored it. */
  | 'archived'
  /** Throttling, a 5xx or a cut connection: worth retrying. */
  | 'transient'
  | 'other';

export type StoreOperation = 'list' | 'stat' | 'read' | 'write' | 'create' | 'delete' | 'move';

export class StoreError extends Error {
  override name = 'StoreError';
  /** The store did not answer at all. */
  isSilence = false;

  constructor(
    readonly fault: StoreFault,
    /** A StoreOperation, or the like for a queue. It completes "Cannot …". */
    readonly operation: string,
    location: string,
    cause: unknown,
  ) {
    const advice = fault === 'denied' ? `. Check that these credentials may ${operation} there.` : '';
    super(`Cannot ${operation} ${location}: ${clauseOf(cause)}${advice}`);
  }
}

export function changedError(operation: StoreOperation, location: string): StoreError {
  return new StoreError('changed', operation, location, 'it changed after it was listed');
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

/** Fails as a read of the whole object would, at the cost of one byte. */
export async function readFirstByte(store: ObjectStore, key: string, options: CallOptions = {}): Promise<void> {
  for await (const _ of store.read(key, { ...options, end: 1, isImpatient: true })) break;
}
