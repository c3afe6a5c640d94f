import type { Config } from '../config/file.js';
import { ConfigError } from '../errors.js';
import type { FindStream } from '../executors/temporal/activity.js';
import { withTemporal } from '../executors/temporal/connection.js';
import { defaultWorkerCount, ThreadExecutor } from '../executors/threads.js';
import { checkMayListen } from '../server/access.js';
import { serveWorker, workerMetrics } from '../server/worker.js';
import { Exit } from './exit.js';
import { jsonLog } from './json-log.js';
import { LiveConfig } from './live-config.js';

/** After the tasks' grace, for handing them back to a Temporal that may be down. */
const LAST_WORDS = 5000;

/** Runs the tasks of a config's streams until a signal. */
export async function worker(path: string, flags: { host?: string; port?: string }): Promise<number> {
  const live = new LiveConfig(path);
  let config = live.first;
  const { temporal } = config;
  if (!temporal) throw new ConfigError(`${path}: executor.temporal: it is missing, and a worker gets its tasks there.`);
  const { host = config.http.host, port = String(config.http.port) } = flags;
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65535) throw new ConfigError('--port must be a number up to 65535.');
  const http = { ...config.http, host, port: Number(port) };
  checkMayListen(http);
  const { connectWorker, GRACE } = await withTemporal(import('../executors/temporal/worker.js'));

  const log = jsonLog();
  const slots = config.workers ?? defaultWorkerCount();
  const metrics = workerMetrics(slots);
  const executor = new ThreadExecutor(slots, slots);
  let server: Awaited<ReturnType<typeof serveWorker>> | undefined;
  try {
    const find: FindStream = ({ stream, table }) =>
      table
        ? config.templates.find(({ name }) => name === table.template)?.specFor(table.values)
        : config.streams.find(({ name }) => name === stream);
    const tasks = await connectWorker(temporal, find, executor, {
      onWarning: (message) => log.warn(message),
      onTask(event) {
        metrics.note(event);
        if (event.type !== 'ended') return;
        const { stream, outcome, ms, message } = event;
        const level = outcome === 'failed' ? 'error' : 'info';
        log[level]({ stream, event: 'task', outcome, ms }, `Task ${outcome}${message ? `: ${message}` : ''}`);
      },
    });
    const stop = new AbortController();
    const onSignal = (name: NodeJS.Signals) => {
      if (stop.signal.aborted) process.exit(Exit.failure);
      log.info(`${name}: stopping. Tasks that do not end within ${GRACE / 1000} seconds go to other workers.`);
      stop.abort();
      setTimeout(() => process.exit(Exit.failure), GRACE + LAST_WORDS).unref();
    };
    process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
    server = await serveWorker(http, tasks.isReady, metrics.registry);
    const { address } = server;
    log.info(
      { address },
      `Serving on ${address}. Taking ${slots} task(s) at once from the queue ${temporal.taskQueue}.`,
    );
    const take = async (next: Config) => {
      config = next;
      log.info({ event: 'config' }, 'The config is read again.');
    };
    const following = live.follow(stop.signal, take, (message) => log.warn(message));
    await tasks.run(stop.signal).finally(() => stop.abort());
    await following;
    return Exit.done;
  } finally {
    await Promise.all([server?.close(), executor.close()]);
  }
}
