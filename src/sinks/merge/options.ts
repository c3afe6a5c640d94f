import { z } from 'zod';
import { type Declarations, shapeOf } from '../../declared-options.js';
import { type GivenOptions, spelt } from '../../given-options.js';
import { choice, flag, names, parsedBy } from '../../option-values.js';
import { type Field, sourceName } from '../../schema/data-type.js';
import { parseSchema } from '../../schema/ddl.js';

/** Holds the file's time, its path and the row's place in it, so that a merge can tell which row is newer. */
export const ORDER_COLUMN = '_longshore_order';
/** True in a change that deletes its key. No table has it. */
export const DELETED_COLUMN = '_longshore_deleted';
export const [START_COLUMN, END_COLUMN] = ['__START_AT', '__END_AT'];
/** What Debezium sends in place of a large value that has not changed. */
export const PLACEHOLDER = '__debezium_unavailable_value';

/** Where a part of the sequence is stored that has no column of its own. */
export const hiddenSequence = (at: number) => `_longshore_sequence_${at}`;
export const isHidden = (name: string) => /^_longshore_(order|deleted|sequence_\d+)$/i.test(name);

export const MODE = {
  mode: {
    value: choice('append', 'overwrite', 'upsert', 'mirror').optional(),
    about:
      "Says how rows go into a lake table or a database. `append` adds them, and `overwrite` [replaces the table's " +
      'rows](delta.md#overwriting). With `upsert`, each row is a change to the row of its key. With `mirror`, each ' +
      'file, or each read of a table, is [a whole snapshot](merging.md#mirrors). A file sink can only append.',
    default: '`append`, or `upsert` if `changeFormat` is set',
    see: 'merging.md',
  },
} satisfies Declarations;

export const MERGING = {
  keys: { value: names.default([]), about: 'Names the columns that identify a row. `upsert` and `mirror` need it.' },
  sequenceBy: {
    value: names.default([]),
    about: 'Names the columns that say which of two changes is newer. The default order also settles ties.',
    default: "the file's time, then its path, then the row's place in it",
    see: 'merging.md#order',
  },
  deleteWhen: {
    value: z.string().trim().min(1, { error: 'it is empty' }).optional(),
    about: "Gives a condition in [DuckDB's SQL](transforms.md). A change for which it is true deletes its key.",
  },
  exceptColumns: {
    value: names.default([]),
    about: 'Names columns that the table does not get. They are left out of its rescued values too.',
  },
  ignoreNullUpdates: {
    value: flag.default(false),
    about: 'Makes a null in a change keep the value from before, unless a delete came between.',
  },
  history: { value: flag.default(false), about: 'Keeps every version of each row.', see: 'merging.md#history' },
  trackColumns: {
    value: names.optional(),
    about: 'Names the columns whose change makes a new version. It needs `history=true`.',
    default: 'all but the columns of the sequence and of lineage',
  },
  allowMassDelete: {
    value: flag.default(false),
    about: "Lets a snapshot delete more than half of a mirror's rows.",
    see: 'merging.md#mirrors',
  },
  changeFormat: {
    value: choice('debezium', 'dms').optional(),
    about: 'Reads the rows as the change events of Debezium or of AWS DMS.',
    see: 'merging.md#change-formats',
  },
  changeSchema: {
    value: parsedBy(parseSchema, 'a list of names with types').optional(),
    about: 'Gives the types that the files of a `changeFormat` do not state, such as `born DATE, price DECIMAL(10,2)`.',
    see: 'merging.md#change-formats',
  },
} satisfies Declarations;

const mergeOptions = z.object(shapeOf(MERGING));
const modeOption = z.object(shapeOf(MODE));

export type SinkMode = NonNullable<z.infer<typeof modeOption>['mode']>;
export const MODE_OPTIONS = ['mode', ...Object.keys(mergeOptions.shape)];

/** How a sink keeps the current state of each key. It means the same on every kind of table. */
export interface MergeSpec extends z.infer<typeof mergeOptions> {
  isMirror: boolean;
  /** The columns that order the changes, as they reach the sink. */
  sequence: string[];
  /** Where the user wrote `deleteWhen`. */
  conditionPlace: string;
  /** The columns that say where a row came from, and so are no part of its content. */
  own: { rescuedColumn: string; metadataColumn?: string };
}

/** The mode of a table's sink, and its way of merging if it has one. */
export function parseMode(options: GivenOptions, own: MergeSpec['own']): { mode: SinkMode; merge?: MergeSpec } {
  const it = options.parse(mergeOptions);
  const { keys, sequenceBy, exceptColumns, changeFormat, history } = it;
  const { mode = changeFormat ? 'upsert' : 'append' } = options.parse(modeOption);
  const refuseAny = (given: string[], why: string) => {
    const name = given.find((option) => option in options.values);
    if (name) throw options.refuse(name, why);
  };
  if (mode === 'append' || mode === 'overwrite') {
    refuseAny(Object.keys(mergeOptions.shape), 'it needs mode=upsert or mode=mirror');
    return { mode };
  }
  const isMirror = mode === 'mirror';
  if (keys.length === 0) throw options.refuse('keys', `mode=${mode} needs the columns that identify a row`);
  for (const option of ['sequenceBy', 'exceptColumns'] as const)
    if (it[option].some((name) => spelt(keys, name))) throw options.refuse(option, 'it cannot be one of the keys');
  if (isMirror)
    refuseAny(
      ['deleteWhen', 'ignoreNullUpdates', 'changeFormat'],
      'it is for changes, and mode=mirror takes snapshots',
    );
  else refuseAny(['allowMassDelete'], 'it needs mode=mirror');
  if (isMirror && sequenceBy.length > 1) throw options.refuse('sequenceBy', 'one column dates a snapshot');
  if (!history) refuseAny(['trackColumns'], 'it needs history=true');
  if (!changeFormat) refuseAny(['changeSchema'], 'it needs changeFormat');
  const untracked = it.trackColumns?.find((name) => spelt(exceptColumns, name));
  if (untracked) throw options.refuse('trackColumns', `${untracked} is in exceptColumns, so it is not stored`);

  const named = sequenceBy.map((name, at) => (spelt(exceptColumns, name) ? hiddenSequence(at) : name));
  // A change format has its log's position. A history needs something to date its versions by, which is the files' time.
  const implied = changeFormat ? [0, 1] : history ? [0] : [];
  const sequence = isMirror ? [] : named.length > 0 ? named : implied.map(hiddenSequence);
  const { rescuedColumn, metadataColumn } = own;
  const conditionPlace = options.place('deleteWhen');
  return { mode, merge: { ...it, isMirror, sequence, conditionPlace, own: { rescuedColumn, metadataColumn } } };
}

/** Whether rows have to be made into changes before the sink can take them. */
export const needsShaping = (it: MergeSpec) =>
  Boolean(it.deleteWhen ?? it.changeFormat) || it.exceptColumns.length > 0 || it.history || it.isMirror;

/** Whether a row can have values from several changes. */
export const fillsValues = (it: MergeSpec) => it.ignoreNullUpdates || it.changeFormat === 'debezium';

/** Whether changes are remembered with their values, besides the table's rows. Otherwise only deletes are. */
export const remembersValues = (it: MergeSpec) => !it.isMirror && (it.history || fillsValues(it));

/** The keys of an upsert that has nothing but the rows' order to go by. */
export const keysByOrder = (it: MergeSpec | undefined) =>
  it && !it.isMirror && !it.changeFormat && it.sequenceBy.length === 0 ? it.keys : undefined;

export const isCalled = (field: Field, name: string | undefined) =>
  [field.name, sourceName(field)].some((it) => it.toLowerCase() === name?.toLowerCase());
