import { isDatabaseUrl } from '../databases/address.js';
import type { Declarations } from '../declared-options.js';
import { ConfigError } from '../errors.js';
import { naming, spelt } from '../given-options.js';
import { choice } from '../option-values.js';
import type { SinkRequest } from '../sinks/back-end.js';
import { databaseSinks } from '../sinks/database/back-end.js';
import { deltaSinks } from '../sinks/delta/back-end.js';
import { PROPERTY } from '../sinks/lake/options.js';
import type { OutputSpec } from '../sinks/output.js';
import { SINKS, sinkBackEnd } from '../sinks/registry.js';
import { locate } from './locations.js';
import { properName } from './options.js';
import { FOR_WRITING } from './other-options.js';
import type { Surroundings } from './surroundings.js';

export const SINK_FORMAT = {
  format: {
    value: choice(...SINKS.flatMap(({ formats }) => formats)),
    about: 'Says which kind of sink it is.',
    default: "`delta`, or `jdbc` for a database's URL, or `foreachBatch` for a `module`",
  },
} satisfies Declarations;

/** A sink's option is written `sink.name`, or plainly where the source has no option of that name. */
export function isSinkOption([key, value]: [string, string], target: string): boolean {
  if (FOR_WRITING.test(key)) return false;
  if (/^sink\./i.test(key) || PROPERTY.test(key)) return true;
  // Reading has a mode too, with other values.
  if (/^mode$/i.test(key)) return /^(append|overwrite|upsert|mirror)$/i.test(value);
  const kinds = SINKS.filter(({ traits }) => (traits.home === undefined) === isDatabaseUrl(target));
  return !properName(key) && kinds.some(({ names }) => spelt(names, key));
}

/** A sink with no place in a checkpoint yet. `target` is its path, URL or module. */
export function parseSink(
  target: string,
  entries: [string, string][],
  stream: SinkRequest['stream'],
  surroundings: Surroundings,
  warnings: string[],
): Omit<OutputSpec, 'id' | 'table' | 'checkpoint'> {
  const { where } = surroundings;
  const usual = isDatabaseUrl(target) ? databaseSinks : deltaSinks;
  const chosen = entries.findLast(([key]) => /^sink\.format$/i.test(key))?.[1];
  const { data: format, error } = SINK_FORMAT.format.value.safeParse(chosen ?? usual.formats[0]);
  if (error) throw new ConfigError(`${where('sink.format')}: ${error.issues[0].message}.`);
  const backEnd = sinkBackEnd(format);
  if (isDatabaseUrl(target) && backEnd !== usual)
    throw new ConfigError(`${where('sink.format')}: a database's is ${usual.formats[0]}.`);
  const parsed = backEnd.parse({ ...surroundings, format, target, entries, stream, warn: (it) => warnings.push(it) });
  if (stream.widensTypes && !parsed.widensTypes)
    throw new ConfigError(`${where('schemaEvolutionMode')}: only a Delta or Iceberg table's types can be widened.`);
  // A merge refuses the rows that have no key or no place in the order.
  const traits = parsed.merge ? { ...backEnd.traits, judgesRows: true } : backEnd.traits;
  const folder =
    traits.home && !parsed.isHomeless ? naming(where('table'), () => locate(target, surroundings)) : undefined;
  return { ...parsed, name: 'sink', takes: 'result', traits, folder, url: parsed.url ?? folder?.url ?? target };
}
