import type { Column, Table, TableInput } from '@aws-sdk/client-glue';
import type { DataType, Field } from '../../schema/data-type.js';
import { backticked } from '../../schema/names.js';

// Athena, Trino and Spark know a Delta table by this provider, and find it by the SerDe's `path`. They take its schema
// and partitions from its log. The columns here serve the console, views and Lake Formation.
const PROVIDER = 'spark.sql.sources.provider';

/** Glue's limits. */
const MAX_TYPE_LENGTH = 131_072;
const MAX_COMMENT_LENGTH = 255;

const HIVE_NAMES: Partial<Record<DataType['kind'], string>> = {
  byte: 'tinyint',
  short: 'smallint',
  integer: 'int',
  long: 'bigint',
  timestamp_ntz: 'timestamp',
  variant: 'struct<value:binary,metadata:binary>',
};

function hiveType(type: DataType): string {
  switch (type.kind) {
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`;
    case 'array':
      return `array<${hiveType(type.element)}>`;
    case 'map':
      return `map<${hiveType(type.key)},${hiveType(type.value)}>`;
    case 'struct':
      return `struct<${type.fields.map((it) => `${memberName(it.name)}:${hiveType(it.type)}`).join(',')}>`;
    default:
      return HIVE_NAMES[type.kind] ?? type.kind;
  }
}

const memberName = (name: string) => (/^\w+$/.test(name) ? name : backticked(name));

/** What others have noted on a column stays. */
export function columnsOf(schema: Field[], existing: Column[] = []): Column[] {
  const known = new Map(existing.map((column) => [column.Name?.toLowerCase(), column]));
  return schema.map(({ name, type, comment }) => {
    const Name = name.toLowerCase();
    const spelt = hiveType(type);
    const Comment = comment?.replace(/\s+/g, ' ').slice(0, MAX_COMMENT_LENGTH).toWellFormed();
    return {
      ...(Comment && { Comment }),
      ...known.get(Name),
      Name,
      Type: spelt.length > MAX_TYPE_LENGTH ? 'string' : spelt,
    };
  });
}

const normal = (url: string) => url.replace(/^s3[an]:/, 's3:').replace(/\/+$/, '');

export function newEntry(name: string, url: string, schema: Field[]): TableInput {
  return {
    Name: name,
    TableType: 'EXTERNAL_TABLE',
    Parameters: { EXTERNAL: 'TRUE', [PROVIDER]: 'delta' },
    PartitionKeys: [],
    StorageDescriptor: {
      Columns: columnsOf(schema),
      Location: normal(url),
      InputFormat: 'org.apache.hadoop.mapred.SequenceFileInputFormat',
      OutputFormat: 'org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat',
      SerdeInfo: {
        SerializationLibrary: 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe',
        Parameters: { 'serialization.format': '1', path: normal(url) },
      },
    },
  };
}

/** Why `entry` is not that of the Delta table at `url`, if it is not. Spark puts only a placeholder in `Location`. */
export function foreignness({ StorageDescriptor: storage, Parameters = {} }: Table, url: string): string | undefined {
  const location = storage?.SerdeInfo?.Parameters?.path ?? storage?.Location;
  if (!location) return 'is a view or a link';
  if (normal(location) !== normal(url)) return `points at ${location}`;
  return [Parameters[PROVIDER], Parameters.table_type].some((it) => it?.toLowerCase() === 'delta')
    ? undefined
    : 'is not a Delta table';
}

/** Undefined if `entry` has these columns already. An update replaces a whole entry, so the rest is carried over. */
export function updatedEntry(entry: Table, schema: Field[]): TableInput | undefined {
  const { Name, Description, Owner, Retention, TableType, Parameters, PartitionKeys = [], StorageDescriptor } = entry;
  const keys = new Set(PartitionKeys.map((key) => key.Name?.toLowerCase()));
  const Columns = columnsOf(schema, StorageDescriptor?.Columns).filter((column) => !keys.has(column.Name));
  const outline = (columns: Column[] = []) => JSON.stringify(columns.map((it) => [it.Name, it.Type])).toLowerCase();
  if (outline(Columns) === outline(StorageDescriptor?.Columns)) return undefined;
  const kept = { Name, Description, Owner, Retention, TableType, Parameters, PartitionKeys };
  return { ...kept, StorageDescriptor: { ...StorageDescriptor, Columns } };
}
