import Libsql from 'libsql';
import { clauseOf, codeOf } from '../errors.js';
import { prepareCacheFile, removeCacheFile } from './cache-folder.js';
import { PAGE, PageDamage, PageSums } from './page-sums.js';

type Parameter = string | number | null;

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
    return this.guarded(() => this.prepared(sql).all(parameters) as Row[]);
  }

  run(sql: string, ...parameters: Parameter[]): void {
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

  /** Gives back the memory of its pages and its statements, which is half of what a small cache takes. */
  rest(): void {
    this.statements.clear();
    if (!this.loss) this.database.exec('pragma shrink_memory');
  }

  /** It never fails: a cache that cannot be saved is only rebuilt. */
  close(): void {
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
