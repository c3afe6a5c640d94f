import type { Part } from '../../../loading/task.js';
import { type Field, findField, mapFields } from '../../../schema/data-type.js';
import { quoteName, quoteText } from '../../../sql/duckdb.js';
import { sqlType } from '../../../sql/projection.js';
import { DELETED_COLUMN, type MergeSpec, remembersValues } from '../../merge/options.js';
import { REJECTED } from '../../merge/ordering.js';
import { goesByOrder, REMOVALS, resolve, WRITES } from '../../merge/resolve.js';
import { CHANGES, From, type Slot, slotsOf, withRole } from '../../merge/workspace.js';
import type { Shortfall } from '../../sink.js';
import { boundsInStats } from '../candidates.js';
import type { DataFile, TableLayout } from '../data-files.js';
import { partitionSources } from '../data-files.js';
import type { LakeFile, LakeTable } from '../table.js';
import { addView, FILE_NUMBER, ROW_NUMBER } from '../view.js';
import { mayHoldKeys } from './candidates.js';
import type { LocalWorkspace } from './workspace.js';

export const DELETED: Field = { name: DELETED_COLUMN, type: { kind: 'boolean' } };
/** The table's rows that go: their `file` and `row`, and whether one `is_replaced` or simply deleted. */
export const LEAVING = '_longshore_leaving';
/**
 * The rows that come: their `id`, keys and partition, whether one `is_update`, and the `file` of the row that it replaces.
 * That is null in another partition, as for a new key.
 */
export const COMING = '_longshore_coming';
/** By `id`, each slot of the rows that come; and of the batch's rows as they came, with `gone`. */
export const [COMING_VALUES, BATCH_VALUES] = ['_longshore_coming_values', '_longshore_batch_values'];

/** It orders rows that nothing else does, so it is the same in every try. A double holds it. */
const idOf = (origin: number) => `(${origin}::bigint << 51) + (${FILE_NUMBER}::bigint << 31) + ${ROW_NUMBER}`;
const IS_DELETE = `coalesce(${DELETED_COLUMN}, false)`;

export const asDataFile = (part: Part): DataFile => ({ ...part, key: part.path });
/** Remembered changes have the columns' own names, however the table stores them. */
export const memoryFields = (fields: Field[]) => [...mapFields(fields, ({ stored, required, ...it }) => it), DELETED];

/** Compares a batch with a table and its memory. It reads only the files that may hold the batch's keys. */
export class Comparison<File extends LakeFile> {
  readonly slots: Slot[];
  /** By their numbers in `CHANGES`. */
  files: File[] = [];
  remembered: Part[] = [];
  reasons: string[] = [];
  rejectedRows = 0;
  /** Those that a row's file depends on: its partition, and then its keys. */
  readonly placing: Slot[];
  /** Those that are in `CHANGES`. */
  readonly deciding: Slot[];
  private readonly keys: Slot[];

  constructor(
    readonly db: LocalWorkspace,
    private readonly folder: string,
    private readonly table: LakeTable<File>,
    /** The table's, once it has the batch's columns. */
    readonly layout: TableLayout,
    private readonly merge: MergeSpec,
    lineage: string[],
  ) {
    this.slots = slotsOf(
      layout.fields.map((it) => ({ ...it, isLineage: lineage.includes(it.name) })),
      merge,
    );
    this.keys = withRole(this.slots, 'key');
    this.placing = [
      ...new Set([...this.slots.filter(({ field }) => partitionSources(layout).includes(field.name)), ...this.keys]),
    ];
    this.deciding = goesByOrder(merge)
      ? [...new Set([...this.placing, ...withRole(this.slots, 'sequence', 'order')])]
      : this.slots;
  }

  async shortfall(parts: Part[]): Promise<Shortfall> {
    await this.view(parts, []);
    const count = async (rows: string) => Number((await this.db.rows(`select count(*) from ${rows}`))[0][0]);
    return { rows: await count('current_rows'), lacking: await count(this.lacking) };
  }

  /** Makes the tables above. `snapshotAt` is the time of a mirror's snapshot. */
  async run(parts: Part[], memory: Part[], snapshotAt: number | undefined): Promise<void> {
    const { db, slots, deciding, placing, merge } = this;
    await this.view(parts, memory);
    await this.gather();
    this.reasons = await resolve(db, deciding, merge);
    this.rejectedRows = Number((await db.rows(`select count(*) from ${REJECTED}`))[0][0]);
    const values = slots.map((it) => `${this.nameOf(it)} as ${it.as}`);
    await db.connection.run(
      `create view ${BATCH_VALUES} as select ${idOf(From.batch)} as id, ${IS_DELETE} as gone, ${values} from batch;
       create view ${COMING_VALUES} as from ${goesByOrder(merge) ? BATCH_VALUES : WRITES}`,
    );
    const olds = `(from ${CHANGES} where origin = ${From.table}) c`;
    await db.create(
      LEAVING,
      `select file, row, true as is_replaced from ${olds} semi join ${WRITES} w on w.replaces = c.id
       union all select file, row, false from ${olds} semi join ${REMOVALS} using (id)`,
    );
    const stays = placing.map(({ as }) => `w.${as} is not distinct from c.${as}`).join(' and ');
    await db.create(
      COMING,
      `select w.id, ${placing.map(({ as }) => `w.${as}`)}, if(${stays}, c.file, null) as file, w.replaces is not null as is_update
       from ${WRITES} w left join ${olds} on c.id = w.replaces`,
    );
    if (snapshotAt !== undefined && this.rejectedRows === 0) await this.endLacking(snapshotAt);
  }

  private readonly nameOf = ({ field }: Slot) => quoteName(field.name);

  private get lacking(): string {
    return `current_rows anti join batch using (${this.keys.map(this.nameOf)})`;
  }

  private async view(parts: Part[], memory: Part[]): Promise<void> {
    const { db, folder, table, layout, merge, slots } = this;
    const { store, rules } = table;
    const own = { store, mapping: 'name', layout: { ...layout, fields: [...layout.fields, DELETED] } };
    await addView(db.connection, folder, own, parts.map(asDataFile), 'batch');
    const keys = this.keys.map(({ field }) => field);
    const all = [...table.files.values()];
    this.files = merge.isMirror ? all : await mayHoldKeys(db, keys, all, (it) => table.boundsOf(it));
    await addView(
      db.connection,
      folder,
      { store, ...rules, layout },
      this.files.map((it) => table.describe(it)),
      't',
    );
    const [end] = merge.isMirror ? withRole(slots, 'end') : [];
    await db.connection.run(`create view current_rows as from t ${end ? `where ${this.nameOf(end)} is null` : ''}`);

    const fields = memoryFields(layout.fields);
    const named = keys.flatMap(({ name }) => findField(fields, name) ?? []);
    this.remembered = await mayHoldKeys(db, named, memory, boundsInStats);
    const kept = { store, mapping: 'none', layout: { fields, partitionBy: [] } };
    await addView(db.connection, folder, kept, this.remembered.map(asDataFile), 'memory');
  }

  private gather(): Promise<void> {
    const { deciding, merge, keys, nameOf } = this;
    const select = (origin: number, gone: string) =>
      `select ${idOf(origin)} as id, ${origin}::tinyint as origin, ${gone}::tinyint as gone, ${FILE_NUMBER} as file, ${ROW_NUMBER} as row,
         ${deciding.map((it) => `${nameOf(it)} as ${it.as}`)}`;
    const ofKeys = `semi join batch using (${keys.map(nameOf)})`;
    return this.db.create(
      CHANGES,
      `${select(From.batch, IS_DELETE)} from batch
       union all ${select(From.table, '0')} from current_rows ${ofKeys}
       union all ${select(From.memory, IS_DELETE)} from memory ${ofKeys} where ${remembersValues(merge) || IS_DELETE}`,
    );
  }

  /** Deletes the keys that a snapshot lacks or, in a history, ends their versions. */
  private async endLacking(time: number): Promise<void> {
    const { db, slots, placing, nameOf, lacking } = this;
    const [[start], [end]] = [withRole(slots, 'start'), withRole(slots, 'end')];
    await db.connection.run(
      `insert into ${LEAVING} select ${FILE_NUMBER}, ${ROW_NUMBER}, ${end !== undefined} from ${lacking}`,
    );
    if (!end) return;
    const ofEmpty = `try_cast(${quoteText(new Date(time).toISOString())} as ${sqlType(end.field.type)})`;
    const ended = (it: Slot) =>
      `${it === end ? `coalesce((select ${nameOf(start)} from batch limit 1), ${ofEmpty})` : nameOf(it)} as ${it.as}`;
    const id = `${idOf(From.table)} as id`;
    await db.connection.run(
      `insert into ${WRITES} by name select ${id}, ${slots.map(ended)} from ${lacking};
       insert into ${COMING} select ${id}, ${placing.map(ended)}, ${placing.includes(end) ? 'null' : FILE_NUMBER}, true from ${lacking}`,
    );
  }
}
