import { z } from 'zod';
import { Refusal } from '../../../errors.js';
import { unlessMissing } from '../../../storage/remote.js';
import { retrying } from '../../../storage/retry.js';
import type { StorageSettings } from '../../../storage/settings.js';
import { isFault, StoreError } from '../../../storage/store.js';
import { checkedMetadata } from '../metadata.js';
import type { CatalogEntry } from '../options.js';
import { PLACEHOLDER } from '../schema.js';
import type { Update } from '../updates.js';
import { requirementsOf } from '../updates.js';
import type { Catalog, Loaded, Service } from './catalog.js';
import { RestClient } from './rest-client.js';

const texts = z.record(z.string(), z.string());
const loadResult = z.object({
  metadata: z.unknown(),
  'metadata-location': z.string().nullish(),
  config: texts.nullish(),
  'storage-credentials': z.array(z.object({ prefix: z.string(), config: texts })).nullish(),
});

/** How a catalog says that its table's files are to be reached. The longest prefix that fits adds to the first entry. */
export type Lent = { prefix: string; config: Record<string, string> }[];

/** A table in a catalog that speaks Iceberg's REST protocol. */
export class RestCatalog implements Catalog {
  readonly location = undefined;
  private readonly client: RestClient;

  constructor(
    private readonly entry: CatalogEntry,
    private readonly title: string,
    aws: StorageSettings,
  ) {
    this.client = new RestClient(entry.catalog, title, aws);
  }

  async load(): Promise<Loaded | undefined> {
    const reply = await this.get({});
    return reply && this.loaded(reply);
  }

  /** Asked apart from other readings, as a catalog mints credentials for each such request. */
  async borrow(): Promise<{ loaded: Loaded; lent: Lent } | undefined> {
    const reply = await this.get({ 'x-iceberg-access-delegation': 'vended-credentials' });
    if (!reply) return undefined;
    const config = { ...(await this.client.configured()), ...reply.config };
    return { loaded: this.loaded(reply), lent: [{ prefix: '', config }, ...(reply['storage-credentials'] ?? [])] };
  }

  async commit(base: Loaded, updates: Update[]): Promise<Loaded | 'refused'> {
    const { namespace, name } = this.entry;
    if (base.file === undefined) throw new Refusal(`The table ${this.title} has been dropped. Start the stream again.`);
    const body = { identifier: { namespace, name }, requirements: requirementsOf(base.metadata, updates), updates };
    try {
      return this.loaded(
        this.checked(await this.client.request({ operation: 'commit to', path: await this.tablePath(), body })),
      );
    } catch (error) {
      if (isFault(error, 'changed')) return 'refused';
      throw error;
    }
  }

  /**
   * Only once the table exists is it known where its files go. A catalog numbers a new table's columns in its own way, so
   * the table begins with a placeholder, and gets its columns in the commit of its first rows.
   */
  async ready(loaded: Loaded | undefined): Promise<void> {
    if (loaded) return;
    const { namespace, name, path: location } = this.entry;
    const create = (what: string, path: string, body: object) =>
      retrying(() => this.client.request({ operation: `create ${what}`, path, body })).catch((error) => {
        if (!isFault(error, 'changed')) throw error;
      });
    const schema = { type: 'struct', 'schema-id': 0, fields: [PLACEHOLDER] };
    const path = await this.namespacePath();
    // Not every catalog says so when a new table's namespace is missing. One who may not ask may still create the table.
    const lacksNamespace = await retrying(() => this.client.request({ operation: 'read the namespace of', path })).then(
      () => false,
      (error) => isFault(error, 'missing'),
    );
    if (lacksNamespace) await create('the namespace of', 'namespaces', { namespace, properties: {} });
    await create('the table', `${path}/tables`, { name, location, schema, properties: { 'format-version': '2' } });
  }

  async prune(): Promise<number> {
    return 0;
  }

  async services(): Promise<Service[]> {
    const { signingName, warehouse = '' } = this.entry.catalog;
    const isS3Tables = signingName === 's3tables' || warehouse.includes('s3tablescatalog/');
    return isS3Tables ? ['compaction', 'retention', 'orphan_file_deletion'] : [];
  }

  private get(headers: Record<string, string>) {
    const read = async () =>
      this.checked(await this.client.request({ operation: 'read', path: await this.tablePath(), headers }));
    return retrying(read).catch(unlessMissing);
  }

  private checked(reply: unknown): z.infer<typeof loadResult> {
    const { data } = loadResult.safeParse(reply);
    if (data) return data;
    throw new StoreError('transient', 'read', this.title, "the catalog's answer is not a table");
  }

  private loaded(reply: z.infer<typeof loadResult>): Loaded {
    const metadata = checkedMetadata(reply.metadata, this.title);
    const tag = [metadata['table-uuid'], metadata['last-updated-ms'], metadata['current-snapshot-id']].join();
    return { metadata, file: reply['metadata-location'] ?? '', tag };
  }

  private async namespacePath(): Promise<string> {
    const { 'namespace-separator': separator = '%1F' } = await this.client.configured();
    return `namespaces/${this.entry.namespace.map(encodeURIComponent).join(separator)}`;
  }

  private async tablePath(): Promise<string> {
    return `${await this.namespacePath()}/tables/${encodeURIComponent(this.entry.name)}`;
  }
}
