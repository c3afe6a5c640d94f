import { z } from 'zod';
import { TimeZone } from '../../columns/time-zone.js';
import { scannedTime, scanTime } from '../../columns/times.js';
import { choice, flag, interval, parsedBy } from '../../option-values.js';
import type { Location } from '../../storage/location.js';
import type { CommonSourceSpec } from '../options.js';
import type { cleanupOptions } from './clean-source.js';
import type { Allotment } from './listing/allotment.js';
import { nameGlob } from './listing/glob.js';
import type { notificationOptions } from './notifications/options.js';
import type { QueueSpec } from './notifications/queues/queue.js';

/** In milliseconds since 1970. */
function parseInstant(text: string, zone?: TimeZone): number | undefined {
  // Auto Loader's own example ends in "UTC+0".
  const bytes = Buffer.from(text.trim().replace(/(UTC|GMT)([+-])(\d)$/, '$1$20$3'));
  if (!scanTime(bytes, 0, bytes.length)) return undefined;
  const { seconds, micros, hasOffset, offsetSeconds } = scannedTime;
  return (seconds - (zone && !hasOffset ? zone.offsetAt(seconds) : offsetSeconds)) * 1000 + micros / 1000;
}

function parseDollars(text: string): number | undefined {
  const dollars = Number(/^\$?(\d+(\.\d+)?)$/.exec(text)?.[1]);
  return dollars > 0 ? dollars : undefined;
}

export const instant = parsedBy(parseInstant, 'a time such as 2026-01-31T09:00:00Z');

/** Reads the times that have no offset again, on the clock of the `timeZone` option. */
export function inTimeZone(options: DiscoveryOptions, given: Partial<Record<string, string>>): DiscoveryOptions {
  if (given.timeZone === undefined) return options;
  const zone = TimeZone.named(given.timeZone);
  const [modifiedAfter, modifiedBefore] = [given.modifiedAfter, given.modifiedBefore].map((text) =>
    parseInstant(text ?? '', zone),
  );
  return { ...options, modifiedAfter, modifiedBefore };
}

const globOfNames = parsedBy(
  (glob) => (glob.includes('/') ? undefined : nameGlob(glob)),
  'a glob for file names, with no / in it',
).optional();

/** The options that decide which files load. */
export const discoveryOptions = z.object({
  includeExistingFiles: flag.default(true),
  allowOverwrites: flag.default(false),
  replaceOverwrites: flag.default(false),
  duplicateFiles: choice('load', 'skip').default('load'),
  pathGlobFilter: globOfNames,
  excludeFiles: globOfNames,
  useStrictGlobber: flag.default(false),
  modifiedAfter: instant.optional(),
  modifiedBefore: instant.optional(),
  maxFileAge: interval.optional(),
  settleTime: interval.prefault('1 second'),
  listingBudget: parsedBy(parseDollars, 'an amount of dollars a month, such as 15').prefault('15'),
});

export type DiscoveryOptions = z.infer<typeof discoveryOptions>;

/** A folder or a bucket that a stream loads. */
export interface FolderSpec extends CommonSourceSpec {
  kind: 'files';
  discovery: DiscoveryOptions;
  notifications: z.infer<typeof notificationOptions>;
  /** `resourceTag.*`, for the resources that `notifications setup` makes. */
  resourceTags: Record<string, string>;
  queue?: QueueSpec;
  cleanup: z.infer<typeof cleanupOptions>;
  /** Set if a template has made its stream. */
  allotment?: Allotment;
  /** Where cleanSource moves files. */
  archive?: Location;
  badRecords?: Location;
  /** The folders that its stream writes to. */
  ownUrls: string[];
  /** Where runs overwrite, a receipt has to say which run an empty file came in. */
  recordsEmptyFiles: boolean;
  /** The only files that `replay` loads into a table that is overwritten, where a new file would start a run. */
  replayed?: ReadonlySet<string>;
}
