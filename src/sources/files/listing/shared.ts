import { PassThrough } from 'node:stream';
import { mapConcurrently, ownTurn } from '../../../concurrency.js';
import type { ObjectInfo, ObjectStore } from '../../../storage/store.js';
import type { FolderSpec } from '../options.js';
import { type Sorting, valuesAt } from './allotment.js';
import { type Discovery, listSource } from './discovery.js';
import { isHidden } from './filter.js';
import { Rhythm } from './rhythm.js';

interface Member {
  /** The URL that its keys start from. */
  root: string;
  discovery: Discovery;
  fail(error: unknown): void;
}

export interface Greeter {
  /** Is given files of a table whose stream does not take part in the listing. It may start one. */
  meet(values: string[], files: ObjectInfo[]): Promise<void>;
  /** The file is for no table. */
  onStray(key: string): void;
  onWarning(message: string): void;
}

/** Lists a template's source as one stream would, and gives each table's stream its part. */
export class SharedListing {
  private readonly members = new Map<string, Member>();
  private readonly rhythm: Rhythm;
  private listing: Promise<{ due: number }> | undefined;
  private polling: Promise<void> | undefined;

  /** `spec` is of all the tables' files. */
  constructor(
    private readonly spec: FolderSpec,
    private readonly sorting: Sorting,
    private readonly store: ObjectStore,
    private readonly greeter: Greeter,
    private readonly signal: AbortSignal,
    needsOrder = false,
  ) {
    this.rhythm = new Rhythm(spec, store, this, signal, signal, { isWatched: false, needsOrder });
  }

  /** How many streams take part. */
  get size(): number {
    return this.members.size;
  }

  /** Feeds a stream until `signal` aborts. It fails as the stream's own listing would. */
  serve({ source, allotment }: FolderSpec, discovery: Discovery, signal: AbortSignal): Promise<void> {
    const id = allotment?.values.join('/') ?? '';
    const member: Member = { root: source.url, discovery, fail() {} };
    return new Promise<void>((resolve, reject) => {
      member.fail = reject;
      this.members.set(id, member);
      if (signal.aborted) resolve();
      signal.addEventListener('abort', () => resolve());
    }).finally(() => this.members.get(id) === member && this.members.delete(id));
  }

  follow(isTimed: boolean): Promise<void> {
    return this.failingAll(this.rhythm.keepOn(this.spec, isTimed));
  }

  /** The streams' triggers fire together, and get one poll between them. */
  poll(): Promise<void> {
    this.polling ??= this.failingAll(this.rhythm.poll()).finally(() => {
      this.polling = undefined;
    });
    return this.polling;
  }

  list(): Promise<{ due: number }> {
    this.listing ??= this.listAll().finally(() => {
      this.listing = undefined;
    });
    return this.listing;
  }

  async take(files: ObjectInfo[]): Promise<boolean> {
    const news = await this.deal(files, this.members, (member, own) =>
      member.discovery.take(own).catch((error) => member.fail(error)),
    );
    return news.includes(true);
  }

  private async listAll(): Promise<{ due: number }> {
    const { spec, store, signal, rhythm, greeter } = this;
    // A stream that joins midway would take the rest for the whole.
    const members = new Map(this.members);
    const channels = new Map([...members.values()].map((it) => [it, new PassThrough({ objectMode: true })]));
    const listings = [...channels].map(([{ discovery, fail }, channel]) => discovery.list(channel, rhythm).catch(fail));
    let pages = 0;
    try {
      for await (const page of listSource(spec, store, greeter.onWarning, {
        signal,
        parallelism: rhythm.parallelism,
      })) {
        pages++;
        await this.deal(page, members, (member, own) => ownTurn().then(() => channels.get(member)?.write(own)));
      }
      for (const channel of channels.values()) await ownTurn().then(() => channel.end());
    } catch (error) {
      for (const channel of channels.values()) channel.on('error', () => {}).destroy(error as Error);
      throw error;
    }
    const ended = (await Promise.all(listings)).flatMap((it) => it ?? []);
    rhythm.listed(
      pages,
      ended.some((it) => it.hasMissed),
    );
    return { due: ended.reduce((sum, it) => sum + it.due, 0) };
  }

  /** Gives each member its files, under the keys that it knows them by. */
  private async deal<T>(
    files: ObjectInfo[],
    members: Map<string, Member>,
    give: (member: Member, own: ObjectInfo[]) => Promise<T>,
  ) {
    const { sorting, greeter } = this;
    const tables = new Map<string, { values: string[]; files: ObjectInfo[] }>();
    const visible: { path: string; modified: number }[] = [];
    for (const file of files) {
      const values = valuesAt(sorting, sorting.root + file.key);
      const isVisible = file.size > 0 && !file.key.split('/').some(isHidden);
      if (!values) {
        if (isVisible) greeter.onStray(file.key);
        continue;
      }
      if (isVisible) visible.push({ path: file.key, modified: file.modified });
      const table = tables.get(values.join('/')) ?? { values, files: [] };
      tables.set(values.join('/'), table);
      table.files.push(file);
    }
    this.rhythm.hotSpots?.note(visible);
    return mapConcurrently([...tables], 16, async ([id, { values, files }]) => {
      const member = members.get(id);
      return member ? give(member, keyedFrom(member.root, sorting.root, files)) : greeter.meet(values, files);
    });
  }

  private async failingAll(job: Promise<void>): Promise<void> {
    await job.catch((error) => {
      if (!this.signal.aborted) for (const member of this.members.values()) member.fail(error);
      throw error;
    });
  }
}

/** The files below `root`, with their keys from the folder `url` in there. That folder's own marker is left out. */
export function keyedFrom(url: string, root: string, files: ObjectInfo[]): ObjectInfo[] {
  const folder = url.slice(root.length);
  const inside = files.filter(({ key }) => key.startsWith(folder) && key !== folder);
  return inside.map((file) => ({ ...file, key: file.key.slice(folder.length) }));
}
