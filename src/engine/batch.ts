import { isDeepStrictEqual } from 'node:util';
import type { FileRecord } from '../checkpoint/receipt.js';
import type { StreamSpec } from '../config/stream.js';
import type { Discovery } from '../discovery/discovery.js';
import { mergeSchemas } from '../schema/compare.js';
import { describeNote, type SchemaRules } from '../schema/evolve.js';
import { type ObjectStore, StoreError } from '../storage/store.js';
import type { Executor, FileResult, SourceFile } from '../tasks/task.js';
import { BatchWork, type Loaded } from './batch-work.js';
import type { Emit } from './events.js';
import type { Ledger } from './ledger.js';
import type { StreamStores } from './open-stream.js';
import { partitionKeys, schemaRules } from './rules.js';

/** Auto Loader infers from this many files. */
const INFERENCE_FILES = 1000;
const WITNESSES = 3;
/** A file that changed while it was read rests this long, so that one that never stops cannot spin the loop. */
const REST_AFTER_CHANGE = 250;

export interface BatchContext {
  spec: StreamSpec;
  stores: StreamStores;
  ledger: Ledger;
  discovery: Discovery;
  executor: Executor;
  emit: Emit;
  /** Abandons the batch, unless it is already decided. */
  signal: AbortSignal;
}

/** Loads `planned`, and decides and commits the result. Files that a rival decides meanwhile are left to it. */
export async function runBatch(context: BatchContext, planned: SourceFile[], time: number): Promise<void> {
  const { spec, stores, ledger, executor, emit, signal } = context;
  const started = performance.now();
  const plannedAt = ledger.head.batchId;
  const work = new BatchWork({
    spec,
    executor,
    table: stores.table,
    signal,
    onProgress: (bytes) => emit({ type: 'progress', bytes }),
    checkSchema: (schema) => stores.sink.checkWritable(schema),
  });
  let mayBeDecided = false;
  try {
    for (let files = planned; files.length > 0; ) {
      const { schema: base, source } = ledger;
      const backlog = source.schema ? [] : behind(files, ledger);
      const rules = schemaRules(spec, base, source, [...files, ...backlog]);
      const loaded = await work.load(files, backlog, base, rules);
      await checkSourceIsReadable(context, loaded.files);

      await ledger.sync();
      const taken =
        ledger.head.batchId > plannedAt
          ? ledger.index.decidedAfter(
              plannedAt,
              files.map(({ path }) => path),
            )
          : new Set();
      files = files.filter(({ path }) => !taken.has(path));
      if (taken.size > 0 || !isDeepStrictEqual(ledger.schema, base)) continue;

      signal.throwIfAborted();
      const records = loaded.files.flatMap((file) => recordOf(file, spec) ?? []);
      const { schema, parts } = loaded;
      const batchId = ledger.head.batchId + 1;
      const grown = parts.length > 0 && { schema, partitionColumns: rules.partitionColumns };
      if (records.length > 0) {
        mayBeDecided = true;
        const decision = { source: { files: records, ...grown }, output: grown ? { schema, parts } : undefined };
        mayBeDecided = await ledger.decide({ kind: 'batch', time, ...decision });
        if (!mayBeDecided) continue;
        // If it was void, its files have been put back and there is nothing to report.
        if (
          ledger.index.decidedAfter(
            batchId,
            records.map(({ path }) => path),
          ).size === 0
        ) {
          report(context, loaded, records, rules);
          const added = records.filter(({ outcome }) => outcome === 'loaded');
          const total = (key: 'size' | 'rows' | 'rescuedRows') =>
            added.reduce((sum, file) => sum + (file[key] ?? 0), 0);
          emit({
            type: 'batch',
            batchId,
            time,
            files: added.length,
            bytes: total('size'),
            rows: total('rows'),
            rescuedRows: total('rescuedRows'),
            newColumns: grown ? mergeSchemas(base, schema).added : [],
            tableVersion: grown ? ledger.table.version : null,
            durationMs: Math.round(performance.now() - started),
          });
        }
      }
      return await lookAgain(context, loaded.files);
    }
  } finally {
    if (!mayBeDecided) await work.discard();
  }
}

/** The files that wait behind the first batch. */
function behind(files: SourceFile[], ledger: Ledger): SourceFile[] {
  const inBatch = new Set(files.map(({ path }) => path));
  return ledger.index.due(INFERENCE_FILES, Date.now()).filter(({ path }) => !inBatch.has(path));
}

/** Undefined for a file that changed while it was read: nothing is known about either version. */
function recordOf(result: FileResult, { batches }: StreamSpec): FileRecord | undefined {
  const file = { path: result.path, version: result.version, size: result.size, modified: result.modified };
  switch (result.outcome) {
    case 'loaded':
      return { ...file, outcome: 'loaded', rows: result.rows, rescuedRows: result.rescuedRows };
    case 'empty':
      return { ...file, outcome: 'skipped', reason: 'It holds no rows. It loads if it changes.' };
    case 'failed':
      return { ...file, outcome: batches.ignoreCorruptFiles ? 'skipped' : 'failed', reason: result.reason };
    case 'denied':
      return { ...file, outcome: 'failed', reason: `${result.reason} Then use --retry-failed.` };
    case 'missing':
      return { ...file, outcome: 'missing', reason: result.reason };
    case 'changed':
      return undefined;
  }
}

/** One object that is denied is that object's problem. When all are, it is the credentials', and no file is to blame. */
async function checkSourceIsReadable({ stores, ledger }: BatchContext, results: FileResult[]): Promise<void> {
  const denied = results.find((file) => file.outcome === 'denied');
  if (denied?.outcome !== 'denied' || results.some(({ outcome }) => /^(loaded|empty|failed)$/.test(outcome))) return;
  for (const witness of ledger.index.witnesses(
    results.map(({ path }) => path),
    WITNESSES,
  )) {
    if (await isReadable(stores.source, witness.path)) return;
  }
  throw new Error(`No file of the source can be read. ${denied.reason}`);
}

async function isReadable(store: ObjectStore, path: string): Promise<boolean> {
  try {
    for await (const _ of store.read(path, { end: 1 })) break;
    return true;
  } catch (error) {
    if (error instanceof StoreError) return false;
    throw error;
  }
}

async function lookAgain({ discovery, ledger }: BatchContext, results: FileResult[]): Promise<void> {
  const changed = results.filter(({ outcome }) => outcome === 'changed').map(({ path }) => path);
  await discovery.check(changed);
  for (const path of changed) ledger.index.postpone(path, Date.now() + REST_AFTER_CHANGE);
}

function report({ spec, emit }: BatchContext, loaded: Loaded, records: FileRecord[], rules: SchemaRules): void {
  const empty = new Set(loaded.files.filter(({ outcome }) => outcome === 'empty').map(({ path }) => path));
  for (const { path, outcome, reason = '' } of records) {
    const isRejected = outcome === 'failed' || outcome === 'missing' || (outcome === 'skipped' && !empty.has(path));
    if (isRejected) emit({ type: 'fileRejected', path, state: outcome, reason });
  }
  for (const file of loaded.files) {
    if ('warnings' in file) for (const message of file.warnings) emit({ type: 'warning', message, path: file.path });
  }
  for (const note of loaded.notes) emit({ type: 'warning', message: describeNote(note, rules) });
  if (spec.schema.partitionColumns || spec.givenSchema) return;
  for (const key of partitionKeys(records).filter((it) => !rules.partitionColumns.includes(it))) {
    emit({
      type: 'warning',
      message: `The folders named ${key}=… are not a column, as the first files had none. List it in partitionColumns to add it.`,
    });
  }
}
