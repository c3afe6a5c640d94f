import type { Share } from '../checkpoint/next-receipt.js';
import type { Held } from '../checkpoint/receipt.js';
import { RescueTally } from '../columns/rescue-tally.js';
import { mapConcurrently } from '../concurrency.js';
import { FileFaults, RowFault } from '../errors.js';
import type { ConvertResult, ConvertTask } from '../loading/convert.js';
import { deleteParts } from '../loading/delete-parts.js';
import { whyShort } from '../loading/mending/sifter.js';
import { isParquet, type ParquetLayout, partName } from '../loading/parts/parquet.js';
import type { Layout } from '../loading/parts/writer.js';
import { splitIntoTasks } from '../loading/plan.js';
import { lineageFields } from '../loading/stamper.js';
import type { Part } from '../loading/task.js';
import { followAltered } from '../schema/altered.js';
import { fitsInto, mergeSchemas } from '../schema/compare.js';
import { type Field, findField, STRING, withoutVariants } from '../schema/data-type.js';
import { sievesFor } from '../sinks/mender.js';
import type { Output } from '../sinks/output.js';
import { readAll } from '../storage/store.js';
import type { StepsContext } from './spec.js';

/** What one sink gets of a batch. */
export type Portion = Pick<Share, 'mode' | 'files'> & { held: Held };

/** The sinks' parts, and the values that some of them could not hold. */
export interface Written {
  shares: Map<string, Share>;
  /** By the sinks' ids. */
  rescued: Map<string, Pick<ConvertResult, 'rescues' | 'rescuedRows'>>;
}

type Converted = ConvertResult & { schema: Field[] };

/** Writes rows that are held in `staging` as the parts of a stream's sinks. */
export class SinkParts {
  constructor(private readonly context: StepsContext) {}

  /** If it throws, no part is left. */
  async write(portionOf: (output: Output) => Portion | undefined): Promise<Written> {
    const written: Written = { shares: new Map(), rescued: new Map() };
    try {
      for (const output of this.context.outputs) {
        const portion = portionOf(output);
        if (!portion) continue;
        const { held, mode } = portion;
        const done =
          held.schema.length > 0 ? await this.partsFor(output, held) : { ...held, rescues: [], rescuedRows: [] };
        written.shares.set(output.id, { schema: done.schema, parts: done.parts, ...portion });
        if (done.rescues.length > 0) written.rescued.set(output.id, done);
        await output.sink.checkWrite({ schema: done.schema, mode });
      }
      this.context.signal.throwIfAborted();
      return written;
    } catch (error) {
      await this.discard(written);
      throw error;
    }
  }

  async discard({ shares }: Written): Promise<void> {
    for (const { id, store } of this.context.outputs) await deleteParts(store, shares.get(id)?.parts ?? []);
  }

  /** As in loading, the table's types stand, and what does not fit is rescued. A column for that is added if it is needed. */
  private async partsFor(output: Output, held: Held): Promise<Converted> {
    const { rescuedColumn: name } = this.context.own;
    const { altered } = output.state;
    const own = followAltered(output.spec.lacksVariant ? withoutVariants(held.schema) : held.schema, altered);
    const { fields } = mergeSchemas(output.dataColumns, own, output.spec.widensTypes);
    const sieves = sievesFor(held.reloaded ? await output.amendments() : [], held.reloaded ?? []);
    const ifFree = (column: string | undefined) => (column && !findField(fields, column) ? column : undefined);
    const { file, time } = output.lineage ?? {};
    const lineage = { file: held.link && ifFree(file), time: ifFree(time), loadedAt: held.loadedAt ?? Date.now() };
    const layout = output.layoutFor(fields, lineage);
    const isPlain = altered.length + sieves.length + (layout.rules?.length ?? 0) === 0;
    if (isPlain && isParquet(layout) && output.spec.traits.hasVersions && fitsAsItIs(held, layout))
      return { schema: layout.fields, parts: await this.copy(output, held, layout), rescues: [], rescuedRows: [] };
    let done = await this.convert(output, held, layout, { lineage, sieves });
    if (done.fault && !findField(fields, name))
      done = await this.convert(output, held, output.layoutFor([...fields, { name, type: STRING }], lineage), {
        lineage,
        sieves,
      });
    if (!done.fault) return done;
    const advice = 'Change the transform or the sink, or quarantine such rows with an expectation.';
    throw new RowFault(`${output.sink.url} cannot take a row. ${done.fault}.`, advice);
  }

  private async copy({ store }: Output, held: Held, layout: ParquetLayout): Promise<Part[]> {
    const { store: staging } = this.context.staging;
    const parts = held.parts.map((part) => ({ ...part, path: partName(layout) }));
    try {
      await mapConcurrently(held.parts, 2, async ({ path, size }, index) => {
        const bytes = await readAll(staging, path);
        if (bytes?.length !== size) throw new Error(`${staging.url}${path} is missing or cut short.`);
        await store.write(parts[index].path, bytes);
      });
      return parts;
    } catch (error) {
      await deleteParts(store, parts);
      throw error;
    }
  }

  /** After a fault or an error, no part is left. */
  private async convert(
    output: Output,
    held: Held,
    layout: Layout,
    rules: Pick<ConvertTask, 'lineage' | 'sieves'>,
  ): Promise<Converted> {
    const { spec, executor, signal, staging, own } = this.context;
    // By number, as a name that ends in .parquet would count as costly to read.
    const splits = held.parts.map(({ size }, index) => ({ path: String(index), size, version: '', modified: 0 }));
    const groups = splits.length > 0 ? splitIntoTasks(splits, executor.capacity, spec.batches.maxPartitionBytes) : [[]];
    const { carries, notations, link, stamp } = held;
    const places = { from: staging.location, table: output.spec.table };
    const common = { ...places, layout, rescuedColumn: own.rescuedColumn, carries, notations, link, stamp, ...rules };
    const results: ConvertResult[] = [];
    const written = () => results.flatMap(({ parts }) => parts);
    try {
      await mapConcurrently(groups, executor.capacity, async (group, index) => {
        const parts = group
          .map(({ path }) => held.parts[Number(path)])
          .map(({ path, size, rows }) => ({ path, size, rows }));
        const task: ConvertTask = { kind: 'convert', ...common, parts };
        results[index] = await executor.run(task, signal);
      });
    } catch (error) {
      await deleteParts(output.store, written());
      throw error;
    }
    const fault = results.find((it) => it.fault)?.fault;
    const sifted = results.map((it) => it.sifted ?? []);
    const short = (held.reloaded ?? []).flatMap(({ path, urls }): [string, string][] => {
      const reason = whyShort(rules.sieves, sifted, urls[0]);
      return reason ? [[path, reason]] : [];
    });
    if (fault || short.length > 0) await deleteParts(output.store, written());
    if (!fault && short.length > 0) throw new FileFaults(new Map(short));
    const rescues = new RescueTally().merge(results.flatMap((it) => it.rescues)).counts;
    return {
      schema: layout.fields,
      parts: written(),
      rescues,
      rescuedRows: results.flatMap((it) => it.rescuedRows),
      fault,
    };
  }
}

/** Whether writing the rows again would change nothing that matters. It would cost half as much as loading them. */
function fitsAsItIs(held: Held, layout: ParquetLayout & Layout): boolean {
  const { parts, hasStats, carries, link, stamp } = held;
  const schema = [...held.schema, ...lineageFields({ file: link, time: stamp })];
  const { fields, partitionBy, compression, targetFileSize, indexed } = layout;
  const wantsAllStats = indexed === undefined || indexed.count >= fields.length;
  return (
    hasStats === true &&
    !carries?.length &&
    wantsAllStats &&
    compression === 'snappy' &&
    partitionBy.length === 0 &&
    schema.length === fields.length &&
    fitsInto(schema, fields) &&
    parts.every(({ size }) => size <= targetFileSize)
  );
}
