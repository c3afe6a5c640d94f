import Module from 'node:module';
import { sep } from 'node:path';

/** For a script that is preloaded into the built command: hands `patch` the class `name`, once the bundle defines it. */
export function patchClass(name, patch) {
  const { _compile: compile } = Module.prototype;
  Module.prototype._compile = function (source, filename, ...rest) {
    if (!filename.includes(`${sep}dist${sep}bin${sep}`) || !source.includes(`\nvar ${name} = class `))
      return compile.call(this, source, filename, ...rest);
    // The bundle exports only what its other files need.
    const result = compile.call(this, `${source}\nmodule.class${name} = ${name};`, filename, ...rest);
    patch(this[`class${name}`]);
    return result;
  };
}
