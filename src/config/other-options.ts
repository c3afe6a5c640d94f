// Auto Loader's options that have no setting of their own here. None is ignored in silence.

export const ALIASES: Record<string, string> = {
  fileNamePattern: 'pathGlobFilter',
  delimiter: 'sep',
  charset: 'encoding',
  inferSchema: 'inferColumnTypes',
  parserCaseSensitive: 'readerCaseSensitive',
};

const PROTOCOL = { why: 'A table gets the lowest protocol that its columns and properties need.' };
const ONLY_FOR_WRITING = { why: 'It is an option for writing XML.' };

/** Accepted with a warning, as they cannot matter here. `quietFor` is the value that asks for what happens anyway. */
export const NEEDLESS: Record<string, { why: string; quietFor?: string }> = {
  schemaLocation: { why: 'The schema is kept in the checkpoint.' },
  mergeSchema: { why: "The table's schema always follows the stream's." },
  recursiveFileLookup: { why: 'Folders are always searched to any depth.', quietFor: 'true' },
  ignoreMissingFiles: {
    why: 'A file that vanishes is recorded as missing, and never stops the stream.',
    quietFor: 'true',
  },
  useIncrementalListing: {
    why: 'A bucket is always both looked at after its newest files and listed in full.',
    quietFor: 'false',
  },
  validateOptions: { why: 'Options are always checked.', quietFor: 'true' },
  samplingRatio: { why: 'Every row counts towards the schema.', quietFor: '1.0' },
  inputBufferSize: { why: 'The buffer grows to fit a record, up to maxRecordSize.' },
  maxNumLen: { why: 'A number of any length is read in linear time, and rescued if it does not fit.' },
  maxStringLen: { why: 'Strings are bounded by maxRecordSize.' },
  upgradeExceptionAsBadRecord: { why: 'A value that does not fit its column is always rescued.', quietFor: 'false' },
  timeFormat: { why: 'There is no TIME type, so a time of day is a STRING.' },
  extension: { why: 'With format set, a file may have any name. To choose files by name, set pathGlobFilter.' },
  rootTag: ONLY_FOR_WRITING,
  declaration: ONLY_FOR_WRITING,
  arrayElementName: ONLY_FOR_WRITING,
  validateName: ONLY_FOR_WRITING,
  compression: {
    why: "Compression is recognised from each file's first bytes or its name. The table's is sink.compression.",
  },
  restrictNotificationSetupToSameAWSAccountId: { why: "The queue that setup makes accepts only the source's bucket." },
  recursiveFieldMaxDepth: { why: 'A record inside itself is kept whole, as JSON text.' },
  avroSchemaEvolutionMode: { why: 'schemaEvolutionMode applies to Avro too.', quietFor: 'none' },
  maxCachedFiles: { why: 'Every file that is found is kept in the index.' },
  discardCachedInputRatio: { why: 'Every file that is found is kept in the index.' },
  queryName: { why: "A stream's name is its key in the config, or --name." },
  overwriteSchema: {
    why: 'Columns are added as they appear. To drop one or change its type, use "longshore alter".',
    quietFor: 'false',
  },
  'delta.minReaderVersion': PROTOCOL,
  'delta.minWriterVersion': PROTOCOL,
  listOnStart: { why: 'Every start lists the source in full.', quietFor: 'true' },
};

export const REFUSED: Record<string, string> = {
  useManagedFileEvents: 'It needs Databricks.',
  'databricks.serviceCredential': "It needs Databricks. Use the cloud SDK's own credentials.",
  pathRewrites: 'Give each bucket a source or a stream. They can share a queue and a table.',
  fileNameOnly: 'A file is known by its path below the source. If the source has moved, use --source-moved.',
  sourceArchiveDir: 'Set cleanSource=MOVE and cleanSource.moveDestination.',
  ignoredPathSegmentRegex:
    'Names that start with . or _ are always hidden. Narrow the files with pathGlobFilter or a glob.',
  outputMode: 'For complete, set sink.mode=overwrite. For update, set sink.mode=upsert and its keys.',
  operation: 'Sheets are read, not listed. Name one in dataAddress.',
  rowValidationXSDPath:
    'Rows are not checked against an XSD. Give the types as schemaHints, and what does not fit is rescued.',
};

/** What the reference adds to the reason for a needless or refused option. */
export const REMARKS: Record<string, string> = {
  useIncrementalListing: 'See [how files are found](buckets.md#finding-files).',
  sourceArchiveDir: "This is Spark's name for `cleanSource.moveDestination`.",
};

/** The value of a refused option that asks for what happens anyway, in lower case. */
export const HARMLESS: Record<string, string> = {
  useManagedFileEvents: 'false',
  fileNameOnly: 'false',
  ignoredPathSegmentRegex: '^[._]',
  operation: 'readsheet',
  outputMode: 'append',
};

/** Of Spark's `writeStream`, so they may be written for the sink too. */
export const FOR_WRITING =
  /^(sink\.)?(properties\.)?(outputMode|queryName|mergeSchema|overwriteSchema|delta\.min(Reader|Writer)Version)$/i;
