import { existsSync } from 'node:fs';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { ConfigError, clauseOf, messageOf, Refusal } from '../../errors.js';
import { type Executor, WorkerCrash } from '../../loading/task.js';
import { openStore } from '../../storage/open.js';
import { VERSION } from '../../version.js';
import type { PlacedStream } from './places.js';
import { StreamPlaces } from './places.js';
import { workerId } from './roster.js';
import { type Reply, readStaged, type StagedTask, stage, type Ticket } from './staging.js';

const BEAT_INTERVAL = 250;
/** Temporal takes no failure of any size, and a message can quote a statement. */
const MAX_MESSAGE = 4000;

export type TaskEvent = { stream: string } & (
  | { type: 'started' }
  | { type: 'ended'; outcome: 'done' | 'failed' | 'cancelled'; ms: number; message?: string }
);

/** The ticket's stream, as the worker's own config has it now. */
export type FindStream = (ticket: Ticket) => PlacedStream | undefined;

/** What a worker does with a ticket. */
export function activityOf(find: FindStream, executor: Executor, emit: (event: TaskEvent) => void) {
  async function run(ticket: Ticket, signal: AbortSignal): Promise<Reply> {
    const { version, stream, key } = ticket;
    if (version !== VERSION) {
      throw new Error(`it runs Longshore ${VERSION}, and the stream runs ${version}. Run one version everywhere`);
    }
    const spec = find(ticket);
    if (spec?.name !== stream) throw new Error(`its config has no stream "${stream}". Give it the same config`);
    const places = new StreamPlaces(spec);
    const checkpoint = await openStore(spec.checkpoint);
    const staged = await readStaged<StagedTask>(checkpoint, key);
    const unseen = staged ? staged.folders.find((folder) => !existsSync(folder)) : checkpoint.url + key;
    if (!staged || unseen) {
      throw new Error(`it cannot see ${unseen}. Give it the same config and mounts, or keep the data in a bucket`);
    }
    const result = await executor.run(places.restore(staged), signal);
    return { worker: workerId(), key: await stage(checkpoint, 'result', result) };
  }

  return async (ticket: Ticket): Promise<Reply> => {
    const context = Context.current();
    const signal = context.cancellationSignal;
    const { stream } = ticket;
    const started = performance.now();
    const end = (outcome: 'done' | 'failed' | 'cancelled', message?: string) =>
      emit({ type: 'ended', stream, outcome, ms: Math.round(performance.now() - started), message });
    // The SDK passes on only as many as are needed.
    const beating = setInterval(() => context.heartbeat(), BEAT_INTERVAL);
    emit({ type: 'started', stream });
    try {
      const reply = await run(ticket, signal);
      end('done');
      return reply;
    } catch (error) {
      end(signal.aborted ? 'cancelled' : 'failed', messageOf(error));
      throw signal.aborted ? signal.reason : failureOf(error);
    } finally {
      clearInterval(beating);
    }
  };
}

/** Only the message is passed on, as an error object may carry a request and its credentials. */
function failureOf(error: unknown): ApplicationFailure {
  // Another attempt would end alike.
  const [type] = Object.entries({ WorkerCrash, Refusal, ConfigError }).find(([, kind]) => error instanceof kind) ?? [];
  const message = type ? messageOf(error) : `The worker ${workerId()} failed: ${clauseOf(error)}.`;
  return ApplicationFailure.create({ message: message.slice(0, MAX_MESSAGE), type, nonRetryable: type !== undefined });
}
