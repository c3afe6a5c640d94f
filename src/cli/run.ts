import { readConfig } from '../config/file.js';
import type { StreamSpec } from '../config/stream.js';
import type { Overrides } from '../engine/open-stream.js';
import { runsForever } from '../engine/stream.js';
import { defaultWorkerCount, ThreadExecutor } from '../tasks/threads.js';
import { runSession } from './session.js';

interface RunFlags extends Overrides {
  once?: boolean;
  json?: boolean;
}

export async function run(path: string, flags: RunFlags): Promise<number> {
  const config = readConfig(path);
  const specs = config.streams.map(
    (spec): StreamSpec => (flags.once && runsForever(spec) ? { ...spec, trigger: { kind: 'availableNow' } } : spec),
  );
  const isDaemon = specs.some(runsForever);
  const executor = new ThreadExecutor(config.workers ?? defaultWorkerCount(), isDaemon ? 1 : 2, isDaemon);
  try {
    const http = isDaemon ? config.http : undefined;
    return await runSession(specs, { executor, overrides: flags, isFatal: () => false, json: flags.json, http });
  } finally {
    await executor.close();
  }
}
