import { isDeepStrictEqual } from 'node:util';
import { addMoved, type Moved } from '../../loading/mending/refit.js';
import { fitsInto } from '../../schema/compare.js';
import { type Field, findField, mapFields, storedName, withoutDropped } from '../../schema/data-type.js';
import type { Altered, AlterJob } from '../mender.js';
import { mayHaveValues } from './candidates.js';
import type { CopyRules } from './data-files.js';
import type { Mended } from './mend-files.js';
import { mendTable } from './mend-table.js';
import { labelFor } from './swap.js';
import type { LakeFile, LakeTable } from './table.js';

/** A table that finds its columns by their ids takes no notice of their names in a file. */
const asStored = (fields: Field[], { mapping }: CopyRules) =>
  mapFields(fields, (it) => ({ name: mapping === 'id' ? String(it.stored?.id) : storedName(it), type: it.type }));

/** Gives a table other columns, and rewrites the files that hold the old ones or values that now have a place. */
export async function alterTable<File extends LakeFile>(table: LakeTable<File>, job: AlterJob): Promise<Altered> {
  const { dryRun } = job;
  const results = await mendTable<File, Mended & { moved?: Moved }>(table, job, () => {
    const { layout, rules } = table;
    const plan = job.plan(layout.fields, table.altered);
    const after = table.storedAfter(plan);
    const [old, fresh] = [layout.fields, withoutDropped(after)].map((it) => asStored(it, rules));
    const reshaped = old.filter((it) => !fitsInto([it], fresh)).map(({ name }) => name.toLowerCase());
    const chosen = plan.chosen.map(([name]) => name);
    const refitting = { ...job.rules, after, chosen: plan.chosen };
    const rescued = findField(layout.fields, job.rules.rescuedColumn);
    const touched = (fields: Field[]) =>
      fields.filter(({ name }) => chosen.includes(name) || plan.changed.some(([it]) => it === name));
    return {
      // Columns that a stream adds meanwhile are in none of the files that have been done.
      terms: [
        touched(layout.fields),
        touched(after),
        reshaped,
        after.filter(({ name }) => !findField(layout.fields, name)),
      ],
      mend(files) {
        const all = files.map((file) => ({
          file,
          label: labelFor(table, file),
          hasRescues: mayHaveValues(table, file, rescued),
        }));
        const repartitions = layout.partitionBy.some((name) => chosen.includes(name));
        if (!repartitions && reshaped.length === 0 && !all.some((it) => it.hasRescues))
          return Promise.resolve(all.map(() => ({})));
        return table.run('alter', { layout, rules, dryRun, refitting, reshaped, repartitions, files: all });
      },
      async conclude(all) {
        const isSame =
          isDeepStrictEqual(JSON.parse(JSON.stringify(plan.altered)), table.altered) && plan.changed.length === 0;
        return isSame && fitsInto(fresh, old) && !all.some(({ adds }) => adds) ? undefined : { plan };
      },
    };
  });
  const moved: Moved = new Map();
  for (const result of results) if (result.moved) addMoved(moved, result.moved);
  const rewritten = results.filter((it) => it.adds).length;
  return { moved, files: { rewritten, kept: results.length - rewritten } };
}
