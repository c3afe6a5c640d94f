import { join } from 'node:path';
import type { Backlog } from '../events.js';
import { Attempts } from './attempts.js';
import { Decisions } from './decisions.js';
import type { Effect } from './effect.js';
import { FileStatuses } from './file-statuses.js';
import { type EarlierRows, HeldFiles } from './held-files.js';
import { History } from './history.js';
import { CHANGED, LAYOUT, NEW, TABLES } from './index-tables.js';
import type { CleanupRecord, FileVersion, Receipt } from './receipt.js';
import { IS_INSIDE } from './roots.js';
import { Runs } from './runs.js';
import { Sqlite, WITH_ROWS } from './sqlite.js';

/** A file as discovery saw it. */
export interface Sighting extends FileVersion {
  identity?: string;
  /** Why the stream's filters leave it out. */
  skip: string | null;
  /** It may still be being written until then. */
  readyAt: number;
}

export interface DueFile extends FileVersion, EarlierRows {
  identity?: string;
  discovered: number | null;
}

/** The version that was loaded, with what cleanSource last did about it. */
export interface CleanableFile extends FileVersion {
  committedAt: number;
  leftOut: string | null;
  cleanup: CleanupRecord['outcome'] | null;
  reason: string | null;
}

const DUE = 'from files indexed by needed where need > 0 and need <= ?1';
/** Whether a file is of the source whose prefix is that parameter. */
const hasPrefix = (at: number) => `iif(?${at} = '', instr(path, '://') = 0, instr(path, ?${at}) = 1)`;
const CLEANABLE = `outcome = 'loaded' and committed_at is not null and coalesce(cleanup, 'failed') in ('failed', 'waiting')`;

/** Every known file, and whether it is due. A disposable cache of the receipts and one listing. */
export class FileIndex {
  readonly statuses: FileStatuses;
  readonly history: History;
  readonly decisions: Decisions;
  readonly held: HeldFiles;
  readonly runs: Runs;
  readonly attempts: Attempts;
  private readonly database: Sqlite;
  /** The highest `need` that makes a file due. */
  private readonly wanted: number;
  private holdsEarlierSightings = true;

  /** With no `cacheDir`, the index lasts only as long as the process. */
  constructor(cacheDir: string | undefined, streamId: string, allowOverwrites = false) {
    const name = `${encodeURIComponent(streamId)}.${LAYOUT}.sqlite`;
    this.database = Sqlite.openCache(cacheDir && join(cacheDir, name), TABLES);
    this.wanted = allowOverwrites ? CHANGED : NEW;
    this.attempts = new Attempts(this.database);
    this.held = new HeldFiles(this.database);
    this.runs = new Runs(this.database, this.wanted);
    this.statuses = new FileStatuses(this.database, this.wanted);
    this.history = new History(this.database);
    this.decisions = new Decisions(this.database, this.history);
  }

  /** It was damaged or could not be written, and a new one must be opened. */
  get isLost(): boolean {
    return this.database.isLost;
  }

  /** The last receipt applied. */
  head(): Pick<Receipt, 'batchId' | 'nonce'> | undefined {
    return this.database.all<Receipt>('select batch_id as batchId, nonce from head')[0];
  }

  clear(): void {
    this.database.transaction(() => {
      for (const table of ['head', 'files']) this.database.run(`delete from ${table}`);
      this.database.run('update arrivals set latest = null');
      this.history.clear();
    });
  }

  apply(effect: Effect): void {
    this.decisions.apply(effect);
  }

  /** Drops what an earlier process saw but did not decide: the files may be gone, and the filters may differ. */
  forgetSightings(): void {
    if (!this.holdsEarlierSightings) return;
    this.holdsEarlierSightings = false;
    this.database.run('update files indexed by postponed set clean_after = 0 where clean_after > 0');
    // Each condition has a partial index, so a start costs nothing for the files that are simply loaded.
    for (const [index, condition] of [
      ['needed', 'need > 0'],
      ['skipped', 'skip is not null'],
      ['failed', `outcome = 'failed'`],
    ]) {
      this.database.run(`delete from files indexed by ${index} where ${condition} and outcome is null`);
      this.database.run(`update files indexed by ${index} set version = null, skip = null where ${condition}`);
    }
  }

  /** Compares a page of a listing with the index. Returns what is news: the files that fell due, and those that changed. */
  offer(files: Sighting[]): { due: { modified: number }[]; changed: string[] } {
    if (this.knows(files)) return { due: [], changed: [] };
    const rows = files.map((it) => [it.path, it.size, it.modified, it.version, it.skip, it.readyAt, it.identity]);
    const insert = `${WITH_ROWS} insert into files (path, size, modified, version, skip, ready_at, discovered, identity)
      select value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, ?2, value->>6 from given where true`;
    // The binding is slow to hand back rows, and of files that are all new there is nothing to learn.
    if (this.areNew(files.map(({ path }) => path))) {
      this.database.run(insert, JSON.stringify(rows), Date.now());
      const due = files.filter(({ skip }) => skip === null);
      this.noteArrivals(due, Date.now());
      return { due, changed: [] };
    }
    const news = this.database
      .all<{ path: string; modified: number; need: number; outcome: string | null }>(
        `${insert}
         on conflict do update set size = excluded.size, modified = excluded.modified, version = excluded.version,
           skip = excluded.skip, ready_at = excluded.ready_at, identity = excluded.identity,
           discovered = iif(excluded.version is decided_version, discovered, excluded.discovered)
         where version is not excluded.version or skip is not excluded.skip or (need > 0 and identity is not excluded.identity)
         returning path, modified, need, outcome`,
        JSON.stringify(rows),
        Date.now(),
      )
      .filter(({ need }) => need > 0);
    const due = news.filter(({ need }) => need <= this.wanted);
    this.noteArrivals(due, Date.now());
    return {
      due,
      changed: news.filter(({ need, outcome }) => need > this.wanted && outcome === 'loaded').map(({ path }) => path),
    };
  }

  /** A file that vanished before it settled, or that was never wanted, leaves no trace. */
  withdraw(path: string, now: number): void {
    this.database.run(
      'delete from files where path = ?1 and outcome is null and (skip is not null or ready_at > ?2)',
      path,
      now,
    );
  }

  /** Takes back the sightings of files that are gone, or that this process has no source for. */
  forget(paths: string[]): void {
    const among = 'path in (select value from json_each(?1))';
    this.database.run(`delete from files where ${among} and outcome is null`, JSON.stringify(paths));
    this.database.run(`update files set version = null where ${among}`, JSON.stringify(paths));
  }

  /** Of one source, the files that are counted as waiting, changed or failed. */
  unsettled(prefix: string, limit: number): string[] {
    const [{ paths }] = this.database.all<{ paths: string }>(
      `select json_group_array(path) as paths from (
         select path from files indexed by failed where outcome = 'failed' and version is not null and ${hasPrefix(1)}
         union all select path from files indexed by needed where need > 0 and ${hasPrefix(1)} limit ?2)`,
      prefix,
      limit,
    );
    return JSON.parse(paths);
  }

  /** This version is known to be whole, so it need not settle. */
  hasten(path: string, version: string): void {
    this.database.run('update files set ready_at = 0 where path = ?1 and version = ?2', path, version);
  }

  postpone(path: string, until: number): void {
    this.database.run('update files set ready_at = max(ready_at, ?2) where path = ?1', path, until);
  }

  /** With `prefix`, only those of that source. */
  due(limit: number, now: number, latestFirst = false, prefix: string | null = null, except: string[] = []): DueFile[] {
    const order = latestFirst ? 'modified desc, path desc' : 'modified, path';
    return this.selectDue(
      `${DUE} and ready_at <= ?2 and (?4 is null or ${hasPrefix(4)})
       and path not in (select value from json_each(?5)) order by ${order} limit ?3`,
      ...[this.wanted, now, Number.isFinite(limit) ? limit : -1, prefix, JSON.stringify(except)],
    );
  }

  /** The new or changed files that have one of these identities, settled or not. */
  withIdentities(identities: string[]): DueFile[] {
    if (identities.length === 0) return [];
    const among = 'identity in (select value from json_each(?2))';
    return this.selectDue(`${DUE} and ${among}`, CHANGED, JSON.stringify(identities));
  }

  /** The files that are due, settled or not. */
  backlog(): Backlog {
    return this.database.all<Backlog>(
      `select total(files) as files, total(bytes) as bytes,
         (select modified ${DUE} order by modified limit 1) as oldestAt,
         (select coalesce(latest, started) from arrivals, lifetime) as lastArrivalAt
       from totals where need <= ?1`,
      this.wanted,
    )[0];
  }

  /** When the first and the last due file will have settled. Files settle in order, so both ends of a long backlog tell. */
  readiness(): { firstReadyAt: number | null; lastReadyAt: number | null } {
    return this.database.all<ReturnType<FileIndex['readiness']>>(
      `select (select min(ready_at) from (select ready_at ${DUE} order by modified limit 1000)) as firstReadyAt,
         (select max(ready_at) from (select ready_at ${DUE} order by modified desc limit 1000)) as lastReadyAt`,
      this.wanted,
    )[0];
  }

  /** Those of `paths` that a receipt after `batchId` speaks of. */
  decidedAfter(batchId: number, paths: string[]): Set<string> {
    return this.among(paths, 'batch_id > ?2', batchId);
  }

  dueAmong(paths: string[]): Set<string> {
    return this.among(paths, 'need between 1 and ?2', this.wanted);
  }

  /** Versions that were committed in that time, and that cleanSource has still to remove. The oldest come first. */
  cleanable(
    { from, until, prefix }: { from: number; until: number; prefix: string },
    now: number,
    limit: number,
  ): CleanableFile[] {
    // Made on first use, as most streams never clean and would pay for it with every file.
    this.database.run(`create index if not exists cleanable on files (committed_at) where ${CLEANABLE}`);
    return this.database.all(
      `select path, decided_version as version, size, modified, committed_at as committedAt, left_out as leftOut, cleanup, reason
       from files where ${CLEANABLE} and committed_at between ?1 and ?2 and clean_after <= ?3 and ${IS_INSIDE} and ${hasPrefix(5)}
       order by committed_at limit ?4`,
      from,
      until,
      now,
      limit,
      prefix,
    );
  }

  /** Of those of `paths` that have one, the version that the stream has no more use for. */
  doneWith(paths: string[]): Map<string, Pick<CleanableFile, 'path' | 'version' | 'leftOut'>> {
    // With no rows it was adopted. With rows and no time of commit, a table was accepted that may lack them.
    const found = this.database.all<CleanableFile>(
      `select path, decided_version as version, iif(rows is null and outcome <> 'skipped', null, left_out) as leftOut
       from files where path in (select value from json_each(?1))
         and (outcome in ('existing', 'skipped') or (outcome = 'loaded' and (committed_at is not null or rows is null)))`,
      JSON.stringify(paths),
    );
    return new Map(found.map((file) => [file.path, file]));
  }

  postponeCleanup(path: string, until: number): void {
    this.database.run('update files set clean_after = ?2 where path = ?1', path, until);
  }

  /** The failed versions, in the source or not. */
  failed(): (FileVersion & { reason: string })[] {
    return this.database.all(
      `select path, decided_version as version, size, modified, reason from files where outcome = 'failed' and ${IS_INSIDE}`,
    );
  }

  /** How many files in the source are failed, and how many changed after they were loaded. */
  problems(): { failed: number; changed: number } {
    return this.database.all<ReturnType<FileIndex['problems']>>(
      `select
         (select count(*) from files where outcome = 'failed' and version = decided_version and skip is null) as failed,
         (select total(files) from totals where need > ?1 and was_loaded) as changed`,
      this.wanted,
    )[0];
  }

  /** Some files, loaded or due, whose reading shows whether the source can be read at all. */
  witnesses(except: string[], limit: number): FileVersion[] {
    return this.database.all(
      `select path, version, size, modified from files
       where ((outcome = 'loaded' and cleanup is not 'removed') or need > 0) and ${IS_INSIDE}
         and path not in (select value from json_each(?1))
       order by modified desc limit ?2`,
      JSON.stringify(except),
      limit,
    );
  }

  /** The paths of a few loaded files, in no order. */
  someLoaded(): string[] {
    const found: { path: string }[] = this.database.all(`select path from files where outcome = 'loaded' limit 20`);
    return found.map(({ path }) => path);
  }

  close(): void {
    this.database.close();
  }

  private selectDue(from: string, ...parameters: (string | number | null)[]): DueFile[] {
    // As one JSON text, since the binding takes longer to build a row than SQLite does to find it.
    const [{ rows }] = this.database.all<{ rows: string }>(
      `select json_group_array(json_array(path, version, size, modified, discovered, identity, outcome)) as rows from (
         select path, version, size, modified, discovered, identity, outcome ${from})`,
      ...parameters,
    );
    const found: [string, string, number, number, number | null, string | null, string | null][] = JSON.parse(rows);
    const earlier = this.held.earlierRows(found.filter((row) => row[6]).map((row) => row[0]));
    return found.map((row) => {
      const identity = row[5] ?? undefined;
      const file = { path: row[0], version: row[1], size: row[2], modified: row[3], discovered: row[4], identity };
      return row[6] ? { ...file, ...earlier.get(file.path) } : file;
    });
  }

  private areNew(paths: string[]): boolean {
    const sql = 'select 1 from json_each(?1) cross join files on files.path = value limit 1';
    return new Set(paths).size === paths.length && this.database.all(sql, JSON.stringify(paths)).length === 0;
  }

  /** Whether a page in key order is just what the index has there. Nearly every page of a large source is. */
  private knows(files: Sighting[]): boolean {
    if (files.length === 0) return true;
    const [{ isSame }] = this.database.all<{ isSame: number | null }>(
      `select group_concat(line, char(1)) = ?3 as isSame from (
         select path || char(1) || version || char(1) || coalesce(skip, '') as line
         from files where path >= ?1 order by path limit ?2)`,
      files[0].path,
      files.length,
      files.map(({ path, version, skip }) => `${path}\x01${version}\x01${skip ?? ''}`).join('\x01'),
    );
    return isSame === 1;
  }

  /** A time in the future, from a clock that is off, would hide a silence. */
  private noteArrivals(files: { modified: number }[], now: number): void {
    if (files.length === 0) return;
    const latest = files.reduce((time, { modified }) => Math.max(time, modified), 0);
    this.database.run('update arrivals set latest = max(coalesce(latest, 0), ?1)', Math.min(latest, now));
  }

  private among(paths: string[], condition: string, parameter: number): Set<string> {
    const sql = `select path from files where path in (select value from json_each(?1)) and ${condition}`;
    return new Set(this.database.all<{ path: string }>(sql, JSON.stringify(paths), parameter).map(({ path }) => path));
  }
}
