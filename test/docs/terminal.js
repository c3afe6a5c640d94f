import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { CLI, logsIn } from '../support/cli.js';
import { scratch } from '../support/scratch.js';

/** What the pages call the folder in which the reader starts. */
const HOME = '/home/you';
const DEFAULT_PORT = /\b8080\b/g;
const PREFIXES = { warn: 'warning: ', error: 'error: ' };

// Bash tells the status of each command that fails, and the folder in which a block ends, on descriptors of their own.
const PRELUDE = `exec 2>&1; set -o pipefail; trap 'echo $? >&3' ERR; trap 'pwd >&4' EXIT`;

/** Off a terminal the log is JSON. The pages show its warnings and errors as a terminal does, and leave out its progress. */
function asOnTerminal(output) {
  return output.replace(/^\{"level":.*\n/gm, (line) => {
    const { level, msg } = JSON.parse(line);
    return level in PREFIXES ? `${PREFIXES[level]}${msg}\n` : '';
  });
}

/** A reader's shell in an empty folder, with `longshore` on its path. */
export function terminal() {
  const [home, bin] = [scratch(), scratch()];
  symlinkSync(CLI, join(bin, 'longshore'));
  const PATH = [bin, dirname(process.execPath), process.env.PATH].join(delimiter);
  const env = { ...process.env, PATH, LC_ALL: 'C', NODE_EXTRA_CA_CERTS: undefined };
  let cwd = home;

  function bash(script) {
    // With port 0 a daemon takes any that is free.
    const child = spawn('bash', ['-c', script.replace(DEFAULT_PORT, '0')], {
      cwd,
      env,
      stdio: ['ignore', 'pipe', 'ignore', 'pipe', 'pipe'],
      detached: true,
    });
    const run = { child, output: '', failures: '', folder: '', ended: once(child, 'close') };
    for (const [name, descriptor] of Object.entries({ output: 1, failures: 3, folder: 4 })) {
      child.stdio[descriptor].setEncoding('utf8').on('data', (text) => {
        run[name] += text;
      });
    }
    onTestFinished(async () => {
      // The group holds this shell and what it started.
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
      await run.ended;
    });
    return run;
  }

  return {
    /** Gives what a block printed, and the statuses of those of its commands that failed. */
    async run(code) {
      const run = bash(`${PRELUDE}\n${code}`);
      const [status] = await run.ended;
      cwd = run.folder.trim();
      const failures = run.failures.split('\n').filter(Boolean).map(Number);
      // Bash does not trap a syntax error, or a failure to the left of `&&`.
      if (status !== 0 && failures.length === 0) failures.push(status);
      return { output: asOnTerminal(run.output).replaceAll(home, HOME), failures };
    },

    /** Starts a daemon, as in a second terminal, and returns once it is ready. */
    async start(command) {
      const run = bash(`exec 2>&1 ${command}`);
      const address = () => logsIn(run.output).find((it) => it.address)?.address;
      await expect.poll(() => address() ?? run.output).toMatch(/^http:\/\/127\.0\.0\.1:/);
      await expect.poll(async () => (await fetch(`${address()}/readyz`)).status).toBe(200);
      return {
        /** Presses Ctrl-C, and gives the exit status. */
        async stop() {
          run.child.kill('SIGINT');
          return (await run.ended)[0];
        },
      };
    },
  };
}
