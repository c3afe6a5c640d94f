/** The formats whose files carry their own types, with the extensions that imply each. */
export const TYPED_EXTENSIONS = {
  parquet: ['parquet', 'parq'],
} as const;

export type TypedFormat = keyof typeof TYPED_EXTENSIONS;
