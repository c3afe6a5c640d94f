import { retryFiles, setPaused } from '../stream/actions.js';
import { count } from '../words.js';
import { Exit } from './exit.js';
import { located } from './explain.js';
import { rejectedText } from './summary.js';
import { forEachStream, type Target } from './targets.js';

export function pause(target: Target, paused: boolean): Promise<number> {
  return forEachStream(target, {
    run: async ({ ledger }) => ({ paused, changed: await setPaused(ledger, paused) }),
    describe({ changed }) {
      if (!changed) return [paused ? 'It is paused already.' : 'It is not paused.'];
      return [paused ? 'Paused. Nothing loads until "longshore resume".' : 'Resumed.'];
    },
  });
}

export async function retry(target: Target, paths: string[] | undefined): Promise<number> {
  const unmatched = new Set(paths);
  const status = await forEachStream(target, {
    async run(inspection) {
      const result = await retryFiles(
        inspection.ledger,
        paths?.map((it) => located(it, inspection)),
      );
      for (const path of unmatched) if (!result.notFailed.includes(located(path, inspection))) unmatched.delete(path);
      return result;
    },
    describe: ({ retried, notFailed, appliedRows, rejectedRows = 0, paused }) => [
      retried > 0 ? `${count(retried, 'file')} due again, for the stream's next batch.` : 'No file is due again.',
      ...(appliedRows ? [`Applied ${count(appliedRows, 'rejected row')}.`] : []),
      ...(rejectedRows === 0 ? [] : [`Still rejected: ${rejectedText(rejectedRows)}.`]),
      ...(rejectedRows && paused ? ['No row is applied while the stream is paused. Resume it first.'] : []),
      ...notFailed.map(
        (path) => `${path} is not a failed file${appliedRows === undefined ? '' : ', and has no rejected rows'}.`,
      ),
    ],
    exitStatus: ({ rejectedRows }) => (rejectedRows ? Exit.filesFailed : Exit.done),
  });
  return unmatched.size > 0 ? Exit.failure : status;
}
