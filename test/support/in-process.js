import { command } from '../pipeline/project.js';
import { logsIn, workspace as workspaceFor } from './cli.js';

let last = Promise.resolve();

function setEnv(values) {
  for (const [name, value] of Object.entries(values)) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
}

async function run(args, { env = {}, cwd = process.cwd(), ...rest } = {}) {
  if (Object.keys(rest).length > 0) throw new Error(`${Object.keys(rest)} needs a real process: use cli.js.`);
  const [home, before] = [process.cwd(), Object.fromEntries(Object.keys(env).map((name) => [name, process.env[name]]))];
  // The command notes its working folder once, as it loads.
  const { COMMAND_LINE } = await import('../../src/cli/flags.js');
  process.chdir(cwd);
  COMMAND_LINE.baseDir = cwd;
  setEnv(env);
  try {
    const result = await command(...args);
    return Object.defineProperty(result, 'logs', { get: () => logsIn(result.stderr) });
  } finally {
    setEnv(before);
    process.chdir(home);
    COMMAND_LINE.baseDir = home;
  }
}

/**
 * As in cli.js, for tests that need no threads, signals or streams of a real process, and at a fraction of the cost.
 * Commands take turns, since they share this process's folder, variables and output.
 */
export function longshore(args, options) {
  const result = last.then(() => run(args, options));
  last = result.catch(() => {});
  return result;
}

export const workspace = (files) => workspaceFor(files, longshore);
