import { resolve } from 'node:path';
import { ConfigError } from '../../errors.js';
import type { SinkBackEnd } from '../back-end.js';
import { sinkOptions } from '../back-end.js';
import type { BatchHandler, CallbackSinkSpec } from './options.js';
import { callbackName } from './options.js';

/** A callback's batch is held in memory. */
const BATCH_BYTES = 128 << 20;

export const callbackSinks: SinkBackEnd<CallbackSinkSpec> = {
  formats: ['foreachBatch'],
  names: [],
  traits: { isTable: false, hasVersions: false, judgesRows: false, runsCode: true, home: undefined },
  open: async (spec, staged, checkpoint) => new (await import('./sink.js')).CallbackSink(spec, staged, checkpoint),

  parse(request) {
    const { target, baseDir, where } = request;
    const given = sinkOptions(request, []).recordable();
    const handler = target ? resolve(baseDir, target) : (request.handler as BatchHandler | undefined);
    if (!handler) throw new ConfigError(`${where('table')}: name the module whose default export is the callback.`);
    const sink: CallbackSinkSpec = { format: 'foreachBatch', handler };
    return { sink, mode: 'append', url: callbackName(sink), maxBatchBytes: BATCH_BYTES, lacksVariant: true, given };
  },
};
