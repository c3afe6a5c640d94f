import type { Chore } from '../../../chore.js';
import { timed } from '../../../events.js';
import type { ObjectStore } from '../../../storage/store.js';
import { inBackground, lakeChores, reportCompaction } from '../../lake/chores.js';
import type { Run } from '../../lake/format.js';
import type { SinkServices } from '../../sink.js';
import type { JOBS } from '../format.js';
import type { DeltaLog } from '../log.js';
import type { DeltaSinkSpec } from '../options.js';
import { fileRetention } from './properties.js';
import { Schedule } from './schedule.js';

/** Checkpoints, compaction, the clean-up of the log, and vacuum. */
export function upkeepChores(services: SinkServices, table: ObjectStore, log: DeltaLog, spec: DeltaSinkSpec): Chore[] {
  const { signal, emit } = services;
  const run: Run<typeof JOBS> = inBackground(spec.format, services);
  const schedule = new Schedule(table, log, spec);

  async function keepUp(): Promise<void> {
    do {
      const turn = await schedule.nextTurn();
      if (!turn) break;
      const result = await run('turn', turn);
      schedule.note(result);
      if (result.compaction) reportCompaction(result.compaction, emit);
      if (result.checkpoint !== undefined) emit({ type: 'upkeep', job: 'checkpoint', version: result.checkpoint });
      if (result.failure) throw new Error(result.failure);
    } while (schedule.hasMore);

    const expiry = schedule.nextCleaning();
    if (expiry === undefined) return;
    // It only waits for the store, so it takes no worker.
    const { cleanLog } = await import('./clean-log.js');
    const files = await timed(emit, 'upkeep', () => cleanLog(table, expiry, signal));
    if (files > 0) emit({ type: 'upkeep', job: 'logCleanup', files });
  }

  return lakeChores(services, spec, keepUp, () => log.snapshot.metadata && fileRetention(log.snapshot));
}
