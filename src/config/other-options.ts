// Auto Loader's options that have no setting of their own here. None is ignored in silence.

export const ALIASES: Record<string, string> = {
  fileNamePattern: 'pathGlobFilter',
  delimiter: 'sep',
  charset: 'encoding',
  inferSchema: 'inferColumnTypes',
  parserCaseSensitive: 'readerCaseSensitive',
};

/** Accepted with a warning, as they cannot matter here. `quietFor` is the value that asks for what happens anyway. */
export const NEEDLESS: Record<string, { why: string; quietFor?: string }> = {
  schemaLocation: { why: 'The schema is kept in the checkpoint.' },
  mergeSchema: { why: "The table's schema always follows the stream's." },
  multiLine: { why: 'Records may always span lines.', quietFor: 'true' },
  recursiveFileLookup: { why: 'Folders are always searched to any depth.', quietFor: 'true' },
  ignoreMissingFiles: {
    why: 'A file that vanishes is recorded as missing, and never stops the stream.',
    quietFor: 'true',
  },
  useIncrementalListing: { why: 'Every listing is a full one, so that no file is missed.', quietFor: 'false' },
  validateOptions: { why: 'Options are always checked.', quietFor: 'true' },
  listOnStart: { why: 'Every start lists the source in full.', quietFor: 'true' },
};

export const REFUSED: Record<string, string> = {
  useManagedFileEvents: 'It needs Databricks.',
  'databricks.serviceCredential': "It needs Databricks. Use the cloud SDK's own credentials.",
  singleVariantColumn: 'There is no VARIANT type. Leave inferColumnTypes off to keep nested values as JSON text.',
};
