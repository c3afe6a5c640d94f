import { existsSync } from 'node:fs';
import type { FileIndex, Sighting } from '../../../checkpoint/file-index.js';
import { CHANGED_AFTER_LOADING } from '../../../checkpoint/file-statuses.js';
import { mapConcurrently } from '../../../concurrency.js';
import { ConfigError, clauseOf, messageOf, Refusal } from '../../../errors.js';
import { listInParallel, type ParallelListOptions } from '../../../storage/list-in-parallel.js';
import { isLocal } from '../../../storage/location.js';
import type { OpenStore } from '../../../storage/open.js';
import { isFault, type ObjectInfo, type ObjectStore } from '../../../storage/store.js';
import { count } from '../../../words.js';
import type { FolderSpec } from '../options.js';
import { isInAllotment } from './allotment.js';
import { whyNothingIsListed } from './empty-source.js';
import { type Filter, fileFilter, ownFolders, UNKNOWN_FORMAT } from './filter.js';
import { literalPrefix } from './glob.js';
import { EVENT_DELAY, Rhythm } from './rhythm.js';
import type { SharedListing } from './shared.js';
import { TableLogs } from './table-logs.js';
import { type Changes, FolderWatch } from './watch-folder.js';

/** A listing looks out for this many files that wait or have failed. Others are found gone in their turn. */
const FILES_MISSED = 20_000;
/** More than any mistake of time zone. */
const CLOCK_DOUBT = 86_400_000;

export interface Sightings extends Pick<FileIndex, 'offer' | 'withdraw' | 'hasten' | 'forget'> {
  unsettled(limit: number): string[];
}

export interface DiscoveryListener {
  onDue(): void;
  onWarning(message: string, path?: string): void;
  onListed(listing: Listing): void;
}

export interface Listing {
  /** Files that fell due. */
  due: number;
  /** Those of them that an event should have named. */
  missed: number;
  /** Files that the filters let through, decided or not. */
  wanted: number;
  skipped: number;
  /** Those of them for want of the format option. */
  unknown: number;
  /** For an object store, about its number of requests. */
  pages: number;
  startedAt: number;
  /** One of the `unknown` files. */
  ofUnknownFormat?: string;
}

export interface Manner {
  /** Whether local folders are watched. */
  mayWatch: boolean;
  /** A sink goes by the files' order, so no file may load before an older one that a full listing would show. */
  needsOrder?: boolean;
  /** Batches may run before the first listing has ended. */
  loadsEarly?: boolean;
  /** It lists for all the streams of a template. */
  shared?: SharedListing;
  /** The stream has loaded nothing yet. */
  isNew?: boolean;
}

/** A mistyped or unmounted folder must not pass for an empty one. Below a template's, one table's may come and go. */
export function checkSourceExists({ allotment }: FolderSpec, store: ObjectStore): void {
  const url = allotment?.root ?? store.url;
  if (isLocal(url) && !existsSync(url)) {
    throw new ConfigError(`The source folder ${url} does not exist. Create it, or correct the path.`);
  }
}

/** Every file of the source, in pages; or those whose keys start with `prefix`. */
export async function* listSource(
  spec: FolderSpec,
  store: ObjectStore,
  onWarning: (message: string) => void,
  {
    prefix = literalPrefix(spec.pattern ?? ''),
    ...options
  }: Pick<ParallelListOptions, 'signal' | 'onFolder' | 'parallelism'> & { prefix?: string } = {},
): AsyncIterable<ObjectInfo[]> {
  checkSourceExists(spec, store);
  const onUnreadable = (error: Error) => onWarning(`${clauseOf(error)}. Nothing is loaded from there.`);
  for await (const page of listInParallel(store, prefix, { onUnreadable, mustExist: !spec.allotment, ...options }))
    yield page.filter(({ key }) => key !== '' && isInAllotment(spec, key));
}

/** Tells the index which files there are, until `signal` aborts. It never decides that a file was seen: receipts do. */
export class Discovery {
  private readonly filter: Filter;
  private readonly settleTime: number;
  private readonly prefix: string;
  private readonly watch: FolderWatch | undefined;
  private readonly tableLogs: TableLogs;
  /** An event's refusal reaches only its sender, so the job that lists is woken to end the stream with it. */
  private readonly refused = new AbortController();
  private readonly wake: AbortSignal;
  private hasListed = false;
  private readonly rhythm: Rhythm;

  constructor(
    private readonly spec: FolderSpec,
    private readonly store: ObjectStore,
    private readonly index: Sightings,
    private readonly signal: AbortSignal,
    private readonly listener: DiscoveryListener,
    private readonly openStore: OpenStore,
    private readonly manner: Manner,
  ) {
    this.tableLogs = new TableLogs(spec, store, openStore, signal);
    this.wake = AbortSignal.any([signal, this.refused.signal]);
    this.filter = fileFilter(spec);
    this.prefix = literalPrefix(spec.pattern ?? '');
    this.settleTime = store.traits.showsPartialFiles ? spec.discovery.settleTime : 0;
    const isWatched = isLocal(store.url) && manner.mayWatch && !spec.notifications.useNotifications;
    this.watch = isWatched ? this.watchSource() : undefined;
    this.rhythm = new Rhythm(spec, store, this, signal, this.wake, { ...manner, isWatched });
  }

  /** `given` is its part of a listing that it shares, and `pacer` is what times that one. */
  async list(given?: AsyncIterable<ObjectInfo[]>, pacer = this.rhythm): Promise<Listing & { hasMissed: boolean }> {
    this.refused.signal.throwIfAborted();
    const { listener, hasListed } = this;
    const loadsMeanwhile = hasListed || this.spec.notifications.useNotifications || this.manner.loadsEarly === true;
    const isBackfill = hasListed && this.spec.notifications.useNotifications;
    const listing: Listing = { due: 0, missed: 0, wanted: 0, skipped: 0, unknown: 0, pages: 0, startedAt: Date.now() };
    const pages = given ?? this.under(this.prefix, this.rhythm.parallelism);
    const unseen = new Set(hasListed ? this.index.unsettled(FILES_MISSED) : []);
    let hasMissed = false;
    for await (const page of this.tableLogs.checkListing(pages, loadsMeanwhile)) {
      const sightings = page.map((file) => this.sight(file));
      const due = this.offer(sightings);
      listing.pages++;
      listing.due += due.length;
      hasMissed ||= due.some(({ modified }) => pacer.hasMissed(modified));
      if (isBackfill) listing.missed += due.filter(({ modified }) => modified < Date.now() - EVENT_DELAY).length;
      for (const { skip, path } of sightings) {
        listing[skip ? 'skipped' : 'wanted']++;
        if (unseen.size > 0) unseen.delete(path);
        if (skip !== UNKNOWN_FORMAT) continue;
        listing.unknown++;
        listing.ofUnknownFormat ??= path;
      }
    }
    if (unseen.size > 0) await this.forgetGone(unseen);
    if (!hasListed && this.manner.isNew && listing.wanted + listing.skipped === 0) {
      const cause = await whyNothingIsListed(this.spec, this.store, this.openStore);
      if (cause) listener.onWarning(cause);
    }
    this.hasListed = true;
    this.rhythm.listed(listing.pages, hasMissed);
    if (listing.due > 0) listener.onDue();
    if (listing.ofUnknownFormat !== undefined) {
      const message =
        'It is skipped, like any file whose name does not tell its format. Set the format option to load such files.';
      listener.onWarning(message, listing.ofUnknownFormat);
    }
    listener.onListed(listing);
    return { ...listing, hasMissed };
  }

  async take(files: ObjectInfo[]): Promise<boolean> {
    // Only a shared look reaches a stream that needs its files in order.
    if (this.manner.needsOrder) return false;
    await this.tableLogs.checkFiles(files);
    const hasNews = this.offer(files.map((file) => this.sight(file))).length > 0;
    if (hasNews) this.listener.onDue();
    return hasNews;
  }

  /** Keeps finding files until the stream stops. With `isTimed`, its trigger polls too. */
  async follow(isTimed = false): Promise<void> {
    const { shared } = this.manner;
    if (!shared) return this.rhythm.keepOn(this.spec, isTimed);
    // Events are acknowledged while the stream does not run, so it has to list before it relies on them.
    if (this.spec.notifications.useNotifications) await this.list();
    await shared.serve(this.spec, this, this.wake);
    this.refused.signal.throwIfAborted();
  }

  poll(): Promise<void> {
    return (this.manner.shared ?? this.rhythm).poll();
  }

  /** Looks at single files and folders. Returns the files that are there, and how many of them fell due. */
  async check(keys: string[], folders: string[] = []): Promise<{ files: ObjectInfo[]; fresh: number }> {
    const wanted = keys.filter((key) => key.startsWith(this.prefix) && isInAllotment(this.spec, key));
    const found = await mapConcurrently(wanted, 16, (key) => this.stat(key));
    for (const [at, key] of wanted.entries()) if (!found[at]) this.index.withdraw(key, Date.now());
    const files = found.filter((file) => file !== undefined);
    for (const prefix of folders) for await (const page of this.under(prefix)) files.push(...page);
    await this.tableLogs.checkFiles(files).catch((error) => {
      if (error instanceof Refusal) this.refused.abort(error);
      throw error;
    });
    const fresh = this.offer(files.map((file) => this.sight(file))).length;
    if (fresh > 0) this.listener.onDue();
    return { files, fresh };
  }

  /** Looks at one file, even where no listing would. False if it is not there. */
  async lookAt(key: string): Promise<boolean> {
    const file = await this.stat(key);
    if (!file) return false;
    await this.tableLogs.checkFiles([file]);
    this.offer([this.sight(file)]);
    return true;
  }

  /** Each is asked for, as it may have come back since the listing passed its place. */
  private async forgetGone(unseen: Set<string>): Promise<void> {
    const stillCounted = () => this.index.unsettled(FILES_MISSED).filter((key) => unseen.has(key));
    await mapConcurrently(stillCounted(), 16, async (key) => (await this.stat(key)) && unseen.delete(key));
    this.signal.throwIfAborted(); // The index may be closed.
    const gone = stillCounted();
    this.index.forget(gone);
    if (gone.length > 0)
      this.listener.onWarning(
        `${count(gone.length, 'file')} left the source without being loaded, such as ${gone[0]}.`,
      );
  }

  /** A listing still shows an object that may not be read, which can then be failed with its reason. */
  private async stat(key: string): Promise<ObjectInfo | undefined> {
    try {
      return await this.store.stat(key, { signal: this.signal });
    } catch (error) {
      if (!isFault(error, 'denied')) throw error;
      for await (const page of this.under(key)) for (const file of page) if (file.key === key) return file;
      return undefined;
    }
  }

  private under(prefix: string, parallelism?: number): AsyncIterable<ObjectInfo[]> {
    return listSource(this.spec, this.store, this.listener.onWarning, {
      signal: this.signal,
      prefix,
      parallelism,
      onFolder: this.watch?.add,
    });
  }

  private watchSource(): FolderWatch {
    const { prefix, store, spec, signal } = this;
    const isIgnored = (key: string) =>
      !(key.startsWith(prefix) || prefix.startsWith(key)) ||
      ownFolders(spec).some((folder) => `${key}/`.startsWith(folder));
    const onError = (error: unknown) => {
      if (!this.wake.aborted)
        this.listener.onWarning(`Watching the folder failed, so listing finds new files: ${messageOf(error)}`);
    };
    const watch = new FolderWatch(store.url, isIgnored, (changes) => this.takeChanges(changes).catch(onError), onError);
    signal.addEventListener('abort', () => watch.close());
    return watch;
  }

  /** Renaming a file into place says that it is whole, unless the user has asked for a wait. */
  private async takeChanges({ keys, folders, movedIn }: Changes): Promise<void> {
    const { files } = await this.check(keys, folders);
    const whole = 'settleTime' in this.spec.given ? [] : files.filter(({ key, size }) => movedIn.get(key) === size);
    if (whole.length === 0 || this.signal.aborted) return;
    for (const { key, version } of whole) this.index.hasten(key, version);
    this.listener.onDue();
  }

  private sight(file: ObjectInfo): Sighting {
    const { key: path, size, modified, version, identity } = file;
    // A time in the future, from a clock that is off, counts from now.
    const now = Date.now();
    // Where the clock cannot be trusted, a version counts from when it was first seen, which is the time that the index keeps.
    const since = this.store.traits.hasOwnClock && modified > now - CLOCK_DOUBT ? now : Math.min(modified, now);
    const readyAt = this.settleTime > 0 ? since + this.settleTime : 0;
    return { path, size, modified, version, identity, skip: this.filter(file), readyAt };
  }

  /** Returns the files that fell due. */
  private offer(sightings: Sighting[]): { modified: number }[] {
    this.signal.throwIfAborted(); // The index may be closed.
    const { due, changed } = this.index.offer(sightings);
    this.rhythm.hotSpots?.note(sightings.filter(({ skip }) => skip === null));
    for (const path of changed) {
      this.listener.onWarning(CHANGED_AFTER_LOADING, path);
    }
    return due;
  }
}
