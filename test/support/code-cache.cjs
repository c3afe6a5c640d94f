const { createHash } = require('node:crypto');
const { mkdirSync, readFileSync, renameSync, writeFileSync } = require('node:fs');
const Module = require('node:module');
const { join } = require('node:path');
const { Script } = require('node:vm');
const { threadId } = require('node:worker_threads');

// Preloaded into the real command. Compiling is a third of a short run, and Node 20 keeps no compiled code by itself.

const FOLDER = join(__dirname, '../../node_modules/.cache/test-code');

function read(path) {
  try {
    return readFileSync(path);
  } catch {
    return undefined;
  }
}

/** Other processes read it meanwhile, and this one may be killed, so it gets its name only when it is whole. */
function keep(path, script) {
  const draft = `${path}.${process.pid}-${threadId}`;
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(draft, script.createCachedData());
  renameSync(draft, path);
}

function cacheModules() {
  const { cachedDataVersionTag } = require('node:v8');
  const { _compile: compile } = Module.prototype;
  const fresh = [];
  // Functions are compiled when they are first called, so a later copy holds more of them.
  const keepAgain = () => {
    for (const { path, script, tag } of fresh.splice(0)) if (tag === cachedDataVersionTag()) keep(path, script);
  };
  process.on('exit', keepAgain);

  Module.prototype._compile = function (source, filename, format) {
    // A script cannot import, and a small one is compiled sooner than its code is found.
    if (format === 'module' || source.length < 2000 || /\bimport\(|^(import|export) /m.test(source))
      return compile.call(this, source, filename, format);
    // V8 takes only code that was made under its present flags, which the command's threads change.
    const tag = cachedDataVersionTag();
    const path = join(FOLDER, createHash('sha1').update(`${tag} ${filename} `).update(source).digest('hex'));
    const cachedData = read(path);
    const script = new Script(Module.wrap(source.replace(/^#!/, '//')), { filename, cachedData });
    this.cachedBody = script.runInThisContext();
    const result = compile.call(this, 'return module.cachedBody.apply(this, arguments)', filename, format);
    if (!cachedData || script.cachedDataRejected) {
      keep(path, script);
      fresh.push({ path, script, tag });
    }
    return result;
  };
}

if (Module.enableCompileCache) Module.enableCompileCache(FOLDER);
else cacheModules();
