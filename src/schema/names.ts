import { type Field, sourceName } from './data-type.js';

/** Delta forbids these characters in a column's name, and other engines trip over the remaining controls. */
export function columnName(source: string): string {
  return source.toWellFormed().replace(/[ ,;{}()=\p{Cc}]/gu, '_') || '_';
}

/** Equal for a header's spellings of one name: in any case, and with any spaces, dashes or invisible characters. */
export function headerKey(name: string): string {
  const plain = columnName(name.normalize('NFKC').replace(/\p{Cf}/gu, '')).toLowerCase();
  // `1_2` is not `12`, and `-1` is not `1`.
  return (
    plain.replace(/[\s_-]+/g, (gap, at) =>
      /^\d?\d$/.test((plain[at - 1] ?? '') + (plain[at + gap.length] ?? 'x')) ? '_' : '',
    ) || plain
  );
}

/** Groups items under a key, in their order. */
export function groupedBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** A name for `source` that `taken` (in lower case) does not hold yet, and from now on does. */
export function claimName(source: string, taken: Set<string>): Pick<Field, 'name' | 'source'> {
  const wanted = columnName(source);
  let name = wanted;
  for (let suffix = 2; taken.has(name.toLowerCase()); suffix++) name = `${wanted}_${suffix}`;
  taken.add(name.toLowerCase());
  return name === source ? { name } : { name, source };
}

/** Finds the field that a name in a file stands for. Decoding and evolution must agree on this. */
export class FieldMatcher {
  private readonly exact = new Map<string, Field>();
  private readonly folded = new Map<string, Field>();

  constructor(
    fields: Field[],
    private readonly caseSensitive: boolean,
  ) {
    for (const field of fields) this.add(field);
  }

  add(field: Field): void {
    for (const name of [sourceName(field), ...(field.aliases ?? [])]) {
      this.exact.set(name, field);
      this.folded.set(name.toLowerCase(), field);
    }
  }

  /** `case` means that only the letter case differs: the value is rescued, and gets no column of its own. */
  match(key: string): Field | 'case' | undefined {
    const field = this.exact.get(key);
    if (field) return field;
    const similar = this.folded.get(key.toLowerCase());
    if (similar) return this.caseSensitive && !similar.isDropped ? 'case' : similar;
    // Users declare `first_name` for the header `first name`, as that is the column they get.
    const name = columnName(key);
    const declared = this.caseSensitive ? this.exact.get(name) : this.folded.get(name.toLowerCase());
    return declared?.declared ? declared : undefined;
  }
}

/** As Spark, Hive and MySQL quote a name. */
export const backticked = (name: string) => `\`${name.replaceAll('`', '``')}\``;
