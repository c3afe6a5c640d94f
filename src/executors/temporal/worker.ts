import { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import type { Executor } from '../../loading/task.js';
import type { FindStream } from './activity.js';
import { activityOf, type TaskEvent } from './activity.js';
import { connectionOptions, temporalError } from './connection.js';
import { heartbeatInterval, type TemporalSpec } from './options.js';
import { identityOf } from './roster.js';
import { ACTIVITY } from './staging.js';

/** How long running tasks get to finish, before they are handed back. */
export const GRACE = 20_000;
const CHECK_TIMEOUT = 2000;
/** The first is as it should be, and the second is logged as a task's event. */
const NOISE = /^(No workflows registered|Activity failed)/;

export interface TaskWorker {
  /** Takes tasks until `signal` aborts, and then finishes those that it has. */
  run(signal: AbortSignal): Promise<void>;
  /** Whether it takes tasks, and Temporal answers. */
  isReady(): Promise<boolean>;
}

/** Once in a process. `executor` runs the tasks, and its capacity is how many are taken at once. */
export async function connectWorker(
  spec: TemporalSpec,
  find: FindStream,
  executor: Executor,
  listener: { onTask(event: TaskEvent): void; onWarning(message: string): void },
): Promise<TaskWorker> {
  const { namespace, taskQueue } = spec;
  const options = connectionOptions(spec);
  const interval = heartbeatInterval(spec);
  Runtime.install({
    shutdownSignals: [],
    workerHeartbeatInterval: Math.max(1000, interval),
    logger: new DefaultLogger('WARN', ({ message }) => NOISE.test(message) || listener.onWarning(message)),
    telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} } },
  });
  const fail = (error: unknown) => Promise.reject(temporalError(spec, error));
  const connection = await NativeConnection.connect(options).catch(fail);
  const worker = await Worker.create({
    connection,
    namespace,
    taskQueue,
    identity: identityOf(executor.capacity),
    activities: { [ACTIVITY]: activityOf(find, executor, listener.onTask) },
    maxConcurrentActivityTaskExecutions: executor.capacity,
    maxHeartbeatThrottleInterval: interval,
    shutdownGraceTime: GRACE,
  }).catch((error) => connection.close().then(() => fail(error)));

  return {
    async run(signal) {
      const running = worker.run();
      const stop = () => worker.getState() === 'RUNNING' && worker.shutdown();
      if (signal.aborted) stop();
      signal.addEventListener('abort', stop);
      await running.catch(fail);
      await connection.close();
    },
    async isReady() {
      if (worker.getState() !== 'RUNNING') return false;
      const answer = connection.withDeadline(Date.now() + CHECK_TIMEOUT, () =>
        connection.workflowService.getSystemInfo({}),
      );
      return answer.then(Boolean, () => false);
    },
  };
}
