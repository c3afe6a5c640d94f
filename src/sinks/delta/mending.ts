import { createHash } from 'node:crypto';
import { Refusal } from '../../errors.js';
import { columnsIn } from '../../loading/rules/expression.js';
import type { AlterPlan } from '../../schema/alter-plan.js';
import type { AlteredColumn } from '../../schema/altered.js';
import { type Field, mapFields, storedName, typeAt } from '../../schema/data-type.js';
import { formatPath } from '../../schema/ddl.js';
import type { Action, Metadata } from './actions.js';
import { clusteringColumns } from './clustering.js';
import { MAX_COLUMN_ID } from './column-ids.js';
import { rulesOf, TEXT_LENGTH } from './rules.js';
import type { DeltaField, DeltaType } from './schema.js';
import { mappingMode } from './schema.js';
import type { Snapshot } from './snapshot.js';

// How a Delta table keeps what `alter`, `forget`, `audit --accept` and its merges have decided.

export const ALTERED = 'longshore.alteredColumns';
/** Below the log, as other engines' vacuum leaves that alone. */
export const AMENDMENTS = '_delta_log/.longshore-amendments/';
/** Each mending is a transaction with no `lastUpdated`, so it never expires. Their versions count up together. */
export const MENDED = 'longshore-mended/';
const COLUMNS = 'columns';
/** Where a merge keeps its memory, and the transaction whose version is the number of the present one. */
export const [MEMORIES, MEMORY] = ['_delta_log/.longshore-merges/', 'longshore-merge-memory'];

export const alteredIn = ({ metadata }: Snapshot): AlteredColumn[] =>
  JSON.parse(metadata?.configuration[ALTERED] ?? '[]');

function mendingsIn({ transactions }: Snapshot) {
  return [...transactions.values()]
    .filter(({ appId }) => appId.startsWith(MENDED))
    .sort((a, b) => a.version - b.version);
}

export function amendmentsIn(snapshot: Snapshot): string[] {
  return mendingsIn(snapshot)
    .map(({ appId }) => appId.slice(MENDED.length))
    .filter((id) => id !== COLUMNS);
}

export function mendingAction(snapshot: Snapshot, amendment = COLUMNS): Action {
  return { txn: { appId: MENDED + amendment, version: (mendingsIn(snapshot).at(-1)?.version ?? 0) + 1 } };
}

/** Undefined for a table that has no rules, was never mended and has dropped no column. */
export function revisionOf(snapshot: Snapshot): string | undefined {
  const count = mendingsIn(snapshot).at(-1)?.version;
  const stated = snapshot.metadata ? rulesOf(snapshot.metadata).stated : [];
  const texts = stated.map((it) => JSON.stringify(it)).sort();
  const spent = spentIds(snapshot);
  if (spent > 0) texts.push(String(spent));
  if (texts.length === 0) return count?.toString();
  return `${count ?? 0} ${createHash('sha256').update(String(texts)).digest('hex').slice(0, 12)}`;
}

/** The ids that were given out and are no column's. A part under way may have taken one of those for a new column. */
function spentIds({ protocol, metadata }: Snapshot): number {
  if (!protocol || !metadata || mappingMode(metadata, protocol) === 'none') return 0;
  const live = metadata.schemaString.split('"delta.columnMapping.id"').length - 1;
  return Number(metadata.configuration[MAX_COLUMN_ID] ?? 0) - live;
}

/** Refuses to change a column that the table's own definition rests on. */
export function checkAlterable({ domains }: Snapshot, metadata: Metadata, plan: AlterPlan, url: string): void {
  const { stated, rules } = rulesOf(metadata);
  const overlap = (a: string[], b: string[]) =>
    a.every((step, at) => at >= b.length || step.toLowerCase() === b[at].toLowerCase());
  const clustered = clusteringColumns(domains);
  const listed = (metadata.configuration['delta.dataSkippingStatsColumns'] ?? '')
    .split(',')
    .map((it) => it.replaceAll('`', '').trim().split('.'));
  const live = (fields: Field[]) => mapFields(fields, (it) => (it.isDropped ? { ...it, name: '' } : it));
  for (const path of plan.changed) {
    const refuse = (why: string) =>
      new Refusal(
        `${formatPath(path)} cannot be changed, as ${why} of ${url} names it. Change that with another engine first.`,
      );
    const rule = rules.find(
      ({ kind, name, expression }, at) =>
        stated[at].feature !== 'a length' &&
        [...columnsIn(expression), ...(kind === 'check' ? [] : [[name]])].some((it) => overlap(it, path)),
    );
    if (rule)
      throw refuse(
        `the ${{ check: 'constraint', generated: 'generated column', default: 'default of' }[rule.kind]} ${rule.name}`,
      );
    if (typeAt(live(plan.after), path)) continue;
    const top = plan.before.find(({ name }) => name === path[0]);
    if (metadata.partitionColumns.some((it) => overlap([it], path))) throw refuse('the partitioning');
    if (top && clustered.some(([it]) => it === storedName(top))) throw refuse('the clustering');
    if (listed.some((it) => overlap(it, path))) throw refuse('delta.dataSkippingStatsColumns');
  }
}

/** The schema with the new names, so that the fields keep their metadata. What describes an old type is taken out. */
export function renamedSchema(schemaString: string, { renamed, changed }: AlterPlan): string {
  const root: DeltaType = JSON.parse(schemaString);
  const below = (type: DeltaType | undefined, step: string): DeltaType | undefined => {
    if (typeof type !== 'object' || type.type === 'udt') return undefined;
    if (type.type === 'struct') return type.fields.find(({ name }) => name === step)?.type;
    return type.type === 'array' ? type.elementType : type.valueType;
  };
  const fieldsAt = (path: string[]): DeltaField[] => {
    const type = path.slice(0, -1).reduce(below, root);
    return typeof type === 'object' && type.type === 'struct' ? type.fields : [];
  };
  for (const path of changed.filter((it) => !renamed.some((rename) => rename.path === it))) {
    const { metadata = {} } = fieldsAt(path).find(({ name }) => name === path.at(-1)) ?? {};
    for (const key of ['delta.typeChanges', TEXT_LENGTH]) delete metadata[key];
  }
  for (const { path, to } of renamed) {
    const field = fieldsAt(path).find(({ name }) => name === path.at(-1));
    if (field && !fieldsAt(path).some(({ name }) => name === to)) field.name = to;
  }
  return JSON.stringify(root);
}
