import { randomUUID } from 'node:crypto';
import type { IndexKeeper } from '../checkpoint/index-keeper.js';
import { idleOutput } from '../checkpoint/next-receipt.js';
import { FORMAT_VERSION, type Receipt } from '../checkpoint/receipt.js';
import type { Ends } from '../checkpoint/receipt-log.js';
import { mapConcurrently } from '../concurrency.js';
import { Refusal } from '../errors.js';
import type { Emit } from '../events.js';
import { checkSourceExists } from '../sources/files/listing/discovery.js';
import { checkCreateIfAbsent } from '../storage/create-once.js';
import type { OpenStore } from '../storage/open.js';
import { checkBinding, checkSinks, Misbound } from './identity/binding.js';
import { checkName } from './identity/names.js';
import { markersOf, nameOf } from './identity/overlap.js';
import { carryOn } from './identity/renaming.js';
import { storeExistingFiles } from './identity/source-change.js';
import { checkRoots, recordSettings, sourceRecords } from './identity/source-settings.js';
import { stepNames } from './identity/vanished-steps.js';
import { Ledger } from './ledger.js';
import type { Overrides } from './overrides.js';
import type { StreamSpec } from './spec.js';
import type { StreamStores } from './stores.js';
import { openStores } from './stores.js';
import { lostCheckpoint } from './table-check.js';

/** Starts the stream or recovers it. The caller closes the ledger's stores. */
export async function openLedger(
  spec: StreamSpec,
  openStore: OpenStore,
  overrides: Overrides,
  indexes: IndexKeeper,
  emit: Emit,
): Promise<Ledger> {
  const cachedHead = (first: Receipt) => indexes.indexFor(first.state.streamId).head();
  let stores = await openStores(spec, openStore, (receipts) => receipts.ends(cachedHead));
  try {
    for (const { spec, store } of stores.folders.all) checkSourceExists(spec, store);
    if (await carryOn(stores, overrides, emit)) {
      await stores.close();
      stores = await openStores(spec, openStore);
    }
    for (;;) {
      try {
        return await recover(spec, stores, overrides, indexes, emit);
      } catch (error) {
        if (!(error instanceof Misbound)) throw error;
        await stores.close();
        stores = await openStores(spec, openStore, async () => ({ last: error.head }));
      }
    }
  } catch (error) {
    await stores.close();
    throw error;
  }
}

async function recover(
  given: StreamSpec,
  stores: StreamStores,
  overrides: Overrides,
  indexes: IndexKeeper,
  emit: Emit,
): Promise<Ledger> {
  const { spec, receipts, outputs } = stores;
  const warn = (message: string) => emit({ type: 'warning', message });
  for (const { sink } of outputs) sink.onWarning = warn;
  const first = lastingFirst(stores.ends) ?? (await receipts.read(0)) ?? (await begin(stores, warn));
  const ledger = await Ledger.open(stores, indexes.indexFor(first.state.streamId), first, emit);
  ledger.checkHead = (head) => {
    checkName(spec, head);
    checkBinding(given, spec, head);
  };
  do await ledger.sync(overrides.acceptTable);
  while (!(await recordSettings(ledger, overrides, warn)));
  ledger.checkHead = (head) => checkIdentity(spec, head);
  for (const { id, sink, store, state } of outputs) {
    sink.checkWritable();
    await sink.tidy(ledger.head.outputs[id]?.parts ?? []);
    // The others were checked when the stream began.
    const isUntried = !first.outputs[id] && state.marker < 0 && !store.url.startsWith(spec.checkpoint.url);
    if (isUntried) await checkCreateIfAbsent(store);
  }
  await ledger.outputs.claim(ledger.head);
  ledger.index.forgetSightings();
  return ledger;
}

/** A checkpoint that had loaded nothing may have been replaced since, by that of a stream that was renamed. */
function lastingFirst({ first, last }: Ends): Receipt | undefined {
  return last?.schema && !last.state.movedTo && last.state.streamId === first?.state.streamId ? first : undefined;
}

/** Refuses once another process has renamed the stream, or changed its sources or its sinks. */
function checkIdentity(spec: StreamSpec, head: Receipt): void {
  checkName(spec, head);
  checkRoots(spec, head);
  checkSinks(spec, head);
}

/** Writes receipt 0, or adopts the one that another process wrote first. */
async function begin(stores: StreamStores, warn: (message: string) => void): Promise<Receipt> {
  const { spec, receipts, outputs, folders } = stores;
  const { name } = spec;
  const streamId = randomUUID();
  await mapConcurrently(outputs, Infinity, (it) => it.read({ name, id: streamId }));
  const taken = outputs.find(({ state }) => state.hasNamesake || state.neighbours.some((it) => nameOf(it) === name));
  if (!taken) {
    for (const { sink } of outputs) sink.checkWritable();
    const own = outputs.filter(({ spec }) => spec.folder).map(({ store }) => store);
    await Promise.all([receipts.store, ...own].map(checkCreateIfAbsent));
    const skipsOldFiles = folders.all.some((it) => !it.spec.discovery.includeExistingFiles);
    const lists = await mapConcurrently(skipsOldFiles ? folders.all : [], 1, (it) =>
      storeExistingFiles(it, receipts, warn),
    );
    await receipts.decide({
      formatVersion: FORMAT_VERSION,
      kind: 'start',
      nonce: randomUUID(),
      previousNonce: null,
      batchId: 0,
      time: Date.now(),
      files: [],
      fileLists: skipsOldFiles ? lists.flat() : undefined,
      sources: sourceRecords(spec),
      schema: null,
      partitionColumns: [],
      outputs: Object.fromEntries(outputs.map(({ id, standing }) => [id, idleOutput(standing)])),
      state: { streamId, name, steps: stepNames(spec), succeeds: skipsOldFiles ? markersOf(outputs) : undefined },
    });
  }
  // A namesake may be a rival that began just now.
  const first = await receipts.read(0);
  if (first) return first;
  throw new Refusal(
    lostCheckpoint({ table: (taken ?? outputs[0]).sink.url, checkpoint: receipts.store.url, name }).message,
  );
}
