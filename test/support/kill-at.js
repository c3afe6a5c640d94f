import { writeSync } from 'node:fs';
import { patchClass } from './bundled.js';

// Preloaded into the real command, and so into its workers. It sends the process TEST_SIGNAL at the first step that
// matches TEST_KILL_AT, where a step reads like "before create receipts/00000000000000000002.json".

const pattern = new RegExp(process.env.TEST_KILL_AT);
let isReached = false;

function reach(step) {
  if (isReached || !pattern.test(step)) return;
  isReached = true;
  writeSync(2, `reached: ${step}\n`);
  process.kill(process.pid, process.env.TEST_SIGNAL ?? 'SIGKILL');
}

function watchStore({ prototype }) {
  for (const name of ['write', 'create', 'delete']) {
    const original = prototype[name];
    prototype[name] = async function (key, ...rest) {
      // Below a table's log, such a name is stored with another character for its dot.
      const shown = key.replace(/~json$/, '.json');
      reach(`before ${name} ${shown}`);
      const result = await original.call(this, key, ...rest);
      reach(`after ${name} ${shown}`);
      return result;
    };
  }
}

patchClass('LocalStore', watchStore);
patchClass('CloudStore', watchStore);
patchClass('FileIndex', ({ prototype }) => {
  const { apply } = prototype;
  prototype.apply = function (effect) {
    apply.call(this, effect);
    reach(`after index ${effect.receipt.batchId}`);
  };
});
