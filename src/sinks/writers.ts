import { carriedFields, withCarried } from '../loading/parts/carried.js';
import { FileParts } from '../loading/parts/file-parts.js';
import type { ParquetLayout } from '../loading/parts/parquet.js';
import { tableFormat } from '../loading/parts/parquet.js';
import type { Layout, Notations, PartWriter } from '../loading/parts/writer.js';
import type { ObjectStore } from '../storage/store.js';
import type { DatabaseLayout } from './database/parts.js';
import type { FolderLayout } from './files/parts.js';
import type { IcebergLayout } from './iceberg/parts.js';
import './iceberg/finder.js';

type Of<Own> = Own & Pick<Layout, 'fields'>;
type SinkLayout = Of<ParquetLayout> | IcebergLayout | Of<FolderLayout> | Of<DatabaseLayout>;

/** The writer for a layout that some sink has planned. Its code is loaded only where it is used. */
export async function openPartWriter(store: ObjectStore, given: Layout, notations?: Notations): Promise<PartWriter> {
  const { carries, deletedColumn, ...plain } = given;
  // A delete may have no more than its key.
  if (deletedColumn) return openPartWriter(store, { ...plain, fields: given.fields.map(({ required, ...it }) => it) });
  if (carries?.length) {
    const fields = [...given.fields, ...carriedFields(carries)];
    return withCarried(await openPartWriter(store, { ...plain, fields }), carries);
  }
  const layout = given as SinkLayout;
  switch (layout.kind) {
    case 'parquet':
      return new FileParts(store, layout, tableFormat(layout));
    case 'iceberg':
      return new (await import('./iceberg/parts.js')).IcebergParts(store, layout);
    case 'folder':
      return new FileParts(store, layout, (await import('./files/parts.js')).folderFormat(layout));
    case 'database':
      return (await import('./database/parts.js')).openDatabaseParts(store, layout, notations);
  }
}
