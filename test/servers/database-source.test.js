import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runTask } from '../../src/executors/run-task.js';
import { examine } from '../../src/operations/doctor.js';
import { openStore } from '../../src/storage/open.js';
import { query } from '../support/cli.js';
import { connect, freshName, MARIADB, POSTGRES, SERVERS, sourceRig } from '../support/databases.js';
import { deltaQueries } from '../support/delta-rs.js';
import { before } from '../support/engine.js';

const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);
const counting = (tasks) => async (task, openStore) => {
  const result = await runTask(task, openStore);
  if (task.kind === 'read') tasks.push(result.rows);
  return result;
};

describe.each(SERVERS)('from $name', (server) => {
  const later = (seconds) => (server.isPostgres ? `${seconds} * interval '1 second'` : `interval ${seconds} second`);

  test('every partitioning gives the rows of a plain SELECT, with skew, nulls and wrong bounds', async () => {
    const it = await sourceRig(
      server,
      'create table $t (id int, n bigint, m decimal(9,2), day date, at timestamp(6) null, name varchar(20))',
      `insert into $t select floor(i / 2), k, k / 7 - 50, cast(timestamp '2026-01-01 00:00:00' + ${later('(k * 9999)')} as date),
         timestamp '2026-01-01 00:00:00' + ${later('k')}, concat('n', k)
       from (select i, case when i % 10 = 0 then null when i % 10 < 8 then 5 else i end as k from ${server.numbers(1000)}) skewed`,
      'update $t set name = null where n is null',
    );
    const expected = (await it.sql('select id, n from $t')).map(String).sort();
    const ways = [
      [{}, 1],
      [{ partitionColumn: 'N', numPartitions: 4 }, 4],
      [{ partitionColumn: 'n', lowerBound: 400, upperBound: 410, numPartitions: 3, fetchsize: 100 }, 3],
      [{ partitionColumn: 'n', lowerBound: 9e15, upperBound: -9e15, numPartitions: 3 }, 3],
      [{ partitionColumn: 'n', lowerBound: 5, upperBound: 7, numPartitions: 50 }, 2],
      [{ partitionColumn: 'm', numPartitions: 3 }, 3],
      [{ partitionColumn: 'day', lowerBound: '2026-01-02', upperBound: '2026-01-03', numPartitions: 5 }, 5],
      [{ partitionColumn: 'at' }, 2],
      [{ predicates: "n < 6; n >= 6 and name <> ';'; n is null" }, 3],
      [{ hashfield: 'name', hashpartitions: 3 }, 3],
      [{ hashexpression: '0 - n', hashpartitions: 4 }, 4],
      [{ query: 'select id, n from $t -- all\n;', partitionColumn: 'id', numPartitions: 2 }, 2],
      [{ dbtable: '(select * from $t) as sub', hashfield: 'id' }, 7],
    ];
    for (const [options, partitions] of ways) {
      const tasks = [];
      await it.load({ ...options, mode: 'overwrite' }, { runTask: counting(tasks), overrides: { sourceMoved: true } });
      const rows = (await it.query('select id, n from t')).map(({ id, n }) => String([id, n]));
      expect([tasks.length, rows.sort()], JSON.stringify(options)).toEqual([partitions, expected]);
    }
  });

  test('columns, a filter, a limit, a sample and aggregates run in the database', async () => {
    const it = await sourceRig(server, `create table $t as select i as id, i % 2 as odd from ${server.numbers(1000)}`);
    const tasks = [];
    const load = (options) =>
      it.load({ mode: 'overwrite', pushDownLimit: true, ...options }, { runTask: counting(tasks) });
    await load({ columns: 'ID', filter: 'odd = 1 or id = 2', partitionColumn: 'odd', customSchema: 'id DECIMAL(9,1)' });
    expect([await it.schema(), (await it.ids()).slice(0, 4)]).toEqual([
      'id DECIMAL(9,1), _rescued_data STRING',
      [1, 2, 3, 5],
    ]);
    await load({ limit: 10, partitionColumn: 'id', numPartitions: 4 });
    await load({ sample: 0.5 });
    await load({ filter: 'id < 0' });
    expect([tasks, await it.ids()]).toEqual([[501, 10, expect.closeTo(500, -2.5), 0], []]);
    await it.load({ query: 'select odd, count(*) as id from $t group by odd' }, { name: 'totals' });
    expect(await it.ids()).toEqual([500, 500]);
  });

  test('runs sessionInitStatement once on each connection, and stops a query at queryTimeout', async () => {
    const it = await sourceRig(
      server,
      'create table $t (id int)',
      'insert into $t values (1), (2), (3)',
      'create table $t_log (id int)',
    );
    const slow = server.isPostgres ? 'pg_sleep(5) is not null' : 'sleep(5) = 0';
    await expect(it.load({ filter: `id > 0 and ${slow}`, queryTimeout: 1 })).rejects.toThrow(/timeout|interrupted/);
    await it.load({
      sessionInitStatement: 'select 1; insert into $t_log values (1)',
      predicates: 'id = 1; id > 1',
      fetchsize: 1,
    });
    expect([await it.ids(), (await it.sql('select * from $t_log')).length]).toEqual([[1, 2, 3], 3]);
    expect(JSON.stringify(it.receipts())).not.toContain('_log');
  });

  test('doctor tries the columns and the conditions', async () => {
    const it = await sourceRig(server, 'create table $t (id int, name text)');
    const check = async (options) => (await examine(it.spec(options), openStore, false))[0];
    expect(await check({ incrementalColumn: 'id' })).toMatchObject({ place: 'source', result: 'ok' });
    expect((await check({ partitionColumn: 'name' })).detail).toContain('Use hashfield');
    expect((await check({ predicates: 'id > 0; nome is null' })).detail).toContain('nome');
  });

  test('a stop does not wait for a slow search for the bounds', async () => {
    const it = await sourceRig(server, 'create table $t (id int)', 'insert into $t values (1)');
    const [lock, unlock, waiting] = server.isPostgres
      ? [
          "pg_advisory_lock(hashtext('$t')) is not null",
          "pg_advisory_unlock(hashtext('$t'))",
          "pg_stat_activity where wait_event = 'advisory' and query like '%min(%$t%'",
        ]
      : [
          "get_lock('$t', 1000 * id)",
          "release_lock('$t')",
          "information_schema.processlist where state = 'User lock' and info like '%min(%$t%'",
        ];
    await it.sql(`select ${lock} from $t`);
    const run = it.start({ partitionColumn: 'id', filter: lock });
    await expect.poll(() => it.sql(`select 1 from ${waiting}`)).toHaveLength(1);
    await run.stop();
    await it.sql(`select ${unlock}`);
  });

  test('a snapshot is taken once, also by rivals', async () => {
    const it = await sourceRig(server, 'create table $t (id int)', 'insert into $t values (1)');
    const intercept = before(/create .*receipts\/0+1\.json/, () => it.load({}, { cacheDir: join(it.root, 'other') }));
    await it.load({}, { intercept });
    expect([intercept.fired, await it.ids()]).toEqual([true, [1]]);
    await it.sql('insert into $t values (2)');
    expect((await it.load()).warnings()).toContain('nothing to load');
    await expect(it.load({ incrementalColumn: 'id' })).rejects.toThrow('as one snapshot');
    expect(await it.ids()).toEqual([1]);
  });

  test('ties at the boundary load once each, even rows that are alike, and across a new column', async () => {
    const it = await sourceRig(server, 'create table $t (id int, day date)');
    const load = () => it.load({ incrementalColumn: 'day', hashfield: 'id', hashpartitions: 2 });
    await it.sql("insert into $t values (0, null), (1, '2026-01-01'), (2, '2026-01-02'), (2, '2026-01-02')");
    await load();
    await it.sql("insert into $t values (2, '2026-01-02'), (3, '2026-01-02')");
    await load();
    await it.sql('alter table $t add column note varchar(9)', "insert into $t values (4, '2026-01-02', 'new')");
    expect((await load()).of('batch')).toMatchObject([{ rows: 1, newColumns: ['note'] }]);
    await it.sql("insert into $t values (5, '2026-01-03', null)");
    await load();
    expect((await load()).of('batch')).toEqual([]);
    expect(await it.ids()).toEqual([0, 1, 2, 2, 2, 3, 4, 5]);
    expect(it.receipts().at(-1).sources[0].position.window).toMatchObject({ column: 'day', upTo: '2026-01-03' });
  });

  test.each([
    ['id', '300'],
    ['at', '5 minutes'],
  ])('a transaction that commits late is found within the lag, by %s', async (incrementalColumn, incrementalLag) => {
    const insert = (condition) =>
      `insert into $t select i, timestamp '2026-01-01 00:00:00' + ${later('i')}, 0 from ${server.numbers(1000)} where ${condition}`;
    const it = await sourceRig(server, 'create table $t (id int primary key, at timestamp null, v int)');
    const slow = await connect(server);
    await slow('begin', it.named(insert('i in (100, 700)')));
    await it.sql(insert('i <= 900 and i not in (100, 700)'));
    const load = () => it.load({ incrementalColumn, incrementalLag, partitionColumn: 'id' });
    await load();
    await slow('commit');
    await it.sql('update $t set v = 1, at = at where id = 800', insert('i > 900'));
    await load();
    await load();
    expect(await it.ids()).toEqual(range(1, 1000).filter((id) => id !== 100));
    expect(readdirSync(join(it.table, '_delta_log/.longshore/default/positions'))).toHaveLength(1);
  });

  test('keeps reading while it runs, into the other database', async () => {
    const other = SERVERS.find((it) => it !== server);
    const [sql, dbtable] = [await connect(other), freshName()];
    const it = await sourceRig(server, 'create table $t (id int, version int)', 'insert into $t values (1, 1), (2, 1)');
    const options = {
      incrementalColumn: 'version',
      'sink.dbtable': dbtable,
      mode: 'upsert',
      keys: 'id',
      checkpointLocation: it.table,
    };
    const run = it.start(options, { table: other.url, trigger: { kind: 'processingTime', interval: 50 } });
    await expect.poll(() => run.of('batch')).toHaveLength(1);
    await it.sql('update $t set version = 2 where id = 1');
    await expect.poll(() => run.of('batch')).toHaveLength(2);
    await run.stop();
    expect(await sql(`select id, version from ${dbtable} order by id`)).toEqual([
      ['1', '2'],
      ['2', '1'],
    ]);
  });
});

test('PostgreSQL: all partitions read one snapshot', async () => {
  const it = await sourceRig(POSTGRES, `create table $t as select i as id from ${POSTGRES.numbers(100)}`);
  let moved;
  const afterMove = async (task, openStore) => {
    moved ??= it.sql('update $t set id = 1000 + id');
    await moved;
    return runTask(task, openStore);
  };
  await it.load({ partitionColumn: 'id', numPartitions: 4 }, { runTask: afterMove });
  expect(await it.ids()).toEqual(range(1, 100));
});

/** `columns` has each one's SQL type, literal, and text as delta-rs reads it; or the value that is rescued. */
async function expectTypes(server, columns, schema, ...variants) {
  const list = Object.entries(columns);
  const it = await sourceRig(
    server,
    server.isPostgres ? "set time zone 'Asia/Tokyo'" : "set sql_mode = '', time_zone = '+09:00'",
    `create table $t (${list.map(([name, [type]]) => `${name} ${type}`)})`,
    `insert into $t values (${list.map(([, [, literal]]) => literal)}), (${list.map(() => 'null')})`,
  );
  for (const [index, options] of variants.entries())
    await it.load({ ...options, allowOverlap: true }, { name: `s${index}` });
  expect(await it.schema()).toBe(`${schema}, _rescued_data STRING`);
  const textOf = (name, type) => {
    if (type.endsWith('[]')) return `array_to_string(${name}, ',', 'null')`;
    return name === 'raw' ? "encode(raw, 'hex')" : `cast(${name} as varchar)`;
  };
  const texts = list.map(([name, [type]]) => `${textOf(name, type)} as ${name}`);
  const [rows, nulls] = await deltaQueries(it.table, [
    `select ${texts}, _rescued_data from t where _rescued_data is not null`,
    `select ${texts} from t where _rescued_data is null`,
  ]);
  const where = (isWanted) =>
    Object.fromEntries(list.filter(([, [, , it]]) => isWanted(it)).map(([name, [, , it]]) => [name, it.rescued ?? it]));
  const allNull = Object.fromEntries(list.map(([name]) => [name, null]));
  expect(nulls).toEqual(variants.map(() => allNull));
  expect(rows.map((row) => ({ ...row, _rescued_data: JSON.parse(row._rescued_data) }))).toEqual(
    variants.map(() => ({
      ...allNull,
      ...where((it) => !it.rescued),
      _rescued_data: { ...where((it) => it.rescued), _file_path: expect.stringContaining(it.dbtable) },
    })),
  );
}

test('PostgreSQL: types are exact, by COPY and by cursor', () =>
  expectTypes(
    POSTGRES,
    {
      big: ['bigint', '-9223372036854775807', '-9223372036854775807'],
      small: ['smallint', '-2', '-2'],
      flag: ['boolean', 'true', 'true'],
      f: ['real', '1.1234567', '1.1234567'],
      d: ['float8', '0.30000000000000004', '0.30000000000000004'],
      m: ['numeric(38,10)', '-1234567890123456789012345678.0123456789', '-1234567890123456789012345678.0123456789'],
      wide: ['numeric', '1e40 + 0.5', `1${'0'.repeat(40)}.5`],
      nan: ['numeric(5,2)', "'NaN'", { rescued: 'NaN' }],
      at: ['timestamptz', "'1969-06-01 09:00:00.000001'", '1969-06-01T00:00:00.000001Z'],
      clock: ['timestamp', "'9999-12-31 23:59:59.999999'", '9999-12-31T23:59:59.999999Z'],
      never: ['timestamptz', "'infinity'", { rescued: 'infinity' }],
      born: ['date', "'0001-01-01'", '0001-01-01'],
      ever: ['date', "'-infinity'", { rescued: '-infinity' }],
      doc: ['jsonb', `'{"n": 12345678901234567890.10}'`, '{"n": 12345678901234567890.10}'],
      ids: ['bigint[]', "'{9007199254740993,NULL,1}'", '9007199254740993,null,1'],
      grid: ['int[]', "'{{1},{2}}'", { rescued: [['1'], ['2']] }],
      raw: ['bytea', "'\\x00ff'", '00ff'],
      padded: ['char(3)', "'é'", 'é  '],
      span: ['interval', "'1 day'", '1 day'],
      uid: ['uuid', `'${'a'.repeat(32)}'`, 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa'],
    },
    'big BIGINT, small SMALLINT, flag BOOLEAN, f FLOAT, d DOUBLE, m DECIMAL(38,10), wide STRING, nan DECIMAL(5,2), at TIMESTAMP, ' +
      'clock TIMESTAMP, never TIMESTAMP, born DATE, ever DATE, doc STRING, ids ARRAY<BIGINT>, grid ARRAY<INT>, raw BINARY, padded STRING, span STRING, uid STRING',
    {},
    { fetchsize: 1 },
  ));

test('MySQL: types are exact', () =>
  expectTypes(
    MARIADB,
    {
      big: ['bigint unsigned', '18446744073709551615', '18446744073709551615'],
      filled: ['int(12) unsigned zerofill', '4294967295', '4294967295'],
      flag: ['boolean', 'true', 'true'],
      bits: ['bit(9)', "b'100000001'", '257'],
      f: ['float', '1.1234567', '1.1234567'],
      d: ['double', '0.30000000000000004', '0.30000000000000004'],
      m: ['decimal(38,10)', '-1234567890123456789012345678.0123456789', '-1234567890123456789012345678.0123456789'],
      wide: ['decimal(50,1)', `1${'0'.repeat(40)}.5`, `1${'0'.repeat(40)}.5`],
      at: ['timestamp(6) null', "'2026-06-01 09:00:00.000001'", '2026-06-01T00:00:00.000001Z'],
      zero: ['datetime', "'0000-00-00 00:00:00'", { rescued: '0000-00-00 00:00:00' }],
      half: ['date', "'2026-00-00'", { rescued: '2026-00-00' }],
      doc: ['json', `'{"n": "😀"}'`, '{"n": "😀"}'],
      raw: ['varbinary(9)', "x'00ff'", '00ff'],
      latin: ['varchar(9) charset latin1', "'é'", 'é'],
      span: ['time(3)', "'-100:00:00.5'", '-100:00:00.500'],
    },
    'big DECIMAL(20,0), filled BIGINT, flag BOOLEAN, bits DECIMAL(20,0), f FLOAT, d DOUBLE, m DECIMAL(38,10), wide STRING, ' +
      'at TIMESTAMP, zero TIMESTAMP, half DATE, doc STRING, raw BINARY, latin STRING, span STRING',
    {},
  ));

test('a JSON column becomes a VARIANT on request, with its strings and every digit', async () => {
  const documents = ['"7"', '{"n":12345678901234567890.10}', '[1e999]'];
  const it = await sourceRig(
    POSTGRES,
    'create table $t (doc json)',
    `insert into $t values ${documents.map((doc) => `('${doc}')`)}`,
  );
  await it.load({ customSchema: 'doc VARIANT' });
  const rows = await query(it.table, "select coalesce(_rescued_data->>'doc', doc::json::varchar) as doc from t");
  expect(rows.map(({ doc }) => doc).sort()).toEqual(documents.sort());
});
