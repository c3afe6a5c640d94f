import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { FORMAT_VERSION } from '../../src/checkpoint/receipt.js';
import { queryTable } from '../../src/sinks/registry.js';
import { objectToJson } from '../../src/sql/values.js';
import { openStore } from '../../src/storage/open.js';
import { CLI } from './cli.js';
import { FIXTURES, Site } from './fixture-site.js';
import { filesUnder } from './folder.js';
import { scratch } from './scratch.js';

const fixtureOf = (story, format) => join(FIXTURES, `format-${format}`, story);

/** The formats from `first` on. A new one fails its tests until it has its fixtures. */
export const formatsFrom = (first) => Array.from({ length: FORMAT_VERSION - first + 1 }, (_, at) => first + at);

class Resumed extends Site {
  /** Runs a command on the stream, and gives what it printed. */
  async command([name, ...rest], status = 0, options = {}) {
    const target = name === 'explain' ? [rest.shift(), 'stream.yaml'] : ['stream.yaml'];
    const run = await this.run([name, ...target, '--json', ...rest], options);
    expect(run.status, run.stdout + run.stderr).toBe(status);
    return JSON.parse(run.stdout);
  }

  async load(files = {}, status = 0, options = {}) {
    await this.add(files);
    await this.command(['run', '--once'], status, options);
  }

  /** In this process, which saves starting one. */
  async rows(table, sql = 'select * from t order by id') {
    const rows = [];
    await queryTable(
      await openStore({ url: `${this.path(table)}/`, settings: {} }),
      sql,
      async ({ columns, chunks }) => {
        for await (const chunk of chunks)
          rows.push(...chunk.map((row) => JSON.parse(objectToJson(columns.map((name, at) => [name, row[at]])))));
      },
    );
    return rows;
  }

  /** Also checks that the table has the lineage columns only if its format made it with them. */
  async ids(table) {
    const rows = await this.rows(table);
    expect(['_source_file', '_loaded_at'].map((name) => name in rows[0])).toEqual(Array(2).fill(this.format > 2));
    return rows.map(({ id }) => id);
  }

  /** The format of each receipt in a checkpoint, oldest first. */
  receiptFormats(checkpoint) {
    const names = filesUnder(this.path(checkpoint, 'receipts')).filter((name) => /^\d/.test(name));
    return names.map((name) => JSON.parse(readFileSync(this.path(checkpoint, 'receipts', name))).formatVersion);
  }

  /** Everything but the cache. */
  contents() {
    const keys = filesUnder(this.root).filter((key) => !key.startsWith('cache/'));
    return Object.fromEntries(keys.map((key) => [key, readFileSync(this.path(key), 'base64')]));
  }
}

/** A copy of a fixture, for this build's command to go on with. */
export async function resumed(story, format) {
  expect(existsSync(fixtureOf(story, format)), 'checkpoint-fixture.js makes the fixtures of a new format').toBe(true);
  const site = Object.assign(new Resumed(CLI, scratch()), { format });
  onTestFinished(site.close);
  await site.restore(fixtureOf(story, format));
  return site;
}
