/** Named as in Delta's schema. */
export const SIMPLE_KINDS = [
  'string',
  'binary',
  'boolean',
  'byte',
  'short',
  'integer',
  'long',
  'float',
  'double',
  'date',
  'timestamp',
  'timestamp_ntz',
  'variant',
] as const;

export type SimpleKind = (typeof SIMPLE_KINDS)[number];

export type DataType =
  | { kind: SimpleKind }
  | { kind: 'decimal'; precision: number; scale: number }
  | { kind: 'struct'; fields: Field[] }
  /** `required`, in a sink's layout: the table allows no null among the elements or values. */
  | { kind: 'array'; element: DataType; required?: true }
  | { kind: 'map'; key: DataType; value: DataType; required?: true };

/** Longshore makes every field nullable: a value that does not fit has to leave a null behind. */
export interface Field {
  name: string;
  type: DataType;
  /** The name in the files, where it could not be the column's. */
  source?: string;
  /** Every name that fills it, once it has been renamed or merged with another column. */
  aliases?: string[];
  /** Where `source` is its name in a table's own files: the name that the stream's files have for it. */
  rescuedAs?: string;
  /** The user has dropped it. It takes its values as text, so that none is rescued, and no sink gets them. */
  isDropped?: true;
  /** The user chose this type, rather than inference. */
  declared?: boolean;
  comment?: string;
  /** In a sink's layout: its name and id in Parquet files, where the table maps its columns. */
  stored?: {
    name: string;
    id: number /** Those of its elements, keys and values, outermost first. */;
    innerIds?: number[];
  };
  /** In a sink's layout: the table allows no null here. */
  required?: boolean;
  /** In a sink's layout: Longshore fills it with each row's file, or with the time of loading. */
  isLineage?: boolean;
}

export const STRING: DataType = { kind: 'string' };
export const VARIANT: DataType = { kind: 'variant' };
export const MAX_DECIMAL_DIGITS = 38;

export function sourceName(field: Field): string {
  return field.source ?? field.name;
}

/** The key under which its values are rescued. */
export const rescuedName = (field: Field) => field.rescuedAs ?? field.aliases?.[0] ?? sourceName(field);

export function findField(fields: Field[], name: string): Field | undefined {
  return fields.find((field) => field.name.toLowerCase() === name.toLowerCase());
}

/** The types one level down. */
export function innerTypes(type: DataType): DataType[] {
  switch (type.kind) {
    case 'struct':
      return type.fields.map((field) => field.type);
    case 'array':
      return [type.element];
    case 'map':
      return [type.key, type.value];
    default:
      return [];
  }
}

export function usesKind(type: DataType, kind: DataType['kind']): boolean {
  return type.kind === kind || innerTypes(type).some((inner) => usesKind(inner, kind));
}

/** Named fields at every depth. */
export function countFields(type: DataType): number {
  const own = type.kind === 'struct' ? type.fields.length : 0;
  return innerTypes(type).reduce((sum, inner) => sum + countFields(inner), own);
}

export function struct(fields: Field[]): DataType {
  return { kind: 'struct', fields };
}

/** For a sink that has no VARIANT, and holds JSON text in its place. */
export function withoutVariants(fields: Field[]): Field[] {
  const plain = (type: DataType): DataType => {
    if (type.kind === 'array') return { ...type, element: plain(type.element) };
    if (type.kind === 'map') return { ...type, value: plain(type.value) };
    return type.kind === 'variant' ? STRING : type;
  };
  return mapFields(fields, (field) => ({ ...field, type: plain(field.type) }));
}

/** Changes the fields at every depth. */
export function mapFields(fields: Field[], change: (field: Field) => Field): Field[] {
  const inside = (type: DataType): DataType => {
    if (type.kind === 'struct') return struct(mapFields(type.fields, change));
    if (type.kind === 'array') return { ...type, element: inside(type.element) };
    return type.kind === 'map' ? { ...type, key: inside(type.key), value: inside(type.value) } : type;
  };
  return fields.map((field) => change({ ...field, type: inside(field.type) }));
}

export function withoutDropped(fields: Field[]): Field[] {
  const kept = (all: Field[]) => all.filter(({ isDropped }) => !isDropped);
  const prune = (type: DataType): DataType => {
    if (type.kind === 'struct') return struct(kept(type.fields));
    if (type.kind === 'array') return { ...type, element: prune(type.element) };
    return type.kind === 'map' ? { ...type, value: prune(type.value) } : type;
  };
  return mapFields(kept(fields), (field) => ({ ...field, type: prune(field.type) }));
}

export function hasDropped(type: DataType): boolean {
  return (type.kind === 'struct' && type.fields.some((it) => it.isDropped)) || innerTypes(type).some(hasDropped);
}

/** The type one step down: that of a field, or of `element`, `key` or `value`. */
export function typeBelow(type: DataType | undefined, step: string): DataType | undefined {
  if (type?.kind === 'struct') return findField(type.fields, step)?.type;
  if (type?.kind === 'array') return step === 'element' ? type.element : undefined;
  return type?.kind === 'map' && (step === 'key' || step === 'value') ? type[step] : undefined;
}

export const typeAt = (fields: Field[], path: string[]) => path.reduce<DataType | undefined>(typeBelow, struct(fields));

export const storedName = (field: Field) => field.stored?.name ?? field.name;
