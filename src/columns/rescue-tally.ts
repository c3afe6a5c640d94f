import type { Advice } from './advice.js';
import type { Column } from './column.js';
import type { Rows } from './rows.js';

export const RESCUE_REASONS = ['newField', 'typeMismatch', 'letterCase', 'duplicate', 'corruptRecord'] as const;

/** The key that marks a CSV row with too few cells. */
export const MISSING_CELLS = '_missing_cells';

type Reason = (typeof RESCUE_REASONS)[number];

/** How many values were rescued at one place, for one reason. It goes into receipts, so it holds none of them. */
export interface RescueCount {
  /** As the files spell it. Empty for all those past the limit on places. */
  column: string;
  reason: Reason;
  count: number;
}

// These bound what rescues add to a receipt, whatever the data.
const MAX_PLACES = 50;
const MAX_TEXT = 200;

/** Sums counts in bounded memory. */
export class RescueTally {
  private readonly places = new Map<string, RescueCount>();

  get counts(): RescueCount[] {
    return [...this.places.values()];
  }

  merge(counts: RescueCount[]): this {
    for (const { column, reason, count } of counts) this.place(column, reason).count += count;
    return this;
  }

  /**
   * Counts the faults among the rescued members of the row being ended, and tells whether there was one. The reasons
   * are read off the columns, so no reader has to give them.
   */
  addRow(rows: Rows, members: [key: string, json: string][], advice: Advice | undefined): boolean {
    const seen = new Set<string>();
    let hasFault = false;
    const note = (column: string, reason: Reason) => {
      this.place(column, reason).count++;
      hasFault = true;
    };
    const visit = { rows, note, advice };
    for (const [key, json] of members) {
      if (key === rows.rules.corruptColumn || key === MISSING_CELLS) note(key, 'corruptRecord');
      else if (seen.has(key)) note(key, 'duplicate');
      else visitMember(visit, rows.root, rows.length, key, key, () => JSON.parse(json), mayBeHollow(json));
      seen.add(key);
    }
    return hasFault;
  }

  private place(name: string, reason: Reason): RescueCount {
    const hasRoom = this.places.size < MAX_PLACES || this.places.has(`${reason} ${name}`);
    const column = hasRoom && name.length <= MAX_TEXT ? name : '';
    const place = this.places.get(`${reason} ${column}`) ?? { column, reason, count: 0 };
    if (place.count === 0) this.places.set(`${reason} ${column}`, place);
    return place;
  }
}

interface Visit {
  rows: Rows;
  note(column: string, reason: Reason): void;
  advice: Advice | undefined;
}

/** Spares most values the parsing. */
const mayBeHollow = (json: string) => /(null|[[{])[\]}]*$/.test(json.slice(-64));

/** Nothing but nulls and empty containers, which show no type. */
function isHollow(value: unknown): boolean {
  return value === null || (typeof value === 'object' && Object.values(value).every(isHollow));
}

function visitMember(
  visit: Visit,
  parent: Column,
  row: number,
  key: string,
  path: string,
  read: () => unknown,
  mayAwaitType = true,
): void {
  const { whole, root } = visit.rows;
  const target = (parent === root && key === whole?.name && whole.column) || visit.rows.target(parent, key);
  if (typeof target === 'object') visitValue(visit, target, row, path, read);
  else if (!(mayAwaitType && visit.rows.rules.readsSource && isHollow(read())))
    visit.note(path, target === 'case' ? 'letterCase' : 'newField');
}

/** A value that did not fit left a null behind. One whose column is filled came second, or is a time that was cut. */
function visitValue(visit: Visit, column: Column, row: number, path: string, read: () => unknown): void {
  const { rows, advice } = visit;
  const isFilled = row < column.length && column.isValid(row);
  const value = isFilled && column.children.length > 0 ? read() : undefined;
  if (isFilled && rows.cutTimes.has(column)) advice?.cutTime(column);
  else if (column.kind === 'map' && isFilled && hasOnlyCutTimes(rows, column, row, value))
    advice?.cutTime(column.children[1]);
  else if (!isFilled || column.kind === 'map' || column.kind === 'variant') {
    visit.note(path, 'typeMismatch');
    advice?.misfit(column, read);
  } else if (typeof value !== 'object' || value === null) {
    visit.note(path, 'duplicate');
    advice?.repeated(column);
  } else if (column.kind === 'struct') visitMembers(visit, column, row, path, value);
  else {
    for (const [at, element] of Object.values(value).entries()) {
      if (element !== null) visitValue(visit, column.children[0], column.words[row] + at, path, () => element);
    }
  }
}

function hasOnlyCutTimes(
  { cutTimes }: Rows,
  { children: [, values], words }: Column,
  row: number,
  left: unknown,
): boolean {
  if (!cutTimes.has(values)) return false;
  for (let at = words[row]; at < words[row + 1]; at++) if (!values.isValid(at)) return false;
  return Object.entries(left ?? {}).every(([key, it]) => !/#\d+$/.test(key) && /[.,]\d{7}/.test(String(it)));
}

function visitMembers(visit: Visit, column: Column, row: number, path: string, value: object): void {
  for (const [key, inner] of Object.entries(value)) {
    const first = key.replace(/#\d+$/, '');
    if (first !== key && Object.hasOwn(value, first)) visit.note(`${path}.${first}`, 'duplicate');
    else visitMember(visit, column, row, key, `${path}.${key}`, () => inner);
  }
}
