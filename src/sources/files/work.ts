import type { DueFile } from '../../checkpoint/file-index.js';
import type { FileRecord, Receipt } from '../../checkpoint/receipt.js';
import { tableRunOf } from '../../checkpoint/runs.js';
import { joinMarks } from '../../columns/decimal-marks.js';
import { isSplittable } from '../../formats/extensions.js';
import { splitIntoTasks } from '../../loading/plan.js';
import type { Part, SourceFile, Split } from '../../loading/task.js';
import type { Field } from '../../schema/data-type.js';
import type { SchemaRules } from '../../schema/evolve.js';
import { schemaRules } from '../rules.js';
import type { Contribution, Ending, LoadedRows, Outlook, Work } from '../source.js';
import type { Reload } from './changes.js';
import { contentAfter, judgeChanges } from './changes.js';
import type { FolderContext } from './context.js';
import { Duplicates } from './duplicates.js';
import { type ForgottenRows, findForgotten } from './forgotten.js';
import type { Loaded } from './reading/batch-work.js';
import { BatchWork } from './reading/batch-work.js';
import { checkSourcesAreReadable } from './reading/readable.js';
import { findingsOf, recordsOf, remarksOn } from './records.js';
import { findRenames, lookForRotated } from './renames.js';
import { alikeInRun, joinRun, leftUnread } from './runs.js';

/** Auto Loader infers from this many files. */
export const INFERENCE_FILES = 1000;
/** A file that changed while it was read rests this long, so that one that never stops cannot spin the loop. */
const REST_AFTER_CHANGE = 250;
/** Each batch that loads ahead is held in memory, is passed over when the next is planned, and may have to be done again. */
const MAX_WIDTH = 16;
const MAX_FILES_AHEAD = 200_000;

const pathsIn = (files: SourceFile[]) => files.map(({ path }) => path);

/** Some due files, on their way to a receipt. */
export class FolderWork implements Work {
  private readonly loadedAt = Date.now();
  private reader: BatchWork;
  private runReader: BatchWork | undefined;
  private onProgress = (_bytes: number) => {};
  /** The files are as the index had them after this receipt. */
  private plannedAt: number;
  private reviewedAt = -1;
  private tableRun = 0;
  private areOutdated = false;
  private reloads = new Map<string, Reload>();
  private forgotten: ForgottenRows = { reloaded: [], sieves: [] };
  private readonly duplicates: Duplicates;
  private readonly failures = new Map<string, string>();
  /** Files that grew, and turned out not to be readable from the middle. */
  private readonly indivisible = new Set<string>();
  private measured: { files: DueFile[]; capacity: number; width: number } | undefined;
  private last: { loaded: Loaded; base: Field[]; rules: SchemaRules } | undefined;

  constructor(
    private readonly context: FolderContext,
    public files: DueFile[],
  ) {
    this.plannedAt = context.journal.settledUpTo;
    this.reader = this.newReader();
    this.duplicates = new Duplicates(context);
  }

  get isEmpty(): boolean {
    return this.files.length === 0;
  }

  get width(): number {
    const { files } = this;
    const { capacity } = this.context.executor;
    if (this.measured?.files !== files || this.measured.capacity !== capacity)
      this.measured = { files, capacity, width: this.widthFor(capacity) };
    return this.measured.width;
  }

  private widthFor(capacity: number): number {
    const { files, context } = this;
    const { maxFilesPerTrigger, maxBytesPerTrigger = Infinity, maxPartitionBytes } = context.spec.batches;
    // Without a backlog, files that come meanwhile had better share one batch.
    const isFull =
      files.length >= maxFilesPerTrigger || files.reduce((sum, { size }) => sum + size, 0) >= maxBytesPerTrigger;
    if (!isFull || context.needsWholeRun) return 0;
    const splits = files.map((it) =>
      it.size > 1 << 20 ? { ...it, isDivisible: isSplittable(it.path, context.spec.reading) } : it,
    );
    const tasks = splitIntoTasks(splits, capacity, maxPartitionBytes).length;
    // One more, so that no worker waits while results are taken in and the next batch is planned.
    return Math.min(Math.ceil(capacity / tasks) + 1, MAX_WIDTH, Math.ceil(MAX_FILES_AHEAD / files.length));
  }

  loadAhead(outlook: Outlook): Promise<unknown> {
    const fresh = this.files.filter(
      ({ path, earlier, content }) => !earlier && !content && this.context.folders.of(path),
    );
    return this.reader.load(fresh, [], outlook.schema, this.rulesFor(outlook.schema, outlook, this.files));
  }

  async review(): Promise<void> {
    const { context } = this;
    const { journal, folders } = context;
    this.leaveOut(pathsIn(this.files.filter(({ path }) => !folders.of(path))), true);
    for (;;) {
      this.reviewedAt = journal.settledUpTo;
      this.tableRun = tableRunOf(journal.head.state);
      this.dropDecided();
      ({ files: this.files, areOutdated: this.areOutdated } = alikeInRun(context, this.files));
      const { records: renames, stale } = await findRenames(context, this.files);
      this.leaveOut(stale, true);
      await this.lookAgain(stale);
      if (renames.length > 0) {
        const vacated = renames.filter(({ outcome }) => outcome === 'renamed');
        // The record of a path that was left can wipe out the sighting of a file that has taken it.
        if (await this.record(renames)) await context.finder.check(pathsIn(vacated));
        continue;
      }
      const files = this.files.map((it) =>
        this.indivisible.has(it.path) ? { ...it, content: { ...it.content, isOpen: true } } : it,
      );
      const { reloads, records, elusive } = await judgeChanges(context, files);
      this.reloads = reloads;
      this.leaveOut(elusive, true);
      await this.lookAgain(elusive);
      if (records.length === 0 || (await this.record(records))) break;
    }
    this.leaveOut(await this.duplicates.review(this.files));
    const again = this.files.filter(({ path, earlier }) => earlier && this.reloads.get(path)?.kind !== 'rest');
    this.forgotten = await findForgotten(context, again);
  }

  async load(base: Field[], onProgress: (bytes: number) => void): Promise<LoadedRows> {
    const { context } = this;
    const { head } = context.journal;
    this.onProgress = onProgress;
    const backlog = head.schema ? [] : this.filesBehind();
    const rules = this.rulesFor(base, head, [...this.files, ...backlog]);
    const unread = new Map(leftUnread(context, this.files).map((it) => [it.path, it]));
    for (const [path, verdict] of this.duplicates.verdicts) unread.set(path, verdict);
    for (const { path, version, size, modified } of this.files) {
      const reload = this.reloads.get(path);
      const reason = this.failures.get(path) ?? (reload?.kind === 'fail' ? reload.reason : undefined);
      if (reason && !unread.has(path)) unread.set(path, { path, version, size, modified, outcome: 'failed', reason });
    }
    const splits = this.files.flatMap((it) => (unread.has(it.path) ? [] : this.splitOf(it)));
    const loaded = await this.reader.load(splits, backlog, base, rules);
    await checkSourcesAreReadable(
      context,
      loaded.files.filter(({ outcome }) => outcome !== 'transient'),
    );
    const indivisible = loaded.files.filter((it) => it.from && 'reason' in it && it.reason.includes('in ranges'));
    if (indivisible.length > 0) {
      for (const { path } of indivisible) this.indivisible.add(path);
      return this.review().then(() => this.load(base, onProgress));
    }
    if (loaded.files.some((it) => it.outcome === 'loaded' && this.duplicates.isUnchecked(it)))
      return this.review().then(() => this.load(base, onProgress));
    loaded.files = [...loaded.files, ...unread.values()];
    this.last = { loaded, base, rules };
    const { parts, schema } = loaded;
    // Where all of a file's rows were forgotten, its earlier ones may still have to go.
    const commitsEmpty = this.forgotten.sieves.length > 0;
    if (parts.length === 0) return { parts, schema: base, partitionColumns: head.partitionColumns, commitsEmpty };
    const runParts = await this.loadRun(loaded, rules);
    if (runParts === 'failed') return this.load(base, onProgress);
    return { parts, runParts, schema, partitionColumns: rules.partitionColumns };
  }

  stillHolds(): boolean {
    const { journal } = this.context;
    if (this.dropDecided() || tableRunOf(journal.head.state) !== this.tableRun) return false;
    if (journal.head.batchId === this.reviewedAt) return true;
    // A rival may have added to the run, or loaded one of these files under another name.
    const mayBeRenamed = this.context.folders.all.some(({ store }) => store.traits.renamesFiles);
    return !this.context.needsWholeRun && !mayBeRenamed && this.context.spec.discovery.duplicateFiles === 'load';
  }

  async contribute(): Promise<Contribution> {
    const { context, last, reloads } = this;
    if (!last) return { hasNews: false, rescues: [] };
    const { loaded, base } = last;
    const due = new Map(this.files.map((it) => [it.path, it]));
    const results = new Map(loaded.files.map((it) => [it.path, it]));
    const files = recordsOf(loaded.files, context.spec);
    const replaced: DueFile[] = [];
    for (const record of files) {
      const [file, result, reload] = [due.get(record.path), results.get(record.path), reloads.get(record.path)];
      record.discovered = file?.discovered ?? undefined;
      if (!file || record.outcome !== 'loaded') continue;
      if (result && 'checksum' in result && result.checksum)
        record.content = contentAfter(file, reload, result.checksum, record.rescuedRows);
      if (record.content) record.content.sha256 = this.duplicates.digestOf(file)?.sha256;
      if (reload?.kind !== 'replace') continue;
      record.replaces = true;
      replaced.push(file);
    }
    return {
      ...joinRun(context, files),
      ...findingsOf(loaded, base),
      reloaded: this.forgotten.reloaded.filter(({ path }) => results.get(path)?.outcome === 'loaded'),
      ...{ files, replaced, hasNews: files.length > 0, isOutdated: this.areOutdated, badRecords: loaded.badRecords },
      decimalMarks:
        loaded.parts.length > 0 ? joinMarks(context.journal.head.decimalMarks, loaded.decimalMarks) : undefined,
    };
  }

  loadedPaths(): string[] {
    return pathsIn(this.last?.loaded.files.filter(({ outcome }) => outcome === 'loaded') ?? []);
  }

  async loadApart(paths: string[], schema: Field[]): Promise<Part[] | undefined> {
    if (!this.last) return [];
    const wanted = new Set(paths);
    const splits = this.files.filter(({ path }) => wanted.has(path)).map((it) => this.splitOf(it));
    const reader = this.newReader(true);
    const { files, parts } = await reader.load(splits, [], schema, this.last.rules);
    if (!files.some(({ outcome }) => /^(changed|missing|transient)$/.test(outcome))) return parts;
    await reader.discard();
    return undefined;
  }

  async fail(reasons: Map<string, string>): Promise<void> {
    for (const [path, reason] of reasons) this.failures.set(path, reason);
    // A file that fails must not leave its columns behind.
    await this.reader.discard();
    this.reader = this.newReader();
  }

  async end(how: Ending): Promise<void> {
    const { context, last } = this;
    await this.runReader?.discard();
    if (how === 'abandoned' || how === 'unneeded') await this.reader.discard();
    if (!last || how === 'abandoned' || how === 'inDoubt') return;
    if (how === 'committed')
      for (const remark of remarksOn(last.loaded, context.spec, last.rules)) context.emit(remark);
    const changed = pathsIn(last.loaded.files.filter(({ outcome }) => outcome === 'changed'));
    const changedPaths = new Set(changed);
    await lookForRotated(
      context,
      this.files.filter(({ path }) => changedPaths.has(path)),
    );
    await this.lookAgain(changed);
  }

  /** Reads all files of the run again, where a sink's rows are made from them together and this batch has only some. */
  private async loadRun({ files, schema }: Loaded, rules: SchemaRules): Promise<Part[] | 'failed' | undefined> {
    const { context } = this;
    if (!context.needsWholeRun || this.areOutdated || joinRun(context, recordsOf(files, context.spec)).overwrites)
      return undefined;
    const own = files.filter(({ outcome }) => outcome === 'loaded');
    const all = new Map([...context.journal.index.held.ofRun(this.tableRun), ...own].map((it) => [it.path, it]));
    const splits = [...all.values()].map(({ path, version, size, modified }) => ({ path, version, size, modified }));
    this.runReader ??= this.newReader(true);
    const known = splits.filter(({ path }) => context.folders.of(path));
    const loaded = await this.runReader.load(known, [], schema, { ...rules, addsColumns: false });
    const unanswered = loaded.files.find(({ outcome }) => outcome === 'transient');
    if (unanswered && 'reason' in unanswered) throw new Error(unanswered.reason);
    const lost = loaded.files.find((it) => 'reason' in it) ?? splits.find((it) => !context.folders.of(it.path));
    if (!lost) return loaded.parts;
    const reason =
      `The result of its run has to be made again from all of the run's files, and ${lost.path} is no longer as it was loaded. ` +
      'Restore or replay that file, and retry this one; or send this one in a new run.';
    await this.fail(new Map(own.map(({ path }) => [path, reason])));
    return 'failed';
  }

  /** `isAside` if no receipt will name what it writes. */
  private newReader(isAside = false): BatchWork {
    const { context, loadedAt } = this;
    const { journal, spec } = context;
    return new BatchWork({
      ...context,
      loadedAt,
      badRecords: isAside ? 'dropped' : spec.badRecords,
      rootChanges: journal.head.state.rootChanges,
      checkStores: (results) => checkSourcesAreReadable(context, results),
      sieves: () => this.forgotten.sieves,
      loadedBefore: () => journal.index.someLoaded(),
      decimalMarks: () => journal.head.decimalMarks,
      onProgress: (bytes) => isAside || this.onProgress(bytes),
    });
  }

  private rulesFor(
    base: Field[],
    known: Pick<Receipt, 'schema' | 'partitionColumns'>,
    files: SourceFile[],
  ): SchemaRules {
    const { spec, folders, landing } = this.context;
    const formats = folders.all.map((it) => it.spec.reading.format);
    return schemaRules(spec, base, known, files, {
      formats,
      reservedNames: landing.reservedNames(),
      altered: landing.altered(),
    });
  }

  private splitOf(file: DueFile): Split {
    const reload = this.reloads.get(file.path);
    return reload?.kind === 'rest' ? { ...file, from: reload.from } : file;
  }

  /** For a first schema: the files of each source that are due besides. */
  private filesBehind(): SourceFile[] {
    const { folders, journal } = this.context;
    const own = new Set(pathsIn(this.files));
    const due = folders.all.flatMap(({ prefix }) => journal.index.due(INFERENCE_FILES, Date.now(), false, prefix));
    return due.filter(({ path }) => !own.has(path));
  }

  /** True if a rival has decided some of the files. */
  private dropDecided(): boolean {
    const { head, index } = this.context.journal;
    const taken =
      head.batchId > this.plannedAt ? index.decidedAfter(this.plannedAt, pathsIn(this.files)) : new Set<string>();
    this.plannedAt = this.context.journal.settledUpTo;
    this.leaveOut([...taken]);
    return taken.size > 0;
  }

  private leaveOut(paths: string[], forgets = false): void {
    if (paths.length === 0) return;
    const gone = new Set(paths);
    this.files = this.files.filter(({ path }) => !gone.has(path));
    if (forgets) this.context.journal.index.forget(paths);
  }

  /** Writes a receipt for files whose rows stay as they are. False if another came since they were looked at. */
  private record(files: FileRecord[]): Promise<boolean> {
    const { journal, emit } = this.context;
    return journal.exclusively(async () => {
      await journal.sync();
      if (journal.isPaused) this.files = [];
      const isCurrent = journal.head.batchId === this.reviewedAt && !journal.isPaused;
      if (!isCurrent || (await journal.decide({ kind: 'compared', files })) !== 'decided') return false;
      const paths = pathsIn(this.files);
      const [due, earlier] = [journal.index.dueAmong(paths), journal.index.held.earlierRows(paths)];
      const bare = { earlier: undefined, replaces: undefined, content: undefined };
      this.files = this.files.flatMap((it) => (due.has(it.path) ? { ...it, ...bare, ...earlier.get(it.path) } : []));
      this.plannedAt = this.reviewedAt = journal.head.batchId;
      for (const { path, otherVersion, reason } of files)
        if (otherVersion && reason) emit({ type: 'warning', message: reason, path });
      return true;
    });
  }

  private async lookAgain(paths: string[]): Promise<void> {
    const { finder, journal } = this.context;
    if (paths.length > 0) await finder.check(paths);
    for (const path of paths) journal.index.postpone(path, Date.now() + REST_AFTER_CHANGE);
  }
}
