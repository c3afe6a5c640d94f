import { type RescueCount, RescueTally } from '../columns/rescue-tally.js';
import { ConfigError } from '../errors.js';
import { type Addition, additions } from '../schema/additions.js';
import { formatSchema } from '../schema/ddl.js';
import { type BatchProgress, type FileRecord, MAIN, type Receipt, totalsOf } from './receipt.js';
import type { Sqlite } from './sqlite.js';

/** Data whose keys never repeat must not grow the index, or the answer, without end. */
const MAX_RESCUE_PLACES = 500;

export interface BatchEntry extends Omit<BatchProgress, 'causes' | 'rescues' | 'runId'>, ReturnType<typeof totalsOf> {
  batchId: number;
  runId: string | null;
  failedFiles: number;
  newColumns: string[];
  /** Null if the batch had no rows. */
  tableVersion: number | null;
  /** From the oldest loaded file's modification time to the decision. */
  latencyMs: number | null;
  previous: { batchId: number; decidedAt: number } | null;
}

export interface SchemaVersion {
  /** From 1. */
  version: number;
  batchId: number;
  time: number;
  tableVersion: number | null;
  added: Addition[];
  /** As DDL. */
  schema: string;
}

/** Newest first, starting below `before`. */
export interface Window {
  before?: number;
  limit?: number;
}

/** A stream's batches, schemas and rescued values, gathered from its receipts. */
export class History {
  constructor(private readonly database: Sqlite) {}

  /** Once for each receipt, in the transaction that applies it. */
  add(receipt: Receipt, files: FileRecord[], tableVersion: number | null): void {
    const isVoid = files.every(({ outcome }) => outcome === 'pending');
    if (receipt.kind !== 'batch' || isVoid) return;
    const { batchId, time, progress } = receipt;
    const { startedAt = time, decidedAt = time, loadMs = 0, backlog = { files: 0, bytes: 0 } } = progress ?? {};
    const loaded = files.filter(({ outcome }) => outcome === 'loaded');
    const oldest = loaded.reduce((first, { modified }) => Math.min(first, modified), decidedAt);
    const [previous] = this.batches({ limit: 1 });
    const entry: BatchEntry = {
      ...{ batchId, runId: progress?.runId ?? null, startedAt, decidedAt, loadMs, backlog, tableVersion },
      ...totalsOf(files),
      failedFiles: files.filter(({ outcome }) => outcome === 'failed').length,
      newColumns: this.addSchema(receipt, decidedAt, tableVersion).map(({ column }) => column),
      latencyMs: loaded.length > 0 ? decidedAt - oldest : null,
      previous: previous ? { batchId: previous.batchId, decidedAt: previous.decidedAt } : null,
    };
    this.database.run(
      'insert into batches values (?1, ?2, ?3, ?4)',
      batchId,
      decidedAt,
      tableVersion,
      JSON.stringify(entry),
    );
    for (const count of progress?.rescues ?? []) this.addRescues(count, decidedAt);
  }

  batches(window: Window): BatchEntry[] {
    return this.entries('batches', 'batch_id', window);
  }

  schemas(window: Window): SchemaVersion[] {
    return this.entries('schemas', 'version', window);
  }

  /** A stream only ever adds columns, so that is all that two versions differ by. `to` defaults to the newest. */
  schemaDiff(from: number, to?: number): { from: number; to: number; added: Addition[] } {
    const versions = this.schemas({}).reverse();
    const last = to ?? versions.length;
    if (from > last || last > versions.length) {
      throw new ConfigError(`The schema's versions end at ${versions.length}, and the earlier of two comes first.`);
    }
    return { from, to: last, added: versions.slice(from, last).flatMap(({ added }) => added) };
  }

  totals(): { batches: number; files: number; rows: number; rescuedRows: number } {
    return this.database.all<ReturnType<History['totals']>>(
      `select count(*) as batches, total(entry->>'files') as files, total(entry->>'rows') as rows,
         total(entry->>'rescuedRows') as rescuedRows from batches`,
    )[0];
  }

  /** The most frequent first, each with its newest samples. */
  rescues(): (RescueCount & { lastAt: number })[] {
    return this.database
      .all<Omit<RescueCount, 'samples'> & { lastAt: number; samples: string }>(
        'select place as "column", reason, count, last_at as lastAt, samples from rescues order by count desc, place, reason',
      )
      .map((row) => ({ ...row, samples: JSON.parse(row.samples) }));
  }

  private entries<T>(table: string, key: string, { before = Number.MAX_SAFE_INTEGER, limit = -1 }: Window): T[] {
    return this.database
      .all<{ entry: string }>(
        `select entry from ${table} where ${key} < ?1 order by ${key} desc limit ?2`,
        before,
        limit,
      )
      .map(({ entry }) => JSON.parse(entry));
  }

  private addSchema({ batchId, outputs, progress }: Receipt, time: number, tableVersion: number | null): Addition[] {
    const fields = outputs[MAIN].schema;
    if (!fields) return [];
    const schema = formatSchema(fields);
    const [last = { version: 0, ddl: '', fields: '[]' }] = this.database.all<{
      version: number;
      ddl: string;
      fields: string;
    }>('select version, ddl, fields from schemas order by version desc limit 1');
    if (last.ddl === schema) return [];
    const causes = new Map(progress?.causes);
    const added = additions(JSON.parse(last.fields), fields).map((it) => ({
      ...it,
      file: causes.get(it.column) ?? null,
    }));
    const entry: SchemaVersion = { version: last.version + 1, batchId, time, tableVersion, added, schema };
    const texts = [schema, JSON.stringify(fields), JSON.stringify(entry)];
    this.database.run('insert into schemas values (?1, ?2, ?3, ?4)', entry.version, ...texts);
    return added;
  }

  private addRescues(fresh: RescueCount, time: number): void {
    const { reason } = fresh;
    const [{ column }] = this.database.all<{ column: string }>(
      `select iif((select count(*) from rescues) < ${MAX_RESCUE_PLACES}
         or exists (select 1 from rescues where place = ?1 and reason = ?2), ?1, '') as "column"`,
      fresh.column,
      reason,
    );
    const earlier = this.database
      .all<{ count: number; samples: string }>(
        'select count, samples from rescues where place = ?1 and reason = ?2',
        column,
        reason,
      )
      .map(({ count, samples }) => ({ column, reason, count, samples: JSON.parse(samples) }));
    const [{ count, samples }] = new RescueTally().merge([{ ...fresh, column }, ...earlier]).counts;
    this.database.run(
      'insert or replace into rescues values (?1, ?2, ?3, ?4, ?5)',
      column,
      reason,
      count,
      time,
      JSON.stringify(samples),
    );
  }
}
