import { z } from 'zod';
import { type Declarations, shapeOf } from '../declared-options.js';
import { ConfigError } from '../errors.js';
import { integer } from '../option-values.js';
import type { StreamSpec } from '../stream/spec.js';
import { isSection, layered, type Section, sets } from './defaults.js';
import { parseKeys } from './sections.js';
import { parseStream } from './stream-section.js';
import type { Surroundings } from './surroundings.js';
import { type Filling, isTemplate, MAX_TABLES, Template } from './template.js';

export const TEMPLATE_KEYS = {
  overrides: {
    value: z
      .record(
        z.string(),
        z.preprocess((it) => (it === 'none' ? null : it), z.looseObject({}).nullable()),
      )
      .optional(),
    about:
      "Maps a table's name to stream keys for that table alone, in a stream that makes a table for each folder. " +
      '`none` leaves the table out.',
    see: 'many-feeds.md#a-table-for-each-folder',
  },
  maxTables: {
    value: integer(1).optional(),
    about: 'Limits how many tables such a stream makes.',
    default: `\`${MAX_TABLES}\``,
    see: 'many-feeds.md#names',
  },
} satisfies Declarations;

const templateKeys = z.looseObject(shapeOf(TEMPLATE_KEYS));

/** The keys that hold places and names. SQL and schemas are left alone. */
const FILLED = /^(options|source|sinks?|quarantine|rescued|checkpointLocation|renamedFrom)$/;
const SHARED = ['source', 'sources', 'trigger'];

/** A section of `streams`, which is a template if its source has names in braces. `finish` is given each stream. */
export function parseSection(
  name: string,
  raw: unknown,
  surroundings: Surroundings,
  finish: (spec: StreamSpec) => StreamSpec,
): StreamSpec | Template {
  const { where } = surroundings;
  const { overrides = {}, maxTables, ...section } = parseKeys(templateKeys, raw, where);
  const given = isSection(section.source) ? section.source : { url: section.source };
  const values: [string, string][] = [];
  filled(section, (key, value) => {
    values.push([key, value]);
    return value;
  });
  if (typeof given.url !== 'string' || !isTemplate(given.url, values)) {
    const key = ['overrides', 'maxTables'].find((it) => sets(raw, it));
    if (key) throw new ConfigError(`${where(key)}: it is for a stream with {table} in its source and its sink.`);
    return finish(parseStream(name, section, surroundings));
  }
  for (const [table, own] of Object.entries(overrides)) {
    const key = SHARED.find((it) => sets(own, it));
    if (key)
      throw new ConfigError(
        `${where(`overrides.${table}.${key}`)}: all the tables share it. Give this one a stream of its own.`,
      );
  }

  function build({ name, source, override, fill }: Filling): StreamSpec {
    const own = (override !== undefined && overrides[override]) || {};
    const base = filled({ ...section, source: { ...given, url: source } }, fill);
    const place = (key: string) => where(sets(own, key) ? `overrides.${override}.${key}` : key);
    const whole = layered(
      base,
      filled(own, (key, value) => fill(key, value, true)),
    );
    return finish(parseStream(name, whole, { ...surroundings, where: place }));
  }
  const tables = new Map(Object.entries(overrides).map(([table, own]) => [table, own !== null]));
  return new Template({ name, source: given.url, overrides: tables, maxTables, build }, surroundings);
}

function filled(section: Section, fill: Filling['fill']): Section {
  const inner = (key: string, value: unknown): unknown => {
    if (typeof value === 'string') return fill(key, value);
    return isSection(value)
      ? Object.fromEntries(Object.entries(value).map(([name, it]) => [name, inner(name, it)]))
      : value;
  };
  return Object.fromEntries(
    Object.entries(section).map(([key, value]) => [key, FILLED.test(key) ? inner(key, value) : value]),
  );
}
