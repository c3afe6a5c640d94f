import { createHash } from 'node:crypto';
import { hasValue, scalarText, wideInteger } from '../../columns/column-text.js';
import { mapConcurrently } from '../../concurrency.js';
import { clauseOf, FileError, Refusal } from '../../errors.js';
import { Damage } from '../../formats/typed/damage.js';
import type { Field } from '../../schema/data-type.js';
import { STRING } from '../../schema/data-type.js';
import { groupedBy } from '../../schema/names.js';
import type { ObjectStore } from '../../storage/store.js';
import type { DataFile, Unusable } from '../lake/data-files.js';
import { unusable } from '../lake/data-files.js';
import type { LakeFile } from '../lake/table.js';
import type { ContentFile, Entry, Manifest } from './manifest.js';
import { Content, readEntries, readList, Status } from './manifest.js';
import type { Metadata, Snapshot } from './metadata.js';
import { specOf } from './metadata.js';
import { keyOf } from './paths.js';
import { fieldsById, schemaOf } from './schema.js';
import { keyOfValue } from './values.js';

/** A live data file. */
export interface IcebergFile extends LakeFile, Pick<DataFile, 'key' | 'obstacle' | 'neededIds'> {
  /** It changes when a delete file comes to apply. */
  id: string;
  rows: number;
  /** The places of the rows that delete files hide, ascending. */
  hidden?: Float64Array;
}

/** An entry, and the manifest that has it. */
export interface Listed {
  entry: Entry;
  manifest: Manifest;
}

/** What one snapshot holds. */
export interface Live {
  /** By id, oldest first. */
  files: Map<string, IcebergFile>;
  /** The same by path. A file that is in the table twice has two entries. */
  entries: Map<string, Listed[]>;
  /** The delete files, each with the paths of the data files that it may apply to. */
  deletes: (Listed & { targets: string[] })[];
}

const READS_AT_ONCE = 16;
const POSITIONS: Field[] = [
  { name: 'file_path', type: STRING },
  { name: 'pos', type: { kind: 'long' } },
];

export const isLive = ({ status }: Entry) => status !== Status.deleted;

export function describe(_: ObjectStore, file: IcebergFile): DataFile {
  const { hidden, partitionValues, ...rest } = file;
  return { ...rest, hidden: hidden && { count: hidden.length, read: async () => hidden } };
}

/** Reads a table's manifests and delete files. They never change, so those of the last reading are kept. */
export class Contents {
  private list: { path: string; manifests: Manifest[] } | undefined;
  private manifests = new Map<string, Entry[]>();
  private positions = new Map<string, Map<string, number[]> | Unusable>();
  private last: { terms: string; live: Live } | undefined;

  constructor(private readonly store: ObjectStore) {}

  async manifestsOf(metadata: Metadata, snapshot: Snapshot | undefined): Promise<Manifest[]> {
    if (!snapshot) return [];
    const path = snapshot['manifest-list'];
    const manifests = this.list?.path === path ? this.list.manifests : await this.read(metadata, path, readList);
    this.noteList(path, manifests);
    return manifests;
  }

  noteList(path: string, manifests: Manifest[]): void {
    this.list = { path, manifests };
  }

  async entriesOf(metadata: Metadata, manifest: Manifest): Promise<Entry[]> {
    const path = manifest.manifest_path;
    return this.manifests.get(path) ?? this.read(metadata, path, (chunks) => readEntries(chunks, manifest, metadata));
  }

  /** The manifests of some snapshots, each once. */
  async allManifests(metadata: Metadata, snapshots: Snapshot[]): Promise<Manifest[]> {
    const lists = await mapConcurrently(snapshots, READS_AT_ONCE, (it) =>
      this.read(metadata, it['manifest-list'], readList),
    );
    return [...new Map(lists.flat().map((it) => [it.manifest_path, it])).values()];
  }

  async liveIn(metadata: Metadata, snapshot: Snapshot | undefined): Promise<Live> {
    const terms = `${snapshot?.['manifest-list']} ${metadata['current-schema-id']}`;
    if (this.last?.terms === terms) return this.last.live;
    const manifests = await this.manifestsOf(metadata, snapshot);
    const entries = await mapConcurrently(manifests, READS_AT_ONCE, (it) => this.entriesOf(metadata, it));
    this.manifests = new Map(manifests.map((it, at) => [it.manifest_path, entries[at]]));

    const all = manifests.flatMap((manifest, at) => entries[at].filter(isLive).map((entry) => ({ entry, manifest })));
    all.sort((a, b) => a.entry.sequence_number - b.entry.sequence_number);
    const data = all.filter(({ manifest }) => manifest.content === 0);
    const fileOf = this.filesIn(metadata);
    const files = new Map<string, IcebergFile>();
    const byPath = groupedBy(data, ({ entry }) => entry.data_file.file_path);
    for (const [path, [first, twin]] of byPath)
      files.set(path, { ...fileOf(first), ...(twin && { obstacle: 'It is in the table more than once.' }) });
    const deletes = await this.applyDeletes(
      metadata,
      all.filter(({ manifest }) => manifest.content !== 0),
      byPath,
      files,
    );
    const live = { files: new Map([...files.values()].map((it) => [it.id, it])), entries: byPath, deletes };
    this.last = { terms, live };
    return live;
  }

  private filesIn(metadata: Metadata): (listed: Listed) => IcebergFile {
    const times = new Map(metadata.snapshots.map((it) => [it['snapshot-id'], it['timestamp-ms']]));
    const oldest = [...times.values()].reduce((a, b) => Math.min(a, b), Date.now());
    const columns = fieldsById({ type: 'struct', fields: schemaOf(metadata)?.fields ?? [] });
    return (listed) => {
      const {
        file_path: path,
        file_format: format,
        partition,
        record_count: rows,
        file_size_in_bytes: size,
      } = listed.entry.data_file;
      const neededIds = specOf(metadata, listed.manifest.partition_spec_id)?.fields.flatMap((it) =>
        it.transform === 'identity' && partition[it['field-id']] !== null && columns.has(it['source-id'])
          ? it['source-id']
          : [],
      );
      return {
        ...{ id: path, path, key: keyOf(this.store, metadata, path), size, rows, neededIds },
        modificationTime: times.get(listed.entry.snapshot_id) ?? oldest,
        // No column has this name, so the text is never taken for a column's value.
        partitionValues: { '': partitionText(listed) },
        obstacle: format.toUpperCase() === 'PARQUET' ? undefined : `It is an ${format} file.`,
      };
    };
  }

  /** Gives `files` their hidden rows, or an obstacle where those cannot be known. */
  private async applyDeletes(
    metadata: Metadata,
    deletes: Listed[],
    data: Live['entries'],
    files: Map<string, IcebergFile>,
  ): Promise<Live['deletes']> {
    const found = await mapConcurrently(deletes, 4, async ({ entry: { data_file: file } }) =>
      file.content === Content.positionDeletes
        ? (this.positions.get(file.file_path) ?? this.readPositions(metadata, file))
        : undefined,
    );
    this.positions = new Map(
      deletes.flatMap(({ entry }, at) => (found[at] ? [[entry.data_file.file_path, found[at]]] : [])),
    );
    const all = deletes.length > 0 ? [...data.values()].flat() : [];
    const byPartition = groupedBy(all, partitionText);
    const hidden = new Map<IcebergFile, number[][]>();

    const applied = deletes.map((listed, at) => {
      const [positions, { sequence_number: sequence, data_file: own }] = [found[at], listed.entry];
      const isGlobal = specOf(metadata, listed.manifest.partition_spec_id)?.fields.every(
        (it) => it.transform === 'void',
      );
      const near =
        positions instanceof Map
          ? [...positions.keys()].flatMap((path) => data.get(path) ?? [])
          : isGlobal
            ? all
            : byPartition.get(partitionText(listed));
      // Equality deletes spare the rows of their own commit.
      const targets = (near ?? []).flatMap(({ entry }) =>
        entry.sequence_number < sequence + (positions ? 1 : 0) ? entry.data_file.file_path : [],
      );
      for (const file of targets.flatMap((path) => files.get(path) ?? [])) {
        file.id = `${file.path}\n${createHash('sha256')
          .update(file.id + own.file_path)
          .digest('hex')}`;
        if (positions instanceof Map) hidden.set(file, [...(hidden.get(file) ?? []), positions.get(file.path) ?? []]);
        else if (positions) file.obstacle = `Its delete file ${own.file_path} cannot be read. ${positions.reason}.`;
        else file.obstacle = 'Equality deletes apply to it, which Longshore does not read.';
      }
      return { ...listed, targets };
    });
    for (const [file, places] of hidden)
      file.hidden = Float64Array.from(new Set(places.flat().filter((it) => it < file.rows))).sort();
    return applied;
  }

  private async readPositions(metadata: Metadata, file: ContentFile): Promise<Map<string, number[]> | Unusable> {
    const { TableReader } = await import('../lake/table-reader.js');
    const places = new Map<string, number[]>();
    const reader = new TableReader(
      this.store,
      POSITIONS,
      { tableId: undefined, mapping: 'name' },
      async ({ children: [paths, positions] }, length) => {
        for (let row = 0; row < length; row++) {
          if (!hasValue(paths, row) || !hasValue(positions, row)) throw new FileError('A row of it names no position.');
          const [path, place] = [scalarText(paths, row), Number(wideInteger(positions, row, 2))];
          if (!places.get(path)?.push(place)) places.set(path, [place]);
        }
      },
    );
    const { file_path: path, file_size_in_bytes: size, record_count: rows } = file;
    return reader.read([{ path, key: keyOf(this.store, metadata, path), size, rows }]).then(
      () => places,
      (error) => unusable({ path }, error),
    );
  }

  private async read<T>(
    metadata: Metadata,
    path: string,
    parse: (chunks: AsyncIterable<Uint8Array>) => Promise<T>,
  ): Promise<T> {
    const key = keyOf(this.store, metadata, path);
    if (key === undefined)
      throw new Refusal(
        `${path} is part of the table ${this.store.url}, and lies outside its folder. Reach the table through its catalog.`,
      );
    return parse(this.store.read(key)).catch((error) => {
      if (!(error instanceof Damage || error instanceof FileError)) throw error;
      throw new Refusal(
        `${path} is part of the table ${this.store.url}, and cannot be read: ${clauseOf(error)}. Restore it.`,
      );
    });
  }
}

const partitionText = ({ entry, manifest }: Listed) =>
  JSON.stringify([
    manifest.partition_spec_id,
    ...Object.values(entry.data_file.partition).map((it) => (it === null ? null : String(keyOfValue(it)))),
  ]);
