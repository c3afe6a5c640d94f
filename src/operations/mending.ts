import { randomUUID } from 'node:crypto';
import type { ReadingOptions } from '../formats/options.js';
import type { TextRules } from '../loading/mending/refit.js';
import { lineageFields } from '../loading/stamper.js';
import type { Executor } from '../loading/task.js';
import { followAltered } from '../schema/altered.js';
import { type Field, findField, withoutDropped } from '../schema/data-type.js';
import { urlPath } from '../sinks/lake/candidates.js';
import type { Mender, MendingTools } from '../sinks/mender.js';
import type { Output } from '../sinks/output.js';
import { rowRules } from '../sources/rules.js';
import type { Programs } from '../steps/programs.js';
import { checkSinks } from '../stream/identity/binding.js';
import { checkSteps, stepsOf } from '../stream/identity/vanished-steps.js';
import type { Inspection } from '../stream/inspect.js';
import { knownSchema, Repairs } from '../stream/repairs.js';
import { foldersOf } from '../stream/spec.js';
import { programsOf } from '../stream/stream.js';

/** What a command lends to an operation that rewrites rows. */
export interface Workbench {
  executor: Executor;
  signal: AbortSignal;
  dryRun: boolean;
  onProgress?(table: string, done: number, total: number): void;
}

/** One of a stream's tables that exists, and can have its rows changed. */
export interface MendableTable {
  output: Output;
  mender: Mender;
  url: string;
  /** The stream's columns as they reach it. */
  known: Field[];
  columns: Field[];
  /** The path to each row's URL, if the table has one. */
  fileColumn: string[] | undefined;
}

/** A stream with all of its sinks and steps, made ready for a command that changes what it has loaded. */
export class Mending {
  private constructor(
    readonly inspection: Inspection,
    readonly programs: Programs,
    readonly repairs: Repairs,
  ) {}

  /** Unless it is a dry run, a batch that is decided takes effect first. */
  static async open(inspection: Inspection, dryRun: boolean, signal = new AbortController().signal): Promise<Mending> {
    const { spec, ledger } = inspection;
    checkSinks(spec, ledger.head);
    checkSteps(spec, await stepsOf(ledger));
    if (!dryRun) await ledger.sync();
    const programs = await programsOf(spec);
    return new Mending(inspection, programs, new Repairs(ledger, programs, signal));
  }

  /** The sinks that have had rows, and cannot change them. */
  get others(): Output[] {
    return this.inspection.ledger.outputs.all.filter(({ sink, state }) => !sink.mender && state.marker >= 0);
  }

  async tables(signal: AbortSignal): Promise<MendableTable[]> {
    const { ledger } = this.inspection;
    const schema = knownSchema(ledger);
    const results = schema.length > 0 ? await this.programs.check(schema, signal) : undefined;
    return ledger.outputs.all.flatMap((output) => {
      const { id, sink, state } = output;
      if (!sink.mender || state.id === null) return [];
      const known = followAltered((results?.get(id) ?? results?.get(undefined))?.schema ?? schema, state.altered);
      const own = [...withoutDropped(known), ...lineageFields(output.lineage)];
      const columns = sink.mender.columns(own);
      const file = findField(columns, this.repairs.columnOf(output) ?? '');
      return {
        output,
        mender: sink.mender,
        url: sink.url,
        known: own,
        columns,
        fileColumn: file && urlPath(file)?.map(({ name }) => name),
      };
    });
  }

  toolsFor({ output, url }: MendableTable, { onProgress, ...bench }: Workbench): MendingTools {
    return { ...bench, table: output.spec.table, onProgress: (done, total) => onProgress?.(url, done, total) };
  }

  textRules({ fileColumn }: MendableTable, reading: Partial<ReadingOptions> = {}): TextRules {
    const { spec, ledger } = this.inspection;
    const { rescuedColumn, caseSensitive } = rowRules(spec);
    const sources = foldersOf(spec).length > 0 ? foldersOf(spec) : spec.sources;
    const readings = sources.map((it) => ({ root: it.source.url, options: { ...it.reading, ...reading } }));
    return {
      rescuedColumn,
      caseSensitive,
      fileColumn,
      readings,
      hasCommas: Boolean(ledger.head.decimalMarks?.commas.length),
    };
  }
}

export const stamp = () => ({ id: randomUUID(), time: Date.now() });
