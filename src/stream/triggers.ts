import { Bell, ownTurn, sleepUntil } from '../concurrency.js';
import type { BatchLimits, Waiting, Work } from '../sources/source.js';
import { UNLIMITED } from '../sources/source.js';
import { Batch } from './batch.js';
import type { StreamContext } from './context.js';
import { batchTime, loadsEarly, ticks } from './context.js';
import { Pipeline } from './pipeline.js';
import { foldersOf, overwritesOf } from './spec.js';

/** How long a run that is meant to end waits for a file that keeps changing, beyond its settling time. */
const PATIENCE = 30_000;
/** A first listing that ends within this time is waited for, so that files load in the order of their times. */
const PROMPT_LISTING = 3000;

/** When batches run. `bell` rings when an input falls due. */
export class Triggers {
  private readonly demand = new Bell();

  constructor(
    private readonly context: StreamContext,
    private readonly bell: Bell,
    private readonly afterBatch = () => {},
  ) {}

  /** Has `every` run a batch without waiting for its time. */
  fire(): void {
    this.demand.ring();
  }

  /** Has the sources find what is due. If that takes long, full batches load meanwhile. */
  async start(runsForever: boolean): Promise<void> {
    const { spec, ledger, sources, signal } = this.context;
    const isEarly = loadsEarly(ledger);
    const ended = new AbortController();
    const starting = (async () => {
      for (const source of sources) await source.start(runsForever);
    })().finally(() => ended.abort());
    starting.catch(() => {}); // It is awaited below, unless a batch fails first.
    for (let pause = PROMPT_LISTING; isEarly && !ended.signal.aborted; pause = PROMPT_LISTING / 10) {
      await sleepUntil(Date.now() + pause, ended.signal);
      const isFull = () => this.backlog().count >= spec.batches.maxFilesPerTrigger;
      if (!ended.signal.aborted && !signal.aborted && isFull()) await this.batches();
    }
    await starting;
  }

  async asFilesArrive(): Promise<void> {
    const { ledger, signal } = this.context;
    while (!signal.aborted) {
      const { firstReadyAt } = this.backlog();
      if (await this.batches()) continue;
      this.idle();
      await this.bell.wait(ledger.isPaused ? Infinity : (firstReadyAt ?? Infinity) - Date.now(), signal);
      await ownTurn();
    }
  }

  /** At once, and then on multiples of the interval. After an overrun the next batch starts at once. */
  async every(interval: number): Promise<void> {
    const { ledger, sources, signal } = this.context;
    for (let isDemanded = false; ; ) {
      const time = Math.floor(Date.now() / interval) * interval;
      this.backlog();
      await this.batch(isDemanded && !ticks(this.context) ? Date.now() : time);
      const { count } = this.backlog();
      if (count === 0 || ledger.isPaused) this.idle();
      this.context.emit({ type: 'scheduled', time: time + interval });
      isDemanded = await this.demand.waitUntil(time + interval, signal);
      if (signal.aborted) return;
      await Promise.all(sources.map((it) => it.lookAgain()));
    }
  }

  async untilCaughtUp(): Promise<void> {
    const { spec, ledger, signal, emit } = this.context;
    const settleTime = Math.max(0, ...foldersOf(spec).map(({ discovery }) => discovery.settleTime));
    const before = ledger.head.state.batchTime;
    for (let waited = 0; ; ) {
      const { count, firstReadyAt, lastReadyAt } = this.backlog();
      if (count === 0 || ledger.isPaused) break;
      // Files that were only just written wait for each other, so that they make one batch and one schema.
      const isFresh = count <= spec.batches.maxFilesPerTrigger && waited < settleTime;
      const wait = Math.max(0, ((isFresh ? lastReadyAt : firstReadyAt) ?? 0) - Date.now());
      waited += wait;
      if (waited > 2 * settleTime + PATIENCE) {
        emit({ type: 'warning', message: `${count} file(s) are still being written, and are left for the next run.` });
        break;
      }
      await sleepUntil(Date.now() + wait, signal);
      await this.batches();
    }
    if (ticks(this.context) && ledger.head.state.batchTime === before) await this.batch(Date.now());
    this.idle();
  }

  /** One batch of everything, whatever the caps say. */
  async once(): Promise<void> {
    await sleepUntil(this.backlog().lastReadyAt ?? 0, this.context.signal);
    await this.batch(Date.now(), UNLIMITED);
    // New files that overwrite have a batch to themselves.
    if (overwritesOf(this.context.spec) !== 'none') await this.batch(Date.now(), UNLIMITED);
    this.backlog();
    this.idle();
  }

  /** False if no batch was due, or the stream is paused. */
  private async batch(time: number, limits: BatchLimits = this.context.spec.batches): Promise<boolean> {
    const { context } = this;
    if (batchTime(context, time) === undefined) return false;
    const works = this.plan(limits);
    if (works.length === 0 && (!ticks(context) || context.ledger.isPaused)) return false;
    const batch = new Batch(context, works, time);
    await batch.run();
    if (batch.isOutdated) return this.batch(time, limits);
    this.afterBatch();
    return true;
  }

  /** As `batch`, and on through a backlog. */
  private async batches(): Promise<boolean> {
    const plan = (taken: Work[]) => this.plan(this.context.spec.batches, taken);
    const works = plan([]);
    if (works.length === 0) return false;
    await new Pipeline(this.context, plan).run(works, (hasMore) => {
      this.afterBatch();
      if (hasMore) this.backlog();
    });
    return true;
  }

  private plan(limits: BatchLimits, taken: Work[] = []): Work[] {
    const { ledger, sources, signal } = this.context;
    signal.throwIfAborted();
    return ledger.isPaused ? [] : sources.flatMap((it) => it.plan(limits, taken) ?? []);
  }

  private backlog(): Waiting {
    const { ledger, sources, emit } = this.context;
    emit({ type: 'backlog', ...ledger.index.backlog() });
    const all = sources.map((it) => it.waiting());
    const times = all.flatMap((it) => [it.firstReadyAt, it.lastReadyAt]).filter((it) => it !== null);
    const [firstReadyAt, lastReadyAt] = times.length > 0 ? [Math.min(...times), Math.max(...times)] : [null, null];
    return { count: all.reduce((sum, it) => sum + it.count, 0), firstReadyAt, lastReadyAt };
  }

  private idle(): void {
    const { ledger, emit } = this.context;
    emit({ type: 'problems', ...ledger.index.problems() });
    emit({ type: 'idle' });
  }
}
