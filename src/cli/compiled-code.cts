import fs = require('node:fs');
import Module = require('node:module');
import vm = require('node:vm');

// Compiling the command's files took a fifth of a short load, so the build keeps V8's bytecode beside each. It serves
// only the Node that made it. Another one compiles the file as usual.

interface Compiling {
  body?: unknown;
  _compile(source: string, filename: string, ...rest: unknown[]): unknown;
}

const codeFileOf = (filename: string) => `${filename}.${process.version}-${process.platform}-${process.arch}`;

/** A script cannot import, so the build has the files call `importModule` for that. */
const scriptOf = (source: string, filename: string, cachedData?: Buffer) =>
  new vm.Script(`(function (exports, require, module, __filename, __dirname, importModule) {${source}\n})`, {
    filename,
    cachedData,
  });

function useCompiledCode(): void {
  const prototype = Module.prototype as unknown as Compiling;
  const { _compile: compile } = prototype;
  prototype._compile = function (source, filename, ...rest) {
    if (!filename.startsWith(__dirname)) return compile.call(this, source, filename, ...rest);
    const code = fs.existsSync(codeFileOf(filename)) ? fs.readFileSync(codeFileOf(filename)) : undefined;
    this.body = scriptOf(source, filename, code).runInThisContext();
    return compile.call(this, 'return module.body.call(this, ...arguments, (id) => import(id))', filename, ...rest);
  };
}

export = { codeFileOf, scriptOf, useCompiledCode };
