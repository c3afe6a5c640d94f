import { sleepUntil } from '../../concurrency.js';
import type { AlertOptions } from '../../config/file.js';
import { codeOf } from '../../errors.js';
import type { OpenStore } from '../../storage/open.js';
import type { Trouble } from '../health.js';
import type { StreamHandle } from '../stream-handle.js';
import { type Alert, messageOfAlerts } from './message.js';
import { Tracker } from './tracker.js';

const ROUND = 2000;
const POST_TIMEOUT = 10_000;
const LONGEST_PAUSE = 300_000;
/** A run that ends has no later round. */
const LAST_TRIES = 3;

/** Judges streams beside their work, which never waits for it, and makes changes known. */
export class HealthWatch {
  private readonly trackers = new WeakMap<StreamHandle, Tracker>();
  private readonly over = new AbortController();
  private readonly running: Promise<void>;
  /** Only this process knows what it has told of those. */
  private toldTroubles: Trouble[] = [];
  private failures = 0;
  private retryAt = 0;

  constructor(
    private readonly handles: StreamHandle[],
    private readonly openStore: OpenStore,
    private readonly options: AlertOptions,
    private readonly warn: (message: string) => void,
    private readonly troubles: () => Trouble[] = () => [],
  ) {
    for (const handle of handles) this.trackerOf(handle);
    this.running = this.watch();
  }

  /** `isComplete` if the streams have run to their end, so that what they leave is their outcome. */
  async close(isComplete: boolean): Promise<void> {
    this.over.abort();
    await this.running;
    for (let left = isComplete ? LAST_TRIES : 0; left > 0 && !(await this.tell(0)); )
      if (--left > 0) await sleepUntil(Date.now() + ROUND, new AbortController().signal);
  }

  private async watch(): Promise<void> {
    const { signal } = this.over;
    for (;;) {
      await sleepUntil(Date.now() + Math.min(ROUND, Math.max(100, this.options.after)), signal);
      if (signal.aborted) return;
      // This also logs a change, so it does not wait for a webhook that fails.
      for (const handle of this.handles) handle.verdict();
      if (Date.now() >= this.retryAt) await this.tell(this.options.after);
    }
  }

  private trackerOf(handle: StreamHandle): Tracker {
    const tracker = this.trackers.get(handle) ?? new Tracker(handle, this.openStore);
    this.trackers.set(handle, tracker);
    return tracker;
  }

  /** False if it has to be tried again. News is worked out afresh then, so nothing piles up. */
  private async tell(lasting: number): Promise<boolean> {
    const trackers = this.handles.map((it) => this.trackerOf(it));
    const gather = (time: number) => Promise.all(trackers.map((it) => it.news(time).catch(() => undefined)));
    const troubles = this.troubles();
    const others = alertsBetween(this.toldTroubles, troubles);
    if (others.length === 0 && !(await gather(lasting)).some(Boolean)) return true;
    // One cause reaches streams at slightly different times, and they still make one message.
    const news = await gather(lasting / 2);
    const alerts = [...others, ...news.flatMap((it) => it?.alert ?? [])];
    const fault = alerts.length > 0 ? await this.post(alerts) : undefined;
    if (fault) {
      this.retryAt = Date.now() + Math.min(LONGEST_PAUSE, 1000 * 2 ** this.failures++);
      this.warn(`alerts.webhook: an alert was not delivered (${fault}). Check the URL. It will be tried again.`);
      return false;
    }
    [this.failures, this.toldTroubles] = [0, troubles];
    await Promise.all(news.map((it, at) => it && trackers[at].remember(it.note)));
    return true;
  }

  /** Returns what went wrong, without the URL, which is the secret. */
  private async post(alerts: Alert[]): Promise<string | undefined> {
    if (this.options.webhook === undefined) return undefined;
    try {
      const { ok, status, body } = await fetch(this.options.webhook, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(messageOfAlerts(alerts)),
        redirect: 'manual',
        signal: AbortSignal.timeout(POST_TIMEOUT),
      });
      await body?.cancel();
      return ok ? undefined : `HTTP ${status}`;
    } catch (error) {
      return codeOf((error as Error).cause) ?? 'no answer';
    }
  }
}

/** A listing that fails is told of by the template's streams, once it has lasted. */
function alertsBetween(...both: [before: Trouble[], now: Trouble[]]): Alert[] {
  const [before, now] = both.map(
    (all) => new Map(all.flatMap((it) => (it.code === 'error' ? [] : [[it.subject, it]]))),
  );
  return [...new Set([...before.keys(), ...now.keys()])].flatMap((stream): Alert[] => {
    const [earlier, trouble] = [before.get(stream), now.get(stream)];
    if (earlier && trouble) return [];
    const reasons = (trouble ? [trouble] : []).map(({ subject, detail, ...reason }) => reason);
    return [{ stream, health: trouble?.health ?? 'ok', previous: earlier?.health ?? 'ok', reasons, newColumns: [] }];
  });
}
