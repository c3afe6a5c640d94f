import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { clauseOf, Refusal } from '../errors.js';
import type { StreamEvent } from '../events.js';
import { ThreadExecutor } from '../executors/threads.js';
import { ParquetEncoder } from '../parquet/encoder.js';
import { tableFormatIn } from '../sinks/lake/new-table.js';
import type { LakeFile, LakeTable } from '../sinks/lake/table.js';
import { withView } from '../sinks/lake/view.js';
import { lakeFormatAt } from '../sinks/registry.js';
import { listSource } from '../sources/files/listing/discovery.js';
import { fileFilter } from '../sources/files/listing/filter.js';
import type { FolderSpec } from '../sources/files/options.js';
import { rowRules } from '../sources/rules.js';
import { quoteName, quoteText } from '../sql/duckdb.js';
import { scratchFolder } from '../sql/scratch.js';
import type { Lookup } from '../steps/spec.js';
import { canonicalUrl, type Location } from '../storage/location.js';
import { openStore } from '../storage/open.js';
import type { ObjectInfo } from '../storage/store.js';
import { intoScratch } from './scratch-stream.js';
import { foldersOf, type LookupSpec, type StreamSpec } from './spec.js';
import type { runStream } from './stream.js';

/** As stored. Each is held in memory, and given to the SQL of every batch. */
const MAX_BYTES = 64 << 20;
/** The same for a query, whose size is not known ahead. */
const MAX_ROWS = 2_000_000;

/** A template's tables, and streams with the same lookup, share one reading. */
const shared = new Map<string, WeakRef<LookupReader>>();

export function lookupOf(spec: LookupSpec, run: typeof runStream): Lookup {
  const key = JSON.stringify(spec, (name, value) =>
    name === 'place' ? undefined : value instanceof RegExp ? String(value) : value,
  );
  const reader = shared.get(key)?.deref() ?? new LookupReader(spec, run);
  shared.set(key, new WeakRef(reader));
  return { name: spec.name, read: () => reader.read().catch((error) => Promise.reject(explained(spec, error))) };
}

/** Never a verdict on a batch's files, which wait instead. */
const explained = ({ place }: LookupSpec, error: unknown) =>
  new Error(`${place}: ${clauseOf(error)}. The stream waits until the lookup can be read.`);

/** Keeps a lookup's rows as Parquet, and reads them again when they may have changed. */
class LookupReader {
  private last: { bytes: Buffer; version: string | undefined; lookedAt: number } | undefined;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly spec: LookupSpec,
    private readonly run: typeof runStream,
  ) {}

  /** Those who ask during one look share the next, so that none gets rows from before it asked. */
  read(): Promise<Buffer> {
    const askedAt = performance.now();
    const reading = this.turn.then(async () => {
      const { last } = this;
      if (last && last.lookedAt + this.spec.refresh >= askedAt) return last.bytes;
      const lookedAt = performance.now();
      this.last = { ...(await this.look()), lookedAt };
      return this.last.bytes;
    });
    this.turn = reading.catch(() => {});
    return reading;
  }

  private async look(): Promise<{ bytes: Buffer; version: string | undefined }> {
    const { last, spec } = this;
    const { table, stream } = spec;
    if (table && (!stream || (await tableFormatIn(await openStore(table))))) {
      const lake = await lakeAt(table);
      checkSize([...lake.files.values()].map((it) => lake.describe(it)));
      const version = JSON.stringify([lake.layout.fields, ...lake.files.keys()]);
      return last?.version === version ? last : { version, bytes: await parquetOf(lake, '*') };
    }
    if (!stream) throw new Refusal('It names no table');
    const [folder] = foldersOf(stream);
    const files = folder && (await filesOf(folder));
    const version = files && JSON.stringify(files.map(({ key, version }) => [key, version]));
    if (version !== undefined && last?.version === version) return last;
    return { version, bytes: await this.load(stream, files?.length) };
  }

  /** By the path that a stream's own rows take, so that they are read by the same rules. */
  private async load(stream: StreamSpec, files: number | undefined): Promise<Buffer> {
    const [folder, executor] = [await scratchFolder(), new ThreadExecutor(1, 1)];
    try {
      const scratch = { url: `${canonicalUrl(folder, '/')}/`, settings: {} };
      const sources = stream.sources.map((it) =>
        it.kind === 'files'
          ? it
          : {
              ...it,
              overwrites: true,
              database: { ...it.database, limit: Math.min(it.database.limit ?? Infinity, MAX_ROWS + 1) },
            },
      );
      const plain = intoScratch({ ...stream, sources, lineage: { lineage: false } }, scratch);
      // A query with no rows still makes a table that it overwrites.
      if (files === undefined) plain.sinks = plain.sinks.map((it) => ({ ...it, mode: 'overwrite' }));
      const events: StreamEvent[] = [];
      await this.run(plain, { executor, openStore, signal: new AbortController().signal }, {}, (it) => events.push(it));
      if (checkWhole(events, files) === 0 && files !== undefined) return await withNoRows(stream);
      return await parquetOf(await lakeAt(scratch), `* exclude (${quoteName(rowRules(stream).rescuedColumn)})`);
    } finally {
      await executor.close();
      await rm(folder, { recursive: true, force: true });
    }
  }
}

/** A part of a lookup would give wrong rows, or drop some, with no sign of it. Returns how many it has. */
function checkWhole(events: StreamEvent[], files: number | undefined): number {
  const rejected = events.find((it) => it.type === 'fileRejected');
  if (rejected) throw new Refusal(`${rejected.path} is ${rejected.state}. ${rejected.reason}`);
  const total = (key: 'rows' | 'rescuedRows') =>
    events.reduce((sum, it) => sum + (it.type === 'batch' ? it[key] : 0), 0);
  if (total('rescuedRows') > 0)
    throw new Refusal(
      `${total('rescuedRows')} of its rows have a value that fits no column. Correct them, or give it a schema`,
    );
  if (files === undefined) {
    if (total('rows') > MAX_ROWS) throw new Refusal(`It has over ${MAX_ROWS} rows. Narrow its query`);
  } else if (events.findLast((it) => it.type === 'backlog')?.files)
    throw new Refusal('Its files changed while they were read');
  return total('rows');
}

/** With no rows to show their types, the columns have to be given. That also says that it is meant to be empty at times. */
async function withNoRows({ givenSchema }: StreamSpec): Promise<Buffer> {
  if (!givenSchema) throw new Refusal('It has no rows. If it may be empty, give it a schema');
  return Buffer.from((await ParquetEncoder.open(givenSchema, { compression: 'uncompressed' })).finish().bytes);
}

function checkSize(files: { size: number }[]): void {
  if (files.reduce((sum, { size }) => sum + size, 0) > MAX_BYTES)
    throw new Refusal(`It is over ${MAX_BYTES >> 20} MB. Join a table of that size in another engine`);
}

async function filesOf(folder: FolderSpec): Promise<ObjectInfo[]> {
  const filter = fileFilter(folder);
  const files: ObjectInfo[] = [];
  const refuse = (message: string) => {
    throw new Refusal(message);
  };
  for await (const page of listSource(folder, await openStore(folder.source), refuse)) {
    files.push(...page.filter((it) => filter(it) === null));
    checkSize(files);
  }
  if (files.length === 0) refuse(`There is no file with rows at ${folder.source.url}${folder.pattern ?? ''}`);
  return files.sort((a, b) => (a.key < b.key ? -1 : 1));
}

async function lakeAt(location: Location): Promise<LakeTable<LakeFile>> {
  const store = await openStore(location);
  return (await lakeFormatAt(store)).readable(store);
}

async function parquetOf(table: LakeTable<LakeFile>, columns: string): Promise<Buffer> {
  const folder = await scratchFolder();
  const path = join(folder, 'lookup.parquet');
  try {
    await withView(table, [...table.files.values()], {}, (it) =>
      it.run(`copy (select ${columns} from t) to ${quoteText(path)}`),
    );
    return await readFile(path);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
