/** The formats whose files carry their own types, with the extensions that imply each. */
export const TYPED_EXTENSIONS = {
  parquet: ['parquet', 'parq'],
  avro: ['avro'],
  orc: ['orc'],
  // The old .xls is listed so that it gets advice.
  excel: ['xlsx', 'xlsm', 'xls'],
} as const;

export type TypedFormat = keyof typeof TYPED_EXTENSIONS;
