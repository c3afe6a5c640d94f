import { groupedBy } from '../schema/names.js';
import type { FileRecord, FileVersion, LoadedIn } from './receipt.js';
import { IS_INSIDE } from './roots.js';
import type { Sqlite } from './sqlite.js';
import { WITH_ROWS } from './sqlite.js';

export type EarlierRows = Pick<FileRecord, 'earlier' | 'replaces' | 'content' | 'leftOut'>;

/** With the version that was last decided. */
export interface HeldFile extends FileVersion, EarlierRows {
  /** When a batch last read it. */
  decidedAt: number | null;
  movedTo: string | null;
}

const PAGE_ROWS = 5000;
/** The next record of a file clears its `cleanup`, so its content has to carry that on. */
const CONTENT = `iif(cleanup = 'removed', json_set(content, '$.wasRemoved', json('true')), content)`;
const FILES = `select path, decided_version as version, size, modified, held as earlier, replaces, ${CONTENT} as content,
  left_out as leftOut, decided_at as decidedAt, moved_to as movedTo from files`;
const AMONG = 'path in (select value from json_each(?1))';
const LOAD_ORDER = 'coalesce(loaded_in, batch_id), modified, path';
const IDENTITY = `content->>'identity'`;

/** The index's files that have rows in the sinks, whatever their state is now. */
export class HeldFiles {
  constructor(private readonly database: Sqlite) {}

  among(paths: string[]): HeldFile[] {
    return paths.length === 0 ? [] : this.select(AMONG, JSON.stringify(paths));
  }

  /** Those that the source covers now. */
  *all(): Iterable<HeldFile> {
    for (let after: string | undefined = ''; after !== undefined; ) {
      const page = this.select(`path > ?1 and ${IS_INSIDE} order by path limit ${PAGE_ROWS}`, after);
      yield* page;
      after = page.at(-1)?.path;
    }
  }

  /** The `count` newest of the source whose paths start with `prefix`, where `prefixes` are those of all sources. */
  newest(prefix: string, prefixes: string[], count: number): HeldFile[] {
    const owner = `coalesce((select value from json_each(?1, '$[1]') where value <> '' and instr(files.path, value) = 1), '')`;
    return this.select(
      `${owner} = ?1->>0 order by (${IS_INSIDE}) desc, modified desc limit ${count}`,
      JSON.stringify([prefix, prefixes]),
    );
  }

  /** Those that were loaded with such bytes, the earliest first. `isOften` makes an index, which every file then pays for. */
  withContent(size: number, crc: number, isOften = false): HeldFile[] {
    if (isOften)
      this.database.run(`create index if not exists checksums on files (content->>'crc') where content is not null`);
    const isSame = `content is not null and content->>'crc' = ?1->>1 and content->>'size' = ?1->>0`;
    return this.select(
      `${isOften ? '' : 'size = ?1->>0 and'} ${isSame} order by ${LOAD_ORDER} limit 20`,
      JSON.stringify([size, crc]),
    );
  }

  /** Each file that has the size and CRC of one that was loaded before it, with that one. */
  duplicates(): { path: string; of: string }[] {
    return this.database.all(
      `select * from (select path, first_value(path) over (partition by content->>'size', content->>'crc' order by ${LOAD_ORDER}) as "of"
         from files where held <> 0 and content->>'crc' is not null) where path <> "of" order by path`,
    );
  }

  /** The loaded files of a run. */
  ofRun(run: number): HeldFile[] {
    return this.select(
      `coalesce(run, 0) = cast(?1 as integer) and outcome = 'loaded' order by modified, path`,
      String(run),
    );
  }

  /** By path, for the files that have been loaded before: what of them the sinks have, and whether it is to be replaced. */
  earlierRows(paths: string[]): Map<string, EarlierRows> {
    const found =
      paths.length === 0 ? [] : this.select(AMONG, JSON.stringify(paths), '(held <> 0 or content is not null)');
    return new Map(
      found.map(({ path, earlier, replaces, content, leftOut }) => [path, { earlier, replaces, content, leftOut }]),
    );
  }

  /** The last word on a file, as a record that leaves its rows as they are. */
  unchanged(path: string): FileRecord {
    const [{ json }] = this.database.all<{ json: string }>(
      `select json_patch('{}', json_object('path', path, 'version', iif(outcome = 'loaded', decided_version, ''), 'size', size, 'modified', modified,
         'outcome', 'unchanged', 'rows', iif(outcome = 'loaded', rows, held), 'rescuedRows', rescued_rows, 'leftOut', left_out,
         'earlier', held, 'replaces', json(iif(replaces, 'true', null)), 'run', run, 'content', json(${CONTENT}),
         'loadedIn', json_object('batchId', coalesce(loaded_in, batch_id), 'committedAt', committed_at,
           'decidedAt', decided_at, 'tableVersion', table_version))) as json from files where path = ?1`,
      path,
    );
    const record: FileRecord & { loadedIn: LoadedIn } = JSON.parse(json);
    const { batchId, committedAt = null, decidedAt = null, tableVersion = null } = record.loadedIn;
    return { ...record, loadedIn: { batchId, committedAt, decidedAt, tableVersion } };
  }

  /**
   * For each of `files` that may be a loaded file under a new name, the path that it had: that of a file with its identity,
   * or else of the only one with its version.
   */
  formerPaths(files: { path: string; version: string; identity?: string }[]): Map<string, string[]> {
    // Made on first use, as the files of an object store are never renamed.
    this.database.run(`create index if not exists identities on files (${IDENTITY}) where content is not null`);
    this.database.run('create index if not exists versions on files (decided_version) where held <> 0');
    // Its identity finds even a file that counts as removed: cleanSource may have come to it just after it was renamed.
    const known = this.database.all<{ path: string; former: string }>(
      `${WITH_ROWS} select * from (select value->>0 as path,
         (select path from files indexed by identities
          where content is not null and ${IDENTITY} = given.value->>1 and path <> given.value->>0 order by batch_id desc limit 1) as former
       from given) where former is not null`,
      JSON.stringify(files.flatMap(({ path, identity }) => (identity ? [[path, identity]] : []))),
    );
    const found = new Map(known.map(({ path, former }) => [path, [former]]));
    const others = files.filter(({ path }) => !found.has(path));
    // Where a file has an identity, its time is fine enough for a version that several have to be a copy's.
    const twins = this.database.all<{ path: string; version: string }>(
      `${WITH_ROWS} select path, decided_version as version from given cross join files indexed by versions
       where held <> 0 and decided_version = given.value->>0 and cleanup is not 'removed'`,
      JSON.stringify([...new Set(others.map(({ version }) => version))].map((it) => [it])),
    );
    const byVersion = new Map(
      [...groupedBy(twins, (it) => it.version)].map(([version, all]) => [version, all.map(({ path }) => path)]),
    );
    for (const { path, version, identity } of others) {
      const all = byVersion.get(version) ?? [];
      const paths = all.length > 2 ? all : all.filter((it) => it !== path);
      if (paths.length === 1 || (paths.length > 1 && !identity)) found.set(path, paths);
    }
    return found;
  }

  private select(condition: string, parameter: string, among = 'held <> 0'): HeldFile[] {
    return this.database
      .all<Omit<HeldFile, 'content'> & { content: string | null }>(
        `${FILES} where ${among} and ${condition}`,
        parameter,
      )
      .map((file) => ({
        ...file,
        earlier: file.earlier || undefined,
        leftOut: file.leftOut ?? undefined,
        replaces: Boolean(file.replaces) || undefined,
        content: file.content === null ? undefined : JSON.parse(file.content),
      }));
  }
}
