import { FIRST_ID } from '../checkpoint/receipt.js';
import { isDatabaseUrl } from '../databases/address.js';
import { ConfigError } from '../errors.js';
import type { OutputSpec } from '../sinks/output.js';
import { placed } from '../sinks/output.js';
import type { StreamSpec } from '../stream/spec.js';
import { SHARED } from './database-source.js';
import { parseLookups } from './lookups.js';
import { properName } from './options.js';
import { parseKeys } from './sections.js';
import { isSinkOption } from './sink.js';
import { checkSourceOption, withSources } from './sources.js';
import type { StepsInput } from './steps.js';
import { isNone, withSteps } from './steps.js';
import { belongsToSink, STREAM_KEYS, streamSpec } from './stream.js';
import { type SinkValue, type Stream, stream } from './stream-keys.js';
import type { Surroundings } from './surroundings.js';

/** A source or a sink. `key` is where it was written. */
interface End<Value> {
  name: string;
  key: string;
  value: Value;
}

type SourceEnd = End<NonNullable<Stream['source']>>;
type SinkEnd = End<NonNullable<Stream['sink']>>;

/** One stream as a config file has it, with every value as text. `where` is given a dotted path of its keys, or ''. */
export function parseStream(name: string, raw: unknown, surroundings: Surroundings): StreamSpec {
  const { where } = surroundings;
  const it = parseKeys(stream, raw, where);
  const sources = endsOf('source', it.source, it.sources, where);
  const listed = Object.entries(it.sinks ?? {});
  const kept = it.sinks && Object.fromEntries(listed.flatMap(([key, value]) => (value ? [[key, value]] : [])));
  const sinks = endsOf('sink', it.sink, kept, where);
  const isUnited = sources.length > 1;
  for (const { key, value } of isUnited ? sources : [])
    for (const option of Object.keys(value))
      checkSourceOption(option, where(`${key}.${option}`), isDatabaseUrl(value.url));
  // A folder speaks for the stream, as it takes all of the options that the sources share.
  const main = sources.find(({ value }) => !isDatabaseUrl(value.url)) ?? sources[0];
  const warnings = new Set<string>();
  const specOf = (from: SourceEnd, into: SinkEnd, stream = it) => {
    const isNarrowed = from !== main && isDatabaseUrl(from.value.url) && !isDatabaseUrl(main.value.url);
    const pair = pairSpec(name, isNarrowed ? forDatabase(stream, tableOf(into)) : stream, from, into, surroundings);
    for (const warning of pair.warnings) warnings.add(warning);
    return pair;
  };
  const spec = specOf(main, sinks[0]);

  function outputOf(end: SinkEnd, takes: OutputSpec['takes']): OutputSpec {
    const refuse = (key: string, why: string) => new ConfigError(`${where(end.key + key)}: ${why}.`);
    const text = end.value.transform;
    if (takes === 'result' && /^(quarantine|rescued)$/i.test(end.name))
      throw refuse('', 'that name is taken. Choose another');
    if (text !== undefined && (takes !== 'result' || text.trim() === ''))
      throw refuse('.transform', takes === 'result' ? 'it is empty' : 'this sink keeps its rows as they are');
    const ends = { source: main.value.url, table: tableOf(sinks[0]) };
    const shared = Object.entries(it.options).filter(
      ([key, value]) => takes === 'result' || !belongsToSink([key, String(value)], ends),
    );
    const stream = { ...it, options: Object.fromEntries(shared), checkpointLocation: spec.checkpoint.url };
    const [own] = (end === sinks[0] ? spec : specOf(main, end, stream)).sinks;
    if (takes !== 'result' && own.mode === 'overwrite')
      throw refuse('.mode', 'it must keep its rows, so it cannot be overwritten');
    spec.batches.maxBytesPerTrigger ??= own.maxBatchBytes;
    const transform =
      text === undefined ? undefined : isNone(text) ? 'none' : { text, place: where(`${end.key}.transform`) };
    return placed(
      { ...own, name: end.name, takes, transform },
      end === sinks[0] ? FIRST_ID : `sink:${end.name}`,
      spec.checkpoint,
    );
  }

  const aside = (key: 'quarantine' | 'rescued', value: SinkEnd['value']) => outputOf({ name: key, key, value }, key);
  const steps: StepsInput = {
    transform: it.transform,
    window: it.window,
    expectations:
      it.expectations === null
        ? 'none'
        : Object.entries(it.expectations).map(([name, { condition, onViolation }]) => ({
            name,
            onViolation,
            condition: { text: condition, place: where(`expectations.${name}`) },
          })),
    quarantine: it.quarantine && aside('quarantine', it.quarantine),
    rescued: it.rescued === null ? 'drop' : it.rescued && aside('rescued', it.rescued),
  };
  const own = sources.map((end) => ({ ...(end === main ? spec : specOf(end, sinks[0])).sources[0], name: end.name }));
  const outputs = sinks.map((end) => outputOf(end, 'result'));
  const droppedSinks = listed.flatMap(([key, value]) => (value ? [] : key));
  const { expectEvery, behindAfter } = it;
  const whole = {
    ...spec,
    lookups: parseLookups(it, surroundings),
    expectEvery,
    behindAfter,
    sinks: outputs,
    droppedSinks,
    warnings: [...warnings],
  };
  return withSteps(withSources(whole, own, where), steps, where);
}

/** Beside folders, a database takes only those of the stream's options that mean something for a table. */
function forDatabase(it: Stream, table: string): Stream {
  const isKept = ([key, value]: [string, unknown]) =>
    SHARED.includes(properName(key) ?? '') || isSinkOption([key, String(value)], table);
  return { ...it, metadataColumn: undefined, options: Object.fromEntries(Object.entries(it.options).filter(isKept)) };
}

function endsOf<Value>(
  kind: 'source' | 'sink',
  one: Value | undefined,
  several: Record<string, Value> | undefined,
  where: Surroundings['where'],
): End<Value>[] {
  if (one && several) throw new ConfigError(`${where(`${kind}s`)}: set either ${kind} or ${kind}s, not both.`);
  if (one) return [{ name: kind, key: kind, value: one }];
  const ends = Object.entries(several ?? {}).map(([name, value]) => ({ name, key: `${kind}s.${name}`, value }));
  if (ends.length === 0) throw new ConfigError(`${where(kind)}: it is missing.`);
  return ends;
}

const tableOf = ({ value: { path, url, module, table = '' } }: SinkEnd) => path ?? url ?? module ?? String(table);

/** The stream as it would be with only this source and this sink. */
function pairSpec(name: string, it: Stream, from: SourceEnd, into: SinkEnd, surroundings: Surroundings): StreamSpec {
  const keys = STREAM_KEYS.flatMap((key): [string, string][] => (it[key] === undefined ? [] : [[key, it[key]]]));
  const { path: folder, url, module, transform, ...sink } = into.value;
  const implied = url === undefined ? module !== undefined && { format: 'foreachBatch' } : { format: 'jdbc' };
  const { url: source, ...sourceOptions } = from.value;
  const overridden = Object.keys(sourceOptions).flatMap((key) => properName(key) ?? []);
  const shared = Object.entries(it.options).filter(([key]) => !overridden.includes(properName(key) ?? ''));
  const options = Object.entries({ ...Object.fromEntries(shared), ...sourceOptions }).map(
    ([key, value]): [string, string] => {
      if (typeof value === 'string') return [key, value];
      if (/^predicates$/i.test(key)) return [key, JSON.stringify(value)];
      if (/^(columns|incrementalKey)$/i.test(key)) return [key, String(value)];
      throw new ConfigError(`${surroundings.where(`options.${key}`)}: must be a single value.`);
    },
  );
  const input = {
    name,
    source,
    table: tableOf(into),
    trigger: it.trigger,
    options: [...options, ...keys, ...sinkOptions({ ...implied, ...sink })],
  };
  const keyOf = (key: string) => {
    if (key === 'name') return '';
    if (key === 'source') return from.key;
    if (key === 'table') return `${into.key}.${folder !== undefined ? 'path' : url !== undefined ? 'url' : 'module'}`;
    if (key.startsWith('sink.')) return into.key + key.slice('sink'.length);
    if (key in stream.shape && !(key in it.options)) return key;
    return `${key in sourceOptions ? from.key : 'options'}.${key}`;
  };
  return streamSpec(input, { ...surroundings, where: (key) => surroundings.where(keyOf(key)) });
}

/** As on the command line: `partitionBy: [a, b]` is `sink.partitionBy=a,b`, and `options:` only groups them. */
function sinkOptions(sink: Record<string, SinkValue>): [string, string][] {
  return Object.entries(sink).flatMap(([key, value]): [string, string][] => {
    if (typeof value === 'string' || Array.isArray(value)) return [[`sink.${key}`, String(value)]];
    return Object.entries(value).map(([name, it]) => [key === 'options' ? `sink.${name}` : `sink.${key}.${name}`, it]);
  });
}
