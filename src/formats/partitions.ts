import { unescape as percentDecode } from 'node:querystring';

/** The `key=value` folders of a path, as Hive writes them. */
export function partitionsOf(path: string): Map<string, string | null> {
  const partitions = new Map<string, string | null>();
  for (const folder of path.split('/').slice(0, -1)) {
    const equals = folder.indexOf('=');
    if (equals < 1) continue;
    const value = percentDecode(folder.slice(equals + 1));
    partitions.set(
      percentDecode(folder.slice(0, equals)),
      value === '' || value === '__HIVE_DEFAULT_PARTITION__' ? null : value,
    );
  }
  return partitions;
}
