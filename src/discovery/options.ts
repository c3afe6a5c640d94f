import { z } from 'zod';
import { scannedTime, scanTime } from '../columns/times.js';
import { flag, interval, parsedBy } from '../option-values.js';
import { nameGlob } from './glob.js';

/** In milliseconds since 1970. */
const instant = parsedBy((text) => {
  // Auto Loader's own example ends in "UTC+0".
  const bytes = Buffer.from(text.trim().replace(/(UTC|GMT)([+-])(\d)$/, '$1$20$3'));
  if (!scanTime(bytes, 0, bytes.length)) return undefined;
  return (scannedTime.seconds - scannedTime.offsetSeconds) * 1000 + scannedTime.micros / 1000;
}, 'a time such as 2026-01-31T09:00:00Z');

/** The options that decide which files load. */
export const discoveryOptions = z.object({
  includeExistingFiles: flag.default(true),
  allowOverwrites: flag.default(false),
  pathGlobFilter: parsedBy(
    (glob) => (glob.includes('/') ? undefined : nameGlob(glob)),
    'a glob for file names, with no / in it',
  ).optional(),
  useStrictGlobber: flag.default(false),
  modifiedAfter: instant.optional(),
  modifiedBefore: instant.optional(),
  settleTime: interval.prefault('1 second'),
});

export type DiscoveryOptions = z.infer<typeof discoveryOptions>;
