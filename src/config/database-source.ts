import { ADDRESS_OPTIONS, parseAddress, parseTableName, SECRET_OPTIONS } from '../databases/address.js';
import { ConfigError } from '../errors.js';
import { GivenOptions, naming, spelt } from '../given-options.js';
import { type DatabaseSourceSpec, databaseSourceOptions, PUSH_DOWNS } from '../sources/database/options.js';
import { lineageOptions } from '../sources/options.js';
import { properName } from './options.js';
import { FOR_WRITING } from './other-options.js';
import type { Surroundings } from './surroundings.js';

const NAMES = [...Object.keys(databaseSourceOptions.shape), ...PUSH_DOWNS, ...ADDRESS_OPTIONS, 'format'];
/** Of the options for files, those that mean something for a table too. */
export const SHARED = [
  ...Object.keys(lineageOptions.shape),
  'schemaHints',
  'schemaEvolutionMode',
  'rescuedDataColumn',
  'readerCaseSensitive',
  'maxSchemaColumns',
];

export const isDatabaseSourceOption = (key: string) => spelt(NAMES, key) !== undefined;

/** `url` identifies the source. `others` are the options that are left for `parseOptions`. */
export function parseDatabaseSource(
  text: string,
  entries: [string, string][],
  { where, baseDir }: Surroundings,
  warnings: string[],
): { database: DatabaseSourceSpec; url: string; given: Record<string, string>; others: [string, string][] } {
  const others = entries.filter(([key]) => FOR_WRITING.test(key) || SHARED.includes(properName(key) ?? ''));
  const own = entries.filter((entry) => !others.includes(entry));
  const options = new GivenOptions(own, [...NAMES, ...SHARED], where, 'a database source');
  const warn = (message: string) => warnings.push(message);
  const address = naming(where('source'), () => parseAddress(text, options.among(ADDRESS_OPTIONS), baseDir, warn));
  const parsed = options.parse(databaseSourceOptions);
  const { dbtable, queryTimeout, sessionInitStatement } = parsed;
  const has = (name: string) => name in options.values;

  if ((options.values.format ?? 'jdbc').toLowerCase() !== 'jdbc')
    throw options.refuse('format', 'a database source is jdbc');
  if (has('dbtable') && has('query')) throw options.refuse('query', 'set either dbtable or query, not both');
  if (!has('dbtable') && !has('query'))
    throw new ConfigError(`${where('dbtable')}: set dbtable or query, to say what to read.`);
  const ways = ['partitionColumn', 'predicates', 'hashfield', 'hashexpression'].filter(has);
  if (ways.length > 1) throw options.refuse(ways[1], `it does not go with ${ways[0]}. Choose one way to partition`);
  const needs = {
    lowerBound: ['partitionColumn'],
    upperBound: ['partitionColumn'],
    hashpartitions: ['hashfield', 'hashexpression'],
    incrementalLag: ['incrementalColumn'],
    incrementalKey: ['incrementalColumn'],
  };
  for (const [name, any] of Object.entries(needs)) {
    if (has(name) && !any.some(has)) throw options.refuse(name, `it needs ${any.join(' or ')}`);
  }
  const partial = ['limit', 'sample'].find(has);
  if (partial && has('incrementalColumn')) {
    throw options.refuse(partial, 'it does not go with incrementalColumn, as the rows left out would never be read');
  }
  if (has('numPartitions') && ways.length === 0) {
    warn(`${where('numPartitions')} has no effect without partitionColumn, predicates, hashfield or hashexpression.`);
  }
  for (const [name, value] of options.among(PUSH_DOWNS)) {
    if (!/^(true|false)$/i.test(value)) throw options.refuse(name, 'must be true or false');
    if (/false/i.test(value))
      warn(`${where(name)} has no effect. Whatever is asked of the source runs in the database.`);
  }
  const name = parseTableName(dbtable ?? '', address.dialect)?.join('.') ?? 'query';
  return {
    database: { ...parsed, address: { ...address, queryTimeout, sessionInitStatement } },
    url: `${address.url}#${name}`,
    given: options.recordable(SECRET_OPTIONS),
    others,
  };
}
