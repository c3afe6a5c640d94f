import { Refusal } from '../errors.js';
import { backticked as quote } from '../schema/names.js';
import type { Reshaper } from './dialect.js';

const NAME = /`(?:[^`]|``)*`/g;
const TEXT = /'(?:[^'\\]|''|\\.)*'/g;

/**
 * DDL commits by itself, so the new values wait in invisible columns, and one atomic statement puts those in the places
 * of the old ones. That statement has to make their indexes again.
 */
export const mysqlReshaper: Reshaper = {
  begin: (table, books) => [`lock tables ${table} write, ${table} as t write, ${books} write`],
  needsHelper: () => true,
  helperOptions: 'null invisible',
  async finish(driver, name, columns, drops) {
    const table = name.map(quote).join('.');
    const [, definition] = Object.values((await driver.query(`show create table ${table}`)).rows[0]);
    const lines = String(definition)
      .split('\n')
      .flatMap((it) => (it.startsWith('  ') ? it.trim().replace(/,$/, '') : []));
    const own = new Map(lines.flatMap((it) => (it[0] === '`' ? [[it.match(NAME)?.[0] ?? '', it]] : [])));
    const renamed = new Map(columns.flatMap(({ old, name: now }) => (old ? [[quote(old), quote(now)]] : [])));
    const going = [...renamed.keys(), ...drops.map(quote)];
    const refuse = (column: string, why: string) =>
      new Refusal(
        `Nothing was changed, as the column ${column} of ${table} ${why}. Change that with ALTER TABLE first.`,
      );

    const clauses = going.map((it) => `drop column ${it}`);
    for (const line of lines.filter((it) => it[0] !== '`')) {
      const start = line.indexOf('(');
      const used = (line.slice(start).replace(TEXT, '').split(' REFERENCES ')[0].match(NAME) ?? []).filter((it) =>
        going.includes(it),
      );
      if (used.length === 0) continue;
      if (!/^(PRIMARY |UNIQUE |FULLTEXT )?KEY /.test(line)) throw refuse(used[0], 'is in a constraint');
      if (used.some((it) => !renamed.has(it))) throw refuse(used[0], 'is in an index');
      const index = line.startsWith('PRIMARY') ? 'primary key' : `index ${line.match(NAME)?.[0]}`;
      clauses.push(
        `drop ${index}`,
        `add ${line.slice(0, start)}${line.slice(start).replace(NAME, (it) => renamed.get(it) ?? it)}`,
      );
    }
    const helpers = columns.map(({ helper = '' }) => quote(helper));
    const order = [...own.keys()].filter((it) => !helpers.includes(it) && !drops.map(quote).includes(it));
    const places = [...order, ...columns.flatMap(({ old, name: now }) => (old ? [] : quote(now)))];
    for (const [at, place] of places.entries()) {
      const column = columns.find(({ old, name: now }) => quote(old ?? now) === place);
      if (!column) continue;
      const before = own.get(place)?.slice(place.length) ?? '';
      const bare = before.replace(TEXT, "''");
      if (/AUTO_INCREMENT|GENERATED ALWAYS/.test(bare)) throw refuse(place, 'is filled by the server');
      if (column.isRetyped && /DEFAULT (?!NULL)/.test(bare)) throw refuse(place, 'has a default');
      const notes = `${/ NOT NULL/.test(bare) ? 'not null' : 'null'}${/ COMMENT '.*'/.exec(before)?.[0] ?? ''}`;
      // MariaDB spells JSON as text with a check that names the column.
      const sql =
        !column.old || column.isRetyped ? `${column.sql} ${notes}` : /json_valid/.test(bare) ? `json ${notes}` : before;
      const position = at === 0 ? 'first' : `after ${renamed.get(places[at - 1]) ?? places[at - 1]}`;
      clauses.push(`change column ${quote(column.helper ?? '')} ${quote(column.name)} ${sql} ${position}`);
    }
    return [`alter table ${table} ${clauses.join(', ')}`];
  },
  end: ['unlock tables'],
};
