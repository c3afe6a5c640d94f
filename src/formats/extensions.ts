import type { ReadingOptions } from './options.js';
import { TYPED_EXTENSIONS } from './typed/extensions.js';

const EXTENSIONS = {
  json: ['json', 'jsonl', 'ndjson'],
  csv: ['csv', 'tsv', 'psv'],
  xml: ['xml'],
  log: [],
  text: [],
  binaryFile: [],
  ...TYPED_EXTENSIONS,
} as const;

export type Format = keyof typeof EXTENSIONS;

export const FORMATS = Object.keys(EXTENSIONS) as Format[];

const BY_EXTENSION = new Map<string, Format>(FORMATS.flatMap((format) => EXTENSIONS[format].map((it) => [it, format])));

export const COMPRESSED = /\.(gz|gzip|zst|zstd|bz2|bzip2|deflate|snappy|sz)$/i;

export const ENCRYPTED = /\.(pgp|gpg)$/i;

/** Whether a file can be read from a line in its middle, as far as its name and the options tell. */
export function isDivisible(name: string, { format, encoding, lineSep, recordsPath }: ReadingOptions): boolean {
  const named = formatOfName(name);
  if (named === 'zip' || COMPRESSED.test(name) || ENCRYPTED.test(name) || encoding !== 'utf-8' || lineSep !== undefined)
    return false;
  return (format ?? named) === 'csv' || ((format ?? named) === 'json' && !recordsPath);
}

/** Whether tasks can share a file. Parquet is shared by row groups, and cannot be appended to. */
export function isSplittable(name: string, options: ReadingOptions): boolean {
  return isDivisible(name, options) || (/\.parq(uet)?$/i.test(name) && (options.format ?? 'parquet') === 'parquet');
}

/** The format that a file's name implies, looking past the suffixes of compression and encryption. An archive's members have their own. */
export function formatOfName(name: string): Format | 'zip' | undefined {
  // It is asked several times for each file, and most names end in a format's own extension.
  const usual = BY_EXTENSION.get(name.slice(name.lastIndexOf('.') + 1 || name.length));
  if (usual) return usual;
  let plain = name.replace(ENCRYPTED, '');
  if (/\.zip$/i.test(plain)) return 'zip';
  while (COMPRESSED.test(plain)) plain = plain.replace(COMPRESSED, '');
  return BY_EXTENSION.get(/\.(\w+)$/.exec(plain)?.[1].toLowerCase() ?? '');
}
