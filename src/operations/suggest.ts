import { messageOf } from '../errors.js';
import { formatOfName } from '../formats/extensions.js';
import { readingOptions } from '../formats/options.js';
import { followAltered, namesOnly } from '../schema/altered.js';
import { findField } from '../schema/data-type.js';
import { rowRules } from '../sources/rules.js';
import type { Inspection } from '../stream/inspect.js';
import type { StreamSpec } from '../stream/spec.js';
import { alter } from './alter.js';
import { type MendableTable, Mending, type Workbench } from './mending.js';
import { commandFor, type RescuedPlace, RescueSurvey } from './rescue-survey.js';

/** Each is tried on the whole table, so only those with the most values are. */
const MAX_TRIED = 20;

export interface Suggestion extends Omit<RescuedPlace, 'remedy' | 'samples'> {
  table: string;
  command: string | null;
  /** How many values that would bring into the column, and how many of the column's it would rescue. Null if not tried. */
  restored: number | null;
  rescued: number | null;
  /** Why the command would be refused. */
  obstacle?: string;
}

export function surveyOf(
  spec: StreamSpec,
  { columns, output }: Pick<MendableTable, 'columns' | 'output'>,
): RescueSurvey {
  const isUntyped = (file: string | null) => {
    const { reading } = spec.sources.find(({ source }) => file?.startsWith(source.url)) ?? spec;
    return /^(csv|xml|log|text)$/.test(reading.format ?? formatOfName(file ?? '') ?? '');
  };
  return new RescueSurvey(
    followAltered(columns, namesOnly(output.state.altered)),
    rowRules(spec).corruptColumn,
    isUntyped,
  );
}

/** Reads all that a stream's tables have rescued, and tries out what would bring it into columns. It writes nothing. */
export async function suggest(inspection: Inspection, target: string[], bench: Workbench): Promise<Suggestion[]> {
  const { spec } = inspection;
  const suggestions: Suggestion[] = [];
  for (const table of await (await Mending.open(inspection, true)).tables(bench.signal)) {
    const column = findField(table.columns, rowRules(spec).rescuedColumn);
    const survey = surveyOf(spec, table);
    if (column) {
      await table.mender.eachValue(column.name, (objects) => {
        for (const object of objects) survey.add(object);
      });
    }
    for (const [at, { remedy, samples: _, ...place }] of survey.findings.entries()) {
      const found: Suggestion = {
        table: table.url,
        ...place,
        command: remedy ? commandFor(target, remedy) : null,
        restored: null,
        rescued: null,
      };
      suggestions.push(found);
      if (!remedy || at >= MAX_TRIED) continue;
      const { options = {}, ...request } = remedy;
      try {
        const { tables } = await alter(
          inspection,
          { renames: [], drops: [], columns: [], ...request },
          { ...bench, dryRun: true },
          textOptions(options),
        );
        const [{ restored = 0, rescued = 0 } = {}] = tables.find((it) => it.table === table.url)?.columns ?? [];
        Object.assign(found, { restored, rescued, command: restored > 0 ? found.command : null });
      } catch (error) {
        bench.signal.throwIfAborted();
        found.obstacle = messageOf(error);
      }
    }
  }
  return suggestions;
}

/** Only the options that are given, so that the stream's own stand for the others. */
export function textOptions(given: Record<string, string>) {
  const parsed: Record<string, unknown> = readingOptions.parse(given);
  return Object.fromEntries(Object.keys(given).map((name) => [name, parsed[name]]));
}
