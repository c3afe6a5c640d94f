import { ConfigError } from '../errors.js';
import { isSection, type Section } from './defaults.js';

// The parsers stop at their first mistake, as what follows may rest on it. So the key that a message names is taken
// out, or put right if it was only misspelt, and the rest is parsed again.

const MAX_MISTAKES = 30;

/** `rest` is what could be parsed without the keys at fault, if anything could. */
export class Mistakes<Rest = unknown> extends ConfigError {
  constructor(
    readonly messages: string[],
    readonly rest?: Rest,
  ) {
    super(messages.length === 1 ? messages[0] : `There are ${messages.length} mistakes:\n${messages.join('\n')}`);
  }
}

/** Another input, and the name of the key that it lacks. Undefined if there is no way past this mistake. */
export type Past<Input> = (input: Input, message: string) => { input: Input; dropped?: string } | undefined;

/** What `parse` gives, or every mistake that it finds. */
export function withAllMistakes<Input, Parsed>(
  first: Input,
  parse: (input: Input) => Parsed,
  past: Past<Input>,
): Parsed {
  const messages = new Set<string>();
  const dropped: string[] = [];
  let input: Input | undefined = first;
  for (let round = 0; input !== undefined && round < 2 * MAX_MISTAKES && messages.size < MAX_MISTAKES; round++) {
    let parsed: Parsed;
    try {
      parsed = parse(input);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      const { message } = error;
      // "It needs mode=upsert" says nothing new once the mode has been taken out.
      const words = new Set(message.toLowerCase().match(/\w+/g));
      const follows = /needs|it is missing|at least one/.test(message) && dropped.some((it) => words.has(it));
      if (!follows) messages.add(message);
      const next = past(input, message);
      if (next?.dropped) dropped.push(next.dropped.toLowerCase().replace(/.*\./, ''));
      input = next?.input;
      continue;
    }
    if (messages.size === 0) return parsed;
    throw new Mistakes([...messages], parsed);
  }
  throw new Mistakes([...messages]);
}

const meant = (message: string) => / Did you mean (\S+)\?$/.exec(message)?.[1];

/** Whether `text` starts with the whole of `key`. */
const startsWithKey = (text: string, key: string) => text.startsWith(key) && /^[.:, ]/.test(text.slice(key.length));

/** For the options of a command line, whose messages start with `-o KEY`. */
export const pastOption: Past<[string, string][]> = (options, message) => {
  const bare = (key: string) => key.replace(/^(cloudFiles|sink)\./i, '').toLowerCase();
  const [, named = ''] = /^-o (\S+?):? /.exec(message) ?? [];
  const wrong = options.find(([key]) => key === named) ?? options.find(([key]) => bare(key) === bare(named));
  if (!wrong) return undefined;
  const others = options.filter((it) => it !== wrong);
  const name = meant(message);
  if (!name || bare(name) === bare(named) || options.some(([key]) => bare(key) === bare(name)))
    return { input: others, dropped: named };
  return { input: [...others, [(/^sink\./i.exec(named)?.[0] ?? '') + name, wrong[1]]] };
};

/** Stand-ins for what no stream can do without. */
function standIn(path: string[]): unknown {
  const place = `/stand-in/${path.map(encodeURIComponent).join('-')}`;
  const key = path.slice(2).join('.');
  if (path[0] !== 'streams') return undefined;
  if (/^(source|checkpointLocation|sink\.path)$/.test(key)) return place;
  return key === 'sink' ? { path: place } : undefined;
}

/** For a config, whose messages have a dotted path of keys after one of the `files`. */
export function pastKey(files: string[]): Past<Section> {
  return (config, message) => {
    const file = files.find((it) => message.startsWith(`${it}: `));
    const whole = structuredClone(config);
    const { parent, path, rest } = follow(whole, message.slice(`${file}: `.length));
    const key = path.at(-1);
    if (file === undefined || key === undefined) return undefined;
    const [, lacking] = /^\.([\w.]+?):/.exec(rest) ?? [];
    const holder = parent[key];
    const filler = standIn(lacking ? [...path, lacking] : path);
    if (lacking && filler && isSection(holder)) holder[lacking] = filler;
    else if (!lacking && filler && JSON.stringify(filler) !== JSON.stringify(holder)) parent[key] = filler;
    else if (lacking || filler) {
      // Nothing that is written is at fault, so the whole stream or section is left out.
      const [top, name] = path;
      const streams = whole[top];
      if (top === 'streams' && isSection(streams) && name !== undefined) delete streams[name];
      else delete whole[top];
      return { input: whole, dropped: top };
    } else {
      const name = meant(message);
      delete parent[key];
      if (name === undefined || name === key || name in parent)
        return { input: whole, dropped: path.length === 2 && path[0] === 'streams' ? 'streams' : key };
      parent[name] = holder;
    }
    return { input: whole };
  };
}

/** Goes down the keys that `text` starts with, as far as they are there. A key may have dots of its own. */
function follow(
  section: Section,
  text: string,
  above: string[] = [],
): { parent: Section; path: string[]; rest: string } {
  const [key] = Object.keys(section)
    .filter((it) => startsWithKey(text, it))
    .sort((a, b) => b.length - a.length);
  if (key === undefined) return { parent: section, path: [], rest: text };
  const [path, rest, inner] = [[...above, key], text.slice(key.length), section[key]];
  if (!rest.startsWith('.') || !isSection(inner)) return { parent: section, path, rest };
  // A sink's `options` only groups its keys.
  const holders = isSection(inner.options) ? [inner, inner.options] : [inner];
  return (
    holders.map((it) => follow(it, rest.slice(1), path)).find((it) => it.path.length > 0) ?? {
      parent: section,
      path,
      rest,
    }
  );
}
