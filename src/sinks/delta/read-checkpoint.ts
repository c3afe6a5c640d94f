import { arrow, parquet } from '../../columns/libraries.js';
import type { Action } from './actions.js';

const { MapRow, StructRow, tableFromIPC, Vector } = arrow;

/** The actions in one file of a Parquet checkpoint. */
export function* readCheckpoint(bytes: Uint8Array, kinds: (keyof Action)[]): Iterable<Action> {
  const table = tableFromIPC(parquet.readParquet(bytes).intoIPCStream());
  for (const kind of kinds) {
    for (const row of table.getChild(kind) ?? []) if (row) yield { [kind]: plain(row) };
  }
}

function plain(value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  if (value instanceof Vector) return [...value].map(plain);
  if (value instanceof MapRow || value instanceof StructRow) {
    return Object.fromEntries([...value].map(([key, inner]) => [key, plain(inner)]));
  }
  return value;
}
