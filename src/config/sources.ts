import { FIRST_ID } from '../checkpoint/receipt.js';
import { ConfigError } from '../errors.js';
import { readingOptions } from '../formats/options.js';
import { cleanupOptions } from '../sources/files/clean-source.js';
import { notificationOptions } from '../sources/files/notifications/options.js';
import { below } from '../storage/location.js';
import { credentialOptions } from '../storage/settings.js';
import type { SourceSpec, StreamSpec } from '../stream/spec.js';
import { SHARED } from './database-source.js';
import { properName } from './options.js';
import type { Surroundings } from './surroundings.js';

const OWN = [
  ...[
    'pathGlobFilter',
    'excludeFiles',
    'modifiedAfter',
    'modifiedBefore',
    'useStrictGlobber',
    'settleTime',
    'listingBudget',
  ],
  ...[notificationOptions, cleanupOptions].flatMap(({ shape }) => Object.keys(shape)),
];

/** United sources share one schema and one index, so only how files are found, read and cleaned away can differ. */
export function checkSourceOption(key: string, place: string, isDatabase: boolean): void {
  const name = properName(key);
  if (name === undefined || (isDatabase ? !SHARED.includes(name) : OWN.includes(name) || name in credentialOptions))
    return;
  if (name in readingOptions.shape && name !== 'pathPattern') return;
  throw new ConfigError(`${place}: it holds for all of a stream's sources, so it belongs in options.`);
}

/** Gives `spec` all its sources, which have their names, and the ids that they would have in a new stream. */
export function withSources(spec: StreamSpec, sources: SourceSpec[], where: Surroundings['where']): StreamSpec {
  const refuse = ({ name }: SourceSpec, why: string) => new ConfigError(`${where(`sources.${name}`)}: ${why}.`);
  for (const [at, own] of sources.entries()) {
    const overlap = sources.slice(0, at).find((it) => mayOverlap(it, own) || mayOverlap(own, it));
    if (overlap && own.kind === 'database') throw refuse(own, `it reads the same rows as ${overlap.name}`);
    if (overlap)
      throw refuse(
        own,
        `it shares files with ${overlap.source.url}, which would load twice. Tell them apart with a glob or pathGlobFilter on each`,
      );
  }
  const folders = sources.filter((it) => it.kind === 'files');
  const united = sources.map((own, at): SourceSpec => {
    const id = at === 0 ? FIRST_ID : own.name;
    if (own.kind === 'database' || !own.archive) return { ...own, id };
    const { url } = own.archive;
    const inside = folders.find(({ source }) => url.startsWith(source.url));
    if (inside)
      throw refuse(own, `its moveDestination is in the source ${inside.name}, so moved files would load again`);
    // Files of two sources can have one path.
    const isShared = folders.filter(({ archive }) => archive?.url === url).length > 1;
    return { ...own, id, archive: isShared ? below(own.archive, own.name) : own.archive };
  });
  return { ...spec, sources: united };
}

/** Where each has a filter, and they differ, the user is taken to have kept them apart. */
function mayOverlap(outer: SourceSpec, inner: SourceSpec): boolean {
  const choiceOf = ({ pattern, given }: SourceSpec) =>
    [
      pattern,
      ...['pathGlobFilter', 'excludeFiles', 'modifiedAfter', 'modifiedBefore', 'query', 'filter', 'predicates'].map(
        (it) => given[it],
      ),
    ].join('\0');
  if (inner.source.url === outer.source.url && choiceOf(inner) === choiceOf(outer)) return true;
  const isInside =
    outer.kind === 'files' ? inner.source.url.startsWith(outer.source.url) : inner.source.url === outer.source.url;
  return isInside && /^\0*$/.test(choiceOf(outer));
}
