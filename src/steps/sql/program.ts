import type { Held } from '../../checkpoint/receipt.js';
import { FILE_PATH } from '../../columns/rescued.js';
import type { LineageColumns } from '../../columns/row-rules.js';
import { Refusal, RowFault } from '../../errors.js';
import type { Part } from '../../loading/task.js';
import { type Field, findField, STRING } from '../../schema/data-type.js';
import type { LineageOptions } from '../../sinks/output.js';
import { LINEAGE_COLUMNS } from '../../sinks/output.js';
import { quoteName, quoteText, withDuckDb } from '../../sql/duckdb.js';
import type { ObjectStore } from '../../storage/store.js';
import type { LookupRows, StepsSpec } from '../spec.js';
import { LINK } from '../spec.js';
import { nodesIn } from './carry.js';
import { type Carrying, carrierOf, findTie, hiddenFields, unpacked } from './carrying.js';
import { BATCH_COLUMNS, Expectations, extended } from './expectations.js';
import { traceColumns } from './lineage.js';
import { Mask, type OwnColumns } from './mask.js';
import { OriginColumns } from './origin-columns.js';
import { resultSchema } from './result-schema.js';
import { aggregateNames, isRowWise } from './row-wise.js';
import { castAll, Sandbox, timeLiteral, written } from './sandbox.js';
import { stored, type Table } from './stored.js';
import { UserSql } from './user-sql.js';
import type { Frame } from './windows.js';

export interface Input {
  batchId: number;
  time: number;
  /** Every part fits it. */
  schema: Field[];
  /** The query runs once for each. */
  frames: Frame[];
  /** The batch's own parts, if values that they have rescued must not be lost unnoticed. */
  withRescues: Part[];
  /** Rows whose rescued values the query leaves out are written for a sink. Otherwise they are only counted. */
  storesRescues?: boolean;
  /** The parts have its hidden columns, and so will the results. */
  carrying?: Carrying;
  /** The parts' column that names each row's file. */
  link?: string;
  loadedAt: number;
  /** The results keep that column, if their rows still have one file each. */
  keepsLink?: boolean;
  /** The names of a sink's columns for that and for `loadedAt`. With them, the sink may take the result as it is. */
  stamps?: LineageColumns;
}

/** How many rows have rescued values that are in no sink, by the URL of their file. Null if a row does not tell it. */
export type LeftOut = Map<string | null, number>;

type Takes = 'result' | 'quarantine' | 'rescued';

/** Rows, by the sinks that take them; and how many did not meet each expectation. */
export type Outcome = Partial<Record<Takes, Held>> & { unmet: Record<string, number>; leftOut?: LeftOut };

const NOTHING: Carrying = { columns: [], byOrder: [] };

/** A stream's transform and expectations. It turns parts into parts, and knows nothing of receipts or sinks. */
export class Program {
  lookups: LookupRows = new Map();

  private constructor(
    private readonly query: UserSql | undefined,
    private readonly checks: Expectations,
    private readonly own: OwnColumns,
    private readonly isWindow: boolean,
    private readonly names: Required<LineageColumns>,
  ) {}

  static parse(
    { transform, window, expectations }: Pick<StepsSpec, 'transform' | 'window' | 'expectations'>,
    own: OwnColumns,
    options: LineageOptions,
  ): Promise<Program> {
    const names = {
      file: options.sourceFileColumn ?? LINEAGE_COLUMNS.file,
      time: options.loadTimeColumn ?? LINEAGE_COLUMNS.time,
    };
    return withDuckDb(async (connection) => {
      // A window's rows are written anew, since the parts that it keeps outlive the batch.
      const text = transform ?? (window && { text: 'from batch', place: 'window' });
      const query = text && (await UserSql.parse(connection, text, 'query'));
      return new Program(query, await Expectations.parse(connection, expectations), own, window !== undefined, names);
    });
  }

  get warnings(): string[] {
    return this.pieces.flatMap(({ warnings }) => warnings);
  }

  private get pieces(): UserSql[] {
    return [...(this.query ? [this.query] : []), ...this.checks.conditions];
  }

  /** The column of a batch with this schema whose values a column of the result has unchanged, if there is one. */
  originOf(column: string, schema: Field[]): string | undefined {
    const { query } = this;
    if (!query) return column;
    const own = schema.map(({ name }) => name);
    // A column that the batch lacks so far would come through a star.
    const [found = []] = [own, [...own, column]]
      .map((names) => traceColumns(query.tree, names).filter(({ name }) => name === column.toLowerCase()))
      .filter((it) => it.length > 0);
    return found.length === 1 ? found[0].origin : undefined;
  }

  /** Whether it names a table of this name. */
  reads(table: string): boolean {
    const nodes = nodesIn<{ table_name?: string }>(
      this.pieces.map(({ tree }) => tree),
      true,
    );
    return [...nodes].some((it) => it.table_name?.toLowerCase() === table.toLowerCase());
  }

  /** Whether the same files give the same rows, however they are divided among batches. */
  async isRowWise(): Promise<boolean> {
    return !this.isWindow && (!this.query || isRowWise(this.query.tree));
  }

  /**
   * Refuses SQL that does not fit a batch of this schema. Returns the result's columns, and whether its rows still
   * say which file they came from, in `fileColumn` if the result has that.
   */
  check(
    schema: Field[],
    signal: AbortSignal,
    carrying = NOTHING,
  ): Promise<{ schema: Field[]; namesFiles(fileColumn: string): boolean }> {
    return Sandbox.use({ parts: [], isOrdered: false, signal, lookups: this.lookups }, async (sandbox) => {
      await sandbox.setBatch(0, 0);
      for (const piece of this.pieces) await piece.prepare(sandbox.connection);
      const input = { carrying, loadedAt: 0, keepsLink: true };
      const plan =
        this.query && (await this.plan(sandbox, this.query, { schema, files: [], link: LINK }, undefined, input));
      const result = plan?.schema ?? schema;
      await sandbox.view('result', result, []);
      await this.checks.count(sandbox);
      const namesFiles = (column: string) =>
        (!plan || plan.hasLink) && (!findField(result, column) || plan?.origins.passesFile(column) === true);
      return { schema: result, namesFiles };
    });
  }

  /** Reads parts from `store`, and writes new ones there. */
  run(input: Input, store: ObjectStore, signal: AbortSignal): Promise<Outcome> {
    const { batchId, schema, frames, withRescues, link, carrying = NOTHING } = input;
    const { columns: carried } = carrying;
    const parts = [...new Set([...frames.flatMap((it) => it.parts), ...withRescues])];
    return Sandbox.use(
      { store, parts, isOrdered: this.query?.isOrdered ?? false, signal, lookups: this.lookups },
      async (sandbox) => {
        const tables: Partial<Record<Takes, Table>> = {};
        const add = (takes: Takes, table: Table) => {
          tables[takes] = { ...table, files: [...(tables[takes]?.files ?? []), ...table.files] };
        };
        const unmet = this.checks.noneUnmet();
        const mask = this.query && new Mask(this.query.tree, schema, this.own);
        mask?.install(sandbox.connection);
        for (const piece of this.pieces) await piece.prepare(sandbox.connection);
        for (const { time, parts } of frames) {
          await sandbox.setBatch(batchId, time);
          const result = await this.transform(
            sandbox,
            { schema, files: sandbox.filesOf(parts), link },
            mask,
            input,
            time,
          );
          const [passing, quarantined] = await this.checks.judge(sandbox, result, carried, unmet);
          if (result.mayTie) await refuseTies(sandbox, passing, carrying);
          add('result', passing);
          if (quarantined) add('quarantine', quarantined);
        }
        let leftOut: LeftOut | undefined;
        if (withRescues.length > 0) {
          await sandbox.setBatch(batchId, input.time);
          const loaded = { schema, files: sandbox.filesOf(withRescues), link };
          await sandbox.view('batch', [...schema, ...hiddenFields(loaded, carried)], loaded.files);
          const rows = await this.leftOut(sandbox, [tables.result, tables.quarantine], mask);
          if (input.storesRescues) add('rescued', await extended(sandbox, loaded, BATCH_COLUMNS, rows, carried));
          else leftOut = await this.countByFile(sandbox, rows);
        }
        return { ...(await stored(sandbox, tables, store)), unmet, leftOut };
      },
    );
  }

  private async describe({ connection }: Sandbox, query: UserSql): Promise<Field[]> {
    const result = await query.within(['from (', ') limit 0'], (statement) => connection.run(statement));
    const schema = resultSchema(result.columnNames(), result.columnTypes(), (why) => query.refuse(why));
    const rescued = findField(schema, this.own.rescuedColumn);
    if (rescued && rescued.type.kind !== 'string') throw query.refuse(`${rescued.name} must be VARCHAR, or left out`);
    return schema;
  }

  /** `mayTie` if several rows may have the same order. */
  private async transform(
    sandbox: Sandbox,
    batch: Table,
    mask: Mask | undefined,
    input: Input,
    time: number,
  ): Promise<Table & { mayTie?: boolean }> {
    const { query, isWindow } = this;
    if (!query) return batch;
    const { carrying = NOTHING, stamps, loadedAt } = input;
    const { schema, carrier, hasLink } = await this.plan(sandbox, query, batch, mask, input);
    const ifFree = (name: string | undefined) => (name && !findField(schema, name) ? name : undefined);
    const [link, stamp] = [hasLink ? (ifFree(stamps?.file) ?? LINK) : undefined, ifFree(stamps?.time)];
    const write = (hidden: string, sql?: string) => {
      const [before, after] = sandbox.copying(schema);
      const frame: [string, string] = [`${before}select ${castAll(schema, mask?.after)}${hidden} from (`, `)${after}`];
      return query.overRows(frame, (statement) => sandbox.connection.runAndReadAll(statement), sql);
    };
    const hidden = [
      link && carrier ? `, ${quoteName(carrier.column)}.${quoteName(batch.link ?? LINK)} as ${quoteName(link)}` : '',
      stamp ? `, ${timeLiteral(loadedAt)} as ${quoteName(stamp)}` : '',
      unpacked(carrying.columns, carrier, time, isWindow),
    ];
    const stats = await write(hidden.join(''), carrier?.sql).catch(async (error) => {
      // Only the user's own text can show where a value makes it fail.
      if (carrier && error instanceof Refusal) await write('');
      throw error;
    });
    return { schema, link, stamp, files: written(stats.getRowObjectsJS()), mayTie: carrier?.repeats ?? true };
  }

  /**
   * Makes the view `batch`, and finds the result's columns and the query as it carries hidden ones. One that cannot is
   * refused if a sink has nothing else to order rows by.
   */
  private async plan(
    sandbox: Sandbox,
    query: UserSql,
    batch: Table,
    mask: Mask | undefined,
    input: Pick<Input, 'carrying' | 'loadedAt' | 'keepsLink'>,
  ) {
    const { columns, byOrder } = input.carrying ?? NOTHING;
    const origins = new OriginColumns(query.tree, batch.schema, this.names);
    if (origins.lacksMetadata)
      throw query.refuse(
        'of _metadata, only file_path and file_name are there by themselves. For all of it, set metadataColumn=_metadata',
      );
    const splitting = origins.findSplitting()?.name;
    if (splitting)
      throw query.refuse(
        `it names ${splitting}, so * has that column too, and equal rows of two files would stay apart. ` +
          `Write * exclude (${splitting}), or select it by name`,
      );
    const table = { ...batch, schema: [...batch.schema, ...origins.fields] };
    const shown = origins.shown(batch.link, input.loadedAt, mask?.before);
    await sandbox.view('batch', table.schema, table.files, shown);
    const schema = origins.withoutStarred(await this.describe(sandbox, query));
    const link = input.keepsLink && !this.isWindow ? batch.link : undefined;
    const hidden = hiddenFields({ ...batch, link, stamp: undefined }, columns);
    if (hidden.length === 0) return { schema, origins, hasLink: false };
    const sql = await query.within(['', ''], async (it) => it);
    // A total has no file, so only a row's order is worth carrying through an aggregate.
    const aggregates = columns.length > 0 ? await aggregateNames() : undefined;
    const carrier = await carrierOf(sandbox, sql, { name: 'batch', table, shown }, hidden, aggregates);
    const hasLink = link !== undefined && carrier?.merges === false;
    // A window's rows are as new as the window.
    if (carrier || this.isWindow || byOrder.length === 0)
      return { schema, origins, hasLink, carrier: hasLink || columns.length > 0 ? carrier : undefined };
    throw query.refuse(
      `its rows cannot be traced to their files, so ${byOrder[0].url} could not tell which is newer. Set sequenceBy. ` +
        'To let the latest batch win, select batch_time and name that',
    );
  }

  /** A FROM clause for the rows of `batch` whose rescued values are not whole in any of `tables`. */
  private async leftOut(sandbox: Sandbox, tables: (Table | undefined)[], mask: Mask | undefined): Promise<string> {
    const { rescuedColumn } = this.own;
    const column = quoteName(rescuedColumn);
    const files = tables.flatMap((it) => (it && findField(it.schema, rescuedColumn) ? it.files : []));
    await sandbox.view('result', [{ name: rescuedColumn, type: STRING }], files);
    const orCorrupt = mask?.emptied ? ` or ${quoteName(mask.emptied)} is not null` : '';
    return `from batch anti join result using (${column}) where ${column} is not null${orCorrupt}`;
  }

  /** The path is found as text, since DuckDB refuses some JSON that was rescued for being odd. */
  private async countByFile({ connection }: Sandbox, from: string): Promise<LeftOut> {
    const lastMember = quoteText(`"${FILE_PATH}":("(?:[^"\\\\]|\\\\.)*")}$`);
    const answer = await connection.runAndReadAll(
      `select regexp_extract(${quoteName(this.own.rescuedColumn)}, ${lastMember}, 1), count(*) ${from} group by 1`,
    );
    const leftOut: LeftOut = new Map();
    for (const [json, rows] of answer.getRows()) {
      const url: string | null = json ? JSON.parse(String(json)) : null;
      leftOut.set(url, (leftOut.get(url) ?? 0) + Number(rows));
    }
    return leftOut;
  }
}

async function refuseTies(sandbox: Sandbox, rows: Table, carrying: Carrying): Promise<void> {
  const sink = carrying.byOrder.length > 0 && (await findTie(sandbox, rows, carrying));
  if (!sink) return;
  throw new RowFault(
    `The transform gives different rows with the same ${sink.keys.join(', ')}, and neither is newer, so ${sink.url} could keep either.`,
    'Set sequenceBy, or make the SQL give one row for each key.',
  );
}
