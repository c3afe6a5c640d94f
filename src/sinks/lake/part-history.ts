import { labelIn } from './labels.js';

export interface Removal {
  version: number;
  operation: string;
  /** Null if the statistics do not tell. */
  rowsLost: number | null;
  /** It claimed to change no data, as a compaction does. */
  isRearrangement: boolean;
  keys: string[];
}

export interface PastFile {
  key: string;
  /** Those that are stored, and how many of them are hidden. */
  rows: number | undefined;
  hidden: number;
}

/** A commit of any table format. A file that has more rows hidden is both removed and added. */
export interface PastCommit {
  version: number;
  operation: string;
  /** It is a batch of the stream that is audited, or a mending. The rows that those remove were meant to go. */
  isOwn: boolean;
  isRearrangement: boolean;
  adds: PastFile[];
  removes: PastFile[];
}

export interface TablePast {
  live: (PastFile & { size: number })[];
  /** The table no longer has the commits before this one. */
  firstVersion: number;
  commits: AsyncIterable<PastCommit>;
}

/** What became of some data files of a table, as far as its history still tells. */
export class PartHistory {
  readonly addedTwice = new Set<string>();
  readonly removed = new Set<string>();
  readonly removals: Removal[] = [];
  private readonly present = new Set<string>();

  constructor(
    /** The stored rows of each file that is followed: those asked about, and those that they were rewritten into. */
    readonly followed: Map<string, number | undefined>,
    private readonly label: string | undefined,
  ) {}

  apply({ version, operation, isOwn, isRearrangement, ...commit }: PastCommit): void {
    // One commit may compact several streams' files, each stream's into files of its own.
    const adds = commit.adds.filter(({ key }) => [undefined, this.label ?? labelIn(key)].includes(labelIn(key)));
    const ours = commit.removes.filter(({ key }) => this.followed.has(key));
    const keys = ours.map(({ key }) => key);
    for (const key of keys) {
      this.present.delete(key);
      this.removed.add(key);
    }
    if (keys.length > 0) {
      // With other writers' files among the inputs, the difference is a lower bound.
      const lost = liveRows(ours.map((it) => ({ ...it, rows: this.followed.get(it.key) }))) - liveRows(adds);
      if (!isOwn)
        this.removals.push({ version, operation, rowsLost: Number.isNaN(lost) ? null : lost, isRearrangement, keys });
      // A file that comes back with more rows hidden still has the rows that it had.
      for (const { key, rows } of adds) if (!this.followed.has(key)) this.followed.set(key, rows);
    }
    for (const { key } of adds) {
      if (this.present.has(key) && !isRearrangement) this.addedTwice.add(key);
      if (this.followed.has(key)) this.present.add(key);
    }
  }
}

/** NaN if the statistics do not tell. */
export const liveRows = (files: PastFile[]) =>
  files.reduce((sum, { rows = Number.NaN, hidden }) => sum + rows - hidden, 0);
