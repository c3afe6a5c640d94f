import { setFlagsFromString } from 'node:v8';
import { parentPort } from 'node:worker_threads';
import { serve } from '../executors/worker-task.js';

// The entry of the command's worker threads. It is not the library's, which leaves its host's V8 alone.

// Node 20 optimises code that is only warm, at a tenth of a short load's CPU. Later versions have a cheaper tier for that.
// It waits for the first task, as after it no thread can use code that was compiled beforehand.
if (process.versions.node.startsWith('20.'))
  parentPort?.once('message', () => setFlagsFromString('--interrupt-budget=600000'));

serve();
