import type { Bytes } from '../bytes.js';
import type { Column } from '../column.js';
import type { FileType, Value } from '../file-type.js';
import { Rescued } from '../rescued.js';
import { jsonOf } from '../typed-text.js';
import { VariantBuilder } from './builder.js';
import { Basic } from './encoding.js';
import { addText } from './from-text.js';
import { addKey, addTyped, fitsVariant } from './from-typed.js';

/** Gathers all the members of each record in the one column that singleVariantColumn names. */
export class WholeRecord {
  readonly builder = new VariantBuilder();
  private state: 'empty' | 'open' | 'closed' = 'empty';
  private leftover: string | undefined;
  private rescued: Rescued | undefined;

  /** A sample has no column. */
  constructor(
    readonly name: string,
    readonly column: Column | undefined,
  ) {}

  /** Forgets whatever a row that was given up has left. */
  begin(): void {
    this.state = 'empty';
    this.leftover = this.rescued = undefined;
  }

  /** For a format whose record is one value. `add` returns what it could not store. */
  set(add: (to: VariantBuilder) => string | undefined): void {
    this.leftover = add(this.builder.begin());
    this.state = 'closed';
  }

  addTyped(key: string, type: FileType, value: Value): void {
    if (fitsVariant(type, value) && this.member(key)) addTyped(this.builder, type, value);
    else this.rescue(key, jsonOf(type, value));
  }

  addText(key: string, from: Bytes, start: number, end: number, mayBeNumber: boolean): void {
    if (this.member(key)) addText(this.builder, from, start, end, mayBeNumber);
    else this.rescue(key, JSON.stringify(from.text(start, end)));
  }

  /** Stores the record, if it had anything, and returns what is to be rescued. */
  end(row: number): string | undefined {
    if (this.state === 'open') this.builder.close(Basic.object);
    if (this.state !== 'empty' && this.column) this.builder.finish(this.column, row);
    return this.leftover ?? this.rescued?.close();
  }

  private member(key: string): boolean {
    if (this.state === 'empty') this.builder.begin().open();
    this.state = 'open';
    return key.isWellFormed() && addKey(this.builder, key);
  }

  private rescue(key: string, json: string): void {
    this.rescued ??= new Rescued();
    this.rescued.add(key, json);
  }
}
