import { randomUUID } from 'node:crypto';
import { checkEventsCanArrive } from '../daemon/run-streams.js';
import { clauseOf, Refusal } from '../errors.js';
import type { Check } from '../findings.js';
import { isDelta } from '../sinks/delta/back-end.js';
import type { OutputSpec } from '../sinks/output.js';
import { Output } from '../sinks/output.js';
import { listSource } from '../sources/files/listing/discovery.js';
import { fileFilter } from '../sources/files/listing/filter.js';
import { TableLogs } from '../sources/files/listing/table-logs.js';
import { openQueue } from '../sources/files/notifications/queues/open.js';
import type { QueueSpec } from '../sources/files/notifications/queues/queue.js';
import type { FolderSpec } from '../sources/files/options.js';
import { rowRules } from '../sources/rules.js';
import { Programs } from '../steps/programs.js';
import { transformOf } from '../steps/spec.js';
import { checkCreateIfAbsent } from '../storage/create-once.js';
import type { Location } from '../storage/location.js';
import type { OpenStore } from '../storage/open.js';
import { type ObjectInfo, type ObjectStore, readAll, readFirstByte, StoreError } from '../storage/store.js';
import { examineIdentity } from '../stream/identity/examine.js';
import { inspect } from '../stream/inspect.js';
import type { StreamSpec } from '../stream/spec.js';
import { foldersOf } from '../stream/spec.js';
import { lookupsOf } from '../stream/stream.js';
import { type Bill, describeBill, estimateBill } from './bill.js';

/** Enough to find a file to read, or a table that lies in the source, without listing a huge source to its end. */
const MAX_PAGES = 5;
const QUEUE_WAIT = 1500;

export type PlacedCheck = Check & { place: string };

/** Tries what a stream will do. It leaves nothing behind, and writes nothing into the source. */
export async function examine(spec: StreamSpec, openStore: OpenStore, hasWebhook: boolean): Promise<PlacedCheck[]> {
  const { sources, steps } = spec;
  const sinks = spec.sinks.filter(({ takes }) => takes !== 'retired');
  const folders = foldersOf(spec);
  const labelled = async (name: string, checks: Promise<PlacedCheck | PlacedCheck[]>, isFirst: boolean) => {
    const found = [await checks].flat();
    return isFirst ? found : named(name, found);
  };
  const others = [
    ['checkpoint', spec.checkpoint] as const,
    ...folders.flatMap(({ archive }) => (archive ? [['moveDestination', archive] as const] : [])),
    ...(folders[0]?.badRecords ? [['badRecordsPath', folders[0].badRecords] as const] : []),
  ];
  const groups = await Promise.all([
    ...sources.map((own, at) => {
      const checks =
        own.kind === 'files'
          ? examineSource(own, openStore)
          : attempt('source', 'read', async () =>
              (await import('../sources/database/examine.js')).examineDatabase(own),
            );
      return labelled(own.name, checks, at === 0);
    }),
    ...sinks.map((own, at) => labelled(own.name, examineOutput('table', own.table, openStore), at === 0)),
    ...others.map(([place, location]) => examineOutput(place, location, openStore)),
    ...sinks.map((own, at) => labelled(own.name, examineSink(spec, own, openStore), at === 0)),
    attempt('stream', 'identity', () => examineIdentity(spec, openStore)),
    steps.transform || steps.expectations.length > 0 || sinks.some(transformOf)
      ? attempt('sql', 'parse', () =>
          Programs.parse(spec, sinks, rowRules(spec)).then(() => 'To try it on some rows, run preview.'),
        )
      : [],
    ...(await lookupsOf(spec)).map(({ name, read }) =>
      attempt(`lookup ${name}`, 'read', () => read().then(() => 'It can be read.')),
    ),
    ...folders
      .filter(({ notifications }) => notifications.useNotifications)
      .map((own) => {
        const check = attempt(own.queue ? 'queue' : 'webhook', 'receive', async () => {
          checkEventsCanArrive([{ ...spec, sources: [own] }], hasWebhook);
          return own.queue
            ? examineQueue(own.queue)
            : `Send events to /v1/streams/${spec.name}/events, with http.token.`;
        });
        return labelled(own.name, check, own === sources[0]);
      }),
  ]);
  const checks = groups.flat();
  return checks.some(({ result }) => result === 'failed')
    ? checks
    : [...checks, ...(await examineBill(spec, openStore))];
}

/** A source that is too large to list here is taken to hold at least the files that the stream has loaded. */
async function examineBill(spec: StreamSpec, openStore: OpenStore): Promise<PlacedCheck[]> {
  if (!estimateBill(spec, 0, [])) return [];
  const check = await attempt('stream', 'requests', async () => {
    let [files, isCut] = [0, false];
    for (const folder of foldersOf(spec)) {
      let pages = 0;
      for await (const page of listSource(folder, await openStore(folder.source), () => {}, { parallelism: 1 })) {
        files += page.length;
        if (++pages > 4 * MAX_PAGES) break;
      }
      isCut ||= pages > 4 * MAX_PAGES;
    }
    // A stream that is still to be renamed or widened cannot be inspected, and has then no history here.
    const { loaded, batches } = await inspect(spec, openStore, async ({ index: { history } }) => ({
      loaded: history.totals().files,
      batches: history.batches({}),
    })).catch(() => ({ loaded: 0, batches: [] }));
    const count = isCut ? Math.max(files, loaded) : files;
    const bill = estimateBill(spec, count, batches) as Bill;
    return `With ${isCut ? 'at least ' : ''}${count} files in the source, ${describeBill(bill)}.`;
  });
  return [check];
}

const named = (name: string, checks: PlacedCheck[]) => checks.map((it) => ({ ...it, place: `${it.place} ${name}` }));

/** Whether the table can be written as it stands, and whatever else its sink has to say. */
async function examineSink(spec: StreamSpec, own: OutputSpec, openStore: OpenStore): Promise<PlacedCheck[]> {
  const more: PlacedCheck[] = [];
  const features = await attempt('table', 'features', async () => {
    const output = await Output.open(own, spec.lineage, await openStore(spec.checkpoint), openStore);
    const { sink } = output;
    try {
      const { id, version } = await output.read({ name: spec.name, id: '' });
      sink.checkWritable();
      // After a transform, the given schema is not the table's.
      if (spec.givenSchema && !spec.steps.transform && !transformOf(own)) sink.plan(spec.givenSchema);
      if (own.mode === 'overwrite') await sink.checkOverwritable();
      const replaces = foldersOf(spec)[0]?.discovery.replaceOverwrites;
      const reason = replaces && sink.whyNotReplaceable(output.lineage?.file ?? spec.metadataColumn);
      if (reason) throw new Refusal(reason);
      for (const check of await sink.examine()) more.push({ place: 'table', ...check });
      if (!own.traits.hasVersions) return `${sink.url} can be written as ${own.sink.format}.`;
      return id === null
        ? 'It will be created with the first rows.'
        : `It is at version ${version}, and Longshore can write to it.`;
    } finally {
      await sink.close();
    }
  });
  const { sink, table } = own;
  if (isDelta(sink) && sink.glueTable)
    more.push(
      await attempt('glue', 'read', async () => (await import('../sinks/glue/catalog.js')).checkGlue(sink, table)),
    );
  return [features, ...more];
}

async function examineSource(spec: FolderSpec, openStore: OpenStore): Promise<PlacedCheck[]> {
  const filter = fileFilter(spec);
  let found: ObjectInfo | undefined;
  const listing = await attempt('source', 'list', async () => {
    let listed = 0;
    const store = await openStore(spec.source);
    const pages = listSource(spec, store, () => {});
    const tableLogs = new TableLogs(spec, store, openStore);
    for await (const page of tableLogs.checkListing(pages, false)) {
      found ??= page.find((file) => filter(file) === null);
      if (++listed >= MAX_PAGES) break;
    }
    if (found && listed >= MAX_PAGES) await tableLogs.checkFiles([found]);
    return spec.source.url;
  });
  const file = found?.key;
  const reading =
    file === undefined
      ? untested('source', 'read', 'No file that the filters let through was found to try.')
      : await attempt('source', 'read', async () => {
          await readFirstByte(await openStore(spec.source), file);
          return file;
        });
  const deleting = untested(
    'source',
    'delete',
    'cleanSource needs it, but it cannot be tried without deleting a file.',
  );
  return [listing, reading, ...(spec.cleanup.cleanSource === 'OFF' ? [] : [deleting])];
}

async function examineOutput(place: string, location: Location, openStore: OpenStore): Promise<PlacedCheck[]> {
  const key = `_longshore-probe-${randomUUID()}`;
  const steps: Record<string, (store: ObjectStore) => Promise<unknown>> = {
    async list(store) {
      for await (const _ of store.list(key)) break;
    },
    write: (store) => store.write(key, Buffer.from(key)),
    async read(store) {
      if ((await readAll(store, key))?.toString() !== key)
        throw new Error(`${store.url} did not return what was just written to it.`);
    },
    delete: (store) => store.delete(key),
    'create-if-absent': checkCreateIfAbsent,
  };
  const checks: PlacedCheck[] = [];
  for (const [name, step] of Object.entries(steps)) {
    const blocker = checks.find(({ check, result }) => result === 'failed' && (check === 'list' || check === 'write'));
    checks.push(
      blocker
        ? untested(place, name, `It needs ${blocker.check} to work first.`)
        : await attempt(place, name, () =>
            openStore(location)
              .then(step)
              .then(() => location.url),
          ),
    );
  }
  return checks;
}

/** Whatever is received is not acknowledged, and is back in the queue a second later. */
async function examineQueue(spec: QueueSpec): Promise<string> {
  const queue = await openQueue({ ...spec, holdSeconds: 1 });
  try {
    const size = await queue.size();
    await queue.receive(AbortSignal.timeout(QUEUE_WAIT));
    return size === undefined ? spec.address : `${spec.address} holds about ${size} message(s).`;
  } finally {
    queue.close();
  }
}

function untested(place: string, check: string, detail: string): PlacedCheck {
  return { place, check, result: 'untested', detail };
}

async function attempt(place: string, check: string, run: () => Promise<string>): Promise<PlacedCheck> {
  try {
    return { place, check, result: 'ok', detail: await run() };
  } catch (error) {
    return {
      place,
      check,
      result: 'failed',
      detail: `${clauseOf(error)}. ${adviceOn(error)}`.trim(),
    };
  }
}

function adviceOn(error: unknown): string {
  if (!(error instanceof StoreError) || error.fault === 'archived') return '';
  if (error.fault === 'denied')
    return '"longshore notifications setup CONFIG --print-policy" prints the permissions that loading needs.';
  if (error.fault === 'transient') return 'Check the endpoint, and that the network lets this process reach it.';
  return 'Check that it exists under this name, and the credentials and endpoint used for it.';
}
