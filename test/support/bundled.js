import { readFileSync } from 'node:fs';
import Module from 'node:module';
import { sep } from 'node:path';

/** For a script that is preloaded into the built command: hands `patch` the class `name`, once the bundle defines it. */
export function patchClass(name, patch) {
  const load = Module._extensions['.js'];
  Module._extensions['.js'] = (module, filename) => {
    if (!filename.includes(`${sep}dist${sep}bin${sep}`)) return load(module, filename);
    if (!readFileSync(filename, 'utf8').includes(`\nvar ${name} = class `)) return load(module, filename);
    const compile = module._compile.bind(module);
    // The bundle exports only what its other files need.
    module._compile = (source, ...rest) => compile(`${source}\nmodule.class${name} = ${name};`, ...rest);
    load(module, filename);
    patch(module[`class${name}`]);
  };
}
