import { checkRequired } from '../../../columns/required.js';
import { FileParts } from '../../../loading/parts/file-parts.js';
import { tableFormat } from '../../../loading/parts/parquet.js';
import type { PartWriter } from '../../../loading/parts/writer.js';
import type { Part } from '../../../loading/task.js';
import { mapFields } from '../../../schema/data-type.js';
import type { ObjectStore } from '../../../storage/store.js';
import { openPartWriter } from '../../writers.js';
import { type CopyRules, type DataFile, dataFields, type TableLayout, type Unusable, unusable } from '../data-files.js';
import { checkCount, copyWriter, RowChooser } from '../rewrite.js';
import { rowIdFields, TableReader } from '../table-reader.js';

/** What a merge writes in one task. */
export interface Assembly<File = DataFile> {
  layout: TableLayout;
  rules: CopyRules;
  /** One of the table's files, which is copied without the rows at `places`. They ascend. */
  old?: { file: File; places: Float64Array };
  /** Parquet with the columns' own names, whose rows are added. With `old`, they are of its partition. */
  fresh: Part[];
  /** Goes before the new parts' paths. */
  folder: string;
}

export async function assemble(
  store: ObjectStore,
  { layout, rules, old, fresh, folder }: Assembly,
): Promise<Part[] | Unusable> {
  const ids = old ? rowIdFields(rules) : [];
  const writer = await (old
    ? copyWriter(store, layout, [...dataFields(layout), ...ids], old.file)
    : freshWriter(store, layout, folder));
  try {
    let rows = 0;
    if (old) {
      const { file, places } = old;
      const chooser = new RowChooser();
      let next = 0;
      const reader = new TableReader(store, dataFields(layout), rules, (root, length, isHidden) => {
        const { position } = reader;
        const stays = (row: number) => (places[next] === position + row ? ++next < 0 : !isHidden?.(row));
        return writer.write(
          chooser.choose(root, length, isHidden || places[next] < position + length ? stays : undefined),
        );
      });
      rows += (await reader.read([file])) - places.length;
    }
    const fields = [...mapFields(layout.fields, ({ stored, ...field }) => field), ...ids];
    const reader = new TableReader(store, fields, { tableId: undefined, mapping: 'none' }, (root, length) => {
      checkRequired(root, 0, length);
      return writer.write({ root, length, origins: [] });
    });
    rows += await reader.read(fresh.map((part) => ({ ...part, key: part.path })));
    return checkCount(await writer.finish(), rows);
  } catch (error) {
    await writer.discard();
    return unusable(old?.file ?? fresh[0], error);
  }
}

async function freshWriter(store: ObjectStore, layout: TableLayout, folder: string): Promise<PartWriter> {
  if (layout.kind !== 'parquet') return openPartWriter(store, layout);
  const format = tableFormat(layout);
  const place: typeof format.place = (...where) => {
    const own = format.place(...where);
    return { ...own, path: folder + own.path };
  };
  return new FileParts(store, layout, { ...format, place });
}
