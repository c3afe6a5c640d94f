import type { Command } from 'commander';
import { collect, command, finish } from './command.js';

function tableCommand(name: string, description: string): Command {
  return command(`${name} <target>`, description)
    .usage('[options] (TABLE | CONFIG.yaml)')
    .option('--name <name>', "with a config file, only this stream's table");
}

export function addUpkeepCommands(): void {
  tableCommand('optimize', 'merge the small files of a Delta or Iceberg table')
    .option('-o, --option <key=value>', 'targetFileSize, compression, or the catalog of an Iceberg table', collect)
    .action(async (target, flags) => finish(await (await import('./upkeep.js')).optimize(target, flags)));

  tableCommand('vacuum', 'delete the files that a Delta or Iceberg table no longer needs')
    .option('-o, --option <key=value>', 'the catalog of an Iceberg table, such as catalog.uri', collect)
    .option('--dry-run', 'list the files, and delete nothing')
    .option('--retention <interval>', 'keep what was removed this recently (default: as the table says, or "7 days")')
    .option('--force', "allow a retention shorter than the table's")
    .option('--checkpoint <location>', "a stream's checkpointLocation outside the table; may be repeated", collect)
    .action(async (target, flags) => finish(await (await import('./upkeep.js')).vacuum(target, flags)));
}
