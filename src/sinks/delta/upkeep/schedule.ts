import type { ObjectStore } from '../../../storage/store.js';
import type { DeltaLog } from '../log.js';
import type { DeltaSinkSpec } from '../options.js';
import { type LastCheckpoint, readLastCheckpoint } from './last-checkpoint.js';
import { checkpointInterval, HOUR, logExpiry, logRetention, roundInterval } from './properties.js';
import type { Turn, TurnResult } from './turn.js';

/** After a failure, unless the table has moved on by another interval. */
const PAUSE = 60_000;

/** Says when a stream's table is due for upkeep. While nothing is, it makes no request after its first two. */
export class Schedule {
  /** The last turn left small files that are due. */
  hasMore = false;
  private last: LastCheckpoint | undefined;
  private isOn: boolean | undefined;
  /** The table's version at the last look for small files. */
  private compactedAt: number;
  private cleanedAt = -Infinity;
  private hasNewCheckpoint = false;
  /** Of a turn that has not succeeded. */
  private begun: { version: number; time: number } | undefined;
  private readonly unusable: string[] = [];

  /** `log` is the sink's, which is only looked at. */
  constructor(
    private readonly store: ObjectStore,
    private readonly log: DeltaLog,
    private readonly spec: DeltaSinkSpec,
  ) {
    this.isOn = spec.upkeep;
    this.compactedAt = log.snapshot.version;
  }

  async nextTurn(): Promise<Turn | undefined> {
    const { snapshot } = this.log;
    const { version } = snapshot;
    const isAllowed = snapshot.metadata?.configuration['delta.autoOptimize.autoCompact']?.toLowerCase() !== 'false';
    const { autoCompact = isAllowed, compactMinFiles: minFiles, compression, targetFileSize } = this.spec;
    if (version < 1) return undefined;
    this.isOn ??= await this.log.isOurs();
    if (!this.isOn) return undefined;
    if (version >= checkpointInterval(snapshot, 0)) this.last ??= await readLastCheckpoint(this.store);
    const { version: checkpointed = 0, size = 0 } = this.last ?? {};
    const interval = checkpointInterval(snapshot, size);
    const round = minFiles < roundInterval(0) ? minFiles : roundInterval(size);
    const now = Date.now();
    if (this.begun && version < this.begun.version + Math.min(interval, round) && now < this.begun.time + PAUSE) return;

    const checkpoint = version >= checkpointed + interval ? 'ifDue' : undefined;
    // Small files are looked for at each checkpoint. If those are rare, then also as the version passes a multiple,
    // which a run can tell without remembering the one before.
    const isRound = interval > round && Math.floor(version / round) > Math.floor(this.compactedAt / round);
    const compacts = autoCompact && (checkpoint || isRound || this.hasMore);
    if (!checkpoint && !compacts) return undefined;

    this.begun = { version, time: now };
    const compaction = { spec: { compression, targetFileSize }, minFiles, leave: this.unusable };
    return { compaction: compacts ? compaction : undefined, checkpoint };
  }

  note({ compaction, last, failure }: TurnResult): void {
    if (compaction && this.begun) this.compactedAt = this.begun.version;
    if (!failure) this.begun = undefined;
    this.last = last ?? this.last;
    this.hasNewCheckpoint ||= last !== undefined;
    this.unusable.push(...(compaction?.unusable.map(({ path }) => path) ?? []));
    this.hasMore = compaction?.hasMore === true;
  }

  /** The time up to which commits have expired, if the log is due for cleaning. That takes a listing of all of it. */
  nextCleaning(): number | undefined {
    if (!this.hasNewCheckpoint) return undefined;
    this.hasNewCheckpoint = false;
    const { snapshot } = this.log;
    if (Date.now() < this.cleanedAt + Math.min(HOUR, logRetention(snapshot))) return undefined;
    this.cleanedAt = Date.now();
    return logExpiry(snapshot);
  }
}
