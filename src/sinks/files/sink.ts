import { mapConcurrently } from '../../concurrency.js';
import { Refusal } from '../../errors.js';
import { deleteParts } from '../../loading/delete-parts.js';
import { TARGET_FILE_SIZE } from '../../loading/parts/options.js';
import type { Layout } from '../../loading/parts/writer.js';
import type { Field } from '../../schema/data-type.js';
import type { ObjectStore } from '../../storage/store.js';
import type { Claim, Neighbour } from '../claims.js';
import { tableFormatIn } from '../lake/new-table.js';
import type { CommitResult, SinkState, StreamIdentity, Write } from '../sink.js';
import { CONFLICT, committed, hasParts, Sink } from '../sink.js';
import { Markers, type Outcome } from './markers.js';
import type { FileSinkSpec } from './options.js';
import type { FolderLayout } from './parts.js';
import { publish, publishedKey } from './publish.js';
import { FolderStreams } from './streams.js';

// A stream's name cannot start with a dot, so this is not some stream's default checkpoint.
const stagingOf = ({ id }: StreamIdentity) => `_longshore/.staged/${id}/`;

const REQUESTS_AT_ONCE = 16;
const DAY = 86_400_000;
/** No batch takes this long, so a part that has waited longer was left by a crash. */
const ORPHAN_AGE = 7 * DAY;

export function openFileSink(spec: FileSinkSpec, folder: ObjectStore, checkpoint: ObjectStore): Sink {
  return new FileSink(spec, folder, checkpoint);
}

/** A folder of plain files. They are the consumer's once published, so all that lasts is kept in the checkpoint. */
class FileSink extends Sink {
  readonly url: string;
  private staging: string | undefined;
  private marker = -1;
  /** That of a lake table in its folder. Null if there is none. */
  private tableFormat: string | null | undefined;
  private sweptAt = 0;
  private neighbours: Neighbour[] = [];
  private readonly streams: FolderStreams;

  constructor(
    private readonly spec: FileSinkSpec,
    private readonly folder: ObjectStore,
    private readonly checkpoint: ObjectStore,
  ) {
    super();
    this.url = folder.url;
    this.streams = new FolderStreams(folder);
  }

  async read(stream: StreamIdentity): Promise<SinkState> {
    this.staging = stagingOf(stream);
    if (this.tableFormat === undefined) this.tableFormat = (await tableFormatIn(this.folder)) ?? null;
    // `doctor` asks with no id, and MinIO refuses to list a folder with an empty name.
    const last = stream.id ? await new Markers(this.checkpoint, stream.id).last() : undefined;
    this.neighbours = await this.streams.neighbours(stream);
    const hasNamesake = !last && this.neighbours.some(({ name }) => name === stream.name);
    return { ...this.stateAt(last?.batchId ?? -1, last?.outcome), hasNamesake };
  }

  async addClaim(_: StreamIdentity, claim: Claim): Promise<void> {
    await this.streams.add(claim);
  }

  override checkWritable(): void {
    if (!this.tableFormat) return;
    throw new Refusal(
      `${this.url} is ${this.tableFormat === 'delta' ? 'a Delta' : 'an Iceberg'} table, whose readers would not see ${this.spec.format} files put there. ` +
        'Choose another folder, or leave out sink.format.',
    );
  }

  plan(fields: Field[]): Layout & FolderLayout {
    this.checkWritable();
    const { spec, staging } = this;
    if (!staging) throw new Error('The folder has not been read yet.');
    const { partitionBy = [], targetFileSize = TARGET_FILE_SIZE, maxRecordsPerFile } = spec;
    return { kind: 'folder', fields, spec, staging, partitionBy, targetFileSize, maxRecordsPerFile };
  }

  whyNotReplaceable(): string {
    return (
      `Rows cannot be replaced in ${this.url}, as its ${this.spec.format} files belong to their readers once they are ` +
      'published. Use a Delta table or a database, or load the files again into another folder.'
    );
  }

  async commit(stream: StreamIdentity, commit: Write, proposed: Outcome): Promise<CommitResult> {
    const { batchId, parts, mode } = commit;
    if (mode.kind !== 'append') throw new Refusal(this.whyNotReplaceable());
    if (this.marker < 0) await this.takeName(stream);
    // Once its own claim is there for others to see, the stream must check this batch against theirs again.
    if (proposed === 'rows' && commit.claim && (await this.streams.add(commit.claim))) return CONFLICT;
    // However fresh the parts are: from here on a missing one counts as published, and consumers do empty folders.
    const isWhole = proposed === 'rows' && (await hasParts(this.folder, parts));
    const markers = new Markers(this.checkpoint, stream.id);
    const outcome = await markers.begin(batchId, isWhole ? 'rows' : 'void');
    if (!outcome) return CONFLICT;
    if (outcome === 'void') await deleteParts(this.folder, parts);
    else
      await mapConcurrently(parts, REQUESTS_AT_ONCE, (it) => publish(this.folder, it.path, publishedKey(it, batchId)));
    await markers.end(batchId, outcome);
    await this.sweep(stream).catch(() => {}); // What stays behind is harmless.
    return committed(this.stateAt(batchId, outcome));
  }

  private stateAt(marker: number, outcome: Outcome | undefined): SinkState {
    this.marker = marker;
    return {
      id: 'folder',
      version: marker,
      marker,
      markerAt: marker < 0 ? undefined : marker,
      schema: [],
      markerIsVoid: outcome === 'void',
      hasNamesake: false,
      neighbours: this.neighbours,
      restoredAt: -1,
      altered: [],
    };
  }

  /** Leaves the stream's id in the folder, by which a lost checkpoint is noticed. */
  private async takeName(stream: StreamIdentity): Promise<void> {
    if (await this.streams.takeName(stream)) return;
    throw new Refusal(
      `Another stream named "${stream.name}" writes to ${this.url}, with another checkpoint than ${this.checkpoint.url}, ` +
        'so files would load twice. Correct checkpointLocation. A stream of other files needs another name and checkpoint.',
    );
  }

  private async sweep(stream: StreamIdentity): Promise<void> {
    const now = Date.now();
    if (now - this.sweptAt < DAY) return;
    this.sweptAt = now;
    for await (const page of this.folder.list(stagingOf(stream))) {
      const orphans = page.filter(({ modified }) => now - modified > ORPHAN_AGE);
      await deleteParts(
        this.folder,
        orphans.map(({ key }) => ({ path: key })),
      );
    }
  }
}
