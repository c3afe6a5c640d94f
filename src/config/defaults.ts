import { properName } from './options.js';

export type Section = Record<string, unknown>;

export const isSection = (value: unknown): value is Section =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** One option has several spellings. */
const sameKey = (key: string) => (properName(key) ?? key).toLowerCase();

/** A stream's keys on top of those of `base`. Mappings are merged, and any other value takes the place of the one below. */
export function layered(base: Section, own: Section): Section {
  const { source, sink, trigger, ...rest } = base;
  const top = { ...own };
  const below: Section = { ...rest, ...(own.trigger === undefined && trigger !== undefined && { trigger }) };
  for (const [key, value] of Object.entries({ source, sink })) {
    const several = own[`${key}s`];
    if (own[key] !== undefined) delete below[`${key}s`];
    if (value === undefined) continue;
    const [under, mergedWith] = [
      asMapping(key, value),
      (it: unknown) => merged(asMapping(key, value), asMapping(key, it)),
    ];
    // What is said of one source or sink holds for each of several.
    if (isSection(several))
      top[`${key}s`] = Object.fromEntries(Object.entries(several).map(([name, it]) => [name, mergedWith(it)]));
    else top[key] = own[key] === undefined ? under : mergedWith(own[key]);
  }
  return merged(below, top) as Section;
}

const asMapping = (key: string, value: unknown) =>
  key === 'source' && typeof value === 'string' ? { url: value } : value;

function merged(base: unknown, own: unknown, isOptions = false): unknown {
  if (!isSection(base) || !isSection(own)) return own;
  const given = new Set(Object.keys(own).map(sameKey));
  const kept = Object.entries(base).filter(([key]) => !isOptions || !given.has(sameKey(key)));
  const above = Object.entries(own).map(([key, value]) => [key, merged(base[key], value, key === 'options')]);
  return Object.fromEntries([...kept, ...above]);
}

/** Whether a section sets the dotted `path` of keys. A key may have dots of its own. */
export function sets(section: unknown, path: string): boolean {
  return (
    isSection(section) &&
    Object.entries(section).some(
      ([key, value]) => key === path || (path.startsWith(`${key}.`) && sets(value, path.slice(key.length + 1))),
    )
  );
}
