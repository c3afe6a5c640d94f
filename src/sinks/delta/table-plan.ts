import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../../errors.js';
import { partitionFields } from '../../loading/parts/partition-values.js';
import type { AlterPlan } from '../../schema/alter-plan.js';
import { mergeSchemas } from '../../schema/compare.js';
import type { SimpleKind } from '../../schema/data-type.js';
import { type Field, findField, storedName, struct, usesKind, withoutDropped } from '../../schema/data-type.js';
import type { Write } from '../sink.js';
import type { Action, Metadata, Protocol } from './actions.js';
import { CLUSTERING_FEATURES, clusteringColumns, clusteringDomain } from './clustering.js';
import { type ColumnIds, idsIn, lastColumnId, MAX_COLUMN_ID } from './column-ids.js';
import { hasFeature, isOn, isReaderFeature, protocolWith, unwritableFeatures } from './features.js';
import { ALTERED, renamedSchema } from './mending.js';
import type { DeltaSinkSpec } from './options.js';
import { featuresFor, fixedChange } from './properties.js';
import { rulesOf } from './rules.js';
import { MAPPING_MODE, mappingMode, storedFields, toRewrittenSchema, toSchemaString } from './schema.js';
import type { Snapshot } from './snapshot.js';

const TYPE_FEATURES: Record<string, SimpleKind> = { timestampNtz: 'timestamp_ntz', variantType: 'variant' };
const CHANGE_FEED_COLUMNS = ['_change_type', '_commit_version', '_commit_timestamp'];

/** What a table, or the lack of one, becomes under a sink's options and a batch's schema. No I/O. */
export class TablePlan {
  private readonly protocol: Protocol | undefined;
  private readonly metadata: Metadata | undefined;
  private readonly configuration: Metadata['configuration'];
  private readonly fields: Field[];
  private readonly domains: Snapshot['domains'];
  private readonly lastId: number | undefined;

  /** Refuses a table that cannot be written, or that is at odds with the options. */
  constructor(
    { protocol, metadata, domains }: Snapshot,
    private readonly spec: DeltaSinkSpec,
    private readonly url: string,
  ) {
    this.protocol = protocol;
    this.metadata = metadata;
    this.domains = domains;
    if (protocol && metadata) this.checkTable(protocol, metadata);
    this.configuration = { ...metadata?.configuration, ...spec.properties };
    this.fields = protocol && metadata ? storedFields(metadata, protocol) : [];
    partitionFields(this.fields, metadata?.partitionColumns ?? []);
    if (metadata && spec.clusterBy) this.checkClustering(spec.clusterBy);
    const mode = protocol && metadata ? mappingMode(metadata, protocol) : (spec.properties[MAPPING_MODE] ?? 'none');
    this.lastId = mode === 'none' ? undefined : lastColumnId(this.configuration, this.fields);
  }

  annotate(schema: Field[], ids: ColumnIds): Field[] {
    return ids.annotate(schema, this.fields, this.lastId);
  }

  /** Whether parts that were written for an earlier state of the table are valid files of this one. */
  fits({ schema, parts }: Write): boolean {
    const { fields, conflicts } = mergeSchemas(this.fields, schema, this.mayWiden);
    if (conflicts.length > 0) return false;
    const taken = new Set(idsIn(struct(this.fields)));
    const fresh = idsIn(struct(fields)).filter((id) => !taken.has(id));
    const { lastId } = this;
    if (schema.some(({ stored }) => (stored === undefined) !== (lastId === undefined))) return false;
    if (
      lastId !== undefined &&
      (fresh.some((id) => id <= lastId) || idsIn(struct(fields)).length > taken.size + fresh.length)
    )
      return false;
    const keys = this.partitionColumns(fields).map((name) => findField(fields, name));
    return parts.every(
      ({ partitionValues = {} }) =>
        Object.keys(partitionValues).length === keys.length &&
        keys.every((key) => key && Object.hasOwn(partitionValues, storedName(key))),
    );
  }

  /** The table once it holds a layout's `schema`. Refuses what needs an upgrade that the user has not allowed. */
  tableWith(schema: Field[]): { protocol: Protocol; metadata: Metadata } {
    const { fields, added, widened } = mergeSchemas(this.fields, schema, true);
    if (widened.length > 0 && !this.mayWiden) {
      throw new Refusal(
        `${widened[0]} needs a wider type than it has in ${this.url}. Set the table property delta.enableTypeWidening=true.`,
      );
    }
    const { metadata } = this;
    const configuration = { ...this.configuration };
    if (this.lastId !== undefined && added.length > 0)
      configuration[MAX_COLUMN_ID] = String(lastColumnId(configuration, fields));
    if (!metadata && isOn(configuration, 'delta.enableRowTracking')) {
      configuration['delta.rowTracking.materializedRowIdColumnName'] = `_row-id-col-${randomUUID()}`;
      configuration['delta.rowTracking.materializedRowCommitVersionColumnName'] =
        `_row-commit-version-col-${randomUUID()}`;
    }
    const reserved = CHANGE_FEED_COLUMNS.find(
      (name) => isOn(configuration, 'delta.enableChangeDataFeed') && findField(fields, name),
    );
    if (reserved) {
      throw new Refusal(
        `${this.url} cannot have a column ${reserved} while it uses changeDataFeed. Give a schema without it, so that it is rescued.`,
      );
    }
    const features = [
      ...featuresFor(this.spec.properties),
      ...this.featuresOfTypes(fields),
      ...(widened.length > 0 ? ['typeWidening'] : []),
      ...(!metadata && this.spec.clusterBy ? CLUSTERING_FEATURES : []),
    ];
    this.checkUpgrade(features);
    const isSame = metadata && added.length + widened.length === 0;
    return {
      protocol: protocolWith(this.protocol, features),
      metadata: {
        ...(metadata ?? { id: randomUUID(), format: { provider: 'parquet', options: {} }, createdTime: Date.now() }),
        schemaString: isSame ? metadata.schemaString : toSchemaString(fields, metadata?.schemaString),
        partitionColumns: this.partitionColumns(fields),
        configuration,
      },
    };
  }

  /** The actions that make the table so. */
  changesFor(schema: Field[]): Action[] {
    const { protocol, metadata } = this.tableWith(schema);
    const { clusterBy } = this.spec;
    if (!this.metadata) partitionFields(schema, metadata.partitionColumns);
    return [
      ...(protocol === this.protocol ? [] : [{ protocol }]),
      ...(JSON.stringify(metadata) === JSON.stringify(this.metadata) ? [] : [{ metaData: metadata }]),
      ...(clusterBy && !this.metadata ? [{ domainMetadata: clusteringDomain(schema, clusterBy) }] : []),
    ];
  }

  /** The actions that alter the table. `after` is the plan's, annotated. */
  changesToAlter(plan: AlterPlan, after: Field[]): Action[] {
    const { metadata } = this;
    if (!metadata) throw new Refusal(`There is no table at ${this.url} yet.`);
    const fields = withoutDropped(after);
    const features = this.featuresOfTypes(fields);
    this.checkUpgrade(features);
    const protocol = protocolWith(this.protocol, features);
    const configuration: Metadata['configuration'] = {
      ...metadata.configuration,
      [ALTERED]: JSON.stringify(plan.altered),
    };
    if (this.lastId !== undefined)
      configuration[MAX_COLUMN_ID] = String(Math.max(this.lastId, lastColumnId(configuration, fields)));
    const schemaString = toRewrittenSchema(fields, renamedSchema(metadata.schemaString, plan));
    return [
      ...(protocol === this.protocol ? [] : [{ protocol }]),
      { metaData: { ...metadata, schemaString, configuration } },
    ];
  }

  /** The plan's columns, with stored names and ids for those that are new. */
  annotateAltered({ after }: AlterPlan, ids: ColumnIds): Field[] {
    const kept = withoutDropped(after);
    return mergeSchemas(ids.annotate(kept, kept, this.lastId), after).fields;
  }

  private featuresOfTypes(fields: Field[]): string[] {
    const { protocol } = this;
    return Object.entries(TYPE_FEATURES).flatMap(([feature, kind]) =>
      usesKind(struct(fields), kind) && !(protocol && hasFeature(protocol, `${feature}-preview`)) ? feature : [],
    );
  }

  private get mayWiden(): boolean {
    return isOn(this.configuration, 'delta.enableTypeWidening');
  }

  private partitionColumns(fields: Field[]): string[] {
    return (
      this.metadata?.partitionColumns ??
      (this.spec.partitionBy ?? []).map((name) => findField(fields, name)?.name ?? name)
    );
  }

  private checkTable(protocol: Protocol, metadata: Metadata): void {
    const { url, spec } = this;
    const features = [...unwritableFeatures(protocol, metadata), ...rulesOf(metadata).refused];
    if (features.length > 0) {
      throw new Refusal(
        `Longshore cannot write to ${url}, which uses ${features.join(', ')}. Load into another table.`,
      );
    }
    const [wanted, actual] = [spec.partitionBy?.join(', '), metadata.partitionColumns.join(', ')];
    if (wanted !== undefined && wanted.toLowerCase() !== actual.toLowerCase()) {
      throw new Refusal(
        `partitionBy is ${wanted || 'empty'}, but ${url} is ${actual ? `partitioned by ${actual}` : 'not partitioned'}. ` +
          'Leave the option out, or load into a new table.',
      );
    }
    const fixed = fixedChange(spec.properties, {
      ...metadata.configuration,
      [MAPPING_MODE]: mappingMode(metadata, protocol),
    });
    if (fixed) {
      throw new Refusal(
        `Longshore sets ${fixed} only on a new table, and ${url} has another setting. Leave the property out, or change it with another engine.`,
      );
    }
  }

  private checkClustering(clusterBy: string[]): void {
    const wanted = clusteringDomain(this.fields, clusterBy);
    if (isDeepStrictEqual(clusteringColumns(new Map([[wanted.domain, wanted]])), clusteringColumns(this.domains)))
      return;
    throw new Refusal(
      `clusterBy is ${clusterBy.join(', ')}, but ${this.url} is not clustered so. Leave the option out, or change the table with another engine.`,
    );
  }

  private checkUpgrade(features: string[]): void {
    const { protocol } = this;
    const locking = features.find((feature) => protocol && isReaderFeature(feature) && !hasFeature(protocol, feature));
    if (!locking || this.spec.allowProtocolUpgrade) return;
    const cause =
      locking in TYPE_FEATURES ? `A ${TYPE_FEATURES[locking].toUpperCase()} column needs` : 'These options need';
    throw new Refusal(
      `${cause} the ${locking} feature, which could lock older readers out of ${this.url}. ` +
        'Check that your readers support it, then set the sink option allowProtocolUpgrade=true.',
    );
  }
}
