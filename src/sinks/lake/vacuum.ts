import type { Receipt } from '../../checkpoint/receipt.js';
import { ReceiptLog } from '../../checkpoint/receipt-log.js';
import { mapConcurrently } from '../../concurrency.js';
import type { Location } from '../../storage/location.js';
import type { OpenStore } from '../../storage/open.js';
import type { ObjectInfo, ObjectStore } from '../../storage/store.js';
import { labelIn, labelOf, OTHER_ENGINES } from './labels.js';

/** Whatever the retention, a younger file that the table does not name may be on its way into a commit. */
export const MIN_ORPHAN_AGE = 3_600_000;
const DELETES_PER_READING = 1000;
const UNLABELLED_PART = /(^|\/)part-[0-9a-f-]{36}\.\w+\.parquet$/;
const DEFAULT_CHECKPOINT = /^((?:_delta_log\/\.|_)longshore\/[^/]+\/)receipts\//;

export interface VacuumRequest {
  table: Location;
  /** Besides those in the table's folder, which are found. */
  checkpoints: Location[];
  retention: number;
  dryRun?: boolean;
}

export interface Vacuumed {
  files: { path: string; size: number; kind: 'removed' | 'orphan' }[];
  /** Orphans that a stream whose checkpoint was not given may still need. */
  keptForStreams: number;
}

export type Verdict = 'removed' | 'orphan' | 'forStream' | undefined;
export type Judge = (object: ObjectInfo) => Verdict;

/** What a vacuum needs of a table format. */
export interface Survey {
  /** It is asked about every object in the table's folder. */
  isCandidate(object: ObjectInfo): boolean;
  /** Reads the table afresh. `heads` are the last receipts of the streams that are known. */
  judge(heads: Receipt[]): Promise<Judge>;
}

/** Deletes the files in a table's folder that the format's judge condemns. */
export async function vacuumFolder(
  store: ObjectStore,
  openStore: OpenStore,
  { table, checkpoints, dryRun }: VacuumRequest,
  survey: Survey,
): Promise<Vacuumed> {
  const places = new Map(checkpoints.map((location) => [location.url, location]));
  const candidates: ObjectInfo[] = [];
  for await (const page of store.list('')) {
    for (const object of page) {
      const folder = DEFAULT_CHECKPOINT.exec(object.key)?.[1];
      if (folder && !table.entry) places.set(table.url + folder, { ...table, url: table.url + folder });
      if (survey.isCandidate(object)) candidates.push(object);
    }
  }

  const receipts = await Promise.all([...places.values()].map(async (it) => new ReceiptLog(await openStore(it))));
  const result: Vacuumed = { files: [], keptForStreams: 0 };
  let judge: Judge = () => undefined;
  for (let start = 0, due = 0; start < candidates.length; start += DELETES_PER_READING) {
    if (result.files.length >= due) {
      // In this order, a part that passes from a receipt into the table is seen in one or the other.
      const heads = (await Promise.all(receipts.map((it) => it.current()))).filter((head) => head !== undefined);
      judge = await survey.judge(heads);
      due = dryRun ? Infinity : result.files.length + DELETES_PER_READING;
    }
    await mapConcurrently(candidates.slice(start, start + DELETES_PER_READING), 16, async (object) => {
      const kind = judge(object);
      if (kind === 'forStream') result.keptForStreams++;
      if (kind !== 'removed' && kind !== 'orphan') return;
      if (!dryRun) await store.delete(object.key);
      result.files.push({ path: object.key, size: object.size, kind });
    });
  }
  return result;
}

export function totalsOf({ files }: Vacuumed): { files: number; bytes: number } {
  return { files: files.length, bytes: files.reduce((sum, { size }) => sum + size, 0) };
}

/** Azure drops the dots that end a folder's name. Earlier releases and other engines do not escape them. */
export const withoutEndDots = (key: string) => key.replace(/(?<!\.)\.+\//g, '/');

/** For a file that the table says nothing of. `lastCommits` has the time of each stream's last batch, by its label. */
export function orphanJudge(heads: Receipt[], lastCommits: Map<string, number>, retention: number): Judge {
  const now = Date.now();
  // Only a stream's last receipt can still be waiting for its commit.
  const named = new Set(
    heads
      .flatMap(({ outputs }) => Object.values(outputs))
      .flatMap(({ parts }) => parts.map(({ path }) => withoutEndDots(path))),
  );
  const seen = new Set(heads.map(({ state }) => labelOf(state.streamId)));
  const orphanAge = Math.max(retention, MIN_ORPHAN_AGE);

  return ({ key, modified }) => {
    if (named.has(withoutEndDots(key)) || modified > now - orphanAge) return undefined;
    const label = labelIn(key);
    const writers = label ? [label] : UNLABELLED_PART.test(key) ? [...lastCommits.keys()] : [];
    // Without its checkpoint, only a commit long afterwards shows that a stream has moved on.
    const isDone = (it: string) =>
      it === OTHER_ENGINES || seen.has(it) || (lastCommits.get(it) ?? 0) > modified + orphanAge;
    return writers.every(isDone) ? 'orphan' : 'forStream';
  };
}
