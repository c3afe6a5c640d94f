import { properName } from '../config/options.js';
import { isDatabaseUrl } from '../databases/address.js';
import { ConfigError } from '../errors.js';
import { defaultWorkerCount, ThreadExecutor } from '../executors/threads.js';
import { readingOptions } from '../formats/options.js';
import { naming } from '../given-options.js';
import { type Alteration, alter as alterStream } from '../operations/alter.js';
import { type Forgetting, forget as forgetRows } from '../operations/forget.js';
import type { Workbench } from '../operations/mending.js';
import type { Recovery } from '../operations/rebuilding.js';
import { recover as recoverStream } from '../operations/recover.js';
import { type Suggestion, suggest, textOptions } from '../operations/suggest.js';
import type { AlterRequest } from '../schema/alter-plan.js';
import { forbidsNulls, type Hint, parseHints, parsePath } from '../schema/ddl.js';
import { openStore } from '../storage/open.js';
import { count } from '../words.js';
import { Exit } from './exit.js';
import { located } from './explain.js';
import { configuredStreams, optionsOf, specOf } from './flags.js';
import { checkOneStream } from './one-stream.js';
import { forEachStream, isConfig, type Target } from './targets.js';
import { print, printable } from './text.js';

/** Those that say how text is written. */
const TEXT_OPTIONS =
  /Format$|^(locale|timeZone|nullValue|nanValue|positiveInf|negativeInf|enableDateTimeParsingFallback)$/;
const FILES_SHOWN = 100;
const PROGRESS_EVERY = 5000;

interface MendFlags extends Target {
  dryRun?: boolean;
}

interface AlterFlags extends MendFlags {
  column?: string[];
  rename?: string[];
  drop?: string[];
  suggest?: boolean;
}

/** Lends `job` the workers, and shows how far it has come: on one line of a terminal, or else every few seconds. */
async function withWorkbench(dryRun: boolean, job: (bench: Workbench) => Promise<number>): Promise<number> {
  const executor = new ThreadExecutor(defaultWorkerCount(), defaultWorkerCount());
  const { stderr } = process;
  let shownAt = Date.now();
  const onProgress = (table: string, done: number, total: number) => {
    const line = printable(`${Math.floor((100 * done) / total)}% of ${table}`);
    if (stderr.isTTY) stderr.write(`\r\x1b[K${done < total ? line.slice(0, stderr.columns - 1) : ''}`);
    else if (Date.now() > shownAt + PROGRESS_EVERY) {
      shownAt = Date.now();
      stderr.write(`${line}\n`);
    }
  };
  try {
    return await job({ executor, dryRun, onProgress, signal: new AbortController().signal });
  } finally {
    if (stderr.isTTY) stderr.write('\r\x1b[K');
    await executor.close();
  }
}

function parseColumn(text: string): Hint[] {
  if (forbidsNulls(text)) throw new ConfigError('leave out NOT NULL, since a value that does not fit leaves a null');
  return parseHints(text);
}

export async function alter(flags: AlterFlags): Promise<number> {
  const request: AlterRequest = {
    columns: (flags.column ?? []).flatMap((it) => naming('--column', () => parseColumn(it))),
    drops: (flags.drop ?? []).map((it) => naming('--drop', () => parsePath(it))),
    renames: (flags.rename ?? []).map(parseRename),
  };
  if (Boolean(flags.suggest) === Object.values(request).some((it) => it.length > 0))
    throw new ConfigError('Say what to change, with --column, --rename or --drop; or else ask with --suggest alone.');
  const entries = optionsOf(flags).map(([key, value]) => [properName(key) ?? key, value]);
  const given = Object.fromEntries(entries.filter(([name]) => TEXT_OPTIONS.test(name) && name in readingOptions.shape));
  const { error } = readingOptions.safeParse(given);
  if (error) throw new ConfigError(`-o ${String(error.issues[0].path[0])}: ${error.issues[0].message}.`);
  const others = flags.option?.filter((_, at) => !(entries[at][0] in given));
  const target = { ...flags, option: others?.length ? others : undefined };
  const dryRun = flags.dryRun === true;
  await checkOneStream(target);
  return withWorkbench(dryRun, (bench) => {
    if (flags.suggest) {
      const words = [
        flags.first,
        ...(flags.second ? [flags.second] : []),
        ...(flags.name ? ['--name', flags.name] : []),
      ];
      // A database's URL and options may hold a password.
      const shown = words.some(isDatabaseUrl) || others?.length ? ['TARGET'] : words;
      return forEachStream(target, {
        run: async (it) => ({ suggestions: await suggest(it, shown, bench) }),
        describe: describeSuggestions,
      });
    }
    return forEachStream(target, {
      async run(inspection) {
        const result = await alterStream(inspection, request, bench, textOptions(given));
        const missing = Object.keys(given).filter((name) =>
          inspection.spec.sources.some((it) => it.given[name] !== given[name]),
        );
        return { dryRun, ...result, optionsToSet: missing };
      },
      describe: describeAlteration,
    });
  });
}

function parseRename(text: string): AlterRequest['renames'][number] {
  const [, from, to] = /^(.+)=\s*([^=]+?)\s*$/s.exec(text) ?? [];
  if (!to) throw new ConfigError(`--rename ${text}: it is written old=new.`);
  const [path, wanted] = [from, to].map((it) => naming('--rename', () => parsePath(it)));
  if (wanted.length > 1 && String(wanted.slice(0, -1)) !== String(path.slice(0, -1)))
    throw new ConfigError(`--rename ${text}: a field stays in its struct. Put a name with a dot in backticks.`);
  return { path, to: wanted[wanted.length - 1] };
}

function describeAlteration({
  dryRun,
  tables,
  unchanged,
  overruled,
  optionsToSet,
}: Alteration & { dryRun: boolean; optionsToSet: string[] }) {
  return [
    ...tables.flatMap(({ table, columns, files }) => [
      `${dryRun ? 'Would alter' : 'Altered'} ${table}${files ? `, rewriting ${files.rewritten} of ${count(files.rewritten + files.kept, 'file')}` : ''}.`,
      ...columns.map(({ column, type, was, restored, rescued }) => {
        const change =
          type === null
            ? 'is dropped'
            : was === null
              ? `is a new ${type}`
              : was === type
                ? `is ${type}`
                : `is ${type}, and was ${was}`;
        return `  ${column} ${change}${type === null ? '' : `: ${count(restored, 'rescued value')} moved into it, and ${rescued} of its own rescued`}.`;
      }),
    ]),
    ...unchanged.map((url) => `What ${url} has been given stays as it is.`),
    ...overruled.map(
      (column) =>
        `The stream's options give ${column} another type. It follows the table, so you can correct or remove that.`,
    ),
    ...(optionsToSet.length > 0
      ? [`Give the stream ${optionsToSet.join(' and ')} too, or such values will be rescued again.`]
      : []),
  ];
}

function describeSuggestions({ suggestions }: { suggestions: Suggestion[] }): string[] {
  if (suggestions.length === 0) return ['Nothing is rescued.'];
  return suggestions.flatMap((it, at) => [
    ...(suggestions.some(({ table }) => table !== it.table) && suggestions[at - 1]?.table !== it.table
      ? [it.table]
      : []),
    `${it.column}${it.type ? ` (${it.type})` : ''}: ${count(it.count, 'value')} rescued from ${count(it.files.length, 'file')}, as ${it.cause}.`,
    ...(it.command && it.restored !== null
      ? [
          `  This moves ${it.restored} of them into the column${it.rescued ? `, and rescues ${it.rescued} others` : ''}:`,
        ]
      : []),
    ...(it.command ? [`  ${it.obstacle ?? it.command}`] : []),
  ]);
}

export async function forget(flags: MendFlags & { where?: string; path?: string[]; purge?: boolean }): Promise<number> {
  const { where, path, purge, dryRun = false } = flags;
  if (!where?.trim() && !path) throw new ConfigError('Choose the rows with --where or --path.');
  await checkOneStream(flags);
  return withWorkbench(dryRun, (bench) =>
    forEachStream(flags, {
      async run(inspection) {
        const paths = path?.map((it) => inspection.pathOf(located(it, inspection)));
        return {
          dryRun,
          purge: purge === true,
          ...(await forgetRows(inspection, { where: where?.trim() || undefined, paths, purge }, bench)),
        };
      },
      describe: describeForgetting,
      exitStatus: ({ cannot }) => (cannot.length > 0 ? Exit.filesFailed : Exit.done),
    }),
  );
}

function describeForgetting({
  dryRun,
  purge,
  tables,
  cannot,
  sourceFiles,
  remarks,
}: Forgetting & { dryRun: boolean; purge: boolean }) {
  const more = sourceFiles.length - FILES_SHOWN;
  return [
    ...tables.flatMap((it) => [
      `${dryRun ? 'Would forget' : 'Forgot'} ${count(it.rows, 'row')} in ${it.table}${it.purgedFiles ? `, ${dryRun ? 'deleting at least' : 'and deleted'} ${count(it.purgedFiles, 'old file')}` : ''}.`,
      ...it.remarks.map((remark) => `  ${remark}`),
    ]),
    ...cannot.map(({ table, reason }) => `Nothing is forgotten in ${table}. ${reason}`),
    ...remarks,
    ...(!purge && tables.some(({ rows }) => rows > 0)
      ? ["A table's earlier versions still have the values. To remove those too, add --purge."]
      : []),
    ...(sourceFiles.length > 0 ? [`The rows are still in ${count(sourceFiles.length, 'source file')}:`] : []),
    ...sourceFiles.slice(0, FILES_SHOWN).map((url) => `  ${url}`),
    ...(more > 0 ? [`  ${count(more, 'more file')}: shown with --json.`] : []),
  ];
}

export async function recover(flags: MendFlags & { force?: boolean }): Promise<number> {
  const { first, second, dryRun = false } = flags;
  if (second === undefined && !isConfig(first))
    throw new ConfigError('Give the SOURCE and the TABLE, with the options that the stream has, or a config file.');
  const specs =
    second === undefined
      ? await configuredStreams(first, flags)
      : [specOf(first, second, flags, { kind: 'availableNow' })];
  if (specs.length > 1)
    throw new ConfigError(`--name: choose one of the streams ${specs.map(({ name }) => name).join(', ')}.`);
  const result = await recoverStream(specs[0], openStore, flags);
  const lines = flags.json
    ? [JSON.stringify([{ stream: specs[0].name, dryRun, ...result }])]
    : describeRecovery(result, dryRun).map(printable);
  await print(`${lines.join('\n')}\n`);
  return result.inDoubt > 0 ? Exit.filesFailed : Exit.done;
}

function describeRecovery(it: Recovery, dryRun: boolean): string[] {
  const notes: [number, string][] = [
    [it.gone, 'no longer in the source'],
    [it.changed, 'written to after they were loaded. To load them as they are now, use replay'],
    [it.replayed, 'of the last batch, which a sink may lack, so the next run replaces their rows'],
    [
      it.inDoubt,
      'not named by any row, but perhaps loaded under another name, so marked as failed. If they are new, use retry',
    ],
  ];
  return [
    `${dryRun ? 'Would recover' : 'Recovered'} ${count(it.recovered, 'file')} with ${count(it.rows, 'row')} into ${it.checkpoint}, leaving ${count(it.toLoad, 'file')} to load.`,
    ...notes.flatMap(([number, note]) => (number > 0 ? `  ${count(number, 'file')}: ${note}.` : [])),
  ];
}
