#!/usr/bin/env node
import { type Command, CommanderError } from 'commander';
import { ConfigError, codeOf } from '../errors.js';
import { collect, command, finish, program, streamCommand, withStreamFlags } from './command.js';
import { Exit, reportFatal } from './exit.js';
import { addRepairCommands } from './repair-commands.js';
import { addUpkeepCommands } from './upkeep-commands.js';

// Commands are imported when they run, so that --help is instant and no command pays for another's libraries.

function withOverrides(it: Command): Command {
  return it
    .option('--retry-failed', 'try the failed files and the rejected rows again')
    .option('--renamed-from <name>', 'carry on the stream that had this name')
    .option('--source-moved', "declare that the stream's files have moved to this source")
    .option('--accept-table', 'go on with a table that was replaced, restored or rolled back');
}

withOverrides(
  withStreamFlags(command('load <source> <table>', 'load the new files of one source, and exit when caught up')),
)
  .option('--watch', 'keep running, and load files as they arrive')
  .action(async (source, table, flags) => finish(await (await import('./load.js')).load(source, table, flags)));

withOverrides(command('run <config>', 'run the streams of a YAML config, and serve their status'))
  .option('--once', 'load what is there now, and exit')
  .action(async (config, flags) => finish(await (await import('./run.js')).run(config, flags)));

command('worker <config>', "run the tasks that a config's streams send through Temporal")
  .option('--host <host>', 'serve health and metrics here, in place of http.host')
  .option('--port <port>', 'and on this port, in place of http.port')
  .action(async (config, flags) => finish(await (await import('./worker.js')).worker(config, flags)));

command('query <table> <sql>', 'run SQL on a Delta or Iceberg table, which is named t')
  .option('--config <file>', "reach the table with this config's storage settings and catalogs")
  .option('-o, --option <key=value>', 'the catalog of an Iceberg table, such as catalog.uri', collect)
  .action(async (table, sql, flags) => (await import('./query.js')).query(table, sql, flags));

streamCommand('status', 'show whether each stream is keeping up')
  .option('--check', 'exit with 1 if one is failing or unknown, and with 3 if one is behind or needs attention')
  .action(async (first, second, flags) =>
    finish(await (await import('./status.js')).status({ first, second, ...flags })),
  );

streamCommand('files', "list each file's state and reason")
  .option('--state <state>', 'only pending, loaded, failed, missing or skipped files')
  .action(async (first, second, flags) => (await import('./files.js')).files({ first, second, ...flags }));

streamCommand('explain', 'say what became of one file, and why', 'PATH').action(async (path, first, second, flags) =>
  finish(await (await import('./explain.js')).explain(path, { first, second, ...flags })),
);

streamCommand('schema', 'show each version of the schema, and the file that brought each column')
  .option('--diff <from[..to]>', 'show what was added between two versions, or since one')
  .action(async (first, second, flags) =>
    finish(await (await import('./schema.js')).schema({ first, second, ...flags }, flags.diff)),
  );

streamCommand('audit', 'compare the source, the receipts and the table, and fail on any difference')
  .option('--grace <interval>', 'pass over pending files younger than this, such as "10 minutes"')
  .option('--accept', 'record that the rows which other engines have removed were meant to go')
  .action(async (first, second, flags) =>
    finish(await (await import('./audit.js')).audit({ first, second, ...flags }, flags)),
  );

streamCommand('retry', 'make failed files due again, and apply rejected rows')
  .option('--path <path>', 'only this file; may be repeated', collect)
  .action(async (first, second, flags) =>
    finish(await (await import('./actions.js')).retry({ first, second, ...flags }, flags.path)),
  );

for (const [action, description] of [
  ['pause', 'stop loading, in every process, until resumed'],
  ['resume', 'end a pause'],
]) {
  streamCommand(action, description).action(async (first, second, flags) =>
    finish(await (await import('./actions.js')).pause({ first, second, ...flags }, action === 'pause')),
  );
}

addRepairCommands();
addUpkeepCommands();

command('preview <source>', 'show the schema, the first rows, and what would be rescued or skipped; write nothing')
  .option('-o, --option <key=value>', 'an option, as for load', collect)
  .option('--name <name>', 'the stream, where <source> is a config file')
  .option('--rows <count>', 'how many rows to show', '10')
  .action(async (source, flags) => finish(await (await import('./preview.js')).preview(source, flags)));

program
  .command('init <source> [table]')
  .description("look at a source's files, and write a commented config for them")
  .option('-o, --option <key=value>', 'an option, as for load', collect)
  .option('--name <name>', "the stream's name (default: from the source)")
  .option('--output <file>', 'where to write it, or - to print it', 'longshore.yaml')
  .action(async (source, table, flags) => finish(await (await import('./init.js')).init(source, table, flags)));

command('presets [name]', 'list the presets, or print the options that one stands for').action(async (name, flags) =>
  (await import('./presets.js')).presets(name, flags),
);

command('doctor <config>', 'check that each stream can reach its source, table, checkpoint and queue')
  .option('--name <name>', 'only this stream')
  .action(async (config, flags) => finish(await (await import('./doctor.js')).doctor(config, flags)));

const notifications = program.command('notifications').description("make or remove a source's queue and notification");
for (const [action, description] of [
  ['setup', 'make a queue, and have the bucket announce new files to it'],
  ['teardown', 'remove what setup made'],
] as const) {
  command(`${action} <config>`, description, notifications)
    .option('--name <name>', 'only this stream')
    .option('--dry-run', 'show the steps, and change nothing')
    .option('--print-policy', 'print the least permissions for this command and for loading, and call no cloud')
    .action(async (config, flags) => (await import('./notifications.js')).provision(action, config, flags));
}

// As in `longshore files | head`.
process.stdout.on('error', (error) => process.exit(codeOf(error) === 'EPIPE' ? process.exitCode : reportFatal(error)));

program.parseAsync().catch(async (error) => {
  if (error instanceof CommanderError) finish(error.exitCode === 0 ? Exit.done : Exit.usage);
  else if (error instanceof ConfigError)
    finish(reportFatal(await (await import('./sql-mistakes.js')).withSqlMistakes(error)));
  else finish(reportFatal(error));
});
