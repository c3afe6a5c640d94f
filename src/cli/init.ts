import { rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { type Draft, draftText, secretsIn } from '../config/draft.js';
import { locate } from '../config/locations.js';
import { properName } from '../config/options.js';
import { isDatabaseUrl } from '../databases/address.js';
import { ConfigError, codeOf, messageOf } from '../errors.js';
import { ThreadExecutor } from '../executors/threads.js';
import { previewSources } from '../operations/preview.js';
import { placeholdersIn } from '../sources/files/listing/allotment.js';
import { isHidden } from '../sources/files/listing/filter.js';
import { rowRules } from '../sources/rules.js';
import { scratchFolder } from '../sql/scratch.js';
import { isLocal } from '../storage/location.js';
import { openStore } from '../storage/open.js';
import { count } from '../words.js';
import { Exit } from './exit.js';
import { COMMAND_LINE, optionsOf, type StreamFlags, specOf } from './flags.js';
import { print, warn } from './text.js';

type Entries = Draft['options'];

const PROBLEMS_SHOWN = 10;

export async function init(
  source: string,
  table: string | undefined,
  flags: StreamFlags & { output: string },
): Promise<number> {
  if (isDatabaseUrl(source) || (table !== undefined && isDatabaseUrl(table)))
    throw new ConfigError(
      'init writes a config from files to a lake table. For a database, start from config/ in the package.',
    );
  if (placeholdersIn(source).length > 0)
    throw new ConfigError(
      "init looks at one table's files. Give it one folder, then put {table} in the config's source and sink.",
    );
  const name = flags.name ?? nameFor(source);
  const sink = table ?? `./tables/${name}`;
  const { options, spec, found } = await look(source, sink, name, optionsOf(flags));
  const problems = found.leftOut.filter(({ state }) => state === 'failed');
  for (const { path, reason } of problems.slice(0, PROBLEMS_SHOWN)) warn(`${path} fails. ${reason}`);
  for (const message of found.warnings.slice(0, PROBLEMS_SHOWN)) warn(message);
  if (found.rowsRead === 0) {
    const skipped = found.leftOut.find(({ path }) => !path.split('/').some(isHidden));
    const cause = skipped ? ` ${skipped.path} is ${skipped.state}. ${skipped.reason}` : ' Put a file there first.';
    throw new ConfigError(`No row was found in ${spec.sources[0].source.url}, so no config is written.${cause}`);
  }

  const isPrinted = flags.output === '-';
  const home = isPrinted ? process.cwd() : dirname(resolve(flags.output));
  const fromHome = (place: string) => {
    if (!isLocal(place) || /^(\/|file:)/.test(place)) return place;
    return `./${relative(home, place)}`.replace(/^\.\/(?=\.\.)/, '');
  };
  const { rescuedColumn, metadataColumn, variantColumn } = rowRules(spec);
  const text = draftText({
    name,
    source: fromHome(source),
    table: fromHome(sink),
    options: options.map(([key, value]) => [
      key,
      /(File|Location|Path|Destination)$/i.test(key) && !/^(cloudFiles\.)?recordsPath$/i.test(key)
        ? fromHome(value)
        : value,
    ]),
    columns: found.schema.filter((it) => ![rescuedColumn, metadataColumn, variantColumn].includes(it.name)),
    sample: `${count(found.rowsRead, 'row')} of ${count(found.filesRead, 'file')}`,
    suggested: found.suggested,
    file: isPrinted ? 'longshore.yaml' : basename(flags.output),
  });
  if (isPrinted) await print(text);
  else {
    await writeFile(flags.output, text, { flag: 'wx' }).catch((error) => {
      const why = codeOf(error) === 'EEXIST' ? `${flags.output} exists, and is left as it is` : messageOf(error);
      throw new ConfigError(`--output: ${why}. Choose another file, or - to print the config.`);
    });
    await print(`Wrote ${flags.output}. Check its types, then load with: longshore run ${flags.output} --once\n`);
  }
  for (const variable of secretsIn(options))
    warn(`A secret is not written to the config. Set ${variable} before you run it.`);
  return problems.length > 0 ? Exit.filesFailed : Exit.done;
}

/** Previews the source with types inferred, and once more if its files call for an option. */
async function look(source: string, table: string, name: string, given: Entries) {
  const executor = new ThreadExecutor(1, 1);
  const scratch = await scratchFolder();
  const has = (options: Entries, name: string) => options.some(([key]) => (properName(key) ?? key) === name);
  const preview = async (chosen: Entries, folder: string) => {
    const isTyped = ['preset', 'schema', 'inferColumnTypes', 'singleVariantColumn'].some((it) => has(chosen, it));
    const inferring = isTyped ? [] : ['inferColumnTypes', 'inferTimestamp'].filter((it) => !has(chosen, it));
    const options: Entries = [...chosen, ...inferring.map((it): Entries[0] => [it, 'true'])];
    const spec = specOf(source, table, { name, option: options.map((it) => it.join('=')) }, { kind: 'once' });
    const tools = { executor, openStore, signal: new AbortController().signal };
    return { options, spec, found: await previewSources(spec, locate(join(scratch, folder), COMMAND_LINE), tools) };
  };
  try {
    const first = await preview(given, 'first');
    const { suggested } = first.found;
    return suggested?.isCertain ? await preview([...given, [suggested.option, suggested.value]], 'second') : first;
  } finally {
    await executor.close();
    await rm(scratch, { recursive: true, force: true });
  }
}

/** The last of the source's names that is no glob, less any extension. */
function nameFor(source: string): string {
  const names = (isLocal(source) ? resolve(source) : source).split('/').filter((it) => !/[*?[{]/.test(it));
  const plain = names.map((it) =>
    it
      .replace(/\..*/, '')
      .replace(/[^\w-]+/g, '_')
      .replace(/^[_-]+/, ''),
  );
  return plain.findLast(Boolean)?.slice(0, 100) ?? 'default';
}
