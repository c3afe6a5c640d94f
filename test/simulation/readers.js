import assert from 'node:assert/strict';
import { inflateRawSync } from 'node:zlib';
import avro from 'avsc';
import { arrow, parquet } from '../../src/columns/libraries.js';

// What other programs see of a sink. They are told of every change to the store, and use none of the engine's readers.

const COMMIT = /^_delta_log\/(\d{20})\.json$/;
const PUBLISHED = /^(day=\w+\/)?part-[^/]+\.json$/;

const jsonLines = (bytes) => String(bytes).trim().split('\n').map(JSON.parse);
const parquetRows = (bytes) => arrow.tableFromIPC(parquet.readParquet(bytes).intoIPCStream()).toArray();
const partitionOf = (key) => (key.startsWith('day=') ? { day: key.slice(4, key.indexOf('/')) } : {});

/** `text` is the row as the model has it. A value counts whether it is in its column or was rescued, and `alter` renames c1 to k1. */
function rowOf({ id, day, _source_file: sourceFile, _rescued_data: rescued, ...columns }) {
  const values = [columns, JSON.parse(rescued ?? '{}')].flatMap(Object.entries);
  const shown = values
    .filter(([name, value]) => /^[ck]\d$/.test(name) && value !== null)
    .map((it) => `c${it.join('=').slice(1)}`);
  return { id, fileName: id?.split('r')[0], sourceFile, text: `${id},${day},${shown}` };
}

class Reader {
  /** The rows of each live file. */
  files = new Map();

  get rows() {
    return [...this.files.values()].flat();
  }
}

class TableReader extends Reader {
  isTable = true;
  version = -1;
  /** Of every file that was ever added. */
  sizes = new Map();

  constructor(world, objects, url, shown = rowOf) {
    super();
    Object.assign(this, { world, objects, url, shown });
  }

  /** Whether the rows may have changed. */
  see(key, bytes) {
    // A request that was thought lost may write the same bytes again.
    const isIntact = !this.needs(key) || bytes?.length === this.sizes.get(key);
    assert(isIntact, `${key} was ${bytes ? 'overwritten' : 'deleted'}, and the table needs it.`);
    const version = this.versionIn(key);
    if (!bytes || Number.isNaN(version)) return false;
    if (version <= this.version) {
      this.world.count('commit where the log was cleaned');
      return false;
    }
    assert.equal(version, ++this.version, 'The log has a gap.');
    this.apply(bytes, version);
    return true;
  }

  needs(key) {
    return this.files.has(key);
  }
}

class DeltaReader extends TableReader {
  format = 'delta';

  versionIn = (key) => Number(COMMIT.exec(key)?.[1]);

  /** What another engine's vacuum leaves besides the live files. */
  isSpared = (key) => key.startsWith('_delta_log/');

  apply(bytes, version) {
    for (const { add, remove, commitInfo } of jsonLines(bytes)) {
      if (commitInfo?.operationParameters?.outputMode === 'Update') this.world.count('replacing commit');
      if (remove) assert(this.files.delete(remove.path), `${remove.path} is removed, and was not in the table.`);
      if (!add) continue;
      const stored = this.objects.get(this.url + add.path);
      assert.equal(stored?.size, add.size, `Version ${version} adds ${add.path}, which is not there whole.`);
      assert(!this.files.has(add.path), `${add.path} is added twice.`);
      const rows = parquetRows(stored.bytes).map((row) => this.shown({ ...row.toJSON(), ...add.partitionValues }));
      this.files.set(add.path, rows);
      this.sizes.set(add.path, add.size);
    }
  }
}

const AVRO_HEADER = avro.Type.forSchema({
  type: 'record',
  name: 'Header',
  fields: [
    { name: 'magic', type: { type: 'fixed', name: 'Magic', size: 4 } },
    { name: 'meta', type: { type: 'map', values: 'string' } },
    { name: 'sync', type: { type: 'fixed', name: 'Sync', size: 16 } },
  ],
});
const [LONG, BYTES] = ['long', 'bytes'].map((it) => avro.Type.forSchema(it));
const avroTypes = new Map();

/** No file here has more than one block. */
function avroRecords(bytes) {
  const { value: header, offset } = AVRO_HEADER.decode(bytes);
  if (offset === bytes.length) return [];
  const schema = header.meta['avro.schema'];
  if (!avroTypes.has(schema)) avroTypes.set(schema, avro.Type.forSchema(JSON.parse(schema)));
  const count = LONG.decode(bytes, offset);
  const block = inflateRawSync(BYTES.decode(bytes, count.offset).value);
  let last = { offset: 0 };
  return Array.from({ length: count.value }, () => {
    last = avroTypes.get(schema).decode(block, last.offset);
    return last.value;
  });
}

class IcebergReader extends TableReader {
  format = 'iceberg';
  /** The keys of the current snapshot's list and manifests. */
  #metadata = new Set();

  versionIn = (key) => Number(/^metadata\/v(\d+)\.metadata\.json$/.exec(key)?.[1]) - 1;

  isSpared = (key) => /^(metadata|_longshore)\//.test(key);

  needs(key) {
    return super.needs(key) || this.#metadata.has(key);
  }

  apply(bytes) {
    const table = JSON.parse(bytes);
    const snapshot = table.snapshots.find((it) => it['snapshot-id'] === table['current-snapshot-id']);
    const { fields } = table.schemas.find((it) => it['schema-id'] === table['current-schema-id']);
    const stored = (url, size = this.objects.get(url)?.size) => {
      assert(
        size && this.objects.get(url)?.size === size,
        `Version ${this.version} needs ${url}, which is not there whole.`,
      );
      this.sizes.set(url.slice(this.url.length), size);
      return this.objects.get(url).bytes;
    };
    const manifests = avroRecords(stored(snapshot['manifest-list']));
    const entries = manifests.flatMap((it) => avroRecords(stored(it.manifest_path, it.manifest_length)));
    this.#metadata = new Set(
      [snapshot['manifest-list'], ...manifests.map((it) => it.manifest_path)].map((it) => it.slice(this.url.length)),
    );
    if (snapshot.summary.operation === 'overwrite') this.world.count('replacing commit');
    if (manifests.some((it) => it.existing_files_count > 1)) this.world.count('merged manifests');
    if (table.snapshots.length < snapshot['sequence-number']) this.world.count('expired snapshots');

    this.files = new Map();
    for (const { data_file: file } of entries.filter(({ status }) => status !== 2)) {
      const key = file.file_path.slice(this.url.length);
      assert(!this.files.has(key), `${key} is added twice.`);
      // Columns go by their ids, so one that has been dropped or renamed is read as the table has it now.
      const held = arrow.tableFromIPC(
        parquet.readParquet(stored(file.file_path, file.file_size_in_bytes)).intoIPCStream(),
      );
      const names = new Map(
        held.schema.fields.map(({ name, metadata }) => [Number(metadata.get('PARQUET:field_id')), name]),
      );
      const named = (row) => Object.fromEntries(fields.map(({ id, name }) => [name, row[names.get(id)] ?? null]));
      this.files.set(
        key,
        held.toArray().map((row) => this.shown(named(row.toJSON()))),
      );
      assert.equal(
        file.partition.day ?? held.get(0).day,
        held.get(0).day,
        `${key} is in another partition than its rows.`,
      );
    }
    assert.equal(snapshot.summary['total-records'], String(this.rows.length), 'The summary miscounts the rows.');
  }
}

export const TABLE_READERS = { delta: DeltaReader, iceberg: IcebergReader };

export class FolderReader extends Reader {
  isTable = false;

  constructor(url) {
    super();
    this.url = url;
  }

  see(key, bytes) {
    if (!PUBLISHED.test(key)) return false;
    assert(bytes, `${key} was deleted after it was published.`);
    this.files.set(
      key,
      jsonLines(bytes).map((row) => rowOf({ ...row, ...partitionOf(key) })),
    );
    return true;
  }
}
