import type { Held } from '../checkpoint/receipt.js';
import { mapConcurrently } from '../concurrency.js';
import type { Field } from '../schema/data-type.js';
import { recordsIn } from '../sinks/delta/actions.js';
import { DeltaLog } from '../sinks/delta/log.js';
import { decodePath } from '../sinks/delta/paths.js';
import { DeltaSink } from '../sinks/delta/sink.js';
import type { Expectation } from '../steps/spec.js';
import type { Program } from '../steps/sql/program.js';
import type { ObjectStore } from '../storage/store.js';
import type { StreamSpec } from '../stream/spec.js';
import { programsOf } from '../stream/stream.js';
import { APPEND, PREVIEW, SCRATCH_LINEAGE } from './preview.js';

export interface StepsPreview {
  /** Of what the first sink gets. */
  schema: Field[];
  rowsWritten: number;
  /** Rows that do not meet it, by the name of the expectation. */
  unmet: Record<string, number>;
  /** What each other sink with a transform of its own gets. */
  sinks?: { name: string; schema: Field[]; rowsWritten: number }[];
}

/**
 * Takes the rows of the scratch table `table` through the stream's SQL, as one batch, and makes `into` a table of what
 * the first sink would get. Undefined if there is no SQL, or no row to try it on.
 */
export async function previewSteps(
  spec: StreamSpec,
  schema: Field[],
  table: ObjectStore,
  into: ObjectStore,
): Promise<StepsPreview | undefined> {
  // A preview shows how many rows would stop the stream.
  const expectations = spec.steps.expectations.map(
    (it): Expectation => (it.onViolation === 'fail' ? { ...it, onViolation: 'count' } : it),
  );
  const programs = await programsOf({ ...spec, steps: { ...spec.steps, expectations } });
  const { shared, own } = programs;
  if ((!shared && own.size === 0) || schema.length === 0) return undefined;
  await programs.readLookups();
  const { files } = await new DeltaLog(table, true).refresh();
  const parts = [...(files?.values() ?? [])].map((it) => ({
    path: decodePath(it.path),
    size: it.size,
    rows: recordsIn(it) ?? 0,
  }));
  const time = Date.now();
  const run = async (program: Program | undefined, rows: Held) => {
    const input = {
      ...rows,
      batchId: 1,
      time,
      loadedAt: time,
      frames: [{ time, parts: rows.parts }],
      withRescues: [],
      keepsLink: true,
    };
    const { result = rows, unmet = {} } = (await program?.run(input, table, new AbortController().signal)) ?? {};
    return { ...result, unmet, rowsWritten: result.parts.reduce((sum, { rows }) => sum + rows, 0) };
  };
  const common = await run(shared, { schema, parts, link: SCRATCH_LINEAGE.file });
  const [first, ...others] = await mapConcurrently(
    spec.sinks.filter(({ id }, at) => at === 0 || own.has(id)),
    1,
    async ({ id, name }) => ({ ...(await run(own.get(id), common)), name }),
  );
  for (const { path } of first.parts) await into.write(path, table.read(path));
  await new DeltaSink(into).commit(PREVIEW, { ...APPEND, schema: first.schema, parts: first.parts }, 'rows');
  const sinks = others.map(({ name, schema, rowsWritten }) => ({ name, schema, rowsWritten }));
  return {
    schema: first.schema,
    rowsWritten: first.rowsWritten,
    unmet: common.unmet,
    ...(sinks.length > 0 && { sinks }),
  };
}
