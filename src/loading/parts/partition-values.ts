import { createHash } from 'node:crypto';
import type { Column } from '../../columns/column.js';
import { hasValue, scalarText } from '../../columns/column-text.js';
import { Refusal } from '../../errors.js';
import { type Field, findField, innerTypes, storedName } from '../../schema/data-type.js';
import { formatType } from '../../schema/ddl.js';

/** One for each partition column. */
export type PartitionValues = (string | null)[];

export const NULL_FOLDER = '__HIVE_DEFAULT_PARTITION__';
/** File systems allow a name 255 bytes, and S3 a key 1,024, of which the root and the file's name need some. */
const NAME_BYTES = 255;
const FOLDERS_BYTES = 720;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what Hive escapes.
const UNSAFE = /[\x00-\x1f\x7f"#%'*/:=?\\{[\]^]/g;
/**
 * delta-rs spells these otherwise than a URI does when it removes a file. Its removal then matches no file of the log,
 * and its DELETE or OPTIMIZE doubles the rows. So a table's folders never hold them.
 */
const RESPELT = /[ $&+,;@~]/g;

/** The fields that `names` stand for. Refuses what cannot be partitioned by. */
export function partitionFields(fields: Field[], names: string[]): Field[] {
  const chosen = names.map((name) => {
    const field = findField(fields, name);
    if (!field) {
      const known = fields.slice(0, 30).map((it) => it.name);
      throw new Refusal(
        `partitionBy: the rows have no column ${name}, only ${known.join(', ')}. ` +
          'Correct the name, or declare the column in schemaHints if the first files lack it.',
      );
    }
    if (!/^(binary|struct|variant)$/.test(field.type.kind) && innerTypes(field.type).length === 0) return field;
    throw new Refusal(
      `partitionBy: ${name} is ${formatType(field.type)}. Choose a column of strings, numbers, booleans, dates or times.`,
    );
  });
  if (chosen.length < fields.length || names.length === 0) return chosen;
  throw new Refusal('partitionBy: it names every column, which leaves none for the files.');
}

export function partitionValue(column: Column, row: number): string | null {
  if (!hasValue(column, row)) return null;
  const text = scalarText(column, row);
  if (column.kind !== 'timestamp' && column.kind !== 'timestamp_ntz') return text;
  const [, day, clock, fraction = ''] = /^(.+)T([\d:]+)\.?(\d+)?/.exec(text) ?? [];
  const time = `${clock}.${fraction.padEnd(6, '0')}`;
  return column.kind === 'timestamp' ? `${day}T${time}Z` : `${day} ${time}`;
}

/** Delta allows ISO 8601 in its log too, but Trino and Delta Kernel could not read that until 2025. */
export function loggedValue({ type }: Field, value: string | null): string | null {
  return type.kind === 'timestamp' && value ? value.replace('T', ' ').replace(/Z$/, '') : value;
}

const percent = (character: string) => `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;

/**
 * As Hive escapes it; but readers skip a name that starts with `_` or `.`, some take the word null for a null, and
 * Azure and Windows drop a dot that ends a name.
 */
export function folderName(field: Field, value: string | null): string {
  const name = storedName(field).replace(UNSAFE, percent).replace(/^[_.]/, percent);
  return `${name}=${value?.replace(UNSAFE, percent).replace(/^n(?=ull$)|\.$/i, percent) ?? NULL_FOLDER}`;
}

/** The most bytes in the name of each of so many nested folders. */
export const folderRoom = (depth: number) => Math.min(NAME_BYTES, Math.floor(FOLDERS_BYTES / depth));

/** Ends in `/`, unless it is empty. A name that is too long is cut short, which only a table with a log can afford. */
export function partitionFolder(fields: Field[], values: PartitionValues, isInTable = false): string {
  const room = folderRoom(fields.length);
  const names = fields.map((field, index) => {
    const hive = folderName(field, values[index]);
    const name = isInTable ? hive.replace(RESPELT, percent) : hive;
    if (Buffer.byteLength(name) <= room) return name;
    const hash = createHash('sha256').update(name).digest('hex').slice(0, 8);
    const start = Buffer.from(name).toString('utf8', 0, Math.max(room - 9, 0));
    return `${start.replace(/%.?$|\uFFFD+$/, '')}-${hash}`;
  });
  return names.map((name) => `${name}/`).join('');
}
