import assert from 'node:assert/strict';
import { drawChart } from './chart.js';
import { hugeFile } from './huge-file.js';
import { help, idle } from './idle.js';
import { renamed } from './latency.js';
import { coldStart, manyFiles } from './many-files.js';
import { MACHINE, RUNS } from './measure.js';
import { slowPaths } from './slow-paths.js';
import { throughput } from './throughput.js';

// `npm run bench` runs the usual workloads, and `npm run bench -- json csv` only those named.

const USUAL = {
  ...throughput,
  ...slowPaths,
  'huge-file': hugeFile,
  'many-files': manyFiles,
  rename: renamed,
  idle,
  help,
};
const WORKLOADS = { ...USUAL, 'cold-start': coldStart, chart: drawChart };

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(USUAL);
for (const name of chosen) assert(WORKLOADS[name], `The workloads are ${Object.keys(WORKLOADS).join(', ')}.`);
console.log(`${MACHINE}, median of ${RUNS}`);
for (const name of chosen) {
  console.log(name);
  await WORKLOADS[name]();
}
