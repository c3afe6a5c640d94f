import type { Rows } from '../../../columns/rows.js';
import { FileError } from '../../../errors.js';
import { loadZstd } from '../../codecs/zstd.js';
import type { Input, ReadContext } from '../../reader.js';
import { RecordBudget } from '../damage.js';
import { typedRowsOf } from '../null-columns.js';
import { Ranges } from '../ranges.js';
import { columnReader } from './columns.js';
import { Stripe } from './stripe.js';
import { readTail } from './tail.js';
import { hasValues } from './types.js';

export async function readOrc(input: Input, rows: Rows, { options, evolvesLater }: ReadContext): Promise<void> {
  await loadZstd();
  const file = await Ranges.open(input);
  const tail = await readTail(file, options);
  if (!tail) return;
  if (!hasValues(tail.root)) throw new FileError('It has rows but no columns. Check the program that wrote it.');
  const typed = typedRowsOf(rows, tail.root.type, evolvesLater ? tail.allNull : []);
  const budget = new RecordBudget(options);
  for (const info of tail.stripes) {
    if (input.sampleBytes !== undefined) {
      rows.tally.rows += info.rows;
      continue;
    }
    const next = columnReader(tail.root, await Stripe.read(file, info, tail.compression), tail.calendar, budget);
    for (let left = info.rows; left > 0; left--) {
      budget.reset();
      typed.add(next());
      if (rows.isFull) await rows.flush();
    }
  }
}
