import {
  CreateTableCommand,
  GetTableCommand,
  GlueClient,
  GlueServiceException,
  type Table,
  UpdateTableCommand,
} from '@aws-sdk/client-glue';
import type { Field } from '../../schema/data-type.js';
import { awsConfig, diagnoseAws } from '../../storage/access/aws.js';
import type { Location } from '../../storage/location.js';
import { type Diagnosis, Remote, unlessMissing } from '../../storage/remote.js';
import { isFault, type StoreFault } from '../../storage/store.js';
import { foreignness, newEntry, updatedEntry } from './entry.js';
import type { GlueOptions } from './options.js';

/** A run that ends waits for its last try. */
const PATIENCE_MS = 15_000;

/** Glue answers 400 to all of these. */
const FAULTS: Record<string, StoreFault> = {
  EntityNotFoundException: 'missing',
  AlreadyExistsException: 'changed',
  ConcurrentModificationException: 'changed',
};

export function diagnoseGlue(cause: unknown): Diagnosis {
  const usual = diagnoseAws(GlueServiceException)(cause);
  return { ...usual, fault: (cause instanceof GlueServiceException && FAULTS[cause.name]) || usual.fault };
}

/** One table's entry in the Glue Data Catalog, reached with the credentials of the table's own location. */
export class GlueEntry {
  private readonly client: GlueClient;
  private readonly remote: Remote;
  private readonly title: string;
  private readonly address: { CatalogId?: string; DatabaseName: string | undefined };
  private readonly name: string;

  constructor(
    { glueTable, glueRegion, glueEndpoint, glueCatalogId }: GlueOptions,
    private readonly table: Location,
    private readonly signal?: AbortSignal,
  ) {
    const { settings } = table;
    this.client = new GlueClient({
      ...awsConfig(settings),
      region: glueRegion ?? settings.region,
      endpoint: glueEndpoint,
    });
    this.remote = new Remote(diagnoseGlue, settings);
    this.address = { CatalogId: glueCatalogId, DatabaseName: glueTable?.database };
    this.name = glueTable?.table ?? '';
    this.title = `the Glue table ${glueTable?.database}.${this.name}`;
  }

  /** Undefined if there is none. Fails if the name is another table's. */
  async read(): Promise<Table | undefined> {
    const command = new GetTableCommand({ ...this.address, Name: this.name });
    const reply = await this.call('read', (options) => this.client.send(command, options)).catch(unlessMissing);
    const how = reply?.Table && foreignness(reply.Table, this.table.url);
    if (!how) return reply?.Table;
    throw new Error(
      `The name of ${this.title} is taken: it ${how}, so it is left as it is. Choose another glueTable, or drop that one.`,
    );
  }

  /** Makes the entry, or brings its columns up to date. */
  async keep(schema: Field[]): Promise<void> {
    await this.write(schema).catch((error) => {
      if (!isFault(error, 'changed')) throw error;
      return this.write(schema); // Another writer came first, and has most likely done the same.
    });
  }

  close(): void {
    this.client.destroy();
  }

  private async write(schema: Field[]): Promise<void> {
    const entry = await this.read();
    if (entry) {
      const TableInput = updatedEntry(entry, schema);
      const command = new UpdateTableCommand({ ...this.address, TableInput, VersionId: entry.VersionId });
      if (TableInput) await this.call('update', (options) => this.client.send(command, options));
      return;
    }
    const command = new CreateTableCommand({
      ...this.address,
      TableInput: newEntry(this.name, this.table.url, schema),
    });
    await this.call('create', (options) => this.client.send(command, options)).catch((error) => {
      if (!isFault(error, 'missing')) throw error;
      throw new Error(
        `Glue has no database ${this.address.DatabaseName}. Create it, or check glueRegion and glueCatalogId.`,
      );
    });
  }

  private call<T>(operation: string, send: (options: { abortSignal: AbortSignal }) => Promise<T>): Promise<T> {
    const call = { operation, location: this.title, signal: this.signal, patience: PATIENCE_MS };
    return this.remote.call(call, (abortSignal) => send({ abortSignal }));
  }
}

/** For `doctor`. It changes nothing. */
export async function checkGlue(options: GlueOptions, table: Location): Promise<string> {
  const entry = new GlueEntry(options, table);
  const found = await entry.read().finally(() => entry.close());
  return found
    ? 'The table is registered.'
    : 'The table will be registered with its first rows, if the database exists.';
}
