import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { configFile } from '../support/daemon.js';
import { startFakeGcs } from '../support/fake-gcs.js';
import { upload } from '../support/remote-stream.js';
import { scratch, writeFiles } from '../support/scratch.js';
import { newAzureLocation, newGcsLocation, newS3Location } from '../support/stores.js';

// Here because it needs the npm registry. To install from git, npm builds the last commit and packs it as npm pack does.

const exec = (cwd, command, ...args) => promisify(execFile)(command, args, { cwd });
const run = async (...args) => (await exec(...args)).stdout;

/** A new project with the package in it, and what npm warned of. */
async function install(spec) {
  const project = scratch();
  // ssh2's optional addons take a minute to compile.
  const allowScripts = { ssh2: false, 'cpu-features': false };
  writeFiles(project, {
    'package.json': JSON.stringify({ type: 'module', allowScripts }),
    'landing/a.csv': 'id\n1\n2\n',
  });
  const { stderr } = await exec(project, 'npm', 'install', '--no-audit', '--no-fund', '--loglevel', 'warn', spec);
  return { project, warnings: stderr };
}

/** Packs a copy, without `prepare`: some versions of npm run it regardless, and it deletes the dist/ that tests use. */
async function pack() {
  const copy = scratch();
  const { scripts: _, ...manifest } = JSON.parse(readFileSync('package.json', 'utf8'));
  writeFiles(copy, { 'package.json': JSON.stringify(manifest) });
  for (const path of manifest.files) cpSync(path, join(copy, path), { recursive: true });
  return join(copy, (await run(copy, 'npm', 'pack', '--silent')).trim());
}

let installs;
let project;
beforeAll(async () => {
  const [git, tarball] = await Promise.all([install(`git+file://${resolve('.')}`), pack().then(install)]);
  installs = { 'git URL': git, tarball };
  project = git.project;
}, 480_000);

const longshore = (project, ...args) => run(project, 'node_modules/.bin/longshore', ...args);
const select = async (project, table, sql) => JSON.parse(await longshore(project, 'query', '--json', table, sql));

test.each(['git URL', 'tarball'])('the package installs from a %s, and runs outside the checkout', async (kind) => {
  const { project, warnings } = installs[kind];
  expect(warnings).not.toContain('EBADENGINE');
  await longshore(project, 'load', './landing', './table');
  expect(await select(project, './table', 'select count(*) as n from t')).toEqual([{ n: 2 }]);
});

test('it reaches every cloud with the SDKs that it bundles, and has their licences', async () => {
  const { project } = installs.tarball;
  const gcs = await startFakeGcs();
  onTestFinished(() => gcs.close());
  const [source, table, checkpoint] = await Promise.all([newGcsLocation(gcs), newS3Location(), newAzureLocation()]);
  await upload(source, { 'a.csv': 'id\n1\n2\n' });
  const config = configFile({ s: { source, table, checkpoint, options: { settleTime: 0 } } });
  expect(JSON.parse(await longshore(project, 'run', config, '--once', '--json')).rows).toBe(2);

  const installed = readdirSync(join(project, 'node_modules'));
  expect(installed.filter((name) => /^(@aws-sdk|@smithy|@azure|@?google)/.test(name))).toEqual([]);
  const licences = readFileSync(join(project, 'node_modules/longshore/dist/bundled/LICENSES.txt'), 'utf8');
  for (const name of ['@aws-sdk/client-s3', '@azure/identity', '@google-cloud/storage', 'parquet-wasm'])
    expect(licences).toContain(`== ${name} `);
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
