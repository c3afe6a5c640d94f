import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { mapConcurrently } from '../../../concurrency.js';
import { Refusal } from '../../../errors.js';
import { deleteParts } from '../../../loading/delete-parts.js';
import type { Part } from '../../../loading/task.js';
import { CALENDAR_MARK } from '../../../parquet/calendar.js';
import { usesKind } from '../../../schema/data-type.js';
import { quoteName, quoteText } from '../../../sql/duckdb.js';
import { writable } from '../../../sql/projection.js';
import { DELETED_COLUMN } from '../../merge/options.js';
import { REJECTED } from '../../merge/ordering.js';
import { REMEMBERED } from '../../merge/resolve.js';
import { CHANGES, From, withRole } from '../../merge/workspace.js';
import { CHANGE_FOLDER, CHANGE_TYPE } from '../change-feed.js';
import { urlIn } from '../data-files.js';
import { labelIn } from '../labels.js';
import { checkCount } from '../rewrite.js';
import type { Change, LakeFile, LakeTable } from '../table.js';
import { addView, FILE_NUMBER, ROW_NUMBER } from '../view.js';
import type { Assembly } from './assemble.js';
import {
  asDataFile,
  BATCH_VALUES,
  COMING,
  COMING_VALUES,
  type Comparison,
  LEAVING,
  memoryFields,
} from './comparison.js';
import { type Memory, REJECTED_FOLDER } from './memory.js';

/** A file of remembered changes below this size takes in the next ones, so that there are never many. */
const SMALL_MEMORY = 1 << 20;
const MEMORY_ROWS = 250_000;
/** A file that would have a larger share of its rows hidden is rewritten instead. */
const MOST_HIDDEN = 0.5;

/** Turns what a comparison has found into files. Until they are committed, `discard` takes all of them back. */
export class Outcome<File extends LakeFile> {
  private readonly written: Pick<Part, 'path'>[] = [];
  /** Rows on their way to a task, which may run on another machine. */
  private readonly passing: Part[] = [];
  private readonly named: string;

  constructor(
    private readonly found: Comparison<File>,
    private readonly table: LakeTable<File>,
    private readonly places: { scratch: string; folder: string; tasks: number },
  ) {
    this.named = String(found.slots.map(({ as, field }) => `${as} as ${quoteName(field.name)}`));
  }

  /** `rowsAFile` is about how many rows fill one of the table's files. */
  async change(rowsAFile: number): Promise<Change<File>> {
    const { table, found } = this;
    const { db, files, layout, placing } = found;
    const places = new Map<number, number[]>();
    const leaving = await db.connection.runAndReadAll(
      `select file, list(row::double order by row) from ${LEAVING} group by 1`,
    );
    for (const [number, rows] of leaving.getRowsJS()) places.set(Number(number), rows as number[]);
    const hides = [...places].filter(([number, rows]) => {
      const { rows: all = 0, hidden } = table.describe(files[number]);
      return table.mayHideRows && rows.length + (hidden?.count ?? 0) <= MOST_HIDDEN * all;
    });
    for (const [number] of hides) places.delete(number);

    // A row stays in the file of the one that it replaces, and the others are sorted, so that files keep apart by their keys.
    const isRewritten = `coalesce(file in (select unnest([${[...places.keys()]}]::integer[])), false)`;
    await db.create(
      'homes',
      `select id, file::bigint as home from ${COMING} where ${isRewritten}
       union all select id, -1 - (row_number() over (order by ${placing.map(({ as }) => as)}) - 1) // ${rowsAFile} from ${COMING} where not ${isRewritten}`,
    );
    const homes = await this.pass(
      `select ${this.named}, home as "longshore home" from ${COMING_VALUES} join homes using (id)`,
    );
    const [[coming]] = await db.rows(`select count(*) from ${COMING}`);
    checkCount([...homes.values()].flat(), Number(coming));
    const assemblies = [...new Set([...places.keys(), ...homes.keys()])].map((home): Assembly<File> => {
      const file = files[home];
      const old = file && { file, places: Float64Array.from(places.get(home) ?? []) };
      const label = file ? labelIn(file.path) : layout.label;
      // Within a file the rows are in no order, so it is better a little large than cut in two.
      const targetFileSize = (file ? 1 : 2) * layout.targetFileSize;
      return {
        layout: { ...layout, label, targetFileSize },
        rules: table.rules,
        old,
        fresh: homes.get(home) ?? [],
        folder: '',
      };
    });
    return {
      removes: [...places.keys()].map((number) => files[number]),
      hides: hides.map(([number, rows]) => ({ file: files[number], places: rows })),
      adds: await this.assemble(assemblies.sort((a, b) => (b.old?.file.size ?? 0) - (a.old?.file.size ?? 0))),
      changes: table.rules.hasChangeFeed ? await this.changeFeed() : [],
    };
  }

  /** The memory's files afterwards. They are `before` themselves if nothing has changed. */
  async remember(before: Part[]): Promise<Pick<Memory, 'files'> & { addsValues: boolean }> {
    const { found, table, places } = this;
    const { db, slots, layout, remembered } = found;
    await db.create(
      'spent',
      `select file, row from ${CHANGES} anti join ${REMEMBERED} using (id) where origin = ${From.memory}`,
    );
    await db.create('fresh', `from ${CHANGES} semi join ${REMEMBERED} using (id) where origin <> ${From.memory}`);
    const touched = (await db.rows('select distinct file from spent')).map(([number]) => remembered[Number(number)]);
    const [[count, values]] = await db.rows('select count(*), count(*) filter (gone = 0) from fresh');
    if (touched.length === 0 && count === '0') return { files: before, addsValues: false };

    const small = before.filter((it) => it.size < SMALL_MEMORY && !touched.includes(it));
    const fields = memoryFields(layout.fields);
    const source = { store: table.store, mapping: 'none', layout: { fields, partitionBy: [] } };
    await addView(db.connection, places.scratch, source, small.map(asDataFile), 'small_memory');
    const ofDelete = withRole(slots, 'key', 'sequence', 'order', 'start');
    const fresh = slots.map((it) =>
      ofDelete.includes(it) ? it.as : found.deciding.includes(it) ? `if(gone = 0, ${it.as}, null)` : 'null',
    );
    const keys = withRole(slots, 'key').map(({ field }) => field.name);
    const names = fields.map(({ name }) => quoteName(name));
    const homes = await this.pass(
      `select *, (row_number() over (order by ${keys.map(quoteName)}) - 1) // ${MEMORY_ROWS} as "longshore home" from (
         select ${names} from memory m anti join spent s on s.file = m.${FILE_NUMBER} and s.row = m.${ROW_NUMBER}
           where ${FILE_NUMBER} in (select file from spent)
         union all select ${names} from small_memory
         union all select ${fresh}, gone = 1 as ${DELETED_COLUMN} from fresh)`,
    );
    const indexed = { count: 0, paths: keys.map((name) => [name]) };
    const { compression, targetFileSize, label } = layout;
    const plain = { kind: 'parquet', compression, targetFileSize, label, fields, partitionBy: [], indexed };
    const files = await this.assembleAll(homes, plain, places.folder);
    return {
      files: [...before.filter((it) => !touched.includes(it) && !small.includes(it)), ...files],
      addsValues: values !== '0',
    };
  }

  /** `fileColumn` tells each row's file. */
  async reject(batchId: number, streamId: string, fileColumn: string | undefined): Promise<Memory['rejected']> {
    const { db, slots, reasons, rejectedRows } = this.found;
    if (rejectedRows === 0) return [];
    const file = slots.find(({ field }) => field.name === fileColumn)?.as ?? 'null';
    const row = slots.map(
      ({ as, field }) => `${quoteText(field.name)}: ${as}${usesKind(field.type, 'variant') ? '::variant::json' : ''}`,
    );
    const groups = await db.rows(
      `select ${file}, count(*), string_agg(to_json({file_path: ${file}, reason: [${reasons.map(quoteText)}][reason + 1],
         row_data: {${row}, ${DELETED_COLUMN}: gone}})::varchar || chr(10), '' order by id)
       from ${BATCH_VALUES} join ${REJECTED} using (id) group by 1`,
    );
    return mapConcurrently(groups, 8, async ([url, rows, lines]) => {
      const path = `${this.places.folder}${REJECTED_FOLDER}batch-${batchId}-${randomUUID()}.ndjson`;
      this.written.push({ path });
      await this.table.store.write(path, Buffer.from(String(lines)));
      return { path, streamId, batchId, file: url, rows: Number(rows) };
    });
  }

  readonly discard = () => deleteParts(this.table.store, this.written.splice(0));
  /** Whatever becomes of the commit. */
  readonly tidy = () => deleteParts(this.table.store, this.passing.splice(0));

  private async changeFeed(): Promise<Part[]> {
    const { layout } = this.found;
    const homes = await this.pass(
      `select ${layout.fields.map(({ name }) => `t.${quoteName(name)}`)}, if(l.is_replaced, 'update_preimage', 'delete') as ${CHANGE_TYPE.name}, 0 as "longshore home" 
       from t join ${LEAVING} l on l.file = t.${FILE_NUMBER} and l.row = t.${ROW_NUMBER}
       union all select ${this.named}, if(is_update, 'update_postimage', 'insert'), 1
       from ${COMING_VALUES} join (select id, is_update from ${COMING}) using (id)`,
    );
    return this.assembleAll(homes, { ...layout, fields: [...layout.fields, CHANGE_TYPE] }, CHANGE_FOLDER);
  }

  /** Stores the rows of a query for the tasks, by its last column. */
  private async pass(query: string): Promise<Map<number, Part[]>> {
    const { scratch, folder } = this.places;
    const mark = `kv_metadata {${quoteName(CALENDAR_MARK.key)}: ${quoteText(CALENDAR_MARK.value)}}`;
    const answer = await this.found.db.connection.runAndReadAll(
      `copy (${writable(this.found.layout.fields).join(query)}) to ${quoteText(join(scratch, randomUUID()))}
       (format parquet, compression snappy, partition_by ("longshore home"), ${mark}, write_bloom_filter false, return_stats)`,
    );
    const homes = new Map<number, Part[]>();
    await mapConcurrently(answer.getRowObjectsJS(), 4, async ({ filename, file_size_bytes: size, count }) => {
      const home = Number(/=(-?\d+)[/\\][^/\\]*$/.exec(String(filename))?.[1]);
      const part = { path: `${folder}passing-${randomUUID()}.parquet`, size: Number(size), rows: Number(count) };
      homes.set(home, [...(homes.get(home) ?? []), part]);
      this.passing.push(part);
      await this.table.store.write(part.path, await readFile(String(filename)));
    });
    return homes;
  }

  private assembleAll(homes: Map<number, Part[]>, layout: Assembly['layout'], folder: string): Promise<Part[]> {
    return this.assemble([...homes.values()].map((fresh) => ({ layout, rules: this.table.rules, fresh, folder })));
  }

  private async assemble(assemblies: Assembly<File>[]): Promise<Part[]> {
    const { table } = this;
    const results = await mapConcurrently(assemblies, this.places.tasks, async (assembly) => {
      const parts = await table.run('assemble', assembly);
      if ('reason' in parts)
        throw new Refusal(
          `${urlIn(table.store, parts.path)} cannot be rewritten, so the batch waits. ${parts.reason}. Restore the file.`,
        );
      this.written.push(...parts);
      return parts;
    });
    return results.flat();
  }
}
