import { randomUUID } from 'node:crypto';
import { DataType, isArrowTable, type Table, tableToIPC } from 'apache-arrow';
import { arrow, parquet } from '../columns/libraries.js';
import { streamSpec } from '../config/stream.js';
import { ConfigError } from '../errors.js';
import { runTask } from '../executors/run-task.js';
import { type Action, addOf } from '../sinks/delta/actions.js';
import { isDelta } from '../sinks/delta/back-end.js';
import { parseSchemaString } from '../sinks/delta/schema.js';
import { DeltaSink } from '../sinks/delta/sink.js';
import { TablePlan } from '../sinks/delta/table-plan.js';
import { Schedule } from '../sinks/delta/upkeep/schedule.js';
import { takeTurn } from '../sinks/delta/upkeep/turn.js';
import { Folders } from '../sources/files/listing/finder.js';
import { BatchWork, type Loaded } from '../sources/files/reading/batch-work.js';
import { schemaRules } from '../sources/rules.js';
import type { OpenStore } from '../storage/open.js';
import { openStore } from '../storage/open.js';
import type { ObjectStore } from '../storage/store.js';
import type { StreamSpec } from '../stream/spec.js';
import { foldersOf } from '../stream/spec.js';
import { didYouMean } from '../suggest.js';
import { tableOf } from './to-arrow.js';
import type { WriteDeltaOptions } from './write-delta.js';

const OPTIONS = ['txnAppId', 'txnVersion', 'schemaHints', 'partitionBy'];
/** Where the loader would put what does not fit. It is kept out of the table, and such a value fails the write. */
const UNFIT = '_longshore_unfit';

/** The rows go the way of a Parquet file in a stream, so the rules for types, partitions and table features exist once. */
export async function appendToDelta(path: string, data: Table | Iterable<unknown>, options: WriteDeltaOptions) {
  const txn = transactionOf(options);
  const spec = specOf(path, options);
  const table = await openStore(spec.sinks[0].table);
  const sink = new DeltaSink(table, spec.sinks.map((it) => it.sink).find(isDelta));
  let rows: Rows | undefined;
  for (let mayBeCommitted = false; ; ) {
    const snapshot = await sink.log.refresh();
    if (txn && (snapshot.transactions.get(txn.appId)?.version ?? -1) >= txn.version) {
      if (!mayBeCommitted) await rows?.work.discard();
      return mayBeCommitted;
    }
    if (!snapshot.metadata) await sink.table.newTable.lookOnce();
    rows ??= rowsIn(arrowOf(data), spec, table, sink);
    if (!rows) return true;
    const { layout, parts } = await rows.load();
    const now = Date.now();
    const operationMetrics = { numFiles: String(parts.length), numOutputRows: String(rows.count) };
    const actions: Action[] = [
      {
        commitInfo: {
          operation: 'WRITE',
          operationParameters: { mode: 'Append' },
          operationMetrics,
          isBlindAppend: true,
        },
      },
      ...new TablePlan(snapshot, sink.spec, table.url).changesFor(layout.fields),
      ...(txn ? [{ txn: { ...txn, lastUpdated: now } }] : []),
      ...parts.map((part) => ({ add: addOf(part, now, true) })),
    ];
    const outcome = await sink.table.commitActions(actions);
    if (outcome === 'committed') break;
    if (outcome === 'lost') continue;
    if (!txn)
      throw new Error(
        `Whether the rows reached ${table.url} is not known, as its log changed meanwhile. Give txnAppId and txnVersion, so that a write can be repeated.`,
      );
    mayBeCommitted = true;
  }
  // The rows are in, and the next write tries again.
  await keepUp(table, sink).catch(() => {});
  return true;
}

function transactionOf(options: WriteDeltaOptions): { appId: string; version: number } | undefined {
  const unknown = Object.keys(options).find((key) => !OPTIONS.includes(key));
  if (unknown) throw new ConfigError(`writeDelta: ${unknown}: unknown option.${didYouMean(unknown, OPTIONS)}`);
  const { txnAppId: appId, txnVersion: version = -1 } = options;
  if (appId === undefined && options.txnVersion === undefined) return undefined;
  if (typeof appId !== 'string' || !appId || !Number.isSafeInteger(version) || version < 0)
    throw new ConfigError(
      'writeDelta: give both txnAppId, a name, and txnVersion, a whole number such as the batchId.',
    );
  if (appId.startsWith('longshore/'))
    throw new ConfigError('writeDelta: txnAppId: longshore/ is for the ids of streams.');
  return { appId, version };
}

function specOf(table: string, { schemaHints, partitionBy }: WriteDeltaOptions): StreamSpec {
  const given = {
    format: 'parquet',
    rescuedDataColumn: UNFIT,
    readerCaseSensitive: 'false',
    dropFieldIfAllNull: 'true',
    schemaHints,
    'sink.format': 'delta',
    'sink.partitionBy': partitionBy,
  };
  const options = Object.entries(given).flatMap(([key, it]): [string, string][] => (it ? [[key, String(it)]] : []));
  return streamSpec(
    { name: 'writeDelta', source: `/${randomUUID()}`, table, options, trigger: { kind: 'once' } },
    { baseDir: process.cwd(), storage: new Map(), where: (key) => `writeDelta: ${key.replace('sink.', '')}` },
  );
}

/** By shape, as a batch may come from the command's own copy of this package. */
function arrowOf(data: Table | Iterable<unknown>): Table {
  const table = 'table' in data ? data.table : data;
  return isArrowTable(table) ? table : tableOf([...data]);
}

/** Arrow's ES and CommonJS builds do not know each other's types. */
function ipcOf(table: Table): Uint8Array {
  return (table.schema.fields[0]?.type instanceof DataType ? tableToIPC : arrow.tableToIPC)(table, 'stream');
}

interface Rows {
  count: number;
  work: BatchWork;
  /** Into parts that fit the table as last read. */
  load(): Promise<Loaded>;
}

function rowsIn(data: Table, spec: StreamSpec, table: ObjectStore, sink: DeltaSink): Rows | undefined {
  if (data.numRows === 0) return undefined;
  const bytes = parquet.writeParquet(parquet.Table.fromIPCStream(ipcOf(data)));
  const source: ObjectStore = Object.assign(Object.create(table), {
    async *read(_: string, { start, end }: { start?: number; end?: number } = {}) {
      yield Buffer.from(bytes.subarray(start, end));
    },
  });
  const [folder] = foldersOf(spec);
  const open: OpenStore = async ({ url }) => (url === folder.source.url ? source : table);
  const work = new BatchWork({
    spec: folder,
    folders: new Folders([{ spec: folder, store: source, prefix: '' }]),
    landing: {
      location: spec.sinks[0].table,
      store: table,
      reservedNames: () => [],
      altered: () => [],
      lineageFor: () => undefined,
      layoutFor: (schema) => sink.plan(schema.filter(({ name }) => name !== UNFIT)),
    },
    executor: { capacity: 1, run: (task) => runTask(task, open) },
    openStore: open,
    signal: new AbortController().signal,
    loadedAt: Date.now(),
    onProgress() {},
    isCopy: true,
  });
  const files = [{ path: 'rows', version: '', size: bytes.length, modified: 0 }];

  async function load(): Promise<Loaded> {
    const { metadata } = sink.log.snapshot;
    const base = metadata ? parseSchemaString(metadata.schemaString) : [];
    const loaded = await work.load(
      files,
      [],
      base,
      schemaRules(spec, base, { schema: base, partitionColumns: [] }, files),
    );
    const [file] = loaded.files;
    const fault =
      'reason' in file
        ? file.reason
        : file.rescues.map(({ column, count }) => `${column} has ${count} value(s) that it cannot hold.`)[0];
    if (fault === undefined) return loaded;
    await work.discard();
    throw new TypeError(`Nothing was written to ${table.url}, as the rows do not fit its columns: ${fault}`);
  }
  return { count: data.numRows, work, load };
}

/** No stream may be looking after this table's log and small files. */
async function keepUp(table: ObjectStore, sink: DeltaSink): Promise<void> {
  const turn = await new Schedule(table, sink.log, sink.spec).nextTurn();
  if (turn) await takeTurn(table, turn);
}
