import type { NotationOptions } from '../../columns/notation.js';
import type { Connection } from '../../databases/connection.js';
import type { SqlColumn } from '../../databases/dialect.js';
import { PLACEHOLDER } from '../merge/options.js';
import type { Slot, Workspace } from '../merge/workspace.js';
import { wholeText } from './text-rows.js';

const ROWS_A_STATEMENT = 5000;
const ID: SqlColumn = { name: 'id', sql: 'bigint', type: { kind: 'long' } };

/** Works out a merge in temporary tables of the server, so that its types and collations decide which keys are equal. */
export class ServerWorkspace implements Workspace {
  private readonly made = new Set<string>();

  constructor(
    private readonly connection: Connection,
    readonly notations: NotationOptions[],
  ) {}

  readonly literal = (text: string) => this.connection.dialect.literal(text);
  readonly digest = (expressions: string[]) => this.connection.dialect.hashOfRow(expressions);

  /** Makes an empty table. */
  async define(name: string, columns: string[], joinedBy: SqlColumn[] = []): Promise<void> {
    const { dialect } = this.connection;
    this.made.add(name);
    await this.connection.run(...dialect.temporary.renew(name, columns, joinedBy));
  }

  async create(name: string, select: string, joinedBy: 'id' | Slot[] = []): Promise<void> {
    const columns =
      joinedBy === 'id' ? [ID] : joinedBy.flatMap(({ as, column }) => (column ? { ...column, name: as } : []));
    const { temporary } = this.connection.dialect;
    this.made.add(name);
    await this.connection.run(...temporary.refill(name, select, columns));
  }

  async fill(name: string, columns: string[], rows: number[][]): Promise<void> {
    await this.define(
      name,
      columns.map((it, at) => `${it} bigint${at === 0 ? ' primary key' : ''}`),
    );
    for (let at = 0; at < rows.length; at += ROWS_A_STATEMENT)
      await this.connection.run(
        `insert into ${name} values ${rows.slice(at, at + ROWS_A_STATEMENT).map((it) => `(${it})`)}`,
      );
  }

  async rows(select: string): Promise<(string | null)[][]> {
    return (await this.connection.rows(select)).map(Object.values);
  }

  text(expression: string, { field: { type } }: Slot): string {
    return wholeText(this.connection.dialect, expression, type);
  }

  isPlaceholder(expression: string, slot: Slot): string {
    const { exactText } = this.connection.dialect;
    return `${exactText(slot.field.type.kind === 'binary' ? expression : this.text(expression, slot))} = ${this.literal(PLACEHOLDER)}`;
  }

  /** Before rows with other columns come, and so that no copy of the rows stays with the connection. */
  async clear(): Promise<void> {
    await this.connection.run(...[...this.made].map(this.connection.dialect.temporary.drop));
    this.made.clear();
  }
}
