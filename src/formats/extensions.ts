export const FORMATS = ['json', 'csv'] as const;

export type Format = (typeof FORMATS)[number];

const BY_EXTENSION = new Map<string, Format>([
  ['json', 'json'],
  ['jsonl', 'json'],
  ['ndjson', 'json'],
  ['csv', 'csv'],
  ['tsv', 'csv'],
  ['psv', 'csv'],
]);

/** The format that a file's name implies, looking past a compression suffix. */
export function formatOfName(name: string): Format | undefined {
  return BY_EXTENSION.get(/\.(\w+?)(\.gz|\.gzip)?$/.exec(name.toLowerCase())?.[1] ?? '');
}
