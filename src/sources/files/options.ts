import { z } from 'zod';
import { TimeZone } from '../../columns/time-zone.js';
import { scannedTime, scanTime } from '../../columns/times.js';
import { type ReaderDeclarations, shapeOf } from '../../declared-options.js';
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
export const DISCOVERY = {
  includeExistingFiles: {
    value: flag.default(true),
    about: "Loads the files that are already in the source. It counts only on a stream's first start.",
    autoLoader: 'same',
  },
  allowOverwrites: {
    value: flag.default(false),
    about:
      'Says what to do when a loaded file gets other content. `true` adds the rows of the new content, and `false` ' +
      'passes the file over. If the option is not set, such a file makes the run exit with 3. A mirror takes it as ' +
      'its next snapshot.',
    default: 'not set',
    autoLoader: { differs: 'Not set is not the same as `false`, and the same bytes never load twice.' },
    see: 'changed-files.md#other-content',
  },
  replaceOverwrites: {
    value: flag.default(false),
    about:
      "Removes a changed file's earlier rows in the commit that loads its new ones. It needs " +
      '`allowOverwrites=true`.',
    autoLoader: 'own',
    see: 'repair.md#replacing-on-every-overwrite',
  },
  duplicateFiles: {
    value: choice('load', 'skip').default('load'),
    about:
      'Says what happens to a new file whose bytes were already loaded under another name. With `skip`, it is left ' +
      'out.',
    autoLoader: 'own',
    see: 'changed-files.md#the-same-bytes-under-another-name',
  },
  pathGlobFilter: {
    value: globOfNames,
    about: 'Loads only the files whose name matches this glob, such as `*.csv`. The glob cannot hold a `/`.',
    autoLoader: 'same',
  },
  excludeFiles: {
    value: globOfNames,
    about: 'Leaves out the files whose name matches this glob, such as `*_manifest.json`. The glob cannot hold a `/`.',
    autoLoader: 'own',
  },
  useStrictGlobber: {
    value: flag.default(false),
    about: 'Keeps a `*` in the source inside one name, so that it does not cross folders.',
    autoLoader: 'same',
    see: 'config.md#locations',
  },
  modifiedAfter: {
    value: instant.optional(),
    about:
      'Loads only the files that were modified after this time, such as `2026-01-31T09:00:00Z`. A file with an ' +
      'equal time is left out. A time with no offset is in `timeZone`.',
    autoLoader: 'same',
  },
  modifiedBefore: {
    value: instant.optional(),
    about: 'Loads only the files that were modified before this time. A file with an equal time is left out.',
    autoLoader: 'same',
  },
  maxFileAge: {
    value: interval.optional(),
    about: 'Skips the files that are older than this.',
    autoLoader: { differs: 'The age has no minimum and no file is forgotten, so the option never causes a reload.' },
  },
  settleTime: {
    value: interval.prefault('1 second'),
    about:
      'Sets how long a local file, or one on an SFTP server, must stay unchanged before it loads. On SFTP the ' +
      'default is 10 seconds.',
    autoLoader: 'own',
    see: 'config.md#triggers',
  },
  listingBudget: {
    value: parsedBy(parseDollars, 'an amount of dollars a month, such as 15').prefault('15'),
    about: 'Limits what full listings of a bucket may cost, in dollars a month.',
    autoLoader: 'own',
    see: 'buckets.md#finding-files',
  },
} satisfies ReaderDeclarations;

export const discoveryOptions = z.object(shapeOf(DISCOVERY));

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
