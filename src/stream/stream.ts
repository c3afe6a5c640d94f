import { IndexKeeper } from '../checkpoint/index-keeper.js';
import { Bell, mapConcurrently } from '../concurrency.js';
import { Refusal } from '../errors.js';
import type { Emit } from '../events.js';
import type { Executor } from '../loading/task.js';
import type { FolderServices } from '../sources/files/context.js';
import type { SharedListing } from '../sources/files/listing/shared.js';
import type { Notice } from '../sources/files/notifications/parse.js';
import { FolderSource } from '../sources/files/source.js';
import { rowRules } from '../sources/rules.js';
import type { Source, SourceContext } from '../sources/source.js';
import { Programs } from '../steps/programs.js';
import type { Lookup } from '../steps/spec.js';
import type { OpenStore } from '../storage/open.js';
import { reportRecovered } from './batch.js';
import { Chores } from './chores.js';
import type { StreamContext, Unreported } from './context.js';
import { loadsEarly } from './context.js';
import { Jobs } from './jobs.js';
import type { Ledger } from './ledger.js';
import { loadedRowsOf } from './loaded-rows.js';
import { findNeeded } from './needed-files.js';
import { openLedger } from './open-stream.js';
import type { Overrides } from './overrides.js';
import { retryRows, withRejections } from './rejections.js';
import { knownSchema, Repairs, urlsOf } from './repairs.js';
import type { StreamSpec } from './spec.js';
import { canReject, foldersOf, isStaged, needsOrder, overwritesOf, runsForever, takesSnapshots } from './spec.js';
import { Steering } from './steering.js';
import { stagingOf } from './stores.js';
import { Triggers } from './triggers.js';

export interface Runtime {
  executor: Executor;
  openStore: OpenStore;
  signal: AbortSignal;
  /** Keeps the index open after the stream ends. Without it, the stream closes its own. */
  indexes?: IndexKeeper;
  /** Kept from one start to the next, so that a batch is told of though an error came between its decision and its report. */
  unreported?: Unreported;
  /** It lists for all the streams of a template. */
  shared?: SharedListing;
  /** Given the stream with the ids that its receipts know. */
  onOpen?(spec: StreamSpec): void;
  /** Given the stream's controls while it runs for ever, and then undefined. */
  onSteering?(steering: Steering | undefined): void;
  /** Given the way in for events while the stream runs, and then undefined. */
  onIntake?(accept: ((notices: Notice[]) => Promise<void>) | undefined): void;
}

/** Runs a stream until its trigger is done, its signal aborts, or it fails. */
export async function runStream(given: StreamSpec, runtime: Runtime, overrides: Overrides, tell: Emit): Promise<void> {
  // Bad SQL is refused before anything is written.
  const parsed = await programsOf(given);
  for (const message of parsed.warnings) tell({ type: 'warning', message });
  const indexes = runtime.indexes ?? new IndexKeeper(given);
  // Whichever of the stream's jobs fails ends the others.
  const jobs = new Jobs(runtime.signal);
  let ledger: Ledger | undefined;
  try {
    ledger = await openLedger(given, runtime.openStore, overrides, indexes, tell);
    runtime.signal.throwIfAborted();
    runtime.onOpen?.(ledger.stores.spec);
    if (overrides.retryFailed) await retryRows(ledger);
    const bell = new Bell();
    const context = await assemble(
      ledger,
      parsed.of(ledger.stores.spec.sinks),
      runtime,
      jobs,
      bell,
      withRejections(ledger, tell),
      overrides,
      runtime.unreported ?? new Map(),
    );
    await context.steps?.start(knownSchema(ledger), overrides.acceptTable);
    await checkReplacing(context);
    const { emit } = context;
    emit({ type: 'started', streamId: ledger.stream.id, lastArrivalAt: ledger.index.backlog().lastArrivalAt });
    emit({ type: 'paused', paused: ledger.isPaused });
    await reportRecovered(context);
    const chores = new Chores(context);
    const triggers = new Triggers(context, bell, () => {
      for (const source of context.sources) source.settle();
      chores.nudge();
    });
    const running = runsForever(given)
      ? runForever(context, triggers, bell, jobs, runtime)
      : runToEnd(context, triggers);
    await running.catch((error) => jobs.fail(error, true)).finally(() => chores.finish());
    jobs.throwIfFailed();
  } catch (error) {
    // Nothing asks the databases until the stream runs again.
    if (canReject(given) && !runtime.signal.aborted) tell({ type: 'rejected', rows: null });
    throw error;
  } finally {
    jobs.close();
    if (!runtime.indexes) indexes.close();
    await ledger?.stores.close();
  }
}

/** DuckDB is loaded only for a stream that has lookups or SQL. */
export async function lookupsOf({ lookups = [] }: StreamSpec): Promise<Lookup[]> {
  return mapConcurrently(lookups, 1, async (it) => (await import('./lookups.js')).lookupOf(it, runStream));
}

export const programsOf = async (spec: StreamSpec) =>
  Programs.parse(spec, spec.sinks, rowRules(spec), await lookupsOf(spec));

async function assemble(
  ledger: Ledger,
  programs: Programs,
  { executor, shared: listing }: Runtime,
  jobs: Jobs,
  bell: Bell,
  emit: Emit,
  { acceptTable }: Overrides,
  unreported: Unreported,
): Promise<StreamContext> {
  const { spec, folders, landing, outputs, openStore } = ledger.stores;
  const { signal } = jobs;
  const repairs = new Repairs(ledger, programs, signal);
  const shared = { journal: ledger, executor: warningOf(executor, emit), emit, signal };
  const lent: SourceContext = {
    ...shared,
    landing,
    openStore,
    onDue: () => bell.ring(),
    fail: (error) => jobs.fail(error),
  };
  // Tables come first, as they state their types, which the files' values can then follow.
  const sources: Source[] = [];
  for (const own of spec.sources.filter((it) => it.kind === 'database'))
    sources.push(new (await import('../sources/database/source.js')).TableSource(lent, own, loadedRowsOf(ledger)));
  const services: FolderServices = {
    overwrites: overwritesOf(spec),
    takesSnapshots: takesSnapshots(spec),
    needsWholeRun: programs.needRun.size > 0,
    mayWatch: spec.trigger.kind === 'default',
    needsOrder: needsOrder(spec),
    loadsEarly: loadsEarly(ledger),
    shared: listing,
    findUnreplaceable: (files) => repairs.findUnreplaceable(files),
    amendments: () => Promise.all(outputs.map((it) => it.amendments())),
    isDirect: !isStaged(spec),
    urlsOf: (file) => urlsOf(ledger, file),
    findNeeded: (folder, files) => findNeeded(ledger, folder, files, emit),
  };
  if (folders.all.length > 0) sources.push(new FolderSource({ ...lent, ...services }, folders));
  const stepsContext = { ...shared, spec, outputs, staging: landing, stream: ledger.stream, own: rowRules(spec) };
  const steps = isStaged(spec) ? new (await import('../steps/steps.js')).Steps(stepsContext, programs) : undefined;
  if (!steps && ledger.head.state.owed) {
    // The stream has lost its steps or its other sinks since, and the rows still wait where those had them.
    const staging = await stagingOf(spec, outputs, openStore);
    await new (await import('../steps/steps.js')).Steps({ ...stepsContext, staging }, programs).start([], acceptTable);
  }
  return { spec, ledger, sources, programs, steps, repairs, executor, emit, unreported, signal };
}

/** The same executor, with its tasks' warnings as this stream's. */
function warningOf(executor: Executor, emit: Emit): Executor {
  return {
    get capacity() {
      return executor.capacity;
    },
    workers: executor.workers?.bind(executor),
    run: (task, signal, onRead) => executor.run(task, signal, onRead, (message) => emit({ type: 'warning', message })),
  };
}

/** What a table's state prevents may pass, and fails only the files that it concerns. */
async function checkReplacing({ spec, repairs }: StreamContext): Promise<void> {
  const reason =
    foldersOf(spec)[0]?.discovery.replaceOverwrites &&
    (await repairs.whyImpossible(({ spec }) => !spec.traits.isTable));
  if (reason) throw new Refusal(`replaceOverwrites: ${reason}`);
}

async function runToEnd({ spec, sources }: StreamContext, triggers: Triggers): Promise<void> {
  await triggers.start(false);
  await (spec.trigger.kind === 'once' && !takesSnapshots(spec) ? triggers.once() : triggers.untilCaughtUp());
  for (const source of sources) await source.finish();
}

/** Finds and loads inputs beside the stream's controls, until a job fails or the stream is stopped. */
async function runForever(
  context: StreamContext,
  triggers: Triggers,
  bell: Bell,
  jobs: Jobs,
  runtime: Runtime,
): Promise<void> {
  const { sources } = context;
  const { trigger } = context.spec;
  const isTimed = trigger.kind === 'processingTime';
  const keepLoading = async () => {
    await triggers.start(true);
    const all = [
      isTimed ? triggers.every(trigger.interval) : triggers.asFilesArrive(),
      ...sources.map((it) => it.follow(isTimed)),
    ];
    const closeIntake = () => runtime.onIntake?.(undefined);
    context.signal.addEventListener('abort', closeIntake);
    if (!context.signal.aborted)
      runtime.onIntake?.(async (notices) => void (await Promise.all(sources.map((it) => it.accept(notices)))));
    await jobs.all(all);
  };
  const steering = new Steering(context, triggers, bell);
  runtime.onSteering?.(steering);
  await jobs.all([steering.follow(() => runtime.shared?.size ?? 1), steering.listOnDemand(), keepLoading()]);
  runtime.onSteering?.(undefined);
  await steering.close();
}
