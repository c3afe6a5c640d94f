import { sleepUntil } from '../../../concurrency.js';
import type { ObjectInfo, ObjectStore } from '../../../storage/store.js';
import type { FolderSpec } from '../options.js';
import { literalPrefix } from './glob.js';
import { HotSpots } from './hot-spots.js';
import { Pace } from './pace.js';

const MIN_LISTING_PAUSE = 500;
const MAX_LISTING_PAUSE = 10_000;
/** A file this young, found by a listing, may only have outrun its event or a look. */
export const EVENT_DELAY = 1000;
/** A source of so few pages is listed whole at every look. */
export const SMALL_PAGES = 1;
/** Up to here a listing is repeated page by page, as cutting it up can treble its requests. */
const SEQUENTIAL_PAGES = 20;
/** Between the batches of a stream with an interval, the source is looked at this often. */
export const TIMED_LOOK = 25_000;

/** Whoever wants a source's files. */
export interface Looker {
  /** Lists them all, and says how many fell due. */
  list(): Promise<{ due: number }>;
  /** Takes some that a look has found, and says whether any fell due. */
  take(files: ObjectInfo[]): Promise<boolean>;
}

/** When a source is listed, and when it is only looked at where files are likely. */
export class Rhythm {
  readonly hotSpots: HotSpots | undefined;
  private readonly pace: Pace;
  /** Of the last full listing. */
  private pages = 0;
  /** A look that began at this time has ended. */
  private lookedAt = 0;
  private nextPollAt = 0;

  /** `wake` aborts with `signal`, or earlier with an error that is to end the job. */
  constructor(
    spec: FolderSpec,
    private readonly store: ObjectStore,
    private readonly looker: Looker,
    private readonly signal: AbortSignal,
    private readonly wake: AbortSignal,
    private readonly manner: { isWatched: boolean; needsOrder?: boolean },
  ) {
    this.pace = new Pace(spec.discovery.listingBudget);
    const listPage = store.listPage?.bind(store);
    this.hotSpots =
      listPage && !manner.needsOrder ? new HotSpots(listPage, literalPrefix(spec.pattern ?? '')) : undefined;
  }

  /** For the next full listing. Undefined leaves it to the store. */
  get parallelism(): number | undefined {
    return this.pages > 0 && this.pages <= SEQUENTIAL_PAGES ? 1 : undefined;
  }

  /** Whether a look should have found a file of this time. */
  hasMissed(modified: number): boolean {
    return modified < this.lookedAt - EVENT_DELAY;
  }

  listed(pages: number, hasMissed: boolean): void {
    this.pages = pages;
    this.pace.listed(pages, hasMissed);
  }

  /** Until the signal aborts. */
  keepOn({ notifications }: FolderSpec, isTimed: boolean): Promise<void> {
    if (notifications.useNotifications) return this.backfill(notifications.backfillInterval);
    return isTimed ? this.keepInSight() : this.follow();
  }

  /** Lists again and again, more rarely while nothing is new. */
  private async follow(): Promise<void> {
    if (this.store.traits.billsRequests) return this.followFrugally();
    for (let pause = MIN_LISTING_PAUSE, took = 0; ; ) {
      // A huge source is not listed for more than a third of the time, and far less where a watch finds its files.
      await sleepUntil(Date.now() + Math.max(pause, (this.manner.isWatched ? 10 : 2) * took), this.wake);
      if (this.signal.aborted) return;
      const started = Date.now();
      const { due } = await this.looker.list();
      took = Date.now() - started;
      pause = due > 0 ? MIN_LISTING_PAUSE : Math.min(1.5 * pause, MAX_LISTING_PAUSE);
    }
  }

  /** For a trigger with an interval: a full listing where the budget allows one, and else a look. */
  async poll(): Promise<void> {
    const started = Date.now();
    this.nextPollAt = started + TIMED_LOOK;
    if (!this.store.traits.billsRequests || this.pages <= SMALL_PAGES || started >= this.pace.mayListAt)
      await this.looker.list();
    else await this.look();
    this.nextPollAt = Math.max(this.nextPollAt, Date.now() + 10 * (Date.now() - started));
  }

  /** Polls between triggers that are far apart, so that the backlog is true and a store that fails is noticed. */
  private async keepInSight(): Promise<void> {
    for (this.nextPollAt = Date.now() + TIMED_LOOK; ; ) {
      await sleepUntil(this.nextPollAt, this.wake);
      if (this.signal.aborted) return;
      if (this.wake.aborted || Date.now() >= this.nextPollAt) await this.poll();
    }
  }

  /** Lists at once and then every `interval`, to catch what events missed. */
  private async backfill(interval: number): Promise<void> {
    while (!this.signal.aborted) {
      await this.looker.list();
      await sleepUntil(Date.now() + interval, this.wake);
    }
  }

  /** Looks often where files are likely, and lists everything seldom. A long listing does not hold up the looks. */
  private async followFrugally(): Promise<void> {
    const { pace, signal, wake } = this;
    const isWhole = () => !this.hotSpots || this.pages <= SMALL_PAGES;
    const keepLooking = async () => {
      while (!signal.aborted) {
        await sleepUntil(Math.max(pace.lookAt, isWhole() && this.pages > SMALL_PAGES ? pace.mayListAt : 0), wake);
        if (signal.aborted) return;
        if (isWhole()) pace.looked(1, (await this.looker.list()).due > 0);
        else await this.look();
      }
    };
    const keepListing = async () => {
      while (!wake.aborted) {
        // Another listing may move the time, so it is asked for again now and then.
        await sleepUntil(
          isWhole() ? Date.now() + MAX_LISTING_PAUSE : Math.min(pace.listAt, Date.now() + MAX_LISTING_PAUSE),
          wake,
        );
        if (!wake.aborted && !isWhole() && Date.now() >= pace.listAt) await this.looker.list();
      }
    };
    await Promise.all([keepLooking(), keepListing()]);
  }

  private async look(): Promise<void> {
    if (!this.signal.aborted) this.wake.throwIfAborted();
    const startedAt = Date.now();
    let hasFound = false;
    const take = async (page: ObjectInfo[]) => {
      const hasNews = await this.looker.take(page.filter(({ key }) => key !== ''));
      hasFound ||= hasNews;
      return hasNews;
    };
    const requests = (await this.hotSpots?.look(take, this.signal)) ?? 0;
    this.lookedAt = startedAt;
    this.pace.looked(requests, hasFound);
  }
}
