import { mapValues } from '../../records.js';
import type { AlteredColumn } from '../../schema/altered.js';
import type { Claim } from '../claims.js';
import { claimKey, claimText, lineageIn, neighboursOf } from '../claims.js';
import type { SinkState, StreamIdentity } from '../sink.js';
import type { Metadata, Snapshot } from './metadata.js';
import { ancestry } from './metadata.js';
import { nodesOf, PLACEHOLDER, storedFields } from './schema.js';

// What Longshore keeps in a table's properties, as those outlast the expiry of snapshots. A rollback leaves them ahead
// of the rows, so each commit that must not be undone in silence is stamped with its snapshot.

const STREAM = 'longshore.stream.';
const CLAIM = 'longshore.claim.';
const MENDED = 'longshore.mended';
export const AMENDMENTS = 'longshore.amendments';
export const ALTERED = 'longshore.altered-columns';
export const MEMORY = 'longshore.merge-memory';
export const CREATED_AT = 'longshore.created-at';
export const ASIDE = 'longshore.aside';
/** Keys of a snapshot's summary. */
export const [BATCH, MENDING] = ['longshore.batch', 'longshore.mending'];

interface Stamp {
  /** The sequence number and the id of the snapshot. */
  at: number;
  snapshot: string;
  /** Recorded by a commit that found it rolled back, before expiry can hide that. */
  undoneAt?: number;
}

export interface Marker extends Stamp, StreamIdentity {
  batchId: number;
  isVoid: boolean;
  time: number;
}

type Properties = Metadata['properties'];

const stampOf = (snapshot: Snapshot): Stamp => ({
  at: snapshot['sequence-number'],
  snapshot: String(snapshot['snapshot-id']),
});

const under = (properties: Properties, prefix: string) =>
  Object.entries(properties).filter(([key]) => key.startsWith(prefix));

/** What a batch's snapshot says of it, so that its marker is still known if somebody removes the property. */
export const batchSummary = ({ id, name }: StreamIdentity, batchId: number, isVoid: boolean) => ({
  [BATCH]: `${name}/${id}/${batchId}${isVoid ? '/void' : ''}`,
});

export function markerOf(snapshot: Snapshot): Marker | undefined {
  const [name, id, batchId, outcome] = snapshot.summary[BATCH]?.split('/') ?? [];
  if (id === undefined) return undefined;
  return {
    name,
    id,
    batchId: Number(batchId),
    isVoid: outcome === 'void',
    time: snapshot['timestamp-ms'],
    ...stampOf(snapshot),
  };
}

/** By the streams' ids. */
export function markersIn(metadata: Metadata): Map<string, Marker> {
  const summarised = ancestry(metadata)
    .reverse()
    .flatMap((it) => markerOf(it) ?? []);
  const stored = under(metadata.properties, STREAM).map(([, text]): Marker => JSON.parse(text));
  return new Map([...summarised, ...stored].sort((a, b) => a.at - b.at).map((it) => [it.id, it]));
}

/** The version that undid a commit, if one has. A rollback takes no sequence number, so it counts as the commit that follows it. */
function undoneAt(metadata: Metadata, stamp: Stamp | undefined): number | undefined {
  if (!stamp || stamp.undoneAt !== undefined) return stamp?.undoneAt;
  const line = ancestry(metadata);
  const isStamped = (it: Snapshot) => String(it['snapshot-id']) === stamp.snapshot;
  if (line.some(isStamped)) return undefined;
  const oldest = line.at(-1);
  // Where the line ends above the stamp, that has merely expired; unless the table was replaced, and began anew.
  const isAnew = oldest && !oldest['parent-snapshot-id'] && metadata.snapshots.some(isStamped) && startsEmpty(oldest);
  if (oldest && oldest['sequence-number'] > stamp.at && !isAnew) return undefined;
  return (
    line.findLast((it) => it['sequence-number'] > stamp.at)?.['sequence-number'] ?? metadata['last-sequence-number'] + 1
  );
}

const startsEmpty = ({ summary }: Snapshot) =>
  summary['total-data-files'] === (summary['added-data-files'] ?? '0') && !summary['deleted-data-files'];

const mendedIn = ({ properties }: Metadata): (Stamp & { count: number }) | undefined =>
  JSON.parse(properties[MENDED] ?? 'null') ?? undefined;

/** It also counts the ids that were given out and are no column's, as a part under way may have taken one of those for a new column. */
export function revisionOf(metadata: Metadata): string | undefined {
  const hadPlaceholder = metadata.schemas.some(({ fields }) => fields[0]?.name === PLACEHOLDER.name);
  const spent = metadata['last-column-id'] - nodesOf(storedFields(metadata)).length - Number(hadPlaceholder);
  const count = mendedIn(metadata)?.count;
  return spent > 0 ? `${count ?? 0} ${spent}` : count?.toString();
}

export const amendmentsIn = ({ properties }: Metadata) => properties[AMENDMENTS]?.split(',') ?? [];

export const alteredIn = ({ properties }: Metadata): AlteredColumn[] => JSON.parse(properties[ALTERED] ?? '[]');

/** Oldest first. A catalog may keep properties in any order, so each is numbered. */
function numberedClaims({ properties }: Metadata): { after: number; text: string }[] {
  const claims = under(properties, CLAIM).map(([, it]) => ({
    after: Number.parseInt(it, 10),
    text: it.slice(it.indexOf(' ') + 1),
  }));
  return claims.sort((a, b) => a.after - b.after);
}

export const claimsIn = (metadata: Metadata) => numberedClaims(metadata).map(({ text }) => text);

/** The last sequence number before any stream's rows. */
export const firstClaimAt = (metadata: Metadata) => numberedClaims(metadata)[0]?.after ?? Infinity;

/** None, if the table has the claim already. */
export function claimProperties(metadata: Metadata, claim: Claim | undefined): Properties {
  const text = claim && claimText(claim);
  const key = text && CLAIM + claimKey(text);
  return key && !(key in metadata.properties) ? { [key]: `${metadata['last-sequence-number']} ${text}` } : {};
}

/** The stamps that go in the commit of `snapshot`: its own, and those that a rollback has undone. */
export function stampProperties(metadata: Metadata, snapshot: Snapshot): Properties {
  const stamps: Record<string, Stamp> = {};
  const mended = mendedIn(metadata);
  const all = [...markersIn(metadata)].map(([id, marker]): [string, Stamp | undefined] => [STREAM + id, marker]);
  for (const [key, stamp] of [...all, [MENDED, mended] as const]) {
    const undone = undoneAt(metadata, stamp);
    if (stamp && (undone !== stamp.undoneAt || !(key in metadata.properties)))
      stamps[key] = { ...stamp, undoneAt: undone };
  }
  const marker = markerOf(snapshot);
  if (marker) stamps[STREAM + marker.id] = marker;
  if (MENDING in snapshot.summary)
    stamps[MENDED] = Object.assign(stampOf(snapshot), { count: (mended?.count ?? 0) + 1 });
  return mapValues(stamps, (it) => JSON.stringify(it));
}

/** A table as one of its streams sees it, but for its columns. */
export function stateIn(metadata: Metadata, stream: StreamIdentity): Omit<SinkState, 'schema'> {
  const markers = markersIn(metadata);
  const own = markers.get(stream.id);
  const others = [...markers.values()].flatMap(({ name, id, batchId }) =>
    id === stream.id ? [] : { name, id, marker: batchId },
  );
  const claims = claimsIn(metadata);
  const restoredAt = Math.max(...[own, mendedIn(metadata)].map((it) => undoneAt(metadata, it) ?? -1));
  return {
    id: metadata['table-uuid'],
    version: Math.max(metadata['last-sequence-number'], restoredAt),
    marker: own?.batchId ?? -1,
    markerAt: own?.at,
    markerIsVoid: own?.isVoid ?? false,
    hasNamesake: others.some(({ name }) => name === stream.name),
    neighbours: neighboursOf(others, claims),
    lineage: lineageIn(claims),
    restoredAt,
    altered: alteredIn(metadata),
    revision: revisionOf(metadata),
  };
}
