import { ConfigError, Refusal } from '../errors.js';
import { defaultWorkerCount, ThreadExecutor } from '../executors/threads.js';
import type { Overrides } from '../stream/overrides.js';
import type { StreamFlags } from './flags.js';

interface LoadFlags extends StreamFlags, Overrides {
  watch?: boolean;
  renamedFrom?: string;
  json?: boolean;
}

export async function load(source: string, table: string, flags: LoadFlags): Promise<number> {
  // The workers load their libraries while this thread loads its own.
  const executor = new ThreadExecutor(defaultWorkerCount(), flags.watch ? 1 : 2);
  try {
    const [{ planOf }, { runSession }] = await Promise.all([import('./flags.js'), import('./session.js')]);
    const plan = planOf(source, table, flags, { kind: flags.watch ? 'default' : 'availableNow' });
    if (flags.renamedFrom)
      plan.streams = await (await import('./renamed.js')).withRenaming(plan.streams, flags.renamedFrom);
    // With one stream there is nothing else to keep running, so what needs a person ends the command.
    const isFatal = (error: unknown) => error instanceof Refusal || error instanceof ConfigError;
    return await runSession(plan, { executor, overrides: flags, isFatal, json: flags.json });
  } finally {
    await executor.close();
  }
}
