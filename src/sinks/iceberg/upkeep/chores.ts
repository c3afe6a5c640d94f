import type { Chore } from '../../../chore.js';
import { timed } from '../../../events.js';
import { inBackground, lakeChores, reportCompaction } from '../../lake/chores.js';
import type { Run } from '../../lake/format.js';
import type { SinkServices } from '../../sink.js';
import type { Service } from '../catalogs/catalog.js';
import { fileRetention, ownsFiles } from '../expiry.js';
import type { JOBS } from '../format.js';
import { ancestry, currentSnapshot } from '../metadata.js';
import type { IcebergSinkSpec } from '../options.js';
import type { IcebergTable } from '../table.js';
import { versionsKept } from '../updates.js';

/** In commits. It grows with the table's files, as the cost of reading them does. */
const [MIN_ROUND, MAX_ROUND, FILES_PER_COMMIT] = [10, 200, 200];
/** A query that was planned on a snapshot just before that expired may still read its manifests. */
const GRACE = 5 * 60_000;

/** Compaction, the clean-up of the metadata folder, and vacuum. `table` is the sink's, which is only looked at. */
export function upkeepChores(
  services: SinkServices,
  table: IcebergTable,
  spec: IcebergSinkSpec,
  does: (service: Service) => boolean,
): Chore[] {
  const { emit } = services;
  const run: Run<typeof JOBS> = inBackground(spec.format, services);
  const { autoCompact = true, compactMinFiles: minFiles, compression, targetFileSize, merge } = spec;
  const leave: string[] = [];
  const lookedAt = { compaction: table.version, cleaning: table.version };
  /** The files that no snapshot named at `time`. */
  let waiting: { keys: string[]; time: number } = { keys: [], time: -Infinity };

  /** As the version passes a multiple, which a run can tell without remembering the one before. */
  function isDue(job: keyof typeof lookedAt, round: number): boolean {
    const isPast = Math.floor(table.version / round) > Math.floor(Math.max(lookedAt[job], 0) / round);
    if (isPast) lookedAt[job] = table.version;
    return isPast;
  }

  async function compact(): Promise<void> {
    const files = Number(currentSnapshot(table.metadata)?.summary['total-data-files'] ?? Infinity);
    const round =
      minFiles < MIN_ROUND ? minFiles : Math.min(Math.max(Math.floor(files / FILES_PER_COMMIT), MIN_ROUND), MAX_ROUND);
    for (let hasMore = isDue('compaction', round) && files > 1; hasMore; ) {
      const result = await run('compact', { wishes: { compression, targetFileSize, merge }, minFiles, leave });
      reportCompaction(result, emit);
      leave.push(...result.unusable.map(({ path }) => path));
      ({ hasMore } = result);
    }
  }

  /** It only waits for the store, so it takes no worker. */
  async function clean(): Promise<number> {
    const { loaded, catalog } = table;
    const isRound = isDue('cleaning', Math.min(MIN_ROUND, versionsKept(table.metadata)));
    const isRipe = Date.now() >= waiting.time + GRACE;
    if (!loaded || !(isRound || (isRipe && waiting.keys.length > 0))) return 0;
    const pruned = await catalog.prune(loaded);
    const oldest = ancestry(loaded.metadata).at(-1);
    if (!isRipe || !oldest || oldest['sequence-number'] <= 1 || !ownsFiles(loaded.metadata)) return pruned;
    const { unnamedMetadata, deleteAll } = await import('./history.js');
    const keys = (await unnamedMetadata(table)).flatMap(({ key, isSettled }) => (isSettled ? key : []));
    // Whatever no snapshot names was last needed before the oldest one was made.
    const waited = new Set(oldest['timestamp-ms'] < Date.now() - GRACE ? keys : waiting.keys);
    const doomed = keys.filter((it) => waited.has(it));
    await deleteAll(table.store, doomed, services.signal);
    waiting = { keys: keys.filter((it) => !waited.has(it)), time: Date.now() };
    return pruned + doomed.length;
  }

  async function keepUp(): Promise<void> {
    try {
      if (autoCompact && does('compaction')) await compact();
    } finally {
      const files = does('retention') ? await timed(emit, 'upkeep', clean) : 0;
      if (files > 0) emit({ type: 'upkeep', job: 'logCleanup', files });
    }
  }

  return lakeChores(services, spec, keepUp, () => (table.version < 0 ? undefined : fileRetention(table.metadata)));
}
