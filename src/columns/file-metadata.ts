import { type DataType, STRING, struct } from '../schema/data-type.js';
import type { Column } from './column.js';

/** What a row can say about the file that it came from. */
export interface FileFacts {
  url: string;
  size: number;
  modified: number;
  /** The `key=value` folders that are columns. */
  partitions: Map<string, string | null>;
}

const LONG: DataType = { kind: 'long' };

/** Spark's `_metadata`. */
export const FILE_METADATA = struct([
  { name: 'file_path', type: STRING },
  { name: 'file_name', type: STRING },
  { name: 'file_size', type: LONG },
  { name: 'file_block_start', type: LONG },
  { name: 'file_block_length', type: LONG },
  { name: 'file_modification_time', type: { kind: 'timestamp' } },
]);

export function putFileMetadata(column: Column, row: number, file: FileFacts): void {
  const [path, name, size, blockStart, blockLength, modified] = column.children;
  column.setValid(row);
  path.setString(row, file.url);
  name.setString(row, file.url.slice(file.url.lastIndexOf('/') + 1));
  size.setLong(row, 0, 0, file.size);
  blockStart.setLong(row, 0, 0, 0);
  blockLength.setLong(row, 0, 0, file.size);
  modified.setLong(row, file.modified, 1000, 0);
}
