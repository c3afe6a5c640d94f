import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { workspace } from '../support/cli.js';
import { deltaQueries, python } from '../support/delta-rs.js';
import { scratch } from '../support/scratch.js';
import { fixture } from '../support/typed.js';

const SCRIPT = join(import.meta.dirname, '../support/typed-pyarrow.py');

test('delta-rs reads back what pyarrow wrote as Parquet and ORC, in every codec and encoding', async () => {
  const folder = scratch();
  await python(SCRIPT, 'write', folder);
  const names = readdirSync(folder);
  expect(names).toHaveLength(16);
  const space = workspace(Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name))])));
  expect((await space.load({ metadataColumn: 'file' })).status).toBe(0);
  const differences = JSON.parse(await python(SCRIPT, 'compare', folder, space.table));
  expect(differences).toEqual(Object.fromEntries(names.map((name) => [name, []])));
});

test('filters find the rows of columns that were copied in bulk', async () => {
  const space = workspace({ 'a.parquet': fixture('types.parquet') });
  await space.load({ schemaHints: 'local TIMESTAMP_NTZ' });
  const filters = [
    'long = 9007199254740993',
    'money < 0',
    "text = 'žluťoučký'",
    "day = date '0001-01-01'",
    "local > timestamp '2026-01-31 10:10:10.123'",
    'tiny is null',
  ];
  const counts = await deltaQueries(
    space.table,
    filters.map((filter) => `select count(*) as n from t where ${filter}`),
  );
  expect(counts).toEqual(filters.map(() => [{ n: 1 }]));
});
