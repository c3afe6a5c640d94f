import type { z } from 'zod';
import type { NotationOptions } from '../../columns/notation.js';
import { type Declarations, type Described, shapeOf } from '../../declared-options.js';
import { layoutOptions, TARGET_FILE_SIZE } from '../../loading/parts/options.js';
import { flag, integer, interval } from '../../option-values.js';
import type { SinkRequest } from '../back-end.js';
import { sinkOptions } from '../back-end.js';
import type { MergeSpec } from '../merge/options.js';
import { parseMode } from '../merge/options.js';

export const UPKEEP = {
  upkeep: {
    value: flag.optional(),
    about:
      'Keeps the table up while the stream runs. For Delta that means checkpoints, log clean-up and compaction, ' +
      'and Iceberg has [its own jobs](iceberg.md#upkeep).',
    default: 'on for tables that Longshore created',
    see: 'upkeep.md#automatic-upkeep',
  },
  autoCompact: {
    value: flag.optional(),
    about: 'Turns compaction alone on or off, as a part of `upkeep`.',
    default: '`true`, unless the table has `delta.autoOptimize.autoCompact=false`',
    see: 'upkeep.md#compaction',
  },
  compactMinFiles: {
    value: integer(2).default(50),
    about: 'Sets how many small files make a partition due for compaction.',
  },
  vacuumInterval: {
    value: interval.optional(),
    about:
      'Runs a vacuum when the stream starts, and then this often. The vacuum holds a worker while it runs. Unless ' +
      'this is set, only `longshore vacuum` deletes data files.',
    default: 'never',
    see: 'upkeep.md#vacuum',
  },
} satisfies Declarations;

export const lakeOptions = layoutOptions.extend(shapeOf(UPKEEP));

/** What the sinks of all lake formats are told. */
export interface LakeSinkSpec extends z.infer<typeof lakeOptions> {
  format: string;
  properties: Record<string, string>;
  overwrites?: boolean;
  /** The user has said that it appends, and not merely left the mode out. */
  appends?: boolean;
  merge?: MergeSpec & { notations: NotationOptions[] };
}

/** How the user wants files written, whatever the table says. */
export type Wishes = Pick<LakeSinkSpec, 'compression' | 'targetFileSize' | 'merge'>;

/** A merge rewrites whole files, so small ones keep a few changes cheap. */
export const usualFileSize = ({ merge }: Wishes) => (merge ? 8 << 20 : TARGET_FILE_SIZE);

/** A table property, as an option. */
export const PROPERTY = /^(?:sink\.)?(?:properties\.(.+)|(delta\..+))$/i;

/** It stands for the options that match `PROPERTY`. */
export const TABLE_PROPERTY = {
  'properties.NAME': {
    about:
      'Sets the table property NAME. In a config, `properties` can be a mapping. A property whose name starts with ' +
      '`delta.` can also be written by its name alone, as in `delta.appendOnly=true`.',
    see: 'delta.md#properties',
  },
} satisfies Record<string, Described>;

/** Reads what all lake formats share. `place` says where a property was written. */
export function parseLakeSink(request: SinkRequest, names: string[], secrets: string[] = []) {
  const { entries, where, stream } = request;
  const listed = entries.filter(([key]) => PROPERTY.test(key));
  const options = sinkOptions({ ...request, entries: entries.filter((it) => !listed.includes(it)) }, names);
  const given = options.recordable(secrets);
  const byName = new Map(listed.map((entry) => [PROPERTY.exec(entry[0])?.slice(1).find(Boolean) ?? '', entry]));
  const properties = Object.fromEntries([...byName].map(([name, [, value]]) => [name, value]));
  for (const [name, value] of Object.entries(properties)) given[`sink.properties.${name}`] = value;

  const { mode, merge } = parseMode(options, stream);
  const spec: Omit<LakeSinkSpec, 'format'> = {
    properties,
    overwrites: mode === 'overwrite',
    ...options.parse(lakeOptions.omit({ partitionBy: true })),
  };
  if (merge) spec.merge = { ...merge, notations: stream.notations ?? [] };
  else if (mode === 'append' && 'mode' in options.values) spec.appends = true;
  const parsed = { mode, merge, needsStaging: merge !== undefined, widensTypes: stream.widensTypes, given };
  return { options, spec, parsed, place: (name: string) => where(byName.get(name)?.[0] ?? name) };
}
