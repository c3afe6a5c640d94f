// The parts of Delta's log entries that Longshore reads or writes. Unknown actions and fields are passed over.

export interface Protocol {
  minReaderVersion: number;
  minWriterVersion: number;
  readerFeatures?: string[] | null;
  writerFeatures?: string[] | null;
}

export interface Metadata {
  id: string;
  format: { provider: string; options: Record<string, string> };
  schemaString: string;
  partitionColumns: string[];
  configuration: Record<string, string>;
  createdTime?: number;
}

export interface AddFile {
  /** A URI, usually relative to the table. */
  path: string;
  partitionValues: Record<string, string | null>;
  size: number;
  modificationTime: number;
  dataChange: boolean;
  stats?: string;
  deletionVector?: { cardinality?: number } | null;
}

export interface Action {
  protocol?: Protocol | null;
  metaData?: Metadata | null;
  add?: AddFile | null;
  remove?: { path: string; dataChange?: boolean } | null;
  txn?: { appId: string; version: number; lastUpdated?: number } | null;
  commitInfo?: { operation?: string; operationParameters?: Record<string, unknown>; [more: string]: unknown } | null;
}
