import { randomUUID } from 'node:crypto';
import { deserialize, serialize } from 'node:v8';
import { type ObjectStore, readAll } from '../../storage/store.js';
import type { Redacted } from './places.js';

// Tasks and results name thousands of files and hold samples of values, so they go through the stream's checkpoint.

export const ACTIVITY = 'longshoreTask';
/** The longest that one attempt may take. */
export const TASK_TIMEOUT = 24 * 3_600_000;
const FOLDER = 'tasks/';

/** All that Temporal is told of a task. Every version must be able to read it. */
export interface Ticket {
  version: string;
  stream: string;
  /** Set if a template has made the stream, so that a worker can make it too. */
  table?: { template: string; values: string[] };
  key: string;
}

/** All that Temporal is told of a result. */
export interface Reply {
  worker: string;
  key: string;
}

export interface StagedTask extends Redacted {
  /** The local folders that the task names and the stream can see. */
  folders: string[];
}

/** Returns the key, which is a fresh one. */
export async function stage(checkpoint: ObjectStore, kind: 'task' | 'result', value: unknown): Promise<string> {
  const key = `${FOLDER}${randomUUID()}.${kind}`;
  await checkpoint.write(key, serialize(value));
  return key;
}

export async function readStaged<T>(checkpoint: ObjectStore, key: string): Promise<T | undefined> {
  const bytes = key.startsWith(FOLDER) && !key.includes('..') ? await readAll(checkpoint, key) : undefined;
  return bytes && deserialize(bytes);
}

/** Deletes what killed processes have left. */
export async function sweepStaged(checkpoint: ObjectStore): Promise<void> {
  for await (const page of checkpoint.list(FOLDER)) {
    for (const { key, modified } of page) if (modified < Date.now() - TASK_TIMEOUT) await checkpoint.delete(key);
  }
}
