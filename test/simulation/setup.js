import { z } from 'zod';
import { parseStream } from '../../src/config/stream-section.js';
import { AREAS, NEIGHBOUR } from './landing.js';
import { LANDING } from './store.js';

// A config's schemas are made anew for each parse, so compiling them does not pay.
z.config({ jitless: true });

const FAILS_IF_BAD = `cast(if(day = 'bad', day, '1') as int) = 1`;
const isMonday = (row) => row.includes(',mon,');
const same = (rows) => rows;

/** Each with what it does to rows as the model has them. None selects the columns that name a row's file. */
const TRANSFORMS = {
  filter: {
    text: `select * from batch where ${FAILS_IF_BAD} and day <> 'tue'`,
    apply: (rows) => rows.filter(isMonday),
  },
  mask: {
    text: `select id, day from batch where ${FAILS_IF_BAD}`,
    apply: (rows) => rows.map((row) => row.replace(/[^,]*$/, '')),
  },
};
/** Below an area: what a source is set to, and the folder that it then covers. */
export const SCOPES = { whole: ['', ''], folder: ['x/', 'x/'], glob: ['x*/*', 'x/'] };

/** What stays the same throughout a seed. Each leaves some things out, so that the rest have room to go wrong. */
export function drawSetup(dice, lake) {
  const { chance, between, pick } = dice;
  const sometimes = (odds, options) => (chance(odds) ? options : {});
  const overwrites = chance(0.2);
  // SQL costs ten times what the rest of a seed does.
  const sql = chance(0.02)
    ? { transform: pick(Object.keys(TRANSFORMS)), place: pick(['stream', 'sink', 'quarantine']) }
    : undefined;
  const setup = {
    format: pick(['json', 'csv']),
    lake,
    overwrites,
    sql,
    hasNeighbour: !overwrites && !sql && chance(0.08),
    cleans: !overwrites && chance(0.2),
    notifications: chance(0.15),
    failover: chance(0.1),
    hasCaches: chance(0.12),
    checkpointsApart: chance(0.5),
    partitionBy: chance(0.15) ? 'day' : undefined,
    table: {
      ...sometimes(0.3, { 'delta.checkpointInterval': between(2, 4) }),
      ...sometimes(0.4, { compactMinFiles: between(2, 4) }),
      ...sometimes(0.7, { 'delta.logRetentionDuration': 'interval 10 milliseconds' }),
      ...sometimes(0.5, { 'delta.deletedFileRetentionDuration': 'interval 1 second' }),
      ...sometimes(0.2, { vacuumInterval: '10 seconds' }),
    },
    receipts: sometimes(0.5, { 'receipts.rollUpEvery': between(1, 3), 'receipts.keep': between(1, 3) }),
    storeKind: { pageSize: pick([2, 7, 1000]), renames: chance(0.5), landsOnDisk: chance(0.5) },
    faults: {
      rate: dice.spread(2, 25) / 1000,
      sleepiness: pick([0, 0.05, 0.1]),
      spared: ['crash', 'outage', 'full disk', 'stall', 'late request'].filter(() => chance(0.3)),
    },
  };
  if (lake === 'iceberg') setup.table = drawIceberg(dice);
  if (overwrites || setup.sql || !chance(lake === 'iceberg' ? 0.25 : 0.08)) return setup;
  // Only with many batches and eager upkeep can rivals clean a log past the entry that a sleeper is about to write.
  return {
    ...setup,
    isCrowded: true,
    table: { ...setup.table, ...EAGER[lake] },
    receipts: { 'receipts.rollUpEvery': 1, 'receipts.keep': 1 },
    faults: { ...setup.faults, sleepiness: 0.15 },
  };
}

const EAGER = {
  delta: { 'delta.checkpointInterval': 1, 'delta.logRetentionDuration': 'interval 10 milliseconds' },
  iceberg: {
    'properties.write.metadata.previous-versions-max': 2,
    'properties.history.expire.min-snapshots-to-keep': 1,
  },
};

function drawIceberg({ chance, between }) {
  const sometimes = (odds, name, value) => (chance(odds) ? { [name]: value } : {});
  return {
    ...sometimes(0.4, 'compactMinFiles', between(2, 4)),
    ...sometimes(0.2, 'vacuumInterval', '10 seconds'),
    ...sometimes(0.5, 'properties.write.metadata.previous-versions-max', between(2, 3)),
    ...sometimes(0.6, 'properties.history.expire.min-snapshots-to-keep', between(1, 3)),
    ...sometimes(0.3, 'properties.history.expire.max-snapshot-age-ms', 1000),
    ...sometimes(0.6, 'properties.commit.manifest.min-count-to-merge', between(2, 4)),
  };
}

/** Of each 200,000 seeds, the second half are of a stream that merges. The second 200,000 have Iceberg tables. */
export const kindOf = (seed) => ({ merges: seed % 200_000 >= 100_000, lake: seed < 200_000 ? 'delta' : 'iceberg' });

/** A plan is the config as the operator has it at one time, in the model's terms. */
export function drawPlan(dice, setup) {
  const { chance, pick } = dice;
  const { overwrites, hasNeighbour, sql } = setup;
  const areas = AREAS.slice(0, chance(0.25) ? 2 : 1);
  const sinks = [
    { ...drawSink(dice, setup, 0), overwrites, ...((overwrites || hasNeighbour) && { format: setup.lake }) },
  ];
  if (!hasNeighbour && (chance(0.15) || sql?.place === 'sink')) sinks.push(drawSink(dice, setup, 1));
  const sources = areas.map((area) => sourceOf(area, area, chance(0.6) ? 'whole' : pick(['folder', 'glob'])));
  return withOutputs(setup, { name: 'one', sources, sinks, removed: [], ...drawOptions(dice, setup, sinks) });
}

export function neighbourOf(plan) {
  return { ...plan, name: 'neighbour', sources: [sourceOf(NEIGHBOUR, NEIGHBOUR, 'whole')] };
}

export function sourceOf(name, area, scope) {
  const [url, prefix] = SCOPES[scope].map((it) => `${LANDING}${area}/${it}`);
  return { name, area, scope, url, prefix };
}

export function drawSink({ chance }, setup, number) {
  const format = chance(0.8) ? setup.lake : 'json';
  const overwrites = setup.overwrites && format !== 'json' && chance(0.5);
  return { name: `s${number}`, url: `s3://lake/t${number}/`, format, overwrites };
}

/** `changes` says what becomes of a loaded file that has other content. */
export function drawOptions({ pick, between, chance }, { overwrites, isCrowded }, sinks) {
  const loading = sinks.every(({ format }) => format !== 'json') ? ['added', 'replaced'] : ['added'];
  return {
    changes: pick(['unset', 'unset', 'ignored', ...(overwrites ? [] : loading)]),
    maxFilesPerTrigger: isCrowded ? 1 : between(1, 3),
    // It changes nothing in these files, but as a reading option it has failed files tried again.
    dateFormat: chance(0.3) ? 'dd.MM.yyyy' : undefined,
  };
}

/** Adds `outputs`: the sinks and the quarantine table, each with what it `takes` of a file's rows. */
export function withOutputs({ sql }, plan) {
  const { apply = same } = TRANSFORMS[sql?.transform] ?? {};
  const isQuarantining = sql?.place === 'quarantine';
  const passing = isQuarantining ? TRANSFORMS.filter.apply : apply;
  const outputs = plan.sinks.map((sink) => ({
    ...sink,
    takes: sql?.place !== 'sink' || hasOwnSql(sink) ? passing : same,
  }));
  const takes = (rows) => rows.filter((row) => !isMonday(row));
  if (isQuarantining) outputs.push({ url: QUARANTINE, format: 'delta', takes });
  return { ...plan, outputs };
}

const QUARANTINE = 's3://lake/quarantine/';
export const hasOwnSql = ({ url }) => url.endsWith('/t1/');

/** The plan as a config file would have it. */
export function specOf(setup, plan, trigger = 'availableNow') {
  const { format, sql, table, partitionBy, receipts } = setup;
  const { name, changes, maxFilesPerTrigger, dateFormat, renamedFrom } = plan;
  const transform = TRANSFORMS[sql?.transform]?.text;
  const sinkOf = (sink) => ({
    path: sink.url,
    format: sink.format,
    partitionBy,
    ...(sink.format !== 'json' && table),
    ...(sink.overwrites && { mode: 'overwrite' }),
    ...(sql?.place === 'sink' && hasOwnSql(sink) && { transform }),
  });
  const stream = {
    sources: Object.fromEntries(plan.sources.map((it) => [it.name, it.url])),
    sinks: Object.fromEntries([
      ...plan.sinks.map((it) => [it.name, sinkOf(it)]),
      ...plan.removed.map((it) => [it, 'none']),
    ]),
    options: {
      ...{ format, inferColumnTypes: true, mode: 'FAILFAST', maxFilesPerTrigger, dateFormat, ...receipts },
      ...(format === 'csv' && { header: true }),
      ...(changes !== 'unset' && { allowOverwrites: changes !== 'ignored', replaceOverwrites: changes === 'replaced' }),
      ...(setup.cleans && { cleanSource: 'DELETE', 'cleanSource.retentionDuration': 0 }),
      ...(setup.notifications && { useNotifications: true }),
    },
    trigger,
    renamedFrom,
    ...(setup.checkpointsApart && { checkpointLocation: `s3://state/${name}` }),
    ...(sql?.place === 'stream' && { transform, rescued: 'drop' }),
    ...(sql?.place === 'quarantine' && {
      expectations: { monday: { condition: `${FAILS_IF_BAD} and day <> 'tue'`, onViolation: 'quarantine' } },
      quarantine: { path: QUARANTINE },
    }),
  };
  const asText = JSON.stringify(stream, (_, value) => (/number|boolean/.test(typeof value) ? String(value) : value));
  const spec = parseStream(name, JSON.parse(asText), { baseDir: '/', storage: new Map(), where: (key) => key });
  // The default cache would outlive the seed, and be found by the next play of it.
  return { ...spec, cacheDir: undefined };
}
