import { once } from 'node:events';
import { count } from '../words.js';

/** Names and values come from strangers' files, and must not be able to drive the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

export function megabytes(bytes: number): string {
  return (bytes / 1e6).toFixed(bytes < 1e5 ? 3 : 1);
}

export function ago(seconds: number): string {
  const units = [
    [86_400, 'day'],
    [3600, 'hour'],
    [60, 'minute'],
  ] as const;
  const [size, unit] = units.find(([it]) => seconds >= 2 * it) ?? [1, 'second'];
  return `${count(Math.round(seconds / size), unit)} ago`;
}

export async function print(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, 'drain');
}

const ROWS_MEASURED = 1000;

/** Aligned by its first rows, so that a long result streams. */
export async function printTable(header: string[], rows: AsyncIterable<string[]> | string[][]): Promise<void> {
  let pending = [header.map(printable)];
  let widths: number[] | undefined;
  const flush = async () => {
    if (!widths) {
      widths = header.map((_, column) => Math.min(80, Math.max(...pending.map((row) => row[column].length))));
      pending.splice(
        1,
        0,
        widths.map((width) => '-'.repeat(width)),
      );
    }
    const lines = pending.map(
      (row) =>
        `${row
          .map((cell, column) => cell.padEnd(widths?.[column] ?? 0))
          .join('  ')
          .trimEnd()}\n`,
    );
    pending = [];
    await print(lines.join(''));
  };
  for await (const row of rows) if (pending.push(row.map(printable)) >= ROWS_MEASURED) await flush();
  await flush();
}

/** One JSON array, with an element on each line. */
export async function printJsonArray(elements: AsyncIterable<string>): Promise<void> {
  let text = '[';
  let separator = '\n';
  for await (const element of elements) {
    text += separator + element;
    separator = ',\n';
    if (text.length < 1 << 16) continue;
    await print(text);
    text = '';
  }
  await print(`${text}\n]\n`);
}

export async function* flatMapAsync<T, R>(items: AsyncIterable<T>, convert: (item: T) => R[]): AsyncIterable<R> {
  for await (const item of items) yield* convert(item);
}

export function warn(message: string): void {
  process.stderr.write(`warning: ${printable(message)}\n`);
}
