import { ConfigError } from '../../errors.js';
import { naming } from '../../given-options.js';
import { canonicalUrl } from '../../storage/location.js';
import { STATE_IN_LOG } from '../../storage/under-log.js';
import { didYouMean } from '../../suggest.js';
import type { SinkBackEnd } from '../back-end.js';
import { glueFault, glueOptions } from '../glue/options.js';
import { parseLakeSink } from '../lake/options.js';
import { MODE_OPTIONS } from '../merge/options.js';
import type { DeltaSinkSpec } from './options.js';
import { deltaOptions } from './options.js';
import { parseProperties } from './properties.js';
import { DeltaSink } from './sink.js';

const WIDENING = 'delta.enableTypeWidening';
const names = [...Object.keys(deltaOptions.shape), ...MODE_OPTIONS];

export const isDelta = (sink: { format: string }): sink is DeltaSinkSpec => sink.format === 'delta';

export const deltaSinks: SinkBackEnd<DeltaSinkSpec> = {
  formats: ['delta'],
  names,
  traits: { isTable: true, hasVersions: true, judgesRows: false, runsCode: false, home: STATE_IN_LOG },
  open: async (spec, table) => new DeltaSink(table, spec),

  lake: async () => (await import('./format.js')).DELTA,
  parse(request) {
    const { where, stream, target, baseDir } = request;
    const { options, spec, parsed, place } = parseLakeSink(request, names);
    const properties = parseProperties(spec.properties, place, didYouMean);
    const { mode } = parsed;
    if (mode !== 'append' && properties['delta.appendOnly']?.toLowerCase() === 'true')
      throw options.refuse('mode', `${mode} removes rows, which delta.appendOnly forbids. Leave out one of the two`);
    const { widensTypes } = stream;
    if (widensTypes) properties[WIDENING] ??= 'true';
    if (widensTypes && properties[WIDENING] !== 'true')
      throw new ConfigError(`${where('schemaEvolutionMode')}: it does not go with ${WIDENING}=false.`);
    const sink: DeltaSinkSpec = { format: 'delta', ...spec, properties, ...options.parse(deltaOptions) };
    if (sink.clusterBy && sink.partitionBy?.length)
      throw options.refuse('clusterBy', 'it does not go with partitionBy');
    const fault = target && glueFault(sink, `${naming(where('table'), () => canonicalUrl(target, baseDir))}/`);
    if (fault) throw new ConfigError(`${where(`sink.${fault[0]}`)}: ${fault[1]}.`);
    return { ...parsed, sink, glue: sink.glueTable && glueOptions.parse(options.values) };
  },
};
