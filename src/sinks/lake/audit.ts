import { mapConcurrently } from '../../concurrency.js';
import { messageOf } from '../../errors.js';
import type { Finding } from '../../findings.js';
import { IF_MEANT } from '../../findings.js';
import { READING } from '../../formats/options.js';
import { readFooter } from '../../formats/typed/parquet/footer.js';
import { Ranges } from '../../formats/typed/ranges.js';
import type { Part } from '../../loading/task.js';
import { groupedBy } from '../../schema/names.js';
import type { ObjectStore } from '../../storage/store.js';
import { StoreError } from '../../storage/store.js';
import type { Expected, SinkAudit } from '../sink.js';
import type { PastFile, Removal, TablePast } from './part-history.js';
import { PartHistory } from './part-history.js';
import type { LakeFile, LakeTable } from './table.js';

/** Compares the parts that the receipts name with the table's history, and the table's files with what is in storage. */
export async function auditParts(
  store: ObjectStore,
  past: TablePast,
  parts: Expected['parts'],
  label?: string,
): Promise<SinkAudit> {
  const lineage = new PartHistory(new Map(parts.map(({ path, rows }) => [path, rows])), label);
  for await (const commit of past.commits) lineage.apply(commit);
  // A file that is there under several spellings has several entries.
  const live = groupedBy(past.live, ({ key }) => key);
  const compacted = new Set(lineage.removals.flatMap((it) => (it.isRearrangement ? it.keys : [])));
  const audit: SinkAudit = { findings: [], compactedParts: 0, untraceableParts: 0, uncheckedParts: 0 };
  const { findings } = audit;
  const seen = new Set<string>();

  for (const { path, batchId, after } of parts) {
    const copies = live.get(path)?.length ?? 0;
    if (copies > 1 || lineage.addedTwice.has(path) || seen.has(path)) {
      findings.push({
        kind: 'partTwice',
        path,
        detail: `This part of batch ${batchId} was added to the table more than once.`,
      });
    }
    seen.add(path);
    if (copies > 0) continue;
    if (compacted.has(path)) audit.compactedParts++;
    else if (lineage.removed.has(path))
      continue; // The removal is the finding.
    else if (after + 1 < past.firstVersion) audit.untraceableParts++;
    else
      findings.push({
        kind: 'partNotInTable',
        path,
        detail: `Batch ${batchId} names this part, and the table lacks it.`,
      });
  }
  findings.push(...lineage.removals.flatMap((removal) => checkRemoval(removal, live) ?? []));

  const stored = [...lineage.followed].flatMap(([key, rows]) => {
    const file = live.get(key)?.[0];
    return file ? { key, size: file.size, rows } : [];
  });
  const checks = await mapConcurrently(stored, 16, (file) => checkStored(store, file));
  return { ...audit, findings: [...findings, ...checks.filter((it) => it !== undefined)] };
}

/** Checks that all of a table's files are in storage, and `more`. */
export async function auditFiles<File extends LakeFile>(table: LakeTable<File>, more: Part[]): Promise<Finding[]> {
  const { store } = table;
  await table.refresh();
  const files = [
    ...[...table.files.values()].map((it) => table.describe(it)),
    ...more.map((it) => ({ ...it, key: it.path })),
  ];
  const checks = await mapConcurrently(
    files,
    16,
    async ({ key, size, rows }) => key && checkStored(store, { key, size, rows }),
  );
  return checks.flatMap((it) => it || []);
}

function checkRemoval(
  { version, operation, rowsLost, isRearrangement, keys }: Removal,
  live: Map<string, PastFile[]>,
): Finding | undefined {
  const isUndone = keys.every((key) => live.get(key)?.some((file) => file.hidden === 0));
  const hasLoss = rowsLost !== null && rowsLost > 0;
  if (isUndone || (isRearrangement && !hasLoss)) return undefined;
  const what = hasLoss ? `removed at least ${rowsLost} row(s) from` : 'removed or changed rows in';
  const detail = `Version ${version} of the table (${operation}) ${what} ${keys.length} file(s) with this stream's rows. ${IF_MEANT}`;
  return { kind: 'rowsRemoved', path: keys[0], detail, version };
}

async function checkStored(
  store: ObjectStore,
  { key: path, size, rows }: { key: string; size: number; rows: number | undefined },
): Promise<Finding | undefined> {
  const found = await store.stat(path);
  if (!found) return { kind: 'partNotStored', path, detail: 'The table names this file, and it is not in storage.' };
  const differs = (detail: string): Finding => ({ kind: 'partDiffers', path, detail });
  try {
    const input = { name: path, size: found.size, read: store.read.bind(store, path) };
    const { groups } = await readFooter(await Ranges.open(input), READING);
    const held = groups.reduce((total, group) => total + group.rows, 0);
    if (held !== (rows ?? held)) return differs(`It holds ${held} row(s), not ${rows}.`);
  } catch (error) {
    if (error instanceof StoreError) throw error;
    return differs(`It cannot be read as Parquet: ${messageOf(error)}`);
  }
  return found.size === size ? undefined : differs(`It has ${found.size} bytes, not ${size}.`);
}
