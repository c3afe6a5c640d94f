import { isDeepStrictEqual } from 'node:util';
import { crc32 } from 'node:zlib';
import { Rows } from '../columns/rows.js';
import { FileError } from '../errors.js';
import { notationsOf } from '../formats/notations.js';
import { partitionsOf } from '../formats/partitions.js';
import { readStored } from '../formats/read.js';
import type { Input } from '../formats/reader.js';
import { evolve } from '../schema/evolve.js';
import { extentOf, Findings, type Shape } from '../schema/shape.js';
import { type ObjectStore, StoreError } from '../storage/store.js';
import { BadRecordWriter } from './bad-records.js';
import type { Checksum } from './checksum.js';
import { ALWAYS_COMPARED, ChunkSums, edgesOf } from './checksum.js';
import { TooManyPartitions } from './parts/partitioner.js';
import type { Chunk, PartWriter } from './parts/writer.js';
import { ReadAhead } from './read-ahead.js';
import { Stamper } from './stamper.js';
import type { FileResult, LoadTask, Split, TaskResult, Workshop } from './task.js';

/** After so many files that the store did not answer for, a task leaves the rest, as the whole store may be down. */
const MAX_UNANSWERED = 3;

/** Reads files into parts. A file adds all of its rows or none. Errors that are no verdict on a file are thrown. */
export async function runLoadTask(task: LoadTask, { openStore, openWriter, onRead }: Workshop): Promise<TaskResult> {
  const source = await openStore(task.source);
  const goal = task.goal.kind === 'parts' ? task.goal : undefined;
  const badRecords = goal?.badRecords && (await openStore(goal.badRecords));
  const rejected = new Map<Split, FileResult>();
  for (;;) {
    const writers = {
      parts: goal && (await openWriter(goal.table, goal.layout, (file) => notationsOf(task.reading.options, file))),
      bad: badRecords && new BadRecordWriter(badRecords),
    };
    const files = task.files.filter((file) => !rejected.has(file));
    const readAhead = new ReadAhead(
      source,
      task.pathPrefix ? files.map((it) => ({ ...it, path: it.path.slice(task.pathPrefix?.length) })) : files,
      { isSample: !goal || goal.headsOnly, isImpatient: true },
    );
    let result: TaskResult | undefined;
    try {
      result = await new Attempt(task, source, writers, rejected, onRead).run(files, readAhead);
      if (result) return result;
    } catch (error) {
      const culprit = error instanceof TooManyPartitions && files.find(({ path }) => path === error.path);
      if (!culprit) throw error;
      rejected.set(culprit, { ...culprit, outcome: 'failed', reason: error.message });
    } finally {
      readAhead.close();
      if (!result || result.outgrownBy !== undefined)
        await Promise.all([writers.parts?.discard(), writers.bad?.discard()]);
    }
  }
}

/** A preview has seen enough of this file. */
class Enough extends Error {}

/** The file being read calls for another schema, and none of its rows is written yet. */
class Outgrown extends Error {}

class Attempt {
  private readonly rows: Rows;
  private readonly stamper: Stamper;
  private readonly findings: Findings;
  private outgrownBy: string | undefined;
  /** What the file being read had shown when that last left the schema as it is. */
  private checked: { findings: Findings; extent: string } | undefined;
  private current = '';
  private isPartlyWritten = false;
  /** Of the rows that the task stops ahead of. */
  private news: Shape | undefined;
  private origins: (Chunk['origins'][number] & { file: Split; firstOfSplit: number })[] = [];

  constructor(
    private readonly task: LoadTask,
    private readonly source: ObjectStore,
    private readonly writers: { parts?: PartWriter; bad?: BadRecordWriter },
    private readonly rejected: Map<Split, FileResult>,
    private readonly onRead: (bytes: number) => void,
  ) {
    this.findings = new Findings(task.rowRules.maxColumns);
    this.rows = new Rows(
      task.goal.kind === 'parts' ? (task.goal.layout.read ?? task.goal.layout.fields) : task.schema,
      task.rowRules,
      async () => {
        this.checkSchema();
        this.checkRows();
        const { length } = this.rows;
        this.isPartlyWritten = true;
        const { origins } = this;
        this.origins = origins
          .slice(-1)
          .map((it) => ({ ...it, start: 0, firstRow: it.firstOfSplit + this.rows.tally.rows }));
        if (this.outgrownBy === undefined && length > 0) await this.stamper.write(origins);
        if (writers.bad?.isFull) await writers.bad.flush();
        if (task.goal.kind === 'parts' && task.goal.headsOnly && this.rows.tally.rows > 0) throw new Enough();
      },
    );
    this.stamper = new Stamper(this.rows, writers.parts, task.goal.kind === 'parts' ? task.goal.layout.rules : []);
    if (task.goal.kind === 'parts' && !task.goal.headsOnly) this.rows.copyLimit = this.stamper.copyLimit;
    if (task.evolution?.mayStop) {
      this.rows.stopsFor = (news) => {
        if (this.outgrownBy === undefined && this.changesSchema(news)) this.news = news;
        return this.news !== undefined;
      };
    }
    const { bad } = writers;
    this.rows.divert =
      bad &&
      ((text, cause) => {
        bad.add(this.urlOf(this.current), text, cause);
        return bad.isFull;
      });
  }

  /** Undefined if a file failed after some of its rows were encoded, and the others must be read again without it. */
  async run(files: Split[], readAhead: ReadAhead): Promise<TaskResult | undefined> {
    const { rows, rejected } = this;
    const { parts, bad } = this.writers;
    const read: FileResult[] = [];
    let stop: TaskResult['stop'];
    let unanswered = 0;
    for (const [index, file] of files.entries()) {
      if (unanswered >= MAX_UNANSWERED) break;
      const [length, badLength] = [rows.length, bad?.length ?? 0];
      let result: FileResult | undefined;
      try {
        result = await this.load(file, await readAhead.whole(index), (range) => readAhead.read(index, range));
        read.push(result);
      } catch (error) {
        if (!(error instanceof Outgrown)) {
          const verdict = verdictOn(file, error);
          rejected.set(file, verdict);
          if (verdict.outcome === 'transient') unanswered++;
          this.news = undefined;
        }
        if (parts && this.isPartlyWritten) return undefined;
        rows.truncate(Math.min(length, rows.length));
        // A file that could not even be fetched has none.
        if (this.origins.at(-1)?.file === file) this.origins.pop();
        bad?.truncate(badLength);
      }
      rows.resetTally();
      if (!this.news) continue;
      const range = result?.piece && { start: result.piece.end, end: file.range?.end ?? file.size, isExact: true };
      stop = { news: this.news, rest: [range ? { ...file, range } : file, ...files.slice(index + 1)] };
      break;
    }
    await rows.flush();
    const { outgrownBy } = this;
    const result = { files: [...read, ...rejected.values()], findings: this.findings.root, outgrownBy, stop };
    if (!parts || outgrownBy !== undefined) return { ...result, parts: [], badRecords: [] };
    const badFiles = result.files.flatMap((file) =>
      file.outcome === 'failed' || file.outcome === 'denied'
        ? { path: this.urlOf(file.path), reason: file.reason }
        : [],
    );
    return { ...result, parts: await parts.finish(), badRecords: (await bad?.finish(badFiles)) ?? [] };
  }

  private async load(file: Split, whole: Buffer | undefined, read: Input['read']): Promise<FileResult> {
    const { rows, task } = this;
    this.current = file.path;
    const key = this.keyOf(file.path);
    const url = this.source.url + key;
    const origin = { file, url, start: rows.length, firstRow: firstRowOf(file), firstOfSplit: firstRowOf(file) };
    this.origins.push(origin);
    const startsAtRow = (row: number) => void Object.assign(origin, { firstRow: row, firstOfSplit: row });
    this.isPartlyWritten = false;
    const { pathPattern } = task.reading.options;
    const partitions = partitionsOf(key, pathPattern, task.foldersAbove);
    for (const name of partitions.keys()) if (!task.partitionColumns.includes(name)) partitions.delete(name);
    rows.beginFile({ url, size: file.size, modified: file.modified, partitions });
    const sampleBytes = task.goal.kind === 'sample' ? task.goal.bytesPerFile : undefined;
    const all = { start: file.from ?? 0, end: file.size, isExact: true };
    const span = file.isDivisible || file.from ? { ...(file.range ?? all) } : undefined;
    const sums = new ChunkSums();
    const counted: Input['read'] = (range) => this.counted(read(range), sums, range?.start);
    await readStored(
      {
        name: key,
        size: file.size,
        whole,
        read: whole ? read : counted,
        sampleBytes,
        span,
        isTail: !!file.from,
        startsAtRow,
      },
      rows,
      task.reading,
      task.source.settings,
    ).catch((error) => {
      if (!(error instanceof Enough)) throw error;
      rows.truncate(0);
    });

    if (whole) this.onRead(whole.length);
    const { tally } = rows;
    if (tally.rows > 0) {
      this.checkSchema();
      this.checkRows();
    }
    const unmet = this.stamper.sifter?.whyShort(url);
    if (unmet) throw new FileError(unmet);
    const isPiece = span && (file.range || this.news);
    const [start, end] = isPiece ? [span.start, span.end] : [file.from ?? 0, file.size];
    let checksum: Checksum | undefined;
    if (task.goal.kind === 'parts' && !task.goal.headsOnly) {
      const crc = whole ? crc32(whole.subarray(start, end)) : await sums.between(start, end, read);
      const isLarge = file.identity !== undefined && end === file.size && end > ALWAYS_COMPARED;
      const isOpen = tally.rows - (tally.rowsBeforeCorruption ?? -Infinity) <= 1 || tally.leftOut !== undefined;
      checksum = { crc, isOpen, edges: isLarge ? await edgesOf(read, end) : undefined };
    }
    const findings = isPiece ? new Findings(task.rowRules.maxColumns) : this.findings;
    if (tally.rows > 0) findings.merge(tally.findings.root, findings.root, file.path);
    const warnings = [...tally.warnings];
    if (pathPattern?.columns.some((name) => !partitions.has(name))) {
      warnings.push('Its folders do not match pathPattern, so those columns are null.');
    }
    if (tally.corruptRecords > 0) {
      const fate =
        task.rowRules.mode === 'DROPMALFORMED'
          ? 'dropped, as mode is DROPMALFORMED'
          : `kept ${this.writers.bad ? 'in badRecordsPath' : 'as text'}`;
      warnings.push(`${tally.corruptRecords} unreadable record(s) ${fate}; ${tally.firstCorruption}.`);
    }
    // Spelled out, as spreading an object is slow enough to show with small files.
    return {
      path: file.path,
      version: file.version,
      size: file.size,
      modified: file.modified,
      outcome: tally.rows > 0 ? 'loaded' : 'empty',
      rows: tally.rows,
      rescuedRows: tally.rescuedRows,
      rescues: tally.rescues.counts,
      warnings,
      decimalMarks: tally.decimalMarks,
      leftOut: tally.leftOut,
      checksum,
      from: file.from,
      header: sampleBytes === undefined ? undefined : tally.header,
      piece: isPiece ? { start: span.start, end: span.end, findings: findings.root } : undefined,
    };
  }

  private checkRows(): void {
    if (this.outgrownBy !== undefined) return;
    const { start = 0, url = '' } = this.origins.at(-1) ?? {};
    this.stamper.admit(start, url);
  }

  private keyOf(path: string): string {
    return path.slice(this.task.pathPrefix?.length);
  }

  private urlOf(path: string): string {
    return this.source.url + this.keyOf(path);
  }

  private checkSchema(): void {
    const { findings } = this.rows.tally;
    if (findings.isEmpty || this.outgrownBy !== undefined) return;
    // With more keys than there can be columns, each chunk of a file would evolve the schema again to no purpose.
    const checked = { findings, extent: extentOf(findings.root) };
    if (this.checked?.findings === findings && this.checked.extent === checked.extent) return;
    if (!this.changesSchema(findings.root)) {
      this.checked = checked;
      return;
    }
    if (this.task.evolution?.mayStop && !this.isPartlyWritten) {
      this.news = findings.root;
      throw new Outgrown();
    }
    this.outgrownBy = this.current;
  }

  private changesSchema(fresh: Shape): boolean {
    if (!this.task.evolution) return false;
    const { base, evidence, rules } = this.task.evolution;
    const all = new Findings(rules.maxColumns).merge(evidence).merge(this.findings.root).merge(fresh);
    return !isDeepStrictEqual(evolve(base, all.root, rules).fields, this.task.schema);
  }

  private async *counted(chunks: AsyncIterable<Uint8Array>, sums: ChunkSums, from = 0): AsyncIterable<Uint8Array> {
    let start = from;
    for await (const chunk of chunks) {
      sums.add(start, chunk);
      start += chunk.length;
      this.onRead(chunk.length);
      yield chunk;
    }
  }
}

/** Every row of text takes a byte at least, so rows of a later range sort after those of an earlier one. */
function firstRowOf({ range, from }: Split): number {
  return range?.start ?? from ?? 0;
}

function verdictOn(file: Split, error: unknown): FileResult {
  // Its rows may have waited until another file was being read.
  if (error instanceof TooManyPartitions) throw error;
  if (error instanceof FileError) return { ...file, outcome: 'failed', reason: error.message };
  // A part that cannot be written fails in here too, and is not the file's fault.
  if (error instanceof StoreError && error.operation === 'read') {
    if (error.fault === 'missing')
      return { ...file, outcome: 'missing', reason: 'It was deleted before it could be read.' };
    if (error.fault !== 'other') return { ...file, outcome: error.fault, reason: error.message };
  }
  throw error;
}
