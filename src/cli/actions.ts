import { retryFiles, setPaused } from '../engine/actions.js';
import { Exit } from './exit.js';
import { forEachStream, type Target } from './targets.js';
import { count } from './text.js';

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
    async run({ ledger }) {
      const result = await retryFiles(ledger, paths);
      for (const path of unmatched) if (!result.notFailed.includes(path)) unmatched.delete(path);
      return result;
    },
    describe: ({ retried, notFailed }) => [
      retried > 0 ? `${count(retried, 'file')} due again, for the stream's next batch.` : 'No file is due again.',
      ...notFailed.map((path) => `${path} is not a failed file.`),
    ],
  });
  return unmatched.size > 0 ? Exit.failure : status;
}
