import { constants } from 'node:os';
import type { Config } from '../config/file.js';
import type { Plan } from '../config/template.js';
import { specsOf } from '../config/template.js';
import { Fleet } from '../daemon/fleet.js';
import { checkEventsCanArrive } from '../daemon/run-streams.js';
import type { StreamStatus } from '../daemon/status.js';
import type { Supervision } from '../daemon/supervise.js';
import type { StreamEvent } from '../events.js';
import { openStore } from '../storage/open.js';
import type { StreamSpec } from '../stream/spec.js';
import { runsForever } from '../stream/spec.js';
import { Exit, exitStatusOf } from './exit.js';
import { jsonReporter } from './json-log.js';
import type { Reporter } from './reporter.js';
import { printSummary } from './summary.js';
import { TerminalReporter } from './terminal.js';

/** After a signal, how long a commit may take to finish. Ending sooner is as safe as any crash. */
const GRACE = 20_000;
/** How long a sink's module may hold the process, with a pool of connections say, after the streams have ended. */
const MODULE_GRACE = 2000;

interface Session extends Pick<Supervision, 'executor' | 'overrides' | 'isFatal'> {
  json?: boolean;
  http?: Config['http'];
  /** Without them, nothing watches the streams' health. */
  alerts?: Config['alerts'];
  configPath?: string;
  /** Is told of each stream before it starts. */
  onStream?(spec: StreamSpec): void;
  /** Runs beside the streams until `signal` aborts, and may change them. */
  steer?(fleet: Fleet, reporter: Reporter, signal: AbortSignal): Promise<void>;
}

/** Runs streams to their end or to a signal, prints the summary, and returns the exit status. */
export async function runSession(plan: Plan, session: Session): Promise<number> {
  const status = await runAndReport(plan, session);
  // A config may have gained a module since.
  if (session.steer || specsOf(plan).some(({ sinks }) => sinks.some(({ traits }) => traits.runsCode)))
    setTimeout(() => process.exit(status), MODULE_GRACE).unref();
  return status;
}

async function runAndReport(
  plan: Plan,
  { json, http, alerts, configPath, onStream, steer, ...rest }: Session,
): Promise<number> {
  checkEventsCanArrive(specsOf(plan), http?.token !== undefined);
  const stop = new AbortController();
  const failed = new Map<StreamStatus, unknown>();
  const fleet: Fleet = new Fleet(
    plan,
    { ...rest, openStore, signal: stop.signal },
    {
      warn: (message) => reporter.warn(message),
      event(status, event) {
        if (endsIn(event, status) && !failed.has(status)) failed.set(status, event.error);
        reporter.event(status, event);
      },
    },
  );
  const { handles } = fleet;
  const statuses = () => handles.map(({ status }) => status);
  const endsIn = (event: StreamEvent, status: StreamStatus): event is StreamEvent & { error: unknown } =>
    event.type === 'queue'
      ? event.error !== undefined && handles.some((it) => it.status === status && !runsForever(it.spec))
      : event.type === 'error' && event.retryInMs === undefined;
  const reporter: Reporter = process.stderr.isTTY ? new TerminalReporter(statuses) : jsonReporter();
  for (const { spec } of handles) onStream?.(spec);
  fleet.onAdded.add(({ spec }) => onStream?.(spec));

  let interruption = 0;
  const onSignal = (name: NodeJS.Signals) => {
    if (stop.signal.aborted) process.exit(Exit.failure);
    reporter.info(`${name}: stopping. A batch that is not yet decided is left for the next run.`);
    interruption = 128 + constants.signals[name];
    stop.abort();
    setTimeout(() => process.exit(Exit.failure), GRACE).unref();
  };
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal);

  const server =
    http &&
    (await (await import('../server/server.js')).serve({ http, handles, fleet, executor: rest.executor, configPath }));
  if (server) reporter.info(`Serving on ${server.address}`, { address: server.address });
  if (server?.warning) reporter.info(server.warning);
  const watch =
    alerts &&
    new (await import('../daemon/alerts/watch.js')).HealthWatch(
      handles,
      openStore,
      alerts,
      reporter.info.bind(reporter),
      () => fleet.troubles,
    );
  const over = new AbortController();
  const steering = steer?.(fleet, reporter, AbortSignal.any([stop.signal, over.signal]));
  const failures: number[] = await fleet.run().then(
    () => [],
    (error) => [exitStatusOf(error)],
  );
  over.abort();
  await steering;
  for (const { status } of handles) if (failed.has(status)) failures.push(exitStatusOf(failed.get(status)));
  const families = fleet.families.filter(({ spec }) => !runsForever(spec) || !interruption);
  for (const { error } of families) if (error !== undefined) failures.push(exitStatusOf(error));
  await watch?.close(!interruption);
  await server?.close();
  for (const handle of handles) handle.close();
  reporter.close();

  await printSummary(statuses(), process.uptime(), json);
  if (failures.length > 0) return Math.min(...failures);
  // In `longshore load … && rm -r landing`, 0 has to mean that everything is loaded.
  if (interruption && !specsOf(plan).some(runsForever)) return interruption;
  // Being told to stop is how a daemon ends, whatever its files' states.
  const isIncomplete = handles.some(({ spec, status: { failedFiles, rejectedRows, changedFiles } }) => {
    const undecided = spec.allowOverwrites === undefined ? changedFiles : 0;
    return failedFiles + (rejectedRows ?? 0) + undecided > 0 && !runsForever(spec);
  });
  return isIncomplete || families.some(({ refused }) => refused > 0) ? Exit.filesFailed : Exit.done;
}
