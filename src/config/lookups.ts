import { isDatabaseUrl } from '../databases/address.js';
import { ConfigError } from '../errors.js';
import { naming } from '../given-options.js';
import type { LookupSpec } from '../stream/spec.js';
import { locate } from './locations.js';
import { properName } from './options.js';
import { parseSink } from './sink.js';
import { streamSpec } from './stream.js';
import type { Stream } from './stream-keys.js';
import type { Surroundings } from './surroundings.js';

/** The views that the steps make for themselves. */
const TAKEN = /^(batch|result|ordered|judged)$/i;
/** So that a key has one type on both sides of a join. */
const INHERITED = ['inferColumnTypes', 'inferTimestamp', 'timeZone'];
/** A database cannot say whether a query's rows have changed. */
const DATABASE_REFRESH = 300_000;
const NO_STREAM = { root: '', rescuedColumn: '', widensTypes: false };

export function parseLookups({ lookups = {}, options }: Stream, surroundings: Surroundings): LookupSpec[] {
  const names = Object.keys(lookups).map((it) => it.toLowerCase());
  return Object.entries(lookups).map(([name, { url, refresh, catalog, ...own }], at): LookupSpec => {
    const where = (key: string) =>
      surroundings.where(
        `lookups.${name}${/^(source|table|name|)$/.test(key) ? '' : `.${key.replace(/^sink\./, '')}`}`,
      );
    const [place, inner] = [where(''), { ...surroundings, where }];
    if (TAKEN.test(name) || names.indexOf(name.toLowerCase()) < at)
      throw new ConfigError(`${place}: that name is taken. Choose another.`);
    if (catalog) {
      const entries = Object.entries(catalog).map(([key, value]): [string, string] => [`sink.catalog.${key}`, value]);
      const [stray] = Object.keys(own);
      if (stray)
        throw new ConfigError(`${where(stray)}: a table in a catalog takes only its name in url, and refresh.`);
      return {
        name,
        place,
        refresh: refresh ?? 0,
        table: parseSink(url, [['sink.format', 'iceberg'], ...entries], NO_STREAM, inner, []).listed,
      };
    }
    const isQuery = isDatabaseUrl(url);
    const given = Object.keys(own).map(properName);
    const isInherited = (key: string) =>
      !isQuery && INHERITED.includes(properName(key) ?? '') && !given.includes(properName(key));
    const entries = [...Object.entries(options).filter(([key]) => isInherited(key)), ...Object.entries(own)];
    const unfit = entries.find(([key]) =>
      /^(cleanSource|useNotifications|badRecordsPath|checkpointLocation|includeExistingFiles)/.test(
        properName(key) ?? key,
      ),
    );
    if (unfit) throw new ConfigError(`${where(unfit[0])}: a lookup is only read, and always whole.`);
    // The sink is a stand-in: each reading gets a table of its own.
    const input = { name: 'lookup', source: url, table: '/lookup', trigger: { kind: 'once' } as const };
    const stream = streamSpec({ ...input, options: entries.map(([key, value]) => [key, String(value)]) }, inner);
    if (Object.keys(stream.sinks[0].given).length > 0)
      throw new ConfigError(`${place}: a lookup takes no options of a sink.`);
    const mayBeTable = !isQuery && stream.sources[0].pattern === undefined;
    const table = mayBeTable ? naming(place, () => locate(url, inner)) : undefined;
    return { name, place, refresh: refresh ?? (isQuery ? DATABASE_REFRESH : 0), table, stream };
  });
}
