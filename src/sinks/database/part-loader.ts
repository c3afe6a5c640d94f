import { type Connection, isDatabaseFault } from '../../databases/connection.js';
import type { SqlColumn, TextRow } from '../../databases/dialect.js';
import { Refusal } from '../../errors.js';
import { withMembers } from '../../loading/parts/unfit-keys.js';
import { isSameType } from './fitting.js';
import { columnSlots, type Merged, StagedMerge, type Unplaced } from './merge.js';
import type { StagedPart } from './parts.js';
import type { Rejection } from './rejected-rows.js';
import type { SnapshotKeys } from './snapshot.js';
import { appendOf, castOf, namesOf, type Route, STAGE } from './statements.js';
import type { Target } from './targets.js';
import { wholeText } from './text-rows.js';

const PROBE = '_longshore_probe';
/** Rows that were refused together are tried again in this many pieces. */
const PIECES = 16;
/** A merge takes dozens of statements however few its rows, so it is tried fewer times. */
const MERGED_PIECES = 3;
const SHORT_STRING = 9;

export interface Destination {
  connection: Connection;
  table: string;
  columns: SqlColumn[];
  refusesBulk?: boolean;
  /** The columns that any part of the batch fills. */
  filled: Target[];
  merged?: Merged;
  /** Takes each row's key. Without `merged`, that is all that happens to a row. */
  snapshot?: SnapshotKeys;
  batchsize: number;
  /** The source's URL, which the parts' paths are below. */
  root: string;
  /** `index` is the row's place in its part. */
  onRejected(rejection: Rejection, index: number): Promise<void>;
  onRescued(): void;
  /** Stores a row that cannot be sent, and says where. */
  setAside(name: string, row: Buffer, index: number): Promise<string>;
}

/**
 * Puts one part into the table, inside the commit's transaction. Its bytes go straight in if they can. Otherwise they
 * go to a temporary table that refuses nothing, and from there in ever smaller ranges, until each bad row is alone.
 */
export class PartLoader {
  private readonly connection: Connection;
  private readonly routes: Route[];
  private readonly merge: StagedMerge | undefined;
  private readonly tooLarge = new Map<number, string>();
  private indexOf = (n: number) => n;
  private hasProbe = false;

  constructor(
    private readonly part: StagedPart,
    private readonly into: Destination,
  ) {
    this.connection = into.connection;
    this.routes = part.columns.map((from, index) => {
      const to =
        (from.role === 'deleted' ? from : undefined) ??
        into.columns.find(({ name }) => name === from.name) ??
        into.columns.find(({ name }) => name.toLowerCase() === from.name.toLowerCase());
      if (!to)
        throw new Refusal(
          `The table ${into.table} lost its column ${from.name} during a commit. Run the stream again.`,
        );
      return { from, to, staged: `c${index}` };
    });
    const { connection, table, merged, filled, columns } = into;
    if (merged && ['order', 'key'].every((role) => part.columns.some((it) => it.role === role)))
      this.merge = new StagedMerge(connection, table, merged, columnSlots(filled, columns, merged), this.routes);
  }

  async load(): Promise<void> {
    const { routes, connection } = this;
    const isDirect =
      !(this.merge ?? this.into.snapshot) &&
      !this.into.refusesBulk &&
      routes.every(({ from, to }) => !to.isParsed && isSameType(from.type, to.type));
    const copy = () => this.send(this.into.table, namesOf(routes, connection.dialect));
    if (!isDirect || (await this.attempt(copy)) !== undefined) await this.loadByStage();
    for (const [index, url] of this.tooLarge) {
      const reason = `The row is larger than the server takes (max_allowed_packet). Its values are in ${url}`;
      const columns = routes.map(({ to }) => to.name);
      await this.into.onRejected({ file: this.fileOf(index), reason, row: JSON.stringify({ columns }) }, index);
    }
  }

  private send(table: string, columns: string[]): Promise<void> {
    const { part, into, tooLarge } = this;
    return this.connection.call((driver) =>
      driver.load({ table, columns, batchsize: into.batchsize }, part.read(), async (row, index) => {
        if (!tooLarge.has(index)) tooLarge.set(index, await into.setAside(`${part.path}-${index}.sql`, row, index));
      }),
    );
  }

  /** Undefined if it worked, and otherwise why the server refused it. Then nothing of it is left. */
  private async attempt(job: () => Promise<unknown>): Promise<string | undefined> {
    let reason: string | undefined;
    await this.connection.run('savepoint longshore');
    try {
      await job();
    } catch (error) {
      if (!isDatabaseFault(error, 'refused')) throw error;
      reason = error.reason;
      await this.connection.run('rollback to savepoint longshore');
    }
    await this.connection.run('release savepoint longshore');
    return reason;
  }

  private async loadByStage(): Promise<void> {
    const { routes, connection } = this;
    const { dialect } = connection;
    // A table can have more short strings than long ones, and no value in a part is longer than its column allows.
    const typeOf = ({ type, maxLength = Infinity }: SqlColumn) =>
      maxLength <= SHORT_STRING ? `varchar(${maxLength})` : dialect.sqlOf(type);
    const columns = routes.map(({ from, staged }) => `${staged} ${typeOf(from)}`);
    await this.createTemporary(STAGE, [`n ${dialect.temporary.serial} primary key`, ...columns]);
    await this.send(
      STAGE,
      routes.map(({ staged }) => staged),
    );
    const [range] = await connection.rows(`select min(n) as low, max(n) as high, count(*) as total from ${STAGE}`);
    const [low, high, total] = [range.low, range.high, range.total].map(Number);
    // A cluster numbers rows in steps.
    const step = Math.round((high - low) / (total - 1)) || 1;
    this.indexOf = (n) => [...this.tooLarge.keys()].reduce((at, gap) => at + Number(gap <= at), (n - low) / step);
    if (total > 0) await this.store(low, high);
    await connection.run(dialect.temporary.drop(STAGE), dialect.temporary.drop(PROBE));
  }

  private async createTemporary(name: string, columns: string[]): Promise<void> {
    const { dialect } = this.connection;
    const create = `create temporary table ${name} (${columns.join(', ')}) ${dialect.tableOptions('')}`;
    await this.connection.run(dialect.temporary.drop(name), create);
  }

  private async store(low: number, high: number): Promise<void> {
    const reason = await this.tryRange(low, high);
    if (reason === undefined) return;
    if (low === high) return this.storeAlone(low, reason);
    const size = Math.ceil((high - low + 1) / (this.merge ? MERGED_PIECES : PIECES));
    for (let start = low; start <= high; start += size) await this.store(start, Math.min(start + size - 1, high));
  }

  private async tryRange(low: number, high: number): Promise<string | undefined> {
    const { routes, connection, into } = this;
    const range = `n between ${low} and ${high}`;
    let unplaced: Unplaced = new Map();
    const reason = await this.attempt(async () => {
      await into.snapshot?.add(routes, range);
      if (this.merge) unplaced = await this.merge.apply(range);
      else if (!into.snapshot) await connection.run(...appendOf(into.table, routes, range, connection.dialect));
    });
    for (const [n, why] of unplaced) await this.storeAlone(n, why, false);
    return reason;
  }

  /** Rescues the values that their columns refuse. If that is not enough, the row is kept aside as it came. */
  private async storeAlone(n: number, reason: string, mayRescue = true): Promise<void> {
    const { routes, connection } = this;
    const { dialect } = connection;
    const list = routes.map(({ from, staged }) => `${wholeText(dialect, staged, from.type)} as ${staged}`);
    const [row] = await connection.rows(`select ${list.join(', ')} from ${STAGE} where n = ${n}`);
    const file = this.fileOf(this.indexOf(n));
    const rescued = routes.find(({ from }) => from.role === 'rescued');
    const unfit = await this.findUnfit(
      n,
      routes.filter(
        (it) => mayRescue && !/^(rescued|key|sequence|deleted)$/.test(it.from.role ?? '') && row[it.staged] !== null,
      ),
    );
    if (rescued && unfit.length > 0) {
      const members = unfit.map((it): [string, string] => [it.from.comment ?? it.from.name, jsonOf(it, row)]);
      const json = withMembers(row[rescued.staged] ?? JSON.stringify({ _file_path: file ?? this.into.root }), members);
      const changes = [
        ...unfit.map(({ staged }) => `${staged} = null`),
        `${rescued.staged} = ${dialect.literal(json)}`,
      ];
      await connection.run(`update ${STAGE} set ${changes.join(', ')} where n = ${n}`);
      if ((await this.tryRange(n, n)) === undefined) return this.into.onRescued();
    }
    // With its order, so that a retry cannot put it over a newer row.
    const members = routes.map((it) => `${JSON.stringify(it.to.name)}:${jsonOf(it, row)}`);
    await this.into.onRejected({ file, reason, row: `{${members.join(',')}}` }, this.indexOf(n));
  }

  /** Tries the values in a table with the same types and no constraints: all at once, and if that fails one by one. */
  private async findUnfit(n: number, suspects: Route[]): Promise<Route[]> {
    const { connection } = this;
    const { dialect } = connection;
    if (suspects.length === 0) return [];
    if (!this.hasProbe)
      await this.createTemporary(PROBE, [
        // Some servers refuse a table without a key.
        `n ${dialect.temporary.serial} primary key`,
        ...this.routes.map(({ staged, to }) => `${staged} ${to.sql} null`),
      ]);
    this.hasProbe = true;
    const refuses = async (routes: Route[]) => {
      const select = `select ${routes.map((it) => castOf(it, dialect)).join(', ')} from ${STAGE} where n = ${n}`;
      const insert = dialect.insertFrom(
        PROBE,
        routes.map(({ staged }) => staged),
        select,
      );
      return (await this.attempt(() => connection.run(insert))) !== undefined;
    };
    const unfit: Route[] = [];
    if (await refuses(suspects)) for (const route of suspects) if (await refuses([route])) unfit.push(route);
    return unfit;
  }

  private fileOf(index: number): string | undefined {
    const [, path] = this.part.files.findLast(([start]) => start <= index) ?? [];
    if (!path) return undefined;
    return /^(\/|\w+:\/\/)/.test(path) ? path : this.into.root + path;
  }
}

/** As text, which no server rounds. */
function jsonOf({ from, staged }: Route, row: TextRow): string {
  const text = row[staged];
  if (text === null || from.type.kind !== 'float') return JSON.stringify(text);
  const spellings = [6, 7, 8, 9].map((digits) => Number(Number(text).toPrecision(digits)));
  return JSON.stringify(String(spellings.find((it) => it !== 0 && Math.fround(it) === Number(text)) ?? text));
}
