import { TYPED_EXTENSIONS } from './typed/extensions.js';

const EXTENSIONS = { json: ['json', 'jsonl', 'ndjson'], csv: ['csv', 'tsv', 'psv'], ...TYPED_EXTENSIONS } as const;

export type Format = keyof typeof EXTENSIONS;

export const FORMATS = Object.keys(EXTENSIONS) as Format[];

const BY_EXTENSION = new Map<string, Format>(FORMATS.flatMap((format) => EXTENSIONS[format].map((it) => [it, format])));

/** The format that a file's name implies, looking past a compression suffix. */
export function formatOfName(name: string): Format | undefined {
  return BY_EXTENSION.get(/\.(\w+?)(\.gz|\.gzip)?$/.exec(name.toLowerCase())?.[1] ?? '');
}
