import assert from 'node:assert/strict';
import { MACHINE } from './measure.js';

// What a stream costs and how long it waits on an object store: MinIO, behind a proxy that counts requests and adds 30 ms.
// `npm run bench:cloud` takes every measurement, and `npm run bench:cloud -- bills` only those named.

/** Each is the default export of the file of its name in `cloud/`. */
const MEASUREMENTS = ['trips', 'reads', 'query', 'hanging', 'memory', 'bills'];

assert(process.env.TEST_MINIO, 'Run this with npm run bench:cloud, which starts MinIO.');
const chosen = process.argv.length > 2 ? process.argv.slice(2) : MEASUREMENTS;
for (const name of chosen) assert(MEASUREMENTS.includes(name), `The measurements are ${MEASUREMENTS.join(', ')}.`);
console.log(MACHINE);
for (const name of chosen) {
  console.log(name);
  await (await import(`./cloud/${name}.js`)).default();
}
