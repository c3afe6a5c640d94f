import { mkdirSync, mkdtempSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A new folder, removed after the test file. */
export const scratch = () => mkdtempSync(join(process.env.TEST_SCRATCH, 't-'));

let tick = 0;

/** Writes files dated in the past, each later than the last, so that they have settled and load in this order. */
export function writeFiles(folder, files, modified) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    const time = modified ?? new Date(Date.UTC(2025, 0, 1) + 1000 * tick++);
    utimesSync(path, time, time);
  }
}
