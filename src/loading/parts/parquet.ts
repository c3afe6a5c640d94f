import { randomUUID } from 'node:crypto';
import { type EncoderOptions, ParquetEncoder } from '../../parquet/encoder.js';
import type { Division, PartFormat } from './file-parts.js';
import type { Layout } from './writer.js';

export interface ParquetLayout extends EncoderOptions, Division {
  kind: 'parquet';
  /** Goes in each part's name, to tell whose rows it holds. */
  label?: string;
}

export const isParquet = (layout: Layout): layout is Layout & ParquetLayout => layout.kind === 'parquet';

export function partName({ label, compression }: Pick<ParquetLayout, 'label' | 'compression'>): string {
  return `part-${randomUUID()}${label ? `-${label}` : ''}.${compression}.parquet`;
}

/** The data files of a Delta table. */
export function tableFormat(layout: Omit<ParquetLayout, 'kind'>): PartFormat {
  return {
    keyHome: 'log',
    takesRuns: true,
    open: (fields) => ParquetEncoder.open(fields, layout),
    place: (folder, partitionValues) => ({
      path: folder + partName(layout),
      ...(folder && { partitionValues }),
    }),
  };
}
