import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jsonText, parseJson } from '../../src/sinks/iceberg/metadata.js';

const versionsOf = (table) =>
  readdirSync(join(table, 'metadata'))
    .flatMap((name) => Number(/^v(\d+)\.metadata/.exec(name)?.[1]) || [])
    .sort((a, b) => a - b);

/** Of a table with no catalog. */
export const metadataOf = (table) =>
  parseJson(readFileSync(join(table, `metadata/v${versionsOf(table).at(-1)}.metadata.json`), 'utf8'));

/** Commits as another engine would. `edit` changes the metadata in place. */
export function editMetadata(table, edit) {
  const metadata = metadataOf(table);
  edit(metadata);
  const version = versionsOf(table).at(-1) + 1;
  writeFileSync(join(table, `metadata/v${version}.metadata.json`), jsonText(metadata), { flag: 'wx' });
  writeFileSync(join(table, 'metadata/version-hint.text'), String(version));
}

/** Makes the snapshot current that is `at` that place in the table's list. */
export const rollBack = (table, at) =>
  editMetadata(table, (it) => {
    it['current-snapshot-id'] = it.refs.main['snapshot-id'] = it.snapshots.at(at)['snapshot-id'];
  });

export const expireAll = (table) =>
  editMetadata(table, (it) => {
    it.snapshots = it.snapshots.filter((one) => one['snapshot-id'] === it['current-snapshot-id']);
    it['snapshot-log'] = [];
  });

export const setProperties = (table, properties) =>
  editMetadata(table, (it) => Object.assign(it.properties, properties));
