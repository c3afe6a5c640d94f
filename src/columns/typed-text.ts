import { isUtf8 } from 'node:buffer';
import { isNumeric } from '../schema/widest.js';
import type { FileType, ScalarType, Value } from './file-type.js';
import { Rescued } from './rescued.js';
import { Basic } from './variant/encoding.js';
import { scalarOf, VariantReader } from './variant/reader.js';

export const NANOS_PER_SECOND = 1_000_000_000n;
export const NANOS_PER_DAY = 86_400n * NANOS_PER_SECOND;
/** The calendar repeats every 400 years. */
const DAYS_PER_ERA = 146_097;

/** A typed value as compact JSON that loses nothing. */
export function jsonOf(type: FileType, value: Value): string {
  if (value === null || type.kind === 'void') return 'null';
  if (type.kind === 'array') return `[${(value as Value[]).map((it) => jsonOf(type.element, it)).join(',')}]`;
  if (type.kind === 'struct' || type.kind === 'map') {
    const object = new Rescued();
    (value as Value[]).forEach((member, index) => {
      if (type.kind === 'struct') object.add(type.fields[index].name, jsonOf(type.fields[index].type, member));
      else object.add(keyText(type.key, (member as Value[])[0]), jsonOf(type.value, (member as Value[])[1]));
    });
    return object.close();
  }
  if (type.kind === 'variant') return textOf(type, value);
  if (value instanceof Buffer) {
    if (type.kind === 'binary') return `"${value.toString('base64')}"`;
    if (!isUtf8(value)) return `{"base64":"${value.toString('base64')}"}`;
  }
  const text = textOf(type, value);
  const isBare = type.kind === 'boolean' || (isNumeric(type.kind) && /\d/.test(text));
  return isBare ? text : JSON.stringify(text);
}

/** A map's key as the name of a JSON member. */
export function keyText(type: FileType, key: Value): string {
  const json = jsonOf(type, key);
  return json.startsWith('"') ? JSON.parse(json) : json;
}

export function textOf(type: ScalarType, value: Value): string {
  switch (type.kind) {
    case 'float':
    case 'double':
      if (Object.is(value, -0)) return '-0.0';
      return String(type.kind === 'float' ? shortestFloat(value as number) : value);
    case 'decimal':
      return decimalText(value as number | bigint, type.scale);
    case 'variant': {
      const reader = new VariantReader(value as Buffer);
      return variantJson(reader, (value as Buffer).subarray(reader.size));
    }
    case 'date':
      return dateText(value as number);
    case 'timestamp':
    case 'timestamp_ntz': {
      const [days, nanos] = floorDivide(value as bigint, NANOS_PER_DAY);
      return `${dateText(Number(days))}T${clockText(nanos)}${type.kind === 'timestamp' ? 'Z' : ''}`;
    }
    default:
      return String(value);
  }
}

function variantJson(reader: VariantReader, value: Buffer): string {
  const items = reader.itemsOf(value);
  if (items) {
    const all = items.map((it) => (it.key ? `${JSON.stringify(String(it.key))}:` : '') + variantJson(reader, it.value));
    return (value[0] & 3) === Basic.object ? `{${all.join(',')}}` : `[${all.join(',')}]`;
  }
  const [type, scalar] = scalarOf(value);
  if (type.kind === 'time') return `"${clockText(scalar as bigint)}"`;
  return type.kind === 'uuid' ? `"${uuidText(scalar as Buffer)}"` : jsonOf(type as FileType, scalar);
}

export function uuidText(bytes: Buffer): string {
  return bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/** The remainder is never negative. */
export function floorDivide(value: bigint, divisor: bigint): [quotient: bigint, remainder: bigint] {
  const remainder = value % divisor;
  return remainder < 0n ? [value / divisor - 1n, remainder + divisor] : [value / divisor, remainder];
}

/** A time of day or a duration, with as many groups of three fractional digits as it needs. */
export function clockText(nanos: bigint): string {
  if (nanos < 0n) return `-${clockText(-nanos)}`;
  const seconds = nanos / NANOS_PER_SECOND;
  const clock = [seconds / 3600n, (seconds / 60n) % 60n, seconds % 60n].map((it) => String(it).padStart(2, '0'));
  const fraction = String(nanos % NANOS_PER_SECOND)
    .padStart(9, '0')
    .replace(/(000)+$/, '');
  return clock.join(':') + (fraction && `.${fraction}`);
}

function dateText(days: number): string {
  const eras = Math.floor(days / DAYS_PER_ERA);
  const date = new Date((days - eras * DAYS_PER_ERA) * 86_400_000);
  const year = date.getUTCFullYear() + 400 * eras;
  const sign = year < 0 ? '-' : year > 9999 ? '+' : '';
  return sign + String(Math.abs(year)).padStart(4, '0') + date.toISOString().slice(4, 10);
}

export function decimalText(unscaled: number | bigint, scale: number): string {
  const digits = String(unscaled < 0 ? -unscaled : unscaled).padStart(scale + 1, '0');
  const point = digits.length - scale;
  return `${unscaled < 0 ? '-' : ''}${digits.slice(0, point)}${scale > 0 ? '.' : ''}${digits.slice(point)}`;
}

/** 0.1, rather than the 0.10000000149011612 that the same float is as a double. */
function shortestFloat(value: number): number {
  for (let digits = 1; digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
  return value;
}
