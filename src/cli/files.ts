import { FILE_STATES, type FileStatus } from '../checkpoint/file-statuses.js';
import { locate } from '../config/locations.js';
import { properName } from '../config/options.js';
import { naming, type StreamSpec } from '../config/stream.js';
import { fileStatuses, lastSettings } from '../engine/inspect.js';
import { ConfigError } from '../errors.js';
import { openStore } from '../storage/open.js';
import { COMMAND_LINE, configuredStreams, DEFAULT_NAME, optionsOf, type StreamFlags, specOf } from './flags.js';
import { flatMapAsync, printable, printJsonArray, printTable } from './text.js';

interface FilesFlags extends StreamFlags {
  json?: boolean;
  state?: string;
}

export async function files(target: string, table: string | undefined, flags: FilesFlags): Promise<void> {
  if (flags.state !== undefined && !FILE_STATES.some((state) => state === flags.state)) {
    throw new ConfigError(`--state: must be one of ${FILE_STATES.join(', ')}.`);
  }
  const isConfig = table === undefined && /\.ya?ml$/i.test(target);
  const specs = isConfig
    ? await configuredStreams(target, flags)
    : [await recorded(table && target, table ?? target, flags)];
  const statuses = (async function* (): AsyncIterable<FileStatus & { stream: string }> {
    const warn = (message: string) => process.stderr.write(`warning: ${printable(message)}\n`);
    for (const spec of specs) {
      for await (const status of fileStatuses(spec, openStore, warn)) {
        if ((flags.state ?? status.state) === status.state) yield { stream: spec.name, ...status };
      }
    }
  })();

  if (flags.json) {
    return printJsonArray(flatMapAsync(statuses, (it) => [JSON.stringify({ ...it, modified: new Date(it.modified) })]));
  }
  const first = specs.length > 1 ? 0 : 1;
  const cells = (it: FileStatus & { stream: string }) =>
    [it.stream, it.path, it.state, it.rows, it.rescuedRows, it.batchId, it.reason].map((cell) => String(cell ?? ''));
  const header = ['stream', 'path', 'state', 'rows', 'rescued', 'batch', 'reason'];
  await printTable(
    header.slice(first),
    flatMapAsync(statuses, (it) => [cells(it).slice(first)]),
  );
}

/** What the command line leaves out is as the stream last ran. */
async function recorded(source: string | undefined, table: string, flags: FilesFlags): Promise<StreamSpec> {
  const given = optionsOf(flags);
  const location = given.findLast(([key]) => key.toLowerCase() === 'checkpointlocation')?.[1];
  const name = flags.name ?? DEFAULT_NAME;
  const checkpoint = naming('TABLE', () =>
    locate(location ?? `${table.replace(/\/+$/, '')}/_longshore/${name}`, COMMAND_LINE),
  );
  const last = await lastSettings(checkpoint, openStore);
  const root = source ?? (last && last.root + (last.pattern ?? ''));
  if (root === undefined) {
    throw new ConfigError(
      `There is no stream at ${checkpoint.url}. Give its --name or its -o checkpointLocation, or a config file.`,
    );
  }
  const replaced = given.map(([key]) => properName(key));
  const earlier = Object.entries(last?.options ?? {}).flatMap(([key, value]) =>
    replaced.includes(key) ? [] : `${key}=${value}`,
  );
  return specOf(root, table, { name, option: [...earlier, ...(flags.option ?? [])] }, { kind: 'availableNow' });
}
