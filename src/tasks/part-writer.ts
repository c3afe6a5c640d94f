import { randomUUID } from 'node:crypto';
import type { RecordBatch, WriterProperties } from 'parquet-wasm';
import { toArrowStream } from '../columns/arrow.js';
import type { Column } from '../columns/column.js';
import { parquet } from '../columns/libraries.js';
import { Statistics } from '../columns/statistics.js';
import type { ObjectStore } from '../storage/store.js';
import { deleteParts } from './delete-parts.js';
import type { Part } from './task.js';

const { Compression, EnabledStatistics, Table, transformParquetStream, WriterPropertiesBuilder } = parquet;

// A part is held in memory until it is whole, so that a failed upload can be repeated.
const PART_BYTES = 48 << 20;
const ROW_GROUP_BYTES = 16 << 20;
/** A column with more distinct values than fit here gains little from a dictionary, and it doubles the time. */
const DICTIONARY_BYTES = 64 << 10;

/**
 * The log has bounds for every type, so the footer repeats only the cheap ones: all of them cost a quarter of the
 * encoding. Never floats, whose bounds there leave NaN out, so that engines would skip the rows that hold it.
 */
const BOUNDED_IN_FOOTER = new Set(['integer', 'long', 'date', 'timestamp', 'timestamp_ntz']);

/** Turns chunks of rows into Parquet files in a table's folder. */
export class PartWriter {
  private readonly parts: Part[] = [];
  private open: Encoder | undefined;

  constructor(private readonly table: ObjectStore) {}

  async write(root: Column, length: number): Promise<void> {
    this.open ??= new Encoder(root);
    await this.open.add(length);
    if (this.open.size >= PART_BYTES) await this.finish();
  }

  async finish(): Promise<Part[]> {
    const encoder = this.open;
    this.open = undefined;
    if (encoder) {
      const bytes = await encoder.finish();
      const { statistics } = encoder;
      const path = `part-${randomUUID()}.snappy.parquet`;
      await this.table.write(path, bytes);
      this.parts.push({ path, size: bytes.length, rows: statistics.rows, stats: statistics.toJson() });
    }
    return this.parts;
  }

  async discard(): Promise<void> {
    // Finishing is the only way to free the encoder's WebAssembly memory.
    await this.open?.finish().catch(() => {});
    this.open = undefined;
    await deleteParts(this.table, this.parts.splice(0));
  }
}

function propertiesFor(root: Column): WriterProperties {
  let builder = new WriterPropertiesBuilder()
    .setCompression(Compression.SNAPPY)
    .setStatisticsEnabled(EnabledStatistics.None)
    .setDictionaryPageSizeLimit(DICTIONARY_BYTES)
    .setMaxRowGroupBytes(ROW_GROUP_BYTES);
  for (const { field, kind } of root.children) {
    if (field && BOUNDED_IN_FOOTER.has(kind))
      builder = builder.setColumnStatisticsEnabled(field.name, EnabledStatistics.Chunk);
  }
  return builder.build();
}

class Encoder {
  readonly statistics: Statistics;
  size = 0;
  private readonly input: WritableStreamDefaultWriter<RecordBatch>;
  private readonly output: Promise<Buffer>;

  constructor(private readonly root: Column) {
    this.statistics = new Statistics(root);
    const { readable, writable } = new TransformStream<RecordBatch, RecordBatch>();
    this.input = writable.getWriter();
    this.output = this.collect(readable);
    this.output.catch(() => {}); // Reported by `add` or `finish`.
  }

  async add(length: number): Promise<void> {
    this.statistics.add(length);
    const table = Table.fromIPCStream(toArrowStream(this.root, length));
    const [batch] = table.recordBatches();
    table.free();
    await Promise.race([this.input.write(batch), this.output]);
  }

  finish(): Promise<Buffer> {
    this.input.close().catch(() => {});
    return this.output;
  }

  private async collect(batches: ReadableStream<RecordBatch>): Promise<Buffer> {
    const chunks: Uint8Array[] = [];
    for await (const chunk of await transformParquetStream(batches, propertiesFor(this.root))) {
      chunks.push(chunk);
      this.size += chunk.length;
    }
    return Buffer.concat(chunks);
  }
}
