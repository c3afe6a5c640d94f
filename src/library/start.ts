import { parseStream } from '../config/stream-section.js';
import { checkEventsCanArrive } from '../daemon/run-streams.js';
import { StreamHandle } from '../daemon/stream-handle.js';
import { isDatabaseUrl } from '../databases/address.js';
import { ConfigError, messageOf, Refusal } from '../errors.js';
import { defaultWorkerCount, ThreadExecutor } from '../executors/threads.js';
import { type BatchHandler, CallbackError } from '../sinks/callback/options.js';
import { openStore } from '../storage/open.js';
import { millisecondsOf } from './duration.js';
import { startQuery } from './query.js';
import type { QueryEvents, StreamingQuery } from './streaming-query.js';

type Mapping = Record<string, unknown>;

/** What a builder has gathered. */
export interface Plan {
  name: string;
  /** Those of a stream in a config file. */
  keys: Mapping & { options?: Mapping; expectations?: Mapping; trigger?: Mapping };
  sink: Mapping;
  handlerFor?(interval: number | undefined): BatchHandler;
}

/** The queries of a program share their workers, which end with the last of them. */
let pool: { executor: ThreadExecutor; users: number } | undefined;

export function startPlan(plan: Plan, target: string | Record<string, Mapping> | undefined): StreamingQuery {
  const interval = plan.keys.trigger?.processingTime;
  const handler = plan.handlerFor?.(
    typeof interval === 'string' ? millisecondsOf('processingTime', interval) : undefined,
  );
  const surroundings = { baseDir: process.cwd(), storage: new Map(), handler, where };
  const spec = parseStream(plan.name, asText({ ...plan.keys, ...sinkKeys(plan, target) }), surroundings);
  checkEventsCanArrive([spec], false);

  pool ??= { executor: new ThreadExecutor(defaultWorkerCount(), 0), users: 0 };
  const shared = pool;
  shared.users++;
  const handle = new StreamHandle(spec, openStore, () => {});
  const isFatal = (error: unknown) => [Refusal, ConfigError, CallbackError].some((kind) => error instanceof kind);
  const query = startQuery(handle, { executor: shared.executor, openStore, overrides: {}, isFatal }, async () => {
    handle.close();
    if (--shared.users > 0) return;
    pool = undefined;
    await shared.executor.close();
  });
  query.onUnheard = (name, event) => warnOf(spec.name, name, event);
  return query;
}

const where = (key: string) => key.replace(/^options\./, '') || 'queryName';

function sinkKeys({ sink: given, handlerFor }: Plan, target: string | Record<string, Mapping> | undefined): Mapping {
  const key = Object.keys(given).findLast((it) => /^checkpointLocation$/i.test(it)) ?? 'checkpointLocation';
  const { [key]: checkpointLocation, ...options } = given;
  const callback = handlerFor && { format: 'foreachBatch' };
  if (typeof target === 'object') {
    const [stray] = Object.keys(options);
    if (stray) throw new ConfigError(`${stray}: with several sinks, give each its own options in start().`);
    return { checkpointLocation, sinks: { ...target, ...(callback && { foreachBatch: callback }) } };
  }
  if (callback && (target !== undefined || options.format !== undefined))
    throw new ConfigError('A callback takes no path or format. To write a table too, name it: start({ table: PATH }).');
  const place = target !== undefined && (isDatabaseUrl(target) ? { url: target } : { path: target });
  return { checkpointLocation, sink: { ...options, ...callback, ...place } };
}

/** As a config file is read. */
function asText(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(asText);
  if (value instanceof Date) return value.toISOString();
  if (typeof value !== 'object') return String(value);
  if (value === null) return null;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, it]) => (it === undefined ? [] : [[key, asText(it)]])),
  );
}

/** Bad news that the program does not listen for is not lost. */
function warnOf(query: string, name: keyof QueryEvents, event: QueryEvents[keyof QueryEvents]): void {
  if (!event) return;
  const warn = (text: string) => process.emitWarning(`${query}: ${text}`, 'LongshoreWarning');
  if ('reason' in event) warn(`${event.path} is ${event.state}. ${event.reason}`);
  else if ('message' in event) warn(event.path ? `${event.path}: ${event.message}` : event.message);
  else if ('error' in event)
    warn(`${messageOf(event.error)} The query ${name === 'retry' ? 'tries again' : 'has ended'}.`);
}
