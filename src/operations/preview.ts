import { FIRST_ID, totalsOf } from '../checkpoint/receipt.js';
import { ReceiptLog } from '../checkpoint/receipt-log.js';
import { lineageFields } from '../loading/stamper.js';
import type { Executor, SourceFile } from '../loading/task.js';
import type { Field } from '../schema/data-type.js';
import { DeltaSink } from '../sinks/delta/sink.js';
import { LINEAGE_COLUMNS } from '../sinks/output.js';
import type { Write } from '../sinks/sink.js';
import type { TableSpec } from '../sources/database/options.js';
import { listSource } from '../sources/files/listing/discovery.js';
import { whyNothingIsListed } from '../sources/files/listing/empty-source.js';
import { fileFilter, UNKNOWN_FORMAT } from '../sources/files/listing/filter.js';
import { Folders, keyBelow } from '../sources/files/listing/finder.js';
import { TableLogs } from '../sources/files/listing/table-logs.js';
import { BatchWork } from '../sources/files/reading/batch-work.js';
import { recordsOf, remarksOn } from '../sources/files/records.js';
import { INFERENCE_FILES } from '../sources/files/work.js';
import { declares, schemaRules } from '../sources/rules.js';
import type { Location } from '../storage/location.js';
import type { OpenStore } from '../storage/open.js';
import { intoScratch } from '../stream/scratch-stream.js';
import type { StreamSpec } from '../stream/spec.js';
import { foldersOf } from '../stream/spec.js';
import { programsOf, runStream } from '../stream/stream.js';
import { type Recognition, recognise } from './recognise.js';

const FILES_READ = 20;
const FILES_LISTED = 10_000;
const ROWS_READ = 1000;
/** In the scratch table, the columns of lineage. They are no part of what is shown. */
export const SCRATCH_LINEAGE = { file: '_longshore_file', time: '_longshore_time' };

export interface Preview {
  /** Empty if no row was found. */
  schema: Field[];
  /** Of the files listed, those that a load would take. */
  filesFound: number;
  isListingCut: boolean;
  filesRead: number;
  rowsRead: number;
  rescuedRows: number;
  leftOut: { path: string; state: string; reason: string }[];
  warnings: string[];
  /** An option that the files seem to call for. */
  suggested?: Recognition;
}

type Tools = { executor: Executor; openStore: OpenStore; signal: AbortSignal };

export const PREVIEW = { name: 'preview', id: 'preview' };
export const APPEND = {
  batchId: 0,
  time: 0,
  earlier: async () => [],
  mode: { kind: 'append' },
  files: [],
} satisfies Partial<Write>;

/** Loads the first rows of each source into the Delta table `scratch`, by the same path as a real batch. */
export async function previewSources(spec: StreamSpec, scratch: Location, tools: Tools): Promise<Preview> {
  const warnings = [...spec.warnings, ...(await programsOf(spec)).warnings];
  const tables = await previewTables(spec, scratch, tools, warnings);
  const folders = await Folders.open(foldersOf(spec), tools.openStore);
  const { lists, leftOut, isListingCut } = await listSome(folders, tools.openStore, warnings);
  const unknown = leftOut.filter(({ reason }) => reason === UNKNOWN_FORMAT).slice(0, FILES_READ);
  const files = lists.flatMap((found) => found.slice(0, FILES_READ));
  const preview = {
    ...tables,
    filesFound: lists.flat().length,
    isListingCut,
    filesRead: files.length,
    leftOut,
    warnings,
  };
  if (files.length === 0) return { ...preview, suggested: await recognise(folders, unknown) };
  const backlog = lists.flatMap((found) => found.slice(FILES_READ, INFERENCE_FILES));
  const [{ spec: first }] = folders.all;
  const formats = folders.all.map((it) => it.spec.reading.format);
  const { lineage = spec.sinks[0].traits.isTable, sourceFileColumn, loadTimeColumn } = spec.lineage;
  const names = lineage ? [sourceFileColumn ?? LINEAGE_COLUMNS.file, loadTimeColumn ?? LINEAGE_COLUMNS.time] : [];
  const reservedNames = names.filter((name) => !declares(spec, name));
  const rules = schemaRules(first, tables.schema, { schema: null, partitionColumns: [] }, [...files, ...backlog], {
    formats,
    reservedNames,
  });
  const store = await tools.openStore(scratch);
  const sink = new DeltaSink(store);
  await sink.read(PREVIEW, Infinity);
  const layoutFor = (schema: Field[]) => sink.plan([...schema, ...lineageFields(SCRATCH_LINEAGE)]);
  const landing = {
    location: scratch,
    store,
    layoutFor,
    reservedNames: () => [],
    altered: () => [],
    lineageFor: () => SCRATCH_LINEAGE,
  };
  // Bad records show as rescued, rather than being written anywhere.
  const work = new BatchWork({
    ...tools,
    spec: first,
    folders,
    landing,
    loadedAt: Date.now(),
    headsOnly: true,
    onProgress() {},
  });
  const loaded = await work.load(files, backlog, tables.schema, rules);
  if (loaded.parts.length > 0)
    await sink.commit(PREVIEW, { ...APPEND, schema: loaded.layout.fields, parts: loaded.parts }, 'rows');
  const records = recordsOf(loaded.files, first);
  for (const { path, outcome, reason = '' } of records.reverse())
    if (outcome !== 'loaded') leftOut.unshift({ path, state: outcome, reason });
  for (const event of remarksOn(loaded, first, rules))
    if (event.type === 'warning')
      warnings.push(event.path === undefined ? event.message : `${event.path}: ${event.message}`);
  const { rows, rescuedRows } = totalsOf(records);
  return {
    ...preview,
    suggested: await recognise(folders, [...files, ...unknown], rows <= files.length),
    schema: rows > 0 ? loaded.schema : tables.schema,
    rowsRead: tables.rowsRead + rows,
    rescuedRows: tables.rescuedRows + rescuedRows,
  };
}

async function previewTables(spec: StreamSpec, scratch: Location, tools: Tools, warnings: string[]) {
  const limited = (it: TableSpec) => ({
    ...it,
    database: { ...it.database, limit: Math.min(it.database.limit ?? Infinity, ROWS_READ) },
  });
  const sources = spec.sources.filter((it) => it.kind === 'database').map(limited);
  if (sources.length === 0) return { schema: [], rowsRead: 0, rescuedRows: 0 };
  const plain: StreamSpec = {
    ...intoScratch(spec, scratch),
    sources: sources.map((it, at) => ({ ...it, id: at === 0 ? FIRST_ID : it.name, overwrites: false })),
    lineage: { sourceFileColumn: SCRATCH_LINEAGE.file, loadTimeColumn: SCRATCH_LINEAGE.time },
  };
  const read = { rowsRead: 0, rescuedRows: 0 };
  await runStream(plain, tools, {}, (event) => {
    if (event.type === 'warning') warnings.push(event.message);
    if (event.type === 'batch') Object.assign(read, { rowsRead: event.rows, rescuedRows: event.rescuedRows });
  });
  return { schema: (await new ReceiptLog(await tools.openStore(plain.checkpoint)).last())?.schema ?? [], ...read };
}

/** The files of each folder that a load would take, oldest first. */
async function listSome(folders: Folders, openStore: OpenStore, warnings: string[]) {
  const leftOut: Preview['leftOut'] = [];
  const lists: SourceFile[][] = [];
  let isListingCut = false;
  for (const folder of folders.all) {
    const { spec, store, prefix } = folder;
    const filter = fileFilter(spec);
    const found: SourceFile[] = [];
    let listed = 0;
    const tableLogs = new TableLogs(spec, store, openStore);
    const pages = listSource(spec, store, (message) => warnings.push(message));
    for await (const page of tableLogs.checkListing(pages, false)) {
      for (const { key, ...file } of page) {
        const [path, reason] = [prefix + key, filter({ key, ...file })];
        if (reason) leftOut.push({ path, state: 'skipped', reason });
        else found.push({ path, ...file });
      }
      listed += page.length;
      if (listed >= FILES_LISTED) break;
    }
    const cause = listed === 0 && (await whyNothingIsListed(spec, store, openStore));
    if (cause) warnings.push(cause);
    isListingCut ||= listed >= FILES_LISTED;
    lists.push(found.sort((a, b) => a.modified - b.modified || (a.path < b.path ? -1 : 1)));
    const toRead = found.slice(0, FILES_READ).map((it) => ({ ...it, key: keyBelow(folder, it.path) }));
    if (listed >= FILES_LISTED) await tableLogs.checkFiles(toRead);
  }
  return { lists, leftOut, isListingCut };
}
