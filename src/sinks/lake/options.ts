import { z } from 'zod';
import type { NotationOptions } from '../../columns/notation.js';
import { layoutOptions, TARGET_FILE_SIZE } from '../../loading/parts/options.js';
import { flag, integer, interval } from '../../option-values.js';
import type { SinkRequest } from '../back-end.js';
import { sinkOptions } from '../back-end.js';
import type { MergeSpec } from '../merge/options.js';
import { parseMode } from '../merge/options.js';

const upkeepOptions = z.object({
  /** By default, on where Longshore created the table. */
  upkeep: flag.optional(),
  autoCompact: flag.optional(),
  compactMinFiles: integer(2).default(50),
  /** Unless this is set, only `longshore vacuum` deletes data files. */
  vacuumInterval: interval.optional(),
});

export const lakeOptions = layoutOptions.extend(upkeepOptions.shape);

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
