import type { Connection } from '../../databases/connection.js';
import type { SqlColumn } from '../../databases/dialect.js';
import { columnName as lakeColumnName } from '../../schema/names.js';
import { END_COLUMN, type MergeSpec, START_COLUMN } from '../merge/options.js';
import type { Shortfall } from '../sink.js';
import { castOf, type Route, STAGE } from './statements.js';
import { columnName } from './targets.js';
import { ServerWorkspace } from './workspace.js';

const SEEN = '_longshore_seen';

/** The keys of one snapshot, gathered from its parts. A mirror loses the rows of all others. */
export class SnapshotKeys {
  private readonly db: ServerWorkspace;
  /** The keys, and then in a history the start. */
  private readonly columns: SqlColumn[];
  private readonly current: string;
  private readonly isLacking: string;

  constructor(
    private readonly connection: Connection,
    private readonly table: string,
    existing: SqlColumn[],
    private readonly merge: MergeSpec,
  ) {
    const { dialect } = connection;
    const spellings = (name: string) => [name, lakeColumnName(name)].map((it) => columnName(it, dialect).toLowerCase());
    const named = (name: string) =>
      existing.filter((it) => spellings(name).includes(it.name.toLowerCase())).slice(0, 1);
    const keys = merge.keys.flatMap(named);
    this.db = new ServerWorkspace(connection, []);
    this.columns = [...keys, ...(merge.history ? named(START_COLUMN) : [])];
    this.current = merge.history ? `${dialect.quote(END_COLUMN)} is null` : '1 = 1';
    const isSame = keys.map(({ name }, at) => `s.c${at} = ${table}.${dialect.quote(name)}`).join(' and ');
    this.isLacking = `${this.current} and not exists (select 1 from ${SEEN} s where ${isSame})`;
  }

  begin(): Promise<void> {
    const { serial } = this.connection.dialect.temporary;
    return this.db.define(
      SEEN,
      [`id ${serial} primary key`, ...this.columns.map(({ sql }, at) => `c${at} ${sql} null`)],
      this.columns.slice(0, this.merge.keys.length).map((it, at) => ({ ...it, name: `c${at}` })),
    );
  }

  /** Takes in the staged rows that `range` picks. */
  async add(routes: Route[], range: string): Promise<void> {
    const { dialect } = this.connection;
    const values = this.columns.map(
      ({ name }) => routes.filter(({ to }) => to.name === name).map((it) => castOf(it, dialect))[0] ?? 'null',
    );
    const names = values.map((_, at) => `c${at}`);
    await this.connection.run(dialect.insertFrom(SEEN, names, `select ${values} from ${STAGE} where ${range}`));
  }

  async count(): Promise<Shortfall> {
    const { db, table } = this;
    await this.connection.run(...this.connection.dialect.temporary.analyze(SEEN));
    const countOf = async (where: string) =>
      Number((await db.rows(`select count(*) from ${table} where ${where}`))[0][0]);
    return { rows: await countOf(this.current), lacking: await countOf(this.isLacking) };
  }

  /** `time` dates a snapshot that has no rows. */
  async removeOthers(time: number): Promise<void> {
    const { connection, table, merge, db } = this;
    const { dialect } = connection;
    await connection.run(...dialect.temporary.analyze(SEEN));
    if (!merge.history) return void (await connection.run(`delete from ${table} where ${this.isLacking}`));
    const start = this.columns[this.columns.length - 1];
    const [[own] = []] = await db.rows(
      `select ${dialect.asText(`c${this.columns.length - 1}`, { kind: 'string' })} from ${SEEN} limit 1`,
    );
    const text = dialect.literal(own ?? new Date(time).toISOString().replace('T', ' ').replace('Z', '+00:00'));
    const end = dialect.cast(text, { kind: 'string' }, { ...start, isParsed: true }, false);
    await connection.run(`update ${table} set ${dialect.quote(END_COLUMN)} = ${end} where ${this.isLacking}`);
  }

  readonly end = () => this.db.clear();
}
