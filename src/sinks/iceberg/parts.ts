import { Column } from '../../columns/column.js';
import { hasValue } from '../../columns/column-text.js';
import { columnAt } from '../../loading/mending/sifter.js';
import type { Encoder } from '../../loading/parts/file-parts.js';
import { FileParts } from '../../loading/parts/file-parts.js';
import { partName } from '../../loading/parts/parquet.js';
import { Partitioner } from '../../loading/parts/partitioner.js';
import type { Chunk, PartWriter } from '../../loading/parts/writer.js';
import type { Part } from '../../loading/task.js';
import type { Bound } from '../../parquet/bounds.js';
import { ParquetEncoder } from '../../parquet/encoder.js';
import type { DataType, Field } from '../../schema/data-type.js';
import { innerTypes, struct } from '../../schema/data-type.js';
import type { ObjectStore } from '../../storage/store.js';
import type { TableLayout } from '../lake/data-files.js';
import type { PartitionKey } from './partition-keys.js';
import { keyText } from './partition-keys.js';
import { nodesOf } from './schema.js';
import type { BoundKey } from './transforms.js';
import { boundKeys, signatureOf } from './transforms.js';
import { keyOfValue, toBytes, valueIn } from './values.js';

/** Every column is in the files, under its id, and each file has the rows of one partition. */
export interface IcebergLayout extends TableLayout {
  kind: 'iceberg';
  keys: PartitionKey[];
  /** The key of the folder for data files. */
  folder: string;
}

/** A part's `stats`. Values are serialized as bounds are, in Base64. Receipts leave all this out, as it holds values of rows. */
export interface PartStats {
  /** The way of partitioning that it was written for. */
  partitioning: string;
  partition: (string | null)[];
  columns: { id: number; nulls: number; isFloating: boolean; lower?: string; upper?: string }[];
}

interface Node {
  next?: Map<ReturnType<typeof keyOfValue>, Node>;
  number?: number;
}

/** Sorts rows into partitions that are computed from their columns, and writes each as files of its own. */
export class IcebergParts implements PartWriter {
  readonly takesRuns: boolean;
  readonly copyLimit: number;
  private readonly files: FileParts;
  private sorting: { keys: BoundKey[]; partitioner: Partitioner; numbered: Column } | undefined;
  private readonly tree: Node = {};
  /** By their numbers, and the one that is being written. */
  private readonly partitions: PartStats['partition'][] = [];
  private partition: PartStats['partition'] = [];

  constructor(
    store: ObjectStore,
    private readonly layout: IcebergLayout,
  ) {
    this.takesRuns = layout.keys.length === 0;
    this.copyLimit = this.takesRuns ? layout.targetFileSize : 0;
    this.files = new FileParts(store, layout, {
      keyHome: 'log',
      open: (fields) => this.encoderFor(fields),
      place: () => ({ path: layout.folder + partName(layout) }),
    });
  }

  async write(chunk: Chunk): Promise<void> {
    if (this.layout.keys.length === 0) return this.files.write(chunk);
    const { root, length, origins } = chunk;
    // Not checked until there are rows, as the schema that a task starts with may be only a guess.
    this.sorting ??= this.startSorting();
    const { keys, partitioner, numbered } = this.sorting;
    const [numbers] = numbered.children;
    const columns = keys.map(({ source }) => columnAt(root, source));
    numbers.truncate(0);
    for (let row = 0; row < length; row++) numbers.setInt(row, this.numberOf(keys, columns, row));
    numbered.children.length = 1;
    for (const column of root.children) numbered.children.push(column);
    await partitioner.add(numbered, length, origins);
  }

  async finish(): Promise<Part[]> {
    await this.sorting?.partitioner.drain();
    return this.files.finish();
  }

  async discard(): Promise<void> {
    this.sorting?.partitioner.clear();
    await this.files.discard();
  }

  /** The partitioner goes by one more column, which has the number of each row's partition. */
  private startSorting() {
    const { layout, files } = this;
    const keys = boundKeys(layout.keys, layout.fields);
    // Its name shows in messages, and must be no column's.
    const number: Field = { name: `(${keys.map(keyText).join(', ')})`, type: { kind: 'integer' } };
    const partitioner = new Partitioner([number], layout.fields, {
      add: ([value], root, length) => {
        this.partition = this.partitions[Number(value)];
        return files.write({ root, length, origins: [] });
      },
      end: () => files.endFile(),
    });
    return { keys, partitioner, numbered: new Column(struct([number])) };
  }

  private numberOf(keys: BoundKey[], columns: (Column | undefined)[], row: number): number {
    const computed = (at: number) => {
      const column = columns[at];
      return column && isPresent(column, row) ? keys[at].apply(valueIn(column, row)) : null;
    };
    let node = this.tree;
    for (let at = 0; at < keys.length; at++) {
      const key = keyOfValue(computed(at));
      node.next ??= new Map();
      let child = node.next.get(key);
      if (!child) {
        child = {};
        node.next.set(key, child);
      }
      node = child;
    }
    node.number ??= this.partitions.push(keys.map(({ type }, at) => spelt(type, computed(at)) ?? null)) - 1;
    return node.number;
  }

  private async encoderFor(fields: Field[]): Promise<Encoder> {
    const { partition, sorting } = this;
    const encoder = await ParquetEncoder.open(fields, this.layout);
    return {
      get size() {
        return encoder.size;
      },
      add: (root, length) => encoder.add(root, length),
      finish() {
        const { bytes } = encoder.finish();
        const columns = nodesOf(fields).flatMap(({ id, path, type, isRepeated }) => {
          const bounds = isRepeated || id < 0 || innerTypes(type).length > 0 ? undefined : encoder.statistics.of(path);
          if (!bounds) return [];
          const [lower, upper] = [spelt(type, bounds.get('min')), spelt(type, bounds.get('max'))];
          return { id, nulls: bounds.nulls, isFloating: type.kind === 'float' || type.kind === 'double', lower, upper };
        });
        const stats: PartStats = { partitioning: signatureOf(sorting?.keys ?? []), partition, columns };
        return { bytes, stats: JSON.stringify(stats) };
      },
    };
  }
}

const spelt = (type: DataType, value: Bound | null | undefined) =>
  value === null || value === undefined ? undefined : toBytes(type, value).toString('base64');

/** A field of a struct that is null has no value, whatever its own buffers hold. */
const isPresent = (column: Column, row: number): boolean =>
  hasValue(column, row) && (!column.parent?.parent || isPresent(column.parent, row));
