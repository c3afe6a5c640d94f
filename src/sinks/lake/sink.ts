import type { Replace, WriteMode } from '../../checkpoint/receipt.js';
import type { Chore } from '../../chore.js';
import { Refusal } from '../../errors.js';
import type { Layout } from '../../loading/parts/writer.js';
import type { Part } from '../../loading/task.js';
import type { Field } from '../../schema/data-type.js';
import type { MendingTools } from '../mender.js';
import { auditKeys } from '../merge/audit.js';
import { whyNoReplay } from '../merge/checks.js';
import { DELETED_COLUMN, ORDER_COLUMN } from '../merge/options.js';
import type {
  CommitResult,
  Expected,
  Queryable,
  Shortfall,
  SinkAudit,
  SinkServices,
  SinkState,
  StreamIdentity,
  Write,
} from '../sink.js';
import { CONFLICT, committed, Sink } from '../sink.js';
import { rewriterOf } from './format.js';
import type { RunJob } from './jobs.js';
import { labelOf } from './labels.js';
import { LakeMender } from './mender.js';
import { forTable, LakeMerging } from './merge/merging.js';
import type { LakeSinkSpec } from './options.js';
import type { Replacer } from './replace.js';
import type { LakeFile, LakeTable } from './table.js';

/** What the sinks of all lake formats do alike: each write mode, and mending. */
export abstract class LakeSink<File extends LakeFile> extends Sink {
  readonly url: string;
  protected label?: string;
  private replacer?: Promise<Replacer<File>>;
  private readonly merging: LakeMerging<File> | undefined;

  /** `table` is read without its files, which an append has no use for. */
  constructor(
    readonly table: LakeTable<File>,
    readonly spec: LakeSinkSpec,
  ) {
    super();
    this.url = table.store.url;
    this.merging = spec.merge && new LakeMerging(table, () => this.openTable(), spec.merge);
    this.rejects = this.merging ?? null;
    this.mender = new LakeMender({
      table,
      merged: () => spec.merge && { spec: spec.merge, memory: this.merging?.memory },
      open: (tools) => this.openTable(tools),
      replacer: () => this.openReplacer(),
    });
  }

  /** The table's columns as last read, with nothing that bears only on how they are stored. */
  protected abstract get columns(): Field[];
  protected abstract refresh(since: number): Promise<void>;
  protected abstract stateOf(stream: StreamIdentity): SinkState;
  /** As `plan`, for rows that become the table's as they are. */
  protected abstract layoutOf(schema: Field[]): Layout;
  /** A reading of its own, with the files. */
  protected abstract withFiles(): LakeTable<File>;
  /** A batch's parts with their statistics, which a receipt does not keep. Undefined if they cannot be committed. */
  protected abstract described(write: Write): Promise<Part[] | undefined>;
  protected abstract auditRows(stream: StreamIdentity, expected: Expected): Promise<SinkAudit>;

  async read(stream: StreamIdentity, since: number): Promise<SinkState> {
    this.label = labelOf(stream.id);
    await this.refresh(since);
    await this.merging?.read(stream);
    return this.stateOf(stream);
  }

  plan(schema: Field[]): Layout {
    const { merging, spec, url } = this;
    if (!merging && this.table.memoryId !== undefined && !spec.appends) {
      throw new Refusal(
        `${url} holds the current state of each key, and this stream does not merge. Give the options that it was loaded with, ` +
          'such as mode and keys. To add rows beside those, whatever their keys, set mode=append.',
      );
    }
    if (!merging) return this.layoutOf(schema);
    merging.check(this.columns);
    const layout = this.layoutOf(merging.columnsFor(schema));
    // The mark of a delete is in the parts, and never in the table.
    const fields = [...layout.fields, ...schema.filter(({ name }) => name === DELETED_COLUMN)];
    return { ...layout, fields, orderColumn: ORDER_COLUMN, deletedColumn: DELETED_COLUMN };
  }

  whyNotReplaceable(column: string | undefined): string | undefined {
    return this.merging ? whyNoReplay(this.url) : this.table.whyNotReplaceable(column);
  }

  override async findUnreplaceable(stream: StreamIdentity, mode: Replace): Promise<Map<string, string>> {
    return (await this.openReplacer()).findUnreplaceable(stream, mode);
  }

  override async shortfallOf(snapshot: Pick<Write, 'schema' | 'parts'>): Promise<Shortfall> {
    return this.merging?.shortfallOf(snapshot) ?? super.shortfallOf(snapshot);
  }

  /** The options may have changed since the batch was decided. */
  override accepts(write: Write): boolean {
    const [{ mode }, { merge, overwrites }] = [write, this.spec];
    const isAlike =
      mode.kind === 'merge'
        ? (mode.snapshotAt !== undefined) === merge?.isMirror
        : !merge && (mode.kind !== 'overwrite' || overwrites || this.table.version < 0);
    return isAlike && this.table.fits(forTable(write));
  }

  async commit(stream: StreamIdentity, write: Write, outcome: 'rows' | 'void'): Promise<CommitResult> {
    const isVoid = outcome === 'void';
    if (this.merging && !isVoid) {
      const warnings = await this.merging.commit(stream, write);
      for (const message of warnings ?? []) this.onWarning(message);
      return warnings ? committed(this.stateOf(stream)) : CONFLICT;
    }
    const parts = isVoid ? [] : await this.described(write);
    if (!parts) return this.commit(stream, write, 'void');
    const displaced = isVoid ? { adds: [], removes: [] } : await this.displacedBy(stream, write.mode);
    if (displaced === 'stale') return CONFLICT;
    if (displaced === 'impossible') return this.commit(stream, write, 'void');
    const adds = [...displaced.adds, ...parts];
    const result = await this.table.commit({ ...displaced, adds, batch: { stream, write: forTable(write), isVoid } });
    return result === 'committed' ? committed(this.stateOf(stream)) : CONFLICT;
  }

  override chores({ table, executor, signal }: SinkServices): Chore[] {
    this.table.run = rewriterOf(this.spec.format, table, (task) => executor.run(task, signal));
    if (this.merging) this.merging.tasks = () => executor.capacity;
    return [];
  }

  override async audit(stream: StreamIdentity, expected: Expected): Promise<SinkAudit> {
    const { merge } = this.spec;
    if (!merge) return this.auditRows(stream, expected);
    // A merge's parts never become files of the table.
    const { files = [], keys = merge.keys } = this.merging?.memory ?? {};
    const findings = await (await import('./audit.js')).auditFiles(this.withFiles(), files);
    if (findings.length === 0)
      findings.push(...(await this.ask((table) => auditKeys(table, { ...merge, keys }, this.url))));
    return { ...(await super.audit(stream, { parts: [], rows: null })), findings };
  }

  override async tidy(): Promise<void> {
    await this.merging?.tidy();
  }

  override async ask<T>(job: (table: Queryable) => Promise<T>): Promise<T> {
    return job((await import('./query.js')).queryable(this.withFiles(), this.columns));
  }

  private openReplacer(): Promise<Replacer<File>> {
    this.replacer ??= import('./replace.js').then(({ Replacer }) => new Replacer(() => this.openTable()));
    return this.replacer;
  }

  /** Without tools, its jobs run where the sink's do. */
  private openTable(tools?: MendingTools): LakeTable<File> {
    const run: RunJob<File> = tools
      ? rewriterOf(this.spec.format, tools.table, (task) => tools.executor.run(task, tools.signal))
      : (job, request) => this.table.run(job, request);
    return Object.assign(this.withFiles(), { run });
  }

  /** The files that a batch takes out of the table, and those that keep their other rows. */
  private async displacedBy(stream: StreamIdentity, mode: WriteMode) {
    const { version } = this.table;
    if (mode.kind === 'append' || mode.kind === 'merge' || version < 0) return { adds: [], removes: [] };
    if (mode.kind === 'replace') return (await this.openReplacer()).plan(stream, mode, version);
    const whole = this.withFiles();
    await whole.refresh();
    return whole.version === version ? { adds: [], removes: [...whole.files.values()] } : 'stale';
  }
}
