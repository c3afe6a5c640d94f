import { ConfigError } from '../../errors.js';

/** A transform, as Iceberg spells it, of the column at `source`. A name that the user gave may still hold dots. */
export interface PartitionKey {
  source: string[];
  transform: string;
}

const CALL = /^(\w+)\s*\((.*)\)$/s;

/** Such as `day(ts), bucket(16, id), region`. Spark's plurals are taken too, and so is Trino's order of arguments. */
export function parsePartitionKeys(list: string): PartitionKey[] {
  const terms = (list.match(/(?:\([^)]*\)|[^,])+/g) ?? []).map((it) => it.trim()).filter(Boolean);
  const keys = terms.map((term): PartitionKey => {
    const [, called = 'identity', inside = term] = CALL.exec(term) ?? [];
    const name = called.toLowerCase().replace(/(?<=^(year|month|day|hour))s$/, '');
    const given = inside.split(',').map((it) => it.trim());
    const hasWidth = name === 'bucket' || name === 'truncate';
    const [width] = hasWidth
      ? given.splice(
          given.findIndex((it) => /^\d+$/.test(it)),
          1,
        )
      : [];
    const isWidthRight = !hasWidth || (/^\d{1,9}$/.test(width) && Number(width) > 0);
    if (/^(identity|year|month|day|hour|bucket|truncate)$/.test(name) && given.length === 1 && given[0] && isWidthRight)
      return { source: given, transform: hasWidth ? `${name}[${Number(width)}]` : name };
    throw new ConfigError(
      `${term} must be a column, or such as year(ts), month(ts), day(ts), hour(ts), bucket(16, id) or truncate(4, code)`,
    );
  });
  const kinds = keys.map(
    ({ source, transform }) => `${String(source).toLowerCase()} ${transform.replace(/year|month|day|hour|\[.*/, '')}`,
  );
  const twice = keys.find((_, at) => kinds.indexOf(kinds[at]) < at);
  if (twice) throw new ConfigError(`names ${twice.source} twice, for the same kind of transform`);
  return keys;
}

/** As the user writes it. */
export function keyText({ source, transform }: PartitionKey): string {
  const column = source.join('.');
  return transform === 'identity'
    ? column
    : `${transform.replace(/\[(\d+)\]$|$/, (_, width) => (width ? `(${width}, ` : '('))}${column})`;
}
