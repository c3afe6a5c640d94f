import { naming } from '../given-options.js';
import { formatHints, parseHints } from '../schema/ddl.js';
import { properName } from './options.js';
import { PRESETS, type Preset, presetOptions } from './presets.js';

type Entry = [key: string, value: string];

/** The user's options on top of those of their preset, if they name one. Hints are joined column by column. */
export function withPreset(entries: Entry[], hasSchema: boolean, where: (key: string) => string): Entry[] {
  const find = (name: string) => entries.findLast(([key]) => properName(key) === name);
  const { preset } = presetOptions.safeParse({ preset: find('preset')?.[1] }).data ?? {};
  if (!preset) return entries;
  const { schemaHints, ...others }: Preset['options'] = PRESETS[preset].options;
  const below = Object.entries(others).filter(([name]) => !find(name));
  if (hasSchema) return [...below, ...entries];

  const given = find('schemaHints');
  const [key, text] = given ?? ['schemaHints', ''];
  const own = text.trim() ? naming(where(key), () => parseHints(text)) : [];
  const overlap = (a: string[], b: string[]) =>
    a.every((step, at) => (b[at] ?? step).toLowerCase() === step.toLowerCase());
  const replaced = parseHints(schemaHints).flatMap((hint) => {
    const rivals = own.filter(({ path }) => overlap(path, hint.path));
    return rivals.length > 0 ? rivals : hint;
  });
  return [...below, ...entries.filter((it) => it !== given), [key, formatHints([...new Set([...replaced, ...own])])]];
}
