import { resolve } from 'node:path';
import type { Config } from '../config/file.js';
import { specsOf } from '../config/template.js';
import type { Fleet } from '../daemon/fleet.js';
import { checkEventsCanArrive } from '../daemon/run-streams.js';
import { ConfigError } from '../errors.js';
import { withTemporal } from '../executors/temporal/connection.js';
import type { TemporalExecutor } from '../executors/temporal/executor.js';
import { defaultWorkerCount, ThreadExecutor } from '../executors/threads.js';
import { checkMayListen } from '../server/access.js';
import type { Overrides } from '../stream/overrides.js';
import type { StreamSpec } from '../stream/spec.js';
import { runsForever } from '../stream/spec.js';
import { programsOf } from '../stream/stream.js';
import { LiveConfig } from './live-config.js';
import type { Reporter } from './reporter.js';
import { runSession } from './session.js';

interface RunFlags extends Overrides {
  once?: boolean;
  renamedFrom?: string;
  json?: boolean;
}

export async function run(path: string, flags: RunFlags): Promise<number> {
  const live = new LiveConfig(path, flags.once);
  const config = live.first;
  const { renamedFrom } = flags;
  const streams = renamedFrom
    ? await (await import('./renamed.js')).withRenaming(config.streams, renamedFrom)
    : config.streams;
  const plan = { streams, templates: config.templates };
  const isDaemon = specsOf(plan).some(runsForever);
  if (isDaemon) checkMayListen(config.http);
  const { temporal } = config;
  const warm = isDaemon ? 1 : 2;
  const threads = new ThreadExecutor(config.workers ?? defaultWorkerCount(), temporal ? 0 : warm, isDaemon);
  let remote: TemporalExecutor | undefined;
  try {
    if (temporal) {
      const loaded = await withTemporal(import('../executors/temporal/executor.js'));
      remote = await loaded.TemporalExecutor.open(temporal, [], threads);
    }
    const executor = remote ?? threads;
    const http = isDaemon ? config.http : undefined;
    const alerts = isDaemon || config.alerts.webhook ? config.alerts : undefined;
    const session = { executor, overrides: flags, isFatal: () => false, json: flags.json };
    const steer = isDaemon ? (...all: [Fleet, Reporter, AbortSignal]) => keepInStep(live, ...all) : undefined;
    const onStream = (spec: StreamSpec) => remote?.learnOf(spec);
    return await runSession(plan, { ...session, http, alerts, configPath: resolve(path), onStream, steer });
  } finally {
    await Promise.all([remote?.close(), threads.close()]);
  }
}

/** Gives the fleet each new config that can be run. */
function keepInStep(live: LiveConfig, fleet: Fleet, reporter: Reporter, signal: AbortSignal): Promise<void> {
  const take = async (config: Config) => {
    checkEventsCanArrive(specsOf(config), live.first.http.token !== undefined);
    if (!specsOf(config).some(runsForever)) throw new ConfigError('It has no stream that keeps running.');
    // A stream would find bad SQL only once the earlier one has stopped.
    for (const spec of [...specsOf(config), ...config.templates.flatMap(({ overridden }) => overridden)])
      await programsOf(spec);
    const changes = await fleet.change(config);
    fleet.isConfigRefused = false;
    const told = Object.entries(changes).flatMap(([how, names]) =>
      names.length > 0 ? `${how} ${names.join(', ')}` : [],
    );
    reporter.info(`The config is read again: ${told.join('; ') || 'no stream has changed'}.`, {
      event: 'config',
      ...changes,
    });
    for (const key of live.fixedChanges(config))
      reporter.warn(`${key} has changed in the config, and takes effect at the next start.`);
  };
  return live.follow(signal, take, (message) => {
    fleet.isConfigRefused = true;
    reporter.warn(message);
  });
}
