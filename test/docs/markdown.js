import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '../..');

const FENCED = /(?:^<!-- (.*) -->\n+)?^( *)(`{3,})(\w*)\n([\s\S]*?)^\2\3$/gm;

/** The Markdown files in a folder of the repository, at any depth. */
export function pagesIn(folder) {
  return readdirSync(join(ROOT, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return /^(\.|(node_modules|dist)$)/.test(entry.name) ? [] : pagesIn(path);
    return entry.name.endsWith('.md') ? [path] : [];
  });
}

const textOf = (page) => readFileSync(join(ROOT, page), 'utf8');

/** A page's fenced blocks. The `mark` of one is the HTML comment just above it. */
export function blocksOf(page) {
  const text = textOf(page);
  return [...text.matchAll(FENCED)].map(({ 1: mark, 4: language, 5: code, index }) => ({
    mark,
    language,
    code,
    place: `${page}:${text.slice(0, index).split('\n').length}`,
  }));
}

export const proseOf = (page) => textOf(page).replace(FENCED, '');
