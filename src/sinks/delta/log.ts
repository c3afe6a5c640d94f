import { Refusal } from '../../errors.js';
import { entryKey, readEntries } from '../../storage/sequence.js';
import { type ObjectStore, readAll } from '../../storage/store.js';
import type { Action, AddFile, Metadata, Protocol } from './actions.js';

export const LOG_FOLDER = '_delta_log';

const LOG_FILE = /^_delta_log\/(\d{20})\.(?:(json)|checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet)$/;

/** A table at one version: what replaying its log gives. No I/O. */
export class Snapshot {
  /** -1 while there is no table. */
  version = -1;
  protocol: Protocol | undefined;
  metadata: Metadata | undefined;
  /** By application: its last transaction, and the table version that recorded it. */
  readonly transactions = new Map<string, { version: number; at: number }>();
  /** By application: the last RESTORE that undid a commit of its. A RESTORE leaves transactions as they were. */
  readonly restores = new Map<string, number>();

  /** A writer leaves `files` out: it has no use for them, and they grow without bound. */
  constructor(readonly files?: Map<string, AddFile>) {}

  apply(version: number, actions: Iterable<Action>): void {
    this.version = version;
    const added: AddFile[] = [];
    for (const { protocol, metaData, txn, add, remove, commitInfo } of actions) {
      if (protocol) this.protocol = protocol;
      if (metaData) this.metadata = metaData;
      if (txn) this.transactions.set(txn.appId, { version: txn.version, at: version });
      if (add) added.push(add);
      if (remove) this.files?.delete(remove.path);
      if (commitInfo?.operation === 'RESTORE')
        this.noteRestore(Number(commitInfo.operationParameters?.version ?? Number.NaN));
    }
    // After the removals, as one commit may remove a file and add it again with a deletion vector.
    for (const add of added) this.files?.set(add.path, add);
  }

  private noteRestore(target: number): void {
    for (const [appId, { at }] of this.transactions) if (!(at <= target)) this.restores.set(appId, this.version);
  }
}

/** Keeps a snapshot up to date with a table's log. */
export class DeltaLog {
  snapshot = new Snapshot();
  /** From here on the log had every commit, when it was last listed. */
  firstCommit = 0;
  /** The commit that the snapshot ends with. */
  private lastCommit: Buffer | undefined;

  constructor(
    private readonly store: ObjectStore,
    private readonly withFiles = false,
  ) {}

  /** Commits after version `since` are read one by one where the log still has them, so that no RESTORE is missed. */
  async refresh(since = Infinity): Promise<Snapshot> {
    if (this.lastCommit) {
      await this.follow();
      // The next version is also absent when the log was cleaned up past it, or the table was deleted or rolled back.
      const stored = await readAll(this.store, entryKey(LOG_FOLDER, this.snapshot.version));
      if (stored?.equals(this.lastCommit)) return this.snapshot;
    }
    await this.load(since);
    return this.snapshot;
  }

  /** Takes in a commit that was just written as the next version. */
  advance(body: Buffer): void {
    const version = this.snapshot.version + 1;
    this.snapshot.apply(version, parseCommit(this.store, version, body));
    this.lastCommit = body;
  }

  private async follow(): Promise<void> {
    for await (const [, body] of readEntries(this.store, LOG_FOLDER, this.snapshot.version + 1)) this.advance(body);
  }

  private async load(since: number): Promise<void> {
    const { commits, checkpoints } = await this.listLog();
    this.snapshot = new Snapshot(this.withFiles ? new Map() : undefined);
    this.lastCommit = undefined;
    const latest = [...commits, ...checkpoints.keys()].reduce((a, b) => Math.max(a, b), -1);
    let oldest = latest;
    while (commits.has(oldest)) oldest--;
    this.firstCommit = oldest + 1;
    const starts = [-1, ...checkpoints.keys()].filter((version) => version >= oldest).sort((a, b) => a - b);
    const start = starts.findLast((version) => version <= since) ?? starts[0] ?? -1;

    for (const key of checkpoints.get(start) ?? []) {
      const { readCheckpoint } = await import('./read-checkpoint.js');
      const bytes = await readAll(this.store, key);
      if (!bytes) throw new Error(`${this.store.url}${key} was removed while it was being read.`);
      const kinds = ['protocol', 'metaData', 'txn', ...(this.withFiles ? (['add'] as const) : [])] as const;
      this.snapshot.apply(start, readCheckpoint(bytes, [...kinds]));
    }
    await this.follow();
    if (this.snapshot.version < latest) {
      throw new Refusal(
        `The log of ${this.store.url} lacks version ${this.snapshot.version + 1}, and has no classic checkpoint after it ` +
          '(v2Checkpoint is not supported). Restore the missing file, or use another table.',
      );
    }
  }

  private async listLog(): Promise<{ commits: Set<number>; checkpoints: Map<number, string[]> }> {
    const commits = new Set<number>();
    const pieces = new Map<string, string[]>();
    const checkpoints = new Map<number, string[]>();
    for await (const page of this.store.list(`${LOG_FOLDER}/`)) {
      for (const { key } of page) {
        const [, version, json, count = '1'] = LOG_FILE.exec(key) ?? [];
        if (json) commits.add(Number(version));
        if (json || !version) continue;
        const keys = [...(pieces.get(`${version}/${count}`) ?? []), key];
        pieces.set(`${version}/${count}`, keys);
        if (keys.length === Number(count)) checkpoints.set(Number(version), keys);
      }
    }
    return { commits, checkpoints };
  }
}

export function parseCommit(store: ObjectStore, version: number, body: Buffer): Action[] {
  try {
    return body
      .toString()
      .split('\n')
      .filter((line) => line.trim())
      .map((line) => JSON.parse(line));
  } catch {
    throw new Refusal(`${store.url}${entryKey(LOG_FOLDER, version)} is not valid JSON. Restore it from a backup.`);
  }
}
