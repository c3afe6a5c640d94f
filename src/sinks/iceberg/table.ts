import { mapConcurrently } from '../../concurrency.js';
import { Refusal } from '../../errors.js';
import { deleteParts } from '../../loading/delete-parts.js';
import type { AlterPlan } from '../../schema/alter-plan.js';
import type { DataType, Field } from '../../schema/data-type.js';
import { canonicalUrl } from '../../storage/location.js';
import type { ObjectStore } from '../../storage/store.js';
import { isFault, StoreError } from '../../storage/store.js';
import type { Claim } from '../claims.js';
import { lineageIn } from '../claims.js';
import { whyNoUrls } from '../lake/candidates.js';
import type { CopyRules } from '../lake/data-files.js';
import type { RunJob } from '../lake/jobs.js';
import { rowJobs } from '../lake/jobs.js';
import { labelIn, labelOf, OTHER_ENGINES, UNKNOWN } from '../lake/labels.js';
import { NewTable, noTable } from '../lake/new-table.js';
import type { Bounds, Change, CommitOutcome, LakeTable, Leftovers } from '../lake/table.js';
import type { Write } from '../sink.js';
import type { Catalog, Loaded } from './catalogs/catalog.js';
import { commitTo } from './catalogs/catalog.js';
import { FolderCatalog } from './catalogs/folder.js';
import { ListedStore } from './catalogs/store.js';
import type { IcebergFile, Listed, Live } from './contents.js';
import { Contents, describe } from './contents.js';
import { expired, ownsFiles, retentionOf } from './expiry.js';
import { FieldIds } from './field-ids.js';
import {
  AMENDMENTS,
  ASIDE,
  alteredIn,
  amendmentsIn,
  batchSummary,
  CREATED_AT,
  claimProperties,
  claimsIn,
  firstClaimAt,
  MEMORY,
  MENDING,
  markersIn,
  revisionOf,
  stampProperties,
} from './marks.js';
import type { Long, Metadata, Snapshot } from './metadata.js';
import { blankMetadata, currentSnapshot, numberProperty } from './metadata.js';
import { HOME, isListed, normalUrl } from './paths.js';
import { nameMapping, PLACEHOLDER, schemaOf, storedFields } from './schema.js';
import type { Draft } from './snapshot.js';
import { nextSnapshot, partitioningOf, promotedBetween } from './snapshot.js';
import type { PlanOptions } from './table-plan.js';
import { propertyUpdates, TablePlan } from './table-plan.js';
import type { Update } from './updates.js';
import { DELETES_OLD_VERSIONS, updated } from './updates.js';
import { boundText, fromBytes } from './values.js';

export const ROW_JOBS = rowJobs(describe);

/** What a commit can do besides changing rows. */
interface Tending {
  claim?: Claim;
  /** Snapshots to expire. The one that the commit follows may be among them. */
  expires?: Long[];
  scrubs?: boolean;
}

const NO_LIVE: Live = { files: new Map(), entries: new Map(), deletes: [] };

/** An Iceberg table as the shared work on rows sees it. It also spells each of a stream's commits. */
export class IcebergTable implements LakeTable<IcebergFile> {
  run: RunJob<IcebergFile> = (job, request) => ROW_JOBS[job](this.store, request as never) as never;
  readonly catalog: Catalog;
  readonly newTable: NewTable;
  readonly ids = new FieldIds();
  readonly memoryFolder = `${HOME}.merges/`;
  readonly mayHideRows = false;
  /** Undefined while there is none. */
  loaded: Loaded | undefined;
  live = NO_LIVE;
  /** Whether the commits of batches expire old snapshots, and a new table deletes its old metadata files. */
  expires: () => boolean = () => false;
  private readonly blank: Metadata;

  /** A writer that only appends leaves the files out: it has no use for them, and they grow without bound. */
  constructor(
    readonly store: ObjectStore,
    private readonly options: PlanOptions = {},
    readonly contents = new Contents(store),
    private readonly withFiles = true,
  ) {
    this.catalog = store instanceof ListedStore ? store.catalog : new FolderCatalog(store);
    this.blank = blankMetadata(this.catalog.location ?? '');
    this.newTable = new NewTable(store, 'iceberg', (key) => key.startsWith('metadata/') && key.endsWith('.avro'));
  }

  get metadata(): Metadata {
    return this.loaded?.metadata ?? this.blank;
  }

  /** A table that has only its placeholder does not count as one. */
  get version() {
    const { loaded, metadata } = this;
    const sequence = metadata['last-sequence-number'];
    return loaded && (sequence > 0 || schemaOf(metadata)?.fields[0]?.name !== PLACEHOLDER.name) ? sequence : -1;
  }

  get files() {
    return this.live.files;
  }

  /** Refuses a table that cannot be written. */
  get plan(): TablePlan {
    return new TablePlan(this.metadata, this.options, this.store.url);
  }

  get layout() {
    return this.layoutAfter([]);
  }

  get rules(): CopyRules {
    const { metadata } = this;
    const own = {
      revision: revisionOf(metadata),
      namesById: nameMapping(metadata),
      partitioning: partitioningOf(metadata),
    };
    return { tableId: metadata['table-uuid'], mapping: 'id', ...own };
  }

  get streams() {
    return {
      labels: [...markersIn(this.metadata).keys()].map(labelOf),
      haveLineage: lineageIn(claimsIn(this.metadata)) !== undefined,
    };
  }

  get memoryId() {
    return numberProperty(this.metadata, MEMORY);
  }

  get altered() {
    return alteredIn(this.metadata);
  }

  get amendments() {
    return { ids: amendmentsIn(this.metadata), folder: `${HOME}.amendments/` };
  }

  async refresh(): Promise<void> {
    for (;;) {
      const loaded = await this.catalog.load(this.loaded);
      const { metadata } = loaded ?? {};
      try {
        this.live =
          metadata && this.withFiles ? await this.contents.liveIn(metadata, currentSnapshot(metadata)) : NO_LIVE;
        this.loaded = loaded;
        return;
      } catch (error) {
        if (!(await this.wasOvertaken(loaded, error))) throw error;
      }
    }
  }

  readonly describe = (file: IcebergFile) => describe(this.store, file);
  readonly idOf = ({ id }: IcebergFile) => id;
  readonly isMergeable = ({ hidden, obstacle, key }: IcebergFile) => !hidden && !obstacle && key !== undefined;
  readonly layoutAfter = (schema: Field[]) => this.plan.layoutWith(schema);
  readonly fits = ({ schema }: Write) => this.plan.fits(schema);
  readonly storedAfter = (plan: AlterPlan) => this.plan.annotateAltered(plan, this.ids);
  readonly whyNotReplaceable = (column: string | undefined) =>
    whyNoUrls(storedFields(this.metadata), column, this.store.url);
  readonly traceOwners = async () => {};
  readonly checkMendable = () => this.checkKeepable();

  boundsOf({ path }: IcebergFile): Bounds {
    const file = this.live.entries.get(path)?.[0].entry.data_file;
    return (names) => {
      const { id, type } = leafAt(storedFields(this.metadata), names) ?? {};
      const valueIn = <T>(all: { key: number; value: T }[] | null | undefined) =>
        all?.find(({ key }) => key === id)?.value;
      const [min, max] = [file?.lower_bounds, file?.upper_bounds]
        .map(valueIn)
        .map((it) => type && it && boundText(type, fromBytes(type, it)));
      return { min, max, nulls: valueIn(file?.null_value_counts) };
    };
  }

  /** A file with no label that another engine has appended, or that is older than every batch, has no stream's rows. */
  ownersOf({ path }: IcebergFile): string[] {
    const label = labelIn(path);
    if (label) return [label];
    const { entry } = this.live.entries.get(path)?.[0] ?? {};
    const adder = this.metadata.snapshots.find((it) => it['snapshot-id'] === entry?.snapshot_id);
    const isEarlier = entry && entry.sequence_number <= firstClaimAt(this.metadata);
    return [isEarlier || adder?.summary.operation === 'append' ? OTHER_ENGINES : UNKNOWN];
  }

  checkReadable(): void {
    if (this.version < 0) throw noTable(this.store.url);
    storedFields(this.metadata);
  }

  checkKeepable(): void {
    if (this.version < 0) throw new Refusal(`There is no Iceberg table at ${this.store.url}.`);
    this.checkInPlace();
    this.plan.layoutWith([]);
  }

  /** Its metadata names each file by its whole path, so new files must not go into a copy of its folder. */
  checkInPlace(): void {
    const { store, metadata } = this;
    if (isListed(store) || `${canonicalUrl(normalUrl(metadata.location), '/')}/` === store.url) return;
    throw new Refusal(
      `The Iceberg table in ${store.url} was made in ${metadata.location}, and names its files by that path. Move it back, or mount it there.`,
    );
  }

  async leftovers(): Promise<Leftovers> {
    return (await import('./upkeep/history.js')).leftovers(this);
  }

  async dropHistory(): Promise<void> {
    await (await import('./upkeep/history.js')).dropHistory(this);
  }

  async commit(change: Change<IcebergFile> & Tending): Promise<CommitOutcome> {
    const { store, catalog, contents, metadata } = this;
    const base = this.loaded ?? { metadata, file: undefined };
    if (!this.loaded && catalog.location !== undefined)
      await this.newTable.checkAgain(change.adds.map(({ path }) => path));
    const updates = this.schemaUpdates(change);
    const evolved = updated(metadata, updates);
    const draft = { ...draftOf(change), promoted: promotedBetween(metadata, evolved) };
    const next = await this.removalsOf(change)
      .then((removes) => nextSnapshot(evolved, contents, { ...draft, removes }))
      .catch(async (error) => ((await this.wasOvertaken(this.loaded, error)) ? undefined : Promise.reject(error)));
    if (!next) return 'lost';

    const { snapshot, manifests, files } = next;
    updates.push(
      { action: 'add-snapshot', snapshot },
      {
        action: 'set-snapshot-ref',
        'ref-name': 'main',
        ...metadata.refs.main,
        type: 'branch',
        'snapshot-id': snapshot['snapshot-id'],
      },
      ...propertyUpdates(this.propertiesOf(change, snapshot)),
    );
    const after = updated(metadata, updates);
    const gone =
      change.expires ?? (change.batch && this.expires() && ownsFiles(after) ? expired(after, retentionOf(after)) : []);
    if (gone.length > 0) updates.push({ action: 'remove-snapshots', 'snapshot-ids': gone });

    await mapConcurrently([...files], 16, ([key, bytes]) => store.write(key, bytes));
    const outcome = await commitTo(catalog, base, updates, snapshot);
    if (outcome === 'lost')
      await deleteParts(
        store,
        [...files.keys()].map((path) => ({ path })),
      );
    if (typeof outcome === 'string') return outcome;
    // What has become of the stream's marker since is for its next reading to say.
    if (change.batch && outcome.metadata['current-snapshot-id'] !== snapshot['snapshot-id']) return 'unknown';
    contents.noteList(snapshot['manifest-list'], manifests);
    this.loaded = outcome;
    return 'committed';
  }

  /** Commits until it succeeds. `tending` is asked after each reading, and gives nothing once there is nothing to do. */
  async tend(tending: () => Tending | undefined): Promise<void> {
    for (let due = tending(); due; due = tending()) {
      if ((await this.commit({ adds: [], removes: [], ...due })) === 'committed') return;
      await this.refresh();
    }
  }

  /** Whether a file is missing only because its snapshot has expired since the table was read. */
  async wasOvertaken(loaded: Loaded | undefined, error: unknown): Promise<boolean> {
    if (!isFault(error, 'missing')) return false;
    const now = await this.catalog.load(loaded);
    return now?.metadata['current-snapshot-id'] !== loaded?.metadata['current-snapshot-id'];
  }

  private schemaUpdates({ batch, mending }: Change<IcebergFile>): Update[] {
    const { plan, ids } = this;
    if (mending && 'plan' in mending) return plan.updatesToAlter(mending.plan, this.storedAfter(mending.plan));
    if (!batch?.isVoid) return batch ? plan.updatesFor(batch.write.schema) : [];
    return this.version < 0 ? plan.updatesFor(plan.annotate(batch.write.schema, ids)) : [];
  }

  /** A delete file goes with the last of the files that it applies to. */
  private async removalsOf({ removes, mending }: Change<IcebergFile>): Promise<Listed[]> {
    if (removes.length === 0 && !mending) return [];
    const { entries, deletes } = await this.contents.liveIn(this.metadata, currentSnapshot(this.metadata));
    const paths = new Set(removes.map(({ path }) => path));
    const data = [...paths].flatMap((path) => {
      const found = entries.get(path);
      if (!found) throw new StoreError('missing', 'remove', path, 'it is not in the table');
      return found;
    });
    return [...data, ...deletes.filter(({ targets }) => targets.every((path) => paths.has(path)))];
  }

  private propertiesOf(
    { batch, mending, memoryId, claim }: Change<IcebergFile> & Tending,
    snapshot: Snapshot,
  ): Metadata['properties'] {
    const { metadata, store } = this;
    const amendment = mending && 'amendment' in mending ? mending.amendment : undefined;
    const aside = store instanceof ListedStore && (amendment !== undefined || memoryId !== undefined) && store.aside;
    const isOwn = DELETES_OLD_VERSIONS in (this.options.properties ?? {});
    return {
      ...(this.version < 0 && { [CREATED_AT]: String(this.newTable.emptyAt ?? Date.now()) }),
      ...(this.version < 0 && this.expires() && !isOwn && { [DELETES_OLD_VERSIONS]: 'true' }),
      ...stampProperties(metadata, snapshot),
      ...claimProperties(metadata, claim ?? (batch?.isVoid ? undefined : batch?.write.claim)),
      ...(amendment && { [AMENDMENTS]: [...amendmentsIn(metadata), amendment].join() }),
      ...(memoryId !== undefined && { [MEMORY]: String(memoryId) }),
      ...(aside && { [ASIDE]: aside }),
    };
  }
}

function draftOf({
  adds,
  removes,
  batch,
  mending,
  scrubs,
}: Change<IcebergFile> & Tending): Omit<Draft, 'removes' | 'promoted'> {
  // Readers of appends pass over a snapshot that only rearranges rows.
  const changing = adds.length > 0 ? 'overwrite' : 'delete';
  const operation = removes.length === 0 ? (batch ? 'append' : 'replace') : batch || mending ? changing : 'replace';
  const summary = {
    ...(batch && batchSummary(batch.stream, batch.write.batchId, batch.isVoid)),
    ...(mending && { [MENDING]: 'true' }),
  };
  return { operation, summary, adds, scrubs };
}

function leafAt(fields: Field[], [name, ...rest]: string[]): { id: number | undefined; type: DataType } | undefined {
  const field = fields.find((it) => it.name === name);
  if (!field || rest.length === 0) return field && { id: field.stored?.id, type: field.type };
  return field.type.kind === 'struct' ? leafAt(field.type.fields, rest) : undefined;
}
