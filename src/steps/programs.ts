import type { Field } from '../schema/data-type.js';
import { keysByOrder } from '../sinks/merge/options.js';
import type { Output, OutputSpec } from '../sinks/output.js';
import type { Lookup, LookupRows, StepsContext, StepsSpec } from './spec.js';
import { carriedBy, hasSql, transformOf } from './spec.js';
import type { Carrying } from './sql/carrying.js';
import type { Program } from './sql/program.js';

/** A stream's SQL: that which all of its sinks share, and each one's own. Without any, DuckDB is never loaded. */
export class Programs {
  private hasLookups = false;

  private constructor(
    private readonly sinks: OutputSpec[],
    readonly shared: Program | undefined,
    /** By the sinks' ids. */
    readonly own: Map<string, Program>,
    /** The ids of the sinks that hold one result, made from all files of a run together. */
    readonly needRun: Set<string>,
    private readonly lookups: Lookup[],
  ) {}

  static async parse(
    spec: StepsContext['spec'],
    sinks: OutputSpec[],
    columns: StepsContext['own'],
    lookups: Lookup[] = [],
  ): Promise<Programs> {
    const { steps, lineage } = spec;
    const parse = async (sql: Pick<StepsSpec, 'transform' | 'window' | 'expectations'>) =>
      (await import('./sql/program.js')).Program.parse(sql, columns, lineage);
    const programs = new Programs(sinks, hasSql(steps) ? await parse(steps) : undefined, new Map(), new Set(), lookups);
    for (const sink of sinks) {
      const transform = transformOf(sink);
      if (transform) programs.own.set(sink.id, await parse({ transform, expectations: [] }));
      // With a window it is each window's result that overwrites, whatever the run.
      if (sink.mode === 'overwrite' && !steps.window && !(await programs.isRowWise(sink.id)))
        programs.needRun.add(sink.id);
    }
    return programs;
  }

  get warnings(): string[] {
    return [this.shared, ...this.own.values()].flatMap((it) => it?.warnings ?? []);
  }

  /** The same for these sinks, which are its own in their order, with other ids. */
  of(sinks: OutputSpec[]): Programs {
    const idOf = (id: string) => sinks[this.sinks.findIndex((it) => it.id === id)].id;
    const own = new Map([...this.own].map(([id, program]) => [idOf(id), program]));
    return new Programs(sinks, this.shared, own, new Set([...this.needRun].map(idOf)), this.lookups);
  }

  /** Gives all the programs the lookups that they name, as those are now. */
  async readLookups(): Promise<void> {
    const all = [...(this.shared ? [this.shared] : []), ...this.own.values()];
    const rows: LookupRows = new Map();
    for (const { name, read } of this.lookups) if (all.some((it) => it.reads(name))) rows.set(name, await read());
    for (const program of all) program.lookups = new Map([...rows].filter(([name]) => program.reads(name)));
    this.hasLookups = true;
  }

  /** What the sinks that take a program's result need to know of each row. That is the shared one's unless `id` is given. */
  carrying(id?: string): Carrying {
    const takers = this.sinks.filter(
      (it) => it.takes === 'result' && (id === undefined ? !this.own.has(it.id) : it.id === id),
    );
    const byOrder = takers.flatMap(({ url, merge }) => {
      const keys = keysByOrder(merge);
      return keys ? { url, keys } : [];
    });
    return { columns: carriedBy(this.sinks), byOrder };
  }

  /** Refuses SQL that does not fit rows of this schema. Returns each program's result, the shared one's under undefined. */
  async check(schema: Field[], signal: AbortSignal) {
    if (!this.hasLookups) await this.readLookups();
    const shared = await this.shared?.check(schema, signal, this.carrying());
    const results = new Map<string | undefined, typeof shared>([[undefined, shared]]);
    for (const [id, program] of this.own)
      results.set(id, await program.check(shared?.schema ?? schema, signal, this.carrying(id)));
    return results;
  }

  /** Why a file's rows cannot be found in some sink and made again, if so. */
  async whyRowsAreMixed(outputs: Output[], schema: Field[], signal: AbortSignal): Promise<string | undefined> {
    const results = schema.length > 0 ? await this.check(schema, signal) : undefined;
    for (const { id, spec, lineage } of outputs.filter(
      (it) => !this.needRun.has(it.id) && it.spec.takes === 'result',
    )) {
      const keepsFile = [undefined, id].every((it) => !lineage || (results?.get(it)?.namesFiles(lineage.file) ?? true));
      if (keepsFile && (await this.isRowWise(id))) continue;
      return (
        `The rows in ${spec.url} are not made file by file: a window, an aggregate, distinct or the like combines them, or the ` +
        "SQL gives their file's column other values. To correct them, load the source into a new table."
      );
    }
    return undefined;
  }

  /** The column of the loaded rows, which have `schema`, that a sink's column is. Undefined if SQL computes it. */
  async originFinder(
    { id, spec }: Output,
    schema: Field[],
    signal: AbortSignal,
  ): Promise<(column: string) => string | undefined> {
    const own = this.own.get(id);
    if (own && !this.hasLookups) await this.readLookups();
    const shared =
      own && schema.length > 0 ? (await this.shared?.check(schema, signal, this.carrying()))?.schema : undefined;
    return (column) => {
      const name = own ? own.originOf(column, shared ?? schema) : column;
      return name !== undefined && this.shared && spec.takes !== 'rescued' ? this.shared.originOf(name, schema) : name;
    };
  }

  private async isRowWise(id: string): Promise<boolean> {
    return (await this.shared?.isRowWise()) !== false && (await this.own.get(id)?.isRowWise()) !== false;
  }
}
