import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { longshore, optionFlags, start } from '../support/cli.js';
import { killedAt } from '../support/crashes.js';
import { connect, PASSWORD, SERVERS, sinkRig, sourceRig } from '../support/databases.js';
import { lines } from '../support/engine.js';

const range = (count) => Array.from({ length: count }, (_, index) => index + 1);
const files = (count) => Object.fromEntries(range(count).map((n) => [`${n}.json`, lines(2 * n - 1, 2 * n)]));

async function killAt(step, args) {
  const killed = await longshore(args, killedAt(step));
  expect([killed.signal, killed.stderr]).toEqual(['SIGKILL', expect.stringMatching(`reached: ${step}`)]);
}

async function succeed(args) {
  const run = await longshore(args);
  expect(run.status, run.stderr).toBe(0);
  return run;
}

/** Freezes one process at `step`, and thaws it once a second has got as far as `meeting`. */
async function race(args, step, meeting) {
  const first = start(args, killedAt(step, { TEST_SIGNAL: 'SIGSTOP' }));
  await expect.poll(() => first.stderr).toContain('reached');
  const second = start(args);
  await expect.poll(() => second.stderr, { interval: 5 }).toContain(meeting);
  first.child.kill('SIGCONT');
  const runs = await Promise.all([first.ended, second.ended]);
  expect(
    runs.map(({ status, signal }) => signal ?? status),
    first.stderr + second.stderr,
  ).toEqual([0, 0]);
}

describe.each(SERVERS)('$name', (server) => {
  const into = (it) => ['load', it.source, server.url, ...optionFlags({ ...it.options, maxFilesPerTrigger: 1 })];
  const outOf = (it, options) => [
    ...['load', `jdbc:${server.url}`, it.table],
    ...optionFlags({ dbtable: it.dbtable, partitionColumn: 'id', numPartitions: 2, ...options }),
  ];

  test('a sink, killed at each step in turn: each row once', async () => {
    const it = await sinkRig(server, files(4));
    await killAt('after write part-', into(it));
    await killAt('after create receipts/0+1\\.json', into(it));
    await killAt('before delete part-', into(it));
    expect(await it.ids()).toEqual([1, 2]);
    await killAt('after create receipts/0+3\\.json', into(it));
    await succeed(into(it));
    expect(await it.ids()).toEqual(range(8));
  });

  test('a sink, killed inside its transaction: neither rows nor marker stay', async () => {
    const it = await sinkRig(server, files(2));
    const watch = await connect(server);
    await it.sql('create table $t (id int primary key, _rescued_data json)', 'begin', 'insert into $t (id) values (4)');
    const run = start(into(it));
    const { dbtable } = it.options;
    const waiting = server.isPostgres
      ? `select 1 from pg_stat_activity where wait_event = 'transactionid' and query like 'copy%${dbtable}%'`
      : `select 1 from information_schema.processlist where info like 'insert%${dbtable}%(4,%'`;
    await expect.poll(() => watch(waiting)).toHaveLength(1);
    run.child.kill('SIGKILL');
    await run.ended;
    await it.sql('rollback');
    const marker = await it.sql(
      "select batch_id from _longshore_streams where table_name = '$t' and outcome <> 'claim'",
    );
    expect([await it.ids(), marker]).toEqual([[1, 2], [['1']]]);
    await succeed(into(it));
    expect([await it.ids(), await it.rejected()]).toEqual([range(4), []]);
  });

  test('two processes into one table: each row once', async () => {
    const it = await sinkRig(server, files(20));
    await race(into(it), 'after create receipts/0+1\\.json', '"batchId":2');
    expect(await it.ids()).toEqual(range(40));
  });

  test('a source, killed at each step in turn while it grows: each row once', async () => {
    const it = await sourceRig(server, 'create table $t (id int, tens int)');
    const args = outOf(it, { incrementalColumn: 'tens' });
    const steps = ['after write part-', 'after create receipts/0+1\\.json', 'after create _delta_log/0+1\\.json'];
    for (const [round, step] of steps.entries()) {
      await it.sql(
        `insert into $t select i, floor(i / 10) from ${server.numbers(25 * round + 25)} where i > ${25 * round}`,
      );
      await killAt(step, args);
    }
    await succeed(args);
    expect(await it.ids()).toEqual(range(75));
  });

  test('two processes out of one table: each row once, and no password anywhere', async () => {
    const it = await sourceRig(server, `create table $t as select i as id from ${server.numbers(50)}`);
    await race(outOf(it), 'before create receipts/0+1\\.json', '"batchId":1');
    expect(await it.ids()).toEqual(range(50));

    const status = await succeed(['status', it.table]);
    expect(status.stdout).toContain('50 rows');
    const denied = await longshore(outOf(it, { password: `${PASSWORD}!`, mode: 'overwrite' }));
    expect([denied.status, denied.stderr]).toEqual([1, expect.stringContaining('cannot connect')]);
    const stored = readdirSync(it.table, { recursive: true })
      .map((name) => join(it.table, name))
      .filter((path) => statSync(path).isFile())
      .map((path) => readFileSync(path, 'latin1'));
    expect([status.stdout, denied.stdout, denied.stderr, ...stored].join()).not.toContain(PASSWORD);
  });
});
