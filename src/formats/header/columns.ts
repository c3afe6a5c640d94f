import type { Column } from '../../columns/column.js';
import type { Rows } from '../../columns/rows.js';
import { sourceName } from '../../schema/data-type.js';
import { groupedBy, headerKey } from '../../schema/names.js';
import type { ReadContext } from '../reader.js';

/** Characters that show as nothing. The joiners are not among them, as some scripts spell with those. */
const INVISIBLE = /[\u00AD\u200B\u200E\u200F\u2060\uFEFF]/g;

const ofSchema = new WeakMap<Rows, Map<string, string[]>>();

/** What a stream knows of its columns while it reads one file. */
export class KnownColumns {
  /** Those of earlier files, or of a given schema. Hints alone do not say what a header should hold. */
  readonly settled: string[];
  private settledKeys: Set<string> | undefined;
  /** The names in the schema, by their `headerKey`. */
  private readonly spellings: Map<string, string[]>;

  constructor(
    private readonly rows: Rows,
    { hasGivenSchema }: ReadContext,
  ) {
    const given = hasGivenSchema ? namesOf(rows.dataColumns) : undefined;
    // In an archive, the first member may be all that came before.
    this.settled = rows.whole ? [] : (given ?? rows.rules.earlier?.columns ?? rows.tally.header?.names ?? []);
    this.spellings = ofSchema.get(rows) ?? spellingsIn(rows);
    ofSchema.set(rows, this.spellings);
  }

  /** The table was loaded from files with no header. */
  get goByPosition(): boolean {
    return this.settled.includes('_c0') && this.settled.every((name) => name.startsWith('_'));
  }

  has(name: string): boolean {
    if (this.isBound(name)) return true;
    this.settledKeys ??= new Set(this.settled.map(headerKey));
    const key = headerKey(name);
    return this.settledKeys.has(key) || this.spellings.has(key);
  }

  count(cells: string[]): number {
    return new Set(cells.filter((cell) => cell !== '' && this.has(cell))).size;
  }

  /** Whether most of the cells name a column, or most of the columns are named. */
  areNamedBy(cells: string[]): boolean {
    return 2 * this.count(cells) > Math.min(cells.filter(Boolean).length, this.settled.length || Infinity);
  }

  /** Spells a header's names as their columns do. Names that differ within one header stay apart. */
  respell(header: string[]): string[] {
    const { rows, isBound } = this;
    if (header.every(isBound)) return header;
    const names = header.map((name) => (isBound(name) ? name : name.replace(INVISIBLE, '').trim()));
    rows.looseNames.clear();
    const alike = groupedBy(new Set(names), headerKey);
    return names.map((name) => {
      if (name === '' || isBound(name)) return name;
      const key = headerKey(name);
      const isAlone = alike.get(key)?.length === 1;
      const columns = this.spellings.get(key) ?? [];
      if (isAlone && columns.length === 1) return columns[0];
      if (isAlone && columns.length === 0) rows.looseNames.add(name);
      return name;
    });
  }

  private readonly isBound = (name: string) => typeof this.rows.target(this.rows.root, name) === 'object';
}

const namesOf = (columns: Column[]) => columns.flatMap(({ field }) => (field ? sourceName(field) : []));

function spellingsIn(rows: Rows): Map<string, string[]> {
  const names = namesOf(rows.root.children);
  return groupedBy(
    names.filter((name) => typeof rows.target(rows.root, name) === 'object'),
    headerKey,
  );
}
