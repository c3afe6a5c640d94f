import type { Plan } from '../config/template.js';
import { ConfigError } from '../errors.js';
import { queryTable } from '../sinks/registry.js';
import { objectToJson, toText } from '../sql/values.js';
import { openStore } from '../storage/open.js';
import type { StreamSpec } from '../stream/spec.js';
import type { StreamFlags } from './flags.js';
import { COMMAND_LINE, streamsIn } from './flags.js';
import { listedTable, tableAt } from './lake-tables.js';
import { flatMapAsync, printJsonArray, printTable } from './text.js';

export async function query(
  table: string,
  sql: string,
  flags: StreamFlags & { json?: boolean; config?: string },
): Promise<void> {
  if (/\.ya?ml$/i.test(table))
    throw new ConfigError(
      `TABLE: give the table's path, and --config ${table} if it needs that file's storage settings.`,
    );
  const config = flags.config === undefined ? undefined : (await import('../config/file.js')).readConfig(flags.config);
  const places = { ...COMMAND_LINE, ...(config && { storage: config.places.storage }) };
  const found = tableAt(table, flags, 'query', places).table;
  const store = await openStore(listedTable(await withCatalogs(config), table, found.url) ?? found);
  await queryTable(store, sql, ({ columns, chunks }) =>
    flags.json
      ? printJsonArray(
          flatMapAsync(chunks, (rows) => rows.map((row) => objectToJson(columns.map((name, at) => [name, row[at]])))),
        )
      : printTable(
          columns,
          flatMapAsync(chunks, (rows) => rows.map((row) => row.map(toText))),
        ),
  );
}

/** A template's tables have to be looked for, so only if they are in a catalog. */
async function withCatalogs(config: Plan | undefined): Promise<StreamSpec[]> {
  const templates = config?.templates.filter(({ whole }) => whole.sinks.some(({ listed }) => listed)) ?? [];
  return streamsIn({ streams: config?.streams ?? [], templates });
}
