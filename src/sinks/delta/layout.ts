import { byteSize } from '../../option-values.js';
import type { Compression, EncoderOptions } from '../../parquet/encoder.js';
import { type Field, findField } from '../../schema/data-type.js';
import { columnName } from '../../schema/names.js';
import type { TableLayout } from '../lake/data-files.js';
import type { Wishes } from '../lake/options.js';
import { usualFileSize } from '../lake/options.js';
import type { Metadata } from './actions.js';
import { clusteringColumns } from './clustering.js';
import { storedFields } from './schema.js';
import type { Snapshot } from './snapshot.js';

/** By the values of `delta.parquet.compression.codec`. The protocol lets a writer that lacks a codec use another. */
export const CODECS: Record<string, Compression | undefined> = {
  snappy: 'snappy',
  zstd: 'zstd',
  gzip: 'gzip',
  uncompressed: 'uncompressed',
  none: 'uncompressed',
};

const FILE_KEYS = ['file_path', 'file_name'];

/** How files are written for a table as it stands. */
export function tableLayout(
  { protocol, metadata, domains }: Pick<Snapshot, 'protocol' | 'metadata' | 'domains'>,
  wishes: Wishes & { clusterBy?: string[] } = {},
): TableLayout {
  if (!protocol || !metadata) throw new Error('There is no table yet.');
  const { configuration, partitionColumns } = metadata;
  const fields = storedFields(metadata, protocol);
  return {
    kind: 'parquet',
    fields,
    partitionBy: partitionColumns.map((name) => findField(fields, name)?.name ?? name),
    compression:
      wishes.compression ?? CODECS[configuration['delta.parquet.compression.codec']?.toLowerCase()] ?? 'snappy',
    targetFileSize:
      wishes.targetFileSize ?? byteSize.safeParse(configuration['delta.targetFileSize']).data ?? usualFileSize(wishes),
    indexed: indexedColumns(configuration, fields, clusteringColumns(domains), wishes),
  };
}

/** `clustered` are paths of stored names. The result has the columns' own names. */
function indexedColumns(
  configuration: Metadata['configuration'],
  fields: Field[],
  clustered: string[][],
  { merge, clusterBy = [] }: Wishes & { clusterBy?: string[] },
): EncoderOptions['indexed'] {
  const listed = configuration['delta.dataSkippingStatsColumns'];
  const count = Number(configuration['delta.dataSkippingNumIndexedCols'] ?? 32);
  const paths = [
    ...clustered.map((path) => resolve(fields, path, (field) => field.stored?.name ?? field.name)),
    // A new table has not named them yet.
    ...clusterBy.flatMap((name) =>
      [[name], name.split('.')].map((path) => resolve(fields, path, (field) => field.name)),
    ),
    // A merge finds its files by these.
    ...(merge?.keys ?? []).map((key) => resolve(fields, [columnName(key)], (field) => field.name)),
    ...parseColumnList(listed ?? '').map((path) => resolve(fields, path, (field) => field.name)),
    // Replacing a file's rows looks for them by these.
    ...fields
      .filter(({ type }) => listed === undefined && type.kind === 'struct')
      .flatMap(({ name }) => FILE_KEYS.map((key) => resolve(fields, [name, key], (field) => field.name))),
  ].filter((path) => path !== undefined);
  return { count: listed !== undefined ? 0 : count >= 0 ? count : Number.MAX_SAFE_INTEGER, paths };
}

/** Such as "a, b.c, `d.e`". */
function parseColumnList(list: string): string[][] {
  return (list.match(/(?:`[^`]*`|[^,`])+/g) ?? []).map((column) =>
    (column.trim().match(/(?:`[^`]*`)+|[^.`]+/g) ?? []).map((step) => step.replace(/^`|`$/g, '').replaceAll('``', '`')),
  );
}

function resolve(fields: Field[], [step, ...rest]: string[], nameOf: (field: Field) => string): string[] | undefined {
  const field = fields.find((it) => nameOf(it).toLowerCase() === step?.toLowerCase());
  if (!field || rest.length === 0) return field && [field.name];
  const inner = field.type.kind === 'struct' ? resolve(field.type.fields, rest, nameOf) : undefined;
  return inner && [field.name, ...inner];
}
