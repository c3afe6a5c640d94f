import type { FileType } from '../../../columns/file-type.js';
import { Damage, type SchemaLimits, unsupported } from '../damage.js';
import { decimalType } from '../logical-values.js';
import type { Message } from './protobuf.js';

/** ORC's kinds in the order of their numbers, under our names. VARCHAR and CHAR are strings. */
const KINDS = (
  'boolean byte short integer long float double string binary timestamp_ntz array map struct union ' +
  'decimal date string string timestamp'
).split(' ') as (FileType['kind'] | 'union')[];

export interface OrcColumn {
  id: number;
  type: FileType;
  children: OrcColumn[];
  /** Set where the values are not stored as their type would suggest. */
  storedAs?: 'union' | 'microseconds';
}

/** The footer lists the types as a tree in depth-first order, and a column's id is its place there. */
export function columnTree(types: Message[], limits: SchemaLimits): OrcColumn {
  let next = 0;
  function columnAt(id: number, depth: number): OrcColumn {
    if (id !== next++ || id >= types.length) throw new Damage('its types are no tree');
    if (depth > 0) limits.count(depth);
    const children = types[id].numbers(2).map((child) => columnAt(child, depth + 1));
    return { id, children, ...describe(types[id], children) };
  }
  const root = columnAt(0, 0);
  if (next !== types.length) throw new Damage('its types are no tree');
  return root;
}

function describe(message: Message, children: OrcColumn[]): Pick<OrcColumn, 'type' | 'storedAs'> {
  const kind = KINDS[message.number(1)];
  if (!kind) throw unsupported(`ORC's type number ${message.number(1)}`, 'Write that column as binary or a string.');
  const names = kind === 'union' ? children.map((_, index) => `member${index}`) : message.texts(3);
  if (children.length !== (kind === 'array' ? 1 : kind === 'map' ? 2 : names.length)) {
    throw new Damage('a type has the wrong number of parts');
  }
  switch (kind) {
    case 'struct':
    case 'union': {
      const fields = children.map(({ type }, index) => ({ name: names[index], type }));
      return { type: { kind: 'struct', fields }, storedAs: kind === 'union' ? kind : undefined };
    }
    case 'array':
      return { type: { kind, element: children[0].type } };
    case 'map':
      return { type: { kind, key: children[0].type, value: children[1].type } };
    case 'decimal': {
      // Hive 0.11 stated no precision. This is what Spark gives such columns.
      const type = message.number(5) === 0 ? decimalType(38, 18) : decimalType(message.number(5), message.number(6));
      if (!type) throw new Damage('a decimal has an impossible precision or scale');
      return { type };
    }
    default:
      if (kind === 'long' && message.pairs(7).get('spark.sql.catalyst.type') === 'timestamp_ntz') {
        return { type: { kind: 'timestamp_ntz' }, storedAs: 'microseconds' };
      }
      return { type: { kind } as FileType };
  }
}

/** Whether each row uses up some of the file's bytes, which is what ends a stripe that lies about its count. */
export function hasValues({ type, children, storedAs }: OrcColumn): boolean {
  return type.kind !== 'struct' || storedAs === 'union' || children.some(hasValues);
}
