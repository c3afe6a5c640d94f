import { hash } from 'node:crypto';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import Libsql from 'libsql';
import { clauseOf, codeOf } from '../errors.js';
import { prepareCacheFile, removeCacheFile } from './cache-folder.js';
import { PAGE, PageDamage, PageSums } from './page-sums.js';

type Parameter = string | number | null;

const MAX_IN_USE = 40;
const MAX_ANSWERS = 32;
const MAX_UNCOLLECTED = 1500;
const inUse = new Set<Sqlite>();

/** Starts a statement whose ?1 is a JSON array of rows. Each is parsed once, not once for each `value->>n`: twice as quick. */
export const WITH_ROWS = 'with given as materialized (select jsonb(value) as value from json_each(?1))';

/** A cache was damaged while it was open. Nothing read from the damage was used, and opening it again gives an empty one. */
export class CacheDamaged extends Error {
  override name = 'CacheDamaged';
}

/** The only file that knows which SQLite binding is in use. */
export class Sqlite {
  private readonly statements = new Map<string, Libsql.Statement>();
  private isInTransaction = false;
  /** Once it has had to make room for others: short answers since the last write, as an idle stream asks the same again and again. */
  private answers: Map<string, string> | undefined;
  /** Why the cache was given up. Every later call throws it. */
  private loss: Error | undefined;

  private constructor(
    private readonly database: Libsql.Database,
    private file?: { path: string; sums: PageSums },
  ) {}

  /**
   * Opens a cache for this process alone. A damaged one is replaced. If another process holds it, or it cannot be
   * written, the result is a temporary database that vanishes with the process.
   */
  static openCache(path: string | undefined, setUp: string): Sqlite {
    for (let tries = 0; path !== undefined && tries < 2; tries++) {
      try {
        return Sqlite.openFile(path, setUp);
      } catch (error) {
        if (isBusy(error)) break;
      }
    }
    const database = new Libsql('');
    database.exec(setUp);
    return new Sqlite(database);
  }

  private static openFile(path: string, setUp: string): Sqlite {
    prepareCacheFile(path);
    const database = new Libsql(path);
    let sums: PageSums | undefined;
    try {
      database.exec(`pragma locking_mode = exclusive; pragma page_size = ${PAGE}; pragma journal_mode = wal;
        pragma synchronous = normal; pragma wal_autocheckpoint = 0; begin exclusive; commit`);
      sums = new PageSums(path);
      sums.check();
      database.exec(`begin; ${setUp}; commit`);
      return new Sqlite(database, { path, sums });
    } catch (error) {
      // Damage to the header shows as all sorts of errors.
      if (!isBusy(error)) removeCacheFile(path);
      database.close();
      sums?.close();
      throw error;
    }
  }

  get isLost(): boolean {
    return this.loss !== undefined;
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    const ask = () => this.guarded(() => this.prepared(sql).all(parameters) as Row[]);
    if (!sql.startsWith('select')) this.answers?.clear();
    if (!this.answers || !sql.startsWith('select') || this.isInTransaction || this.loss) return ask();
    const question = hash('sha1', JSON.stringify([sql, parameters]), 'base64');
    const known = this.answers.get(question);
    if (known) return JSON.parse(known);
    const rows = ask();
    if (this.answers.size >= MAX_ANSWERS) this.answers.clear();
    const answer = rows.length <= 1 ? JSON.stringify(rows) : '';
    if (answer.length < 200) this.answers.set(question, answer);
    return rows;
  }

  run(sql: string, ...parameters: Parameter[]): void {
    this.answers?.clear();
    this.guarded(() => this.prepared(sql).run(parameters));
  }

  transaction(work: () => void): void {
    this.guarded(() => {
      this.database.exec('begin');
      this.isInTransaction = true;
      try {
        work();
        this.database.exec('commit');
      } catch (error) {
        if (!this.loss && this.database.inTransaction) this.database.exec('rollback');
        throw error;
      } finally {
        this.isInTransaction = false;
      }
    });
  }

  /** It never fails: a cache that cannot be saved is only rebuilt. */
  close(): void {
    inUse.delete(this);
    try {
      if (this.file && !this.file.sums.isDeleted) {
        this.checkpoint();
        // The connection, and so its lock, lives on until its statements are collected.
        this.database.exec('pragma journal_mode = delete; pragma locking_mode = normal; select 1 from sqlite_schema');
      }
    } catch {
      this.discard();
    }
    this.file?.sums.close();
    this.file = undefined;
    this.database.close();
  }

  /** The files are checked before and after the work, so that no row from a damaged page is returned. */
  private guarded<T>(work: () => T): T {
    if (this.loss) throw this.loss;
    this.noteUse();
    try {
      const sums = this.isInTransaction ? undefined : this.file?.sums;
      sums?.check();
      const result = work();
      sums?.recheck();
      if (sums?.isWalFull) this.checkpoint();
      return result;
    } catch (error) {
      if (!this.loss && this.file) {
        this.loss = lossOf(this.file.path, error);
        if (this.loss) this.discard();
      }
      throw this.loss ?? error;
    }
  }

  /** Of many caches, those that were used longest ago give back the memory of their pages and statements. */
  private noteUse(): void {
    inUse.delete(this);
    if (inUse.add(this).size <= MAX_IN_USE) return;
    const [oldest] = inUse;
    inUse.delete(oldest);
    letGo(oldest.statements.size);
    oldest.statements.clear();
    oldest.answers ??= new Map();
    if (!oldest.loss) oldest.database.exec('pragma shrink_memory');
  }

  private checkpoint(): void {
    this.file?.sums.checkpoint(() => this.database.exec('pragma wal_checkpoint(truncate)'));
  }

  /** Once the files were deleted, those at the path are another process's. */
  private discard(): void {
    if (this.file && !this.file.sums.isDeleted) removeCacheFile(this.file.path);
  }

  private prepared(sql: string): Libsql.Statement {
    const statement = this.statements.get(sql) ?? this.database.prepare(sql);
    this.statements.set(sql, statement);
    return statement;
  }
}

let uncollected = 0;

/** The binding frees a statement only when it is collected, and V8 does not know that each holds 13 KB or more. */
function letGo(statements: number): void {
  uncollected += statements;
  if (uncollected < MAX_UNCOLLECTED) return;
  uncollected = 0;
  setFlagsFromString('--expose-gc');
  setImmediate(runInNewContext('gc'));
}

function isBusy(error: unknown): boolean {
  return /^SQLITE_(BUSY|LOCKED)/.test(codeOf(error) ?? '');
}

/** Undefined if the fault is not that of the files. */
function lossOf(path: string, error: unknown): Error | undefined {
  const code = codeOf(error) ?? '';
  if (error instanceof PageDamage || /^SQLITE_(CORRUPT|NOTADB)/.test(code)) {
    return new CacheDamaged(
      `The index ${path} was damaged: ${clauseOf(error)}. It is only a cache, and is rebuilt from the checkpoint.`,
    );
  }
  if (!/^(SQLITE_(FULL|IOERR|READONLY|CANTOPEN)|ENOSPC|EDQUOT|EFBIG|EIO|EROFS)/.test(code)) return undefined;
  return new Error(
    `The index ${path} cannot be written: ${clauseOf(error)}. Make room on its disk, or name another folder in ` +
      'LONGSHORE_CACHE_DIR or cacheDir. It is only a cache, so nothing is lost.',
  );
}
