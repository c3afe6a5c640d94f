const DAY = 86_400;
const MAX_CACHED_DAYS = 100_000;

/** Seconds ahead of UTC, for `Z`, `+01:00`, `UTC-5`, `GMT+00:53:28` and the like. */
export function parseOffset(text: string): number | undefined {
  const match = /^(?:Z|(?:UTC?|GMT)?(?:([+-])(\d\d?)(?::?([0-5]\d)(?::?([0-5]\d))?)?)?)$/i.exec(text);
  if (!match || text === '') return undefined;
  const [, sign, hours = 0, minutes = 0, seconds = 0] = match;
  const size = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
  if (size > 18 * 3600) return undefined;
  return sign === '-' ? -size : size;
}

const zones = new Map<string, TimeZone>();

export class TimeZone {
  /** NaN for the days around a change. Intl takes microseconds to answer, and rows mostly share their days. */
  private readonly offsetByDay = new Map<number, number>();

  private constructor(private readonly offsetAtInstant: (seconds: number) => number) {}

  /** A region such as `Europe/Oslo`, or an offset. */
  static named(id: string): TimeZone | undefined {
    const known = zones.get(id);
    if (known) return known;
    const fixed = parseOffset(id);
    const offsets = fixed === undefined ? regionOffsets(id) : () => fixed;
    return offsets && zones.set(id, new TimeZone(offsets)).get(id);
  }

  /** The offset for a time on the local clock. In a gap or an overlap it is the one before the change, as in Java. */
  offsetAt(local: number): number {
    const day = Math.floor(local / DAY);
    const steady = this.offsetByDay.get(day) ?? this.learn(day);
    if (!Number.isNaN(steady)) return steady;
    const [before, after] = [this.offsetAtInstant(local - DAY), this.offsetAtInstant(local + DAY)];
    return [before, after].find((offset) => this.offsetAtInstant(local - offset) === offset) ?? before;
  }

  /** The offset at `seconds` since 1970 in UTC. */
  offsetOfInstant(seconds: number): number {
    const day = Math.floor(seconds / DAY);
    const steady = this.offsetByDay.get(day) ?? this.learn(day);
    return Number.isNaN(steady) ? this.offsetAtInstant(seconds) : steady;
  }

  private learn(day: number): number {
    if (this.offsetByDay.size >= MAX_CACHED_DAYS) this.offsetByDay.clear();
    const before = this.offsetAtInstant((day - 1) * DAY);
    const steady = before === this.offsetAtInstant((day + 2) * DAY) ? before : Number.NaN;
    this.offsetByDay.set(day, steady);
    return steady;
  }
}

function regionOffsets(timeZone: string): ((seconds: number) => number) | undefined {
  try {
    const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
    return (seconds) => parseOffset(format.format(seconds * 1000).replace(/.* /, '')) ?? 0;
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}
