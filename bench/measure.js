import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const CLI = join(import.meta.dirname, '../dist/cli/main.js');
export const RUNS = Number(process.env.BENCH_RUNS ?? 5);

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Times a whole Node process. `argsFor` gets an empty folder for its output, and `check` sees it afterwards. */
export function measure(argsFor, check = () => {}) {
  const folder = mkdtempSync(join(tmpdir(), 'longshore-bench-'));
  try {
    const env = { ...process.env, LONGSHORE_CACHE_DIR: join(folder, 'cache'), BENCH_PEAK_FILE: join(folder, 'peak') };
    const args = ['--import', join(import.meta.dirname, 'peak-memory.js'), ...argsFor(folder)];
    const started = performance.now();
    const { status, stdout, stderr } = spawnSync(process.execPath, args, { env, encoding: 'utf8' });
    const seconds = (performance.now() - started) / 1000;
    if (status !== 0) throw new Error(`${args.join(' ')} failed:\n${stderr}`);
    check(folder, stdout);
    const parquet = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.parquet'));
    return {
      seconds,
      peakMb: (Number(readFileSync(env.BENCH_PEAK_FILE, 'utf8')) * 1024) / 1e6,
      outputMb: parquet.reduce((sum, name) => sum + statSync(join(folder, name)).size, 0) / 1e6,
    };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Runs the contenders in turns, after one round to warm the page cache. The median time, and the highest peak. */
export function inTurns(contenders) {
  const rounds = Array.from({ length: RUNS + 1 }, () => contenders.map((run) => run())).slice(1);
  return contenders.map((_, index) => {
    const runs = rounds.map((round) => round[index]);
    return {
      ...runs[0],
      seconds: median(runs.map((it) => it.seconds)),
      peakMb: Math.max(...runs.map((it) => it.peakMb)),
    };
  });
}
