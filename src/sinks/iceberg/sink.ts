import type { Chore } from '../../chore.js';
import { mapConcurrently } from '../../concurrency.js';
import { Refusal } from '../../errors.js';
import type { Part } from '../../loading/task.js';
import type { Field } from '../../schema/data-type.js';
import { canonicalUrl } from '../../storage/location.js';
import type { ObjectStore } from '../../storage/store.js';
import type { Claim } from '../claims.js';
import { LakeSink } from '../lake/sink.js';
import type { Expected, SinkAudit, SinkServices, SinkState, StreamIdentity, Write } from '../sink.js';
import { hasParts } from '../sink.js';
import type { Service } from './catalogs/catalog.js';
import { noPlace } from './catalogs/catalog.js';
import { ListedStore } from './catalogs/store.js';
import type { IcebergFile } from './contents.js';
import { CREATED_AT, claimProperties, stateIn } from './marks.js';
import type { IcebergSinkSpec } from './options.js';
import type { IcebergLayout } from './parts.js';
import { isListed, normalUrl, pathOf } from './paths.js';
import { plainFields, storedFields } from './schema.js';
import { IcebergTable } from './table.js';
import { boundKeys, signatureOf } from './transforms.js';
import { upkeepChores } from './upkeep/chores.js';

export class IcebergSink extends LakeSink<IcebergFile> {
  declare readonly table: IcebergTable;
  declare readonly spec: IcebergSinkSpec;
  /** The upkeep that the catalog does by itself. */
  private services: Service[] | undefined;

  /** `checkpoint` is the URL of the stream's. */
  constructor(
    private readonly store: ObjectStore,
    spec: IcebergSinkSpec,
    private readonly checkpoint: string,
  ) {
    super(new IcebergTable(store, spec, undefined, false), spec);
    this.table.expires = () => this.does('retention');
  }

  override checkWritable(): void {
    super.checkWritable();
    const { store, table, url } = this;
    const folder = normalUrl(pathOf(table.metadata, ''));
    const path = store instanceof ListedStore ? store.entry.path : undefined;
    if (!table.loaded && store instanceof ListedStore && store.entry.catalog.type === 'glue' && !path)
      throw noPlace(url);
    if (table.loaded && path && `${canonicalUrl(folder, '/')}` !== path)
      throw new Refusal(
        `path: the table ${url} is in ${folder}, not in ${path}. Correct the path or the table's name, or leave the path out.`,
      );
    const isPlaced = table.loaded !== undefined || path !== undefined;
    if (isPlaced && this.services?.includes('orphan_file_deletion') && this.checkpoint.startsWith(folder))
      throw new Refusal(
        `The catalog of ${url} deletes the files that the table does not name, so the checkpoint cannot be in its folder. Move it elsewhere, and give that as checkpointLocation.`,
      );
  }

  async addClaim(_: StreamIdentity, claim: Claim): Promise<void> {
    const { table } = this;
    await table.tend(() =>
      table.version >= 0 && Object.keys(claimProperties(table.metadata, claim)).length > 0 ? { claim } : undefined,
    );
  }

  override async tidy(): Promise<void> {
    const { table } = this;
    await table.catalog.ready(table.loaded);
    if (!table.loaded) await table.refresh();
    await super.tidy();
  }

  override async examine() {
    return (await import('./examine.js')).examineTable(
      this.table,
      this.spec,
      (it) => this.does(it),
      this.services ?? [],
    );
  }

  override chores(services: SinkServices): Chore[] {
    return [...super.chores(services), ...upkeepChores(services, this.table, this.spec, (it) => this.does(it))];
  }

  /** Whether a kind of upkeep is Longshore's to do. By default it is on a table that it created, unless the catalog does it. */
  private does(service: Service): boolean {
    const { table, spec, services } = this;
    return (
      spec.upkeep ?? ((table.version < 0 || CREATED_AT in table.metadata.properties) && !services?.includes(service))
    );
  }

  protected get columns(): Field[] {
    return plainFields(storedFields(this.table.metadata));
  }

  protected async refresh(): Promise<void> {
    const { table } = this;
    await table.refresh();
    this.services ??= await table.catalog.services();
    if (table.version < 0) await table.newTable.lookOnce();
  }

  protected stateOf(stream: StreamIdentity): SinkState {
    const { metadata, version } = this.table;
    return { ...stateIn(metadata, stream), schema: this.columns, ...(version < 0 && { id: null, version }) };
  }

  protected layoutOf(schema: Field[]): IcebergLayout {
    const { table, label, spec } = this;
    if (table.version < 0) table.newTable.check();
    table.checkInPlace();
    const fields = table.plan.annotate(schema, table.ids);
    const layout = { ...table.layoutAfter(fields), fields, label };
    if (!spec.merge) return layout;
    // A merge's parts are only read by it, so they need no partitions. Its rows have to have them.
    if (schema.length > 0) boundKeys(layout.keys, table.layoutAfter(fields).fields);
    return { ...layout, keys: [] };
  }

  protected withFiles(): IcebergTable {
    return new IcebergTable(this.store, this.spec, this.table.contents);
  }

  protected async described({ schema, parts }: Write): Promise<Part[] | undefined> {
    const { store, table } = this;
    if (parts.length === 0) return parts;
    // A worker may have had an earlier place of the table in mind.
    if (isListed(store) && !(await hasParts(store, parts))) return undefined;
    const layout = table.layoutAfter(schema);
    const partitioning = signatureOf(boundKeys(layout.keys, layout.fields));
    const described = await mapConcurrently(parts, 1, async (part) =>
      part.stats && JSON.parse(part.stats).partitioning === partitioning
        ? part
        : (await import('./part-stats.js')).withStats(store, layout, part),
    );
    return described.every((it) => it !== undefined) ? described : undefined;
  }

  protected async auditRows(stream: StreamIdentity, expected: Expected): Promise<SinkAudit> {
    return (await import('./audit.js')).auditTable(this.withFiles(), expected, stream);
  }
}
