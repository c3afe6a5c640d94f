import { locate } from '../config/locations.js';
import { ConfigError, messageOf } from '../errors.js';
import { naming } from '../given-options.js';
import { interval } from '../option-values.js';
import type { LakeFormat } from '../sinks/lake/format.js';
import { totalsOf } from '../sinks/lake/vacuum.js';
import { isLake, lakeFormat, lakeFormatAt } from '../sinks/registry.js';
import type { Location } from '../storage/location.js';
import { openStore } from '../storage/open.js';
import type { ObjectStore } from '../storage/store.js';
import { count } from '../words.js';
import { Exit, exitStatusOf } from './exit.js';
import { COMMAND_LINE, configuredStreams, type StreamFlags } from './flags.js';
import type { NamedTable } from './lake-tables.js';
import { tableAt } from './lake-tables.js';
import { isConfig } from './targets.js';
import { megabytes, print, printable } from './text.js';

interface Flags extends StreamFlags {
  json?: boolean;
}

interface VacuumFlags extends Flags {
  dryRun?: boolean;
  retention?: string;
  force?: boolean;
  checkpoint?: string[];
}

interface Table extends NamedTable {
  /** Of the streams that are known to write to it. */
  checkpoints: Location[];
}

export function optimize(target: string, flags: Flags): Promise<number> {
  return forEachTable('optimize', target, flags, async ({ wishes }, store, format) => {
    const result = await format.optimize(store, wishes);
    const { filesRemoved, filesAdded, bytesAdded, unusable } = result;
    const lines = [
      filesRemoved > 0
        ? `Compacted ${count(filesRemoved, 'file')} into ${filesAdded} (${megabytes(bytesAdded)} MB).`
        : 'There is nothing to compact.',
      ...unusable.map(({ path, reason }) => `${path} is left as it is. ${reason}.`),
    ];
    return { result, lines, status: unusable.length > 0 ? Exit.filesFailed : Exit.done };
  });
}

export function vacuum(target: string, flags: VacuumFlags): Promise<number> {
  const { data: asked, error } = interval.optional().safeParse(flags.retention);
  if (error) throw new ConfigError(`--retention: ${error.issues[0].message}.`);
  const given = (flags.checkpoint ?? []).map((it) => naming('--checkpoint', () => locate(it, COMMAND_LINE)));
  const dryRun = flags.dryRun === true;

  return forEachTable('vacuum', target, flags, async ({ table, checkpoints }, store, format) => {
    const least = (await format.retention(store)) ?? 0;
    const retention = asked ?? least;
    if (retention < least && !flags.force && !dryRun) {
      throw new ConfigError(
        `--retention: the table keeps removed files for ${count(least / 3_600_000, 'hour')}, for running queries and time travel. ` +
          'Add --force if nothing needs them.',
      );
    }
    const request = { table, checkpoints: [...checkpoints, ...given], retention, dryRun };
    const found = await format.vacuum(store, request, openStore);
    const { files, bytes } = totalsOf(found);
    const lines = [
      ...(dryRun ? found.files.map(({ path, kind }) => `${kind.padEnd(7)}  ${path}`) : []),
      `${dryRun ? 'Would delete' : 'Deleted'} ${count(files, 'file')} (${megabytes(bytes)} MB).`,
    ];
    if (found.keptForStreams > 0) {
      lines.push(
        `Kept ${count(found.keptForStreams, 'file')} that a stream may still commit. To tell, give its config file or its --checkpoint.`,
      );
    }
    return { result: { dryRun, bytes, ...found }, lines, status: Exit.done };
  });
}

/** Runs a command on each table, though one fails, prints the results, and returns the gravest exit status. */
async function forEachTable(
  command: string,
  target: string,
  flags: Flags,
  run: (
    table: Table,
    store: ObjectStore,
    format: LakeFormat,
  ) => Promise<{ result: object; lines: string[]; status: number }>,
): Promise<number> {
  const tables = await tablesOf(command, target, flags);
  const results: object[] = [];
  const statuses: number[] = [];
  for (const table of tables) {
    const { url } = table.table;
    try {
      const store = await openStore(table.table);
      const { result, lines, status } = await run(
        table,
        store,
        await (table.format ? lakeFormat(table.format) : lakeFormatAt(store)),
      );
      results.push({ table: url, ...result });
      statuses.push(status);
      if (!flags.json) await print(`${[...(tables.length > 1 ? [url] : []), ...lines].map(printable).join('\n')}\n`);
    } catch (error) {
      results.push({ table: url, error: messageOf(error) });
      statuses.push(exitStatusOf(error));
      process.stderr.write(`error: ${printable(messageOf(error))}\n`);
    }
  }
  if (flags.json) await print(`${JSON.stringify(results)}\n`);
  return statuses.filter((status) => status !== Exit.done).sort()[0] ?? Exit.done;
}

async function tablesOf(command: string, target: string, flags: Flags): Promise<Table[]> {
  if (!isConfig(target)) {
    if (flags.name !== undefined) throw new ConfigError('--name: it picks a stream of a config file.');
    return [{ ...tableAt(target, flags, command), checkpoints: [] }];
  }
  const [all, chosen] = await Promise.all([configuredStreams(target, {}), configuredStreams(target, flags)]);
  const tables = new Map<string, Table>();
  for (const { table, sink, takes } of chosen.flatMap(({ sinks }) => sinks)) {
    if (!isLake(sink)) continue;
    // These exist only once a row has needed them.
    if (takes !== 'result' && (await (await lakeFormat(sink.format)).retention(await openStore(table))) === undefined)
      continue;
    const writers = all.filter((spec) => spec.sinks.some((it) => it.table.url === table.url));
    const checkpoints = writers.map(({ checkpoint }) => checkpoint);
    tables.set(table.url, { table, format: sink.format, wishes: sink, checkpoints });
  }
  if (tables.size === 0) throw new ConfigError(`${target} has no such stream with a Delta or Iceberg table.`);
  return [...tables.values()];
}
