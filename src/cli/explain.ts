import { existsSync } from 'node:fs';
import { type Explanation, explain as explainFile } from '../operations/explain.js';
import { canonicalUrl, isLocal } from '../storage/location.js';
import type { Inspection } from '../stream/inspect.js';
import { count } from '../words.js';
import { forEachStream, type Target } from './targets.js';
import { warn } from './text.js';

export function explain(path: string, target: Target): Promise<number> {
  return forEachStream(target, {
    run: (inspection) => explainFile(inspection, located(path, inspection), warn),
    describe,
  });
}

/** A shell completes paths from the working folder, so those are taken too where they lead into the source. */
export function located(path: string, inspection: Inspection): string {
  const roots = inspection.stores.folders.all.map(({ store }) => store.url).filter(isLocal);
  if (!isLocal(path) || roots.length === 0 || roots.some((root) => existsSync(root + path))) return path;
  const at = path.lastIndexOf('/') + 1;
  // Only the folder is resolved: the file may be a link to somewhere else.
  const whole = `${canonicalUrl(path.slice(0, at) || '.', process.cwd())}/${path.slice(at)}`;
  return roots.some((root) => whole.startsWith(root)) ? whole : path;
}

function describe(it: Explanation): string[] {
  const when = it.decidedAt ? ` at ${new Date(it.decidedAt).toISOString()}` : '';
  const rows = `${count(it.rows ?? 0, 'row')}, ${it.rescuedRows ?? 0} rescued${it.rejectedRows === 0 || it.rejectedRows === undefined ? '' : `, ${it.rejectedRows ?? 'an unknown number'} rejected`}`;
  const into = it.tableVersion === null ? '' : `, into table version ${it.tableVersion}`;
  const lines = [
    it.state === 'loaded' && it.rows !== null && `Batch ${it.batchId} loaded it${when}${into}: ${rows}.`,
    it.state === 'failed' && `Batch ${it.batchId} tried it${when}. It loads if it changes, or after "longshore retry".`,
    it.reason,
    it.forgottenRows && `${count(it.forgottenRows, 'row')} of it ${it.forgottenRows === 1 ? 'was' : 'were'} forgotten.`,
    it.duplicateOf &&
      `It has the size and checksum of ${it.duplicateOf}, which was loaded before it, so it is probably a duplicate.`,
    it.newColumns.length > 0 && `It brought the columns ${it.newColumns.join(', ')}.`,
    it.isInSource === false && it.state !== 'absent' && 'It is no longer in the source.',
  ];
  return [`${it.path} is ${it.state}.`, ...lines.flatMap((line) => (line ? `  ${line}` : []))];
}
