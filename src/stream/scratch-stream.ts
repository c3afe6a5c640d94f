import { FIRST_ID } from '../checkpoint/receipt.js';
import { deltaSinks } from '../sinks/delta/back-end.js';
import { PLAIN_DELTA } from '../sinks/delta/options.js';
import { placed } from '../sinks/output.js';
import { NO_STEPS } from '../steps/spec.js';
import { below, type Location } from '../storage/location.js';
import type { StreamSpec } from './spec.js';

/** The stream as it would load its sources once, with no steps, into a plain Delta table in `scratch`, and keep all its state there. */
export function intoScratch(spec: StreamSpec, scratch: Location): StreamSpec {
  const checkpoint = below(scratch, '_longshore');
  const sink = {
    sink: PLAIN_DELTA,
    mode: 'append',
    traits: deltaSinks.traits,
    given: {},
    name: 'sink',
    takes: 'result',
  } as const;
  return {
    ...spec,
    checkpoint,
    isCheckpointDefault: false,
    renamedFrom: undefined,
    cacheDir: `${checkpoint.url}cache`,
    steps: NO_STEPS,
    sinks: [placed({ ...sink, folder: scratch, url: scratch.url }, FIRST_ID, checkpoint)],
    trigger: { kind: 'once' },
  };
}
