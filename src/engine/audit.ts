import { MAIN, type Receipt, totalsOf } from '../checkpoint/receipt.js';
import type { ReceiptLog } from '../checkpoint/receipt-log.js';
import { auditTable, type ExpectedPart, type TableAudit } from './audit-table.js';
import type { Inspection } from './inspect.js';

export interface Finding {
  kind:
    | 'unlisted'
    | 'undecided'
    | 'changed'
    | 'loadedTwice'
    | 'receiptsBehind'
    | 'partNotInTable'
    | 'partTwice'
    | 'partNotStored'
    | 'partDiffers'
    | 'rowsRemoved';
  /** A file of the source or of the table. */
  path: string;
  detail: string;
}

export interface Audit extends TableAudit {
  /** By the receipts. */
  loadedFiles: number;
  rows: number;
  parts: number;
  /** These are accounted for, though their rows are not in the table. */
  failedFiles: number;
  missingFiles: number;
  /** Pending, and within the grace. */
  recentFiles: number;
}

/** Compares the source, the receipts and the table. It writes nothing, and the stream may run meanwhile. */
export async function audit(inspection: Inspection, grace: number): Promise<Audit> {
  const { spec, stores, index, ledger } = inspection;
  const findings: Finding[] = [];
  const { marker } = ledger.table;
  const cutOff = Date.now() - grace;
  await inspection.list((detail) => findings.push({ kind: 'unlisted', path: spec.source.url, detail }));
  // A receipt is written before its commit, so this second reading has every batch that the table had at the first.
  await ledger.look();
  if (marker > ledger.head.batchId) {
    const detail = `The table holds batch ${marker}, and the receipts end at ${ledger.head.batchId}.`;
    findings.push({ kind: 'receiptsBehind', path: spec.checkpoint.url, detail });
  }

  const counts = { loadedFiles: 0, rows: 0, failedFiles: 0, missingFiles: 0, recentFiles: 0 };
  for await (const { path, state, changed, modified, batchId } of index.statuses.find({})) {
    if (state === 'failed' || state === 'missing') counts[`${state}Files`]++;
    else if (state === 'pending' && grace > 0 && modified > cutOff) counts.recentFiles++;
    else if (changed) findings.push({ kind: 'changed', path, detail: `It changed after batch ${batchId} loaded it.` });
    else if (state === 'pending')
      findings.push({ kind: 'undecided', path, detail: 'It is in the source, and waits to be loaded.' });
  }

  const parts: ExpectedPart[] = [];
  const loadedBy = new Map<string, number>();
  // From the receipts themselves, as the index keeps only the last word on each file.
  for await (const { batchId, sources, outputs } of committed(stores.receipts, inspection)) {
    const { files } = sources[MAIN];
    for (const { path, version } of files.filter(({ outcome }) => outcome === 'loaded')) {
      const earlier = loadedBy.get(`${version} ${path}`);
      loadedBy.set(`${version} ${path}`, batchId);
      if (earlier === undefined) continue;
      findings.push({
        kind: 'loadedTwice',
        path,
        detail: `Batches ${earlier} and ${batchId} loaded the same version of it.`,
      });
    }
    const totals = totalsOf(files);
    counts.loadedFiles += totals.files;
    counts.rows += totals.rows;
    const { table, parts: named } = outputs[MAIN];
    for (const { path, rows } of named) parts.push({ path, rows, batchId, after: table.version });
  }
  const table = await auditTable(stores.table, parts, spec.reading);
  return { ...counts, parts: parts.length, ...table, findings: [...findings, ...table.findings] };
}

/** The batches whose rows the table should have. A batch is void if the next receipt says so, or the table does. */
async function* committed(receipts: ReceiptLog, { ledger }: Inspection): AsyncIterable<Receipt> {
  const { settledUpTo, table } = ledger;
  let previous = await receipts.read(0);
  if (!previous) throw new Error(`The checkpoint ${receipts.store.url} was deleted during the audit.`);
  for await (const receipt of receipts.after(previous)) {
    if (receipt.batchId > settledUpTo) break;
    if (receipt.kind !== 'void') yield previous;
    previous = receipt;
  }
  if (!(table.markerIsVoid && table.marker === previous.batchId)) yield previous;
}
