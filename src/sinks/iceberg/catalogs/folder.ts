import { randomUUID } from 'node:crypto';
import { Refusal } from '../../../errors.js';
import { createOnce } from '../../../storage/create-once.js';
import type { ObjectInfo, ObjectStore } from '../../../storage/store.js';
import { readAll } from '../../../storage/store.js';
import { flagProperty, jsonText, parseMetadata } from '../metadata.js';
import { pathOf } from '../paths.js';
import type { Update } from '../updates.js';
import { DELETES_OLD_VERSIONS, nextMetadata, versionsKept } from '../updates.js';
import type { Catalog, Loaded, Service } from './catalog.js';

const VERSION = /^metadata\/v(\d+)\.metadata\.json$/;
const HINT = 'metadata/version-hint.text';

const keyAt = (version: number) => `metadata/v${version}.metadata.json`;
const versionOf = ({ file = '' }: Loaded) => Number(/v(\d+)\.metadata\.json$/.exec(file)?.[1] ?? 0);

/**
 * A table with no catalog, laid out as Hadoop's: a commit creates the next numbered metadata file, if absent.
 * Old ones are deleted in order, so while a file is still there, the absence of the next shows that it is the last.
 */
export class FolderCatalog implements Catalog {
  readonly location: string;

  constructor(private readonly store: ObjectStore) {
    this.location = store.url.replace(/\/$/, '');
  }

  async load(known?: Loaded): Promise<Loaded | undefined> {
    if (known?.file !== undefined) {
      const last = await this.lastFrom(versionOf(known));
      const found = last === versionOf(known) ? known : await this.read(last);
      if (found && (await this.isStillThere(known))) return found;
    }
    // A listing is no snapshot, and a writer that slept through a clean-up leaves a version that never counted.
    for (let doubted: number | undefined; ; ) {
      const last = await this.lastFrom((await this.versions()).at(-1) ?? 0);
      const found = last > 0 ? await this.read(last) : undefined;
      if (last === 0) return undefined;
      if (found && (last === doubted || (await this.store.stat(keyAt(Math.max(last - 1, 1)))))) return found;
      doubted = last;
    }
  }

  async commit(base: Loaded, updates: Update[]): Promise<Loaded | 'refused' | 'unknown'> {
    const { store } = this;
    const version = versionOf(base) + 1;
    const metadata = nextMetadata(base.metadata, base.file, updates);
    if ((await createOnce(store, keyAt(version), Buffer.from(jsonText(metadata)))) === 'theirs') return 'refused';
    const tag = (await store.stat(keyAt(version)))?.version;
    // After a long pause, the number may have been free only because the files were cleaned up past it.
    const isInLine = version > 1 ? await this.isStillThere(base) : (await this.versions()).at(-1) === 1;
    if (!isInLine) return 'unknown';
    await this.hint(version);
    return { metadata, file: pathOf(metadata, keyAt(version)), tag };
  }

  async ready(loaded: Loaded | undefined): Promise<void> {
    if (loaded && String(await readAll(this.store, HINT)) !== String(versionOf(loaded)))
      await this.hint(versionOf(loaded));
  }

  async prune(loaded: Loaded): Promise<number> {
    if (!flagProperty(loaded.metadata, DELETES_OLD_VERSIONS, false)) return 0;
    const old = (await this.versions()).filter((it) => it < versionOf(loaded) - versionsKept(loaded.metadata));
    for (const version of old) await this.store.delete(keyAt(version));
    return old.length;
  }

  async services(): Promise<Service[]> {
    return [];
  }

  /** Refuses a table that a catalog has committed to, as only that catalog knows which of its files count. */
  async checkNotListed(): Promise<void> {
    for await (const page of this.store.list('metadata/0')) this.refuseOthers(page);
  }

  private refuseOthers(files: ObjectInfo[]): void {
    const other = files.find(({ key }) => /^metadata\/(\d+-[^/]+|v\d+\.gz)\.metadata\.json(\.gz)?$/.test(key));
    if (!other) return;
    throw new Refusal(
      `The Iceberg table in ${this.store.url} has ${other.key}, so a catalog says which of its versions is current. Give the sink that catalog, and the table's name in it.`,
    );
  }

  /** Ascending. */
  private async versions(): Promise<number[]> {
    const list = async () => {
      const files: ObjectInfo[] = [];
      for await (const page of this.store.list('metadata/v')) files.push(...page);
      return files;
    };
    const [files] = await Promise.all([list(), this.checkNotListed()]);
    this.refuseOthers(files);
    return files.flatMap(({ key }) => Number(VERSION.exec(key)?.[1]) || []).sort((a, b) => a - b);
  }

  private async lastFrom(version: number): Promise<number> {
    let last = version;
    while (await this.store.stat(keyAt(last + 1))) last++;
    return last;
  }

  private async read(version: number): Promise<Loaded | undefined> {
    const { store } = this;
    const tag = (await store.stat(keyAt(version)))?.version;
    const body = tag === undefined ? undefined : await readAll(store, keyAt(version));
    if (!body) return undefined;
    const metadata = parseMetadata(body, store.url + keyAt(version));
    return { metadata, file: pathOf(metadata, keyAt(version)), tag };
  }

  private async isStillThere(loaded: Loaded): Promise<boolean> {
    return loaded.tag !== undefined && (await this.store.stat(keyAt(versionOf(loaded))))?.version === loaded.tag;
  }

  /** Some readers take the hint at its word, so whoever writes it makes sure that no rival has gone further meanwhile. */
  private async hint(first: number): Promise<void> {
    const { store } = this;
    for (let [version, written] = [first, 0]; version > written; version = await this.lastFrom(version)) {
      const body = Buffer.from(String(version));
      // A file on a disk could be seen empty.
      const temporary = store.traits.showsPartialFiles && store.rename && `metadata/.${randomUUID()}.tmp`;
      await store.write(temporary || HINT, body);
      if (temporary) await store.rename?.(temporary, HINT);
      written = version;
    }
  }
}
