import { pipeline } from 'node:stream/promises';
import pg from 'pg';
import copy from 'pg-copy-streams';
import { Bytes } from '../columns/bytes.js';
import { codeOf, messageOf } from '../errors.js';
import { type DataType, MAX_DECIMAL_DIGITS, type SimpleKind, STRING } from '../schema/data-type.js';
import type { Dialect, Driver, RowReceiver, Selection, SqlColumn, SqlType, TableFacts } from './dialect.js';
import { STALLED_WRITER_SECONDS } from './dialect.js';
import { decodeCopy, encodeCopyRows, framedCopy, isDecoded, ROW_LIMIT } from './postgres-copy.js';
import { postgresGuards } from './postgres-guards.js';
import { checkSessionKind, clientFor } from './postgres-login.js';
import { postgresReshaper } from './postgres-reshape.js';

const { escapeIdentifier: quote, escapeLiteral: literal } = pg;

/** As `format_type` spells them. */
const TYPES: Record<SimpleKind, string> = {
  string: 'text',
  variant: 'json',
  binary: 'bytea',
  boolean: 'boolean',
  short: 'smallint',
  byte: 'smallint',
  integer: 'integer',
  long: 'bigint',
  float: 'real',
  double: 'double precision',
  date: 'date',
  timestamp: 'timestamp with time zone',
  timestamp_ntz: 'timestamp without time zone',
};
const TEXT_TYPES = /^(text|json|character varying|varchar|character|char|bpchar)$/;
const SYSTEM_COLUMNS = /^(tableoid|xmin|xmax|cmin|cmax|ctid)$/;

function typeOf(sql: string): SqlType {
  if (sql.endsWith('[]')) return { sql, type: STRING, isParsed: true, element: typeOf(sql.slice(0, -2)).type };
  const [modifier = '', first, second = '0'] = /\s*\((\d+)(?:,\s*(-?\d+))?\)/.exec(sql) ?? [];
  const name = sql.replace(modifier, '').toLowerCase();
  const size = first === undefined ? undefined : Number(first);
  const scale = Number(second);
  const kind = (Object.keys(TYPES) as SimpleKind[]).find((it) => TYPES[it] === name);
  if (TEXT_TYPES.test(name)) return { sql, type: STRING, maxLength: size };
  if (kind?.startsWith('timestamp')) {
    return { sql, type: { kind: 'timestamp' }, hasNoZone: kind === 'timestamp_ntz', fractionDigits: size };
  }
  if (kind) return { sql, type: { kind } };
  if (name === 'numeric' && size !== undefined && size <= MAX_DECIMAL_DIGITS && scale >= 0 && scale <= size) {
    return { sql, type: { kind: 'decimal', precision: size, scale } };
  }
  const fractionDigits = name === 'numeric' && size ? Math.max(scale, 0) : /^time/.test(name) ? size : undefined;
  return { sql, type: STRING, isParsed: true, fractionDigits };
}

function sqlOf(type: DataType): string {
  if (type.kind === 'decimal') return `numeric(${type.precision},${type.scale})`;
  // Unlike jsonb, json keeps a number's spelling, and can hold \u0000.
  return type.kind === 'struct' || type.kind === 'array' || type.kind === 'map' ? 'json' : TYPES[type.kind];
}

class PostgresDriver implements Driver {
  readonly textKey = 'text';
  readonly roundsJson = false;
  readonly requiresKey = false;
  isBroken = false;

  constructor(private readonly client: pg.Client) {
    client.on('error', () => {
      this.isBroken = true;
    });
  }

  async query(sql: string) {
    const { rows, rowCount } = await this.client.query(sql);
    return { rows, changed: rowCount ?? 0 };
  }

  async describeTable(name: string[]): Promise<TableFacts> {
    const { rows } = await this.client.query(
      `select c.oid, c.relkind, coalesce(n.nspname, current_schema()) as schema, a.attname, a.attgenerated,
         row_security_active(c.oid) as is_guarded, current_setting('server_encoding') as encoding,
         case when t.typtype = 'd' then format_type(t.typbasetype, t.typtypmod) else format_type(t.oid, a.atttypmod) end as sql,
         exists (select from pg_index where indrelid = c.oid and indisprimary and a.attnum = any (indkey)) as is_key
       from to_regclass($1) found left join pg_class c on c.oid = found
         left join pg_namespace n on n.oid = c.relnamespace
         left join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
         left join pg_type t on t.oid = a.atttypid
       order by a.attnum`,
      [name.map(quote).join('.')],
    );
    const [{ oid, relkind, schema, is_guarded, encoding }] = rows;
    let flaw = oid === null || /[rp]/.test(relkind) ? undefined : 'it is not an ordinary table';
    if (!/^(UTF8|SQL_ASCII)$/.test(encoding)) flaw = `its database is in ${encoding}, which lacks characters of UTF8`;
    const columns = rows.filter((it) => it.attname !== null);
    return {
      schema: name.at(-2) ?? schema ?? 'public',
      id: oid,
      columns: columns.map((it) => ({ ...typeOf(it.sql), name: it.attname, isGenerated: it.attgenerated !== '' })),
      primaryKey: columns.filter((it) => it.is_key === 't').map((it) => it.attname),
      refusesBulk: is_guarded === 't',
      flaw,
    };
  }

  async describeQuery(select: string): Promise<SqlColumn[]> {
    const { fields } = await this.client.query(`${select} limit 0`);
    const { rows } = await this.client.query(
      'select format_type(id, modifier) as sql from unnest($1::oid[], $2::int[]) as types (id, modifier)',
      [fields.map((it) => it.dataTypeID), fields.map((it) => it.dataTypeModifier)],
    );
    return fields.map(({ name }, index) => ({ ...typeOf(rows[index].sql), name }));
  }

  load({ table, columns }: { table: string; columns: string[] }, rows: AsyncIterable<Uint8Array>): Promise<void> {
    const stream = this.client.query(copy.from(`copy ${table} (${columns.join(', ')}) from stdin (format binary)`));
    // After the server's error the stream has no connection, and would throw if it tried to abort the COPY.
    stream.prependListener('error', () => {
      stream._destroy = (error, done) => done(error);
      stream._write = stream._final = () => {};
      stream._writev = () => {};
    });
    return pipeline(framedCopy(rows), stream);
  }

  async read({ columns, rest, fetchsize }: Selection, receiver: RowReceiver): Promise<void> {
    const list = columns.map(({ expression, type, element, isParsed }, index) => {
      if (element) return `to_json(${expression}::text[])`;
      const isBytes = type.kind === 'binary' || type.kind === 'string';
      const isRaw = !isParsed && (isBytes || (!fetchsize && isDecoded(receiver.direct[index])));
      return isRaw ? expression : `${expression}::text`;
    });
    const select = `select ${list.join(', ')} ${rest}`;
    if (!fetchsize) {
      const stream = this.client.query(copy.to(`copy (${select}) to stdout (format binary)`));
      return decodeCopy(stream, receiver);
    }
    await this.client.query(`declare longshore no scroll cursor for ${select}`);
    const value = new Bytes();
    for (let count = fetchsize; count === fetchsize; ) {
      const { rows } = await this.client.query<string[]>({ text: `fetch ${count} from longshore`, rowMode: 'array' });
      let bytes = 0;
      for (const row of rows) {
        row.forEach((text, index) => {
          if (text === null) return;
          value.set(columns[index].type.kind === 'binary' ? Buffer.from(text.slice(2), 'hex') : text);
          receiver.put(index, value, 0, value.length);
          bytes += value.length;
        });
        receiver.endRow();
      }
      await receiver.breathe(bytes);
      count = rows.length;
    }
  }

  async close(): Promise<void> {
    this.isBroken = true;
    await this.client.end().catch(() => {});
  }
}

export const postgres: Dialect = {
  async connect(address, ssl, purpose) {
    const client = clientFor(address, ssl);
    const driver = new PostgresDriver(client);
    try {
      await client.connect();
      await checkSessionKind(client, address.postgres.sessionKind);
      if (address.queryTimeout > 0 || !/statement[-_]timeout=/i.test(address.postgres.options ?? ''))
        await client.query(`set statement_timeout = ${1000 * address.queryTimeout}`);
      if (address.schema) await client.query("select set_config('search_path', $1, false)", [address.schema]);
      if (address.sessionInitStatement) await client.query(address.sessionInitStatement);
      // A reader's snapshot has to outlast its partitions. Keepalives end the session of a host that vanished.
      await client.query(`set client_encoding = 'UTF8'; set time zone 0; set datestyle = 'ISO'; set bytea_output = 'hex';
        set extra_float_digits = 3; set tcp_keepalives_idle = 60; set tcp_keepalives_interval = 10;
        set idle_in_transaction_session_timeout = ${purpose === 'write' ? 1000 * STALLED_WRITER_SECONDS : 0}`);
      if (purpose === 'write') {
        // The lock is taken before the transaction begins. Servers before 14 lack this setting.
        await client.query(`select set_config(name, '${STALLED_WRITER_SECONDS}s', false) from pg_settings
          where name = 'idle_session_timeout'`);
      }
      return driver;
    } catch (error) {
      await driver.close();
      throw error;
    }
  },

  faultOf(error) {
    const code = codeOf(error) ?? '';
    // Bad data, a constraint, a trigger's RAISE, or a row too large for a page or an index.
    if (/^(22...|23...|P0001|54000)$/.test(code)) return 'refused';
    if (/^(40001|40P01)$/.test(code)) return 'conflict';
    return /does not support SSL/.test(messageOf(error)) ? 'noTls' : 'other';
  },

  quote,
  literal,
  isValidName: (name) => Buffer.byteLength(name) <= 63 && !SYSTEM_COLUMNS.test(name),
  typeOf,
  sqlOf,
  hasRoomFor: (columns) => columns.length < 1600,
  rowLimit: ROW_LIMIT,
  holds: { nul: false, nonFinite: true },
  encodeRows: encodeCopyRows,

  lock: (key) => ({
    query: `select 1 as locked from pg_advisory_lock(${key})`,
    release: `select pg_advisory_unlock(${key})`,
  }),
  // A deferred constraint would fail the commit, and not the row.
  begin: (level) => [`begin isolation level ${level}; set constraints all immediate`],
  tableOptions: (given) => given,
  commented: (table, name, sql, comment) => [
    `${name} ${sql}`,
    `comment on column ${table}.${name} is ${literal(comment.replaceAll('\0', '\\0'))}`,
  ],
  commitsDdl: false,
  guards: postgresGuards,
  reshaper: postgresReshaper,
  temporary: {
    // A transaction keeps its locks on each table that it has dropped, and the server has only some thousands.
    refill: (name, select) => [
      `create temporary table if not exists ${name} as ${select} with no data; truncate ${name}; insert into ${name} ${select}; analyze ${name}`,
    ],
    renew: (name, columns) => [`create temporary table if not exists ${name} (${columns}); truncate ${name}`],
    analyze: (name) => [`analyze ${name}`],
    serial: 'bigint generated always as identity',
    drop: (name) => `drop table if exists pg_temp.${name}`,
  },
  cast(expression, from, to) {
    if (!to.isParsed && from.kind === to.type.kind && to.sql !== 'json') return expression;
    // An explicit cast cuts a value to the type's length, where storing it refuses.
    const sql = to.sql.replace(/^character( varying)?\(\d+\)/, 'text').replace(/^bit( varying)?\(\d+\)/, 'varbit');
    const text = `${expression}::text`;
    if (!to.element) return `${text}::${sql}`;
    const elements = `array(select json_array_elements_text(${text}::json))`;
    return `case when ${text} like '[%]' then ${elements}::${sql} else ${text}::${sql} end`;
  },
  asText: (expression) => `${expression}::text`,
  insertFrom: (table, columns, select) =>
    `insert into ${table} (${columns.join(', ')}) overriding system value ${select}`,
  updateFrom: (table, rows, matches, values) =>
    `update ${table} t set ${values.map((it) => it.join(' = ')).join(', ')} from ${rows} s where ${matches}`,
  deleteFrom: (table, rows, matches) => `delete from ${table} t using ${rows} s where ${matches}`,
  exactText: (expression) => expression,
  jsonText: (expression, member) => `${expression}::json ->> ${literal(member)}`,

  beginRead: (snapshot) => [
    'begin isolation level repeatable read, read only',
    ...(snapshot ? [`set transaction snapshot ${literal(snapshot)}`] : []),
  ],
  exportSnapshot: 'select pg_export_snapshot() as snapshot',
  hashOfRow: (expressions) => `md5(row(${expressions.join(', ')})::text)`,
  hashOfValue: (expression) => `(hashtext(${expression}::text) & 2147483647)`,
  random: 'random()',
};
