import type { Config } from '../config/file.js';
import { pastOption, withAllMistakes } from '../config/mistakes.js';
import { withSteps } from '../config/steps.js';
import { type StreamInput, streamSpec } from '../config/stream.js';
import type { Surroundings } from '../config/surroundings.js';
import type { Filling, Plan } from '../config/template.js';
import { isTemplate, Template } from '../config/template.js';
import { ConfigError } from '../errors.js';
import { integer } from '../option-values.js';
import { openStore } from '../storage/open.js';
import type { StreamSpec, Trigger } from '../stream/spec.js';
import { allotmentOf } from '../stream/spec.js';
import { warn } from './text.js';

export interface StreamFlags {
  option?: string[];
  name?: string;
}

export const DEFAULT_NAME = 'default';

const STEP_OPTIONS = ['transform', 'rescued', 'expectations'];

const ARGUMENTS = new Map([
  ['source', 'SOURCE'],
  ['table', 'TABLE'],
  ['name', '--name'],
]);

export const COMMAND_LINE: Surroundings = {
  baseDir: process.cwd(),
  storage: new Map(),
  where: (key) => ARGUMENTS.get(key) ?? `-o ${key}`,
};

export function optionsOf(flags: StreamFlags): StreamInput['options'] {
  return (flags.option ?? []).map((option) => {
    const equals = option.indexOf('=');
    // Such as password:secret.
    if (equals < 1)
      throw new ConfigError(`-o ${option.replace(/(?<=password).+/is, '…')}: an option is written key=value.`);
    return [option.slice(0, equals).trim(), option.slice(equals + 1)];
  });
}

export function specOf(source: string, table: string, flags: StreamFlags, trigger: Trigger): StreamSpec {
  const input = { name: flags.name ?? DEFAULT_NAME, source, table, trigger };
  return withAllMistakes(optionsOf(flags), (options) => specWith({ ...input, options }), pastOption);
}

function specWith(input: StreamInput): StreamSpec {
  const all = input.options;
  const [transform, rescued, expectations] = STEP_OPTIONS.map(
    (name) => all.findLast(([key]) => key.toLowerCase() === name)?.[1],
  );
  if (rescued !== undefined && rescued !== 'drop')
    throw new ConfigError('-o rescued: it can only be drop. To name a sink for these rows, use a config file.');
  if (expectations !== undefined && expectations !== 'none')
    throw new ConfigError('-o expectations: it can only be none. To set expectations, use a config file.');
  const options = all.filter(([key]) => !STEP_OPTIONS.includes(key.toLowerCase()));
  const spec = streamSpec({ ...input, options }, COMMAND_LINE);
  return withSteps(spec, { transform, rescued, expectations }, COMMAND_LINE.where);
}

/** What a SOURCE and a TABLE ask for, which is a template if they have names in braces. */
export function planOf(source: string, table: string, flags: StreamFlags, trigger: Trigger): Plan {
  const options = optionsOf(flags);
  if (!isTemplate(source, [['path', table], ...options]))
    return { streams: [specOf(source, table, flags, trigger)], templates: [] };
  const isCap = ([key]: [string, string]) => /^maxTables$/i.test(key);
  const cap = integer(1).optional().safeParse(options.findLast(isCap)?.[1]);
  if (cap.error) throw new ConfigError(`-o maxTables: ${cap.error.issues[0].message}.`);
  const build = ({ name, source, fill }: Filling) => {
    const option = options.filter((it) => !isCap(it)).map(([key, value]) => `${key}=${fill(key, value)}`);
    return specOf(source, fill('path', table), { name, option }, trigger);
  };
  const input = { name: flags.name ?? DEFAULT_NAME, source, overrides: new Map(), maxTables: cap.data, build };
  return { streams: [], templates: [new Template(input, COMMAND_LINE)] };
}

export async function configOf(path: string, { option }: StreamFlags): Promise<Config> {
  if (option) throw new ConfigError('-o: with a config file, options are set in the file.');
  return (await import('../config/file.js')).readConfig(path);
}

/** A plan's streams, with those that its templates have now. `name` picks one, or a template's. */
export async function streamsIn({ streams, templates }: Plan, name?: string, onLeftOut = warn): Promise<StreamSpec[]> {
  const isChosen = (spec: StreamSpec) =>
    name === undefined || name === spec.name || name === allotmentOf(spec)?.template;
  const chosen = streams.filter(isChosen);
  for (const template of templates.filter((it) => name === undefined || `${name}.`.startsWith(`${it.name}.`))) {
    const { tablesOf } = await import('../daemon/tables.js');
    chosen.push(...(await tablesOf(template, openStore, onLeftOut, name)).filter(isChosen));
  }
  return chosen;
}

/** The streams of a config, or those that --name picks. */
export async function configuredStreams(path: string, flags: StreamFlags, onLeftOut = warn): Promise<StreamSpec[]> {
  const { name } = flags;
  const chosen = await streamsIn(await configOf(path, flags), name, onLeftOut);
  if (chosen.length === 0 && name === undefined)
    throw new ConfigError(`${path} has no table yet, as no file matches its source.`);
  if (chosen.length === 0) throw new ConfigError(`--name: ${path} has no stream "${name}".`);
  return chosen;
}
