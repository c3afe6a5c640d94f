import type { SourceFile, Split } from './task.js';

/** Opening a file costs about as much as reading this many bytes of it. */
const FILE_COST = 16 << 10;
const COMPRESSED = /\.(gz|gzip|zstd?|bz2|bzip2|deflate|snappy|sz|pgp|gpg|zip|parq(uet)?|avro|orc|xls[xm])$/i;
const COMPRESSION_RATIO = 6;
/** Below this, a second thread saves less than a second part costs every reader of the table. */
const MIN_TASK_COST = 4 << 20;
/** A file is cut only if it would otherwise keep the other workers waiting. */
const CUT_ABOVE = 1.25;

/** The start of `files` up to and including the one that reaches `maxBytes`. */
export function withinBytes<File extends SourceFile>(files: File[], maxBytes = Infinity): File[] {
  let bytes = 0;
  const crossing = files.findIndex(({ size }) => {
    bytes += size;
    return bytes >= maxBytes;
  });
  return crossing < 0 ? files : files.slice(0, crossing + 1);
}

/** Runs of neighbouring files and ranges of about equal cost, as many as keeps `workers` busy to the end. */
export function splitIntoTasks(files: Split[], workers: number, maxCost: number): Split[][] {
  const total = totalCost(files);
  const rounds = Math.ceil(total / maxCost / workers);
  const count = Math.min(Math.ceil(total / Math.min(MIN_TASK_COST, maxCost)), workers * rounds);
  const splits = files.flatMap((file) =>
    file.isDivisible && bytesCost(file, file.size) > total / count ? cut(file, total / count) : file,
  );
  const tasks: Split[][] = Array.from({ length: count }, () => []);
  const share = totalCost(splits) / count;
  let before = 0;
  for (const split of splits) {
    const cost = costOf(split);
    tasks[Math.floor((before + cost / 2) / share)].push(split);
    before += cost;
  }
  return tasks.filter((task) => task.length > 0);
}

/** Whether keeping a task's work so far is worth an extra part. */
export function isLong(task: Split[], maxCost: number): boolean {
  return totalCost(task) > Math.min(MIN_TASK_COST, maxCost / 2);
}

function cut(file: Split, taskCost: number): Split[] {
  const { start, end } = file.range ?? { start: file.from ?? 0, end: file.size };
  if (costOf(file) <= CUT_ABOVE * taskCost) return [file];
  const count = Math.min(Math.max(2, Math.round(costOf(file) / taskCost)), end - start);
  const boundary = (index: number) => start + Math.floor(((end - start) * index) / count);
  return Array.from({ length: count }, (_, index) => ({
    ...file,
    range: { start: boundary(index), end: boundary(index + 1), isExact: index === 0 },
  }));
}

function totalCost(splits: Split[]): number {
  return splits.reduce((sum, split) => sum + costOf(split), 0);
}

function costOf(split: Split): number {
  const { size, range, from = 0 } = split;
  return range ? bytesCost(split, range.end - range.start) : FILE_COST + bytesCost(split, size - from);
}

function bytesCost({ path }: Split, bytes: number): number {
  return bytes * (COMPRESSED.test(path) ? COMPRESSION_RATIO : 1);
}
