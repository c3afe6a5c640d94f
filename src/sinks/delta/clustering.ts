import { Refusal } from '../../errors.js';
import { type Field, findField, innerTypes, storedName } from '../../schema/data-type.js';
import type { DomainMetadata } from './actions.js';
import type { Snapshot } from './snapshot.js';

// A clustered table names its columns, and its files have statistics for them. Another engine's OPTIMIZE sorts the rows.

const DOMAIN = 'delta.clustering';

export const CLUSTERING_FEATURES = ['clustering', 'domainMetadata'];

/** As paths of stored names. */
export function clusteringColumns(domains: Snapshot['domains']): string[][] {
  return JSON.parse(domains.get(DOMAIN)?.configuration ?? '{}').clusteringColumns ?? [];
}

/** What makes a new table of these fields clustered by the columns that `clusterBy` names. */
export function clusteringDomain(fields: Field[], clusterBy: string[]): DomainMetadata {
  const configuration = JSON.stringify({ clusteringColumns: clusterBy.map((name) => storedPath(fields, name)) });
  return { domain: DOMAIN, configuration, removed: false };
}

function storedPath(fields: Field[], name: string): string[] {
  const whole = findField(fields, name);
  const [first, ...rest] = name.split('.');
  const field = whole ?? findField(fields, first);
  if (!whole && field?.type.kind === 'struct')
    return [storedName(field), ...storedPath(field.type.fields, rest.join('.'))];
  if (!whole)
    throw new Refusal(
      `clusterBy: the rows have no column ${name}. Correct the name, or declare the column in schemaHints if the first files lack it.`,
    );
  if (/^(binary|boolean|struct|variant)$/.test(whole.type.kind) || innerTypes(whole.type).length > 0)
    throw new Refusal(`clusterBy: ${name} can have no bounds. Choose a column of strings, numbers, dates or times.`);
  return [storedName(whole)];
}
