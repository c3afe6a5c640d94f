import type { ObjectStore } from '../storage/store.js';
import type { SinkBackEnd } from './back-end.js';
import { callbackSinks } from './callback/back-end.js';
import type { CallbackSinkSpec } from './callback/options.js';
import { databaseSinks } from './database/back-end.js';
import type { DatabaseSinkSpec } from './database/options.js';
import { deltaSinks } from './delta/back-end.js';
import type { DeltaSinkSpec } from './delta/options.js';
import { fileSinks } from './files/back-end.js';
import type { FileSinkSpec } from './files/options.js';
import { icebergSinks } from './iceberg/back-end.js';
import type { IcebergSinkSpec } from './iceberg/options.js';
import type { LakeFormat } from './lake/format.js';
import { tableFormatIn } from './lake/new-table.js';
import type { LakeSinkSpec } from './lake/options.js';
import type { Consumer } from './lake/query.js';

export type SinkSpec = DeltaSinkSpec | IcebergSinkSpec | FileSinkSpec | DatabaseSinkSpec | CallbackSinkSpec;

export const SINKS: SinkBackEnd<SinkSpec>[] = [deltaSinks, icebergSinks, fileSinks, databaseSinks, callbackSinks];

export function sinkBackEnd(format: string): SinkBackEnd<SinkSpec> {
  const backEnd = SINKS.find(({ formats }) => formats.includes(format));
  if (!backEnd) throw new Error(`There is no sink of the format ${format}.`);
  return backEnd;
}

export async function lakeFormat(format: string): Promise<LakeFormat> {
  const found = await sinkBackEnd(format).lake?.();
  if (!found) throw new Error(`A ${format} sink is no lake table.`);
  return found;
}

export const isLake = (sink: SinkSpec): sink is SinkSpec & LakeSinkSpec => sinkBackEnd(sink.format).lake !== undefined;

/** The format of whatever table is in a folder. */
export const lakeFormatAt = async (store: ObjectStore) => lakeFormat((await tableFormatIn(store)) ?? 'delta');

export async function queryTable(store: ObjectStore, sql: string, consume: Consumer): Promise<void> {
  const table = await (await lakeFormatAt(store)).readable(store);
  await (await import('./lake/query.js')).query(table, sql, consume);
}
