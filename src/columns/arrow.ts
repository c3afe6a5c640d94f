import type * as Arrow from 'apache-arrow';
import type { DataType } from '../schema/data-type.js';
import { Bytes } from './bytes.js';
import type { Column } from './column.js';
import { arrow } from './libraries.js';

type MapEntry = { key: Arrow.DataType; value: Arrow.DataType };

const stream = new Bytes();

/** Writes into one buffer that is used again, where the library's own way allocates every chunk twice. */
class StreamWriter extends arrow.RecordBatchStreamWriter {
  protected override _write(chunk: ArrayBufferView): this {
    stream.append(new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength));
    return this;
  }
}

/** The first `length` rows of a struct's columns, in Arrow's stream format. Valid until the next call. */
export function toArrowStream(root: Column, length: number): Uint8Array {
  const type = arrowType(root.type) as Arrow.Struct;
  const children = root.children.map((child, index) => toData(child, type.children[index].type, length));
  const data = arrow.makeData({ type, length, nullCount: 0, children });
  stream.length = 0;
  new StreamWriter().writeAll([new arrow.RecordBatch(new arrow.Schema(type.children), data)]);
  return stream.buffer.subarray(0, stream.length);
}

function arrowType(type: DataType): Arrow.DataType {
  switch (type.kind) {
    case 'string':
      return new arrow.Utf8();
    case 'binary':
      return new arrow.Binary();
    case 'boolean':
      return new arrow.Bool();
    case 'byte':
      return new arrow.Int8();
    case 'short':
      return new arrow.Int16();
    case 'integer':
      return new arrow.Int32();
    case 'long':
      return new arrow.Int64();
    case 'float':
      return new arrow.Float32();
    case 'double':
      return new arrow.Float64();
    case 'date':
      return new arrow.DateDay();
    case 'timestamp':
      return new arrow.TimestampMicrosecond('UTC');
    case 'timestamp_ntz':
      return new arrow.TimestampMicrosecond();
    case 'decimal':
      return new arrow.Decimal(type.scale, type.precision, 128);
    case 'struct':
      return new arrow.Struct(type.fields.map((field) => new arrow.Field(field.name, arrowType(field.type), true)));
    case 'array':
      return new arrow.List(new arrow.Field('element', arrowType(type.element), true));
    case 'map': {
      const key = new arrow.Field('key', arrowType(type.key), false);
      const value = new arrow.Field('value', arrowType(type.value), true);
      return new arrow.Map_(new arrow.Field('key_value', new arrow.Struct<MapEntry>([key, value]), false));
    }
  }
}

/** Shares the column's memory wherever the layouts agree. */
function toData(column: Column, type: Arrow.DataType, length: number): Arrow.Data {
  column.padTo(length);
  const { words, children } = column;
  const make = (offsets?: Int32Array, values?: ArrayLike<number | bigint>, inner: Arrow.Data[] = []) =>
    new arrow.Data(type, 0, length, -1, [offsets, values, column.validity] as never, inner);
  const childrenOf = (parent: Arrow.DataType, rows: number) =>
    children.map((child, index) => toData(child, parent.children[index].type, rows));

  switch (column.kind) {
    case 'string':
    case 'binary':
      return make(words.subarray(0, length + 1), column.data.buffer.subarray(0, words[length]));
    case 'boolean': {
      const bits = new Uint8Array((length + 7) >> 3);
      for (let row = 0; row < length; row++) bits[row >> 3] |= (words[row] & 1) << (row & 7);
      return make(undefined, bits);
    }
    case 'byte':
      return make(undefined, new Int8Array(words.subarray(0, length)));
    case 'short':
      return make(undefined, new Int16Array(words.subarray(0, length)));
    case 'integer':
    case 'date':
      return make(undefined, words.subarray(0, length));
    case 'long':
    case 'timestamp':
    case 'timestamp_ntz':
      return make(undefined, new BigInt64Array(words.buffer, 0, length));
    case 'float':
      return make(undefined, new Float32Array(column.doubles.subarray(0, length)));
    case 'double':
      return make(undefined, column.doubles.subarray(0, length));
    case 'decimal':
      return make(undefined, new Uint32Array(words.buffer, 0, 4 * length));
    case 'struct':
      return make(undefined, undefined, childrenOf(type, length));
    case 'array':
      return make(words.subarray(0, length + 1), undefined, childrenOf(type, words[length]));
    case 'map': {
      const entry = type.children[0].type as Arrow.Struct;
      const count = words[length];
      const entries = arrow.makeData({ type: entry, length: count, nullCount: 0, children: childrenOf(entry, count) });
      return make(words.subarray(0, length + 1), undefined, [entries]);
    }
  }
}
