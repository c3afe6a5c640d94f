import { openStore } from '../../src/storage/open.js';
import { deltaRows } from './delta-rs.js';
import { newS3Location } from './stores.js';

export async function upload(location, files) {
  const store = await openStore(location);
  for (const [key, content] of Object.entries(files)) await store.write(key, Buffer.from(content));
}

export const idsByDeltaRs = async (table, storage) =>
  (await deltaRows(table, 'select cast(id as int) as id from t order by 1', storage)).map(({ id }) => id);

/** A source that holds `files`, and a table, each in a MinIO bucket of its own. */
export async function onMinio(files) {
  const [source, table] = [await newS3Location(), await newS3Location()];
  await upload(source, files);
  return {
    source: source.url,
    table: table.url,
    add: (more) => upload(source, more),
    ids: () => idsByDeltaRs(table.url),
  };
}
