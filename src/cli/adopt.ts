import { ConfigError } from '../errors.js';
import { type Adoption, type AdoptionRequest, adopt as adoptFiles } from '../operations/adopt.js';
import { type Claims, exportedClaims, tableClaims } from '../operations/adoption/claims.js';
import type { Mapping } from '../operations/adoption/spellings.js';
import { LINEAGE_COLUMNS } from '../sinks/output.js';
import { isLake } from '../sinks/registry.js';
import type { Inspection } from '../stream/inspect.js';
import { programsOf } from '../stream/stream.js';
import { count } from '../words.js';
import { checkOneStream } from './one-stream.js';
import { forEachStream, type Target } from './targets.js';
import { warn } from './text.js';

interface AdoptFlags extends Target, Pick<AdoptionRequest, 'trust' | 'dryRun'> {
  from?: string;
  /** True if no column was named. */
  fromTable?: string | true;
  map?: string[];
}

export async function adopt(flags: AdoptFlags): Promise<number> {
  const { from, fromTable, trust, dryRun = false } = flags;
  if (!from && !fromTable) throw new ConfigError('Say which files are loaded, with --from EXPORT or --from-table.');
  const mappings = flags.map?.map(parseMapping);
  await checkOneStream(flags);
  return forEachStream(flags, {
    async run(inspection) {
      // By the first run, Auto Loader has been stopped.
      await programsOf(inspection.spec);
      const claims = from ? exportedClaims(from) : claimsOfSink(inspection, fromTable);
      return { dryRun, ...(await adoptFiles(inspection, { claims, mappings, trust, dryRun }, warn)) };
    },
    describe: (it) => describe(it, from !== undefined),
  });
}

function claimsOfSink({ spec, stores }: Inspection, column: AdoptFlags['fromTable']): Claims {
  const tables = stores.outputs.filter((it) => it.spec.takes === 'result' && isLake(it.spec.sink));
  // A table that is overwritten, or has SQL of its own, may lack files that the others have.
  const table = tables.find((it) => it.spec.mode !== 'overwrite' && typeof it.spec.transform !== 'object') ?? tables[0];
  if (!table)
    throw new ConfigError('--from-table: it reads Delta and Iceberg tables only. Export the paths, and use --from.');
  if (typeof column === 'string') return tableClaims(table.store, column);
  const metadata = `${spec.metadataColumn ?? '_metadata'}.file_path`;
  return tableClaims(table.store, metadata, spec.lineage.sourceFileColumn ?? LINEAGE_COLUMNS.file);
}

/** A plain `=` will do where it is the only one, but partition folders have their own. */
function parseMapping(text: string): Mapping {
  const [from, to, ...rest] = text.split(text.includes('=>') ? '=>' : '=');
  if (from && to && rest.length === 0) return [from, to];
  throw new ConfigError(`--map ${text}: it is written 'FROM=>TO', as in 'dbfs:/mnt/landing=>s3://landing'.`);
}

function describe({ dryRun, notLoaded, ...it }: Adoption & { dryRun: boolean }, isExport: boolean): string[] {
  const notes: [number | undefined, string][] = [
    [it.gone, 'adopted, though no longer in the source'],
    [it.changed, 'adopted, but of another size now. To replace their rows, use replay'],
    [it.adoptedBefore, 'adopted before'],
    [it.loadedHere, `loaded by this stream${isExport ? ' as well, so the table may have the rows twice' : ''}`],
    [it.outside, 'outside the source'],
    [notLoaded.discovered, 'discovered and not committed, so not adopted'],
    [notLoaded.skipped, 'skipped as corrupt or missing, so not adopted'],
    [notLoaded.ingested, 'ingested and not committed, so not adopted. If the table has the rows, add --trust ingested'],
  ];
  return [
    `${dryRun ? 'Would adopt' : 'Adopted'} ${count(it.adopted, 'file')}, leaving ${count(it.toLoad, 'file')} of the source to this stream.`,
    ...notes.flatMap(([number, note]) => (number ? `  ${count(number, 'file')}: ${note}.` : [])),
  ];
}
