import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import type { FileEntryWithStats, SFTPWrapper, Stats } from 'ssh2';
import { mapConcurrently } from '../../concurrency.js';
import { folderOf, type Location, splitBucket } from '../location.js';
import { retrying } from '../retry.js';
import { awaitingAnswer } from '../silence.js';
import {
  type Body,
  type Copier,
  changedError,
  type DeleteOptions,
  FILE_SYSTEM,
  isFault,
  type ListOptions,
  type ObjectInfo,
  type ObjectStore,
  type ReadOptions,
  StoreError,
  type StoreOperation,
} from '../store.js';
import { accountOf, type Callback, Disconnected, type Session, sessionFor } from './connection.js';

const PAGE_SIZE = 1000;
/** What OpenSSH gives in one answer. Where a server gives less, the library asks for the rest. */
const REQUEST_BYTES = 254 << 10;
/** This much is asked for at once, and then the file is checked for a change. */
const WINDOW_BYTES = 9 * REQUEST_BYTES;
const FOLDERS_AT_ONCE = 16;
const [NO_SUCH_FILE, PERMISSION_DENIED] = [2, 3];

interface Folder {
  key: string;
  /** The real paths of the links that led here. */
  links: string[];
}

/** A folder on an SFTP server. It has whole seconds for times, and nothing else that tells two versions of a file apart. */
export class SftpStore implements ObjectStore {
  readonly url: string;
  readonly traits = { ...FILE_SYSTEM, hasOwnClock: true };
  readonly copier: Copier;
  private readonly root: string;
  private readonly account: string;

  constructor(private readonly location: Location) {
    const { bucket, prefix } = splitBucket(location.url);
    [this.url, this.root] = [location.url, `/${prefix}`];
    this.account = accountOf(location);
    // Whoever copies goes on to delete the original, and the protocol can only rename.
    this.copier = {
      service: `sftp://${bucket}`,
      copy: (folder, { key }, toKey) => this.moveIn(`/${splitBucket(folder).prefix}${key}`, toKey),
    };
  }

  async *list(prefix: string, options: ListOptions = {}): AsyncIterable<ObjectInfo[]> {
    const { pageSize = PAGE_SIZE, signal } = options;
    const start = folderOf(prefix);
    const folders: Folder[] = [{ key: start, links: [] }];
    const page: ObjectInfo[] = [];
    while (folders.length > 0) {
      signal?.throwIfAborted();
      await mapConcurrently(folders.splice(0, FOLDERS_AT_ONCE), Infinity, async (folder) => {
        try {
          const found = await retrying(() => this.entriesOf(folder, prefix), undefined, signal);
          for (const file of found.files) page.push(file);
          for (const inner of found.folders) folders.push(inner);
        } catch (error) {
          if (isFault(error, 'denied') && folder.key !== start && options.onUnreadable) options.onUnreadable(error);
          else if (!isFault(error, 'missing')) throw error;
          else if (options.mustExist && folder.key === '')
            throw new StoreError('other', 'list', this.url, 'there is no such folder. Correct the path');
        }
      });
      while (page.length >= pageSize) yield page.splice(0, pageSize);
    }
    yield page;
  }

  async stat(key: string): Promise<ObjectInfo | undefined> {
    const stats = await this.ask<Stats>('stat', key, (sftp, done) => sftp.stat(this.root + key, done)).catch((error) =>
      isFault(error, 'missing') ? undefined : Promise.reject(error),
    );
    return stats?.isFile() ? describe(key, stats) : undefined;
  }

  async *read(
    key: string,
    { version, start = 0, end = Infinity, signal }: ReadOptions = {},
  ): AsyncIterable<Uint8Array> {
    const expected = version ?? (await this.stat(key))?.version;
    if (expected === undefined) throw new StoreError('missing', 'read', this.url + key, 'there is no such file');
    const stop = Math.min(end, Number.parseInt(expected, 10));
    const path = this.root + key;
    try {
      const session = await this.session();
      const handle = await session.ask<Buffer>((sftp, done) => sftp.open(path, 'r', done));
      try {
        let position = start;
        do {
          signal?.throwIfAborted();
          const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(WINDOW_BYTES, stop - position)));
          const isFull = await fill(session, handle, bytes, position);
          // Before the bytes are passed on, so that torn ones never reach a parser and get blamed on the file.
          const now = describe(key, await session.ask<Stats>((sftp, done) => sftp.stat(path, done)));
          if (!isFull || now.version !== expected) throw changedError('read', this.url + key);
          position += bytes.length;
          if (bytes.length > 0) yield bytes;
        } while (position < stop);
      } finally {
        session.ask((sftp, done) => sftp.close(handle, done)).catch(() => {});
      }
    } catch (cause) {
      signal?.throwIfAborted();
      throw this.error('read', key, cause);
    }
  }

  async write(key: string, body: Body): Promise<void> {
    try {
      const session = await this.session();
      await this.makeFolder(posix.dirname(this.root + key));
      const handle = await session.ask<Buffer>((sftp, done) => sftp.open(this.root + key, 'w', done));
      let position = 0;
      try {
        for await (const chunk of body instanceof Uint8Array ? [body] : body) {
          await session.ask((sftp, done) => sftp.write(handle, Buffer.from(chunk), 0, chunk.length, position, done));
          position += chunk.length;
        }
        // Not every server has it.
        await session.ask((sftp, done) => sftp.ext_openssh_fsync(handle, done)).catch(() => {});
      } finally {
        await session.ask((sftp, done) => sftp.close(handle, done));
      }
    } catch (cause) {
      await this.delete(key).catch(() => {});
      throw this.error('write', key, cause);
    }
  }

  async create(key: string, body: Body): Promise<'created' | 'exists'> {
    const temporary = `${folderOf(key)}.${randomUUID()}.tmp`;
    await this.write(temporary, body);
    try {
      await this.moveIn(this.root + temporary, key);
      return 'created';
    } catch (error) {
      await this.delete(temporary).catch(() => {});
      if (isFault(error, 'other') && (await this.stat(key))) return 'exists';
      throw error;
    }
  }

  async delete(key: string, { version }: DeleteOptions = {}): Promise<void> {
    if (version !== undefined) {
      const there = await this.stat(key);
      if (!there) return;
      if (there.version !== version) throw changedError('delete', this.url + key);
    }
    await this.ask('delete', key, (sftp, done) => sftp.unlink(this.root + key, done)).catch((error) => {
      if (!isFault(error, 'missing')) throw error;
    });
  }

  private async entriesOf({ key: folder, links }: Folder, prefix: string) {
    const entries = await this.ask<FileEntryWithStats[]>('list', folder, (sftp, done) =>
      sftp.readdir(this.root + folder, done),
    );
    const found = { files: [] as ObjectInfo[], folders: [] as Folder[] };
    for (const { filename, attrs } of entries) {
      const key = folder + filename;
      // A name is the server's word, and must not lead out of the folder.
      if (!key.startsWith(prefix) || /^\.{0,2}$|\//.test(filename)) continue;
      const target = attrs.isSymbolicLink() ? await this.targetOf(key) : { stats: attrs, path: undefined };
      if (target?.stats.isFile()) found.files.push(describe(key, target.stats));
      if (!target?.stats.isDirectory()) continue;
      const { path } = target;
      if (path === undefined) found.folders.push({ key: `${key}/`, links });
      else {
        const trail = [...links, await this.realPath(folder)];
        // Unless it is a link back up the tree.
        if (!trail.some((it) => posix.join(it, '/').startsWith(posix.join(path, '/'))))
          found.folders.push({ key: `${key}/`, links: trail });
      }
    }
    return found;
  }

  /** Undefined for a link that leads nowhere. */
  private async targetOf(key: string): Promise<{ stats: Stats; path: string } | undefined> {
    try {
      const stats = await this.ask<Stats>('stat', key, (sftp, done) => sftp.stat(this.root + key, done));
      return { stats, path: await this.realPath(key) };
    } catch (error) {
      if (isFault(error, 'missing') || isFault(error, 'denied')) return undefined;
      throw error;
    }
  }

  private realPath(key: string): Promise<string> {
    return this.ask('stat', key, (sftp, done) => sftp.realpath(this.root + key, done));
  }

  /** The protocol's rename fails where the new name is taken, but some servers overwrite. */
  private async moveIn(path: string, key: string): Promise<void> {
    if (await this.stat(key)) throw new StoreError('other', 'move', this.url + key, 'it exists');
    await this.makeFolder(posix.dirname(this.root + key));
    await this.ask('move', key, (sftp, done) => sftp.rename(path, this.root + key, done));
  }

  /** Whether it is there shows when it is used. */
  private async makeFolder(path: string): Promise<void> {
    const make = () => this.ask('write', '', (sftp, done) => sftp.mkdir(path, done));
    await make()
      .catch((error) => isFault(error, 'missing') && path !== '/' && this.makeFolder(posix.dirname(path)).then(make))
      .catch(() => {});
  }

  private session(): Promise<Session> {
    return sessionFor(this.account, this.location);
  }

  private ask<T>(
    operation: StoreOperation,
    key: string,
    request: (sftp: SFTPWrapper, done: Callback<T>) => void,
  ): Promise<T> {
    const asking = this.session().then((session) => session.ask(request));
    const call = asking.catch((cause) => Promise.reject(this.error(operation, key, cause)));
    return awaitingAnswer(this.url, call);
  }

  private error(operation: StoreOperation, key: string, cause: unknown): StoreError {
    if (cause instanceof StoreError) return cause;
    const { code } = cause as { code?: unknown };
    const isLost = cause instanceof Disconnected;
    const fault = isLost
      ? 'transient'
      : code === NO_SUCH_FILE
        ? 'missing'
        : code === PERMISSION_DENIED
          ? 'denied'
          : 'other';
    return Object.assign(new StoreError(fault, operation, this.url + key, cause), {
      isSilence: isLost && cause.isSilence,
    });
  }
}

const describe = (key: string, { size, mtime }: Stats): ObjectInfo => ({
  key,
  size,
  modified: 1000 * mtime,
  version: `${size}-${mtime}`,
});

/** False if the file ends first. */
async function fill(session: Session, handle: Buffer, bytes: Buffer, position: number): Promise<boolean> {
  const starts = Array.from({ length: Math.ceil(bytes.length / REQUEST_BYTES) }, (_, at) => at * REQUEST_BYTES);
  const results = await mapConcurrently(starts, Infinity, async (start) => {
    for (let [at, end] = [start, Math.min(start + REQUEST_BYTES, bytes.length)]; at < end; ) {
      const length = await session.ask<number>((sftp, done) =>
        sftp.read(handle, bytes, at, end - at, position + at, done),
      );
      if (!length) return false;
      at += length;
    }
    return true;
  });
  return !results.includes(false);
}
