import type { SchemaVersion } from '../checkpoint/history.js';
import { ConfigError } from '../errors.js';
import type { Addition } from '../schema/additions.js';
import { forEachStream, type Target } from './targets.js';

const describeAddition = ({ column, type, file }: Addition) =>
  `  + ${column} ${type}${file === null ? '' : `, from ${file}`}`;

export function schema(target: Target, diff: string | undefined): Promise<number> {
  if (diff !== undefined) return schemaDiff(target, diff);
  return forEachStream(target, {
    run: async ({ ledger }) => ({ schemas: ledger.index.history.schemas({}).reverse() }),
    describe: ({ schemas }) =>
      schemas.length === 0
        ? ['There is no schema yet. It comes with the first rows.']
        : [...schemas.flatMap(describeVersion), `Now: ${schemas[schemas.length - 1].schema}`],
  });
}

function describeVersion({ version, time, batchId, tableVersion, added }: SchemaVersion): string[] {
  const when = `${new Date(time).toISOString()}, batch ${batchId}, table version ${tableVersion}`;
  return [`Version ${version} (${when})`, ...added.map(describeAddition)];
}

function schemaDiff(target: Target, range: string): Promise<number> {
  const [, from, to] = /^(\d+)(?:\.\.(\d+))?$/.exec(range) ?? [];
  if (from === undefined) throw new ConfigError('--diff: give a version such as 2, or two such as 2..5.');
  return forEachStream(target, {
    run: async ({ ledger }) => ledger.index.history.schemaDiff(Number(from), to === undefined ? undefined : Number(to)),
    describe: (it) => [
      `From version ${it.from} to ${it.to}${it.added.length > 0 ? ':' : ', nothing was added.'}`,
      ...it.added.map(describeAddition),
    ],
  });
}
