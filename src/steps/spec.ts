import type { Journal } from '../checkpoint/journal.js';
import type { RowRules } from '../columns/row-rules.js';
import type { Emit } from '../events.js';
import type { CarriedName } from '../loading/parts/carried.js';
import type { Executor } from '../loading/task.js';
import type { LineageOptions, Output, OutputSpec, Sql } from '../sinks/output.js';
import type { StreamIdentity } from '../sinks/sink.js';
import type { Location } from '../storage/location.js';
import type { ObjectStore } from '../storage/store.js';

export interface Expectation {
  name: string;
  condition: Sql;
  onViolation: 'count' | 'quarantine' | 'fail';
}

/** What happens to a batch between loading and the sinks. All of it may be absent. */
export interface StepsSpec {
  transform?: Sql;
  window?: { length: number; slide: number };
  expectations: Expectation[];
  /** The user lets go of rescued values that the transform leaves out. */
  dropsRescues: boolean;
  /** Those that the user says the stream no longer has. */
  dropped: { transform: boolean; expectations: string[] | 'all' };
}

/** A small table that the SQL can join. */
export interface Lookup {
  name: string;
  /** Its rows as they are now, in Parquet. */
  read(): Promise<Buffer>;
}

/** The rows of the lookups, by their names. */
export type LookupRows = Map<string, Buffer>;

export const NO_STEPS: StepsSpec = {
  expectations: [],
  dropsRescues: false,
  dropped: { transform: false, expectations: [] },
};

export const transformOf = ({ transform }: OutputSpec) => (transform === 'none' ? undefined : transform);

export const hasSql = ({ transform, window, expectations }: StepsSpec) =>
  Boolean(transform || window || expectations.length);

/** The column of staged rows that names each one's file. No other column has a space in its name. */
export const LINK = 'longshore file';

/** The hidden columns, besides that, which a stream's sinks need its rows to keep. */
export const carriedBy = (sinks: OutputSpec[]): CarriedName[] => (sinks.some(({ merge }) => merge) ? ['order'] : []);

/** What a running stream lends to its steps. */
export interface StepsContext {
  spec: {
    steps: StepsSpec;
    lineage: LineageOptions;
    batches: { maxPartitionBytes: number };
  };
  own: Pick<RowRules, 'rescuedColumn' | 'corruptColumn'>;
  journal: Journal;
  stream: StreamIdentity;
  outputs: Output[];
  /** Where rows wait between loading and the sinks. */
  staging: { location: Location; store: ObjectStore };
  executor: Executor;
  emit: Emit;
  signal: AbortSignal;
}
