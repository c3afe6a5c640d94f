/** Endings under which upload tools, browsers and editors write a file, or keep a second copy of it. */
const ENDINGS = [
  ...['tmp', 'temp', 'gstmp', 'part', 'partial', 'filepart', 'incomplete', 'inprogress', 'in-progress', 'in_progress'],
  ...['uploading', 'writing', 'download', 'downloading', 'crdownload', 'opdownload', 'crswap', 'aria2'],
  ...['!ut', '!qb', '!sync', 'swp', 'swo', 'bak', 'lock', 'lck'],
];

const MARK = new RegExp(
  [
    `\\.(?:${ENDINGS.join('|')})(?=/|$)`,
    // A process id or a random string often follows, as in `a.csv.tmp.4711`.
    '\\.tmp(?=[-._]?[0-9a-f][0-9a-f-]*$)',
    // Office's owner files, and the backups and autosaves of Emacs and Vim.
    // Each choice starts with a character, as one that starts by looking back is tried at every place of every key.
    '~(?<=(?:^|/)~)\\$',
    '~$',
    '#(?<=(?:^|/)#)(?=[^/]+#$)',
  ].join('|'),
  'gi',
);

/** A glob as the user wrote it, and whether it lets a key through. */
export interface KeyGlob {
  text: string;
  matches(key: string): boolean;
}

/** The part of a key that marks it, or a folder above it, as temporary. A mark that one of `globs` asks for is none. */
export function temporaryMark(key: string, globs: KeyGlob[]): string | undefined {
  if (key.search(MARK) < 0) return undefined;
  for (const { 0: mark, index } of key.matchAll(MARK)) {
    const isPartitionValue = key[index + mark.length] === '/' && /=[^/]*$/.test(key.slice(0, index));
    const word = mark.replace(/^\./, '');
    // `part-*` holds the word too, but would match just as well without that ending.
    const unmarked = key.replace(MARK, (it) => (it === mark ? it.replace(/[^.]/g, 'q') : it));
    const isAskedFor = globs.some((it) => it.text.toLowerCase().includes(word.toLowerCase()) && !it.matches(unmarked));
    if (!isPartitionValue && !isAskedFor) return mark;
  }
  return undefined;
}
