import type { Column } from '../../columns/column.js';
import { Rescued } from '../../columns/rescued.js';
import { ENVELOPE_COLUMN } from '../../columns/row-rules.js';
import type { Rows } from '../../columns/rows.js';
import { isTime } from '../../columns/times.js';
import { observeString, putBoolean, putNumber, putString, putText } from '../../columns/values.js';
import { addJson, putJson } from '../../columns/variant/from-text.js';
import type { WholeRecord } from '../../columns/variant/whole-record.js';
import { sourceName } from '../../schema/data-type.js';
import type { Shape } from '../../schema/shape.js';
import { INTEGERS } from '../../schema/widest.js';
import { MAX_MEMBERS, tooManyMembers } from '../limits.js';
import type { ReadingOptions } from '../options.js';
import { type Member, Node } from './members.js';
import { observeJson } from './observe.js';
import {
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  firstFlagged,
  JsonScanner,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  specialBytes,
} from './scanner.js';

export const BRINGS_NEWS = -2;

const decoders = new WeakMap<Rows, JsonDecoder>();

/**
 * Decodes JSON objects straight into columns, with no object or string for a value that fits.
 * As in the scanner, a method returns the position after what it read, or -1.
 */
export class JsonDecoder {
  readonly scanner: JsonScanner;
  private readonly root: Node;
  /** Beside one that takes the whole record, the record's fields may have columns too. */
  private readonly hasColumns: boolean;
  /** What the value just read could not store, as JSON. Its container takes it. */
  private leftover: string | undefined = undefined;

  /** Adds what the document around the records gives each row. */
  addEnvelope: (() => void) | undefined = undefined;

  constructor(
    private readonly rows: Rows,
    private readonly options: ReadingOptions,
  ) {
    this.scanner = new JsonScanner(options);
    this.root = new Node(rows.root);
    this.hasColumns = rows.dataColumns.length > 0;
  }

  /** One for all the files of a task, as it learns their keys. */
  static for(rows: Rows, options: ReadingOptions): JsonDecoder {
    const decoder = decoders.get(rows) ?? new JsonDecoder(rows, options);
    decoders.set(rows, decoder);
    return decoder;
  }

  /** Adds the object at `start` as a row, or adds nothing. With `mayStop`, it can also return BRINGS_NEWS. */
  row(start: number, mayStop: boolean): number {
    const rows = this.rows;
    rows.beginRow();
    this.addEnvelope?.();
    this.leftover = undefined;
    let end = rows.whole ? this.whole(rows.whole, start) : this.struct(this.root, rows.length, start, 1);
    if (rows.hasNewKey && mayStop && end >= 0 && rows.stopsHere()) end = BRINGS_NEWS;
    if (end < 0) rows.abandonRow();
    else rows.endRow();
    return end;
  }

  /** Adds the members of the input, which is one valid object, to the row that has been begun. */
  addMembers(): void {
    this.struct(this.root, this.rows.length, 0, 1);
  }

  /** For a top-level string or number that the kernel found not to fit. */
  readonly rescueMember = (column: Column, start: number, end: number): void => {
    this.observe(column, undefined, start);
    if (column.field) this.rows.rescue(sourceName(column.field), this.scanner.input.text(start, end));
  };

  private whole(record: WholeRecord, start: number): number {
    const { rows, scanner } = this;
    const end = this.hasColumns ? this.struct(this.root, rows.length, start, 1) : scanner.skipValue(start, 1);
    if (end >= 0) record.set((to) => addJson(to, scanner.input, start, this.compact));
    return end;
  }

  private variant(column: Column, row: number, start: number, depth: number): number {
    const end = this.scanner.skipValue(start, depth);
    if (end >= 0) this.leftover = putJson(column, row, this.scanner.input, start, this.compact);
    return end;
  }

  private readonly compact = (start: number, end: number) => this.scanner.compact(start, end);

  private struct(node: Node, row: number, start: number, depth: number): number {
    const scanner = this.scanner;
    const { buffer, view } = scanner.input;
    let rescued: Rescued | undefined;
    let previous: Member | undefined;
    let at = start + 1;
    if (buffer[at] !== QUOTE) at = scanner.skipSpace(at);
    if (buffer[at] === CLOSE_OBJECT) return at + 1;
    for (;;) {
      let member = previous === undefined ? node.first : previous.next;
      if (member === undefined || !member.isAt(view, at)) {
        const keyEnd = scanner.skipString(at);
        if (keyEnd < 0) return -1;
        member = node.lookUp(scanner, at, keyEnd, this.rows);
        if (previous === undefined) node.first = member;
        else previous.next = member;
      }
      previous = member;
      at += member.length;
      at = buffer[at] === COLON && buffer[at + 1] > 0x20 ? at + 1 : scanner.skipColon(at);
      if (at < 0) return -1;

      // A column that already has this row means a repeated key.
      const child = member.node;
      if (child !== undefined && child.column.length <= row) at = this.value(child, row, at, depth);
      else at = this.stray(node, member, at, depth);
      if (at < 0) return -1;
      if (this.leftover !== undefined) {
        if (node === this.root) this.rows.rescue(member.name, this.leftover);
        else {
          rescued ??= new Rescued();
          rescued.add(member.name, this.leftover);
        }
        this.leftover = undefined;
      }

      if (buffer[at] <= 0x20) at = scanner.skipSpace(at);
      if (buffer[at] === CLOSE_OBJECT) break;
      if (buffer[at] !== COMMA) return scanner.fail(at);
      if (buffer[++at] !== QUOTE) at = scanner.skipSpace(at);
    }
    if (rescued !== undefined) this.leftover = rescued.close();
    return at + 1;
  }

  private value(node: Node, row: number, start: number, depth: number): number {
    const { column } = node;
    const scanner = this.scanner;
    const first = scanner.input.buffer[start];
    if (column.kind === 'variant' && first !== 0x6e) return this.variant(column, row, start, depth + 1);
    if (first === QUOTE) return this.string(column, row, start);
    if (first === OPEN_OBJECT || first === OPEN_ARRAY) return this.container(node, row, start, depth + 1);
    if (first <= 0x39) {
      const end = scanner.skipNumber(start);
      if (end >= 0)
        return putNumber(column, row, scanner.input, start, end, this.rows.notation)
          ? end
          : this.misfit(column, row, start, end);
    }
    const word = scanner.wordAt(start);
    if (word === undefined) return scanner.skipValue(start, depth);
    const end = start + word.length;
    if (word === 'null') {
      // Under another of its names, the record may still have a value.
      if (!column.field?.aliases) column.padTo(row + 1);
      return end;
    }
    const fits =
      word === 'true' || word === 'false'
        ? putBoolean(column, row, word === 'true')
        : column.kind !== 'binary' && putString(column, row, scanner.input, start, end);
    return fits ? end : this.misfit(column, row, start, end);
  }

  private string(column: Column, row: number, start: number): number {
    const scanner = this.scanner;
    if (column.kind === 'string') {
      // Most of a file's bytes pass here, so scanning and copying are one loop.
      const { buffer, view } = scanner.input;
      const { data } = column;
      const target = data.view;
      const room = data.buffer.length - 20;
      for (let at = start + 1, to = data.length; to < room; at += 4, to += 4) {
        const word = view.getInt32(at, true);
        target.setInt32(to, word, true);
        const flags = specialBytes(word);
        if (flags === 0) continue;
        const plain = firstFlagged(flags);
        if (buffer[at + plain] !== QUOTE) break;
        data.length = to + plain;
        column.setEnd(row, to + plain);
        return at + plain + 1;
      }
    }
    const end = scanner.skipString(start);
    if (end < 0) return -1;
    const { rows } = this;
    if (scanner.content(start, end)) {
      const { text, textStart, textEnd } = scanner;
      if (putString(column, row, text, textStart, textEnd, rows.notation)) return end;
      rows.putCutTime(column, row, text, textStart, textEnd);
    }
    return this.misfit(column, row, start, end);
  }

  private container(node: Node, row: number, start: number, depth: number): number {
    const { column } = node;
    const scanner = this.scanner;
    scanner.checkDepth(depth);
    if (scanner.input.buffer[start] === OPEN_ARRAY) {
      if (column.kind === 'array') return this.array(node, row, start, depth);
    } else if (column.kind === 'struct') {
      column.setValid(row);
      return this.struct(node, row, start, depth);
    } else if (column.kind === 'map') return this.map(node, row, start, depth);

    const end = scanner.skipValue(start, depth);
    if (end < 0) return -1;
    if (column.kind !== 'string') return this.misfit(column, row, start, end);
    column.setBytes(row, scanner.input, start, end);
    return end;
  }

  private array(node: Node, row: number, start: number, depth: number): number {
    const scanner = this.scanner;
    const { buffer } = scanner.input;
    const element = node.children[0];
    const offset = node.column.nextOffset;
    let rescued: string[] | undefined;
    let count = 0;
    let at = scanner.skipSpace(start + 1);
    while (buffer[at] !== CLOSE_ARRAY) {
      if (count > 0) {
        if (buffer[at] !== COMMA) return scanner.fail(at);
        at = scanner.skipSpace(at + 1);
      }
      at = this.value(element, offset + count, at, depth);
      if (at < 0) return -1;
      if (this.leftover !== undefined) rescued ??= new Array(count).fill('null');
      rescued?.push(this.leftover ?? 'null');
      this.leftover = undefined;
      count++;
      at = scanner.skipSpace(at);
    }
    node.column.setEnd(row, offset + count);
    if (rescued !== undefined) this.leftover = `[${rescued.join(',')}]`;
    return at + 1;
  }

  private map(node: Node, row: number, start: number, depth: number): number {
    const scanner = this.scanner;
    const { buffer } = scanner.input;
    const [keys, values] = node.children;
    const names = new Set<string>();
    let rescued: Rescued | undefined;
    let entry = node.column.nextOffset;
    let at = scanner.skipSpace(start + 1);
    while (buffer[at] !== CLOSE_OBJECT) {
      if (names.size > 0) {
        if (buffer[at] !== COMMA) return scanner.fail(at);
        at = scanner.skipSpace(at + 1);
      }
      const keyEnd = scanner.skipString(at);
      const valueStart = keyEnd < 0 ? -1 : scanner.skipColon(keyEnd);
      if (valueStart < 0) return -1;
      const name = scanner.stringValue(at, keyEnd);
      if (!names.has(name) && this.mapKey(keys.column, entry, at, keyEnd))
        at = this.value(values, entry++, valueStart, depth);
      else {
        at = scanner.skipValue(valueStart, depth + 1);
        if (at >= 0) this.leftover = scanner.compact(valueStart, at);
      }
      if (at < 0) return -1;
      if (names.add(name).size > MAX_MEMBERS) throw tooManyMembers('keys in a map', 'Keep it as a STRING.');
      if (this.leftover !== undefined) {
        rescued ??= new Rescued();
        rescued.add(name, this.leftover);
        this.leftover = undefined;
      }
      at = scanner.skipSpace(at);
    }
    node.column.setEnd(row, entry);
    this.leftover = rescued?.close();
    return at + 1;
  }

  /** Other than a string, a key must be spelled in the one way that cannot equal another key's value. */
  private mapKey(column: Column, entry: number, start: number, end: number): boolean {
    const scanner = this.scanner;
    if (!scanner.content(start, end)) return false;
    const { text, textStart, textEnd } = scanner;
    if (column.kind !== 'string') {
      const key = text.text(textStart, textEnd);
      if (/^$|^[+\s]|\s$|^-0$|^-?0\d+$/.test(key) || (INTEGERS.includes(column.kind) && key.includes('.')))
        return false;
      if (isTime(column) && !/^\d{4}-\d\d-\d\d/.test(key)) return false;
    }
    return putText(column, entry, text, textStart, textEnd);
  }

  private misfit(column: Column, row: number, start: number, end: number): number {
    column.padTo(row + 1);
    this.leftover = this.scanner.compact(start, end);
    this.observe(column, undefined, start);
    return end;
  }

  /** A member with no column of its own: unknown, in another letter case, or repeated. */
  private stray(parent: Node, member: Member, start: number, depth: number): number {
    const end = this.scanner.skipValue(start, depth + 1);
    if (end < 0) return -1;
    if (this.rows.whole && parent === this.root && member.name !== ENVELOPE_COLUMN) return end;
    const json = this.scanner.compact(start, end);
    if (typeof member.target === 'object') {
      if (json === 'null' && member.target.field?.aliases) return end;
      const text = json.startsWith('"') ? this.scanner.stringValue(start, end) : json;
      if (!this.rows.repeatsPartition(member.target, text)) this.leftover = json;
      return end;
    }
    const { drops } = this.rows.rules;
    if (drops.empty && /^(null|\{\}|\[\])$/.test(json)) return end;
    this.observe(parent.column, member.name, start);
    if (!drops.unknown || member.target === 'case') this.leftover = json;
    return end;
  }

  private readonly observeString = (shape: Shape): void => {
    const { text, textStart, textEnd } = this.scanner;
    observeString(shape, text, textStart, textEnd, this.options.inferTimestamp, this.rows.notation);
  };

  private observe(column: Column, key: string | undefined, start: number): void {
    this.rows.observe(column, key, (shape, findings) => {
      observeJson(this.scanner, start, shape, findings, this.observeString);
    });
  }
}
