import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { LineCounter, parseDocument } from 'yaml';
import { ConfigError, messageOf } from '../errors.js';

export interface ConfigText {
  path: string;
  text: string;
}

/** A config's one file, or the YAML files in its folder. A mounted ConfigMap keeps its versions under hidden names. */
export function configTexts(path: string): ConfigText[] {
  try {
    const paths = statSync(path).isDirectory()
      ? readdirSync(path)
          .filter((name) => /^[^.].*\.ya?ml$/i.test(name))
          .map((name) => join(path, name))
      : [path];
    return paths.sort().map((path) => ({ path, text: readFileSync(path, 'utf8') }));
  } catch (error) {
    throw new ConfigError(`Cannot read the config file: ${messageOf(error)}`);
  }
}

/** Every value stays the text that was written, so that `007` or `NULL` is not reinterpreted. */
export function parseYaml({ path, text }: ConfigText, onUnset: (message: string) => void): unknown {
  const lineCounter = new LineCounter();
  // Pretty errors quote the line, which may hold a secret.
  const document = parseDocument(text, { schema: 'failsafe', merge: true, prettyErrors: false, lineCounter });
  const [error] = document.errors;
  if (error) {
    const { line, col } = lineCounter.linePos(error.pos[0]);
    throw new ConfigError(
      `${path}: line ${line}, column ${col}: ${error.message}. A value with *, {, [ or : in it may need quotes.`,
    );
  }
  try {
    return withEnvironment(document.toJS() ?? {}, '', onUnset);
  } catch (cause) {
    throw new ConfigError(`${path}: ${messageOf(cause)}`);
  }
}

/** After parsing, so that a variable's value can never change the file's structure. */
function withEnvironment(value: unknown, key: string, onUnset: (message: string) => void): unknown {
  if (typeof value === 'string') {
    return value.replace(/\$(\$?)\{(\w+)(?::-([^}]*))?\}/g, (whole, escaped, name, fallback) => {
      const found = escaped ? whole.slice(1) : process.env[name] || (fallback ?? process.env[name]);
      if (found === undefined) onUnset(`${key}: the environment variable ${name} is not set.`);
      return found ?? '';
    });
  }
  if (Array.isArray(value)) return value.map((inner) => withEnvironment(inner, key, onUnset));
  if (typeof value !== 'object' || value === null) return value;
  // A section whose lines are all commented out is an empty one.
  const entries = Object.entries(value).filter(
    ([name, inner]) => !(/^(options|http|alerts|storage|trigger|defaults|overrides)$/.test(name) && !inner),
  );
  return Object.fromEntries(
    entries.map(([name, inner]) => [name, withEnvironment(inner, key ? `${key}.${name}` : name, onUnset)]),
  );
}
