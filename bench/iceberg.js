import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { asJsonLines, orderFiles } from './data.js';
import { inTurns, MACHINE, measureLoad, RUNS, scratchFolder, verdict } from './measure.js';

// The JSON workload into an Iceberg table, beside the Delta sink and beside pyarrow with pyiceberg.

const [FILES, ROWS] = [20, 2_000_000];
const source = await orderFiles({ files: FILES, rowsPerFile: ROWS / FILES, extension: 'json', encode: asJsonLines });
const into = (format) => () => measureLoad(source, ROWS, undefined, { flags: ['-o', `sink.format=${format}`] });

function pyiceberg() {
  const folder = scratchFolder();
  try {
    const started = performance.now();
    const script = join(import.meta.dirname, 'iceberg.py');
    const { rows, ...usage } = JSON.parse(execFileSync(process.env.TEST_ICEBERG_PYTHON, [script, source, folder]));
    assert.equal(rows, ROWS);
    return { seconds: (performance.now() - started) / 1000, ...usage };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

console.log(`${ROWS} rows of JSON (${MACHINE}, median of ${RUNS})`);
const times = inTurns({ Iceberg: into('iceberg'), Delta: into('delta'), pyiceberg });
for (const [peer, target] of Object.entries({ Delta: 1.1, pyiceberg: 1 })) {
  const ratio = times.Iceberg.seconds / times[peer].seconds;
  verdict(`${ratio.toFixed(2)} times ${peer}'s time`, target.toFixed(2), ratio <= target);
}
