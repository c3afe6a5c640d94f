import { isIP } from 'node:net';
import { buffer } from 'node:stream/consumers';
import mysql2, { type FieldPacket } from 'mysql2';
import { Bytes } from '../columns/bytes.js';
import type { Column } from '../columns/column.js';
import { hasValue, scalarText } from '../columns/column-text.js';
import { codeOf } from '../errors.js';
import { type DataType, MAX_DECIMAL_DIGITS, type SimpleKind, STRING } from '../schema/data-type.js';
import { backticked as quote } from '../schema/names.js';
import type { Dialect, Driver, RowReceiver, Selection, SqlColumn, SqlType, TableFacts, TextRow } from './dialect.js';
import { STALLED_WRITER_SECONDS } from './dialect.js';
import { mysqlGuards } from './mysql-guards.js';
import { mysqlReshaper } from './mysql-reshape.js';

const literal = (text: string) => mysql2.escape(text);

const TYPES: Record<SimpleKind, string> = {
  string: 'longtext',
  variant: 'json',
  binary: 'longblob',
  boolean: 'tinyint(1)',
  byte: 'tinyint',
  short: 'smallint',
  integer: 'int',
  long: 'bigint',
  float: 'float',
  double: 'double',
  date: 'date',
  // TIMESTAMP ends in 2038.
  timestamp: 'datetime(6)',
  timestamp_ntz: 'datetime(6)',
};
/** By name: the kind when signed, and when unsigned. */
const KINDS: [RegExp, SimpleKind, SimpleKind?][] = [
  [/^tinyint/, 'byte', 'short'],
  [/^(smallint|year)/, 'short', 'integer'],
  [/^mediumint/, 'integer'],
  [/^int(eger)?\b/, 'integer', 'long'],
  [/^bigint/, 'long'],
  [/^float/, 'float'],
  [/^double/, 'double'],
  [/^date$/, 'date'],
  [/^(\w*blob|varbinary|binary|geometry)/, 'binary'],
];
/** The protocol's numbers for the types that are no strings. */
const WIRE_TYPES: Record<number, string> = {
  ...{ 1: 'tinyint', 2: 'smallint', 3: 'int', 4: 'float', 5: 'double', 6: 'text', 7: 'timestamp', 8: 'bigint' },
  ...{ 9: 'mediumint', 10: 'date', 11: 'time', 12: 'datetime', 13: 'year', 16: 'bit', 245: 'json', 246: 'decimal' },
};
const [UNSIGNED, BINARY_CHARSET] = [32, 63];
const STATEMENT_BYTES = 1 << 20;
/** Errors about a row's values that have no SQLSTATE of that class. */
const REFUSALS = [1118, 1265, 1364, 1366, 1416, 1526, 1644, 1977, 3819, 3854, 3988];

function typeOf(sql: string): SqlType {
  const name = sql.toLowerCase();
  const [, size, scale] = (/^\w+\s*\((\d+)(?:,\s*(\d+))?\)/.exec(name) ?? []).map((it) => Number(it ?? 0));
  const isUnsigned = / unsigned/.test(name);
  const decimal = (precision: number, digits: number): SqlType =>
    precision > MAX_DECIMAL_DIGITS
      ? { sql, type: STRING, fractionDigits: digits }
      : { sql, type: { kind: 'decimal', precision, scale: digits } };
  if (/^(tinyint|bit)\(1\)$/.test(name)) return { sql, type: { kind: 'boolean' } };
  if (/^decimal/.test(name)) return decimal(size ?? 10, scale ?? 0);
  if (/^bit\b/.test(name) || (/^bigint/.test(name) && isUnsigned)) return decimal(20, 0);
  if (/^(datetime|timestamp)/.test(name)) {
    return { sql, type: { kind: 'timestamp' }, hasNoZone: name.startsWith('datetime'), fractionDigits: size ?? 0 };
  }
  const [, signed, unsigned = signed] = KINDS.find(([pattern]) => pattern.test(name)) ?? [];
  if (signed && unsigned) return { sql, type: { kind: isUnsigned ? unsigned : signed } };
  if (/^(var)?char/.test(name)) return { sql, type: STRING, maxLength: size };
  return { sql, type: STRING, fractionDigits: /^time/.test(name) ? (size ?? 0) : undefined };
}

/** Without one, MariaDB joins each row of a table with each of the other. Long values are indexed by their start. */
function indexOf(columns: SqlColumn[]): string[] {
  const isLong = ({ sql }: SqlColumn) => /^\w*(text|blob)|^var\w+\(\d{3,}/i.test(sql);
  const parts = columns
    .filter(({ sql }) => !/^json/i.test(sql))
    .map((it) => (isLong(it) ? `${it.name}(100)` : it.name));
  return parts.length > 0 ? [`index (${parts.slice(0, 4)})`] : [];
}

function sqlOf(type: DataType): string {
  if (type.kind === 'decimal') return type.scale > 30 ? TYPES.string : `decimal(${type.precision},${type.scale})`;
  return type.kind === 'struct' || type.kind === 'array' || type.kind === 'map' ? 'json' : TYPES[type.kind];
}

function columnOf({ name, columnType = 0, columnLength = 0, decimals, flags, characterSet }: FieldPacket): SqlColumn {
  const isUnsigned = (Number(flags) & UNSIGNED) !== 0;
  let sql = WIRE_TYPES[columnType] ?? (characterSet === BINARY_CHARSET ? 'blob' : 'text');
  if (sql === 'decimal') sql += `(${columnLength - Number(decimals > 0) - Number(!isUnsigned)},${decimals})`;
  else if (sql === 'bit' || sql === 'tinyint') sql += `(${columnLength})`;
  return { ...typeOf(isUnsigned && /int/.test(sql) ? `${sql} unsigned` : sql), name };
}

function literalOf(column: Column, row: number): string {
  if (!hasValue(column, row)) return 'null';
  switch (column.kind) {
    case 'binary':
      return `x'${column.data.buffer.toString('hex', column.words[row], column.words[row + 1])}'`;
    case 'string':
    case 'date':
      return literal(scalarText(column, row));
    case 'timestamp':
    case 'timestamp_ntz':
      return `'${scalarText(column, row).replace('T', ' ').replace('Z', '')}'`;
    case 'float':
    case 'double':
      return column.doubles[row].toExponential();
    default:
      return scalarText(column, row);
  }
}

class MysqlDriver implements Driver {
  textKey = '';
  maxPacket = 0;
  roundsJson = false;
  requiresKey = false;
  isBroken = false;
  /** The driver never settles a query whose connection it was told to close. */
  private failQuery = (_: Error) => {};

  constructor(
    private readonly connection: mysql2.Connection,
    private readonly timeout: number | undefined,
  ) {
    connection.on('error', () => {
      this.isBroken = true;
    });
  }

  async query(sql: string) {
    const [result, fields] = await new Promise<[mysql2.QueryResult, FieldPacket[]]>((resolve, reject) => {
      this.failQuery = reject;
      const options: mysql2.QueryOptions = { sql, timeout: this.timeout, typeCast: (field) => field.string('utf8') };
      this.connection.promise().query(options).then(resolve, reject);
    });
    if (Array.isArray(result)) return { rows: result as TextRow[], changed: 0, fields };
    return { rows: [], changed: result.affectedRows, fields };
  }

  async describeTable(name: string[]): Promise<TableFacts> {
    const schema = name.at(-2) ?? this.connection.config.database ?? '';
    const here = `table_schema = ${literal(schema)} and table_name = ${literal(name[name.length - 1])}`;
    const { rows } = await this.query(
      `select column_name as name, column_type as type, character_set_name as charset, collation_name as rules,
         column_key as role, extra as notes, (select transactions from information_schema.engines where engine =
           (select engine from information_schema.tables where ${here})) as atomic
       from information_schema.columns where ${here} order by ordinal_position`,
    );
    const key = rows.filter(({ role }) => role === 'PRI');
    return {
      schema,
      id: rows.length > 0 ? 'table' : null,
      columns: rows.map(({ name, type, charset, rules, notes }) => ({
        ...typeOf(`${type}${charset ? ` character set ${charset} collate ${rules}` : ''}`),
        name: String(name),
        isGenerated: /(virtual|stored) generated/i.test(notes ?? ''),
      })),
      // A key that the server generated is invisible, and so is not among the columns that a query gives.
      primaryKey: key.some(({ notes }) => /invisible/i.test(notes ?? '')) ? [] : key.map(({ name }) => String(name)),
      flaw: rows.every(({ atomic }) => atomic === 'YES')
        ? undefined
        : 'it is not a table with transactions, as InnoDB has',
    };
  }

  async describeQuery(select: string): Promise<SqlColumn[]> {
    return (await this.query(`${select} limit 0`)).fields.map(columnOf);
  }

  async load(...[{ table, columns, batchsize }, chunks, onTooLarge]: Parameters<Driver['load']>): Promise<void> {
    const head = `insert into ${table} (${columns.join(', ')}) values `;
    const room = this.maxPacket - Buffer.byteLength(head) - 1024;
    const rows = await buffer(chunks);
    for (let start = 0, index = 0; start < rows.length; ) {
      let end = rows.indexOf('\n', start) + 1;
      let count = 1;
      for (; count < batchsize && end < rows.length; count++) {
        const next = rows.indexOf('\n', end) + 1;
        if (next - start > Math.min(room, STATEMENT_BYTES)) break;
        end = next;
      }
      if (end - start > room) await onTooLarge(rows.subarray(start, end - 2), index);
      else await this.query(head + rows.toString('utf8', start, end - 2));
      index += count;
      start = end;
    }
  }

  async read({ columns, rest, fetchsize = 1000 }: Selection, receiver: RowReceiver): Promise<void> {
    // A FLOAT is printed with six digits, and a DOUBLE with all that it needs. Adding 0 drops ZEROFILL's zeros.
    const list = columns.map(({ expression, type: { kind }, sql }) =>
      kind === 'float' ? `${expression} + 0e0` : /int|^(bit|year|decimal)/.test(sql) ? `${expression} + 0` : expression,
    );
    const sql = `select ${list.join(', ')} ${rest}`;
    const rows = this.connection
      .query({ sql, rowsAsArray: true, typeCast: false })
      .stream({ highWaterMark: fetchsize });
    // The driver tells only the connection that it was cut.
    this.connection.once('error', (error) => rows.destroy(error));
    const value = new Bytes();
    for await (const row of rows as AsyncIterable<(Buffer | null)[]>) {
      let bytes = 0;
      row.forEach((cell, index) => {
        if (cell === null) return;
        receiver.put(index, value.set(cell), 0, cell.length);
        bytes += cell.length;
      });
      receiver.endRow();
      await receiver.breathe(bytes);
    }
  }

  async close(): Promise<void> {
    this.isBroken = true;
    // Ending politely would wait for a statement that has timed out.
    this.connection.destroy();
    this.failQuery(new Error('the connection was closed'));
  }
}

export const mysql: Dialect = {
  async connect(address, tls, purpose) {
    const { host, port, database, user, password = process.env.MYSQL_PWD, queryTimeout } = address;
    // The driver would compare the certificate with "localhost".
    if (address.tls.mode === 'verify-full' && isIP(host)) throw new Error('sslmode=verify-full needs a host name');
    const connection = mysql2.createConnection({
      ...{ host, port, database, user, password },
      ssl: tls && ({ ...tls, verifyIdentity: !tls.checkServerIdentity } as mysql2.SslOptions),
      allowPublicKeyRetrieval: address.allowPublicKeyRetrieval,
      charset: 'utf8mb4',
      flags: ['-LOCAL_FILES'],
      multipleStatements: address.sessionInitStatement !== undefined,
      connectTimeout: 1000 * address.connectTimeout,
      connectAttributes: { program_name: address.applicationName },
    });
    const driver = new MysqlDriver(connection, 1000 * queryTimeout || undefined);
    try {
      const [{ version, packet }] = (await driver.query('select version() as version, @@max_allowed_packet as packet'))
        .rows;
      const isMariaDb = /mariadb/i.test(version ?? '');
      driver.roundsJson = !isMariaDb;
      driver.maxPacket = Number(packet);
      driver.textKey = `varchar(255) character set utf8mb4 collate utf8mb4_${isMariaDb ? 'nopad' : '0900'}_bin`;
      const limit = isMariaDb ? `max_statement_time = ${queryTimeout}` : `max_execution_time = ${1000 * queryTimeout}`;
      await driver.query(`set ${limit}, net_write_timeout = 3600`);
      if (address.sessionInitStatement) await driver.query(address.sessionInitStatement);
      await driver.query("set time_zone = '+00:00', character_set_results = utf8mb4");
      if (purpose === 'write') {
        // Otherwise the server changes a value that does not fit, and only warns.
        const mode = 'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION';
        await driver.query(
          `set sql_mode = '${mode}', autocommit = 1, sql_safe_updates = 0, wait_timeout = ${STALLED_WRITER_SECONDS}`,
        );
        const keyRule = isMariaDb ? 'innodb_force_primary_key' : 'sql_require_primary_key';
        driver.requiresKey = (await driver.query(`show variables like '${keyRule}'`)).rows[0]?.Value === 'ON';
      }
      return driver;
    } catch (error) {
      await driver.close();
      throw error;
    }
  },

  faultOf(error) {
    const { errno = 0, sqlState = '' } = error as { errno?: number; sqlState?: string };
    if (/^2[23]/.test(sqlState) || REFUSALS.includes(errno)) return 'refused';
    if (sqlState === '40001' || codeOf(error) === 'ER_CHECKREAD') return 'conflict';
    return codeOf(error) === 'HANDSHAKE_NO_SSL_SUPPORT' ? 'noTls' : 'other';
  },

  quote,
  literal,
  isValidName: (name) => name.length <= 64 && !/[\u{10000}-\u{10ffff}]|\s$|^db_(row_id|trx_id|roll_ptr)$/iu.test(name),
  typeOf,
  sqlOf,
  // InnoDB's limits: 1017 columns, and half a page for what of a row may stay in it.
  hasRoomFor: (columns) =>
    columns.length < 1010 &&
    columns.reduce(
      (sum, { type: { kind } }) => sum + (/string|binary/.test(kind) ? 42 : kind === 'decimal' ? 19 : 9),
      0,
    ) < 7900,
  holds: { nul: true, nonFinite: false },
  encodeRows(columns, length, out) {
    for (let row = 0; row < length; row++) out.append(`(${columns.map((it) => literalOf(it, row)).join(',')}),\n`);
  },

  lock: (key) => ({
    query: `select get_lock('longshore ${key}', 31536000) as locked`,
    release: `do release_lock('longshore ${key}')`,
  }),
  begin: (level) => [`set transaction isolation level ${level}`, 'start transaction'],
  tableOptions: (given) =>
    `${/engine/i.test(given) ? '' : 'engine = InnoDB'} ${/char|collate/i.test(given) ? '' : 'charset = utf8mb4'} ${given}`,
  commented: (_, name, sql, comment) => [`${name} ${sql} comment ${literal(withinPlaneZero(comment).slice(0, 1024))}`],
  commitsDdl: true,
  guards: mysqlGuards,
  reshaper: mysqlReshaper,
  temporary: {
    // Some servers refuse a table without a key.
    refill: (name, select, joinedBy) => [
      `drop temporary table if exists ${name}`,
      `create temporary table ${name} (${[`${name}_key bigint auto_increment primary key`, ...indexOf(joinedBy)]}) ${select}`,
    ],
    renew: (name, columns, joinedBy) => [
      `drop temporary table if exists ${name}`,
      `create temporary table ${name} (${[...columns, ...indexOf(joinedBy)]}) ${mysql.tableOptions('')}`,
    ],
    analyze: () => [],
    serial: 'bigint auto_increment',
    drop: (name) => `drop temporary table if exists ${name}`,
  },
  cast(expression, _, to, isKey) {
    const [, charset, collation] = / character set (\w+) collate (\w+)$/.exec(to.sql) ?? [];
    return isKey && charset ? `convert(${expression} using ${charset}) collate ${collation}` : expression;
  },
  asText: (expression, { kind }) => (kind === 'binary' ? `hex(${expression})` : expression),
  insertFrom: (table, columns, select) => `insert into ${table} (${columns.join(', ')}) ${select}`,
  updateFrom: (table, rows, matches, values) =>
    `update ${table} t join ${rows} s on ${matches} set ${values.map((it) => `t.${it.join(' = ')}`).join(', ')}`,
  deleteFrom: (table, rows, matches) => `delete t from ${table} t join ${rows} s on ${matches}`,
  exactText: (expression) => `cast(${expression} as binary)`,
  jsonText: (expression, member) => `cast(json_unquote(json_extract(${expression}, '$.${member}')) as binary)`,

  beginRead: () => ['start transaction read only'],
  hashOfRow: (expressions) =>
    `sha2(concat(${expressions.map((it) => `coalesce(sha2(${it}, 224), '-')`).join(', ')}), 224)`,
  hashOfValue: (expression) => `crc32(${expression})`,
  random: 'rand()',
};

/** A comment cannot hold characters beyond U+FFFF. */
function withinPlaneZero(text: string): string {
  return text.replace(/[\ud800-\udfff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16)}`);
}
