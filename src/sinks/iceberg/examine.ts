import { randomUUID } from 'node:crypto';
import { clauseOf } from '../../errors.js';
import type { Check } from '../../findings.js';
import { readAll } from '../../storage/store.js';
import type { Service } from './catalogs/catalog.js';
import { ListedStore } from './catalogs/store.js';
import type { IcebergSinkSpec } from './options.js';
import type { IcebergTable } from './table.js';

/** Every commit writes them all, and every reader parses them. */
const MANY_SNAPSHOTS = 1000;
const SERVICES: Record<Service, string> = {
  compaction: 'compacts small files',
  retention: 'expires snapshots',
  orphan_file_deletion: 'deletes orphan files',
};

/** What `doctor` says of a table that can be written. */
export async function examineTable(
  table: IcebergTable,
  spec: IcebergSinkSpec,
  does: (service: Service) => boolean,
  services: Service[],
): Promise<Check[]> {
  const { store, metadata } = table;
  const own = (['compaction', 'retention'] as const).filter(does);
  const doing = (who: string, some: Service[]) =>
    some.length > 0 ? `${who} ${some.map((it) => SERVICES[it]).join(', and ')}.` : [];
  const whyOff =
    spec.upkeep === false
      ? 'as upkeep=false'
      : 'as Longshore did not create the table. Set upkeep=true unless another engine maintains it';
  const detail = [doing('Longshore', own), doing('The catalog', services)].flat().join(' ') || `It is off, ${whyOff}.`;
  const checks: Check[] = [
    ...(store instanceof ListedStore ? await examineListed(table, store) : []),
    { check: 'upkeep', result: 'ok', detail },
  ];
  if (!does('retention') && !services.includes('retention') && metadata.snapshots.length > MANY_SNAPSHOTS) {
    const advice = `The table has ${metadata.snapshots.length} snapshots, which slow every commit. Set upkeep=true, or have another engine expire them.`;
    checks.push({ check: 'snapshots', result: 'warning', detail: advice });
  }
  return checks;
}

async function examineListed({ loaded, catalog, layout }: IcebergTable, store: ListedStore): Promise<Check[]> {
  const { type, signingName, clientSecret, token } = store.entry.catalog;
  const how =
    type === 'glue' || signingName
      ? 'AWS credentials'
      : clientSecret
        ? 'an OAuth client'
        : token
          ? 'a token'
          : 'no credentials';
  const reached: Check = {
    check: 'catalog',
    result: 'ok',
    detail: `It was read with ${how}. A commit cannot be tried without changing the table.`,
  };
  const location = loaded?.metadata.location ?? catalog.location;
  if (location === undefined)
    return [
      reached,
      { check: 'storage', result: 'untested', detail: 'The catalog chooses it when it creates the table.' },
    ];
  // A catalog's storage may take no other kind of name.
  const key = `${layout.folder}longshore-probe-${randomUUID()}.parquet`;
  try {
    await store.write(key, Buffer.from(key));
    await readAll(store, key);
    await store.delete(key);
    return [reached, { check: 'storage', result: 'ok', detail: `${location} can be written, read and deleted from.` }];
  } catch (error) {
    return [
      reached,
      {
        check: 'storage',
        result: 'failed',
        detail: `${clauseOf(error)}. Have the catalog vend credentials, or give them under storage: for ${location}.`,
      },
    ];
  }
}
