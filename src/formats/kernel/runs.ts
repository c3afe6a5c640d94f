import type { Rows } from '../../columns/rows.js';
import { countFields } from '../../schema/data-type.js';
import type { ReadingOptions } from '../options.js';
import type { TextWindow } from '../text-window.js';
import { kernel, tenant } from './module.js';
import { type Rescue, Slots } from './slots.js';

/** Each column reserves up to some hundred kilobytes in the kernel. */
const MAX_COLUMNS = 1000;
/** A run that ends further than this from the end of its text has met a record that it cannot take. */
const LONG_RECORD = 4096;
/** A run costs about as much as this many records do in JavaScript. */
const BREAK_EVEN = 4;
const MAX_REST = 1024;

const runs = new WeakMap<Rows, Runs>();

/**
 * Reads runs of ordinary records with the WebAssembly kernel: those whose every value has a column and is well formed.
 * Any other record is left to the format's own decoder, which alone rescues, observes and reports.
 */
export class Runs {
  private own: Slots | undefined;
  private readonly isUsable: boolean;
  /** Records that the decoder takes before the next try. It grows while runs are too short to pay. */
  private rest = 0;
  private nextRest = 1;

  private constructor(
    private readonly rows: Rows,
    private readonly maxRecordSize: number,
  ) {
    this.isUsable =
      !rows.beforeEnd && !rows.whole && rows.root.children.length > 0 && countFields(rows.root.type) <= MAX_COLUMNS;
  }

  /** Called at the start of each file. */
  static for(rows: Rows, { maxRecordSize }: ReadingOptions): Runs {
    const found = runs.get(rows) ?? new Runs(rows, maxRecordSize);
    runs.set(rows, found);
    const { own } = found;
    const { fromPath, notation } = rows;
    const isSame = own?.fromPath.length === fromPath.length && own.fromPath.every((it) => fromPath.includes(it));
    if (!isSame || own.hasNotation !== (notation !== undefined)) found.own = undefined;
    return found;
  }

  /** Undefined where the kernel is of no use. They hold until the thread is next given up. */
  get slots(): Slots | undefined {
    if (this.isUsable && (!this.own || tenant.current !== this.own)) this.own = new Slots(this.rows);
    return this.own;
  }

  /** Adds the rows that `read` takes from the window's position on, and returns their end; or -1, if there are none. */
  take({ bytes, position }: TextWindow, read: (root: number, position: number) => number, rescue?: Rescue): number {
    if (this.rest > 0) {
      this.rest--;
      return -1;
    }
    const { slots } = this;
    if (!slots) return -1;
    const length = Math.min(bytes.length - position, kernel().INPUT_BYTES.value, this.maxRecordSize);
    slots.setInput(bytes, position, position + length);
    const taken = read(slots.root.address, position);
    const count = slots.drain(rescue);
    const isStuck = length - taken > LONG_RECORD;
    if (count >= BREAK_EVEN) this.nextRest = 1;
    else if (isStuck || count === 0) this.nextRest = Math.min(2 * this.nextRest, MAX_REST);
    this.rest = count === 0 ? this.nextRest - 2 : isStuck ? this.nextRest : 0;
    return count > 0 ? position + taken : -1;
  }
}
