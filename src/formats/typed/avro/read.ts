import type { Rows } from '../../../columns/rows.js';
import { TypedRows } from '../../../columns/typed-rows.js';
import { ByteSource } from '../../codecs/byte-source.js';
import type { ReadingOptions } from '../../options.js';
import type { Input, ReadContext } from '../../reader.js';
import { rebaseModeOf } from '../calendar.js';
import { Damage } from '../damage.js';
import { Container } from './container.js';
import { AvroDecoder } from './decoder.js';
import { parseAvroSchema } from './schema.js';
import { fileTypeOf } from './types.js';

export async function readAvro(input: Input, rows: Rows, { options }: ReadContext): Promise<void> {
  const source = new ByteSource(input.read());
  try {
    await readContainer(new Container(source, options), rows, options, input.sampleBytes !== undefined);
  } finally {
    await source.close();
  }
}

async function readContainer(file: Container, rows: Rows, options: ReadingOptions, isSample: boolean): Promise<void> {
  await file.readHeader();
  const writer = parseAvroSchema(file.metadata.get('avro.schema') ?? '');
  // Also holds the file's own schema to the limits, where another is read.
  const written = fileTypeOf(writer, options);
  const reader = options.avroSchema === undefined ? writer : parseAvroSchema(options.avroSchema);
  const decoder = new AvroDecoder(writer, reader, rebaseModeOf(file.metadata, options.datetimeRebaseMode), options);
  if (decoder.skipped.size > 0) {
    const names = [...decoder.skipped].slice(0, 10).join(', ');
    rows.tally.warnings.add(`Its fields ${names} are not in avroSchema, so they were not read. Add them to keep them.`);
  }
  let typed: TypedRows | undefined;
  for await (const { count, open } of file.blocks()) {
    if (count > 0) typed ??= new TypedRows(rows, reader === writer ? written : fileTypeOf(reader, options));
    if (typed && isSample) {
      rows.tally.rows += count;
      return;
    }
    const cursor = open();
    for (let left = count; left > 0; left--) {
      typed?.add(decoder.read(cursor));
      if (rows.isFull) await rows.flush();
    }
    if (cursor.left > 0) throw new Damage('a block holds more than its count of records');
    rows.checkSize();
  }
}
