import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { pagesIn, proseOf, ROOT } from './markdown.js';

const LINK = /\]\(([^\s)]+)[^)]*\)|^\[[^\]]+\]: +(\S+)|\b(?:href|src)="([^"]+)"/gm;

/** The links of a page that stay inside the repository, each with the path that it leads to. */
function linksOf(page) {
  const prose = proseOf(page).replace(/(`+).+?\1/g, 'code');
  return [...prose.matchAll(LINK)]
    .map(([, inline, defined, html]) => inline ?? defined ?? html)
    .filter((link) => !/^[a-z][a-z+]*:/.test(link))
    .map((link) => {
      const [path, anchor] = link.split('#').map(decodeURIComponent);
      return { link, anchor, path: path ? join(dirname(page), path) : page };
    });
}

/** The anchors that GitHub gives a page. A heading that is repeated gets a number. */
function anchorsOf(page) {
  const prose = proseOf(page);
  const anchors = new Set([...prose.matchAll(/<a (?:id|name)="([^"]+)"/g)].map(([, id]) => id));
  for (const [, heading] of prose.matchAll(/^#{1,6} +(.+)$/gm)) {
    const slug = heading
      .toLowerCase()
      .replace(/\]\([^)]*\)|[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-');
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}

function leadsSomewhere({ path, anchor }) {
  if (!existsSync(join(ROOT, path))) return false;
  return !anchor || !path.endsWith('.md') || anchorsOf(path).has(anchor);
}

// A template's links start from the page that is generated from it, and are checked there.
const PAGES = pagesIn('.').filter((page) => !page.startsWith('scripts/generate/'));

test.each(PAGES)('every link in %s leads to a file, and to a heading in it', (page) => {
  const broken = linksOf(page).filter((it) => !leadsSomewhere(it));
  expect(broken.map(({ link }) => link)).toEqual([]);
});

test('the index names every page of the manual', () => {
  const named = new Set(['docs/README.md', ...linksOf('docs/README.md').map(({ path }) => path)]);
  expect(pagesIn('docs').filter((page) => !named.has(page))).toEqual([]);
});
