import type { z } from 'zod';
import type { receiptOptions } from '../checkpoint/options.js';
import { keysByOrder } from '../sinks/merge/options.js';
import type { LineageOptions, OutputSpec } from '../sinks/output.js';
import { placed } from '../sinks/output.js';
import type { TableSpec } from '../sources/database/options.js';
import type { FolderServices } from '../sources/files/context.js';
import type { FolderSpec } from '../sources/files/options.js';
import type { CommonSourceSpec, SchemaSpec } from '../sources/options.js';
import { declaresVariant } from '../sources/rules.js';
import type { StepsSpec } from '../steps/spec.js';
import { hasSql, transformOf } from '../steps/spec.js';
import type { Location } from '../storage/location.js';
import { below } from '../storage/location.js';
import { STATE_IN_LOG } from '../storage/under-log.js';
import type { FailoverOptions } from './failover-options.js';

export type Trigger = { kind: 'default' | 'availableNow' | 'once' } | { kind: 'processingTime'; interval: number };

export type SourceSpec = FolderSpec | TableSpec;

/** Everything about one stream, checked: a list of sources, steps, and a list of sinks. */
export interface StreamSpec extends SchemaSpec {
  name: string;
  /** If there is a stream of this name, this one carries it on. */
  renamedFrom?: string;
  /** It may load files that another stream has loaded into the same table. */
  allowOverlap: boolean;
  sources: SourceSpec[];
  steps: StepsSpec;
  lookups?: LookupSpec[];
  /** Those of its result come first. */
  sinks: OutputSpec[];
  /** The names of sinks that the user says it no longer has. */
  droppedSinks: string[];
  lineage: LineageOptions;
  /** Undefined if the user has not said what becomes of a loaded file with other content. */
  allowOverwrites: boolean | undefined;
  batches: CommonSourceSpec['batches'];
  receipts: z.infer<typeof receiptOptions>;
  trigger: Trigger;
  /** In milliseconds: how long the source may have nothing new, and how long a file may wait, before its health says so. */
  expectEvery?: number;
  behindAfter?: number;
  checkpoint: Location;
  /** The user has not named it, so it follows the first sink. */
  isCheckpointDefault: boolean;
  cacheDir: string;
  /** With cleanSource, the config's other streams that may read the same files. */
  otherReaders?: StreamSpec[];
  /** Set if replicas share the stream. */
  failover?: FailoverOptions;
  warnings: string[];
}

/** A small table that a stream's SQL can join. */
export interface LookupSpec {
  name: string;
  /** Where it was written, for messages. */
  place: string;
  /** Milliseconds between looks for a change. */
  refresh: number;
  /** Where it is, if it is a lake table. */
  table?: Location;
  /** What reads it otherwise. */
  stream?: StreamSpec;
}

export const foldersOf = ({ sources }: StreamSpec) => sources.filter((it) => it.kind === 'files');
/** Set if a template has made the stream. */
export const allotmentOf = (spec: StreamSpec) => foldersOf(spec)[0]?.allotment;

export const resultSinks = ({ sinks }: StreamSpec) => sinks.filter(({ takes }) => takes === 'result');
export const queuesOf = (spec: StreamSpec) => foldersOf(spec).flatMap(({ queue }) => queue ?? []);
export const canReject = ({ sinks }: StreamSpec) => sinks.some(({ traits }) => traits.judgesRows);

/** What to do about rejected rows. A lake table rejects only what no retry can mend. */
export const rejectedAdvice = ({ sinks }: StreamSpec) =>
  sinks.some(({ traits }) => traits.judgesRows && !traits.hasVersions)
    ? 'Mend the cause, then use "longshore retry".'
    : "That folder is in the table's _delta_log/.longshore-merges/ or, for Iceberg, _longshore/.merges/. Send the rows again as a new file, and delete theirs.";

/** For people. It holds no secret. */
export const sourceText = ({ source, pattern = '' }: SourceSpec) => source.url + pattern;

export function runsForever({ trigger }: StreamSpec): boolean {
  return trigger.kind === 'default' || trigger.kind === 'processingTime';
}

/** Whether rows wait in the checkpoint on their way. Otherwise tasks write the sink's parts directly. */
export function isStaged(spec: StreamSpec): boolean {
  const { steps, sinks } = spec;
  const waits = (it: OutputSpec) => transformOf(it) || it.needsStaging || (it.lacksVariant && declaresVariant(spec));
  return hasSql(steps) || sinks.length > 1 || sinks.some(waits);
}

/** Which sinks hold the files of one run. With a window it is each window's result that overwrites, whatever the run. */
export function overwritesOf(spec: StreamSpec): FolderServices['overwrites'] {
  const modes = resultSinks(spec).map(({ mode }) => mode === 'overwrite');
  if (spec.steps.window || !modes.includes(true)) return 'none';
  return modes.includes(false) ? 'some' : 'all';
}

/** Whether a sink lets a later file's rows win over an earlier one's. */
export const needsOrder = ({ sinks }: StreamSpec) => sinks.some(({ merge }) => merge?.isMirror || keysByOrder(merge));

/** Whether each file, or each read of a table, is the whole truth for some sink. */
export const takesSnapshots = ({ sinks }: StreamSpec) => sinks.some(({ merge }) => merge?.isMirror);

/** The stream as it would be with its checkpoint at `checkpoint`. */
export function relocated(spec: StreamSpec, checkpoint: Location): StreamSpec {
  return { ...spec, checkpoint, sinks: spec.sinks.map((it) => placed(it, it.id, checkpoint)) };
}

/** Where a stream of this name has its checkpoint by default, if the sink in `folder` is its first. The newest place is first. */
export function defaultCheckpoints(folder: Location, name: string): Location[] {
  return [STATE_IN_LOG, '_longshore/'].map((home) => below(folder, home + name));
}
