import type { Value } from '../../columns/file-type.js';
import { floorDivide, NANOS_PER_DAY } from '../../columns/typed-text.js';
import { FileError } from '../../errors.js';

export type RebaseMode = 'CORRECTED' | 'LEGACY' | 'EXCEPTION';

/** 15 October 1582. Before it, Hive and Spark 2 counted days by the Julian calendar. */
export const FIRST_GREGORIAN_DAY = -141_427;
/** 1 March of the Julian year 0. From March, a leap day is the last of its year. */
const JULIAN_EPOCH = -719_470;
const DAYS_PER_OLYMPIAD = 1461;

/** Spark's files say which calendar they use, and then the option has no say. */
export function rebaseModeOf(metadata: Map<string, string>, option: RebaseMode, isInt96 = false): RebaseMode {
  const version = metadata.get('org.apache.spark.version');
  if (version === undefined) return option;
  const isOld = Number.parseFloat(version) < (isInt96 ? 3.1 : 3);
  return isOld || metadata.has(`org.apache.spark.legacy${isInt96 ? 'INT96' : 'DateTime'}`) ? 'LEGACY' : 'CORRECTED';
}

/** Days (a number) or nanoseconds (a bigint), moved so that they read as the date that their writer meant. */
export function rebase(time: number | bigint, mode: RebaseMode): Value {
  if (mode === 'CORRECTED') return time;
  if (typeof time === 'number') return rebaseDay(time, mode);
  const [day, nanos] = floorDivide(time, NANOS_PER_DAY);
  return BigInt(rebaseDay(Number(day), mode)) * NANOS_PER_DAY + nanos;
}

function rebaseDay(day: number, mode: RebaseMode): number {
  if (day >= FIRST_GREGORIAN_DAY) return day;
  if (mode === 'EXCEPTION') {
    throw new FileError(
      'It has a date before 15 October 1582, and does not name its calendar. Set datetimeRebaseMode and int96RebaseMode to LEGACY if Hive or Spark 2 wrote it, or else to CORRECTED.',
    );
  }
  const year = Math.floor((4 * (day - JULIAN_EPOCH) + 3) / DAYS_PER_OLYMPIAD);
  return day + 2 - Math.floor(year / 100) + Math.floor(year / 400);
}
