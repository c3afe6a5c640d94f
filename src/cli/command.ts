import { Command } from 'commander';
import { VERSION } from '../version.js';

export const program = new Command('longshore')
  .description('Loads each new file in a folder or bucket into a Delta or Iceberg table or a database, exactly once.')
  .version(VERSION)
  .showHelpAfterError('Add --help to see how to use it.')
  .exitOverride();

export function command(usage: string, description: string, parent = program): Command {
  return parent.command(usage).description(description).option('--json', 'print the result as JSON');
}

export const collect = (option: string, earlier: string[] = []) => [...earlier, option];

export function withStreamFlags(it: Command): Command {
  return it
    .option(
      '-o, --option <key=value>',
      'an Auto Loader option, sink.<option>, or schema, metadataColumn or checkpointLocation',
      collect,
    )
    .option('--name <name>', "the stream's name (default: default)");
}

/** For a command about streams that exist. `before` names the arguments that come first. */
export function streamCommand(name: string, description: string, before = ''): Command {
  return withStreamFlags(
    command(`${name} ${before && `<${before.toLowerCase()}> `}<target> [table]`, description),
  ).usage(`[options] ${before && `${before} `}(TABLE | CONFIG.yaml | SOURCE TABLE)`);
}

export function finish(status: number): void {
  process.exitCode = status;
}
