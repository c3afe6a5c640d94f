import { Bell, sleepUntil } from '../concurrency.js';
import { Batch, type BatchContext } from './batch.js';
import { withinBytes } from './plan.js';

/** How long a run that is meant to end waits for a file that keeps changing, beyond its settling time. */
const PATIENCE = 30_000;

/** When batches run. `bell` rings when a file falls due. */
export class Triggers {
  private readonly demand = new Bell();

  constructor(
    private readonly context: BatchContext,
    private readonly bell: Bell,
    private readonly afterBatch = () => {},
  ) {}

  /** Has `every` run a batch without waiting for its time. */
  fire(): void {
    this.demand.ring();
  }

  async asFilesArrive(): Promise<void> {
    const { ledger, signal } = this.context;
    while (!signal.aborted) {
      const { firstReadyAt } = this.backlog();
      if (await this.batch(Date.now())) continue;
      this.idle();
      await this.bell.wait(ledger.isPaused ? Infinity : (firstReadyAt ?? Infinity) - Date.now(), signal);
    }
  }

  /** At once, and then on multiples of the interval. After an overrun the next batch starts at once. */
  async every(interval: number): Promise<void> {
    const { spec, ledger, discovery, signal } = this.context;
    for (let isDemanded = false; ; ) {
      const time = Math.floor(Date.now() / interval) * interval;
      this.backlog();
      await this.batch(isDemanded ? Date.now() : time);
      const { files } = this.backlog();
      if (files === 0 || ledger.isPaused) this.idle();
      isDemanded = await this.demand.waitUntil(time + interval, signal);
      if (signal.aborted) return;
      if (!spec.notifications.useNotifications && files < spec.batches.maxFilesPerTrigger) await discovery.list();
    }
  }

  async untilCaughtUp(): Promise<void> {
    const { spec, ledger, signal, emit } = this.context;
    const { settleTime } = spec.discovery;
    for (let waited = 0; ; ) {
      const { files, firstReadyAt, lastReadyAt } = this.backlog();
      if (files === 0 || ledger.isPaused) break;
      // Files that were only just written wait for each other, so that they make one batch and one schema.
      const isFresh = files <= spec.batches.maxFilesPerTrigger && waited < settleTime;
      const wait = Math.max(0, ((isFresh ? lastReadyAt : firstReadyAt) ?? 0) - Date.now());
      waited += wait;
      if (waited > 2 * settleTime + PATIENCE) {
        emit({ type: 'warning', message: `${files} file(s) are still being written, and are left for the next run.` });
        break;
      }
      await sleepUntil(Date.now() + wait, signal);
      await this.batch(Date.now());
    }
    this.idle();
  }

  /** One batch of everything, whatever the caps say. */
  async once(): Promise<void> {
    await sleepUntil(this.backlog().lastReadyAt ?? 0, this.context.signal);
    await this.batch(Date.now(), { maxFilesPerTrigger: Infinity });
    this.backlog();
    this.idle();
  }

  /** False if no file was due, or the stream is paused. */
  private async batch(
    time: number,
    caps: { maxFilesPerTrigger: number; maxBytesPerTrigger?: number } = this.context.spec.batches,
  ): Promise<boolean> {
    const { spec, ledger, signal } = this.context;
    signal.throwIfAborted();
    if (ledger.isPaused) return false;
    const due = ledger.index.due(caps.maxFilesPerTrigger, Date.now(), spec.batches.latestFirst);
    if (due.length === 0) return false;
    await new Batch(this.context, withinBytes(due, caps.maxBytesPerTrigger), time).run();
    this.afterBatch();
    return true;
  }

  private backlog() {
    const { ledger, emit } = this.context;
    const backlog = ledger.index.backlog();
    emit({ type: 'backlog', ...backlog });
    return { ...backlog, ...ledger.index.readiness() };
  }

  private idle(): void {
    const { ledger, emit } = this.context;
    emit({ type: 'problems', ...ledger.index.problems() });
    emit({ type: 'idle' });
  }
}
