import { ConfigError } from '../../../errors.js';
import { compile, GLOB_CHARACTER } from './glob.js';

/** Such as `{table}`. A glob's choice has a comma. */
export const PLACEHOLDER = /(?<!\\)\{([A-Za-z_]\w*)\}/g;
/** Stands for a placeholder while the rest is compiled as a glob. */
const MARK = '\uE000';

export const placeholdersIn = (text: string) => [...text.matchAll(PLACEHOLDER)].map(([, name]) => name);

/** How a file's path below `root` tells which table it is for. */
export interface Sorting {
  root: string;
  /** It has a group for each placeholder. */
  names: RegExp;
}

/** The files of one table, among those of a template's source. */
export interface Allotment extends Sorting {
  template: string;
  /** For each placeholder, as the files' paths spell it. */
  values: string[];
}

/** Undefined if the file is for no table. */
export function valuesAt({ root, names }: Sorting, url: string): string[] | undefined {
  return url.startsWith(root) ? names.exec(url.slice(root.length))?.slice(1) : undefined;
}

/** The glob of the table `order`, `order_*.csv`, would also take the files of `order_items`. */
export function isInAllotment(
  { source, allotment }: { source: { url: string }; allotment?: Allotment },
  key: string,
): boolean {
  return !allotment || valuesAt(allotment, source.url + key)?.join('/') === allotment.values.join('/');
}

/** Whether the last step of a pattern can only mean a folder. */
export const endsInFolder = (pattern: string) => !/[.*?[{][^/]*$/.test(pattern.replace(PLACEHOLDER, 'x'));

/** Finds the placeholders' values in the paths that `pattern` matches. */
export function namesPattern(pattern: string): RegExp {
  const marked = pattern.replace(PLACEHOLDER, MARK);
  if (new RegExp(`${MARK}[${MARK}*?]|[*?]${MARK}`).test(marked))
    throw new ConfigError('a name in braces needs a fixed character between it and a wildcard or another name');
  const steps = marked.split('/');
  const head = steps.slice(0, steps.findLastIndex((step) => step.includes(MARK)) + 1);
  // Beside a wildcard, a name is as long as it can be, and ends before a date or a number.
  const groups = head.flatMap((step) =>
    Array(step.split(MARK).length - 1).fill(GLOB_CHARACTER.test(step) ? '((?:(?![-_. ]\\d)[^/])+)' : '([^/]+)'),
  );
  const isFolder = head.length < steps.length || endsInFolder(marked);
  const ending = isFolder ? '/' : GLOB_CHARACTER.test(head[head.length - 1]) ? '' : '(?:/|$)';
  const { source } = compile(head.join('/'), '[^/]*', ending);
  return new RegExp(
    source.replaceAll(MARK, () => groups.shift()),
    'su',
  );
}
