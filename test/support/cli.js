import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { isAbsolute, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { withoutLineage } from './lineage.js';
import { queryLocal } from './query-local.js';
import { scratch, writeFiles } from './scratch.js';

export const CLI = join(import.meta.dirname, '../../dist/bin/longshore.cjs');
const CODE_CACHE = ['--require', join(import.meta.dirname, 'code-cache.cjs')];

export const logsIn = (stderr) =>
  stderr
    .split('\n')
    .slice(0, -1)
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line));

/** Starts the built command. It is killed after the test if it is still running. */
export function start(args, { env = {}, cwd, nodeArgs = [], cli = CLI } = {}) {
  const child = spawn(process.execPath, [...CODE_CACHE, ...nodeArgs, cli, ...args], {
    cwd,
    // Node reads a bundle of extra certificates at every start, and no test's server needs them.
    env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...env },
  });
  const run = {
    child,
    stdout: '',
    stderr: '',
    get logs() {
      return logsIn(run.stderr);
    },
    get json() {
      return JSON.parse(run.stdout);
    },
  };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      run[name] += text;
    });
  }
  run.ended = once(child, 'close').then(([status, signal]) => Object.assign(run, { status, signal }));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await run.ended;
  });
  return run;
}

export const longshore = (args, options) => start(args, options).ended;

export const optionFlags = (options) => Object.entries(options).flatMap(([key, value]) => ['-o', `${key}=${value}`]);

/** A local table is read in this process, by the code behind `longshore query`, which saves a start. */
export async function query(table, sql = 'select * from t', options = undefined) {
  if (isAbsolute(table) && !options) return queryLocal(table, sql);
  const run = await longshore(['query', '--json', table, sql], options);
  if (run.status !== 0) throw new Error(run.stderr);
  return withoutLineage(run.json, sql);
}

/** A landing folder and a table, loaded through the command line. */
export function workspace(files = {}, run = longshore) {
  const root = scratch();
  const [source, table] = [join(root, 'landing'), join(root, 'table')];
  writeFiles(source, { '.keep': '', ...files });
  return {
    root,
    source,
    table,
    add: (more) => writeFiles(source, more),
    load: (options = {}, ...flags) => run(['load', source, table, '--json', ...optionFlags(options), ...flags]),
    query: (sql) => query(table, sql),
  };
}

/** For comparing rows as a multiset. */
export const sorted = (values) =>
  values
    .map((it) => [JSON.stringify(it), it])
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, it]) => it);
