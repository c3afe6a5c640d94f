import type * as Arrow from 'apache-arrow';
import { parquet } from '../../columns/libraries.js';
import { mapConcurrently } from '../../concurrency.js';
import type { Part } from '../../loading/task.js';
import { type DataType, type Field, type SimpleKind, struct } from '../../schema/data-type.js';
import { type ObjectStore, readAll, StoreError } from '../../storage/store.js';
import type { Batch, BatchFile } from './batch.js';
import { rowsOf } from './rows.js';

const READS_AT_ONCE = 8;
const ROWS_AT_ONCE = 65_536;

/** The ES module, which is the one that the user's code imports. A static import would be CommonJS in the command. */
let arrow: typeof Arrow;

const simpleTypes = (): Record<SimpleKind, Arrow.DataType> => ({
  string: new arrow.Utf8(),
  variant: new arrow.Utf8(),
  binary: new arrow.Binary(),
  boolean: new arrow.Bool(),
  byte: new arrow.Int8(),
  short: new arrow.Int16(),
  integer: new arrow.Int32(),
  long: new arrow.Int64(),
  float: new arrow.Float32(),
  double: new arrow.Float64(),
  date: new arrow.DateDay(),
  timestamp: new arrow.TimestampMicrosecond('UTC'),
  timestamp_ntz: new arrow.TimestampMicrosecond(),
});

export async function readBatch(
  store: ObjectStore,
  fields: Field[],
  parts: Part[],
  files: BatchFile[],
): Promise<Batch> {
  arrow = await import('apache-arrow');
  const type = arrowType(struct(fields)) as Arrow.Struct;
  const schema = new arrow.Schema(type.children);
  const batches = await mapConcurrently(parts, READS_AT_ONCE, async ({ path }) => {
    const bytes = await readAll(store, path);
    if (!bytes) throw new StoreError('missing', 'read', store.url + path, 'the staged rows were deleted');
    const stored = arrow.tableFromIPC(parquet.readParquet(bytes, { batchSize: ROWS_AT_ONCE }).intoIPCStream());
    return stored.batches.map(({ data }) => new arrow.RecordBatch(schema, conformed(data, type)));
  });
  const table = new arrow.Table(schema, batches.flat());
  return { table, numRows: table.numRows, files, [Symbol.iterator]: () => rowsOf(table) };
}

function arrowType(type: DataType): Arrow.DataType {
  const field = (name: string, inner: DataType, nullable = true) => new arrow.Field(name, arrowType(inner), nullable);
  switch (type.kind) {
    case 'decimal':
      return new arrow.Decimal(type.scale, type.precision, 128);
    case 'struct':
      return new arrow.Struct(type.fields.map((it) => field(it.name, it.type)));
    case 'array':
      return new arrow.List(field('element', type.element));
    case 'map': {
      const entry = new arrow.Struct([field('key', type.key, false), field('value', type.value)]);
      return new arrow.Map_(new arrow.Field('key_value', entry, false));
    }
    default:
      return simpleTypes()[type.kind];
  }
}

/** A part that was written before the batch's schema grew lacks the newer fields, at any depth. */
function conformed<T extends Arrow.DataType>(data: Arrow.Data, type: T): Arrow.Data<T> {
  const children = (type.children ?? []).map(({ name, type: inner }, index) => {
    const stored: Arrow.Field[] = data.type.children;
    const child = data.children[arrow.DataType.isStruct(type) ? stored.findIndex((it) => it.name === name) : index];
    return child ? conformed(child, inner) : nulls(inner, data.length);
  });
  return data.clone<Arrow.DataType>(
    type,
    data.offset,
    data.length,
    data.nullCount,
    data.buffers,
    children,
  ) as Arrow.Data<T>;
}

function nulls(type: Arrow.DataType, length: number): Arrow.Data {
  const isStruct = arrow.DataType.isStruct(type);
  const children = (type.children ?? []).map((child) => nulls(child.type, isStruct ? length : 0));
  const hasOffsets = [arrow.Type.Utf8, arrow.Type.Binary, arrow.Type.List, arrow.Type.Map].includes(type.typeId);
  const values = isStruct
    ? undefined
    : new type.ArrayType(hasOffsets ? 0 : length * (arrow.DataType.isDecimal(type) ? 4 : 1));
  const offsets = hasOffsets ? new Int32Array(length + 1) : undefined;
  return new arrow.Data(type, 0, length, length, [offsets, values, new Uint8Array((length + 7) >> 3)], children);
}
