import { type DataType, type Field, STRING, struct } from '../../../schema/data-type.js';

const INT: DataType = { kind: 'integer' };
const LONG: DataType = { kind: 'long' };
const BOOLEAN: DataType = { kind: 'boolean' };
const STRINGS: DataType = { kind: 'array', element: STRING };
const STRING_MAP: DataType = { kind: 'map', key: STRING, value: STRING };

/** Parquet has no empty groups, so what is undefined or has no members is left out. */
function fieldsOf(members: Record<string, DataType | undefined>): Field[] {
  return Object.entries(members).flatMap(([name, type]) =>
    type && !(type.kind === 'struct' && type.fields.length === 0) ? { name, type } : [],
  );
}

const group = (members: Record<string, DataType | undefined>) => struct(fieldsOf(members));

/** The shape of `fields`, with `leaf` in place of all but structs. */
function mirror(fields: Field[], leaf: (type: DataType) => DataType | undefined): DataType {
  const members = fields.map(({ name, type }) => [
    name,
    type.kind === 'struct' ? mirror(type.fields, leaf) : leaf(type),
  ]);
  return group(Object.fromEntries(members));
}

function statisticsOf(fields: Field[]): DataType {
  const bounds = mirror(fields, (type) => (/^(array|map|binary|boolean|variant)$/.test(type.kind) ? undefined : type));
  const nullCount = mirror(fields, () => LONG);
  return group({ numRecords: LONG, minValues: bounds, maxValues: bounds, nullCount, tightBounds: BOOLEAN });
}

/** `parsed` holds the table's columns under their stored names, if statistics and partition values are to be typed. */
export function checkpointSchema(withJsonStats: boolean, parsed?: { data: Field[]; partitions: Field[] }): Field[] {
  const file = {
    path: STRING,
    partitionValues: STRING_MAP,
    size: LONG,
    dataChange: BOOLEAN,
    deletionVector: group({
      storageType: STRING,
      pathOrInlineDv: STRING,
      offset: INT,
      sizeInBytes: INT,
      cardinality: LONG,
    }),
    baseRowId: LONG,
    defaultRowCommitVersion: LONG,
  };
  return fieldsOf({
    protocol: group({ minReaderVersion: INT, minWriterVersion: INT, readerFeatures: STRINGS, writerFeatures: STRINGS }),
    metaData: group({
      id: STRING,
      name: STRING,
      description: STRING,
      format: group({ provider: STRING, options: STRING_MAP }),
      schemaString: STRING,
      partitionColumns: STRINGS,
      configuration: STRING_MAP,
      createdTime: LONG,
    }),
    txn: group({ appId: STRING, version: LONG, lastUpdated: LONG }),
    domainMetadata: group({ domain: STRING, configuration: STRING, removed: BOOLEAN }),
    add: group({
      ...file,
      modificationTime: LONG,
      tags: STRING_MAP,
      clusteringProvider: STRING,
      stats: withJsonStats ? STRING : undefined,
      stats_parsed: parsed && statisticsOf(parsed.data),
      partitionValues_parsed: parsed && struct(parsed.partitions),
    }),
    remove: group({ ...file, deletionTimestamp: LONG, extendedFileMetadata: BOOLEAN }),
  });
}
