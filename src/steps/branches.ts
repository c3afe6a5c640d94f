import type { Held } from '../checkpoint/receipt.js';
import { deleteParts } from '../loading/delete-parts.js';
import type { Part } from '../loading/task.js';
import { findField } from '../schema/data-type.js';
import type { OutputSpec } from '../sinks/output.js';
import type { Programs } from './programs.js';
import type { StepsContext } from './spec.js';
import { LINK } from './spec.js';
import type { Input, LeftOut, Outcome, Program } from './sql/program.js';
import type { Frame } from './sql/windows.js';

/** Rows for SQL to run on, once for each frame. */
export interface Feed extends Pick<Input, 'time' | 'schema' | 'frames' | 'withRescues'> {
  /** In place of those, for a sink that holds one result: all files of the run, or the newest window. */
  runFrames?: Frame[];
  /** Whether rows have to keep their file, even if no sink has a column for it. */
  keepsLink: boolean;
}

/** What a stream's SQL has made of some rows. */
export interface Branched extends Pick<Outcome, 'unmet' | 'leftOut'> {
  /** By the sinks' ids. */
  rows: Map<string, Held>;
  /** All that it wrote to `staging`. */
  fresh: Part[];
}

/** Runs the SQL that a stream's sinks share, and then each one's own. If it throws, it leaves no part. */
export async function branch(context: StepsContext, programs: Programs, feed: Feed): Promise<Branched> {
  const { journal, outputs, staging, signal, spec } = context;
  if (feed.frames.length + feed.withRescues.length > 0) await programs.readLookups();
  const loadedAt = Date.now();
  const given = new Set([...feed.frames, ...(feed.runFrames ?? [])].flatMap(({ parts }) => parts));
  const fresh: Part[] = [];
  const run = async (program: Program, input: Omit<Input, 'batchId' | 'loadedAt' | 'time'>) => {
    const whole = { ...input, batchId: journal.head.batchId + 1, time: feed.time, loadedAt, keepsLink: feed.keepsLink };
    const outcome = await program.run(whole, staging.store, signal);
    const parts = [outcome.result, outcome.quarantine, outcome.rescued].flatMap((it) => it?.parts ?? []);
    fresh.push(...parts.filter((it) => !given.has(it) && !fresh.includes(it)));
    return outcome;
  };
  const shared = async (frames: Frame[], withRescues: Part[]): Promise<Outcome> => {
    const { schema } = feed;
    if (schema.length === 0 || frames.length + withRescues.length === 0) return { unmet: {} };
    if (!programs.shared) return { unmet: {}, result: frames[0] && { schema, parts: frames[0].parts, link: LINK } };
    const storesRescues = outputs.some((it) => it.spec.takes === 'rescued');
    const stamps = programs.own.size === 0 ? outputs.find((it) => it.lineage)?.lineage : undefined;
    const own = { withRescues: spec.steps.transform ? withRescues : [], storesRescues, stamps };
    return run(programs.shared, { schema, frames, link: LINK, carrying: programs.carrying(), ...own });
  };
  const takesRun = (id: string, { mode }: OutputSpec) =>
    spec.steps.window ? mode === 'overwrite' : programs.needRun.has(id);
  try {
    const ofBatch = await shared(feed.frames, feed.withRescues);
    const ofRun = feed.runFrames ? await shared(feed.runFrames, []) : ofBatch;
    const rows = new Map<string, Held>();
    const leftOuts: (LeftOut | undefined)[] = [];
    for (const { id, spec, lineage } of outputs) {
      let held = spec.takes === 'retired' ? undefined : (takesRun(id, spec) ? ofRun : ofBatch)[spec.takes];
      const program = programs.own.get(id);
      let leftOut: LeftOut | undefined;
      if (held && program) {
        const { schema, parts, link } = held;
        const withRescues = feed.withRescues.length > 0 && findField(schema, context.own.rescuedColumn) ? parts : [];
        const input = { schema, link, withRescues, stamps: lineage, carrying: programs.carrying(id) };
        ({ result: held, leftOut } = await run(program, { ...input, frames: [{ time: feed.time, parts }] }));
      }
      if (spec.takes === 'result') leftOuts.push(leftOut);
      if (held) rows.set(id, { ...held, loadedAt });
    }
    return { rows, fresh, unmet: ofBatch.unmet, leftOut: leftOutOfAll(ofBatch.leftOut, leftOuts) };
  } catch (error) {
    await deleteParts(staging.store, fresh);
    throw error;
  }
}

/** A value is in no sink if the shared SQL has left it out, or else each sink's own. */
function leftOutOfAll(shared: LeftOut | undefined, each: (LeftOut | undefined)[]): LeftOut | undefined {
  const all = new Map(shared);
  for (const url of each[0]?.keys() ?? []) {
    const rows = Math.min(...each.map((it) => it?.get(url) ?? 0));
    if (rows > 0) all.set(url, (all.get(url) ?? 0) + rows);
  }
  return all.size > 0 ? all : undefined;
}
