import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance, type DuckDBValue } from '@duckdb/node-api';
import { toArrowStream } from '../columns/arrow.js';
import { Column } from '../columns/column.js';
import { parquet } from '../columns/libraries.js';
import { mapConcurrently } from '../concurrency.js';
import { ConfigError, messageOf, Refusal } from '../errors.js';
import { struct } from '../schema/data-type.js';
import { unreadableFeatures } from '../sinks/delta/features.js';
import { DeltaLog } from '../sinks/delta/log.js';
import { parseSchemaString } from '../sinks/delta/schema.js';
import { isLocal } from '../storage/location.js';
import type { ObjectStore } from '../storage/store.js';

export interface QueryResult {
  columns: string[];
  chunks: AsyncIterable<DuckDBValue[][]>;
}

/** Runs `sql` with a Delta table as the view `t`. A remote table's files are copied to a temporary folder first. */
export async function queryTable(
  store: ObjectStore,
  sql: string,
  consume: (result: QueryResult) => Promise<void>,
): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), 'longshore-'));
  const settings = {
    autoinstall_known_extensions: 'false',
    autoload_known_extensions: 'false',
    temp_directory: folder,
  };
  const database = await DuckDBInstance.create(':memory:', settings);
  try {
    const files = (await parquetFiles(store, folder)).map(
      (path) => `'${path.replace(/[*?[]/g, '[$&]').replaceAll("'", "''")}'`,
    );
    const connection = await database.connect();
    await connection.run(`set TimeZone = 'UTC'`);
    await connection.run(
      `create view t as from read_parquet([${files.join(',')}], union_by_name = true, hive_partitioning = false)`,
    );
    const result = await connection.stream(sql).catch((error) => {
      throw new ConfigError(`${messageOf(error)}\nThe table is named t.`);
    });
    await consume({ columns: result.deduplicatedColumnNames(), chunks: result.yieldRows() });
  } finally {
    database.closeSync();
    await rm(folder, { recursive: true, force: true });
  }
}

/** The first has no rows. It gives the view the table's columns, in order, whatever the others lack. */
async function parquetFiles(store: ObjectStore, folder: string): Promise<string[]> {
  const { protocol, metadata, files } = await new DeltaLog(store, true).refresh();
  if (!protocol || !metadata || !files) {
    throw new Refusal(`There is no Delta table at ${store.url}. A stream creates its table with its first rows.`);
  }
  const live = [...files.values()];
  const features = [
    ...unreadableFeatures(protocol, metadata),
    ...(live.some((file) => file.deletionVector) ? ['deletionVectors'] : []),
    ...(live.some((file) => /^(\w+:\/|\/)|(^|\/)\.\.\//.test(decodeURIComponent(file.path)))
      ? ['files outside its folder']
      : []),
  ];
  if (features.length > 0)
    throw new Refusal(`Longshore cannot read ${store.url}, which uses ${features.join(', ')}. Use another engine.`);

  const empty = join(folder, 'schema.parquet');
  const root = new Column(struct(parseSchemaString(metadata.schemaString)));
  await writeFile(empty, parquet.writeParquet(parquet.Table.fromIPCStream(toArrowStream(root, 0))));
  const paths = await mapConcurrently(live, 8, async ({ path }, index) => {
    const key = decodeURIComponent(path);
    if (isLocal(store.url)) return store.url + key;
    const copy = join(folder, `${index}.parquet`);
    await writeFile(copy, store.read(key));
    return copy;
  });
  return [empty, ...paths];
}
