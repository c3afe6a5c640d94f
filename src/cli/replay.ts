import { IndexKeeper } from '../checkpoint/index-keeper.js';
import { ConfigError } from '../errors.js';
import { defaultWorkerCount, ThreadExecutor } from '../executors/threads.js';
import { Mending } from '../operations/mending.js';
import { type Replayed, replay as replayFiles, type Selection } from '../operations/replay.js';
import { instant } from '../sources/files/options.js';
import { openStore } from '../storage/open.js';
import type { Inspection } from '../stream/inspect.js';
import { Rejections } from '../stream/rejections.js';
import { overwritesOf } from '../stream/spec.js';
import { runStream } from '../stream/stream.js';
import { count } from '../words.js';
import { Exit } from './exit.js';
import { located } from './explain.js';
import { checkOneStream } from './one-stream.js';
import { forEachStream, type Target } from './targets.js';
import { warn } from './text.js';

const TIMES = ['modifiedAfter', 'modifiedBefore', 'loadedAfter', 'loadedBefore'] as const;
const FILES_SHOWN = 100;

interface ReplayFlags extends Target, Partial<Record<(typeof TIMES)[number], string>> {
  path?: string[];
  glob?: string[];
  all?: boolean;
  dryRun?: boolean;
  restore?: boolean;
  load: boolean;
}

interface Result {
  dryRun: boolean;
  /** `rows` is set once it has loaded again. */
  files: (Replayed & { rows?: number })[];
  /** Of the paths given, those that were not chosen. */
  unmatched: string[];
}

export async function replay(flags: ReplayFlags): Promise<number> {
  const { path, glob, all, dryRun = false } = flags;
  const times = timesOf(flags);
  if (Boolean(all) === Boolean(path || glob || Object.keys(times).length > 0))
    throw new ConfigError('Choose the files with --path, --glob or a time, or else with --all alone.');
  await checkOneStream(flags);
  return forEachStream(flags, {
    async run(inspection): Promise<Result> {
      const paths = path?.map((it) => inspection.pathOf(located(it, inspection)));
      const files = await replayFiles(inspection, { paths, globs: glob, ...times }, { dryRun, restore: flags.restore });
      const chosen = new Set(files.map((it) => it.path));
      const unmatched = paths?.filter((it) => !chosen.has(it)) ?? [];
      const loads = flags.load && !dryRun && files.length > 0;
      return { dryRun, files: loads ? await load(inspection, files) : files, unmatched };
    },
    describe,
    exitStatus({ files, unmatched }) {
      if (files.length === 0 || unmatched.length > 0) return Exit.failure;
      return !dryRun && files.some(({ obstacle }) => obstacle) ? Exit.filesFailed : Exit.done;
    },
  });
}

function timesOf(flags: ReplayFlags): Selection {
  const times: Selection = {};
  for (const name of TIMES.filter((it) => flags[it] !== undefined)) {
    const { data, error } = instant.safeParse(flags[name]);
    if (error) throw new ConfigError(`--${name.replace(/[A-Z]/, '-$&').toLowerCase()}: ${error.issues[0].message}.`);
    times[name] = data;
  }
  return times;
}

/** Runs the stream until it is caught up. Beside a daemon, each batch goes to whichever decides it first. */
async function load(inspection: Inspection, files: Replayed[]): Promise<Result['files']> {
  const { spec, ledger, index } = inspection;
  if (ledger.isPaused) return files.map((file) => ({ ...file, obstacle: file.obstacle ?? 'The stream is paused.' }));
  const executor = new ThreadExecutor(defaultWorkerCount(), 1);
  const indexes = new IndexKeeper(spec, { streamId: ledger.stream.id, index });
  const runtime = { executor, openStore, indexes, signal: new AbortController().signal };
  const replayed = overwritesOf(spec) === 'none' ? undefined : new Set(files.map(({ path }) => path));
  const sources = spec.sources.map((it) => (it.kind === 'files' ? { ...it, replayed } : it));
  await runStream({ ...spec, sources, trigger: { kind: 'availableNow' } }, runtime, {}, (event) => {
    if (event.type === 'warning') warn(event.path ? `${event.path}: ${event.message}` : event.message);
  }).finally(() => executor.close());
  const rejections = await Rejections.recount(ledger);
  await ledger.outputs.read(ledger.head);
  // Steps and forgotten rows leave a sink other rows than were read.
  const { repairs } = await Mending.open(inspection, true);
  const isCounted = ledger.head.state.hadSteps || (await ledger.outputs.all[0].amendments()).length > 0;
  const again = isCounted ? index.held.among(files.map(({ path }) => path)) : [];
  const present = await repairs.findDeleted(again.map((it) => ({ ...it, discovered: null })));
  return files.map((file) => {
    const found = index.statuses.of(file.path);
    const status = found && rejections.ofFile(found);
    if (status?.state === 'loaded')
      return {
        ...file,
        rows: present.get(file.path)?.rows ?? status.rows ?? 0,
        obstacle: status.rejectedRows ? status.reason : null,
      };
    return { ...file, obstacle: status?.reason ?? file.obstacle };
  });
}

function describe({ dryRun, files, unmatched }: Result): string[] {
  const done = files.filter(({ rows }) => rows !== undefined);
  const total = (some: Result['files'], key: 'rows' | 'earlierRows') =>
    some.reduce((sum, it) => sum + (it[key] ?? 0), 0);
  const all = `${count(files.length, 'file')}, with ${count(total(files, 'earlierRows'), 'row')} in the table`;
  const replaced = `Replayed ${count(done.length, 'file')}: ${count(total(done, 'rows'), 'row')} replaced ${count(total(done, 'earlierRows'), 'earlier row')}.`;
  const remarks = files.flatMap(({ path, changed, obstacle }) => {
    const remark = obstacle ?? (changed ? 'It has changed, and it is the new content that loads.' : '');
    return remark || dryRun ? `  ${path}  ${remark}`.trimEnd() : [];
  });
  const outcome = dryRun ? `Would replay ${all}.` : done.length > 0 ? replaced : `Due again: ${all}.`;
  return [
    files.length === 0 ? 'No loaded file matches.' : outcome,
    ...remarks.slice(0, FILES_SHOWN),
    ...(remarks.length > FILES_SHOWN
      ? [`  ${count(remarks.length - FILES_SHOWN, 'more file')}: shown with --json.`]
      : []),
    ...unmatched.map((path) => `${path} has no rows in the table, or is outside the times given.`),
  ];
}
