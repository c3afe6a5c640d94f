import { Refusal } from '../../errors.js';
import type { AlterPlan } from '../../schema/alter-plan.js';
import type { Field } from '../../schema/data-type.js';
import type { ObjectStore } from '../../storage/store.js';
import { lineageIn } from '../claims.js';
import { boundsInStats, whyNoUrls } from '../lake/candidates.js';
import type { CopyRules, DataFile, TableLayout } from '../lake/data-files.js';
import { type RunJob, rowJobs } from '../lake/jobs.js';
import { NewTable, noTable } from '../lake/new-table.js';
import type { Change, CommitOutcome, LakeTable, Leftovers } from '../lake/table.js';
import type { Write } from '../sink.js';
import { type Action, type AddFile, addOf, type CommitInfo, fileId, recordsIn, removeOf } from './actions.js';
import { ColumnIds } from './column-ids.js';
import { hasFeature, isOn, unreadableFeatures } from './features.js';
import { tableLayout } from './layout.js';
import { DeltaLog } from './log.js';
import {
  AMENDMENTS,
  alteredIn,
  amendmentsIn,
  checkAlterable,
  MEMORIES,
  MEMORY,
  mendingAction,
  revisionOf,
} from './mending.js';
import { type DeltaSinkSpec, PLAIN_DELTA } from './options.js';
import { Owners } from './owners.js';
import { decodePath, encodePath, keyOf } from './paths.js';
import { mappingMode, parseSchemaString } from './schema.js';
import { appIdOf, claimActions, claimsIn, streamLabelOf, voidIdOf } from './streams.js';
import { TablePlan } from './table-plan.js';
import { checkKeepable } from './upkeep/eligibility.js';

function dataFileOf(store: ObjectStore, file: AddFile): DataFile {
  const { deletionVector: vector, baseRowId: firstRowId, defaultRowCommitVersion: rowVersion } = file;
  const hidden = vector
    ? {
        count: vector.cardinality,
        read: async () => (await import('./deletion-vector.js')).readDeletedRows(store, vector),
      }
    : undefined;
  return { ...file, key: keyOf(store, file.path), rows: recordsIn(file), hidden, firstRowId, rowVersion };
}

export const ROW_JOBS = rowJobs(dataFileOf);

type Batch = NonNullable<Change<AddFile>['batch']>;

/** A Delta table as the shared work on rows sees it. It also spells each of a stream's commits. */
export class DeltaTable implements LakeTable<AddFile> {
  readonly newTable: NewTable;
  readonly ids = new ColumnIds();
  readonly idOf = (file: AddFile) => fileId(file);
  readonly memoryFolder = MEMORIES;
  readonly boundsOf = (file: AddFile) => boundsInStats(file);
  run: RunJob<AddFile> = (job, request) => ROW_JOBS[job](this.store, request as never) as never;
  private readonly owners: Owners;

  constructor(
    readonly store: ObjectStore,
    private readonly spec: Partial<DeltaSinkSpec> = {},
    readonly log = new DeltaLog(store, true),
  ) {
    this.newTable = new NewTable(store, 'delta');
    this.owners = new Owners(store);
  }

  get version() {
    return this.log.snapshot.version;
  }

  get files() {
    return this.log.snapshot.files ?? new Map<string, AddFile>();
  }

  get layout() {
    return tableLayout(this.log.snapshot, this.spec);
  }

  get rules(): CopyRules {
    const { protocol, metadata } = this.log.snapshot;
    const { id: tableId, configuration = {} } = metadata ?? {};
    const id = configuration['delta.rowTracking.materializedRowIdColumnName'];
    const version = configuration['delta.rowTracking.materializedRowCommitVersionColumnName'];
    return {
      tableId,
      mapping: protocol && metadata ? mappingMode(metadata, protocol) : 'none',
      hasChangeFeed: this.isOn('delta.enableChangeDataFeed'),
      revision: revisionOf(this.log.snapshot),
      ...(this.isOn('delta.enableRowTracking') && id && version && { rowIds: { id, version } }),
    };
  }

  get streams() {
    const { snapshot } = this.log;
    const labels = [...snapshot.transactions.keys()].flatMap((id) => streamLabelOf(id) ?? []);
    return { labels, haveLineage: lineageIn(claimsIn(snapshot)) !== undefined };
  }

  get mayHideRows() {
    const { protocol } = this.log.snapshot;
    return (
      protocol !== undefined && hasFeature(protocol, 'deletionVectors') && this.isOn('delta.enableDeletionVectors')
    );
  }

  get memoryId() {
    return this.log.snapshot.transactions.get(MEMORY)?.version;
  }

  get altered() {
    return alteredIn(this.log.snapshot);
  }

  get amendments() {
    return { ids: amendmentsIn(this.log.snapshot), folder: AMENDMENTS };
  }

  get plan(): TablePlan {
    return new TablePlan(this.log.snapshot, { ...PLAIN_DELTA, ...this.spec }, this.store.url);
  }

  readonly refresh = () => this.log.refresh();
  readonly isOn = (property: string) => isOn(this.log.snapshot.metadata?.configuration ?? {}, property);
  readonly describe = (file: AddFile) => dataFileOf(this.store, file);
  readonly ownersOf = ({ path }: AddFile) => this.owners.of(path);
  readonly traceOwners = () => this.owners.traceTo(this.version);
  readonly checkKeepable = () => checkKeepable(this.log.snapshot, this.store.url);

  readonly fits = (write: Write) => this.plan.fits(write);

  layoutAfter(schema: Field[]): TableLayout {
    return tableLayout({ ...this.plan.tableWith(schema), domains: this.log.snapshot.domains }, this.spec);
  }

  checkReadable(): void {
    const [{ protocol, metadata }, { url }] = [this.log.snapshot, this.store];
    if (!protocol || !metadata) throw noTable(url);
    const features = unreadableFeatures(protocol, metadata);
    if (features.length > 0)
      throw new Refusal(`Longshore cannot read ${url}, which uses ${features.join(', ')}. Use another engine.`);
  }

  isMergeable({ path, deletionVector, clusteringProvider }: AddFile): boolean {
    return !deletionVector && !clusteringProvider && keyOf(this.store, path) !== undefined;
  }

  whyNotReplaceable(column: string | undefined): string | undefined {
    const [{ metadata }, { url }] = [this.log.snapshot, this.store];
    const reason = whyNoUrls(metadata ? parseSchemaString(metadata.schemaString) : [], column, url);
    if (reason) return reason;
    if (this.isOn('delta.appendOnly')) {
      return `${url} is appendOnly, so no rows can be replaced. Set its property delta.appendOnly to false first.`;
    }
    if (this.isOn('delta.enableChangeDataFeed')) {
      return (
        `${url} has a changeDataFeed, in which rows that stay would show as deleted and inserted again. ` +
        'Set its property delta.enableChangeDataFeed to false first.'
      );
    }
    return undefined;
  }

  checkMendable(): void {
    this.checkKeepable();
    if (!this.isOn('delta.appendOnly')) return;
    throw new Refusal(
      `${this.store.url} is appendOnly, so its rows cannot change. Set its property delta.appendOnly to false first.`,
    );
  }

  storedAfter(plan: AlterPlan): Field[] {
    const { snapshot } = this.log;
    const after = this.plan.annotateAltered(plan, this.ids);
    this.plan.changesToAlter(plan, after);
    if (snapshot.metadata) checkAlterable(snapshot, snapshot.metadata, plan, this.store.url);
    return after;
  }

  async leftovers(): Promise<Leftovers> {
    const keys = new Set(
      [...(this.log.snapshot.tombstones?.values() ?? [])].map(({ path }) => keyOf(this.store, path)),
    );
    return { wasRemoved: (key) => keys.has(key), isNeeded: () => false };
  }

  async dropHistory(signal: AbortSignal): Promise<void> {
    await (await import('./upkeep/drop-history.js')).dropHistory(this.store, this.log, signal);
  }

  async commit(change: Change<AddFile>): Promise<CommitOutcome> {
    const { removes, adds, changes = [], hides = [], memoryId, batch, mending } = change;
    const { files } = this.log.snapshot;
    const [now, dataChange] = [Date.now(), (batch ?? mending) !== undefined];
    // A row that a merge has updated has a new id.
    const keepsRowIds = batch
      ? batch.write.mode.kind !== 'merge' && this.isOn('delta.enableRowTracking')
      : this.rules.rowIds;
    const hidden = hides.length > 0 ? await (await import('./write-vectors.js')).hideRows(this.store, hides) : [];
    const tags = keepsRowIds ? { 'delta.rowTracking.preserved': 'true' } : undefined;
    const actions: Action[] = [
      { commitInfo: { ...describe(change, this.version), tags } },
      ...(batch ? this.actionsOf(batch, now) : []),
      ...(mending ? this.actionsToMend(mending) : []),
      ...changes.map(({ path, size, partitionValues = {} }) => ({
        cdc: { path: encodePath(path), partitionValues, size, dataChange: false },
      })),
      ...(memoryId === undefined ? [] : [{ txn: { appId: MEMORY, version: memoryId } }]),
      ...[...removes, ...hides.map(({ file }) => file)].map((file) => ({
        remove: removeOf(files?.get(fileId(file)) ?? file, now, dataChange),
      })),
      ...hidden.map((add) => ({ add })),
      ...adds.map((part) => ({ add: addOf(part, now, dataChange) })),
    ];
    return this.commitActions(actions);
  }

  async commitActions(actions: Action[]): Promise<CommitOutcome> {
    if (this.log.snapshot.metadata) return this.log.commit(actions);
    await this.newTable.checkAgain(actions.flatMap(({ add }) => (add ? decodePath(add.path) : [])));
    // Vacuum spares files that are older than the table, so the table is dated from ahead of its own first parts.
    const createdTime = this.newTable.emptyAt;
    return this.log.commit(
      actions.map((it) => (it.metaData && createdTime ? { metaData: { ...it.metaData, createdTime } } : it)),
    );
  }

  private actionsToMend(mending: NonNullable<Change<AddFile>['mending']>): Action[] {
    const { snapshot } = this.log;
    if ('amendment' in mending) return [mendingAction(snapshot, mending.amendment)];
    return [...this.plan.changesToAlter(mending.plan, this.storedAfter(mending.plan)), mendingAction(snapshot)];
  }

  private actionsOf({ stream, write: { batchId, schema, claim }, isVoid }: Batch, now: number): Action[] {
    const [{ snapshot }, { plan }] = [this.log, this];
    const marker = (appId: string) => ({ txn: { appId, version: batchId, lastUpdated: now } });
    if (!isVoid) return [...plan.changesFor(schema), marker(appIdOf(stream)), ...claimActions(snapshot, claim)];
    const creation = snapshot.metadata ? [] : plan.changesFor(plan.annotate(schema, this.ids));
    return [...creation, marker(appIdOf(stream)), marker(voidIdOf(stream))];
  }
}

function describe({ adds, removes, batch, mending }: Change<AddFile>, readVersion: number): CommitInfo {
  const counts = { numAddedFiles: String(adds.length), numRemovedFiles: String(removes.length) };
  if (mending) {
    // It names no condition, as that would hold the values that are to be forgotten.
    const operation = 'plan' in mending ? 'CHANGE COLUMN' : removes.length > 0 ? 'DELETE' : 'SET TRANSACTION';
    return { operation, operationParameters: {}, operationMetrics: counts, readVersion, isBlindAppend: false };
  }
  if (!batch) {
    const terms = { readVersion, isolationLevel: 'SnapshotIsolation', isBlindAppend: false };
    return { operation: 'OPTIMIZE', operationParameters: { predicate: '[]' }, operationMetrics: counts, ...terms };
  }
  const { batchId, mode } = batch.write;
  const outputMode = { append: 'Append', replace: 'Update', merge: 'Update', overwrite: 'Complete' }[mode.kind];
  return {
    operation: 'STREAMING UPDATE',
    operationParameters: { outputMode, queryId: batch.stream.id, epochId: String(batchId) },
    operationMetrics: { ...counts, numOutputRows: String(adds.reduce((sum, part) => sum + part.rows, 0)) },
    isBlindAppend: mode.kind === 'append',
  };
}
