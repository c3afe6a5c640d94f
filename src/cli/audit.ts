import { ConfigError } from '../errors.js';
import { type Audit, audit as auditStream } from '../operations/audit.js';
import { interval } from '../option-values.js';
import { count } from '../words.js';
import { Exit } from './exit.js';
import { forEachStream, type Target } from './targets.js';

const FINDINGS_SHOWN = 100;

export function audit(target: Target, { grace, accept }: { grace?: string; accept?: boolean }): Promise<number> {
  const { data = 0, error } = interval.optional().safeParse(grace);
  if (error) throw new ConfigError(`--grace: ${error.issues[0].message}.`);
  return forEachStream(target, {
    run: (inspection) => auditStream(inspection, data, accept),
    describe,
    exitStatus: (it) =>
      it.findings.length > 0
        ? Exit.failure
        : it.failedFiles + (it.rejectedRows ?? 0) > 0
          ? Exit.filesFailed
          : Exit.done,
  });
}

function describe({ findings, ...it }: Audit): string[] {
  const checked = `${count(it.loadedFiles, 'loaded file')}, ${count(it.rows, 'row')} and ${count(it.parts, 'part')}`;
  const notes: [number, string, string][] = [
    [findings.length - FINDINGS_SHOWN, 'more finding', 'shown with --json'],
    [it.failedFiles, 'file', 'failed, and not in the table'],
    [it.rejectedRows ?? 0, 'row', 'rejected by the table, and in _longshore_rejected'],
    [it.droppedRows ?? 0, 'row', 'let go, by deletion from _longshore_rejected'],
    [it.forgottenRows, 'row', 'forgotten'],
    [it.accepted.length, 'removal', 'accepted as meant'],
    [it.missingFiles, 'file', 'deleted before it could be read'],
    [it.recentFiles, 'file', 'pending, within --grace'],
    [it.sourceRows ?? 0, 'row', 'in the source now'],
    [it.compactedParts, 'part', 'compacted'],
    [it.uncheckedParts, 'part', 'not checked, as its sink cannot say what became of its rows'],
    [it.untraceableParts, 'part', "not checked, as the table's log no longer says what replaced it"],
  ];
  return [
    `Checked ${checked}: ${findings.length > 0 ? count(findings.length, 'finding') : 'no findings'}.`,
    ...findings.slice(0, FINDINGS_SHOWN).map(({ kind, path, detail }) => `  ${kind}  ${path}  ${detail}`),
    ...(it.rejectedRows === null ? ['  Rejected rows: unknown, as _longshore_rejected could not be read.'] : []),
    ...it.duplicates
      .slice(0, FINDINGS_SHOWN)
      .map(({ path, of }) => `  ${path} has the size and checksum of ${of}, and both are loaded.`),
    ...(it.duplicates.length > 0
      ? ['  To take a file back, use "longshore forget --path". To skip such files, set duplicateFiles=skip.']
      : []),
    ...notes.flatMap(([number, noun, note]) => (number > 0 ? `  ${count(number, noun)}: ${note}.` : [])),
  ];
}
