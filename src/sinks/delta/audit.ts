import { readEntries } from '../../storage/sequence.js';
import type { ObjectStore } from '../../storage/store.js';
import { auditParts } from '../lake/audit.js';
import type { PastCommit, PastFile } from '../lake/part-history.js';
import type { Expected, SinkAudit, StreamIdentity } from '../sink.js';
import type { AddFile, RemoveFile } from './actions.js';
import { recordsIn } from './actions.js';
import { DeltaLog } from './log.js';
import { LOG_FOLDER, listLog, parseCommit } from './log-files.js';
import { MENDED } from './mending.js';
import { decodePath, keyOf } from './paths.js';
import { appIdOf, streamLabelOf } from './streams.js';

/** Compares the parts that the receipts name with the table's log, and the table's files with what is in storage. */
export async function auditTable(
  store: ObjectStore,
  parts: Expected['parts'],
  stream?: StreamIdentity,
): Promise<SinkAudit> {
  const { files, version: latest } = await new DeltaLog(store, true).refresh();
  // A writer that slept through a clean-up can leave a commit that never counted, just before the oldest checkpoint.
  const { firstCommit, checkpoints } = await listLog(store);
  const oldest = firstCommit > 0 ? checkpoints.find(({ version }) => version >= firstCommit - 1) : undefined;
  const firstVersion = Math.max(firstCommit, oldest?.version ?? 0);
  const pastFile = (file: AddFile | RemoveFile): PastFile => ({
    key: keyOf(store, file.path) ?? decodePath(file.path),
    rows: recordsIn(file),
    hidden: file.deletionVector?.cardinality ?? 0,
  });

  async function* commits(): AsyncIterable<PastCommit> {
    for await (const [version, body] of readEntries(store, LOG_FOLDER, firstVersion)) {
      if (version > latest) return;
      const actions = parseCommit(store, version, body);
      const [adds, removes] = [actions.flatMap(({ add }) => add ?? []), actions.flatMap(({ remove }) => remove ?? [])];
      yield {
        version,
        operation: actions.find(({ commitInfo }) => commitInfo)?.commitInfo?.operation ?? 'an unnamed operation',
        isOwn: actions.some(
          ({ txn }) => txn && (txn.appId === (stream && appIdOf(stream)) || txn.appId.startsWith(MENDED)),
        ),
        isRearrangement: (removes.length > 0 ? removes : adds).every(({ dataChange }) => dataChange === false),
        adds: adds.map(pastFile),
        removes: removes.map(pastFile),
      };
    }
  }

  const live = [...(files?.values() ?? [])].map((it) => ({ ...pastFile(it), size: it.size }));
  return auditParts(store, { live, firstVersion, commits: commits() }, parts, stream && streamLabelOf(appIdOf(stream)));
}
