import { setMaxListeners } from 'node:events';
import { ConfigError } from '../errors.js';
import type { Emit } from '../events.js';
import type { Notice } from '../sources/files/notifications/parse.js';
import type { FolderSpec } from '../sources/files/options.js';
import type { StreamSpec } from '../stream/spec.js';
import { foldersOf, runsForever } from '../stream/spec.js';
import type { Failover } from './failover/failover.js';
import { collectFor, QueueReaders } from './queue-readers.js';
import { StreamHandle } from './stream-handle.js';
import type { Supervision } from './supervise.js';

/** Without a queue, events can only come by webhook, and a stream that silently waited for its backfill would mislead. */
export function checkEventsCanArrive(specs: StreamSpec[], hasWebhook: boolean): void {
  const isDeaf = ({ notifications, queue }: FolderSpec) => notifications.useNotifications && !queue;
  const deaf = specs.find((spec) => runsForever(spec) && foldersOf(spec).some(isDeaf));
  if (!deaf || hasWebhook) return;
  throw new ConfigError(
    `useNotifications: the stream ${deaf.name} has no queueUrl, queueName or subscription. Make one with ` +
      '"longshore notifications setup", or run it from a config with http.token and send events to its webhook.',
  );
}

/** What starts and stops as one, and hears a queue: a stream, or the streams of a template. */
export interface Unit {
  readonly spec: StreamSpec;
  readonly members: StreamHandle[];
  /** Resolves once it takes events, or has failed to. */
  readonly started: Promise<void>;
  readonly isCaughtUp: boolean;
  readonly emit: Emit;
  accept(notices: Notice[]): Promise<void>;
  run(supervision: Supervision): Promise<void>;
}

/** Runs streams side by side, each failing on its own, with the queues that feed them. */
export class Runner {
  private readonly runs = new Map<Unit, { stop: AbortController; ended: Promise<void> }>();
  /** Those that were given to `start`, and have not ended. */
  private listening: Unit[] = [];
  private readonly pending = new Set<Promise<unknown>>();
  private readonly readers = new QueueReaders();
  private failover: Failover | undefined;

  constructor(private readonly supervision: Supervision) {
    supervision.signal.addEventListener('abort', () => {
      for (const { stop } of this.runs.values()) stop.abort();
    });
  }

  async start(units: Unit[], overrides = this.supervision.overrides): Promise<void> {
    if (units.some(hasLeader)) this.failover ??= new (await import('./failover/failover.js')).Failover();
    const collected = await collectFor(units, this.listening, this.supervision.signal);
    for (const unit of units) this.spawn(unit, { overrides });
    for (const { units, release } of collected) this.hold(this.endOf(units).then(release));
    this.listening.push(...units);
    await this.readers.follow(this.listening, this.failover);
  }

  /** Runs it once `turn` has come, with no queue of its own. */
  spawn(unit: Unit, own: Partial<Supervision>, turn?: Promise<void>): void {
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    if (this.supervision.signal.aborted) stop.abort();
    const supervision = { ...this.supervision, ...own, signal: stop.signal };
    const run = () =>
      unit instanceof StreamHandle && unit.spec.failover && hasLeader(unit) && this.failover
        ? this.failover.run(unit, unit.spec.failover, supervision)
        : unit.run(supervision);
    const ended = (turn?.then(run) ?? run()).finally(async () => {
      this.runs.delete(unit);
      if (!this.listening.includes(unit)) return;
      this.listening = this.listening.filter((it) => it !== unit);
      // At the end of all, no reader is worth starting for the rest.
      await this.readers.follow(this.supervision.signal.aborted ? [] : this.listening, this.failover);
    });
    this.runs.set(unit, { stop, ended });
    this.hold(ended);
  }

  /** A batch that is decided is committed first, and any other is left for the next start. */
  stop(units: Unit[]): Promise<void> {
    for (const unit of units) this.runs.get(unit)?.stop.abort();
    return this.endOf(units);
  }

  async endOf(units: Unit[]): Promise<void> {
    await Promise.all(units.map((it) => this.runs.get(it)?.ended));
  }

  /** `ended` waits for it too. */
  hold(job: Promise<unknown>): void {
    this.pending.add(job);
    job.then(
      () => this.pending.delete(job),
      () => {},
    ); // A failure stays, for `ended` to throw.
  }

  async ended(): Promise<void> {
    while (this.pending.size > 0) await Promise.all(this.pending);
  }
}

export async function runStreams(handles: StreamHandle[], supervision: Supervision): Promise<void> {
  const runner = new Runner(supervision);
  await runner.start(handles);
  await runner.ended();
}

/** A stream that runs once has to end caught up, whatever another replica does. */
function hasLeader({ spec }: Unit): boolean {
  return spec.failover !== undefined && runsForever(spec);
}
