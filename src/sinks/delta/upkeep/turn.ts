import { messageOf } from '../../../errors.js';
import type { ObjectStore } from '../../../storage/store.js';
import { type Compaction, type CompactionRequest, compact } from '../../lake/compact.js';
import type { Wishes } from '../../lake/options.js';
import { tableLayout } from '../layout.js';
import { DeltaTable } from '../table.js';
import { writeCheckpoint } from './checkpoint.js';
import { checkKeepable } from './eligibility.js';
import { type LastCheckpoint, readLastCheckpoint } from './last-checkpoint.js';
import { checkpointInterval } from './properties.js';
import { storedColumns } from './stored-columns.js';

/** What to do, in this order. */
export interface Turn {
  compaction?: CompactionRequest & { spec: Wishes };
  checkpoint?: 'ifDue' | 'now';
}

export interface TurnResult {
  compaction?: Compaction;
  /** Why the compaction failed, which does not keep the log from its checkpoint. */
  failure?: string;
  /** The version, if one was written. */
  checkpoint?: number;
  /** The newest, whoever wrote it. */
  last?: LastCheckpoint;
}

/** Reads the table afresh and keeps nothing, so that between turns no memory holds its files. */
export async function takeTurn(store: ObjectStore, turn: Turn): Promise<TurnResult> {
  const table = new DeltaTable(store, turn.compaction?.spec);
  checkKeepable(await table.refresh(), store.url);
  const result: TurnResult = {};
  try {
    result.compaction = turn.compaction && (await compact(table, turn.compaction));
  } catch (error) {
    result.failure = messageOf(error);
  }
  if (!turn.checkpoint) return result;

  const snapshot = await table.refresh();
  checkKeepable(snapshot, store.url);
  // Another writer may have seen to it.
  const last = await readLastCheckpoint(store);
  const age = snapshot.version - last.version;
  if (age >= 0 && age < (turn.checkpoint === 'now' ? 1 : checkpointInterval(snapshot, last.size)))
    return { ...result, last };
  const written = await writeCheckpoint(store, snapshot, () => storedColumns(tableLayout(snapshot)));
  return { ...result, last: written, checkpoint: written.version };
}
