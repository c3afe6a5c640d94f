import { hasValue, scalarText } from '../../columns/column-text.js';
import type { Sieve } from '../../columns/row-rules.js';
import { READING } from '../../formats/options.js';
import { plainFooter, readFooter } from '../../formats/typed/parquet/footer.js';
import { decodeFields } from '../../formats/typed/parquet/library.js';
import { Ranges } from '../../formats/typed/ranges.js';
import { type Moved, Refit, type Refitting } from '../../loading/mending/refit.js';
import { columnAt, hasherOf } from '../../loading/mending/sifter.js';
import { FileParts } from '../../loading/parts/file-parts.js';
import { tableFormat } from '../../loading/parts/parquet.js';
import { Stamper } from '../../loading/stamper.js';
import type { Part } from '../../loading/task.js';
import { withoutDropped } from '../../schema/data-type.js';
import type { ObjectStore } from '../../storage/store.js';
import { type Forgotten, MAX_HASHES } from '../mender.js';
import { Deletions } from './change-feed.js';
import {
  type CopyRules,
  type DataFile,
  dataFields,
  keyIn,
  type TableLayout,
  type Unusable,
  unusable,
} from './data-files.js';
import { checkCount, copyWriter, RowChooser } from './rewrite.js';
import { rowIdFields, TableReader } from './table-reader.js';

// What `alter` and `forget` do to one of a table's files, in a task.

interface Mending {
  layout: TableLayout;
  rules: CopyRules;
  dryRun: boolean;
}

/** What takes the place of a file. Without `adds`, it stays as it is. */
export interface Mended {
  adds?: Part[];
  changes?: Part[];
}

export interface FileAlteration extends Mending {
  /** Its `after` has the table's stored names. */
  refitting: Refitting;
  /** The top-level columns, by their ids or their stored names in lower case, that a file can no longer have as it has them. */
  reshaped: string[];
  /** Its rows may belong to other partitions. */
  repartitions: boolean;
}

export async function alterFile(
  store: ObjectStore,
  file: DataFile,
  { layout, rules, dryRun, refitting, reshaped, repartitions }: FileAlteration,
  hasRescues: boolean,
): Promise<(Mended & { moved?: Moved }) | Unusable> {
  const isRead = ({ name }: { name: string }) => repartitions || !layout.partitionBy.includes(name);
  const after = [...refitting.after.filter(isRead), ...rowIdFields(rules)];
  const fields = withoutDropped(after);
  const writer = repartitions
    ? new FileParts(store, { ...layout, fields }, tableFormat(layout))
    : await copyWriter(store, layout, fields, file);
  try {
    const isReshaped = repartitions || (await holdsAny(store, file, rules, reshaped));
    if (!isReshaped && !hasRescues) return {};
    const [refit, chooser] = [new Refit({ ...refitting, after }), new RowChooser()];
    const stamper = new Stamper(refit.rows, dryRun ? undefined : writer);
    const reader = new TableReader(
      store,
      layout.fields.filter(isRead),
      rules,
      async (root, length, isHidden) => {
        const live = chooser.choose(root, length, isHidden && ((row) => !isHidden(row)));
        refit.apply(live.root, live.length);
        stamper.admit(0, '');
        await stamper.write([]);
      },
      layout.partitionBy,
    );
    const rows = await reader.read([file]);
    if (isReshaped || refit.hasChangedRescued)
      return { adds: dryRun ? [] : checkCount(await writer.finish(), rows), moved: refit.moved };
    await writer.discard();
    return {};
  } catch (error) {
    await writer.discard();
    return unusable(file, error);
  }
}

async function holdsAny(store: ObjectStore, file: DataFile, rules: CopyRules, names: string[]): Promise<boolean> {
  if (names.length === 0) return false;
  const name = keyIn(file);
  const footer = await readFooter(
    await Ranges.open({ name, size: file.size, read: store.read.bind(store, name) }),
    READING,
  );
  if (rules.mapping !== 'id')
    return decodeFields(plainFooter(footer)).some((it) => names.includes(it.name.toLowerCase()));
  // A file without ids is read through a mapping of names, and may hold any column.
  const ids = footer.elements.flatMap((it) => it.number(9) ?? []);
  return ids.length === 0 || ids.some((id) => names.includes(String(id)));
}

export interface FileErasure extends Mending, Pick<Sieve, 'salt' | 'columns'> {
  fileColumn?: string[];
}

/** Takes out the rows at `places`, which ascend. */
export async function eraseRows(
  store: ObjectStore,
  file: DataFile,
  erasure: FileErasure,
  places: Float64Array,
): Promise<(Mended & Omit<Forgotten, 'columns'>) | Unusable> {
  const { layout, rules, dryRun, fileColumn } = erasure;
  const writer = await copyWriter(store, layout, [...dataFields(layout), ...rowIdFields(rules)], file);
  const feed = rules.hasChangeFeed ? new Deletions(store, layout, file) : undefined;
  const found = { rows: places.length, hashes: new Set<string>(), rowsByUrl: new Map<string, number>() };
  const [staying, leaving] = [new RowChooser(), new RowChooser()];
  let next = 0;
  const reader = new TableReader(
    store,
    layout.fields,
    rules,
    async (root, length, isHidden) => {
      const [hashOf, urls] = [hasherOf(root, erasure), fileColumn && columnAt(root, fileColumn)];
      const goes = new Uint8Array(length);
      for (; places[next] < reader.position + length; next++) {
        const row = places[next] - reader.position;
        goes[row] = 1;
        if (found.hashes.size <= MAX_HASHES && erasure.columns.length > 0) found.hashes.add(hashOf(row));
        const url = urls && hasValue(urls, row) ? scalarText(urls, row) : undefined;
        if (url !== undefined) found.rowsByUrl.set(url, (found.rowsByUrl.get(url) ?? 0) + 1);
      }
      if (dryRun) return;
      await feed?.write(leaving.choose(root, length, (row) => goes[row] === 1));
      await writer.write(staying.choose(root, length, (row) => !isHidden?.(row) && goes[row] === 0));
    },
    layout.partitionBy,
  );
  try {
    const rows = (await reader.read([file])) - places.length;
    return { ...found, adds: dryRun ? [] : checkCount(await writer.finish(), rows), changes: await feed?.finish() };
  } catch (error) {
    await Promise.all([writer.discard(), feed?.discard()]);
    return unusable(file, error);
  }
}
