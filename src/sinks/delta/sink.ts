import type { Chore } from '../../chore.js';
import { mapConcurrently } from '../../concurrency.js';
import { Refusal } from '../../errors.js';
import type { Part } from '../../loading/task.js';
import type { Field } from '../../schema/data-type.js';
import type { ObjectStore } from '../../storage/store.js';
import type { Claim } from '../claims.js';
import { lineageIn } from '../claims.js';
import { glueChores } from '../glue/chore.js';
import { LakeSink } from '../lake/sink.js';
import type { Expected, SinkAudit, SinkServices, SinkState, StreamIdentity, Write } from '../sink.js';
import type { AddFile } from './actions.js';
import { clusteringDomain } from './clustering.js';
import { DeltaLog } from './log.js';
import { alteredIn, revisionOf } from './mending.js';
import type { DeltaSinkSpec } from './options.js';
import { PLAIN_DELTA } from './options.js';
import { rulesOf } from './rules.js';
import { parseSchemaString } from './schema.js';
import { appIdOf, claimActions, claimsIn, neighboursIn, voidIdOf } from './streams.js';
import { DeltaTable } from './table.js';
import { upkeepChores } from './upkeep/chores.js';

export class DeltaSink extends LakeSink<AddFile> {
  declare readonly table: DeltaTable;
  declare readonly spec: DeltaSinkSpec;
  readonly log: DeltaLog;

  constructor(
    private readonly store: ObjectStore,
    spec = PLAIN_DELTA,
  ) {
    super(new DeltaTable(store, spec, new DeltaLog(store)), spec);
    this.log = this.table.log;
  }

  override checkWrite(write: Pick<Write, 'schema' | 'mode'>): Promise<void> {
    const { clusterBy } = this.spec;
    if (clusterBy && !this.log.snapshot.metadata) clusteringDomain(write.schema, clusterBy);
    return super.checkWrite(write);
  }

  override async checkOverwritable(): Promise<void> {
    if (!this.table.isOn('delta.appendOnly')) return;
    throw new Refusal(
      `${this.url} is appendOnly, so it cannot be overwritten. To add the rows, leave out sink.mode. To have them replace ` +
        "all of the table's rows, whoever wrote those, first set its property delta.appendOnly to false.",
    );
  }

  override accepts(write: Write): boolean {
    return !(write.mode.kind === 'overwrite' && this.table.isOn('delta.appendOnly')) && super.accepts(write);
  }

  async addClaim(_: StreamIdentity, claim: Claim): Promise<void> {
    while (this.log.snapshot.metadata) {
      const actions = claimActions(this.log.snapshot, claim);
      if (actions.length === 0) return;
      const commitInfo = { operation: 'SET TRANSACTION', isBlindAppend: true };
      if ((await this.log.commit([{ commitInfo }, ...actions])) !== 'committed') await this.log.refresh();
    }
  }

  override async examine() {
    return (await import('./examine.js')).examineTable(this.log, this.spec);
  }

  override chores(services: SinkServices): Chore[] {
    return [
      ...super.chores(services),
      ...upkeepChores(services, this.store, this.log, this.spec),
      ...glueChores(this.spec, services.table, () => this.columns, services.signal),
    ];
  }

  protected get columns(): Field[] {
    const { metadata } = this.log.snapshot;
    return metadata ? parseSchemaString(metadata.schemaString) : [];
  }

  protected async refresh(since: number): Promise<void> {
    if (!(await this.log.refresh(since)).metadata) await this.table.newTable.lookOnce();
  }

  protected layoutOf(schema: Field[]) {
    const [{ table }, { metadata }] = [this, this.log.snapshot];
    if (!metadata) table.newTable.check();
    const fields = table.plan.annotate(schema, table.ids);
    return { ...table.layoutAfter(fields), fields, label: this.label, rules: metadata && rulesOf(metadata).rules };
  }

  protected withFiles(): DeltaTable {
    return new DeltaTable(this.store, this.spec);
  }

  protected async described({ schema, parts }: Write): Promise<Part[]> {
    if (parts.every(({ stats }) => stats !== undefined)) return parts;
    const { withStats } = await import('./part-stats.js');
    const layout = this.table.layoutAfter(schema);
    return mapConcurrently(parts, 1, (part) => withStats(this.store, layout, part));
  }

  protected async auditRows(stream: StreamIdentity, { parts }: Expected): Promise<SinkAudit> {
    return (await import('./audit.js')).auditTable(this.store, parts, stream);
  }

  protected stateOf(stream: StreamIdentity): SinkState {
    const { snapshot } = this.log;
    const { metadata, version, transactions, restores } = snapshot;
    const neighbours = neighboursIn(snapshot, stream);
    const appId = appIdOf(stream);
    const marker = transactions.get(appId)?.version ?? -1;
    return {
      id: metadata?.id ?? null,
      version,
      marker,
      markerAt: transactions.get(appId)?.at,
      schema: this.columns,
      markerIsVoid: transactions.get(voidIdOf(stream))?.version === marker,
      hasNamesake: neighbours.some(({ name }) => name === stream.name),
      neighbours,
      lineage: lineageIn(claimsIn(snapshot)),
      restoredAt: restores.get(appId) ?? -1,
      altered: alteredIn(snapshot),
      revision: revisionOf(snapshot),
    };
  }
}
