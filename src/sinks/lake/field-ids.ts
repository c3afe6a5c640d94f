import { FileError } from '../../errors.js';
import type { Struct } from '../../formats/typed/parquet/thrift.js';
import type { DataType, Field } from '../../schema/data-type.js';
import { innerTypes, storedName } from '../../schema/data-type.js';
import type { CopyRules, DataFile } from './data-files.js';

const [MAP, MAP_KEY_VALUE, LIST] = [1, 2, 3];
const REPEATED = 2;

export const NO_IDS = 'It has no field ids, and the table has no name mapping.';
export const LACKS_PARTITION = 'It leaves a column to its partition value, as the files of a Hive table do.';

/** The fields directly inside a type, or inside its elements, keys and values. */
const membersOf = (type: DataType): Field[] =>
  type.kind === 'struct' ? type.fields : innerTypes(type).flatMap(membersOf);

/**
 * For each element of a Parquet schema, the stored name of the table's field with its id. A column that the table has
 * dropped gets a name that no field has, as a later field may have taken its own.
 */
export function namesByIds(elements: Struct[], fields: Field[], { namesById }: CopyRules, file: DataFile): string[] {
  const hasIds = elements.some((it) => it.number(9) !== undefined);
  if (!hasIds && !namesById) throw new FileError(NO_IDS);
  const names: string[] = [];
  const missing = new Set(file.neededIds);

  /** Lists and maps have levels that are no fields. `holder` says what lies directly above. */
  function visit(candidates: Field[], holder: 'struct' | 'list' | 'map' | 'entry'): void {
    const element = elements[names.length];
    const [name, id, children] = [element.text(4) ?? '', element.number(9), element.number(5) ?? 0];
    const isMatch = ({ stored, name: own }: Field) =>
      !stored ? own === name : hasIds ? stored.id === id : namesById?.[stored.id]?.includes(name);
    const field = holder === 'struct' ? candidates.find(isMatch) : undefined;
    missing.delete(field?.stored?.id ?? -1);
    // The parts of a VARIANT are no fields either.
    names.push(
      holder !== 'struct' || candidates.length === 0 ? name : field ? storedName(field) : `\x01${names.length}`,
    );

    const [logical, converted] = [element.struct(10), element.number(6)];
    // In the oldest form of a list, the repeated group is itself the element.
    const isEntry =
      element.number(3) === REPEATED &&
      (holder === 'map' || (holder === 'list' && children === 1 && !/^array$|_tuple$/.test(name)));
    const isMap = logical?.struct(2) || converted === MAP || converted === MAP_KEY_VALUE;
    const kind = isEntry ? 'entry' : isMap ? 'map' : logical?.struct(3) || converted === LIST ? 'list' : 'struct';
    const inner = holder !== 'struct' ? candidates : field ? membersOf(field.type) : [];
    for (let left = children; left > 0; left--) visit(inner, kind);
  }

  while (names.length < elements.length) visit(fields, 'struct');
  if (missing.size > 0) throw new FileError(LACKS_PARTITION);
  return names;
}
