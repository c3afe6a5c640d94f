import type { ScalarType } from '../../columns/file-type.js';
import { Damage } from './damage.js';

// What Parquet and Avro both store in plain bytes.

/** Well above the 76 digits of the widest decimals in use, and low enough that arithmetic stays quick. */
const MAX_DECIMAL_BYTES = 512;

/** Undefined if the annotation makes no sense. */
export function decimalType(precision: unknown, scale: unknown): ScalarType | undefined {
  if (!Number.isInteger(precision) || !Number.isInteger(scale)) return undefined;
  const type = { kind: 'decimal', precision: Number(precision), scale: Number(scale) } as const;
  const isSound = type.precision > 0 && type.scale >= 0 && type.scale <= type.precision;
  return isSound && type.precision <= 2 * MAX_DECIMAL_BYTES ? type : undefined;
}

/** Big-endian two's complement. */
export function unscaledOf(bytes: Buffer): number | bigint {
  if (bytes.length > MAX_DECIMAL_BYTES) throw new Damage('a decimal has too many bytes');
  let value = bytes[0] >= 0x80 ? -1 : 0;
  for (let at = 0; at < bytes.length; at++) value = value * 256 + bytes[at];
  return Math.abs(value) < 2 ** 52 ? value : BigInt.asIntN(8 * bytes.length, BigInt(`0x${bytes.toString('hex')}`));
}
