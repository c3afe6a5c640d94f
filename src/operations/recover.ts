import { randomUUID } from 'node:crypto';
import { Sqlite } from '../checkpoint/sqlite.js';
import { ConfigError, Refusal } from '../errors.js';
import type { Neighbour } from '../sinks/claims.js';
import { LINEAGE_COLUMNS } from '../sinks/output.js';
import type { StreamIdentity } from '../sinks/sink.js';
import { listSource } from '../sources/files/listing/discovery.js';
import { fileFilter } from '../sources/files/listing/filter.js';
import type { OpenStore } from '../storage/open.js';
import { nameOf } from '../stream/identity/overlap.js';
import { foldersOf, isStaged, overwritesOf, type StreamSpec, takesSnapshots } from '../stream/spec.js';
import { openStores, type StreamStores } from '../stream/stores.js';
import { FILES_PER_PAGE, Rebuilding, type Recovery } from './rebuilding.js';

const TABLES = `
  create table named (url text primary key, name text, rows integer, loaded_at real) without rowid;
  create table listed (url text primary key, path text, name text, size integer, modified integer, version text, wanted integer) without rowid`;
/** The last part of a URL. */
const nameIn = (url: string) => url.slice(url.lastIndexOf('/') + 1);

/**
 * Rebuilds a checkpoint from the files that the rows name. The stream keeps its id, and goes on after its last batch in
 * the table, so that it stays the owner of its rows, and a copy of the old checkpoint can never be run beside it.
 */
export async function recover(
  given: StreamSpec,
  openStore: OpenStore,
  { dryRun = false, force = false },
): Promise<Recovery> {
  checkRecoverable(given);
  const stores = await openStores(given, openStore);
  const database = Sqlite.openCache(undefined, TABLES);
  try {
    const stream = await findStream(stores);
    const marker = Math.max(...stores.outputs.map(({ state }) => state.marker));
    const { first, last } = stores.ends;
    if (first && first.state.streamId !== stream.id)
      throw new Refusal(
        `${given.checkpoint.url} is another stream's checkpoint. Give the stream an empty checkpointLocation.`,
      );
    if (
      last &&
      last.batchId >= marker &&
      (last.kind !== 'recover' || stores.receipts.rollUps.newest?.upTo === last.batchId)
    )
      throw new Refusal(
        `The checkpoint ${given.checkpoint.url} has every batch that the table has, so there is nothing to recover.`,
      );
    await readTables(stores, database, force);
    await listSources(stores, database);
    return await new Rebuilding(stores, database, stream, marker).run(dryRun);
  } finally {
    database.close();
    await stores.close();
  }
}

function checkRecoverable(spec: StreamSpec): void {
  const [folder] = foldersOf(spec);
  if (foldersOf(spec).length < spec.sources.length)
    throw new Refusal(
      'How far a database source was read cannot be told from the table. Restore the checkpoint, or load into a new table.',
    );
  if (overwritesOf(spec) !== 'none' || spec.steps.window || takesSnapshots(spec))
    throw new Refusal(
      'A table that is overwritten, a mirror, or made of windows, does not name every file that was loaded. Restore the checkpoint, or load into a new table.',
    );
  if (!folder.discovery.includeExistingFiles && folder.discovery.modifiedAfter === undefined)
    throw new ConfigError(
      'includeExistingFiles=false: nothing tells the files that were left out from new ones. Set modifiedAfter to the time when the stream first started.',
    );
}

/** Finds the stream of this name in its sinks, and reads them as that stream. */
async function findStream({ spec, outputs }: StreamStores): Promise<StreamIdentity & { roots: string[] }> {
  const found = new Map<string, Neighbour>();
  for (const output of outputs) {
    const { neighbours } = await output.read({ name: spec.name, id: randomUUID() });
    for (const it of neighbours) if (nameOf(it) === spec.name) found.set(it.id, it);
  }
  const [own, other] = found.values();
  if (!own) {
    const names = [...new Set(outputs.flatMap(({ state }) => state.neighbours.map(nameOf)))];
    throw new Refusal(
      `${outputs[0].sink.url} has no rows of a stream named "${spec.name}". ${names.length > 0 ? `Give --name: it has ${names.join(', ')}.` : 'Just run the stream.'}`,
    );
  }
  if (other)
    throw new Refusal(
      `Two streams named "${spec.name}" have written to these sinks. Restore the checkpoint, or load into a new table.`,
    );
  if (own.claims.some(({ allowsOverlap }) => allowsOverlap) && outputs.some(({ state }) => state.neighbours.length > 1))
    throw new Refusal(
      'Another stream may have loaded the same files, so the rows do not tell which this one has. Restore the checkpoint.',
    );
  const stream = { name: own.name, id: own.id };
  for (const output of outputs) await output.read(stream);
  const roots = own.claims.flatMap(({ sources }) => sources.map(({ root }) => root));
  return { ...stream, roots: roots.sort((a, b) => a.length - b.length) };
}

async function readTables({ spec, outputs }: StreamStores, database: Sqlite, force: boolean): Promise<void> {
  const add = (rows: unknown[][]) =>
    database.run(
      `insert into named select value->>0, value->>1, value->>2, value->>3 from json_each(?1) where true
       on conflict do update set loaded_at = coalesce(max(loaded_at, excluded.loaded_at), loaded_at, excluded.loaded_at)`,
      JSON.stringify(rows),
    );
  let hasNames = false;
  for (const output of outputs.filter(({ state, sink }) => state.id !== null && sink.mender)) {
    const { file = LINEAGE_COLUMNS.file, time = LINEAGE_COLUMNS.time } = output.lineage ?? {};
    const rows = await output.sink.ask(({ from, quote, columns, rows: ask, exactly }) => {
      const [url, loadedAt] = [file, time].map((name) => columns.find((it) => it.toLowerCase() === name.toLowerCase()));
      const latest = loadedAt ? `concat(max(${quote(loadedAt)}), '')` : "''";
      return url
        ? ask(
            `select coalesce(min(${quote(url)}), '') as url, count(*) as total, ${latest} as latest from ${from} group by ${exactly(quote(url))}`,
          )
        : Promise.resolve(undefined);
    });
    const unnamed = rows ? rows.find(([url]) => url === '')?.[1] : 'all';
    if (unnamed && !force && output.spec.takes === 'result') {
      throw new Refusal(
        `In ${output.sink.url}, ${unnamed} row(s) do not name their file in ${file}, so the files of those rows would load again. ` +
          'Restore the checkpoint, or load into a new table. If those rows are all of other writers, add --force.',
      );
    }
    const named = (rows ?? []).filter(([url]) => url !== '');
    hasNames ||= named.length > 0;
    for (let at = 0; at < named.length; at += FILES_PER_PAGE)
      add(
        named
          .slice(at, at + FILES_PER_PAGE)
          .map(([url, count, latest]) => [url, nameIn(url), Number(count), timeOf(latest)]),
      );
    // A file counts with the rows that were read from it, those that were forgotten or rejected included.
    const others = [
      ...(await output.amendments()).flatMap((it) =>
        it.kind === 'erasure' ? it.files.map(({ url, rows: count }) => [url, count, it.time] as const) : [],
      ),
      ...(output.sink.rejects?.counts ?? []).flatMap(({ file: url, rejected, dropped }) =>
        url ? [[url, rejected + dropped, null] as const] : [],
      ),
    ];
    add(others.map(([url, , at]) => [url, nameIn(url), 0, at]));
    for (const [url, count] of output === outputs[0] && !isStaged(spec) ? others : [])
      database.run('update named set rows = rows + ?2 where url = ?1', url, count);
  }
  if (!hasNames && !force)
    throw new Refusal(
      `No row in ${outputs[0].sink.url} names its file, so nothing says which were loaded. Restore the checkpoint, or load into a new table.`,
    );
}

/** Sessions are in UTC. */
function timeOf(text: string): number | null {
  return Date.parse(`${text.replace(' ', 'T').replace(/\+00(:00)?$/, '')}Z`) || null;
}

async function listSources({ folders }: StreamStores, database: Sqlite): Promise<void> {
  // A folder that is passed over would have its files recorded as gone, and then as changed.
  const refuse = (message: string) => {
    throw new Refusal(`${message} Recovering needs the whole listing.`);
  };
  for (const { spec, store, prefix } of folders.all) {
    const skip = fileFilter(spec);
    for await (const page of listSource(spec, store, refuse)) {
      database.run(
        `insert into listed select value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6 from json_each(?1) where true
         on conflict do update set path = excluded.path, wanted = 1 where excluded.wanted and not wanted`,
        JSON.stringify(
          page.map((it) => [
            store.url + it.key,
            prefix + it.key,
            nameIn(it.key),
            it.size,
            it.modified,
            it.version,
            !skip(it),
          ]),
        ),
      );
    }
  }
}
