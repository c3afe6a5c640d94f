import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { scratch, writeFiles } from '../support/scratch.js';

// Here because it needs the npm registry. To install from git, npm builds the last commit and packs it as npm pack does.

const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd })).stdout;

let project;
beforeAll(async () => {
  project = scratch();
  // ssh2's optional addons take a minute to compile.
  const allowScripts = { ssh2: false, 'cpu-features': false };
  writeFiles(project, {
    'package.json': JSON.stringify({ type: 'module', allowScripts }),
    'landing/a.csv': 'id\n1\n2\n',
  });
  await run(project, 'npm', 'install', '--no-audit', '--no-fund', `git+file://${resolve('.')}`);
}, 480_000);

const longshore = (project, ...args) => run(project, 'node_modules/.bin/longshore', ...args);
const select = async (project, table, sql) => JSON.parse(await longshore(project, 'query', '--json', table, sql));

test('the package installs from a git URL, and runs outside the checkout', async () => {
  await longshore(project, 'load', './landing', './table');
  expect(await select(project, './table', 'select count(*) as n from t')).toEqual([{ n: 2 }]);
});

test('its examples run as programs of their own', async () => {
  cpSync(join(project, 'node_modules/longshore/examples'), project, { recursive: true });
  cpSync('samples', join(project, 'samples'), { recursive: true, preserveTimestamps: true });

  expect(await run(project, 'node', 'load.js', 'samples', 'orders')).toBe('batch 1: 4 rows\n');
  expect(await select(project, 'orders', 'select item, port from t where id = 3')).toEqual([
    { item: 'net', port: 'Accra' },
  ]);

  await run(project, 'node', 'foreach-batch.js', 'samples', 'labels', 'labels-checkpoint');
  const labels = (await select(project, 'labels', 'select label from t order by id')).map(({ label }) => label);
  expect(labels).toEqual(['rope to Oslo', 'anchor to Lima', 'net to Accra', 'buoy to Osaka']);

  // The second run loads no file, so what it prints is from the checkpoint.
  for (const _ of ['first', 'second']) {
    const child = spawn('node', ['window.js', 'samples', 'window-checkpoint'], { cwd: project });
    onTestFinished(() => child.kill('SIGKILL'));
    const closed = once(child, 'close');
    let output = '';
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (text) => {
        output += text;
      });
    await expect.poll(() => output).toMatch(/Time: \d+000 ms\n-+\n\[ 'Accra', 1 \]\n\[ 'Lima', 1 \]\n/);
    child.kill('SIGINT');
    expect(await closed).toEqual([0, null]);
  }
});

test('its types compile for a strict program, with no library left unchecked', async () => {
  cpSync('test/fixtures/consumer.ts', join(project, 'consumer.ts'));
  const strict = ['--strict', '--exactOptionalPropertyTypes', '--noUncheckedIndexedAccess', '--skipLibCheck', 'false'];
  const flags = ['--noEmit', '--module', 'nodenext', '--target', 'es2022', '--types', 'node', ...strict];
  const compiling = run(project, resolve('node_modules/.bin/tsc'), ...flags, 'consumer.ts');
  expect(await compiling.catch((error) => error.stdout || error)).toBe('');
});
