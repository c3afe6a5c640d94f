import { FileIndex, type FileStatus } from '../checkpoint/file-index.js';
import { MAIN, type SourceRecord } from '../checkpoint/receipt.js';
import { ReceiptLog } from '../checkpoint/receipt-log.js';
import type { StreamSpec } from '../config/stream.js';
import { Discovery } from '../discovery/discovery.js';
import { messageOf } from '../errors.js';
import type { Location } from '../storage/location.js';
import type { OpenStore } from '../storage/open.js';
import { Ledger } from './ledger.js';
import { checkName, openStores, otherSource } from './open-stream.js';

/** Every file of a stream, from its receipts and a fresh listing. It writes nothing but the cache. */
export async function* fileStatuses(
  spec: StreamSpec,
  openStore: OpenStore,
  warn: (message: string) => void,
): AsyncIterable<FileStatus> {
  const stores = await openStores(spec, openStore);
  const first = await stores.receipts.read(0);
  const index = new FileIndex(first && spec.cacheDir, first?.state.streamId ?? '', spec.discovery.allowOverwrites);
  try {
    if (first) {
      checkName(spec, first);
      const ledger = await Ledger.open(stores, index, first, () => {});
      await ledger.look();
      if (ledger.source.root !== spec.source.url) throw otherSource(spec, ledger.source.root);
      index.forgetSightings();
    }
    // A warning about one file is that file's reason in the result.
    const onWarning = (message: string, path?: string) => path === undefined && warn(message);
    await new Discovery(spec, stores.source, index, new AbortController().signal, {
      onDue() {},
      onListed() {},
      onWarning,
    })
      .list()
      .catch((error) => {
        if (!first) throw error;
        warn(`Only files that were decided are shown. ${messageOf(error)}`);
      });
    yield* index.statuses(Date.now());
  } finally {
    index.close();
  }
}

/** The source and the options that a stream last ran with, or undefined if there is no stream there. */
export async function lastSettings(checkpoint: Location, openStore: OpenStore): Promise<SourceRecord | undefined> {
  return (await new ReceiptLog(await openStore(checkpoint)).last())?.sources[MAIN];
}
