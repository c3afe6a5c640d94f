import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll } from 'vitest';
import { serverAt } from './stores.js';

/** Keeps one Python for a test file, as pyiceberg takes seconds to load. The function runs `code`, and gives its `result`. */
export function usePyIceberg() {
  let child;
  let lines;
  beforeAll(() => {
    child = spawn(serverAt('TEST_ICEBERG_PYTHON'), [join(import.meta.dirname, 'iceberg-peer.py')], {
      stdio: ['pipe', 'pipe', 'ignore'],
      env: { ...process.env, AWS_DEFAULT_REGION: 'us-east-1' },
    });
    lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  });
  afterAll(() => void child.kill());
  return async (code, values = {}) => {
    const [indent] = /^ *(?=\S)/m.exec(code);
    child.stdin.write(`${JSON.stringify({ code: code.replaceAll(`\n${indent}`, '\n'), values })}\n`);
    const { result, error } = JSON.parse((await lines.next()).value);
    if (error) throw new Error(error);
    return result;
  };
}
