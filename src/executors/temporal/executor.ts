import { existsSync } from 'node:fs';
import { Connection } from '@temporalio/client';
import { sleepUntil } from '../../concurrency.js';
import type { Executor, Task, WorkerInfo } from '../../loading/task.js';
import { isLocal } from '../../storage/location.js';
import { openStore } from '../../storage/open.js';
import type { ObjectStore } from '../../storage/store.js';
import { VERSION } from '../../version.js';
import { connectionOptions } from './connection.js';
import { Dispatcher } from './dispatcher.js';
import { heartbeatInterval, type TemporalSpec } from './options.js';
import type { PlacedStream } from './places.js';
import { StreamPlaces, tableOf } from './places.js';
import { Roster } from './roster.js';
import { differenceInView } from './same-view.js';
import { readStaged, type StagedTask, stage, sweepStaged } from './staging.js';

const SWEEP_INTERVAL = 3_600_000;

/** Runs the tasks of some streams on `longshore worker` processes. */
export class TemporalExecutor implements Executor {
  private readonly connection: Connection;
  private readonly roster: Roster;
  private readonly dispatcher: Dispatcher;
  private readonly streams = new Map<string, StreamPlaces>();
  private readonly closing = new AbortController();
  private readonly tidying = new Set<Promise<unknown>>();
  private readonly sweptAt = new Map<string, number>();

  /** It starts even if Temporal is down: tasks then fail, and their streams try again. */
  static async open(spec: TemporalSpec, streams: PlacedStream[], local: Executor): Promise<TemporalExecutor> {
    const executor = new TemporalExecutor(spec, streams, local);
    await executor.roster.look();
    void executor.followWorkers();
    return executor;
  }

  private constructor(
    private readonly spec: TemporalSpec,
    streams: PlacedStream[],
    private readonly local: Executor,
  ) {
    this.connection = Connection.lazy(connectionOptions(spec));
    this.roster = new Roster(this.connection, spec);
    this.dispatcher = new Dispatcher(this.connection, spec, this.roster);
    for (const it of streams) this.learnOf(it);
  }

  /** It takes the place of an earlier stream of its name. */
  learnOf(stream: PlacedStream): void {
    this.streams.set(stream.name, new StreamPlaces(stream));
  }

  get capacity(): number {
    const usable = this.workers().filter(({ version }) => version === VERSION);
    return usable.reduce((sum, { slots }) => sum + slots, 0) || 1;
  }

  workers(): WorkerInfo[] {
    return this.roster.workers();
  }

  async run<Result>(task: Task<Result>, signal: AbortSignal): Promise<Result> {
    // Upkeep commits to the table and deletes from it, so it stays with the process that runs the stream.
    if (task.kind === 'rewrite') return this.local.run(task, signal);
    signal.throwIfAborted();
    const { stream, staged } = this.redact(task);
    const checkpoint = await openStore(stream.checkpoint);
    this.sweep(checkpoint);
    const keys = [await stage(checkpoint, 'task', staged)];
    try {
      const { worker, key } = await this.dispatcher.run(
        { version: VERSION, stream: stream.name, table: tableOf(stream), key: keys[0] },
        signal,
      );
      const result = await readStaged<Result>(checkpoint, key);
      if (result === undefined) throw new Error(`The result ${checkpoint.url}${key} of the worker ${worker} is gone.`);
      keys.push(key);
      const difference = await differenceInView(task, result, openStore);
      if (difference === undefined) return result;
      throw new Error(
        `The worker ${worker} does not see what this process sees: ${difference}. ` +
          'Give workers the same mounts, endpoints and rights, or keep the data in a bucket.',
      );
    } finally {
      for (const key of keys) this.tidy(checkpoint.delete(key));
    }
  }

  async close(): Promise<void> {
    this.closing.abort();
    await Promise.all(this.tidying);
    await this.connection.close();
  }

  private redact(task: Task): { stream: PlacedStream; staged: StagedTask } {
    const all = [...this.streams.values()];
    for (const places of [...all.filter((it) => it.isOriginOf(task)), ...all]) {
      const redacted = places.redact(task);
      if (!redacted) continue;
      const folders = redacted.urls.filter((url) => isLocal(url) && existsSync(url));
      return { stream: places.spec, staged: { ...redacted, folders } };
    }
    throw new Error('A task names a place that no stream of the config has, so no worker could reach it.');
  }

  private async followWorkers(): Promise<void> {
    const { signal } = this.closing;
    for (;;) {
      await sleepUntil(Date.now() + heartbeatInterval(this.spec), signal);
      if (signal.aborted) return;
      await this.roster.look();
    }
  }

  private sweep(checkpoint: ObjectStore): void {
    if (Date.now() - (this.sweptAt.get(checkpoint.url) ?? 0) < SWEEP_INTERVAL) return;
    this.sweptAt.set(checkpoint.url, Date.now());
    this.tidy(sweepStaged(checkpoint));
  }

  /** No task waits for it, and what it fails to delete is swept later. */
  private tidy(job: Promise<void>): void {
    const done: Promise<unknown> = job.catch(() => {}).then(() => this.tidying.delete(done));
    this.tidying.add(done);
  }
}
