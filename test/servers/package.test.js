import { execFile } from 'node:child_process';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { scratch, writeFiles } from '../support/scratch.js';

// Here because it needs the npm registry. Both packages are made from the last commit.

const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd })).stdout;
const GIT_URL = `git+file://${resolve('.')}`;

async function tarball() {
  const folder = scratch();
  return join(folder, (await run(folder, 'npm', 'pack', '--silent', GIT_URL)).trim().split('\n').at(-1));
}

test.each([
  ['npm pack', tarball],
  ['a git URL', () => GIT_URL],
])('the package installs from %s, and runs outside the checkout', { timeout: 480_000 }, async (_, target) => {
  const project = scratch();
  writeFiles(project, { 'package.json': '{}', 'landing/a.csv': 'id\n1\n2\n' });
  await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', await target());
  const longshore = (...args) => run(project, 'node_modules/.bin/longshore', ...args);
  await longshore('load', './landing', './table');
  expect(JSON.parse(await longshore('query', '--json', './table', 'select count(*) as n from t'))).toEqual([{ n: 2 }]);
});
