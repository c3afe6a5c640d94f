import { IF_MEANT } from '../../findings.js';
import { auditFiles, auditParts } from '../lake/audit.js';
import { labelOf, UNKNOWN } from '../lake/labels.js';
import type { PastCommit } from '../lake/part-history.js';
import { liveRows } from '../lake/part-history.js';
import type { Expected, SinkAudit, StreamIdentity } from '../sink.js';
import type { IcebergFile, Listed } from './contents.js';
import { MENDING, markerOf } from './marks.js';
import { ancestry } from './metadata.js';
import type { IcebergTable } from './table.js';

/**
 * Follows the parts through the snapshots that have not expired. Those reach back only so far, so the stream's rows are
 * counted too, and all of the table's files are looked for.
 */
export async function auditTable(
  table: IcebergTable,
  { parts, rows }: Expected,
  stream: StreamIdentity,
): Promise<SinkAudit> {
  await table.refresh();
  const { store, metadata, contents, live: now } = table;
  const line = ancestry(metadata).reverse();
  const label = labelOf(stream.id);
  const pastFile = ({ key, path, rows, size, hidden }: IcebergFile) => ({
    key: key ?? path,
    rows,
    size,
    hidden: hidden?.length ?? 0,
  });

  async function* commits(): AsyncIterable<PastCommit> {
    let before = new Map<string, IcebergFile>();
    for (const snapshot of line) {
      const { files, entries } = await contents.liveIn(metadata, snapshot);
      const { operation = 'an unnamed operation' } = snapshot.summary;
      const isAdded = ({ entry }: Listed) => entry.sequence_number === snapshot['sequence-number'];
      const fresh = (it: IcebergFile) => !before.has(it.id) || entries.get(it.path)?.some(isAdded);
      yield {
        ...{ version: snapshot['sequence-number'], operation, isRearrangement: operation === 'replace' },
        isOwn: markerOf(snapshot)?.id === stream.id || MENDING in snapshot.summary,
        adds: [...files.values()].filter(fresh).map(pastFile),
        removes: [...before.values()].filter(({ id }) => !files.has(id)).map(pastFile),
      };
      before = files;
    }
  }

  const live = [...now.files.values()].flatMap((it) => now.entries.get(it.path)?.map(() => pastFile(it)) ?? []);
  // What the oldest snapshot removed cannot be told, as its parent has gone. Nor does a stream know when a part went in.
  const oldest = line[0]?.['sequence-number'] ?? 0;
  const firstVersion = oldest > 1 ? oldest + 1 : 0;
  const audit = await auditParts(store, { live, firstVersion, commits: commits() }, parts, label).catch(
    async (error) => ((await table.wasOvertaken(table.loaded, error)) ? undefined : Promise.reject(error)),
  );
  if (!audit) return auditTable(table, { parts, rows }, stream);
  const { findings } = audit;
  if (audit.untraceableParts > 0) {
    const known = new Set(findings.map(({ path }) => path));
    findings.push(...(await auditFiles(table, [])).filter(({ path }) => !known.has(path)));
  }

  const mayBeOurs = (it: IcebergFile) => table.ownersOf(it).some((owner) => owner === label || owner === UNKNOWN);
  const missing = (rows ?? 0) - liveRows([...now.files.values()].filter(mayBeOurs).map(pastFile));
  const removal = findings.find(({ kind }) => kind === 'rowsRemoved');
  // Once the snapshot has expired, only the count shows what was accepted.
  if (missing > 0 && removal) removal.rows = missing;
  if (missing > 0 && !removal && audit.untraceableParts > 0)
    findings.push({
      kind: 'rowsRemoved',
      path: store.url,
      rows: missing,
      detail: `It has at least ${missing} row(s) fewer than this stream has loaded. ${IF_MEANT}`,
    });
  return audit;
}
