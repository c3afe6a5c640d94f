import { execSync } from 'node:child_process';
import { chmodSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { setFlagsFromString } from 'node:v8';
import { build } from 'rolldown';

const BUNDLED = /^(\.|\/|\0|dist\/|\w:\\|(zod|commander|pino|hysnappy|zstddec\/stream)$)/;

rmSync('dist', { recursive: true, force: true });
execSync('tsc', { stdio: 'inherit' });
cpSync('src/ui/static', 'dist/ui', { recursive: true });
await import('./build-kernel.js');

// The command is the same modules in a few files: loading them one by one, on every thread, took half of its start-up.
// As CommonJS they load a fifth sooner again.
const { output } = await build({
  input: { main: 'dist/cli/main.js', thread: 'dist/cli/thread.js' },
  platform: 'node',
  // Every run loads zod, commander and pino, which are many small modules. The codecs have no CommonJS form.
  external: (id, importer) => (importer?.includes('node_modules') ? isBuiltin(id) : !BUNDLED.test(id)),
  plugins: [{ renderChunk: (code) => code.replace(/^#!.*/, '').replace(/(?<![.\w"'`])import\(/g, 'importModule(') }],
  output: { dir: 'dist/bin', format: 'cjs', entryFileNames: '[name].cjs', chunkFileNames: '[name]-[hash].cjs' },
});

// Functions are otherwise compiled only when they are first called. The flag is put back, as V8 notes it in the code.
const { codeFileOf, scriptOf } = createRequire(import.meta.url)('../dist/cli/compiled-code.cjs');
setFlagsFromString('--no-lazy');
const scripts = output.map(({ fileName }) => [
  fileName,
  scriptOf(readFileSync(`dist/bin/${fileName}`, 'utf8'), fileName),
]);
setFlagsFromString('--lazy');
for (const [name, script] of scripts) writeFileSync(codeFileOf(`dist/bin/${name}`), script.createCachedData());

cpSync('dist/cli/compiled-code.cjs', 'dist/bin/compiled-code.cjs');
for (const [name, entry] of Object.entries({ longshore: 'main', worker: 'thread' })) {
  const text = `#!/usr/bin/env node\nrequire('./compiled-code.cjs').useCompiledCode();\nrequire('./${entry}.cjs');\n`;
  writeFileSync(`dist/bin/${name}.cjs`, text, { mode: 0o755 });
}
chmodSync('dist/cli/main.js', 0o755);
