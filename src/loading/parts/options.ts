import { z } from 'zod';
import { type Declarations, shapeOf } from '../../declared-options.js';
import { byteSize, choice, names } from '../../option-values.js';

/** What is left out is as the table has it, or else the default. */
export const LAYOUT = {
  partitionBy: {
    value: names
      .refine((list) => new Set(list.map((it) => it.toLowerCase())).size === list.length, 'names a column twice')
      .optional(),
    about:
      'Names the top-level columns that partition the sink. Each combination of their values gets a folder, and ' +
      'the columns stay out of the files. For a table that exists, it must agree with the table. An Iceberg table ' +
      'also takes [fields of structs, and transforms](iceberg.md#partitions-and-types) such as `day(placed_at)`.',
    default: 'as the table is, or none',
    see: 'layout.md',
  },
  compression: {
    value: choice('snappy', 'zstd', 'gzip', 'uncompressed').optional(),
    about:
      'Sets the codec of the data files. A file sink also takes `none`. JSON, CSV and text files can be `gzip`, ' +
      '`zstd` or `none`.',
    default:
      "the table's `delta.parquet.compression.codec` or `write.parquet.compression-codec`, or else `snappy` for " +
      'Parquet and `none` for other files',
  },
  targetFileSize: {
    value: byteSize
      .pipe(z.number().max(1 << 30, 'must be at most 1g, as each worker holds a file in memory until it is whole'))
      .optional(),
    about: 'Ends a data file once it passes this size, by at most a few megabytes of rows. It is at most `1g`.',
    default:
      "the table's `delta.targetFileSize` or `write.target-file-size-bytes`, or else `48m`, or `8m` in a table " +
      'that is merged into',
    see: 'layout.md',
  },
} satisfies Declarations;

export const layoutOptions = z.object(shapeOf(LAYOUT));

export const TARGET_FILE_SIZE = 48 << 20;

/** Starts the name of a part that SQL wrote, which tells it from one with rows as they were loaded. */
export const RESULT_PREFIX = 'result-';
