import type { Long, Metadata, Snapshot } from './metadata.js';
import { ancestry, flagProperty, numberProperty } from './metadata.js';

export const MAX_AGE = 'history.expire.max-snapshot-age-ms';
const MIN_KEPT = 'history.expire.min-snapshots-to-keep';
/** Iceberg's default of five days would be 400,000 snapshots at a commit a second, and every commit writes them all. */
const USUAL_KEPT = 100;
/** For a snapshot that is on no branch. It may be staged, and still be published. */
const STRAY_AGE = 5 * 86_400_000;

export interface Retention {
  /** The newest so many snapshots stay, and so do those that were current within the last `age` milliseconds. */
  count: number;
  age: number;
}

/** What the table and its main branch ask for, or else what Longshore's own upkeep keeps. */
export function retentionOf(metadata: Metadata, usual: Retention = { count: USUAL_KEPT, age: 0 }): Retention {
  const { 'min-snapshots-to-keep': count, 'max-snapshot-age-ms': age } = metadata.refs.main ?? {};
  return {
    count: Number(count ?? numberProperty(metadata, MIN_KEPT) ?? usual.count),
    age: Number(age ?? numberProperty(metadata, MAX_AGE) ?? usual.age),
  };
}

/** The ids of the snapshots that can go. Tags and other branches keep theirs. No I/O. */
export function expired(metadata: Metadata, { count, age }: Retention): Long[] {
  const now = Date.now();
  const line = ancestry(metadata);
  const kept = new Set(
    line.filter((_, at) => at < Math.max(count, 1) || (age > 0 && line[at - 1]['timestamp-ms'] > now - age)),
  );
  for (const [name, { type, 'snapshot-id': id }] of Object.entries(metadata.refs))
    if (name !== 'main') for (const it of ancestry(metadata, id).slice(0, type === 'tag' ? 1 : undefined)) kept.add(it);
  const inLine = new Set(line);
  const isDue = (it: Snapshot) => inLine.has(it) || it['timestamp-ms'] < now - Math.max(age, STRAY_AGE);
  return metadata.snapshots.filter((it) => !kept.has(it) && isDue(it)).map((it) => it['snapshot-id']);
}

/** A table that was made as a copy of another shares that one's files, and says so. */
export const ownsFiles = (metadata: Metadata) => flagProperty(metadata, 'gc.enabled', true);

/** For how long a vacuum leaves the files that the table has removed. */
export const fileRetention = (metadata: Metadata) => retentionOf(metadata, { count: 1, age: 7 * 86_400_000 }).age;
