import type { Location } from '../../../storage/location.js';
import { unlessMissing } from '../../../storage/remote.js';
import type {
  Body,
  CallOptions,
  DeleteOptions,
  ListOptions,
  ObjectInfo,
  ObjectStore,
  ReadOptions,
} from '../../../storage/store.js';
import { OBJECT_STORE, StoreError } from '../../../storage/store.js';
import { ASIDE } from '../marks.js';
import type { CatalogEntry } from '../options.js';
import { HOME } from '../paths.js';
import type { Catalog, Loaded } from './catalog.js';
import { Files } from './files.js';
import type { GlueCatalog } from './glue.js';
import type { RestCatalog } from './rest.js';

/** A table can be dropped and made again elsewhere, which a worker has to find out by itself. */
const PLACE_LIFE = 60_000;
const OWN = HOME.slice(0, -1);

type Found = [store: ObjectStore, key: string];

/**
 * The folder of a table that is in a catalog. Each thread asks the catalog for itself where that is, and for credentials,
 * so no task carries any. A key may also be a whole URL.
 *
 * Longshore's own objects are kept aside, as a catalog may refuse or delete whatever its table does not name.
 */
export class ListedStore implements ObjectStore {
  readonly url: string;
  readonly traits = OBJECT_STORE;
  readonly entry: CatalogEntry;
  private readonly files: Files;
  private opened: Promise<RestCatalog | GlueCatalog> | undefined;
  private asking: Promise<void> | undefined;
  private seen: { loaded: Loaded | undefined; at: number } | undefined;

  constructor({ url, entry }: Location) {
    this.url = url;
    this.entry = entry as CatalogEntry;
    this.files = new Files(this.entry.storage);
  }

  /** The store follows what is read and committed through it. */
  get catalog(): Catalog {
    return {
      location: this.entry.catalog.type === 'glue' ? this.entry.path : undefined,
      load: async (known) => this.note(await (await this.open()).load(known)),
      commit: async (base, updates) => {
        const outcome = await (await this.open()).commit(base, updates);
        if (typeof outcome === 'object') this.note(outcome);
        return outcome;
      },
      ready: async (loaded) => (await this.open()).ready(loaded),
      prune: async () => 0,
      services: async () => (await this.open()).services(),
    };
  }

  /** The table remembers where its first such object went, so that all of its streams find them. */
  get aside(): string | undefined {
    return this.seen?.loaded?.metadata.properties[ASIDE] ?? this.entry.aside?.url;
  }

  async *list(prefix: string, options?: ListOptions): AsyncIterable<ObjectInfo[]> {
    const [store, start] = (await this.find(prefix)) ?? [];
    if (!store || start === undefined) return;
    for await (const page of store.list(start, options))
      yield page.map((it) => ({ ...it, key: prefix + it.key.slice(start.length) }));
  }

  async stat(key: string, options?: CallOptions): Promise<ObjectInfo | undefined> {
    const found = await this.call('stat', key, (store, name) => store.stat(name, options)).catch(unlessMissing);
    return found && { ...found, key };
  }

  async *read(key: string, options?: ReadOptions): AsyncIterable<Uint8Array> {
    const [chunks, first] = await this.call('read', key, async (store, name) => {
      const iterator = store.read(name, options)[Symbol.asyncIterator]();
      return [iterator, await iterator.next()] as const;
    });
    try {
      for (let next = first; !next.done; next = await chunks.next()) yield next.value;
    } finally {
      await chunks.return?.();
    }
  }

  write(key: string, body: Body): Promise<void> {
    return this.call('write', key, (store, name) => store.write(name, body), body instanceof Uint8Array);
  }

  create(key: string, body: Body): Promise<'created' | 'exists'> {
    return this.call('create', key, (store, name) => store.create(name, body), false);
  }

  async delete(key: string, options?: DeleteOptions): Promise<void> {
    await this.call('delete', key, (store, name) => store.delete(name, options)).catch(unlessMissing);
  }

  /** Credentials can lapse or be revoked ahead of their time, so a call that is turned down gets a second try with new ones. */
  private async call<T>(
    operation: string,
    key: string,
    act: (...found: Found) => Promise<T>,
    isRepeatable = true,
  ): Promise<T> {
    const found = await this.find(key);
    if (!found) throw new StoreError('missing', operation, this.url + key, 'there is no such table');
    return act(...found).catch(async (error) => {
      if (!isRepeatable || !(error instanceof StoreError) || error.fault === 'missing' || error.isSilence) throw error;
      this.files.renewAt = 0;
      const again = await this.find(key);
      if (!again || again[0] === found[0]) throw error;
      return act(...again);
    });
  }

  private async find(key: string): Promise<Found | undefined> {
    const { seen, files, entry } = this;
    const now = Date.now();
    const isRest = entry.catalog.type !== 'glue';
    if (!seen || now > seen.at + PLACE_LIFE || (isRest && (!seen.loaded || now >= files.renewAt))) {
      this.asking ??= this.ask().finally(() => {
        this.asking = undefined;
      });
      await this.asking;
    }
    if (key.startsWith(OWN))
      return this.aside === undefined
        ? undefined
        : files.at(`${this.aside}${[...entry.namespace, entry.name].join('.')}/${key}`, false);
    if (/^(\w+:\/)?\//.test(key)) return files.at(key);
    const location = this.seen?.loaded?.metadata.location ?? this.catalog.location;
    return location === undefined ? undefined : files.at(`${location.replace(/\/+$/, '')}/${key}`);
  }

  private async ask(): Promise<void> {
    const catalog = await this.open();
    if (!('borrow' in catalog) || Date.now() < this.files.renewAt)
      return void this.note(await catalog.load(this.seen?.loaded));
    const { loaded, lent } = (await catalog.borrow()) ?? {};
    this.note(loaded);
    if (lent) this.files.take(lent);
  }

  private note(loaded: Loaded | undefined): Loaded | undefined {
    // Credentials are for one table's folder.
    if (loaded?.metadata.location !== this.seen?.loaded?.metadata.location) this.files.renewAt = 0;
    this.seen = { loaded, at: Date.now() };
    return loaded;
  }

  private open(): Promise<RestCatalog | GlueCatalog> {
    const { entry, url, files } = this;
    const aws = files.ownSettings(`${entry.path}/`);
    this.opened ??=
      entry.catalog.type === 'glue'
        ? import('./glue.js').then((it) => new it.GlueCatalog(entry, url, aws, files))
        : import('./rest.js').then((it) => new it.RestCatalog(entry, url, aws));
    return this.opened;
  }
}
