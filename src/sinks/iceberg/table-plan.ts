import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../../errors.js';
import type { AlterPlan } from '../../schema/alter-plan.js';
import { mergeSchemas } from '../../schema/compare.js';
import type { Field } from '../../schema/data-type.js';
import { findField, struct, usesKind, withoutDropped } from '../../schema/data-type.js';
import { formatPath } from '../../schema/ddl.js';
import { claimName, columnName } from '../../schema/names.js';
import { canWiden } from '../../schema/widen.js';
import { lineageIn } from '../claims.js';
import type { Wishes } from '../lake/options.js';
import { usualFileSize } from '../lake/options.js';
import type { FieldIds } from './field-ids.js';
import { FOR_ALTER, FOR_BATCH } from './field-ids.js';
import { ALTERED, claimsIn } from './marks.js';
import type { Metadata } from './metadata.js';
import { numberProperty, specOf } from './metadata.js';
import type { IcebergSinkSpec } from './options.js';
import type { PartitionKey } from './partition-keys.js';
import { keyText } from './partition-keys.js';
import type { IcebergLayout } from './parts.js';
import { normalUrl, pathOf } from './paths.js';
import {
  canPromote,
  fieldsById,
  nodesOf,
  PLACEHOLDER,
  SOURCE_NAMES,
  schemaOf,
  storedFields,
  toIcebergFields,
} from './schema.js';
import { boundKeys, nodeFor, transformOf } from './transforms.js';
import type { Update } from './updates.js';
import { LAST_ADDED } from './updates.js';

/** As Java has it. */
const COLUMNS_WITH_BOUNDS = 100;
const CODECS = ['snappy', 'zstd', 'gzip', 'uncompressed'] as const;
/** As for the option. */
const MAX_FILE_SIZE = 1 << 30;

export type PlanOptions = Partial<Pick<IcebergSinkSpec, keyof Wishes | 'partitionKeys' | 'properties' | 'widensTypes'>>;

/** What a table becomes under a sink's options and a batch's schema. No I/O. */
export class TablePlan {
  /** None, until the table has had rows. */
  readonly fields: Field[];
  private readonly keys: PartitionKey[];
  private readonly properties: Metadata['properties'];

  /** Refuses a table that cannot be written, or that is at odds with the options. */
  constructor(
    private readonly metadata: Metadata,
    private readonly options: PlanOptions,
    private readonly url: string,
  ) {
    this.fields = storedFields(metadata);
    this.properties = { ...metadata.properties, ...options.properties };
    this.keys = this.fields.length > 0 ? this.keysOfTable() : (options.partitionKeys ?? []);
    if ('encryption.key-id' in this.properties) throw this.cannotWrite('encryption');
  }

  /** A new column cannot have the name of a partition field, or Java would not open the table. Its values are rescued. */
  annotate(schema: Field[], ids: FieldIds): Field[] {
    const fit = schema.filter(({ name }) => findField(this.fields, name) || !this.isTaken(name));
    return ids.annotate(fit, this.fields, this.metadata['last-column-id'], FOR_BATCH);
  }

  /** Whether parts of a layout with this schema are valid files of the table. */
  fits(schema: Field[]): boolean {
    if (mergeSchemas(this.fields, schema, true).conflicts.length > 0) return false;
    const known = new Map(nodesOf(this.fields).map((it) => [JSON.stringify(it.path), it]));
    return nodesOf(schema).every(({ id, path, type }) => {
      const own = known.get(JSON.stringify(path));
      if (!own) return id > this.metadata['last-column-id'] && !(path.length === 1 && this.isTaken(path[0]));
      return (
        own.id === id &&
        (!canWiden(own.type, type) || (this.options.widensTypes === true && canPromote(own.type, type)))
      );
    });
  }

  /** The table's layout once it has the columns of a layout's `schema`. */
  layoutWith(schema: Field[]): IcebergLayout {
    const [{ keys, options, properties }, { fields }] = [this, mergeSchemas(this.fields, schema, true)];
    const size = numberProperty({ properties }, 'write.target-file-size-bytes');
    // Replacing a file's rows and merging find their files by these.
    const sought = [
      ...(options.merge?.keys ?? []).map(columnName),
      ...claimedFileColumns(this.metadata),
      ...schema.flatMap((it) => (it.isLineage ? it.name : [])),
    ];
    return {
      ...{ kind: 'iceberg', fields, keys, partitionBy: [], folder: this.dataFolder },
      partitionSources: keys.flatMap((key) => nodeFor(key, nodesOf(fields))?.path[0] ?? []),
      compression:
        options.compression ??
        CODECS.find((it) => it === properties['write.parquet.compression-codec']?.toLowerCase()) ??
        'snappy',
      targetFileSize: options.targetFileSize ?? Math.min(size ?? usualFileSize(options), MAX_FILE_SIZE),
      indexed: { count: COLUMNS_WITH_BOUNDS, paths: sought.map((name) => [name]) },
    };
  }

  /** The updates that give the table the columns of a layout's `schema`, and the properties of the options. */
  updatesFor(schema: Field[]): Update[] {
    const { fields, added, widened } = mergeSchemas(this.fields, schema, true);
    const isSame = schemaOf(this.metadata) && added.length + widened.length === 0;
    const own = Object.entries(this.options.properties ?? {}).filter(
      ([key, value]) => this.metadata.properties[key] !== value,
    );
    return [
      ...(isSame ? [] : this.schemaUpdates(fields)),
      ...(this.fields.length === 0 ? this.specUpdates(fields) : []),
      ...propertyUpdates(Object.fromEntries(own)),
    ];
  }

  /** The plan's columns with their ids. Refuses to change a column that the table's own definition rests on. */
  annotateAltered(plan: AlterPlan, ids: FieldIds): Field[] {
    const { metadata, url } = this;
    if (usesKind(struct(plan.after), 'variant'))
      throw new Refusal(`${url} is in Iceberg's format 2, which has no VARIANT. Choose STRING, which holds JSON text.`);
    const kept = ids.annotate(withoutDropped(plan.after), this.fields, metadata['last-column-id'], FOR_ALTER);
    const taken = kept.find(({ name }) => !findField(this.fields, name) && this.isTaken(name));
    if (taken)
      throw new Refusal(
        `${taken.name} is the name of a partition field of ${url}, so no column can have it. Choose another name.`,
      );
    const after = new Map(nodesOf(kept).map((it) => [it.id, it.path]));
    // Engines look up the columns of earlier specs too.
    const uses: [string, number[]][] = [
      ['partitioning', metadata['partition-specs'].flatMap(({ fields }) => fields.map((it) => it['source-id']))],
      ['sort order', metadata['sort-orders'].flatMap(({ fields }) => fields.map((it) => it['source-id']))],
      ['identifier', schemaOf(metadata)?.['identifier-field-ids'] ?? []],
    ];
    for (const { id, path } of nodesOf(this.fields)) {
      const [use] = uses.find(([, named]) => named.includes(id)) ?? [];
      if (use && (use === 'partitioning' ? !isDeepStrictEqual(after.get(id), path) : !after.has(id)))
        throw new Refusal(
          `${formatPath(path)} cannot be changed so, as the ${use} of ${url} names it. Load into a new table, with the column as it should be.`,
        );
    }
    return mergeSchemas(kept, plan.after).fields;
  }

  /** `after` is the plan's, annotated. */
  updatesToAlter({ altered }: AlterPlan, after: Field[]): Update[] {
    return [...this.schemaUpdates(withoutDropped(after)), ...propertyUpdates({ [ALTERED]: JSON.stringify(altered) })];
  }

  private schemaUpdates(fields: Field[]): Update[] {
    const { schemas, properties, 'last-column-id': lastId } = this.metadata;
    const current = schemaOf(this.metadata);
    const own =
      fields.length > 0
        ? toIcebergFields(fields, fieldsById({ type: 'struct', fields: current?.fields ?? [] }))
        : [{ ...PLACEHOLDER, id: lastId + 1 }];
    const nodes = nodesOf(fields);
    const sources = JSON.stringify(
      Object.fromEntries(nodes.flatMap(({ id, source }) => (source === undefined ? [] : [[id, source]]))),
    );
    const named = propertyUpdates(sources === (properties[SOURCE_NAMES] ?? '{}') ? {} : { [SOURCE_NAMES]: sources });
    // A catalog gives a schema that the table has had before its old id.
    const twin = schemas.find(
      (it) =>
        isDeepStrictEqual(it.fields, own) &&
        String(it['identifier-field-ids'] ?? '') === String(current?.['identifier-field-ids'] ?? ''),
    );
    if (twin)
      return twin === current ? named : [{ action: 'set-current-schema', 'schema-id': twin['schema-id'] }, ...named];
    const schema = {
      ...current,
      type: 'struct',
      'schema-id': nextId(schemas.map((it) => it['schema-id'])),
      fields: own,
    };
    return [
      {
        action: 'add-schema',
        schema,
        'last-column-id': [...nodes, ...own].reduce((last, { id }) => Math.max(last, id), lastId),
      },
      { action: 'set-current-schema', 'schema-id': LAST_ADDED },
      ...named,
    ];
  }

  private specUpdates(fields: Field[]): Update[] {
    const { metadata } = this;
    const keys = fields.length > 0 ? boundKeys(this.keys, fields) : [];
    if (keys.length === 0 && specOf(metadata)) return [];
    const taken = new Set(fields.map(({ name }) => name.toLowerCase()));
    const own = keys.map(({ id, source, transform }, at) => {
      const suffix = transform.replace(/\[.*/, '').replace('truncate', 'trunc');
      const name = transform === 'identity' ? source.join('.') : claimName([...source, suffix].join('_'), taken).name;
      return { 'source-id': id, 'field-id': (metadata['last-partition-id'] ?? 999) + at + 1, name, transform };
    });
    const spec = { 'spec-id': nextId(metadata['partition-specs'].map((it) => it['spec-id'])), fields: own };
    return [
      { action: 'add-spec', spec },
      { action: 'set-default-spec', 'spec-id': LAST_ADDED },
    ];
  }

  private keysOfTable(): PartitionKey[] {
    const nodes = nodesOf(this.fields);
    const keys = (specOf(this.metadata)?.fields ?? []).map(({ 'source-id': id, transform, name }) => {
      const node = nodes.find((it) => it.id === id);
      if (!node || !transformOf(transform, node.type))
        throw this.cannotWrite(`the partition transform ${transform} for ${name}`);
      return { source: node.path, transform };
    });
    const spelt = (all: PartitionKey[]) =>
      all
        .flatMap((it) =>
          it.transform === 'void' ? [] : keyText({ ...it, source: nodeFor(it, nodes)?.path ?? it.source }),
        )
        .join(', ');
    const [wanted, actual] = [spelt(this.options.partitionKeys ?? keys), spelt(keys)];
    if (wanted === actual) return keys;
    throw new Refusal(
      `partitionBy is ${wanted || 'empty'}, but ${this.url} is ${actual ? `partitioned by ${actual}` : 'not partitioned'}. ` +
        'Leave the option out, or change the partitioning with another engine.',
    );
  }

  private get dataFolder(): string {
    const name = ['write.data.path', 'write.object-storage.path', 'write.folder-storage.path'].find(
      (it) => it in this.properties,
    );
    if (!name) return 'data/';
    const [root, folder] = [
      normalUrl(pathOf(this.metadata, '')),
      `${normalUrl(this.properties[name]).replace(/\/+$/, '')}/`,
    ];
    if (folder.startsWith(root) && !folder.includes('/../')) return folder.slice(root.length);
    throw this.cannotWrite(`a ${name} outside its location`);
  }

  private isTaken(name: string): boolean {
    return (
      name === PLACEHOLDER.name ||
      this.metadata['partition-specs'].some(({ fields }) => fields.some((it) => it.name === name))
    );
  }

  private cannotWrite(what: string): Refusal {
    return new Refusal(`Longshore cannot write to ${this.url}, which uses ${what}. Load into another table.`);
  }
}

const nextId = (ids: number[]) => Math.max(-1, ...ids) + 1;

const claimedFileColumns = (metadata: Metadata) => [lineageIn(claimsIn(metadata))?.file ?? []].flat();

export const propertyUpdates = (updates: Metadata['properties']): Update[] =>
  Object.keys(updates).length > 0 ? [{ action: 'set-properties', updates }] : [];
