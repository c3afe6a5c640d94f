import { execSync } from 'node:child_process';
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { dirname, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { build } from 'rolldown';

const IN_COMMAND = /^(\.|\/|\0|dist\/|\w:\\|(zod|commander|pino|zstddec\/stream)$)/;
const BUNDLED = 'dist/bundled';
const IMPORT = /(?<=\bfrom '|\b(?:import|require|resolve)\(')[@\w][\w@./-]*(?=')/g;
const SDK = /^(@aws-sdk\/|@smithy\/|@azure\/|@google-cloud\/|google-auth-library$)/;
const PARQUET = 'parquet-wasm';
/** Packages that an SDK tries to load, and does without. */
const OPTIONAL = ['encoding', 'supports-color'];

const require = createRequire(import.meta.url);
const fileNameOf = (specifier) => specifier.replace('@', '').replaceAll('/', '-');

rmSync('dist', { recursive: true, force: true });
execSync('tsc', { stdio: 'inherit' });
cpSync('src/ui/static', 'dist/ui', { recursive: true });
await import('./build-kernel.js');

// The clouds' SDKs and parquet-wasm go into dist/bundled. As npm installs them they take 150 MB, nearly all of it types,
// source maps and builds for browsers. Here they take less than a tenth of that.
writeLicences([...(await bundleSdks(redirectImports())), copyParquet()]);

// The command is the same modules in a few files: loading them one by one, on every thread, took half of its start-up.
// As CommonJS they load a fifth sooner again.
const { output } = await build({
  input: { main: 'dist/cli/main.js', thread: 'dist/cli/thread.js' },
  platform: 'node',
  // Every run loads zod, commander and pino, which are many small modules. zstddec has no CommonJS form.
  external: (id, importer) => (importer?.includes('node_modules') ? isBuiltin(id) : !IN_COMMAND.test(id)),
  plugins: [{ renderChunk: (code) => code.replace(/^#!.*/, '').replace(/(?<![.\w"'`])import\(/g, 'importModule(') }],
  output: { dir: 'dist/bin', format: 'cjs', entryFileNames: '[name].cjs', chunkFileNames: '[name]-[hash].cjs' },
});

// Functions are otherwise compiled only when they are first called. The flag is put back, as V8 notes it in the code.
const { codeFileOf, scriptOf } = require('../dist/cli/compiled-code.cjs');
setFlagsFromString('--no-lazy');
const scripts = output.map(({ fileName }) => [
  fileName,
  scriptOf(readFileSync(`dist/bin/${fileName}`, 'utf8'), fileName),
]);
setFlagsFromString('--lazy');
for (const [name, script] of scripts) writeFileSync(codeFileOf(`dist/bin/${name}`), script.createCachedData());

cpSync('dist/cli/compiled-code.cjs', 'dist/bin/compiled-code.cjs');
for (const [name, entry] of Object.entries({ longshore: 'main', worker: 'thread' })) {
  const lines = [
    '#!/usr/bin/env node',
    // Outside node_modules, as in the image, Node would warn of what Google's SDK uses, among the log's records.
    'process.noDeprecation = true;',
    "require('./compiled-code.cjs').useCompiledCode();",
    `require('./${entry}.cjs');`,
  ];
  writeFileSync(`dist/bin/${name}.cjs`, `${lines.join('\n')}\n`, { mode: 0o755 });
}
chmodSync('dist/cli/main.js', 0o755);

/** Rewrites the imports of the compiled modules, and returns the SDKs that they named. */
function redirectImports() {
  const sdks = new Set();
  for (const name of readdirSync('dist', { recursive: true }).filter((it) => it.endsWith('.js'))) {
    const code = readFileSync(join('dist', name), 'utf8');
    const redirected = code.replace(IMPORT, (specifier) => {
      if (SDK.test(specifier)) sdks.add(specifier);
      else if (specifier !== PARQUET) return specifier;
      return `#bundled/${fileNameOf(specifier)}`;
    });
    if (redirected !== code) writeFileSync(join('dist', name), redirected);
  }
  return [...sdks];
}

/** Makes a file for each SDK, so that a store loads only its own. Returns the paths of the modules that went in. */
async function bundleSdks(sdks) {
  // Each export is named, or Node could not tell an ES module what the CommonJS file offers.
  const entryOf = (sdk) => `export { ${Object.keys(require(sdk)).join(', ')} } from '${sdk}';`;
  const { output } = await build({
    input: Object.fromEntries(sdks.map((sdk) => [fileNameOf(sdk), `\0${sdk}`])),
    platform: 'node',
    external: (id) => isBuiltin(id) || OPTIONAL.includes(id),
    plugins: [
      {
        resolveId: (id) => (id.startsWith('\0') && sdks.includes(id.slice(1)) ? id : null),
        load: (id) => (id.startsWith('\0') && sdks.includes(id.slice(1)) ? entryOf(id.slice(1)) : null),
      },
    ],
    // An import that was left out would work in the checkout, and fail for a user.
    onLog: (level, log, print) => print(log.code === 'UNRESOLVED_IMPORT' ? 'error' : level, log),
    output: {
      dir: BUNDLED,
      format: 'cjs',
      entryFileNames: '[name].cjs',
      chunkFileNames: 'part-[hash].cjs',
      comments: { legal: true, jsdoc: false, annotation: false },
      // The SDKs tell errors and credentials apart by the names of their classes.
      keepNames: true,
    },
  });
  return output.flatMap((file) => file.moduleIds ?? []);
}

/** It ships one module three times. Node's is copied as it is, because the reader loads it by its path. */
function copyParquet() {
  const path = require.resolve(PARQUET);
  cpSync(path, join(BUNDLED, `${PARQUET}.cjs`));
  cpSync(join(dirname(path), 'parquet_wasm_bg.wasm'), join(BUNDLED, 'parquet_wasm_bg.wasm'));
  return path;
}

/** Lists each package that one of `paths` is in, with its version and the text of its licence. */
function writeLicences(paths) {
  const folders = new Set(paths.map((path) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(path)?.[0]));
  folders.delete(undefined);
  const notices = [...folders].map((folder) => {
    const { name, version, license, author } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const textsOf = (pattern) =>
      readdirSync(folder)
        .filter((it) => pattern.test(it))
        .map((it) => readFileSync(join(folder, it), 'utf8').trim());
    const texts = textsOf(/^(licen[cs]e|notice)/i);
    // A few packages have their licence at the end of the README, or only name it.
    if (texts.length === 0) texts.push(...(textsOf(/^readme/i)[0]?.match(/^#* *licen[cs]e\s*$[\s\S]*/im) ?? []));
    const credit = author ? `, by ${author.name ?? author}` : '';
    return [`== ${name} ${version} (${license})${credit}`, ...texts].join('\n\n');
  });
  writeFileSync(join(BUNDLED, 'LICENSES.txt'), `${[...new Set(notices)].sort().join('\n\n')}\n`);
}
