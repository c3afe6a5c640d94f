import { z } from 'zod';

// Options are text on the command line, so these all start from text. YAML's numbers and booleans are made text first.

export const flag = z.stringbool({ truthy: ['true'], falsy: ['false'], error: 'must be true or false' });

/** What `integer` and `choice` made each parser for, which the reference and the editor's schema cannot see in it. */
export const ACCEPTED = new WeakMap<z.ZodType, { min: number } | { choices: string[] }>();

export function integer(min: number) {
  const parser = z
    .string()
    .regex(/^-?\d{1,15}$/, { error: 'must be a whole number', abort: true })
    .transform(Number)
    .refine((value) => value >= min, { error: `must be at least ${min}` });
  ACCEPTED.set(parser, { min });
  return parser;
}

/** One of `names`, in any letter case. */
export function choice<const Name extends string>(...names: Name[]) {
  const parser = parsedBy(
    (text) => names.find((name) => name.toLowerCase() === text.toLowerCase()),
    `one of ${names.join(', ')}`,
  );
  ACCEPTED.set(parser, { choices: names });
  return parser;
}

/** A list with commas between. */
export const names = z.string().transform((list) =>
  list
    .split(',')
    .map((name) => name.trim())
    .filter(Boolean),
);

export const byteSize = parsedBy((text) => {
  const match = /^(\d+(?:\.\d+)?)\s*(?:([kmgtp])i?)?b?$/i.exec(text.trim());
  const bytes = match ? Number(match[1]) * 1024 ** ' kmgtp'.indexOf(match[2]?.toLowerCase() ?? ' ') : 0;
  return bytes >= 1 ? Math.floor(bytes) : undefined;
}, 'a size such as 500m or 10g');

const MILLISECONDS: [RegExp, number][] = [
  [/^(ms|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
  // The longest that they can be, so that nothing expires early.
  [/^months?$/, 31 * 86_400_000],
  [/^(y|years?)$/, 366 * 86_400_000],
];

/** In milliseconds. */
export const interval = parsedBy((text) => {
  const terms = text
    .trim()
    .toLowerCase()
    .replace(/^interval\s+/, '');
  if (terms === '0') return 0;
  if (!/^(\d+(\.\d+)?\s*[a-z]+\s*)+$/.test(terms)) return undefined;
  let total = 0;
  for (const [, count, unit] of terms.matchAll(/([\d.]+)\s*([a-z]+)/g)) {
    total += Number(count) * (MILLISECONDS.find(([name]) => name.test(unit))?.[1] ?? Number.NaN);
  }
  return Number.isNaN(total) ? undefined : Math.round(total);
}, 'an interval such as "10 seconds" or "1 day"');

/** `parse` returns undefined for text that is not `expected`, or throws to say why. */
export function parsedBy<T>(parse: (text: string) => T | undefined, expected: string) {
  return z.string().transform((text, context): T => {
    let message = `must be ${expected}, not "${text}"`;
    try {
      const value = parse(text);
      if (value !== undefined) return value;
    } catch (error) {
      if (error instanceof Error) message = error.message;
    }
    context.addIssue({ code: 'custom', message });
    return z.NEVER;
  });
}
