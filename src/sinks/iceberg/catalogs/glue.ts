import { randomUUID } from 'node:crypto';
import {
  BatchGetTableOptimizerCommand,
  CreateDatabaseCommand,
  CreateTableCommand,
  GetTableCommand,
  GlueClient,
  type Table,
  type TableInput,
  UpdateTableCommand,
} from '@aws-sdk/client-glue';
import { Refusal } from '../../../errors.js';
import { awsConfig } from '../../../storage/access/aws.js';
import { Remote, unlessMissing } from '../../../storage/remote.js';
import { retrying } from '../../../storage/retry.js';
import type { StorageSettings } from '../../../storage/settings.js';
import { awaitingAnswer } from '../../../storage/silence.js';
import { isFault, readAll } from '../../../storage/store.js';
import { diagnoseGlue } from '../../glue/catalog.js';
import { columnsOf } from '../../glue/entry.js';
import type { Metadata } from '../metadata.js';
import { flagProperty, jsonText, parseMetadata } from '../metadata.js';
import type { CatalogEntry } from '../options.js';
import { pathOf } from '../paths.js';
import { storedFields } from '../schema.js';
import type { Update } from '../updates.js';
import { DELETES_OLD_VERSIONS, nextMetadata } from '../updates.js';
import type { Catalog, Loaded, Service } from './catalog.js';
import { noPlace } from './catalog.js';
import type { Files } from './files.js';

const SERVICES: Service[] = ['compaction', 'retention', 'orphan_file_deletion'];

/** A table in the Glue Data Catalog, which holds only the URL of a metadata file that its clients write. */
export class GlueCatalog implements Catalog {
  readonly location: string | undefined;
  private readonly client: GlueClient;
  private readonly remote: Remote;
  private readonly address: { CatalogId?: string; DatabaseName: string };

  constructor(
    private readonly entry: CatalogEntry,
    private readonly title: string,
    aws: StorageSettings,
    private readonly files: Files,
  ) {
    const { region = aws.region, uri: endpoint, id: CatalogId } = entry.catalog;
    this.location = entry.path;
    this.client = new GlueClient({ ...awsConfig(aws), region, endpoint });
    this.remote = new Remote(diagnoseGlue, aws);
    this.address = { CatalogId, DatabaseName: entry.namespace[0] };
  }

  async load(known?: Loaded): Promise<Loaded | undefined> {
    for (let lost: string | undefined; ; ) {
      const file = (await this.read())?.Parameters?.metadata_location;
      if (file === undefined || file === known?.file) return file === undefined ? undefined : known;
      const body = await readAll(...(await this.files.at(file)));
      if (body) return { metadata: parseMetadata(body, file), file };
      // Later commits may have deleted it meanwhile.
      if (file === lost)
        throw new Refusal(
          `${file} is the metadata of ${this.title}, and is missing. Restore it, or drop the table from Glue.`,
        );
      lost = file;
    }
  }

  async commit(base: Loaded, updates: Update[]): Promise<Loaded | 'refused'> {
    const metadata = nextMetadata(base.metadata, base.file, updates);
    const version = Number(/\/(\d+)-[^/]+$/.exec(base.file ?? '')?.[1] ?? -1) + 1;
    const file = pathOf(metadata, `metadata/${String(version).padStart(5, '0')}-${randomUUID()}.metadata.json`);
    const [store, key] = await this.files.at(file);
    await store.write(key, Buffer.from(jsonText(metadata)));
    // The file is left to vacuum, as a request that was sent twice is refused although it has landed.
    if (!(await this.swap(base, file, metadata))) return 'refused';
    const kept = new Set(metadata['metadata-log'].map((it) => it['metadata-file']));
    const old = base.metadata['metadata-log'].map((it) => it['metadata-file']).filter((it) => !kept.has(it));
    if (flagProperty(metadata, DELETES_OLD_VERSIONS, false))
      await Promise.allSettled(old.map((url) => this.files.at(url).then(([home, name]) => home.delete(name))));
    return { metadata, file };
  }

  async ready(loaded: Loaded | undefined): Promise<void> {
    if (!loaded && this.location === undefined) throw noPlace(this.title);
  }

  async prune(): Promise<number> {
    return 0;
  }

  /** Loading needs no permission to ask this, so a failure counts as none. */
  async services(): Promise<Service[]> {
    const { CatalogId: catalogId, DatabaseName: databaseName } = this.address;
    const Entries = SERVICES.map((type) => ({ catalogId, databaseName, tableName: this.entry.name, type }));
    const reply = await this.call('read', (it) =>
      this.client.send(new BatchGetTableOptimizerCommand({ Entries }), it),
    ).catch(() => undefined);
    return SERVICES.filter((type) =>
      reply?.TableOptimizers?.some(({ tableOptimizer: it }) => it?.type === type && it.configuration?.enabled),
    );
  }

  /** False if another writer came first. */
  private async swap(base: Loaded, file: string, metadata: Metadata): Promise<boolean> {
    const { address, client } = this;
    const table = await this.read();
    if (table?.Parameters?.metadata_location !== base.file) return false;
    const TableInput = entryFor(this.entry.name, table, file, metadata);
    const create = () =>
      this.call('create', (it) => client.send(new CreateTableCommand({ ...address, TableInput }), it));
    try {
      if (table) {
        // Glue would otherwise keep every version, up to a limit for the whole account.
        const command = new UpdateTableCommand({
          ...address,
          TableInput,
          VersionId: table.VersionId,
          SkipArchive: true,
        });
        await this.call('commit to', (it) => client.send(command, it));
      } else
        await create().catch((error) =>
          isFault(error, 'missing') ? this.createDatabase().then(create) : Promise.reject(error),
        );
      return true;
    } catch (error) {
      if (isFault(error, 'changed')) return false;
      throw error;
    }
  }

  private async createDatabase(): Promise<void> {
    const { CatalogId, DatabaseName: Name } = this.address;
    await this.call('create the database of', (it) =>
      this.client.send(new CreateDatabaseCommand({ CatalogId, DatabaseInput: { Name } }), it),
    ).catch((error) => {
      if (!isFault(error, 'changed')) throw error;
    });
  }

  /** Undefined if there is none. Refuses an entry of another kind. */
  private async read(): Promise<Table | undefined> {
    const command = new GetTableCommand({ ...this.address, Name: this.entry.name });
    const { Table: table } =
      (await retrying(() => this.call('read', (it) => this.client.send(command, it))).catch(unlessMissing)) ?? {};
    if (!table || (table.Parameters?.table_type?.toUpperCase() === 'ICEBERG' && table.Parameters.metadata_location))
      return table;
    throw new Refusal(`${this.title} is in Glue already, and is not an Iceberg table. Choose another name.`);
  }

  private call<T>(operation: string, send: (options: { abortSignal: AbortSignal }) => Promise<T>): Promise<T> {
    return awaitingAnswer(
      this.title,
      this.remote.call({ operation, location: this.title }, (abortSignal) => send({ abortSignal })),
    );
  }
}

/** An update replaces a whole entry, so the rest is carried over. The columns serve the console and Lake Formation. */
function entryFor(Name: string, table: Table | undefined, file: string, metadata: Metadata): TableInput {
  const { Description, Owner, Retention, Parameters, StorageDescriptor } = table ?? {};
  const previous = Parameters?.metadata_location;
  const Columns = columnsOf(storedFields(metadata), StorageDescriptor?.Columns);
  return {
    ...{ Name, Description, Owner, Retention, TableType: 'EXTERNAL_TABLE' },
    Parameters: {
      ...Parameters,
      table_type: 'ICEBERG',
      metadata_location: file,
      ...(previous && { previous_metadata_location: previous }),
    },
    StorageDescriptor: { ...StorageDescriptor, Location: metadata.location, Columns },
  };
}
