import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Receipt, SourceRecord } from '../checkpoint/receipt.js';
import { ReceiptLog } from '../checkpoint/receipt-log.js';
import { locate } from '../config/locations.js';
import { properName } from '../config/options.js';
import { isTemplate } from '../config/template.js';
import { isDatabaseUrl } from '../databases/address.js';
import { ConfigError, messageOf } from '../errors.js';
import { naming } from '../given-options.js';
import type { Location } from '../storage/location.js';
import { openStore } from '../storage/open.js';
import { type Inspection, inspect } from '../stream/inspect.js';
import type { StreamSpec } from '../stream/spec.js';
import { defaultCheckpoints, foldersOf } from '../stream/spec.js';
import { Exit, exitStatusOf } from './exit.js';
import {
  COMMAND_LINE,
  configuredStreams,
  DEFAULT_NAME,
  optionsOf,
  planOf,
  type StreamFlags,
  specOf,
  streamsIn,
} from './flags.js';
import { print, printable, warn } from './text.js';

/** The arguments TABLE, CONFIG.yaml or SOURCE TABLE, and the flags that go with them. */
export interface Target extends StreamFlags {
  first: string;
  second?: string;
  json?: boolean;
}

/** A folder is a config if one of its YAML files has streams. */
export function isConfig(path: string): boolean {
  if (/\.ya?ml$/i.test(path)) return true;
  const hasStreams = (name: string) =>
    /^[^.].*\.ya?ml$/i.test(name) && /(^|[{,]\s*)"?streams"?\s*:/m.test(readFileSync(join(path, name), 'utf8'));
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() === true && readdirSync(path).some(hasStreams);
}

/** `onLeftOut` is told of a template's files that get no stream. */
export async function streamsOf({ first, second, ...flags }: Target, onLeftOut = warn): Promise<StreamSpec[]> {
  if (second === undefined && isConfig(first)) return configuredStreams(first, flags, onLeftOut);
  if (second !== undefined && isTemplate(first, [['path', second], ...optionsOf(flags)])) {
    // --name is the template's, or one of its streams'.
    const name = flags.name?.split('.')[0];
    return streamsIn(planOf(first, second, { ...flags, name }, { kind: 'availableNow' }), flags.name, onLeftOut);
  }
  return [await recorded(second && first, second ?? first, flags)];
}

export interface StreamCommand<Result> {
  run(inspection: Inspection): Promise<Result>;
  describe(result: Result): string[];
  exitStatus?(result: Result): number;
  onLeftOut?(message: string): void;
  /** Is given the work on a stream, and may give up on it. */
  limit?(spec: StreamSpec, work: Promise<Result>): Promise<Result>;
  /** What its JSON says of a stream that it failed on, besides the error. */
  unopened?: Partial<Result>;
}

/** Runs a command on each stream, though one fails, prints the results, and returns the gravest exit status. */
export async function forEachStream<Result extends object>(
  target: Target,
  command: StreamCommand<Result>,
): Promise<number> {
  const specs = await streamsOf(target, command.onLeftOut);
  const results: object[] = [];
  const statuses: number[] = [];
  for (const spec of specs) {
    const label = specs.length > 1 ? `${spec.name}: ` : '';
    try {
      const work = inspect(spec, openStore, (it) => {
        warnOfUnseenSinks(it, label);
        return command.run(it);
      });
      const result = await (command.limit?.(spec, work) ?? work);
      results.push({ stream: spec.name, ...result });
      statuses.push(command.exitStatus?.(result) ?? Exit.done);
      if (!target.json) await print(`${label}${command.describe(result).map(printable).join('\n')}\n`);
    } catch (error) {
      results.push({ stream: spec.name, ...command.unopened, error: messageOf(error) });
      statuses.push(exitStatusOf(error));
      process.stderr.write(`error: ${label}${printable(messageOf(error))}\n`);
    }
  }
  if (target.json) await print(`${JSON.stringify(results)}\n`);
  return statuses.filter((status) => status !== Exit.done).sort()[0] ?? Exit.done;
}

function warnOfUnseenSinks(inspection: Inspection, label: string): void {
  if (!inspection.hasBegun) return;
  const { outputs, head, settledUpTo } = inspection.ledger;
  if (settledUpTo === head.batchId || outputs.unknown(head).length === 0) return;
  warn(
    `${label}Batch ${head.batchId} also went to sinks that were not given, so its files show as pending. Give the stream's whole config.`,
  );
}

/** What the command line leaves out is as the stream last ran. */
async function recorded(source: string | undefined, table: string, flags: StreamFlags): Promise<StreamSpec> {
  const given = optionsOf(flags);
  const location = given.findLast(([key]) => key.toLowerCase() === 'checkpointlocation')?.[1];
  if (location === undefined && isDatabaseUrl(table)) {
    throw new ConfigError("-o checkpointLocation: a database sink's stream is found by it. Give it, or a config file.");
  }
  const folder = naming('TABLE', () => locate(location ?? table, COMMAND_LINE));
  const placesOf = (name: string) => (location === undefined ? defaultCheckpoints(folder, name) : [folder]);
  const asked = flags.name ?? DEFAULT_NAME;
  // `load` with {table} names each stream for its table.
  const names = (flags.name ?? source) ? [asked] : [asked, `${asked}.${basename(folder.url)}`];
  let { name = asked, last } = await firstBegun(names, placesOf);
  if (!last && (flags.name ?? source ?? location) === undefined) {
    const found = await streamNamesIn(folder);
    if (found.length > 1)
      throw new ConfigError(`--name: choose one of the streams of ${folder.url}: ${found.join(', ')}.`);
    ({ name = asked, last } = await firstBegun(found, placesOf));
  }
  const records = Object.entries(last?.sources ?? {}).filter(([, it]) => !it.isRemoved);
  const replaced = given.map(([key]) => properName(key));
  const specFor = (root: string, options: SourceRecord['options'] = {}) => {
    const earlier = Object.entries(options).flatMap(([key, value]) =>
      replaced.includes(key) ? [] : `${key}=${value}`,
    );
    return specOf(root, table, { name, option: [...earlier, ...(flags.option ?? [])] }, { kind: 'availableNow' });
  };
  if (source !== undefined) return specFor(source, records[0]?.[1].options);
  const specs = records.map(([, { root, pattern = '', options }]) => specFor(root + pattern, options));
  if (specs.length === 0)
    throw new ConfigError(
      `There is no stream at ${placesOf(asked)[0].url}. Give its --name or its -o checkpointLocation, or a config file.`,
    );
  const sources = records.map(([id, record], at) => ({ ...specs[at].sources[0], id, name: record.name ?? id }));
  return { ...(specs.find((it) => foldersOf(it).length > 0) ?? specs[0]), sources };
}

/** Of the streams whose checkpoints are in their usual place in this table. */
async function streamNamesIn(folder: Location): Promise<string[]> {
  const names = new Set<string>();
  for (const home of defaultCheckpoints(folder, '')) {
    const store = await openStore({ ...home, url: home.url.slice(0, -1) });
    for await (const page of store.list(''))
      for (const { key } of page) for (const name of /^\w[^/]*(?=\/receipts\/)/.exec(key) ?? []) names.add(name);
  }
  return [...names].sort();
}

async function firstBegun(
  names: string[],
  placesOf: (name: string) => Location[],
): Promise<{ name?: string; last?: Receipt }> {
  for (const name of names)
    for (const place of placesOf(name)) {
      const last = await new ReceiptLog(await openStore(place)).last();
      if (last) return { name, last };
    }
  return {};
}
