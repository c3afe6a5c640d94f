import { retrying, withRetries } from '../../src/storage/retry.js';
import { changedError, FILE_SYSTEM, OBJECT_STORE, StoreError } from '../../src/storage/store.js';
import { hiddenFromLogReaders } from '../../src/storage/under-log.js';

export const LANDING = 's3://landing/';

/** Every object there is, by URL. `onChange` is told of each write and, with no bytes, of each delete. */
export class Objects extends Map {
  /** The fault of each object that cannot be read. */
  locked = new Map();
  #versions = 0;

  constructor(world, onChange) {
    super();
    this.world = world;
    this.onChange = onChange;
  }

  /** With `isInPlace`, a file keeps its identity, as it does on a disk. */
  put(url, bytes, isInPlace = false) {
    const version = `v${++this.#versions}`;
    const identity = isInPlace ? this.get(url).identity : version;
    this.set(url, { bytes, size: bytes.length, modified: this.world.now, version, identity });
    this.onChange(url, bytes);
  }

  /** As on a disk: the file keeps its version and its identity. */
  rename(url, toUrl) {
    this.set(toUrl, this.get(url));
    this.delete(url);
  }

  remove(url) {
    if (this.delete(url)) this.onChange(url, undefined);
  }

  under(prefix) {
    return [...this.keys()].filter((url) => url.startsWith(prefix)).sort();
  }
}

async function bytesOf(body) {
  if (body instanceof Uint8Array) return Buffer.from(body);
  const chunks = [];
  for await (const chunk of body) chunks.push(Buffer.from(chunk));
  return Buffer.concat(chunks);
}

/** A folder of `objects` as a process sees it: through `network`, and under the product's own retries. */
export function storeAt(root, objects, network, { pageSize, renames, landsOnDisk }) {
  const isDisk = landsOnDisk && root.startsWith(LANDING);
  const infoOf = (url) => {
    const { size, modified, version, identity } = objects.get(url) ?? {};
    return version && { key: url.slice(root.length), size, modified, version, ...(isDisk && { identity }) };
  };
  const existing = (operation, url, version) => {
    const object = objects.get(url);
    if (!object) throw new StoreError('missing', operation, url, 'there is no such object');
    if (objects.locked.has(url)) throw new StoreError(objects.locked.get(url), operation, url, 'a simulated lock');
    if (version !== undefined && version !== object.version) throw changedError(operation, url);
    return object;
  };
  const rename = (key, toKey) =>
    network.call('move', root + key, () => {
      objects.put(root + toKey, existing('move', root + key).bytes);
      objects.remove(root + key);
    });

  const store = withRetries({
    url: root,
    traits: isDisk ? FILE_SYSTEM : OBJECT_STORE,
    rename: renames ? rename : undefined,
    stat: (key) => network.call('stat', root + key, () => infoOf(root + key)),

    /** No snapshot: objects come and go between its pages. */
    async *list(prefix, { pageSize: size = pageSize } = {}) {
      for (let after = ''; after !== undefined; ) {
        const nextPage = () => objects.under(root + prefix).filter((url) => url > after);
        const rest = await retrying(() => network.call('list', root + prefix, () => nextPage().map(infoOf)));
        yield rest.slice(0, size);
        after = rest.length > size ? root + rest[size - 1].key : undefined;
      }
    },

    listPage: isDisk
      ? undefined
      : async (prefix, { token, after = '', shallow } = {}) => {
          const from = root + (token ?? after);
          const nextPage = () => objects.under(root + prefix).filter((url) => url > from);
          const rest = await retrying(() => network.call('list', root + prefix, () => nextPage().map(infoOf)));
          if (shallow) {
            const folders = rest.flatMap(({ key }) => /^[^/]*\//.exec(key.slice(prefix.length)) ?? []);
            const objects = rest.filter(({ key }) => !key.includes('/', prefix.length));
            return { objects, folders: [...new Set(folders)].map((name) => prefix + name) };
          }
          return { objects: rest.slice(0, pageSize), folders: [], next: rest[pageSize] && rest[pageSize - 1].key };
        },

    async *read(key, { version, start = 0, end } = {}) {
      const url = root + key;
      const bytes = await network.call('read', url, () => existing('read', url, version).bytes.subarray(start, end));
      const cut = bytes.length > 1 && network.cut('read', url);
      yield Buffer.from(cut ? bytes.subarray(0, bytes.length >> 1) : bytes);
      if (cut) throw cut;
    },

    async write(key, body) {
      const bytes = await bytesOf(body);
      const put = (length) => () => objects.put(root + key, bytes.subarray(0, length));
      await network.call('write', root + key, put(bytes.length), put(bytes.length >> 1));
    },

    async create(key, body) {
      const bytes = await bytesOf(body);
      return network.call('create', root + key, () => {
        if (objects.has(root + key)) return 'exists';
        objects.put(root + key, bytes);
        return 'created';
      });
    },

    delete: (key, { version } = {}) =>
      network.call('delete', root + key, () => {
        if (objects.has(root + key)) existing('delete', root + key, version);
        objects.remove(root + key);
      }),
  });
  return hiddenFromLogReaders(store);
}
