import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { decode } from '../support/decode.js';
import { visibleIn } from '../support/folder.js';
import { writeFiles } from '../support/scratch.js';
import { freshName } from '../support/stores.js';

const queried = (sink) =>
  sink.ask(async ({ from, quote, columns, rows }) => {
    const all = await rows(`select ${columns.map(quote)} from ${from}`);
    return all.map((row) => Object.fromEntries(columns.map((name, at) => [name, row[at]])));
  });

const table = { replaces: true, overwrites: true, isShared: true };

const folderOf = (format, { options, ...more } = {}) => ({
  isShared: true,
  create(root) {
    const target = join(root, 'out');
    const read = async (key) => (await decode(key, readFileSync(join(target, key)), { format })).rows;
    return { target, options, rows: async () => (await Promise.all(visibleIn(target).map(read))).flat() };
  },
  ...more,
});

/**
 * By format, what the contract needs to know of each sink. `create` gives the `target` and `options` of a new one, and
 * its `rows` as its readers see them. One that `isShared` can be written by several streams.
 */
export const SINK_ENTRIES = {
  delta: { ...table, create: (root) => ({ target: join(root, 'table'), rows: queried }) },
  iceberg: { ...table, create: (root) => ({ target: join(root, 'table'), rows: queried }) },
  jdbc: {
    ...table,
    needsServer: true,
    create: (_, server) => ({ target: server.url, options: { dbtable: freshName().replace('-', '_') }, rows: queried }),
  },
  parquet: folderOf('parquet'),
  json: folderOf('json'),
  csv: folderOf('csv', { options: { 'sink.header': true } }),
  text: folderOf('text', { hasOneColumn: true }),
  foreachBatch: {
    create(root) {
      const rows = [];
      globalThis.deliveredRows = rows;
      onTestFinished(() => delete globalThis.deliveredRows);
      writeFiles(root, { 'sink.mjs': 'export default (batch) => globalThis.deliveredRows.push(...batch);' });
      return { target: join(root, 'sink.mjs'), rows: async () => rows };
    },
  },
};
