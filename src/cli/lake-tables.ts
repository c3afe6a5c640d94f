import { locate } from '../config/locations.js';
import { parseSink } from '../config/sink.js';
import type { Surroundings } from '../config/surroundings.js';
import { ConfigError } from '../errors.js';
import { naming, spelt } from '../given-options.js';
import { layoutOptions } from '../loading/parts/options.js';
import type { Wishes } from '../sinks/lake/options.js';
import { isLake } from '../sinks/registry.js';
import type { Location } from '../storage/location.js';
import type { StreamSpec } from '../stream/spec.js';
import type { StreamFlags } from './flags.js';
import { COMMAND_LINE, optionsOf } from './flags.js';

/** A lake table that a command works on. */
export interface NamedTable {
  table: Location;
  /** Undefined if only the table itself can say. */
  format?: string;
  wishes: Wishes;
}

const WISHES = layoutOptions.pick({ compression: true, targetFileSize: true });
const NO_STREAM = { root: '', rescuedColumn: '', widensTypes: false };

/** The table in a folder, or the one that the options find in a catalog. */
export function tableAt(
  target: string,
  flags: StreamFlags,
  command: string,
  places: Surroundings = COMMAND_LINE,
): NamedTable {
  const entries = optionsOf(flags).map(([key, value]): [string, string] => [key.replace(/^sink\./i, ''), value]);
  const ofPlace = entries.filter(([key]) => /^(format$|table$|catalog\.)/i.test(key));
  const allowed = command === 'optimize' ? Object.keys(WISHES.shape) : [];
  const given = entries.flatMap((entry) => {
    const name = spelt(allowed, entry[0]);
    if (name || ofPlace.includes(entry)) return name ? [[name, entry[1]]] : [];
    throw new ConfigError(
      `-o ${entry[0]}: ${command} takes only ${allowed
        .toReversed()
        .map((it) => `${it} and `)
        .join('')}the options of a catalog.`,
    );
  });
  const { data: wishes, error } = WISHES.safeParse(Object.fromEntries(given));
  if (error) throw new ConfigError(`-o ${String(error.issues[0].path[0])}: ${error.issues[0].message}.`);
  if (ofPlace.length === 0) return { table: naming('TABLE', () => locate(target, places)), wishes };

  const options = [['format', 'iceberg'], ...ofPlace].map(([key, value]): [string, string] => [`sink.${key}`, value]);
  const { listed, folder, sink } = parseSink(target, options, NO_STREAM, places, []);
  const table = listed ?? folder;
  if (!table || !isLake(sink)) throw new ConfigError(`-o format: ${command} is for Delta and Iceberg tables.`);
  return { table, format: sink.format, wishes };
}

/** The table of one of the streams, by its name in its catalog or by its folder. */
export function listedTable(streams: StreamSpec[], target: string, folder: string): Location | undefined {
  const sinks = streams.flatMap((it) => it.sinks).filter(({ listed }) => listed);
  return sinks.find((it) => it.given['sink.table'] === target || it.folder?.url === folder)?.table;
}
