import { z } from 'zod';
import { ConfigError } from '../../errors.js';
import type { GivenOptions } from '../../given-options.js';
import { naming } from '../../given-options.js';
import { parsedBy } from '../../option-values.js';
import { canonicalUrl } from '../../storage/location.js';
import type { SinkBackEnd, SinkRequest } from '../back-end.js';
import { lakeOptions, parseLakeSink } from '../lake/options.js';
import { MODE_OPTIONS } from '../merge/options.js';
import type { CatalogEntry, CatalogOptions, IcebergSinkSpec } from './options.js';
import { CATALOG_OPTIONS, parseCatalog, SECRET_OPTIONS, TABLE_NAME } from './options.js';
import { parsePartitionKeys } from './partition-keys.js';
import { HOME } from './paths.js';
import './finder.js';

const names = [...Object.keys(lakeOptions.shape), ...MODE_OPTIONS, ...Object.keys(TABLE_NAME), ...CATALOG_OPTIONS];
const partitioning = z.object({ partitionBy: parsedBy(parsePartitionKeys, 'a list of columns').optional() });

const REFUSED: [RegExp, string][] = [
  [/^delta\./i, 'it is a property of Delta tables'],
  [/^longshore\./, 'Longshore keeps its own state under that name'],
  [/^format-version$/, 'Longshore writes version 2, so leave it out'],
  [/^write\.format\.default$/, 'Longshore writes Parquet, so leave it out'],
];

export const icebergSinks: SinkBackEnd<IcebergSinkSpec> = {
  formats: ['iceberg'],
  names,
  traits: { isTable: true, hasVersions: true, judgesRows: false, runsCode: false, home: HOME },
  open: async (spec, table, checkpoint) => new (await import('./sink.js')).IcebergSink(table, spec, checkpoint.url),
  lake: async () => (await import('./format.js')).ICEBERG,
  parse(request) {
    const { options, spec, parsed, place } = parseLakeSink(request, names, SECRET_OPTIONS);
    for (const [name, value] of Object.entries(spec.properties)) {
      const [, why] = REFUSED.find(([pattern]) => pattern.test(name)) ?? [];
      if (why && !/^format-version=2$|^write\.format\.default=parquet$/i.test(`${name}=${value}`))
        throw new ConfigError(`${place(name)}: ${why}.`);
    }
    // It is no property that a table keeps.
    delete spec.properties['format-version'];
    const { partitionBy: partitionKeys } = options.parse(partitioning);
    const sink: IcebergSinkSpec = { ...spec, format: 'iceberg', partitionKeys, widensTypes: parsed.widensTypes };
    const catalog = parseCatalog(options);
    if (!catalog && 'table' in options.values)
      throw options.refuse('table', 'it needs a catalog. Without one, give only path');
    return { ...parsed, sink, lacksVariant: true, ...(catalog && listedIn(catalog, options, request)) };
  },
};

/** The sink's target is the table's folder, or else its name. */
function listedIn(catalog: CatalogOptions, options: GivenOptions, { target, baseDir, storage, where }: SinkRequest) {
  const { table = target } = options.values;
  const isGlue = catalog.type === 'glue';
  const steps = (isGlue ? table.toLowerCase() : table).split('.');
  if (steps.length < 2 || (isGlue && steps.length > 2) || steps.some((it) => !/^[^/\\\p{Cc}]+$/u.test(it)))
    throw options.refuse('table', 'name the table in its catalog, such as sales.orders');
  const path = target === table ? undefined : naming(where('table'), () => canonicalUrl(target, baseDir));
  const [namespace, name] = [steps.slice(0, -1), steps[steps.length - 1]];
  const entry: CatalogEntry = { kind: 'iceberg', catalog, namespace, name, path, storage: [...storage] };
  const host = isGlue
    ? ['glue', catalog.region, catalog.id]
    : [catalog.uri?.replace(/^\w+:\/\//, ''), catalog.warehouse];
  const url = `iceberg://${[...host.filter(Boolean), steps.join('.')].join('/')}/`;
  return {
    url,
    listed: { url, settings: {}, entry },
    // Such a catalog may refuse other files in a table's folder, or delete them.
    isHomeless: !isGlue || path === undefined,
    glue: isGlue
      ? { glueTable: { database: namespace[0], table: name }, glueRegion: catalog.region, glueCatalogId: catalog.id }
      : undefined,
  };
}
