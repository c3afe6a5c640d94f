import type { Held } from '../../checkpoint/receipt.js';
import { ConfigError, RowFault } from '../../errors.js';
import { spelt } from '../../given-options.js';
import { CARRIED } from '../../loading/parts/carried.js';
import { lineageFields } from '../../loading/stamper.js';
import type { Field } from '../../schema/data-type.js';
import { namedIn } from '../../sinks/merge/checks.js';
import {
  DELETED_COLUMN,
  END_COLUMN,
  hiddenSequence,
  isCalled,
  isHidden,
  type MergeSpec,
  START_COLUMN,
} from '../../sinks/merge/options.js';
import { quoteName } from '../../sql/duckdb.js';
import { sqlType } from '../../sql/projection.js';
import type { StepsContext } from '../spec.js';
import { Mask } from '../sql/mask.js';
import { resultSchema } from '../sql/result-schema.js';
import { Sandbox, timeLiteral, written } from '../sql/sandbox.js';
import { stored } from '../sql/stored.js';
import { faultOf, UserSql } from '../sql/user-sql.js';
import { unwrapDebezium } from './debezium.js';
import { unwrapDms } from './dms.js';
import { ORDER, type Unwrapped } from './unwrapped.js';

const FORMATS = { debezium: unwrapDebezium, dms: unwrapDms };

/** Rows as changes. In a mirror with `sequenceBy`, `dates` are the values that it has, as text, up to two. */
export interface Shaped {
  held: Held;
  dates: (string | null)[];
}

/**
 * Makes a sink's rows into the changes that it merges: it takes them out of their envelopes, marks the deletes, leaves out
 * columns and adds those of a history. `snapshotAt` is the time of a mirror's snapshot.
 */
export function shapeChanges(
  context: StepsContext,
  held: Held,
  merge: MergeSpec,
  { snapshotAt, partitionColumns }: { snapshotAt?: number; partitionColumns: string[] },
): Promise<Shaped> {
  const { staging, signal, own } = context;
  return Sandbox.use({ store: staging.store, parts: held.parts, isOrdered: false, signal }, async (sandbox) => {
    const { connection } = sandbox;
    const hidden = [...lineageFields({ file: held.link, time: held.stamp }), CARRIED.order.field];
    const passed = hidden.map(({ name }) => quoteName(name));
    await sandbox.setBatch(context.journal.head.batchId + 1, snapshotAt ?? Date.now());
    await sandbox.view('batch', [...held.schema, ...hidden], sandbox.filesOf(held.parts));
    const describe = async (columns: string[], from: string) => {
      const result = await connection.run(`select ${columns} from ${from} limit 0`);
      const fields = resultSchema(
        result.columnNames(),
        result.columnTypes(),
        (why) => new RowFault(`${why}.`, 'Correct the file.'),
      );
      const isSame = (a: Field, b: Field) => a.name === b.name && sqlType(a.type) === sqlType(b.type);
      return fields.map((field) => held.schema.find((it) => isSame(it, field)) ?? field);
    };

    const plain = { columns: held.schema.map(({ name }) => quoteName(name)), from: 'batch' };
    const { columns, from, deletes, position, time }: Unwrapped = merge.changeFormat
      ? await FORMATS[merge.changeFormat](sandbox, held.schema, merge, { ...own, partitionColumns }).catch(
          asFault(merge),
        )
      : plain;
    const extras = [deletes ?? 'false', time ?? 'null', ...(position ?? ['null', 'null'])].map(
      (it, at) => `${it} as "longshore ${at}"`,
    );
    await connection.run(`create view changes as select ${[...columns, ...passed, ...extras]} from ${from}`);
    const schema = await describe(columns, from);
    const named = (option: string, names: string[]) =>
      namedIn(schema, option, names).map(({ name }) => quoteName(name));
    // Files that held no readable change say nothing of the columns.
    const isBlank = schema.every(({ name }) =>
      spelt([own.rescuedColumn, own.corruptColumn, merge.own.metadataColumn ?? ''], name),
    );
    if (isBlank && merge.changeFormat) return blank(sandbox, held, merge);
    named('keys', merge.keys);
    named('trackColumns', merge.trackColumns ?? []);

    const given = named('sequenceBy', merge.sequenceBy);
    const fileTime = `split_part(${ORDER}, ' ', 1)::timestamptz`;
    const implied = position
      ? ['"longshore 2"', '"longshore 3"']
      : [snapshotAt === undefined ? fileTime : timeLiteral(snapshotAt)];
    const sequence = given.length > 0 ? given : implied;
    const members =
      given.length > 0 ? given : ['"time" := "longshore 1"', `"position" := ${implied[0]}`, `step := ${implied[1]}`];
    const moment = sequence.length === 1 ? sequence[0] : `struct_pack(${members})`;

    const excepted = schema.filter((field) => merge.exceptColumns.some((name) => isCalled(field, name)));
    for (const name of merge.exceptColumns.filter((it) => !schema.some((field) => isCalled(field, it))))
      context.emit({
        type: 'warning',
        message: `exceptColumns names ${name}, and the rows have no such column so far.`,
      });
    const mask = await maskOf(sandbox, schema, excepted, own);
    const kept = schema.filter((it) => !excepted.includes(it) && !isHidden(it.name));
    const taken = merge.history && kept.find(({ name }) => spelt([START_COLUMN, END_COLUMN], name));
    if (taken)
      throw new ConfigError(
        `history: the rows have a column ${taken.name} already. Rename it in a transform, or name it in exceptColumns.`,
      );
    const list = [
      ...kept.map(({ name }) => `${mask.get(name) ?? quoteName(name)} as ${quoteName(name)}`),
      ...merge.sequence.flatMap((name, at) => (name === hiddenSequence(at) ? `${sequence[at]} as ${name}` : [])),
      ...(merge.history ? [`${moment} as ${START_COLUMN}`, `if(false, ${moment}, null) as ${END_COLUMN}`] : []),
    ];
    const hasDeletes = deletes !== undefined || merge.deleteWhen !== undefined;
    const result = await describe([...list, ...(hasDeletes ? [`false as ${DELETED_COLUMN}`] : [])], 'changes');

    const [before, after] = sandbox.copying(result);
    const condition = await UserSql.parse(
      connection,
      { text: merge.deleteWhen ?? 'false', place: merge.conditionPlace },
      'condition',
    );
    await condition.prepare(connection);
    await condition.within(['select 1 from changes where (', ') limit 0'], (statement) => connection.run(statement));
    const frame: [string, string] = [
      `${before}select * ${hasDeletes ? '' : `exclude (${DELETED_COLUMN})`} from (select ${[...list, ...passed]}, "longshore 0" or coalesce((`,
      `), false) as ${DELETED_COLUMN} from changes)${after}`,
    ];
    const stats = await condition
      .overRows(frame, (statement) => connection.runAndReadAll(statement))
      .catch((error) => Promise.reject(error instanceof RowFault && !merge.deleteWhen ? undecodable(merge) : error));
    const dated =
      merge.isMirror && given.length > 0
        ? await connection.runAndReadAll(`select distinct ${given}::varchar from changes limit 2`)
        : undefined;
    const table = { schema: result, files: written(stats.getRowObjectsJS()), link: held.link, stamp: held.stamp };
    const { rows } = await stored(sandbox, { rows: table }, staging.store);
    return {
      held: { ...held, ...rows, hasStats: false },
      dates: dated?.getRows().map(([it]) => (it === null ? null : String(it))) ?? [],
    };
  });
}

/** For rows of which none is a change. Tombstones are nothing, and anything else is not what the format promises. */
async function blank({ connection }: Sandbox, held: Held, merge: MergeSpec): Promise<Shaped> {
  if ((await connection.runAndReadAll('select 1 from changes limit 1')).currentRowCount > 0) throw undecodable(merge);
  return { held: { ...held, schema: [], parts: [] }, dates: [] };
}

const undecodable = ({ changeFormat }: MergeSpec) =>
  new RowFault(
    `It has a record that is not as changeFormat=${changeFormat} writes it.`,
    'Check changeFormat and changeSchema.',
  );

/** DuckDB's words would quote the value. */
const asFault = (merge: MergeSpec) => (error: unknown) =>
  Promise.reject(/^(Conversion|Invalid Input)$/.test(faultOf(error).type) ? undecodable(merge) : error);

/** Expressions that keep the values of `excepted` from getting past in the columns that hold raw input. */
async function maskOf({ connection }: Sandbox, schema: Field[], excepted: Field[], own: StepsContext['own']) {
  if (excepted.length === 0) return new Map<string, string>();
  const text = `select * exclude (${excepted.map(({ name }) => quoteName(name))}) from batch`;
  const mask = new Mask((await UserSql.parse(connection, { text, place: 'exceptColumns' }, 'query')).tree, schema, own);
  mask.install(connection);
  return mask.before;
}
