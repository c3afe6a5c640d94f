import { randomUUID } from 'node:crypto';
import { mapConcurrently } from '../concurrency.js';
import { createOnce } from '../storage/create-once.js';
import { type ObjectStore, readAll } from '../storage/store.js';

const FOLDER = 'inbox/';

/** Paths that events named and no receipt holds yet. Being here is what allows a message to be acknowledged. */
export class Inbox {
  private readonly entries = new Map<string, string[]>();
  private writing: Promise<unknown> = Promise.resolve();
  private next: { paths: string[]; stored: Promise<void> } | undefined;

  constructor(private readonly checkpoint: ObjectStore) {}

  /** What earlier runs left. */
  async recover(): Promise<string[]> {
    for await (const page of this.checkpoint.list(FOLDER)) {
      const bodies = await mapConcurrently(page, 16, ({ key }) => readAll(this.checkpoint, key));
      page.forEach(({ key }, index) => {
        if (key.endsWith('.json')) this.entries.set(key, JSON.parse(bodies[index]?.toString() ?? '[]'));
      });
    }
    return [...this.entries.values()].flat();
  }

  /** Paths that arrive during one write share the next, so a burst of events costs few requests. */
  add(paths: string[]): Promise<void> {
    if (!this.next) {
      const all: string[] = [];
      const stored = this.writing.then(async () => {
        this.next = undefined;
        const key = `${FOLDER}${randomUUID()}.json`;
        await createOnce(this.checkpoint, key, Buffer.from(JSON.stringify(all)));
        this.entries.set(key, all);
      });
      this.next = { paths: all, stored };
      this.writing = stored.catch(() => {});
    }
    for (const path of paths) this.next.paths.push(path);
    return this.next.stored;
  }

  /** Deletes the entries with no file that is still due. */
  async sweep(stillDue: (paths: string[]) => Set<string>): Promise<void> {
    const due = stillDue([...this.entries.values()].flat());
    const done = [...this.entries].filter(([, paths]) => !paths.some((path) => due.has(path))).map(([key]) => key);
    for (const key of done) this.entries.delete(key);
    await mapConcurrently(done, 16, (key) => this.checkpoint.delete(key));
  }
}
