// Fails if a file of src/ imports from a folder above its own. Biome finds the cycles, but it can only match the text
// of an import, and `../sql/` means one folder in src/steps/ and another in src/steps/sql/.

import { readdirSync, readFileSync } from 'node:fs';
import { posix, sep } from 'node:path';

/** From the top down, as in docs/design/architecture.md. A folder may import from its own line, and from those below. */
const LAYERS = [
  ['index.ts', 'cli', 'server', 'ui', 'library'],
  ['operations'],
  ['daemon'],
  ['config'],
  ['stream'],
  ['executors'],
  ['sources'],
  ['steps'],
  ['sinks'],
  ['checkpoint'],
  ['loading'],
  ['formats', 'parquet', 'databases', 'sql'],
  ['columns'],
  ['schema', 'storage'],
];
const IMPORT = /\b(?:from|import|require)\s*\(?\s*'(\.[^']*)'/g;

/** The other files that lie directly in src/ are at the bottom. -1 for a folder that is not listed. */
function depthOf(path) {
  const depth = LAYERS.findLastIndex((names) => names.some((name) => `${path}/`.startsWith(`${name}/`)));
  return depth < 0 && !path.includes('/') ? LAYERS.length : depth;
}

const source = new URL('../src/', import.meta.url);
const files = readdirSync(source, { recursive: true }).map((path) => path.replaceAll(sep, '/'));
const faults = [];
for (const file of files.filter((path) => /\.c?ts$/.test(path))) {
  if (depthOf(file) < 0) faults.push(`src/${file} is in a folder that scripts/check-layers.js does not list.`);
  for (const [, specifier] of readFileSync(new URL(file, source), 'utf8').matchAll(IMPORT)) {
    const target = posix.join(posix.dirname(file), specifier).replace(/js$/, 'ts');
    if (!target.startsWith('../') && depthOf(target) < depthOf(file))
      faults.push(`src/${file} imports src/${target}, which is above it. Move what both need to the lower folder.`);
  }
}
for (const fault of faults) console.error(fault);
if (faults.length > 0) process.exitCode = 1;
