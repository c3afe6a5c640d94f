import { Refusal } from '../../../errors.js';
import type { Field } from '../../../schema/data-type.js';
import { findField, STRING } from '../../../schema/data-type.js';
import { checkKindOfTable, namedIn } from '../../merge/checks.js';
import { DELETED_COLUMN, ORDER_COLUMN } from '../../merge/options.js';
import type { RejectedCount, Rejects } from '../../rejects.js';
import type { Shortfall, StreamIdentity, Write } from '../../sink.js';
import { labelOf } from '../labels.js';
import type { LakeSinkSpec } from '../options.js';
import type { LakeFile, LakeTable } from '../table.js';
import type { Memory } from './memory.js';
import { Memories } from './memory.js';
import type { MergeJob } from './merger.js';

/** A reading that follows a table grows with each file that is removed, so after this many commits it starts afresh. */
const MAX_COMMITS_FOLLOWED = 100;

/** The columns of a batch's parts that the table gets. */
export const tableFields = (schema: Field[]) => schema.filter(({ name }) => name !== DELETED_COLUMN);

export const forTable = (write: Write): Write =>
  write.mode.kind === 'merge' ? { ...write, schema: tableFields(write.schema) } : write;

/** The part of a sink that keeps the current state of each key. */
export class LakeMerging<File extends LakeFile> implements Rejects {
  counts: RejectedCount[] | null = null;
  memory: Memory | undefined;
  tasks = () => 1;
  private readonly memories: Memories;
  private followed: { table: LakeTable<File>; since: number } | undefined;

  /** `table` is the sink's, which is read without its files. `open` gives a reading with them. */
  constructor(
    private readonly table: LakeTable<File>,
    private readonly open: () => LakeTable<File>,
    private readonly spec: NonNullable<LakeSinkSpec['merge']>,
  ) {
    this.memories = new Memories(table.store, table.memoryFolder);
  }

  /** After the table has been read. It is read again if a rival's commit has since replaced its memory. */
  async read(stream: StreamIdentity): Promise<void> {
    const { table, memories } = this;
    for (let id = table.memoryId; ; id = table.memoryId) {
      this.memory = id === undefined ? undefined : await memories.read(id);
      if (id === undefined || this.memory) break;
      await table.refresh();
      if (table.memoryId === id)
        throw new Refusal(
          `${table.store.url}${memories.keyOf(id)} is missing, and says which keys were deleted. Restore it.`,
        );
    }
    this.counts = await memories.countRejected(this.memory, stream.id);
  }

  async recount(stream: StreamIdentity): Promise<void> {
    this.counts = await this.memories.countRejected(this.memory, stream.id).catch(() => null);
  }

  /** A row with no key or no place in the order would be refused again. */
  readonly retry = async (stream: StreamIdentity) => this.recount(stream).then(() => 0);

  /** Refuses a table, with these columns, that this sink would merge in another way than it has been. */
  check(columns: Field[]): void {
    const { table, spec, memory } = this;
    const { url } = table.store;
    if (columns.length > 0) table.checkMendable();
    checkKindOfTable(
      spec,
      columns.map(({ name }) => name),
      url,
    );
    const spelling = (keys: string[]) =>
      keys
        .map((it) => it.toLowerCase())
        .sort()
        .join(', ');
    if (memory && spelling(memory.keys) !== spelling(spec.keys))
      throw new Refusal(
        `keys: ${url} is merged by ${memory.keys.join(', ')}. Correct the option, or load into a new table.`,
      );
  }

  /** The columns that the table is to have, for a batch with these. Refuses a batch that lacks what the options name. */
  columnsFor(schema: Field[]): Field[] {
    if (schema.length === 0) return schema;
    namedIn(schema, 'keys', this.spec.keys);
    namedIn(schema, 'sequenceBy', this.spec.sequence);
    return [...tableFields(schema), ...(findField(schema, ORDER_COLUMN) ? [] : [{ name: ORDER_COLUMN, type: STRING }])];
  }

  async shortfallOf(write: Pick<Write, 'schema' | 'parts'>): Promise<Shortfall> {
    if (this.table.version < 0) return { rows: 0, lacking: 0 };
    return (await import('./merger.js')).shortfallOf(this.jobFor(await this.withFiles(), write));
  }

  /** Returns the warnings of a commit, or undefined if another writer came first. */
  async commit(stream: StreamIdentity, write: Write): Promise<string[] | undefined> {
    const { version } = this.table;
    const table = await this.withFiles();
    if (table.version !== version) return undefined;
    const { merge } = await import('./merger.js');
    const batch = { stream, write: forTable(write), isVoid: false };
    const job = this.jobFor(table, write, labelOf(stream.id));
    try {
      const { outcome, warnings } = await merge(job, { stream, write, before: this.memory }, (change) =>
        this.table.commit({ ...change, batch }),
      );
      if (outcome !== 'committed') return undefined;
      await this.read(stream);
      return warnings;
    } catch (error) {
      // A rival that has committed deletes the batch's parts, and the memory that it has replaced.
      if (this.table.version === version && (await this.withFiles()).version !== version) return undefined;
      throw error;
    }
  }

  /** Parts that a crash has left are the vacuum's. */
  async tidy(): Promise<void> {
    const { memoryId } = this.table;
    if (memoryId !== undefined) await this.memories.sweep(memoryId);
  }

  private async withFiles(): Promise<LakeTable<File>> {
    const { version } = this.table;
    if (!this.followed || version - this.followed.since > MAX_COMMITS_FOLLOWED)
      this.followed = { table: this.open(), since: version };
    await this.followed.table.refresh();
    return this.followed.table;
  }

  private jobFor(table: LakeTable<File>, write: Pick<Write, 'schema' | 'parts'>, label?: string): MergeJob<File> {
    const { spec, memories } = this;
    const layout = table.layoutAfter(tableFields(write.schema));
    // The options may name a column as the files do.
    const fields = layout.fields.map((it) => ({
      ...it,
      source: write.schema.find(({ name }) => name === it.name)?.source,
    }));
    return { table, layout: { ...layout, fields, label }, spec, write, memories, tasks: this.tasks() };
  }
}
