import { isDeepStrictEqual } from 'node:util';
import type { RootChange } from '../../../checkpoint/receipt.js';
import { foldersAbove } from '../../../checkpoint/roots.js';
import type { DecimalMarks } from '../../../columns/decimal-marks.js';
import type { EarlierFiles, Sieve } from '../../../columns/row-rules.js';
import { mapConcurrently } from '../../../concurrency.js';
import { Refusal } from '../../../errors.js';
import { isSplittable } from '../../../formats/extensions.js';
import { deleteParts } from '../../../loading/delete-parts.js';
import type { Layout } from '../../../loading/parts/writer.js';
import { isLong, splitIntoTasks } from '../../../loading/plan.js';
import type { StagedFile } from '../../../loading/task.js';
import {
  type FileResult,
  type LoadTask,
  type Part,
  type SourceFile,
  type Split,
  type TaskResult,
  WorkerCrash,
} from '../../../loading/task.js';
import { fitsInto, gainsColumn, mergeSchemas } from '../../../schema/compare.js';
import { countFields, type Field, struct } from '../../../schema/data-type.js';
import { evolve, type SchemaRules } from '../../../schema/evolve.js';
import type { SchemaNote } from '../../../schema/notes.js';
import { emptyShape, Seen, type Shape } from '../../../schema/shape.js';
import type { Location } from '../../../storage/location.js';
import { partitionKeys, rowRules } from '../../rules.js';
import type { FolderContext } from '../context.js';
import type { Folder } from '../listing/finder.js';
import { keyBelow } from '../listing/finder.js';
import { earlierOfSchema } from './earlier.js';
import { Evidence } from './evidence.js';
import { KnownMarks } from './known-marks.js';
import { addCoverage, type Coverage } from './pieces.js';
import type { ReadHeads } from './sample.js';
import { takeSample } from './sample.js';

/** Each costs a part and a little work. After so many, tasks read on and gather all the evidence in one go. */
const MAX_STOPS = 64;
/** Of the stops times the schema's fields, as a part costs more with each. */
const MAX_STOPPED_FIELDS = 4096;

export interface WorkContext extends Pick<FolderContext, 'spec' | 'folders' | 'landing' | 'executor' | 'openStore'> {
  loadedAt: number;
  /** Where records that cannot be parsed go, if not into the rows. `dropped` is for rows that are loaded a second time. */
  badRecords?: Location | 'dropped';
  /** Only the first rows of each file are wanted. */
  headsOnly?: boolean;
  /** The rows are a program's own, so any change to a value is a fault. */
  isCopy?: boolean;
  /** What the stream's earlier files have shown. */
  decimalMarks?(): DecimalMarks | undefined;
  /** What takes forgotten rows out of files that load again. */
  sieves?(): Sieve[];
  signal: AbortSignal;
  rootChanges?: RootChange[];
  /** The paths of some files that the stream has loaded. */
  loadedBefore?(): string[];
  /** Throws if these results show that a whole store is down. */
  checkStores?(results: FileResult[]): Promise<void>;
  onProgress(bytes: number): void;
}

export interface Loaded {
  files: FileResult[];
  parts: Part[];
  badRecords: StagedFile[];
  schema: Field[];
  layout: Layout;
  notes: SchemaNote[];
  /** What `schema` was inferred from. */
  evidence: Shape;
  decimalMarks?: DecimalMarks;
}

interface Finished extends TaskResult {
  /** The layout's, which parts can outlive no more than they can the schema. */
  fields: Field[];
}

/** Loads files into parts that all fit one schema. The work has no number, and binds no one, until a receipt names it. */
export class BatchWork {
  private finished: Finished[] = [];
  private evidence: Evidence;
  private readonly marks = new KnownMarks();
  private readonly unreadable = new Set<string>();
  /** Files that went wrong in pieces. Reading them whole gives their rows, or the true verdict. */
  private readonly undivided = new Set<string>();
  private stops = 0;
  /** With the bytes that each has read. */
  private readonly running = new Map<LoadTask, number>();
  private base: Field[] = [];
  private rules!: SchemaRules;
  private folderColumns: string[] = [];
  private readonly earlier = new Map<Folder, EarlierFiles | undefined>();

  constructor(private readonly context: WorkContext) {
    this.evidence = new Evidence(context.spec.schema.maxSchemaColumns);
  }

  /** May be called again with fewer files or another base. Only what no longer holds is done again. */
  async load(files: Split[], backlog: SourceFile[], base: Field[], rules: SchemaRules): Promise<Loaded> {
    if (this.rules && !isDeepStrictEqual(rules.partitionColumns, this.rules.partitionColumns)) await this.discard();
    this.base = base;
    this.rules = rules;
    const { spec, executor, folders } = this.context;
    const wanted = new Map(files.map(({ path, from }) => [path, from ?? 0]));
    const counts = ({ path, from = 0, range, piece }: FileResult) =>
      wanted.get(path) === from && !((range ?? piece) && this.undivided.has(path));
    this.marks.add(this.context.decimalMarks?.());
    for (;;) {
      if (this.marks.adopt()) {
        this.evidence = new Evidence(spec.schema.maxSchemaColumns);
        await this.discard();
      }
      if (base.length > 0) this.evidence.samples.clear();
      else if (rules.addsColumns) await this.sample(files, backlog);
      this.folderColumns = this.folderColumnsOf([...files, ...backlog]);
      await this.holdAgainstEarlier();
      const evidence = this.shape();
      const { fields: schema, notes } = evolve(base, evidence, rules);
      const layout = this.context.landing.layoutFor(schema);
      await this.keepOnly((done) => done.files.every(counts) && holdsUnder(done, layout.fields));

      const { results, left, torn } = this.coverage(files);
      for (const path of torn) this.readWhole(path);
      if (torn.length > 0) continue;
      if (left.length === 0) {
        const decimalMarks = this.marks.all;
        return { files: results, ...outputOf(this.finished), schema, layout, notes, evidence, decimalMarks };
      }
      const splits = left.map(({ path, version, size, modified, range, from, identity }) => ({
        path,
        version,
        size,
        modified,
        range,
        from,
        identity,
        isDivisible: this.mayDivide(path),
      }));
      const tasks = folders
        .divide(splits)
        .flatMap(([, own]) => splitIntoTasks(own, executor.capacity, spec.batches.maxPartitionBytes));
      await mapConcurrently(
        tasks,
        () => executor.capacity,
        (task) => this.run(task),
      );
    }
  }

  /** Deletes every part. Not to be called while a receipt that names them may exist. */
  discard(): Promise<void> {
    return this.keepOnly(() => false);
  }

  /** A file that failed beside other columns may load beside these. */
  private async holdAgainstEarlier(): Promise<void> {
    const { base, rules, context, earlier } = this;
    const ofSchema = base.length > 0 ? earlierOfSchema(base, rules, context.loadedBefore?.() ?? []) : undefined;
    for (const folder of context.folders.all) {
      const now = ofSchema ?? this.evidence.samples.get(folder)?.earlier;
      if (isDeepStrictEqual(now, earlier.get(folder))) continue;
      earlier.set(folder, now);
      await this.keepOnly((done) => done.files.every(({ outcome }) => outcome !== 'failed'));
    }
  }

  private async keepOnly(holds: (done: Finished) => boolean): Promise<void> {
    const stale = this.finished.filter((done) => !holds(done));
    this.finished = this.finished.filter((done) => !stale.includes(done));
    const { landing, badRecords: location, openStore } = this.context;
    const { parts, badRecords } = outputOf(stale);
    await deleteParts(landing.store, parts);
    if (typeof location === 'object' && badRecords.length > 0) await deleteParts(await openStore(location), badRecords);
  }

  private folderOf(path: string): Folder {
    const folder = this.context.folders.of(path);
    if (!folder) throw new Error(`${path} is of no source of this stream.`);
    return folder;
  }

  private coverage(files: Split[]): Coverage {
    const read = new Map<string, FileResult[]>(files.map(({ path }) => [path, []]));
    for (const done of this.finished) for (const result of done.files) read.get(result.path)?.push(result);
    const found: Coverage = { results: [], left: [], torn: [] };
    for (const file of files) addCoverage(file, read.get(file.path) ?? [], found);
    return found;
  }

  /** Not where a new column is a refusal, as a wrong guess at a range's start can seem to bring one. */
  private mayDivide(path: string): boolean {
    const { headsOnly } = this.context;
    const { spec } = this.folderOf(path);
    // The rows that a sieve finds are counted in one task.
    if (headsOnly || spec.evolutionMode === 'failOnNewColumns' || this.context.sieves?.().length) return false;
    return !this.undivided.has(path) && isSplittable(path, spec.reading);
  }

  private readWhole(path: string): void {
    this.undivided.add(path);
    this.evidence.withdraw(path);
  }

  /** A listed partition column exists even if no path has it yet. Any other needs a file that has not failed. */
  private folderColumnsOf(files: SourceFile[]): string[] {
    const { givenSchema, schema } = this.context.spec;
    const keys = this.rules.partitionColumns;
    if (givenSchema) return [];
    if (schema.partitionColumns || keys.length === 0) return keys;
    const found = partitionKeys(files.filter(({ path }) => !this.unreadable.has(path)));
    return keys.filter((key) => found.includes(key));
  }

  private shape(): Shape {
    const all = this.evidence.all();
    for (const key of this.folderColumns) all.field(all.root, key).seen |= Seen.named;
    return all.root;
  }

  private async run(splits: Split[], mayOutgrow = true): Promise<void> {
    const files = splits.filter(({ path, range }) => !(range && this.undivided.has(path)));
    if (files.length === 0) return;
    const { executor, signal, headsOnly, landing, badRecords } = this.context;
    const folder = this.folderOf(files[0].path);
    const { spec } = folder;
    const { base } = this;
    const evidence = this.shape();
    const schema = evolve(base, evidence, this.rules).fields;
    const failsOnNew = spec.evolutionMode === 'failOnNewColumns' && !this.rules.addsColumns;
    // To notice a new column, the task is told that it could add one.
    const rules = failsOnNew ? { ...this.rules, addsColumns: true, evolvesLater: true } : this.rules;
    const maxStops = Math.min(MAX_STOPS, MAX_STOPPED_FIELDS / countFields(struct(schema)));
    const mayStop = !failsOnNew && !headsOnly && this.stops < maxStops && isLong(files, spec.batches.maxPartitionBytes);
    const evolution =
      mayOutgrow && rules.addsColumns ? { base: failsOnNew ? schema : base, evidence, rules, mayStop } : undefined;
    const goal = {
      kind: 'parts',
      table: landing.location,
      layout: this.context.landing.layoutFor(schema),
      badRecords: badRecords === 'dropped' ? undefined : badRecords,
      headsOnly,
    } as const;
    const task = this.taskFor(folder, files, { schema, goal, evolution }, this.earlier.get(folder));

    let result: TaskResult;
    try {
      result = await executor
        .run(task, signal, (bytes) => {
          this.running.set(task, bytes);
          this.progress();
        })
        .finally(() => this.running.delete(task));
    } catch (error) {
      if (!(error instanceof WorkerCrash)) throw error;
      return this.afterCrash(files, error);
    }
    if (result.files.some(({ outcome }) => outcome === 'transient')) {
      await this.context.checkStores?.(result.files).catch(async (error) => {
        await deleteParts(landing.store, result.parts);
        throw error;
      });
    }
    this.marks.addFrom(result.files);
    this.evidence.add(result, (path) => !this.undivided.has(path));
    for (const file of result.files) if ('reason' in file) this.noteUnread(file);
    if (result.outgrownBy === undefined) {
      if (result.files.length > 0) this.finished.push({ ...result, fields: goal.layout.fields });
      this.progress();
      if (!result.stop) return;
      this.stops++;
      await this.run(result.stop.rest);
    } else if (failsOnNew) {
      const { added } = mergeSchemas(schema, evolve(schema, result.findings, rules).fields);
      throw new Refusal(
        `${spec.source.url}${keyBelow(folder, result.outgrownBy)} has new columns (${added.slice(0, 10).join(', ')}), and schemaEvolutionMode is failOnNewColumns. ` +
          'Add them to the schema or to schemaHints, or move the file out of the source.',
      );
    } else if (isDeepStrictEqual(evolve(base, this.shape(), rules).fields, schema)) {
      // At the caps on evidence, the task and the engine can disagree. The engine decides, or this would never end.
      await this.run(files, false);
    }
  }

  private noteUnread({ path, range }: Split): void {
    if (range) this.readWhole(path);
    else {
      this.unreadable.add(path);
      this.evidence.withdraw(path);
    }
  }

  /** Halves the files until the one that brings a worker down is alone. */
  private async afterCrash(files: Split[], crash: WorkerCrash): Promise<void> {
    if (files.length > 1) {
      await this.run(files.slice(0, files.length >> 1));
      await this.run(files.slice(files.length >> 1));
      return;
    }
    // If workers crash on no file at all, the file is not to blame.
    await this.context.executor.run(
      this.taskFor(this.folderOf(files[0].path), [], { schema: [], goal: { kind: 'sample', bytesPerFile: 0 } }),
      this.context.signal,
    );
    const reason = `A worker crashed while reading it (${crash.message}). Put smaller files in its place, or give the process more memory and use --retry-failed.`;
    this.noteUnread(files[0]);
    this.finished.push({
      files: [{ ...files[0], outcome: 'failed', reason }],
      parts: [],
      badRecords: [],
      findings: emptyShape(),
      fields: [],
    });
  }

  /** Taken again if a sampled file fails later on, since a failed file must not leave columns behind. */
  private async sample(files: SourceFile[], backlog: SourceFile[]): Promise<void> {
    const { evidence, unreadable, context } = this;
    const readable = (group: SourceFile[], folder: Folder) =>
      group.filter(({ path }) => !unreadable.has(path) && context.folders.of(path) === folder);
    await mapConcurrently(context.folders.all, context.executor.capacity, async (folder) => {
      const taken = evidence.samples.get(folder);
      if (taken && ![...unreadable].some((path) => taken.paths.has(path))) return;
      const read: ReadHeads = (group, bytesPerFile, earlier) => {
        const task = this.taskFor(folder, group, { schema: [], goal: { kind: 'sample', bytesPerFile } }, earlier);
        return context.executor.run(task, context.signal);
      };
      evidence.samples.set(
        folder,
        await takeSample(readable(files, folder), readable(backlog, folder), this.rules.maxColumns, read),
      );
    });
    // Columns come in the order of the sources, whichever was read first.
    for (const folder of context.folders.all) {
      const sample = evidence.samples.get(folder);
      if (sample && evidence.samples.delete(folder)) evidence.samples.set(folder, sample);
    }
  }

  private taskFor(
    { spec, prefix }: Folder,
    files: Split[],
    aim: Pick<LoadTask, 'schema' | 'goal' | 'evolution'>,
    earlier?: EarlierFiles,
  ): LoadTask {
    const { isCopy, rootChanges, landing, loadedAt, badRecords } = this.context;
    // A program's column keeps the type that it was given, though it has only nulls.
    const evolvesLater = this.rules.evolvesLater && !isCopy;
    const columns = aim.goal.kind === 'parts' ? landing.lineageFor(aim.schema) : undefined;
    return {
      kind: 'load',
      source: spec.source,
      pathPrefix: prefix,
      foldersAbove: foldersAbove(spec.source.url, rootChanges),
      files,
      ...aim,
      reading: { options: spec.reading, hasGivenSchema: spec.givenSchema !== undefined, evolvesLater },
      rowRules: {
        ...rowRules(spec),
        ...(badRecords === 'dropped' && spec.badRecords && { mode: 'DROPMALFORMED' }),
        ...{
          earlier,
          sieves: aim.goal.kind === 'parts' ? this.context.sieves?.() : undefined,
          readsSource: !isCopy,
          decimalMarks: this.marks.inUse,
          lineage: columns && { ...columns, loadedAt },
        },
      },
      partitionColumns: this.rules.partitionColumns,
    };
  }

  private progress(): void {
    const sizeOf = ({ size, from = 0, piece }: FileResult) => (piece ? piece.end - piece.start : size - from);
    const bytes = [...this.finished.flatMap((done) => done.files.map(sizeOf)), ...this.running.values()];
    this.context.onProgress(bytes.reduce((sum, it) => sum + it, 0));
  }
}

function outputOf(tasks: Finished[]): Pick<Loaded, 'parts' | 'badRecords'> {
  return { parts: tasks.flatMap((it) => it.parts), badRecords: tasks.flatMap((it) => it.badRecords) };
}

/** Whether a task would come out the same under `fields`, which may have grown since it ran. */
function holdsUnder(done: Finished, fields: Field[]): boolean {
  const findings = [done.findings, ...done.files.flatMap(({ piece }) => piece?.findings ?? [])];
  return fitsInto(done.fields, fields) && !findings.some((it) => gainsColumn(it, struct(done.fields), struct(fields)));
}
