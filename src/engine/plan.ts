import type { SourceFile } from '../tasks/task.js';

/** Opening a file costs about as much as reading this many bytes of it. */
const FILE_COST = 16 << 10;
const COMPRESSED = /\.(gz|gzip|zstd?|bz2|bzip2|deflate|snappy|sz|zip|parq(uet)?|avro|orc|xls[xm])$/i;
const COMPRESSION_RATIO = 6;
/** Below this, a second thread saves less than a second part costs every reader of the table. */
const MIN_TASK_COST = 4 << 20;
const MAX_TASK_COST = 128 << 20;

/** The start of `files` up to and including the one that reaches `maxBytes`. */
export function withinBytes<File extends SourceFile>(files: File[], maxBytes = Infinity): File[] {
  let bytes = 0;
  const crossing = files.findIndex(({ size }) => {
    bytes += size;
    return bytes >= maxBytes;
  });
  return crossing < 0 ? files : files.slice(0, crossing + 1);
}

/** Runs of neighbouring files of about equal cost, as many as keeps `workers` busy to the end. */
export function splitIntoTasks(files: SourceFile[], workers: number): SourceFile[][] {
  const costs = files.map(({ path, size }) => FILE_COST + size * (COMPRESSED.test(path) ? COMPRESSION_RATIO : 1));
  const total = costs.reduce((sum, cost) => sum + cost, 0);
  const count = Math.min(Math.ceil(total / MIN_TASK_COST), workers * Math.ceil(total / MAX_TASK_COST / workers));
  const tasks: SourceFile[][] = Array.from({ length: count }, () => []);
  let before = 0;
  files.forEach((file, index) => {
    tasks[Math.floor(((before + costs[index] / 2) / total) * count)].push(file);
    before += costs[index];
  });
  return tasks.filter((task) => task.length > 0);
}
