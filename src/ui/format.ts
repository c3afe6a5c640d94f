import { duration, count as plural } from '../words.js';

const formatter = (options: Intl.NumberFormatOptions) => new Intl.NumberFormat('en-US', options).format;

export const whole = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: 'compact', maximumSignificantDigits: 3 });
const rounded = formatter({ maximumSignificantDigits: 3 });

export { duration, plural };

function inUnits(units: Record<string, number>): (value: number) => string {
  const sizes = Object.entries(units);
  return (value) => {
    const [unit, size] = sizes.findLast(([, least]) => value >= least) ?? sizes[0];
    return `${rounded(value / size)} ${unit}`;
  };
}

export const size = inUnits({ B: 1, kB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12 });

export const age = (seconds: number) => (seconds < 1 ? 'under 1 s' : duration(1000 * Math.round(seconds)));

const timeOfDay = (time: number | string) => new Date(time).toLocaleTimeString('en-GB');

/** In the reader's time zone, with the date unless it is today's. */
export function moment(time: number | string): string {
  const day = new Date(time).toLocaleDateString('en-CA');
  return day === new Date().toLocaleDateString('en-CA') ? timeOfDay(time) : `${day} ${timeOfDay(time)}`;
}

/** Their tables have versions that readers see. */
export const LAKE_FORMATS = ['delta', 'iceberg'];
