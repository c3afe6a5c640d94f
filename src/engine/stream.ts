import { Bell, sleepUntil } from '../concurrency.js';
import type { StreamSpec } from '../config/stream.js';
import { Discovery, type Listing } from '../discovery/discovery.js';
import { ConfigError } from '../errors.js';
import type { OpenStore } from '../storage/open.js';
import type { Executor } from '../tasks/task.js';
import { type BatchContext, runBatch } from './batch.js';
import type { Emit } from './events.js';
import { type Overrides, openLedger, openStores } from './open-stream.js';
import { withinBytes } from './plan.js';

/** How long a run that is meant to end waits for a file that keeps changing, beyond its settling time. */
const PATIENCE = 30_000;

export interface Runtime {
  executor: Executor;
  openStore: OpenStore;
  signal: AbortSignal;
}

export function runsForever({ trigger }: StreamSpec): boolean {
  return trigger.kind === 'default' || trigger.kind === 'processingTime';
}

/** Runs a stream until its trigger is done, its signal aborts, or it fails. */
export async function runStream(spec: StreamSpec, runtime: Runtime, overrides: Overrides, emit: Emit): Promise<void> {
  const stores = await openStores(spec, runtime.openStore);
  const ledger = await openLedger(spec, stores, overrides, emit);
  try {
    const bell = new Bell();
    const discovery = new Discovery(spec, stores.source, ledger.index, {
      onDue: () => bell.ring(),
      onWarning: (message, path) => emit({ type: 'warning', message, path }),
    });
    emit({ type: 'started', streamId: ledger.head.state.streamId });
    await new Triggers({ spec, stores, ledger, discovery, emit, ...runtime }, bell).run();
  } finally {
    ledger.index.close();
  }
}

/** When batches run. */
class Triggers {
  constructor(
    private readonly context: BatchContext,
    private readonly bell: Bell,
  ) {}

  async run(): Promise<void> {
    const { spec, signal } = this.context;
    const { wanted, ofUnknownFormat } = await this.list();
    if (wanted === 0 && ofUnknownFormat !== undefined && !runsForever(spec)) {
      throw new ConfigError(
        `format: the name of ${ofUnknownFormat} does not tell its format, and no other file's does. Set the format option.`,
      );
    }
    switch (spec.trigger.kind) {
      case 'default':
        return this.asFilesArrive();
      case 'processingTime':
        return this.every(spec.trigger.interval);
      case 'availableNow':
        return this.untilCaughtUp();
      case 'once':
        await sleepUntil(this.backlog().lastReadyAt ?? 0, signal);
        await this.batch(Date.now());
        return this.idle();
    }
  }

  private async asFilesArrive(): Promise<void> {
    const { discovery } = this.context;
    // Whichever of the two ends, by failing or by the stream's signal, ends the other.
    const over = new AbortController();
    const signal = AbortSignal.any([this.context.signal, over.signal]);
    const batches = async () => {
      while (!signal.aborted) {
        if (await this.batch(Date.now())) continue;
        this.idle();
        await this.bell.wait((this.backlog().firstReadyAt ?? Infinity) - Date.now(), signal);
      }
    };
    const ends = await Promise.allSettled(
      [batches(), discovery.follow(signal)].map((it) => it.finally(() => over.abort())),
    );
    for (const end of ends) if (end.status === 'rejected' && end.reason !== over.signal.reason) throw end.reason;
  }

  /** At once, and then on multiples of the interval. After an overrun the next batch starts at once. */
  private async every(interval: number): Promise<void> {
    const { spec, signal } = this.context;
    for (;;) {
      const time = Math.floor(Date.now() / interval) * interval;
      await this.batch(time);
      const { files } = this.backlog();
      if (files === 0) this.idle();
      await sleepUntil(time + interval, signal);
      if (signal.aborted) return;
      if (files < spec.batches.maxFilesPerTrigger) await this.list();
    }
  }

  private async untilCaughtUp(): Promise<void> {
    const { spec, signal, emit } = this.context;
    let waited = 0;
    while (!signal.aborted) {
      const { files, firstReadyAt, lastReadyAt } = this.backlog();
      if (files === 0) break;
      // Files that were only just written wait for each other, so that they make one batch and one schema.
      const isFresh = files <= spec.batches.maxFilesPerTrigger && waited < spec.discovery.settleTime;
      const wait = Math.max(0, ((isFresh ? lastReadyAt : firstReadyAt) ?? 0) - Date.now());
      waited += wait;
      if (waited > 2 * spec.discovery.settleTime + PATIENCE) {
        emit({ type: 'warning', message: `${files} file(s) are still being written, and are left for the next run.` });
        break;
      }
      await sleepUntil(Date.now() + wait, signal);
      await this.batch(Date.now());
    }
    this.idle();
  }

  /** False if no file was due. */
  private async batch(time: number): Promise<boolean> {
    const { spec, ledger, signal } = this.context;
    signal.throwIfAborted();
    const { maxFilesPerTrigger = Infinity, maxBytesPerTrigger = Infinity } =
      spec.trigger.kind === 'once' ? {} : spec.batches;
    const files = withinBytes(ledger.index.due(maxFilesPerTrigger, Date.now()), maxBytesPerTrigger);
    if (files.length === 0) return false;
    if (spec.trigger.kind !== 'availableNow') this.backlog();
    await runBatch(this.context, files, time);
    return true;
  }

  private async list(): Promise<Listing> {
    const { discovery, signal, emit } = this.context;
    const listing = await discovery.list(signal);
    emit({ type: 'listed', skipped: listing.skipped });
    if (listing.ofUnknownFormat !== undefined && listing.wanted > 0) {
      const message =
        'It is skipped, like any file whose name does not tell its format. Set the format option to load such files.';
      emit({ type: 'warning', message, path: listing.ofUnknownFormat });
    }
    this.problems();
    return listing;
  }

  private backlog() {
    const backlog = this.context.ledger.index.backlog();
    this.context.emit({ type: 'backlog', files: backlog.files, bytes: backlog.bytes });
    return backlog;
  }

  private problems(): void {
    this.context.emit({ type: 'problems', ...this.context.ledger.index.problems() });
  }

  private idle(): void {
    this.backlog();
    this.problems();
    this.context.emit({ type: 'idle' });
  }
}
