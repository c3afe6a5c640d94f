import type { Share } from '../checkpoint/next-receipt.js';
import type { BatchProgress, FileRecord, WriteMode } from '../checkpoint/receipt.js';
import { readBy } from '../checkpoint/receipt.js';
import type { NotationOptions } from '../columns/notation.js';
import { RescueTally } from '../columns/rescue-tally.js';
import { RowFault } from '../errors.js';
import { notationsOf } from '../formats/notations.js';
import { deleteParts } from '../loading/delete-parts.js';
import type { Part } from '../loading/task.js';
import { findField } from '../schema/data-type.js';
import type { Output } from '../sinks/output.js';
import { NO_ROWS } from '../sources/files/records.js';
import { rowRules } from '../sources/rules.js';
import type { Contribution, LoadedRows, Work } from '../sources/source.js';
import { Snapshot } from '../steps/changes/snapshots.js';
import type { Prepared, StagedBatch } from '../steps/steps.js';
import type { StreamContext } from './context.js';
import { ticks } from './context.js';
import { checkSteps, stepNames } from './identity/vanished-steps.js';
import { knownSchema } from './repairs.js';
import { foldersOf, overwritesOf, takesSnapshots } from './spec.js';

/** A batch that has been loaded. */
interface LoadedBatch {
  rows: LoadedRows;
  contributions: Contribution[];
  time: number;
  progress?: Omit<BatchProgress, 'causes' | 'rescues'>;
}

/** Begins the reason of a file that failed in the steps. Such files are tried again when the SQL is edited. */
export const STEP_FAILURE = 'Its rows cannot be written.';

/**
 * Makes a batch's receipt and its sinks' parts, for the very state that the receipt will follow. Undefined if that state
 * has moved. If it throws, nothing names the loaded parts.
 */
export async function prepare(context: StreamContext, loaded: LoadedBatch): Promise<Prepared | undefined> {
  const { spec, ledger, steps } = context;
  // Another process may have given the stream a step since this one started.
  checkSteps(spec, ledger.head.state.steps);
  const batch = staged(context, loaded);
  if (steps) return steps.prepare(batch);
  const [output] = ledger.outputs.all;
  const { parts, schema, commitsEmpty } = loaded.rows;
  const mode = batch.modeOf(output);
  const shares = new Map<string, Share>();
  if (mode && (parts.length > 0 || commitsEmpty || ticks(context))) {
    // The table may have changed while the rows loaded, and a receipt that cannot be committed would hold up the stream.
    const share = { schema: ledger.stores.landing.layoutFor(schema).fields, parts, mode };
    await output.sink.checkWrite(share);
    shares.set(output.id, share);
  }
  const decision = { ...batch.decision, shares };
  return { decision, decide: () => ledger.decide(decision) };
}

/**
 * Finds the files that cause a RowFault by trying halves of them, and fails those. False if no file alone does, and none
 * has changed meanwhile, so that loading again would be of no use.
 */
export async function failCulprits(
  context: StreamContext,
  works: Work[],
  loaded: Pick<LoadedBatch, 'rows' | 'time'>,
): Promise<boolean> {
  const { steps, ledger } = context;
  const batch = staged(context, { ...loaded, contributions: [] });
  const faultOf = async (parts: Part[]) => {
    try {
      await steps?.tryOut(batch, parts);
      return undefined;
    } catch (error) {
      if (error instanceof RowFault) return error;
      throw error;
    } finally {
      await deleteParts(ledger.stores.landing.store, parts);
    }
  };
  let loadsAgain = false;
  for (const work of (await faultOf([])) ? [] : works) {
    const reasons = new Map<string, string>();
    let isStale = false;
    const search = async (paths: string[]): Promise<void> => {
      if (paths.length === 0) return;
      const parts = await work.loadApart(paths, batch.schema);
      isStale ||= !parts;
      const found = parts && (await faultOf(parts));
      if (!found) return;
      if (paths.length === 1) reasons.set(paths[0], `${STEP_FAILURE} ${found.why} ${found.advice}`);
      else for (const half of [paths.slice(0, paths.length >> 1), paths.slice(paths.length >> 1)]) await search(half);
    };
    await search(work.loadedPaths());
    if (reasons.size === 0 && !isStale) continue;
    await work.fail(reasons);
    loadsAgain = true;
  }
  return loadsAgain;
}

function staged(context: StreamContext, { rows, contributions, time, progress }: LoadedBatch): StagedBatch {
  const { spec, ledger, programs, repairs } = context;
  const all = <T>(pick: (it: Contribution) => T[] | undefined) => contributions.flatMap((it) => pick(it) ?? []);
  const [files, replaced, badRecords] = [all((it) => it.files), all((it) => it.replaced), all((it) => it.badRecords)];
  const [overwrites, isOutdated] = [
    contributions.some((it) => it.overwrites),
    contributions.some((it) => it.isOutdated),
  ];
  const sources = Object.assign({}, ...contributions.map((it) => it.sources));
  const root = foldersOf(spec)[0]?.badRecords?.url;
  const hasRows = rows.parts.length > 0;
  const hasSchema = hasRows || Object.keys(sources).length > 0;
  const decision: StagedBatch['decision'] = {
    ...{ kind: 'batch', time, files, sources },
    ...(hasSchema && { schema: rows.schema, partitionColumns: rows.partitionColumns }),
    decimalMarks: contributions.find((it) => it.decimalMarks)?.decimalMarks,
    empties: (overwrites && overwritesOf(spec) === 'all') || undefined,
    badRecords: root && badRecords.length > 0 ? { root, parts: badRecords } : undefined,
    state: Object.assign({ steps: stepNames(spec) }, ...contributions.map((it) => it.state)),
    progress: progress && {
      ...progress,
      causes: all((it) => it.causes),
      rescues: new RescueTally().merge(all((it) => it.rescues)).counts,
    },
  };
  const schema = hasSchema ? rows.schema : knownSchema(ledger);
  const { rescuedRows } = readBy({ files, sources, batchId: ledger.head.batchId + 1 });
  const modeOf = (output: Output): WriteMode | undefined => {
    const { id, spec: own } = output;
    if (own.takes === 'retired' || (own.mode === 'overwrite' && isOutdated)) return undefined;
    const isWhole = spec.steps.window !== undefined || programs.needRun.has(id);
    if (own.mode === 'overwrite' && (overwrites || isWhole)) return { kind: 'overwrite' };
    return replaced.length > 0 ? repairs.modeFor(output, replaced) : { kind: own.merge ? 'merge' : 'append' };
  };
  const hasRescues = rescuedRows > 0 || findField(schema, rowRules(spec).corruptColumn) !== undefined;
  return {
    ...rows,
    decision,
    schema,
    hasRescues,
    snapshot: takesSnapshots(spec) ? snapshotOf(context, files, Object.keys(sources).length > 0, time) : undefined,
    reloaded: all((it) => it.reloaded),
    modeOf,
    get notations() {
      return notationsIn(context, files);
    },
  };
}

/** A mirror's stream has one source, and takes one file at a time. */
function snapshotOf(context: StreamContext, files: FileRecord[], isRead: boolean, time: number): Snapshot | undefined {
  const file = files.find(({ outcome, reason }) => outcome === 'loaded' || reason === NO_ROWS);
  return file || isRead
    ? new Snapshot(file?.modified ?? time, file?.path, notationsIn(context, files), file?.leftOut !== undefined)
    : undefined;
}

/** How the text of these files may write numbers and times. A window has rows of earlier files too. */
function notationsIn({ spec, ledger }: StreamContext, files: FileRecord[]): NotationOptions[] {
  const { folders } = ledger.stores;
  const loaded = folders.divide(files.filter(({ outcome }) => outcome === 'loaded'));
  const all = spec.steps.window
    ? spec.sources.flatMap(({ reading }) => notationsOf(reading))
    : loaded.flatMap(([folder, own]) => own.flatMap(({ path }) => notationsOf(folder.spec.reading, path)));
  return [...new Map(all.map((it) => [JSON.stringify(it), it])).values()];
}
