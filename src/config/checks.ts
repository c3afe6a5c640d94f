import { ConfigError } from '../errors.js';
import { forbidsNulls } from '../schema/ddl.js';
import { needsShaping } from '../sinks/merge/options.js';
import type { LineageOptions } from '../sinks/output.js';
import { LINEAGE_COLUMNS } from '../sinks/output.js';
import type { TableSpec } from '../sources/database/options.js';
import type { FolderSpec } from '../sources/files/options.js';
import type { StreamSpec } from '../stream/spec.js';
import type { Surroundings } from './surroundings.js';

/** Refuses options of one source and one sink that contradict each other, and warns of those that would do nothing. */
export function checkTogether(spec: StreamSpec, where: Surroundings['where']): void {
  const { givenSchema, schema, reading, warnings } = spec;
  const refuse = (key: string, why: string) => new ConfigError(`${where(key)}: ${why}.`);
  if (givenSchema && spec.evolutionMode.startsWith('addNewColumns')) {
    throw refuse(
      'schemaEvolutionMode',
      `${spec.evolutionMode} does not go with a full schema. Give the known types as schemaHints`,
    );
  }
  const undeclared =
    givenSchema &&
    schema.partitionColumns?.find((key) => !givenSchema.some((field) => (field.source ?? field.name) === key));
  if (undeclared) throw refuse('partitionColumns', `${undeclared} is not in the schema`);
  checkOwnColumns(spec, where);
  const { given } = spec.sources[0];
  for (const key of ['schema', 'schemaHints', 'customSchema', 'sink.changeSchema']) {
    if (given[key]?.trim() && forbidsNulls(given[key]))
      warnings.push(
        `${where(key)}: NOT NULL has no effect, as in Spark's file sources. To keep nulls out, add an expectation.`,
      );
  }
  for (const own of spec.sources) {
    if (own.kind === 'database') checkTable(own, spec, refuse);
    else {
      checkFolder(own, spec, refuse);
      checkCleanup(own, warnings, where);
    }
  }
  if (givenSchema && schema.schemaHints?.length)
    warnings.push(`${where('schemaHints')} has no effect beside a full schema.`);
  const typing = { inferTimestamp: reading.inferTimestamp, prefersDecimal: schema.prefersDecimal };
  for (const [key, isOn] of Object.entries(typing)) {
    if (isOn && !schema.inferColumnTypes) warnings.push(`${where(key)} has no effect without inferColumnTypes=true.`);
  }
}

/** Refuses what a stream's mirrors and change formats do not go with. */
export function checkMerges({ sinks, sources, steps }: StreamSpec, where: Surroundings['where']): void {
  const refuse = (key: string, why: string) => new ConfigError(`${where(key)}: ${why}.`);
  for (const { merge, takes } of sinks) {
    if (merge && takes !== 'result' && needsShaping(merge))
      throw refuse(takes, 'it must keep its rows as they are, so it takes no changes');
    if (merge?.changeFormat === 'debezium' && sources.some(({ schema }) => schema.inferColumnTypes))
      throw refuse('inferColumnTypes', 'with changeFormat=debezium the types come from the events, so leave it out');
    if (!merge?.isMirror) continue;
    const [source] = sources;
    const whole = 'a mirror needs each snapshot whole, and';
    if (sources.length > 1) throw refuse('sources', `${whole} each source would delete the others' rows`);
    if (steps.window) throw refuse('window', `${whole} by itself`);
    if (source.kind === 'database' && source.database.incrementalColumn)
      throw refuse('incrementalColumn', `${whole} this reads only new rows. Leave it out, or set mode=upsert`);
    if (source.kind === 'files' && source.discovery.duplicateFiles === 'skip')
      throw refuse('duplicateFiles', 'skip does not go with a mirror, as a table may return to an earlier state');
    if (source.kind === 'files' && source.discovery.replaceOverwrites)
      throw refuse('replaceOverwrites', 'a mirror takes a changed file as its next snapshot, so leave it out');
  }
}

function checkCleanup(
  { cleanup, archive, source, given }: FolderSpec,
  warnings: string[],
  where: Surroundings['where'],
): void {
  const destination = 'cleanSource.moveDestination';
  if (cleanup.cleanSource === 'MOVE' && !archive)
    throw new ConfigError(`${where(destination)}: cleanSource=MOVE needs it.`);
  if (archive?.url.startsWith(source.url)) {
    throw new ConfigError(`${where(destination)}: it must be outside the source, or moved files would load again.`);
  }
  if (destination in given && !archive) warnings.push(`${where(destination)} has no effect without cleanSource=MOVE.`);
  const retention = 'cleanSource.retentionDuration';
  if (retention in given && cleanup.cleanSource === 'OFF')
    warnings.push(`${where(retention)} has no effect without cleanSource.`);
}

function checkOwnColumns(
  { lineage, metadataColumn, schema, warnings }: StreamSpec,
  where: Surroundings['where'],
): void {
  const names = {
    rescuedDataColumn: schema.rescuedDataColumn ?? '_rescued_data',
    metadataColumn,
    sourceFileColumn: lineage.sourceFileColumn ?? (lineage.lineage === false ? undefined : LINEAGE_COLUMNS.file),
    loadTimeColumn: lineage.loadTimeColumn ?? (lineage.lineage === false ? undefined : LINEAGE_COLUMNS.time),
  };
  const all = Object.entries(names).flatMap(([key, name]) => (name ? { key, name: name.toLowerCase() } : []));
  for (const { key, name } of all) {
    const first = all.find((it) => it.name === name)?.key;
    // A default name gives way to a column that the user has named so.
    const isGiven = key === 'metadataColumn' || lineage[key as keyof LineageOptions] !== undefined;
    if (first !== key && isGiven) throw new ConfigError(`${where(key)}: it must differ from ${first}.`);
  }
  for (const key of ['sourceFileColumn', 'loadTimeColumn'] as const)
    if (lineage.lineage === false && lineage[key]) warnings.push(`${where(key)} has no effect with lineage=false.`);
}

function checkFolder(
  own: FolderSpec,
  { sinks, checkpoint, lineage, metadataColumn }: StreamSpec,
  refuse: Refuse,
): void {
  const { discovery, source, badRecords, reading } = own;
  for (const [key, location] of Object.entries({
    table: sinks[0].table,
    checkpointLocation: checkpoint,
    badRecordsPath: badRecords,
  }))
    if (location?.url === source.url) throw refuse(key, 'it must be another folder than the source');
  if ((discovery.modifiedAfter ?? -Infinity) >= (discovery.modifiedBefore ?? Infinity))
    throw refuse('modifiedBefore', 'it must be later than modifiedAfter');
  if (badRecords && reading.mode !== 'PERMISSIVE')
    throw refuse('badRecordsPath', `it does not go with mode=${reading.mode}`);
  if (discovery.duplicateFiles === 'skip' && sinks.some(({ mode }) => mode === 'overwrite'))
    throw refuse(
      'duplicateFiles',
      'skip does not go with sink.mode=overwrite, as a run would lack the files that the last one had',
    );
  if (!discovery.replaceOverwrites) return;
  if (!discovery.allowOverwrites) throw refuse('replaceOverwrites', 'it needs allowOverwrites=true');
  if (lineage.lineage === false && !metadataColumn)
    throw refuse('replaceOverwrites', "it needs lineage or a metadataColumn, which tell each file's rows");
}

function checkTable({ database }: TableSpec, { sinks, metadataColumn }: StreamSpec, refuse: Refuse): void {
  if (metadataColumn) throw refuse('metadataColumn', "it describes files, and a table's rows have none");
  if (database.incrementalColumn && sinks[0].mode === 'overwrite')
    throw refuse('sink.mode', 'overwrite does not go with incrementalColumn, as only the newest rows would be left');
}

type Refuse = (key: string, why: string) => ConfigError;
