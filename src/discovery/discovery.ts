import { existsSync } from 'node:fs';
import type { FileIndex, Sighting } from '../checkpoint/file-index.js';
import { mapConcurrently, sleepUntil } from '../concurrency.js';
import type { StreamSpec } from '../config/stream.js';
import { ConfigError, messageOf } from '../errors.js';
import { isLocal } from '../storage/location.js';
import type { ObjectInfo, ObjectStore } from '../storage/store.js';
import { type Filter, fileFilter, UNKNOWN_FORMAT } from './filter.js';
import { literalPrefix } from './glob.js';

const MIN_LISTING_PAUSE = 500;
const MAX_LISTING_PAUSE = 10_000;

export interface DiscoveryListener {
  onDue(): void;
  onWarning(message: string, path?: string): void;
}

export interface Listing {
  /** Files that fell due. */
  due: number;
  /** Files that the filters let through, decided or not. */
  wanted: number;
  skipped: number;
  /** One of the files skipped for want of the format option. */
  ofUnknownFormat?: string;
}

/** A mistyped or unmounted folder must not pass for an empty one. */
export function checkSourceExists({ url }: ObjectStore): void {
  if (isLocal(url) && !existsSync(url)) {
    throw new ConfigError(`The source folder ${url} does not exist. Create it, or correct the path.`);
  }
}

/** Every file of the source, in pages. */
export async function* listSource(
  spec: StreamSpec,
  store: ObjectStore,
  onWarning: (message: string) => void,
): AsyncIterable<ObjectInfo[]> {
  checkSourceExists(store);
  const onUnreadable = (error: Error) => onWarning(`${error.message} Its files are not loaded.`);
  for await (const page of store.list(literalPrefix(spec.pattern ?? ''), { onUnreadable }))
    yield page.filter(({ key }) => key !== '');
}

/** Tells the index which files there are. It never decides that a file was seen: only receipts do. */
export class Discovery {
  private readonly filter: Filter;
  private readonly settleTime: number;

  constructor(
    private readonly spec: StreamSpec,
    private readonly store: ObjectStore,
    private readonly index: FileIndex,
    private readonly listener: DiscoveryListener,
  ) {
    this.filter = fileFilter(spec);
    // An object appears whole, but a local file can be seen while it is being written.
    this.settleTime = isLocal(store.url) ? spec.discovery.settleTime : 0;
  }

  async list(signal: AbortSignal): Promise<Listing> {
    const listing: Listing = { due: 0, wanted: 0, skipped: 0 };
    for await (const page of listSource(this.spec, this.store, this.listener.onWarning)) {
      signal.throwIfAborted();
      const sightings = page.map((file) => this.sight(file));
      listing.due += this.offer(sightings);
      for (const { skip, path } of sightings) {
        listing[skip ? 'skipped' : 'wanted']++;
        if (skip === UNKNOWN_FORMAT) listing.ofUnknownFormat ??= path;
      }
    }
    if (listing.due > 0) this.listener.onDue();
    return listing;
  }

  /** Looks at single files, which an event named or which changed while they were read. */
  async check(paths: string[]): Promise<void> {
    const found = await mapConcurrently(paths, 16, (path) => this.store.stat(path));
    for (const [at, path] of paths.entries()) if (!found[at]) this.index.withdraw(path, Date.now());
    if (this.offer(found.flatMap((file) => (file ? [this.sight(file)] : []))) > 0) this.listener.onDue();
  }

  /** Follows the source until `signal` aborts. Listings grow rarer while they find nothing new. */
  async follow(signal: AbortSignal): Promise<void> {
    const stopWatching = isLocal(this.store.url) ? await this.watch(signal) : undefined;
    try {
      for (let pause = MIN_LISTING_PAUSE, took = 0; ; ) {
        // A huge source is not listed for more than a third of the time.
        await sleepUntil(Date.now() + Math.max(pause, 2 * took), signal);
        if (signal.aborted) return;
        const started = Date.now();
        const { due } = await this.list(signal);
        took = Date.now() - started;
        pause = due > 0 ? MIN_LISTING_PAUSE : Math.min(1.5 * pause, MAX_LISTING_PAUSE);
      }
    } finally {
      await stopWatching?.();
    }
  }

  private async watch(signal: AbortSignal): Promise<() => Promise<void>> {
    const { watchFolder } = await import('./watch-folder.js');
    const prefix = literalPrefix(this.spec.pattern ?? '');
    const isIgnored = (key: string) =>
      !(key.startsWith(prefix) || prefix.startsWith(key)) || `${this.store.url}${key}/` === this.spec.table.url;
    const onError = (error: unknown) => {
      if (!signal.aborted)
        this.listener.onWarning(`Watching the folder failed, so listing finds new files: ${messageOf(error)}`);
    };
    return watchFolder(this.store.url, isIgnored, (key) => this.check([key]).catch(onError), onError);
  }

  private sight(file: ObjectInfo): Sighting {
    const { key: path, size, modified, version } = file;
    // A time in the future, from a clock that is off, counts from now.
    const readyAt = this.settleTime > 0 ? Math.min(modified, Date.now()) + this.settleTime : 0;
    return { path, size, modified, version, skip: this.filter(file), readyAt };
  }

  private offer(sightings: Sighting[]): number {
    const { due, changed } = this.index.offer(sightings);
    for (const path of changed) {
      this.listener.onWarning('It changed after it was loaded. The new content loads only with allowOverwrites.', path);
    }
    return due;
  }
}
