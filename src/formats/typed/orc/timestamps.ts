import { TimeZone } from '../../../columns/time-zone.js';
import { MAX_SECONDS, MIN_SECONDS } from '../../../columns/times.js';
import { NANOS_PER_SECOND } from '../../../columns/typed-text.js';
import { Damage, unsupported } from '../damage.js';
import type { Integer } from './run-length.js';

/** Seconds are counted from when the writer's clock showed 1 January 2015. */
const ORC_EPOCH = 1_420_070_400;
const NANOS_PER_MILLI = 1_000_000;

/** Nanoseconds since 1970 on the writer's clock, which is the time that its user saw. */
export function timestampReader(nextSeconds: () => Integer, nextNanos: () => Integer, zoneId: string): () => bigint {
  const zone = TimeZone.named(zoneId);
  if (!zone) throw unsupported(`the time zone "${zoneId.slice(0, 60)}"`, 'Write it in UTC or an IANA zone.');
  const epoch = BigInt(ORC_EPOCH - zone.offsetAt(ORC_EPOCH));
  return () => {
    let instant = BigInt(nextSeconds()) + epoch;
    const nanos = nanosOf(nextNanos());
    // Writers divide milliseconds towards zero, so before 1970 a time with a fraction is stored one second late.
    if (instant < 0n && nanos >= NANOS_PER_MILLI) instant--;
    const offset = zone.offsetOfInstant(Math.min(Math.max(Number(instant), MIN_SECONDS), MAX_SECONDS));
    return (instant + BigInt(offset)) * NANOS_PER_SECOND + BigInt(nanos);
  };
}

/** The low three bits count the zeros that were dropped from the end. Arrow writes negative fractions before 1970. */
function nanosOf(stored: Integer): number {
  const signed = typeof stored === 'number' ? stored : Number(BigInt.asIntN(64, stored));
  const zeros = signed & 7;
  const nanos = Math.floor(signed / 8) * (zeros === 0 ? 1 : 10 ** (zeros + 1));
  if (Math.abs(nanos) >= 1e9) throw new Damage('a timestamp has a fraction of over a second');
  return nanos;
}
