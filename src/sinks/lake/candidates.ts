import type { Replace } from '../../checkpoint/receipt.js';
import { type Field, findField, storedName } from '../../schema/data-type.js';
import { noLineage } from '../sink.js';
import type { Bounds, LakeFile, LakeTable } from './table.js';

export const PATH_FIELD = 'file_path';

/** The path to the URL in a column that says which file a row came from, or undefined if it cannot. */
export function urlPath(column: Field): Field[] | undefined {
  if (column.type.kind === 'string') return [column];
  const member = column.type.kind === 'struct' ? findField(column.type.fields, PATH_FIELD) : undefined;
  return member?.type.kind === 'string' ? [column, member] : undefined;
}

/** Each URL that the earlier rows may name, with the URL of its file today. */
export function spellingsOf({ files }: Replace): Map<string, string> {
  const spellings = new Map(files.map(({ url }) => [url, url]));
  for (const { url, formerUrls, earlier } of files) {
    // Spark writes a URI.
    const escaped = earlier === 'adopted' ? [encodeURI(url), `file:${encodeURI(url)}`] : [];
    for (const spelling of [...formerUrls, ...escaped]) if (!spellings.has(spelling)) spellings.set(spelling, url);
  }
  return spellings;
}

/** A column or one of its fields, by stored names, and the values of it that are looked for. */
interface Sought {
  path: string[];
  values: string[];
}

/** The URL comes first. Statistics keep only the start of a string, so a file's name often rules out more. */
export function soughtIn(column: Field | undefined, files: string[]): Sought[] {
  const path = column && urlPath(column);
  if (!column || !path) return [];
  const name = column.type.kind === 'struct' && findField(column.type.fields, 'file_name');
  const byUrl = { path: path.map(storedName), values: files };
  if (!name) return [byUrl];
  return [
    byUrl,
    { path: [column, name].map(storedName), values: files.map((url) => url.slice(url.lastIndexOf('/') + 1)) },
  ];
}

/** Tells, from a file's statistics, whether it has no row with a sought value, and none that lacks the field. */
export function ruleOut(sought: Sought[]): (bounds: Bounds) => boolean {
  const sorted = sought.map(({ values }) => values.map((value) => Buffer.from(value)).sort(Buffer.compare));
  return (bounds) =>
    sought.some(({ path }, index) => {
      const { min, max, nulls } = bounds(path);
      if (nulls !== 0 || typeof min !== 'string' || typeof max !== 'string') return false;
      const first = firstFrom(sorted[index], Buffer.from(min));
      // Some writers cut a maximum short and add nothing to it.
      const limit = Buffer.from(max);
      return !first || Buffer.compare(first.subarray(0, limit.length), limit) > 0;
    });
}

/** False if the statistics say that a file has only nulls in a column. */
export function mayHaveValues<File extends LakeFile>(
  table: LakeTable<File>,
  file: File,
  column: Field | undefined,
): boolean {
  const { nulls } = column ? table.boundsOf(file)([storedName(column)]) : {};
  return column !== undefined && (nulls === undefined || nulls !== table.describe(file).rows);
}

function firstFrom(sorted: Buffer[], min: Buffer): Buffer | undefined {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (Buffer.compare(sorted[middle], min) < 0) low = middle + 1;
    else high = middle;
  }
  return sorted[low];
}

/** The bounds in a part's own statistics. */
export function boundsInStats({ stats }: { stats?: string | null }): Bounds {
  const { minValues, maxValues, nullCount } = JSON.parse(stats || '{}') ?? {};
  return (path) => {
    const [min, max, nulls] = [minValues, maxValues, nullCount].map((all) =>
      path.reduce((it, name) => it?.[name], all),
    );
    return { min, max, nulls };
  };
}

/** Why `column` cannot say which file each row of a table with these fields came from, if so. */
export function whyNoUrls(fields: Field[], column: string | undefined, url: string): string | undefined {
  if (column === undefined) return noLineage(url);
  const found = findField(fields, column);
  if (!found || urlPath(found)) return undefined;
  return `The column ${column} of ${url} has no ${PATH_FIELD}, so it cannot say where a row came from. Name another metadataColumn.`;
}
