import type { DuckDBConnection } from '@duckdb/node-api';
import type { NotationOptions } from '../../../columns/notation.js';
import { usesKind } from '../../../schema/data-type.js';
import { quoteText } from '../../../sql/duckdb.js';
import { PLACEHOLDER } from '../../merge/options.js';
import { CHANGES, type Slot, type Workspace } from '../../merge/workspace.js';

/** Works out a merge in DuckDB. */
export class LocalWorkspace implements Workspace {
  constructor(
    readonly connection: DuckDBConnection,
    readonly notations: NotationOptions[],
  ) {}

  readonly literal = quoteText;
  readonly digest = (expressions: string[]) => `md5_number(to_json([${expressions}]))`;
  readonly text = (expression: string, { field: { type } }: Slot) => {
    // to_json would spell 1 and "1" alike.
    if (usesKind(type, 'variant')) return `if(${expression} is null, null, ${expression}::variant::json::varchar)`;
    return /^(struct|array|map)$/.test(type.kind) ? `to_json(${expression})::varchar` : `${expression}::varchar`;
  };
  readonly isPlaceholder = (expression: string) => `${expression} = ${quoteText(PLACEHOLDER)}`;

  async create(name: string, select: string): Promise<void> {
    await this.connection.run(`create or replace table ${name} as ${select}`);
  }

  async release(name: string): Promise<void> {
    await this.connection.run(`drop table ${name}`);
  }

  async fill(name: string, columns: string[], rows: number[][]): Promise<void> {
    await this.connection.run(`create or replace table ${name} (${columns.map((it) => `${it} bigint`)})`);
    const appender = await this.connection.createAppender(name);
    for (const row of rows) {
      for (const value of row) appender.appendBigInt(BigInt(value));
      appender.endRow();
    }
    appender.closeSync();
  }

  async rows(select: string): Promise<(string | null)[][]> {
    const rows = (await this.connection.runAndReadAll(select)).getRows();
    return rows.map((row) => row.map((value) => (value === null ? null : String(value))));
  }

  /** Whole numbers, and times in UTC as ISO 8601 writes them, are what nearly all feeds have. */
  async quickRank({ as }: Slot): Promise<string | undefined> {
    if (this.notations.some((it) => it.dateFormat ?? it.timestampFormat ?? it.timestampNTZFormat)) return undefined;
    for (const [pattern, type] of [
      ['[0-9]{1,38}', 'hugeint'],
      ['[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-2][0-9](:[0-5][0-9]){2}(\\.[0-9]{1,6})?Z', 'timestamp'],
    ]) {
      const isOther = `not regexp_full_match(${as}, '${pattern}') or try_cast(${as} as ${type}) is null`;
      const others = await this.rows(`select 1 from ${CHANGES} where ${as} is not null and (${isOther}) limit 1`);
      if (others.length === 0) return `c.${as}::${type}`;
    }
    return undefined;
  }
}
