import { EventEmitter, once } from 'node:events';
import { sleepUntil } from '../concurrency.js';
import { runStreams } from '../daemon/run-streams.js';
import type { StreamHandle } from '../daemon/stream-handle.js';
import type { Supervision } from '../daemon/supervise.js';
import { messageOf, Refusal } from '../errors.js';
import type { BatchReport, StreamEvent } from '../events.js';
import { runsForever } from '../stream/spec.js';
import type { Progress, QueryEvents, StreamingQuery } from './streaming-query.js';

const LISTING_PAUSE = 1000;

/** Runs one stream for a program. It has ended once `release` has. */
export function startQuery(
  handle: StreamHandle,
  supervision: Omit<Supervision, 'signal'>,
  release: () => Promise<void>,
): Query {
  const stop = new AbortController();
  // Not before the caller has had a turn to add its listeners.
  const running = Promise.resolve()
    .then(() => runStreams([handle], { ...supervision, signal: stop.signal }))
    .finally(release);
  return new Query(handle, stop, running);
}

export class Query implements StreamingQuery {
  readonly name: string;
  isActive = true;
  lastProgress: Progress | null = null;
  /** Told of an event that has no listener. */
  onUnheard?: <Name extends keyof QueryEvents>(name: Name, event: QueryEvents[Name]) => void;
  private readonly listeners = new EventEmitter();
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private readonly ended: Promise<void>;
  private failure: { error: unknown } | undefined;
  private waiters = 0;
  private idles = 0;

  constructor(
    private readonly handle: StreamHandle,
    private readonly stopper: AbortController,
    running: Promise<void>,
  ) {
    this.name = handle.spec.name;
    handle.listeners.add((event) => {
      this.take(event);
      this.changes.emit('change');
    });
    this.ended = running
      .catch((error) => {
        this.failure ??= { error };
      })
      .then(() => {
        this.isActive = false;
        if (this.waiters === 0 || this.listeners.listenerCount('terminated') > 0)
          this.emit('terminated', { ...this.failure });
        this.changes.emit('change');
      });
  }

  on<Name extends keyof QueryEvents>(name: Name, listener: (event: QueryEvents[Name]) => void): this {
    this.listeners.on(name, listener);
    return this;
  }

  off<Name extends keyof QueryEvents>(name: Name, listener: (event: QueryEvents[Name]) => void): this {
    this.listeners.off(name, listener);
    return this;
  }

  stop(): Promise<void> {
    this.stopper.abort();
    return this.ended;
  }

  async awaitTermination(timeoutMs = Infinity): Promise<boolean> {
    const over = new AbortController();
    const timeouts = timeoutMs === Infinity ? [] : [sleepUntil(Date.now() + timeoutMs, over.signal)];
    await this.waitFor(Promise.race([this.ended, ...timeouts]));
    over.abort();
    if (!this.isActive && this.failure) throw this.failure.error;
    return !this.isActive;
  }

  async processAllAvailable(): Promise<void> {
    const { spec, status } = this.handle;
    if (runsForever(spec) && (await this.waitFor(this.catchUp()))) return;
    if (!status.paused) await this.awaitTermination();
    if (status.paused) throw new Refusal(`The stream ${this.name} is paused. Resume it first.`);
    if (this.stopper.signal.aborted) throw new Error(`The stream ${this.name} was stopped before it had caught up.`);
  }

  /** False if the stream ends or is paused first. */
  private async catchUp(): Promise<boolean> {
    const kinds = this.handle.spec.sources.map(({ kind }) => kind);
    return (!kinds.includes('database') || (await this.readTable())) && (!kinds.includes('files') || this.loadFiles());
  }

  private async loadFiles(): Promise<boolean> {
    const { handle } = this;
    // A fault that lasts fails the stream's own listing too, which reports it.
    while (!(await handle.listNow().catch(() => false))) {
      const { idles } = this;
      const over = new AbortController();
      const hasNews = () => this.idles > idles || over.signal.aborted;
      await Promise.race([this.until(hasNews), sleepUntil(Date.now() + LISTING_PAUSE, over.signal)]);
      over.abort();
      if (!this.canGoOn) return false;
    }
    return this.until(() => handle.status.state === 'idle' && handle.index.backlog().files === 0);
  }

  private async readTable(): Promise<boolean> {
    // The first read to end may have begun before the call.
    for (const last = this.idles + 2; this.idles < last; ) {
      const { idles } = this;
      if (this.handle.status.state !== 'failing') this.handle.demandHere('list');
      if (!(await this.until(() => this.idles > idles))) return false;
    }
    return true;
  }

  private get canGoOn(): boolean {
    return this.isActive && !this.handle.status.paused;
  }

  private async until(holds: () => boolean): Promise<boolean> {
    while (this.canGoOn) {
      if (holds()) return true;
      await once(this.changes, 'change');
    }
    return false;
  }

  private async waitFor<T>(promise: Promise<T>): Promise<T> {
    this.waiters++;
    return promise.finally(() => this.waiters--);
  }

  private take(event: StreamEvent): void {
    if (event.type === 'started') this.emit('started', { id: event.streamId });
    else if (event.type === 'batch') {
      this.lastProgress = progressOf(event);
      this.emit('progress', this.lastProgress);
    } else if (event.type === 'idle') {
      this.idles++;
      this.emit('idle', undefined);
    } else if (event.type === 'fileRejected') {
      this.emit('fileRejected', { path: event.path, state: event.state, reason: event.reason });
    } else if (event.type === 'warning') this.emit('warning', { message: event.message, path: event.path });
    else if (event.type === 'error') {
      if (event.retryInMs === undefined) this.failure ??= { error: event.error };
      else this.emit('retry', { error: event.error, inMs: event.retryInMs });
    } else if (event.type === 'queue' && event.error !== undefined) {
      if (runsForever(this.handle.spec)) this.emit('warning', { message: messageOf(event.error) });
      else this.failure ??= { error: event.error };
    }
  }

  private emit<Name extends keyof QueryEvents>(name: Name, event: QueryEvents[Name]): void {
    try {
      if (!this.listeners.emit(name, event)) this.onUnheard?.(name, event);
    } catch (error) {
      // A listener's bug is the program's, and must not pass for a failure of the batch.
      queueMicrotask(() => {
        throw error;
      });
    }
  }
}

function progressOf(report: BatchReport): Progress {
  const { batchId, time, files, bytes, rows, rescuedRows, rejectedRows, newColumns, steps, durationMs } = report;
  const input = { numInputFiles: files, numInputBytes: bytes, numInputRows: rows, numRescuedRows: rescuedRows };
  return {
    batchId,
    batchTime: time,
    ...input,
    ...(rejectedRows && { numRejectedRows: rejectedRows }),
    newColumns,
    violations: { ...steps?.unmet },
    durationMs,
  };
}
