import { randomUUID } from 'node:crypto';
import type { FileRow } from '../checkpoint/effect.js';
import type { Load } from '../checkpoint/loads.js';
import { idleOutput } from '../checkpoint/next-receipt.js';
import { FORMAT_VERSION, type Receipt } from '../checkpoint/receipt.js';
import { rebase } from '../checkpoint/roots.js';
import { Series } from '../checkpoint/series.js';
import type { Sqlite } from '../checkpoint/sqlite.js';
import { Refusal } from '../errors.js';
import { partitionsOf } from '../formats/partitions.js';
import { findField } from '../schema/data-type.js';
import { columnName } from '../schema/names.js';
import type { Output } from '../sinks/output.js';
import type { StreamIdentity } from '../sinks/sink.js';
import { sourceRecords } from '../stream/identity/source-settings.js';
import { stepNames } from '../stream/identity/vanished-steps.js';
import { isStaged } from '../stream/spec.js';
import type { StreamStores } from '../stream/stores.js';

export const FILES_PER_PAGE = 10_000;

/** Each but the last two is a number of files. */
export interface Recovery {
  recovered: number;
  /** Of those: no longer in the source; written to since they were loaded; and due again, as a sink may lack them. */
  gone: number;
  changed: number;
  replayed: number;
  /** In the source with no rows in the table. Those in doubt may be loaded files under new names, and are marked as failed. */
  toLoad: number;
  inDoubt: number;
  rows: number;
  checkpoint: string;
}

interface Found {
  path: string | null;
  url: string;
  size: number | null;
  modified: number | null;
  version: string | null;
  rows: number | null;
  loadedAt: number | null;
}

/** Writes what `recover` found, in the tables `named` and `listed`, as a roll-up, which is the one step that makes it count. */
export class Rebuilding {
  private readonly partitionKeys = new Set<string>();

  constructor(
    private readonly stores: StreamStores,
    private readonly database: Sqlite,
    private readonly stream: StreamIdentity & { roots: string[] },
    private readonly marker: number,
  ) {}

  async run(dryRun: boolean): Promise<Recovery> {
    const { stores, marker } = this;
    const { receipts, spec, ends } = stores;
    const { rollUps } = receipts;
    const counts = { recovered: 0, gone: 0, changed: 0, replayed: 0, toLoad: 0, inDoubt: 0, rows: 0 };
    const base = rollUps.newest;
    // A gap lies before it, so nobody reads on into it from the receipts that are there.
    const batchId = marker + 2;
    const files = new Series<FileRow>(rollUps, base, [], { keyOf: ([path]) => path });
    const loads = new Series<Load>(rollUps, base, [], { keyOf: (it) => it.batchId });
    const loaded: Load['files'] = [];
    for (const page of this.pages(batchId, counts)) {
      if (!dryRun) await files.add(page);
      for (const [path, , , version, , , rows, , , , , , , held] of page)
        if (held) loaded.push([path, version, rows ?? Number(held), 0]);
    }
    if (counts.recovered === 0)
      throw new Refusal(
        `None of the rows in ${stores.outputs[0].sink.url} names a file in ${spec.sources[0].source.url}. Give the source that the stream had.`,
      );
    if (dryRun) return { ...counts, checkpoint: spec.checkpoint.url };

    await loads.add([{ batchId, overwrites: false, files: loaded, tableRows: {}, writes: {} }]);
    const totals = { batches: 0, files: counts.recovered, rows: counts.rows, rescuedRows: 0 };
    const history = { started: Date.now(), totals, batches: [], schemas: [], fields: [], rescues: [] };
    const contents = { files: await files.flush(), cleanups: [], loads: await loads.flush(), history, reboundAt: null };
    const receipt = this.receipt(batchId);
    // Until the roll-up is there, the table is ahead of these receipts, and so every run is refused.
    const start: Receipt = {
      ...receipt,
      kind: 'start',
      batchId: 0,
      nonce: randomUUID(),
      schema: null,
      state: { ...receipt.state, name: this.stream.name },
    };
    if (!ends.first) await receipts.decide(start);
    const isOurs = (await receipts.decide(receipt)) || (await receipts.read(batchId))?.kind === 'recover';
    if (
      !isOurs ||
      !(await rollUps.publish(base, { streamId: this.stream.id, upTo: batchId, floor: batchId }, contents))
    )
      throw new Refusal(`Another process has written to ${spec.checkpoint.url} meanwhile. Look at "longshore status".`);
    return { ...counts, checkpoint: spec.checkpoint.url };
  }

  private *pages(batchId: number, counts: Omit<Recovery, 'checkpoint'>): Iterable<FileRow[]> {
    const { database, stores } = this;
    const { folders, outputs, spec } = stores;
    const [{ newest }] = database.all<{ newest: number | null }>('select max(loaded_at) as newest from named');
    const isGone = 'url not in (select url from listed)';
    database.run(`create table gone as select distinct name from named where ${isGone}`);
    const mayBeRenamed = folders.all.some(
      (it) => it.store.traits.renamesFiles && it.spec.cleanup.cleanSource === 'OFF',
    );
    const anyGone = folders.all.some(
      ({ store }) =>
        database.all(`select 1 from named where instr(url, ?1) = 1 and ${isGone} limit 1`, store.url).length > 0,
    );
    // The last batch may have reached only some of the sinks.
    const isUneven = outputs.some(
      ({ state, spec: own }) =>
        own.takes !== 'retired' && state.marker < this.marker && (state.id !== null || own.takes === 'result'),
    );
    const stuck = outputs.find(({ sink }) => isUneven && !sink.mender);
    if (stuck)
      throw new Refusal(
        `The sinks end with different batches, and ${stuck.sink.url} cannot have files replayed. Restore the checkpoint, or leave that sink out.`,
      );
    const rowOf = (
      file: Found,
      path: string,
      outcome: FileRow[4],
      version: string,
      reason: string | null,
      replaces: 0 | 1,
    ): FileRow => {
      const held = file.rows === null ? 0 : file.rows || 1;
      return [
        path,
        file.size ?? 0,
        file.modified ?? 0,
        version,
        outcome,
        reason,
        file.rows,
        null,
        null,
        batchId,
        null,
        file.loadedAt,
        null,
        held,
        replaces,
        null,
      ];
    };
    const sql = `select url, path, size, modified, version, rows, loaded_at as loadedAt, listed.name in (select name from gone) as hasNamesake
      from (select url from (select url from named where url > ?1 order by url limit ${FILES_PER_PAGE})
        union select url from (select url from listed where url > ?1 and wanted order by url limit ${FILES_PER_PAGE})
        order by url limit ${FILES_PER_PAGE}) left join named using (url) left join listed using (url) order by url`;
    for (
      let page = database.all<Found & { hasNamesake: number }>(sql, '');
      page.length > 0;
      page = database.all(sql, page[page.length - 1].url)
    ) {
      yield page.flatMap((file): FileRow[] => {
        const { url, rows, modified, loadedAt, version } = file;
        const path = file.path ?? this.pathOf(url);
        if (!path) return [];
        if (rows === null) {
          const isInDoubt = (modified ?? 0) <= (newest ?? Infinity) && (file.hasNamesake || (mayBeRenamed && anyGone));
          counts[isInDoubt ? 'inDoubt' : 'toLoad']++;
          const reason =
            'No row names it, but it may be a loaded file that was renamed or moved. If it is new, use "longshore retry".';
          return isInDoubt ? [rowOf(file, path, 'failed', version ?? '', reason, 0)] : [];
        }
        const isChanged = modified !== null && loadedAt !== null && modified > loadedAt;
        const isReplayed = isUneven && version !== null && loadedAt === newest;
        counts.recovered++;
        counts.rows += rows;
        if (version === null || isReplayed || isChanged)
          counts[version === null ? 'gone' : isReplayed ? 'replayed' : 'changed']++;
        if (!spec.schema.partitionColumns) for (const key of partitionsOf(path).keys()) this.partitionKeys.add(key);
        // No store gives an empty version, so whatever is at such a path counts as a change.
        return [
          isReplayed
            ? rowOf(file, path, 'pending', version, null, 1)
            : rowOf(file, path, 'loaded', isChanged ? '' : (version ?? ''), null, 0),
        ];
      });
    }
  }

  /** A file outside the source is kept too, if the stream once read there, so that widening does not load it again. */
  private pathOf(url: string): string | undefined {
    const { all } = this.stores.folders;
    const root = this.stream.roots.find((it) => url.startsWith(it));
    const folder =
      all.find(({ store }) => url.startsWith(store.url)) ??
      all.find(({ store }) => root && (store.url.startsWith(root) || root.startsWith(store.url)));
    return (
      folder &&
      folder.prefix +
        (url.startsWith(folder.store.url)
          ? url.slice(folder.store.url.length)
          : rebase(url.slice(root?.length), root ?? '', folder.store.url))
    );
  }

  private receipt(batchId: number): Receipt {
    const { spec, outputs } = this.stores;
    const schema = isStaged(spec) ? [] : outputs[0].dataColumns;
    const standingOf = ({ standing }: Output) =>
      idleOutput({ ...standing, lineage: standing.lineage && { ...standing.lineage, isWhole: true } });
    return {
      ...{
        formatVersion: FORMAT_VERSION,
        kind: 'recover',
        nonce: randomUUID(),
        previousNonce: null,
        batchId,
        time: Date.now(),
      },
      ...{ files: [], sources: sourceRecords(spec), schema },
      partitionColumns: [...this.partitionKeys].filter(
        (key) => schema.length === 0 || findField(schema, columnName(key)),
      ),
      outputs: Object.fromEntries(outputs.map((it) => [it.id, standingOf(it)])),
      state: {
        streamId: this.stream.id,
        name: spec.name,
        steps: stepNames(spec),
        hadSteps: isStaged(spec) || undefined,
      },
    };
  }
}
