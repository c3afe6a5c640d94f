import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { DuckDBValue } from '@duckdb/node-api';
import { locate } from '../config/locations.js';
import { ConfigError } from '../errors.js';
import { ThreadExecutor } from '../executors/threads.js';
import type { Preview } from '../operations/preview.js';
import { previewSources } from '../operations/preview.js';
import type { StepsPreview } from '../operations/preview-steps.js';
import { previewSteps } from '../operations/preview-steps.js';
import { type Field, findField } from '../schema/data-type.js';
import { formatSchema } from '../schema/ddl.js';
import { queryTable } from '../sinks/registry.js';
import { rowRules } from '../sources/rules.js';
import { quoteName } from '../sql/duckdb.js';
import { scratchFolder } from '../sql/scratch.js';
import { objectToJson, toText } from '../sql/values.js';
import { transformOf } from '../steps/spec.js';
import { openStore } from '../storage/open.js';
import type { ObjectStore } from '../storage/store.js';
import type { StreamSpec } from '../stream/spec.js';
import { count } from '../words.js';
import { Exit } from './exit.js';
import { COMMAND_LINE, configuredStreams, type StreamFlags, specOf } from './flags.js';
import { isConfig } from './targets.js';
import { print, printable, printTable } from './text.js';

const MAX_LISTED = 20;

type Found = Preview & { steps?: StepsPreview };

interface Sample {
  columns: string[];
  rows: DuckDBValue[][];
}

export async function preview(source: string, flags: StreamFlags & { rows: string; json?: boolean }): Promise<number> {
  if (!/^\d{1,5}$/.test(flags.rows)) throw new ConfigError('--rows: must be a whole number, up to 99999.');
  const scratch = await scratchFolder();
  const executor = new ThreadExecutor(1, 1);
  try {
    const spec = await previewed(source, scratch, flags);
    const [loaded, result] = ['loaded', 'result'].map((name) => locate(join(scratch, name), COMMAND_LINE));
    const found = await previewSources(spec, loaded, { executor, openStore, signal: new AbortController().signal });
    const [table, into] = await Promise.all([loaded, result].map(openStore));
    const steps = await previewSteps(spec, found.schema, table, into);
    const rescuedColumn = quoteName(rowRules(spec).rescuedColumn);
    const select = async (from: ObjectStore, sql: string) =>
      found.rowsRead > 0 ? sample(from, `${sql} limit ${flags.rows}`) : { columns: [], rows: [] };
    const first = await select(
      steps ? into : table,
      `select ${(steps ?? found).schema.map(({ name }) => quoteName(name)).join(', ')} from t`,
    );
    // As loaded, they would show what a transform is there to remove.
    const hasRescues = !steps || findField(steps.schema, rowRules(spec).rescuedColumn);
    const sql = `select ${rescuedColumn} from t where ${rescuedColumn} is not null`;
    const rescued = hasRescues
      ? await select(steps && (spec.steps.transform || transformOf(spec.sinks[0])) ? into : table, sql)
      : { rows: [] };
    await (flags.json ? printJson : printText)(
      { ...found, steps },
      first,
      rescued.rows.map(([json]) => String(json)),
    );
    return found.leftOut.some(({ state }) => state === 'failed') ? Exit.filesFailed : Exit.done;
  } finally {
    await executor.close();
    await rm(scratch, { recursive: true, force: true });
  }
}

async function previewed(source: string, scratch: string, flags: StreamFlags): Promise<StreamSpec> {
  if (!isConfig(source)) {
    const option = flags.option?.filter((it) => !/^(sink\.|checkpointLocation=)/i.test(it));
    return specOf(source, scratch, { ...flags, option }, { kind: 'once' });
  }
  const specs = await configuredStreams(source, flags);
  if (specs.length === 1) return specs[0];
  throw new ConfigError(`--name: choose one of the streams ${specs.map(({ name }) => name).join(', ')}.`);
}

async function sample(table: ObjectStore, sql: string): Promise<Sample> {
  const result: Sample = { columns: [], rows: [] };
  await queryTable(table, sql, async ({ columns, chunks }) => {
    result.columns = columns;
    for await (const chunk of chunks) result.rows.push(...chunk);
  });
  return result;
}

function printJson({ schema, steps, ...rest }: Found, { columns, rows }: Sample, rescued: string[]): Promise<void> {
  const objects = rows.map((row) => objectToJson(columns.map((name, at) => [name, row[at]])));
  const head = JSON.stringify({
    schema: formatSchema(schema),
    ...rest,
    steps: steps && {
      ...steps,
      schema: formatSchema(steps.schema),
      sinks: steps.sinks?.map((it) => ({ ...it, schema: formatSchema(it.schema) })),
    },
  });
  return print(`${head.slice(0, -1)},"rows":[${objects.join(',')}],"rescued":[${rescued.join(',')}]}\n`);
}

async function printText(found: Found, { columns, rows }: Sample, rescued: string[]): Promise<void> {
  const section = (title: string, lines: string[], most = MAX_LISTED) => {
    const shown = lines.length > most ? [...lines.slice(0, most), `and ${lines.length - most} more`] : lines;
    return print(lines.length === 0 ? '' : `\n${title}\n${shown.map((line) => `  ${printable(line)}\n`).join('')}`);
  };
  const atLeast = found.isListingCut ? 'at least ' : '';
  const files =
    found.filesFound === 0
      ? ', as no file would be loaded'
      : ` from the start of ${found.filesRead} of ${atLeast}${count(found.filesFound, 'file')}`;
  await print(
    `Read ${count(found.rowsRead, 'row')}${found.filesRead === 0 && found.rowsRead > 0 ? '' : files}. Nothing was written.\n`,
  );
  const linesOf = (schema: Field[]) =>
    schema.map((field, index) => formatSchema([field]) + (index < schema.length - 1 ? ',' : ''));
  const { steps } = found;
  await section('Schema', linesOf(found.schema), Infinity);
  if (steps) await section(`Result, of ${count(steps.rowsWritten, 'row')}`, linesOf(steps.schema), Infinity);
  if (rows.length > 0) {
    await print('\n');
    await printTable(
      columns,
      rows.map((row) => row.map(toText)),
    );
  }
  for (const { name, rowsWritten, schema } of steps?.sinks ?? [])
    await section(`Result for ${name}, of ${count(rowsWritten, 'row')}`, linesOf(schema), Infinity);
  const unmet = Object.entries(steps?.unmet ?? {}).map(([name, rows]) => `${name} is not met by ${count(rows, 'row')}`);
  await section('Expectations', unmet, Infinity);
  await section(`Rescued, in ${count(found.rescuedRows, 'row')}`, rescued, Infinity);
  await section(
    'Not loaded',
    found.leftOut.map(({ path, state, reason }) => `${path} is ${state}. ${reason}`),
  );
  await section('Warnings', found.warnings);
  const { suggested } = found;
  await section('Suggestion', suggested ? [`Try -o ${suggested.option}=${suggested.value}`, suggested.why] : []);
}
