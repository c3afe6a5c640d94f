import { splitBucket } from '../../../storage/location.js';
import type { OpenStore } from '../../../storage/open.js';
import { type ObjectStore, StoreError } from '../../../storage/store.js';
import { didYouMean } from '../../../suggest.js';
import type { FolderSpec } from '../options.js';

const FOLDERS_NAMED = 5;

/**
 * For a new stream whose listing showed nothing at all. A bucket has no folders that could be missing, so a mistyped
 * prefix looks like one that waits for its first file. Undefined for a real folder that is simply empty.
 */
export async function whyNothingIsListed(
  { source, pattern, allotment }: FolderSpec,
  store: ObjectStore,
  openStore: OpenStore,
): Promise<string | undefined> {
  if (allotment) return undefined;
  const { prefix } = splitBucket(source.url);
  const bucket = source.url.slice(0, source.url.length - prefix.length);
  const isBucket = store.traits.billsRequests;
  try {
    const missing = isBucket && (await firstMissing(await openStore({ ...source, url: bucket }), prefix));
    if (missing) return `Nothing is stored under ${source.url}. ${missing}`;
  } catch (error) {
    // Credentials are often good for the source alone.
    if (!(error instanceof StoreError)) throw error;
  }
  if (pattern !== undefined) return `No file in ${source.url} matches ${pattern}. Check its spelling and letter case.`;
  return isBucket ? `Nothing is stored under ${source.url}. Check its spelling and letter case.` : undefined;
}

/** Says at which folder the prefix leaves those that there are. */
async function firstMissing(bucket: ObjectStore, prefix: string): Promise<string | undefined> {
  let above = '';
  for (const name of prefix.split('/').slice(0, -1)) {
    const page = await bucket.listPage?.(above, { shallow: true });
    if (!page) return undefined;
    const names = page.folders.map((it) => it.slice(above.length, -1));
    if (!names.includes(name)) {
      if (page.next !== undefined || names.length === 0) return undefined;
      const some = names.slice(0, FOLDERS_NAMED).join(', ') + (names.length > FOLDERS_NAMED ? ' and more' : '');
      return `${bucket.url}${above} has no folder ${name}.${didYouMean(name, names) || ` It has ${some}.`}`;
    }
    above += `${name}/`;
  }
  return undefined;
}
