import type { FileRecord } from '../checkpoint/receipt.js';
import type { StreamSpec } from '../config/stream.js';
import { describeNote, type SchemaRules } from '../schema/evolve.js';
import type { FileResult } from '../tasks/task.js';
import type { Loaded } from './batch-work.js';
import type { BatchReport, StreamEvent } from './events.js';
import { partitionKeys } from './rules.js';

/** What a receipt says of a file. Nothing for one that changed while it was read: neither version is known. */
export function recordsOf(results: FileResult[], { batches }: StreamSpec): FileRecord[] {
  return results.flatMap((result): FileRecord | [] => {
    const file = { path: result.path, version: result.version, size: result.size, modified: result.modified };
    if (result.outcome === 'changed') return [];
    if (!('reason' in result)) {
      const { outcome, rows, rescuedRows } = result;
      if (outcome === 'loaded') return { ...file, outcome, rows, rescuedRows };
      return { ...file, outcome: 'skipped', reason: 'It holds no rows. It loads if it changes.' };
    }
    const { outcome, reason } = result;
    if (outcome === 'denied') return { ...file, outcome: 'failed', reason: `${reason} Then use --retry-failed.` };
    return { ...file, outcome: outcome === 'failed' && batches.ignoreCorruptFiles ? 'skipped' : outcome, reason };
  });
}

export function totalsOf(records: FileRecord[]): Pick<BatchReport, 'files' | 'bytes' | 'rows' | 'rescuedRows'> {
  const added = records.filter(({ outcome }) => outcome === 'loaded');
  const total = (key: 'size' | 'rows' | 'rescuedRows') => added.reduce((sum, file) => sum + (file[key] ?? 0), 0);
  return { files: added.length, bytes: total('size'), rows: total('rows'), rescuedRows: total('rescuedRows') };
}

/** What the user should hear about a batch's files and schema. */
export function* remarksOn(loaded: Loaded, spec: StreamSpec, rules: SchemaRules): Iterable<StreamEvent> {
  const unread = loaded.files.filter((file) => 'reason' in file);
  for (const { path, outcome, reason = '' } of recordsOf(unread, spec)) {
    if (outcome === 'failed' || outcome === 'missing' || outcome === 'skipped')
      yield { type: 'fileRejected', path, state: outcome, reason };
  }
  for (const file of loaded.files) {
    if ('warnings' in file) for (const message of file.warnings) yield { type: 'warning', message, path: file.path };
  }
  for (const note of loaded.notes) yield { type: 'warning', message: describeNote(note, rules) };
  if (spec.schema.partitionColumns || spec.givenSchema) return;
  for (const key of partitionKeys(loaded.files).filter((it) => !rules.partitionColumns.includes(it))) {
    const message = `The folders named ${key}=… are not a column, as the first files had none. List it in partitionColumns to add it.`;
    yield { type: 'warning', message };
  }
}
