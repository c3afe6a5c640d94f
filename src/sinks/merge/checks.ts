import { ConfigError, Refusal } from '../../errors.js';
import { spelt } from '../../given-options.js';
import type { AlterPlan } from '../../schema/alter-plan.js';
import type { Field } from '../../schema/data-type.js';
import { usesKind } from '../../schema/data-type.js';
import { END_COLUMN, isCalled, isHidden, type MergeSpec, ORDER_COLUMN, START_COLUMN } from './options.js';

/** What is kept beside a table. */
export interface Remembered {
  hasDeletes: boolean;
  hasValues: boolean;
}

/** The fields that an option names. */
export function namedIn(fields: Field[], option: string, names: string[]): Field[] {
  return names.map((name) => {
    const field = fields.find((it) => isCalled(it, name));
    if (field && option !== 'trackColumns' && usesKind(field.type, 'variant'))
      throw new ConfigError(
        `${option}: ${name} is a VARIANT. Give the value a column of its own, in schemaHints or a transform.`,
      );
    if (field) return field;
    const known = fields.flatMap((it) => (isHidden(it.name) ? [] : it.name)).slice(0, 20);
    throw new ConfigError(
      `${option}: the rows have no column ${name} that can be written. They have ${known.join(', ')}.`,
    );
  });
}

/** Refuses a table with these `columns`, if it keeps its rows in another way than `merge` would. */
export function checkKindOfTable(merge: MergeSpec, columns: string[], url: string): void {
  const has = (name: string) => spelt(columns, name) !== undefined;
  const hasHistory = [START_COLUMN, END_COLUMN, ORDER_COLUMN].every(has);
  if (columns.length === 0 || merge.history === hasHistory) return;
  throw new Refusal(
    merge.history
      ? `history: ${url} was not made with it, so its rows have no versions that a late change could go between. Use a new table.`
      : `${url} keeps every version of a row, and this would leave only the newest. Set history=true.`,
  );
}

export const whyNoReplay = (url: string) =>
  `${url} holds the current state of each key, and no longer has the rows that a file's changes replaced, so those changes cannot be taken back. ` +
  'Send the correction as a new file.';

/** An alteration does not reach the changes that are remembered beside the table. */
export function checkAlterable(
  merge: MergeSpec,
  plan: AlterPlan,
  { hasValues, hasDeletes }: Remembered,
  url: string,
): void {
  const ruling = [...merge.keys, ...merge.sequence, START_COLUMN, END_COLUMN, ORDER_COLUMN];
  const stays = (name: string) => plan.after.some((it) => it.name === name && !it.isDropped);
  const [ruled] = plan.changed.find(([name]) => spelt(ruling, name) && (hasDeletes || !stays(name))) ?? [];
  if (ruled)
    throw new Refusal(
      `${ruled} cannot ${stays(ruled) ? 'be changed' : 'go'}, as the rows of ${url} are upserted by it.`,
    );
  if (hasValues) throw remembered(url, 'would keep their old columns');
}

export function remembered(url: string, consequence: string): Refusal {
  return new Refusal(
    `Nothing was changed. Beside ${url}, earlier changes are remembered with their values, so that a late one finds its place. They ${consequence}. ` +
      'Load into a new table, with a transform that does this.',
  );
}

export const keptForDoubt = (url: string) =>
  `The snapshot has rows that were rejected or set aside, which may be of any key, so no key was deleted from ${url}. The next whole one does that.`;
