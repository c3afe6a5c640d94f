import { setMaxListeners } from 'node:events';
import { Bell } from '../concurrency.js';
import type { StreamSpec } from '../config/stream.js';
import { Discovery, type Listing } from '../discovery/discovery.js';
import { ConfigError } from '../errors.js';
import type { Notice } from '../notifications/parse.js';
import type { OpenStore } from '../storage/open.js';
import type { Executor } from '../tasks/task.js';
import type { BatchContext } from './batch.js';
import { cleanSource, keepClean } from './cleanup.js';
import type { Emit } from './events.js';
import { Intake } from './intake.js';
import { type Overrides, openLedger, openStores } from './open-stream.js';
import { Triggers } from './triggers.js';

export interface Runtime {
  executor: Executor;
  openStore: OpenStore;
  signal: AbortSignal;
  /** Given the way in for events while the stream runs, and then undefined. */
  onIntake?(accept: ((notices: Notice[]) => Promise<void>) | undefined): void;
}

export function runsForever({ trigger }: StreamSpec): boolean {
  return trigger.kind === 'default' || trigger.kind === 'processingTime';
}

/** Runs a stream until its trigger is done, its signal aborts, or it fails. */
export async function runStream(spec: StreamSpec, runtime: Runtime, overrides: Overrides, emit: Emit): Promise<void> {
  const stores = await openStores(spec, runtime.openStore);
  const ledger = await openLedger(spec, stores, overrides, emit);
  // Whichever of the stream's jobs fails ends the others.
  const over = new AbortController();
  const stop = () => over.abort(runtime.signal.reason);
  const { signal } = over;
  setMaxListeners(0, signal);
  runtime.signal.addEventListener('abort', stop);
  try {
    runtime.signal.throwIfAborted();
    const bell = new Bell();
    const discovery = new Discovery(spec, stores.source, ledger.index, signal, {
      onDue: () => bell.ring(),
      onWarning: (message, path) => emit({ type: 'warning', message, path }),
      onListed({ skipped, missed, startedAt }) {
        emit({ type: 'spent', phase: 'list', ms: Math.max(0, Date.now() - startedAt) });
        emit({ type: 'listed', skipped, missed });
        emit({ type: 'problems', ...ledger.index.problems() });
      },
    });
    const context: BatchContext = { spec, stores, ledger, discovery, emit, executor: runtime.executor, signal };
    emit({
      type: 'started',
      streamId: ledger.head.state.streamId,
      lastArrivalAt: ledger.index.backlog().lastArrivalAt,
    });
    await (runsForever(spec) ? runForever(context, bell, over, runtime) : runToEnd(context, bell));
  } finally {
    runtime.signal.removeEventListener('abort', stop);
    ledger.index.close();
  }
}

async function runToEnd(context: BatchContext, bell: Bell): Promise<void> {
  const { spec, discovery, signal } = context;
  checkFormatIsKnown(await discovery.list());
  const intake = spec.notifications.useNotifications ? new Intake(context) : undefined;
  await intake?.recover();
  const triggers = new Triggers(context, bell);
  await (spec.trigger.kind === 'once' ? triggers.once() : triggers.untilCaughtUp());
  await intake?.sweep();
  await cleanSource(context, signal);
}

function checkFormatIsKnown({ wanted, ofUnknownFormat }: Listing): void {
  if (wanted > 0 || ofUnknownFormat === undefined) return;
  throw new ConfigError(
    `format: the name of ${ofUnknownFormat} does not tell its format, and no other file's does. Set the format option.`,
  );
}

async function runForever(context: BatchContext, bell: Bell, over: AbortController, runtime: Runtime): Promise<void> {
  const { spec, discovery, signal } = context;
  const { trigger, notifications } = spec;
  const intake = new Intake(context);
  const triggers = new Triggers(context, bell, () => intake.nudge());
  // With events, files load while the first listing is still going.
  if (!notifications.useNotifications) await discovery.list();

  const jobs = [
    trigger.kind === 'processingTime' ? triggers.every(trigger.interval) : triggers.asFilesArrive(),
    intake.tend(signal),
  ];
  if (notifications.useNotifications) jobs.push(discovery.backfill(notifications.backfillInterval));
  else if (trigger.kind === 'default') jobs.push(discovery.follow());
  if (spec.cleanup.cleanSource !== 'OFF') jobs.push(keepClean(context, signal));

  runtime.onIntake?.((notices) => intake.accept(notices));
  const failures: unknown[] = [];
  const end = (error: unknown) => {
    if (!signal.aborted) failures.push(error);
    over.abort();
  };
  await Promise.all(jobs.map((job) => job.catch(end)));
  runtime.onIntake?.(undefined);
  await intake.close();
  if (failures.length > 0) throw failures[0];
}
