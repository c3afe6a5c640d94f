import { ConfigError } from '../../../errors.js';

// Hadoop's globs: ? * [abc] [a-z] [^a] [!a] {a,b} and backslash escapes. `**` means nothing special.

export const GLOB_CHARACTER = /[*?[{\\]/;

const literal = (character: string) => (/[\^$\\.*+?()[\]{}|/]/.test(character) ? `\\${character}` : character);

export function escapeGlob(name: string): string {
  return name.replace(/[*?[\]{}\\]/g, '\\$&');
}

/** For a whole file name. */
export function nameGlob(glob: string): RegExp {
  return compile(glob, '[^/]*', '$');
}

/** For the source's path. As in Auto Loader it is a prefix and `*` crosses folders, unless it is `strict`. */
export function pathGlob(glob: string, strict: boolean): RegExp {
  const hasWildcard = GLOB_CHARACTER.test(glob.replace(/\\./gs, ''));
  return compile(glob.replace(/\/+$/, ''), strict ? '[^/]*' : '.*', strict || !hasWildcard ? '(?:/|$)' : '');
}

/** What every match starts with, which narrows a listing. */
export function literalPrefix(glob: string): string {
  return (/^(?:[^*?[{\\]|\\.)*/s.exec(glob)?.[0] ?? '').replace(/\\(.)/gs, '$1');
}

export function compile(glob: string, star: string, ending: string): RegExp {
  let source = '';
  let openBraces = 0;
  for (const [token, negation, members] of glob.matchAll(/\\.|\*+|\[([\^!]?)((?:\\.|[^\]\\])+)\]|./gsu)) {
    if (members) source += `[${negation ? '^/' : ''}${members.replace(/\\(.)|[[^]/gsu, classMember)}]`;
    else if (token[0] === '*') source += star;
    else if (token === '?') source += '[^/]';
    else if (token === '[')
      throw new ConfigError(`the glob "${glob}" has a [ that is not closed; write \\[ for the character`);
    else if (token === '{' || (token === '}' && openBraces > 0)) {
      openBraces += token === '{' ? 1 : -1;
      source += token === '{' ? '(?:' : ')';
    } else if (token === ',' && openBraces > 0) source += '|';
    else source += literal(token.length > 1 && token[0] === '\\' ? token.slice(1) : token);
  }
  if (openBraces > 0)
    throw new ConfigError(`the glob "${glob}" has a { that is not closed; write \\{ for the character`);
  try {
    return new RegExp(`^${source}${ending}`, 'su');
  } catch {
    throw new ConfigError(`the glob "${glob}" has a range that runs backwards`);
  }
}

function classMember(token: string, escaped: string | undefined): string {
  return escaped === '-' ? '\\-' : literal(escaped ?? token);
}
