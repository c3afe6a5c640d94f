import { patchClass } from './bundled.js';

// Preloaded into the real command, and so into its workers. Reading a file with one of these names kills the worker, or all of the process.

patchClass('LocalStore', ({ prototype }) => {
  for (const name of ['read', 'readWhole']) {
    const read = prototype[name];
    prototype[name] = function (key, ...rest) {
      if (key === 'exit.json') process.exit(1);
      if (key === 'kill.json') process.kill(process.pid, 'SIGKILL');
      if (key === 'trap.json') throw new WebAssembly.RuntimeError('unreachable');
      for (const hoard = []; key === 'memory.json'; ) hoard.push(new Array(1 << 20).fill(0.5));
      return read.call(this, key, ...rest);
    };
  }
});
