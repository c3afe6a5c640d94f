import type { StreamSpec } from '../config/stream.js';
import { ConfigError, messageOf } from '../errors.js';
import { byQueue, collect, feed, type Subscriber } from '../notifications/hub.js';
import type { Notice } from '../notifications/parse.js';
import type { Emit, StreamEvent } from './events.js';
import { initialStatus, type StreamStatus, updateStatus } from './status.js';
import { type Runtime, runsForever } from './stream.js';
import { type Supervision, superviseStream } from './supervise.js';

/** One stream of a process, through its failures and restarts. */
export class StreamHandle {
  readonly status: StreamStatus;
  /** Resolves once the stream takes events, or has failed to. */
  readonly started: Promise<void>;
  /** Told of each event, once `status` reflects it. */
  readonly listeners = new Set<Emit>();
  private markStarted = () => {};
  private intake: Parameters<NonNullable<Runtime['onIntake']>>[0];

  constructor(
    readonly spec: StreamSpec,
    private readonly listener: (status: StreamStatus, event: StreamEvent) => void,
  ) {
    this.status = initialStatus(spec);
    this.started = new Promise((resolve) => {
      this.markStarted = resolve;
    });
  }

  readonly emit: Emit = (event) => {
    if (event.type === 'error' || event.type === 'stopped') this.markStarted();
    updateStatus(this.status, event);
    this.listener(this.status, event);
    for (const listener of this.listeners) listener(event);
  };

  /** Resolves once the events' files are filtered out or in the checkpoint. */
  async accept(notices: Notice[]): Promise<void> {
    if (!this.intake) throw new Error(`The stream ${this.spec.name} is not running.`);
    await this.intake(notices).catch((error) => {
      if (this.intake)
        this.emit({
          type: 'warning',
          message: `Some events were not acknowledged, and will come again. ${messageOf(error)}`,
        });
      throw error;
    });
  }

  run(supervision: Supervision): Promise<void> {
    const onIntake: Runtime['onIntake'] = (intake) => {
      this.intake = intake;
      this.markStarted();
    };
    return superviseStream(this.spec, { ...supervision, onIntake }, this.emit);
  }
}

/** Without a queue, events can only come by webhook, and a stream that silently waited for its backfill would mislead. */
export function checkEventsCanArrive(specs: StreamSpec[], hasWebhook: boolean): void {
  const deaf = specs.find((spec) => runsForever(spec) && spec.notifications.useNotifications && !spec.queue);
  if (!deaf || hasWebhook) return;
  throw new ConfigError(
    `useNotifications: the stream ${deaf.name} has no queueUrl, queueName or subscription. Make one with ` +
      '"longshore notifications setup", or run it from a config with http.token and send events to its webhook.',
  );
}

/** Runs streams side by side, each failing on its own, with the queues that feed them. */
export async function runStreams(handles: StreamHandle[], supervision: Supervision): Promise<void> {
  const queued = handles.flatMap((handle) => (handle.spec.queue ? [{ handle, queue: handle.spec.queue }] : []));
  const groups = byQueue(queued).map((group) => group.map(({ handle }) => handle));
  const alone = handles.filter(({ spec }) => !spec.queue);
  await Promise.all([
    ...alone.map((it) => it.run(supervision)),
    ...groups.map((group) => runWithQueue(group, supervision)),
  ]);
}

async function runWithQueue(handles: StreamHandle[], supervision: Supervision): Promise<void> {
  const runAll = () => Promise.all(handles.map((it) => it.run(supervision)));
  const onError = (error: unknown) => {
    for (const { emit } of handles) emit({ type: 'queue', error });
  };
  const subscribers = handles.flatMap((handle): Subscriber | [] => {
    const { spec, started, status } = handle;
    if (!spec.queue || !runsForever(spec)) return [];
    const onQueueError = (error: unknown) => (error ?? status.queueError) && handle.emit({ type: 'queue', error });
    const onQueueSize = (size?: number) => handle.emit({ type: 'queueSize', size: size ?? null });
    return {
      queue: spec.queue,
      ...spec.notifications,
      started,
      accept: (it) => handle.accept(it),
      onQueueError,
      onQueueSize,
    };
  });

  if (subscribers.length > 0) {
    const over = new AbortController();
    await Promise.all([runAll().then(() => over.abort()), feed(subscribers, over.signal).catch(onError)]);
    return;
  }
  const [{ queue }] = handles.map(({ spec }) => spec);
  const release = queue && (await collect(queue, supervision.signal).catch(onError));
  await runAll();
  const isCaughtUp = ({ status }: StreamHandle) => status.error === null && status.numFilesOutstanding === 0;
  await release?.(!supervision.signal.aborted && handles.every(isCaughtUp)).catch(onError);
}
