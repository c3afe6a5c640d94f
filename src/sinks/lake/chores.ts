import type { Chore } from '../../chore.js';
import type { Emit } from '../../events.js';
import { timed } from '../../events.js';
import type { Executor } from '../../loading/task.js';
import type { SinkServices } from '../sink.js';
import type { Compaction } from './compact.js';
import { rewriterOf } from './format.js';
import type { LakeSinkSpec } from './options.js';
import type { totalsOf, VacuumRequest } from './vacuum.js';

/** The upkeep of all streams takes one worker at a time, so that the others are free for loading. */
const queues = new WeakMap<Executor, Promise<unknown>>();

export function inBackground(format: string, { table, executor, signal, emit }: SinkServices) {
  return rewriterOf(format, table, (task) => {
    const result = Promise.resolve(queues.get(executor)).then(() => {
      signal.throwIfAborted();
      return timed(emit, 'upkeep', () => executor.run(task, signal));
    });
    queues.set(executor, Promise.allSettled([result]));
    return result;
  });
}

/** `keepUp` is the format's own work. `retention` is undefined while there is no table. */
export function lakeChores(
  services: SinkServices,
  { format, upkeep, vacuumInterval }: LakeSinkSpec,
  keepUp: () => Promise<void>,
  retention: () => number | undefined,
): Chore[] {
  const { table, checkpoint, signal, emit } = services;
  if (upkeep === false && vacuumInterval === undefined) return [];
  const counted = (run: () => Promise<void>) => () =>
    run().catch((error) => {
      if (!signal.aborted) emit({ type: 'upkeep', job: 'failure' });
      throw error;
    });

  let vacuumedAt = -Infinity;
  async function vacuum(): Promise<void> {
    const kept = vacuumInterval === undefined || Date.now() < vacuumedAt + vacuumInterval ? undefined : retention();
    if (kept === undefined) return;
    vacuumedAt = Date.now();
    const request: VacuumRequest = { table, checkpoints: [checkpoint], retention: kept };
    const deleted: ReturnType<typeof totalsOf> = await inBackground(format, services)('vacuum', request);
    emit({ type: 'upkeep', job: 'vacuum', ...deleted });
  }

  return [
    { name: "The table's upkeep", run: counted(keepUp) },
    { name: 'Vacuum', run: counted(vacuum) },
  ];
}

export function reportCompaction(
  { unusable, filesRemoved: files, filesAdded: into, bytesAdded: bytes }: Compaction,
  emit: Emit,
): void {
  for (const { path, reason } of unusable)
    emit({ type: 'warning', message: `The table's file ${path} is left out of compaction. ${reason}.` });
  if (files > 0) emit({ type: 'upkeep', job: 'compaction', files, into, bytes });
}
