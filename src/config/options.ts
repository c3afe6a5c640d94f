import { z } from 'zod';
import { receiptOptions } from '../checkpoint/options.js';
import { ConfigError } from '../errors.js';
import { readingOptions } from '../formats/options.js';
import { cleanupOptions } from '../sources/files/clean-source.js';
import { notificationOptions } from '../sources/files/notifications/options.js';
import { discoveryOptions, inTimeZone } from '../sources/files/options.js';
import { batchOptions, lineageOptions, schemaOptions } from '../sources/options.js';
import { credentialOptions } from '../storage/settings.js';
import { didYouMean } from '../suggest.js';
import { ALIASES, FOR_WRITING, HARMLESS, NEEDLESS, REFUSED } from './other-options.js';
import { presetOptions } from './presets.js';

const GROUPS = {
  discovery: discoveryOptions,
  reading: readingOptions,
  schema: schemaOptions,
  batches: batchOptions,
  lineage: lineageOptions,
  notifications: notificationOptions,
  cleanup: cleanupOptions,
  receipts: receiptOptions,
  credentials: z.object(credentialOptions),
  presets: presetOptions,
};

export type Options = { [Group in keyof typeof GROUPS]: z.infer<(typeof GROUPS)[Group]> } & {
  /** The options above as they were written, by their proper names, less the credentials. */
  given: Record<string, string>;
  /** `resourceTag.*`, for the resources that `notifications setup` makes. */
  resourceTags: Record<string, string>;
  warnings: string[];
};

export const OPTION_NAMES = Object.values(GROUPS).flatMap((group) => Object.keys(group.shape));

const ALL_NAMES = [...OPTION_NAMES, ...Object.keys(ALIASES), ...Object.keys(NEEDLESS), ...Object.keys(REFUSED)];
const BY_LOWER_CASE = new Map(ALL_NAMES.map((name) => [name.toLowerCase(), ALIASES[name] ?? name]));

const withoutPrefix = (key: string) => FOR_WRITING.exec(key)?.[3] ?? key.replace(/^cloudFiles\./i, '');

/** The one name for all the spellings of an option, or undefined if there is no such option. */
export function properName(key: string): string | undefined {
  return BY_LOWER_CASE.get(withoutPrefix(key).toLowerCase());
}

/** Auto Loader's names, in any case, with or without `cloudFiles.`. `where` says where a key was written. */
export function parseOptions(entries: [string, string][], where: (key: string) => string): Options {
  const given: Record<string, string> = {};
  const spelling = new Map<string, string>();
  const resourceTags: [string, string][] = [];
  const warnings: string[] = [];
  for (const [key, value] of entries) {
    const bare = withoutPrefix(key);
    const tag = /^resourceTag\.(.+)/i.exec(bare)?.[1];
    if (tag) {
      resourceTags.push([tag, value]);
      continue;
    }
    const name = properName(key);
    if (!name) throw new ConfigError(`${where(key)}: unknown option.${didYouMean(bare, ALL_NAMES)}`);
    if (HARMLESS[name] === value.toLowerCase()) continue;
    if (name in REFUSED) throw new ConfigError(`${where(key)}: not supported. ${REFUSED[name]}`);
    if (name in NEEDLESS) {
      if (value.toLowerCase() !== NEEDLESS[name].quietFor)
        warnings.push(`${where(key)} has no effect. ${NEEDLESS[name].why}`);
      continue;
    }
    if (name in given && given[name] !== value) {
      throw new ConfigError(`${where(key)}: also set as ${spelling.get(name)}, to another value.`);
    }
    given[name] = value;
    spelling.set(name, key);
  }

  const parse = <T>(group: z.ZodType<T>): T => {
    const { data, error } = group.safeParse(given);
    if (!error) return data;
    const [{ path, message }] = error.issues;
    throw new ConfigError(`${where(spelling.get(String(path[0])) ?? String(path[0]))}: ${message}.`);
  };
  return {
    discovery: inTimeZone(parse(GROUPS.discovery), given),
    reading: parse(GROUPS.reading),
    schema: parse(GROUPS.schema),
    batches: parse(GROUPS.batches),
    lineage: parse(GROUPS.lineage),
    notifications: parse(GROUPS.notifications),
    cleanup: parse(GROUPS.cleanup),
    receipts: parse(GROUPS.receipts),
    credentials: parse(GROUPS.credentials),
    presets: parse(GROUPS.presets),
    given: Object.fromEntries(Object.entries(given).filter(([name]) => !(name in credentialOptions))),
    resourceTags: Object.fromEntries(resourceTags),
    warnings,
  };
}
