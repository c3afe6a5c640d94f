import { type CleanupRow, cleanupRows, type Effect, emptiedTable, type FileRow, fileRows } from './effect.js';
import { UNRECORDED } from './formats.js';
import type { History } from './history.js';
import type { Receipt } from './receipt.js';
import { renamePaths } from './rename-paths.js';
import type { Contents } from './roll-ups.js';
import { type Sqlite, WITH_ROWS } from './sqlite.js';

/** The sighting is none, is decided already, or is of a version that a rival has since seen overwritten. */
const GIVES_WAY = `(version is null or version is decided_version
  or (modified < excluded.modified and discovered < excluded.discovered))`;

/** Places in a `FileRow`. */
const LAST = 19;
const ALL = Array.from({ length: LAST + 1 }, (_, at) => at);
const SHARED = [4, 5, 9, 10, 11, 12, 14, 15, 16, 18, 19];
const OWN = ALL.filter((at) => !SHARED.includes(at));

/** Writes into the index what receipts and roll-ups say. A word on a file never gives way to an older one. */
export class Decisions {
  constructor(
    private readonly database: Sqlite,
    private readonly history: History,
  ) {}

  record(rows: FileRow[]): void {
    if (rows.length === 0) return;
    // Taking a value out of JSON is most of the cost, so those that a whole batch shares are given once.
    const [first] = rows;
    const isAlike = rows.every((row) => row.length > LAST && SHARED.every((at) => row[at] === first[at]));
    const value = (at: number) =>
      !isAlike ? `value->>${at}` : SHARED.includes(at) ? `?${SHARED.indexOf(at) + 2}` : `value->>${OWN.indexOf(at)}`;
    const values = (from: number, to: number) => ALL.slice(from, to + 1).map(value);
    const leftOut = isAlike ? value(15) : `iif(json_array_length(value) > 15, value->>15, '${UNRECORDED}')`;
    // A newer sighting stands. A missing or renamed file has none, so that its path is due again whenever it is seen.
    this.database.run(
      `${WITH_ROWS} insert into files (path, size, modified, version, decided_version, outcome, reason, rows, rescued_rows, discovered,
         batch_id, committed_at, decided_at, table_version, held, replaces, left_out, run, content, other_version, loaded_in)
       select ${values(0, 2)}, iif(${value(4)} in ('missing', 'renamed'), null, ${value(3)}), ${values(3, 14)}, ${leftOut}, ${values(16, LAST)}
       from given where true
       on conflict do update set
         version = iif(${GIVES_WAY} or version is excluded.decided_version, excluded.version, version),
         size = iif(${GIVES_WAY}, excluded.size, size), modified = iif(${GIVES_WAY}, excluded.modified, modified),
         decided_version = excluded.decided_version, outcome = excluded.outcome, reason = excluded.reason,
         rows = excluded.rows, rescued_rows = excluded.rescued_rows, discovered = coalesce(excluded.discovered, discovered),
         batch_id = excluded.batch_id, committed_at = excluded.committed_at, decided_at = excluded.decided_at,
         table_version = excluded.table_version, held = excluded.held, replaces = excluded.replaces,
         left_out = excluded.left_out, run = excluded.run, content = excluded.content,
         other_version = excluded.other_version, loaded_in = excluded.loaded_in, cleanup = null, cleaned_at = null, moved_to = null
       where batch_id is null or batch_id < excluded.batch_id`,
      JSON.stringify(isAlike ? rows.map((row) => OWN.map((at) => row[at])) : rows),
      ...(isAlike ? SHARED.map((at) => first[at] as string | number | null) : []),
    );
    // A time in the future, from a clock that is off, would hide a silence.
    const latest = rows.reduce((time, row) => Math.max(time, Math.min(row[2], row[11] ?? Date.now())), 0);
    this.database.run('update arrivals set latest = max(coalesce(latest, 0), ?1)', latest);
  }

  recordCleanups(rows: CleanupRow[]): void {
    if (rows.length === 0) return;
    this.database.run(
      `update files set cleanup = value->>'outcome', reason = value->>'reason', moved_to = value->>'movedTo',
         cleaned_at = iif(value->>'outcome' = 'removed', value->>'time', null)
       from json_each(?1)
       where files.path = value->>'path' and decided_version = value->>'version' and batch_id < value->>'batchId'`,
      JSON.stringify(rows),
    );
  }

  apply(effect: Effect): void {
    const { receipt } = effect;
    this.database.transaction(() => {
      if (emptiedTable(effect)) this.releaseBefore(receipt.batchId);
      // A roll-up does not say whether its own last receipt was void.
      else if (receipt.state.overwrittenAt === receipt.batchId - 1) this.releaseBefore(receipt.batchId - 1);
      this.record(fileRows(effect));
      this.recordCleanups(cleanupRows(receipt));
      this.history.add(effect);
      renamePaths(this.database, receipt);
      this.moveHead(receipt, receipt.kind === 'rebind' ? receipt.batchId : null);
    });
  }

  /** The last step of taking in a roll-up that ends with `receipt`. */
  restore(receipt: Receipt, { history, reboundAt }: Contents): void {
    this.database.transaction(() => {
      if (receipt.state.overwrittenAt) this.releaseBefore(receipt.state.overwrittenAt);
      this.history.restore(history);
      this.moveHead(receipt, reboundAt);
    });
  }

  /** This batch emptied the table, so the files before it have no rows there. */
  private releaseBefore(batchId: number): void {
    this.database.run('update files set held = 0, replaces = 0 where batch_id < ?1 and held <> 0', batchId);
  }

  private moveHead({ batchId, nonce }: Receipt, reboundAt: number | null): void {
    // The accepted table may lack their rows, so cleanSource must leave the files alone.
    if (reboundAt !== null) this.database.run('update files set committed_at = null where batch_id <= ?1', reboundAt);
    this.database.run('insert or replace into head (rowid, batch_id, nonce) values (1, ?1, ?2)', batchId, nonce);
  }
}
