import { z } from 'zod';
import { choice } from '../../option-values.js';
import type { SinkBackEnd } from '../back-end.js';
import { sinkOptions } from '../back-end.js';
import type { FileSinkSpec } from './options.js';
import { FILE_FORMATS, fileSinkOptions } from './options.js';

const names = Object.keys(fileSinkOptions.shape);
const modeOption = z.object({ format: choice(...FILE_FORMATS), mode: choice('append').default('append') });

export const fileSinks: SinkBackEnd<FileSinkSpec> = {
  formats: FILE_FORMATS,
  names,
  traits: { isTable: false, hasVersions: false, judgesRows: false, runsCode: false, home: '_longshore/' },
  open: async (spec, folder, checkpoint) => (await import('./sink.js')).openFileSink(spec, folder, checkpoint),

  parse(request) {
    const options = sinkOptions(request, ['mode', ...names]);
    const { format, mode } = options.parse(modeOption);
    return {
      sink: { format, ...options.parse(fileSinkOptions) },
      mode,
      lacksVariant: format === 'parquet' || format === 'text',
      given: options.recordable(),
    };
  },
};
