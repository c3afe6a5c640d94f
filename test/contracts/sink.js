import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ConfigError, Refusal } from '../../src/errors.js';
import { runTask } from '../../src/executors/run-task.js';
import { parseSchema } from '../../src/schema/ddl.js';
import { LINEAGE_COLUMNS, Output } from '../../src/sinks/output.js';
import { sinkBackEnd } from '../../src/sinks/registry.js';
import { rowRules } from '../../src/sources/rules.js';
import { openStore } from '../../src/storage/open.js';
import { specFor } from '../support/decode.js';
import { scratch, writeFiles } from '../support/scratch.js';
import { SINK_ENTRIES } from './sink-entries.js';

// Text files have one column, and are read back under this name.
const SCHEMA = parseSchema('value STRING');
const APPEND = { kind: 'append' };

const newStream = (name) => ({ name, id: randomUUID() });

function claimOf({ name, id }, root = '/in/', lineage = undefined) {
  return { streamId: id, name, checkpoint: `/${id}/`, sources: [{ root, options: {} }], allowsOverlap: false, lineage };
}

/** What every Sink must do. The tests play the stream's part. */
export function sinkContract(format, server) {
  const entry = SINK_ENTRIES[format];

  function newSink(defaults = {}) {
    const root = scratch();
    const source = join(root, 'in');
    const { target, options, rows } = entry.create(root, server);
    const main = newStream('main');

    /** The sink as one process of `stream` has it, just read. */
    async function open(stream = main, more = {}) {
      const given = {
        'sink.format': format,
        checkpointLocation: join(root, stream.id),
        ...options,
        ...defaults,
        ...more,
      };
      const spec = specFor(given, { source, table: target });
      const output = await Output.open(spec.sinks[0], spec.lineage, await openStore(spec.checkpoint), openStore);
      const { sink } = output;
      onTestFinished(() => sink.close());
      const read = () => output.read(stream);
      await read();
      await sink.tidy([]);

      /** A batch of `files`, each a list of values, with its parts written. */
      async function write(batchId, files, rest = {}) {
        const lines = (values) => values.map((value) => `${JSON.stringify({ value })}\n`).join('');
        for (const [path, values] of Object.entries(files)) writeFiles(source, { [path]: lines(values) });
        const folder = spec.sources[0].source;
        const store = await openStore(folder);
        const inputs = await Promise.all(
          Object.keys(files).map(async (path) => ({ ...(await store.stat(path)), path })),
        );
        const { lineage } = output;
        const layout = output.layoutFor(SCHEMA, lineage);
        const task = {
          ...{ kind: 'load', source: folder, files: inputs, schema: SCHEMA, partitionColumns: [] },
          reading: { options: spec.reading, hasGivenSchema: true },
          rowRules: { ...rowRules(spec), lineage: lineage && { ...lineage, loadedAt: Date.UTC(2026, 0, 2, 12) } },
          goal: { kind: 'parts', table: output.spec.table, layout },
        };
        const { parts } = await runTask(task, openStore);
        return {
          ...{ batchId, time: batchId, mode: APPEND, schema: layout.fields, parts, earlier: async () => [] },
          files: inputs.map((file) => ({ ...file, url: folder.url + file.path })),
          fileColumn: lineage?.file,
          claim: claimOf(stream, '/in/', lineage),
          ...rest,
        };
      }

      const tryCommit = (batch, outcome = 'rows') => sink.commit(stream, batch, outcome);

      /** A sink may answer with a conflict once, to have a new claim checked against the others. */
      async function commit(batch, outcome) {
        const first = await tryCommit(batch, outcome);
        return first.kind === 'conflict' ? read().then(() => tryCommit(batch, outcome)) : first;
      }

      const append = async (...args) => commit(await write(...args));
      const values = async () => (await rows(sink)).map(({ value }) => value).sort();
      return { sink, output, read, write, tryCommit, commit, append, values, rows: () => rows(sink) };
    }
    return { main, open, urlOf: (path) => join(source, path) };
  }

  test('takes a batch once: a rival that comes second meets a conflict, and then sees the marker', async () => {
    const { open } = newSink();
    const [a, b] = [await open(), await open()];
    expect(a.output.state).toMatchObject({ marker: -1, markerIsVoid: false, hasNamesake: false, neighbours: [] });
    const first = await a.write(1, { 'a.json': ['a1', 'a2'] });
    const { kind, state } = await a.commit(first);
    expect([kind, state.marker, state.id]).toEqual(['committed', 1, expect.any(String)]);
    expect(await b.tryCommit(first)).toEqual({ kind: 'conflict' });
    expect(await b.read()).toMatchObject({ id: state.id, marker: 1, markerIsVoid: false });

    // Batch ids have gaps, and a receipt keeps no statistics for the process that commits it.
    const next = await a.write(4, { 'b.json': ['b1'] });
    const stored = { ...next, parts: next.parts.map(({ stats, ...part }) => part) };
    expect(await b.tryCommit(stored)).toMatchObject({ kind: 'committed', state: { id: state.id, marker: 4 } });
    expect(await a.tryCommit(next)).toEqual({ kind: 'conflict' });
    expect(await a.values()).toEqual(['a1', 'a2', 'b1']);
  });

  test('a void batch moves the marker and brings no rows, not even from a rival', async () => {
    const { open } = newSink();
    const a = await open();
    await a.append(1, { 'a.json': ['a'] });
    const b = await open();
    const lost = await b.write(2, { 'b.json': ['lost'] });
    expect(await a.tryCommit(lost, 'void')).toMatchObject({ kind: 'void', state: { marker: 2, markerIsVoid: true } });
    expect(await b.tryCommit(lost)).toEqual({ kind: 'conflict' });
    expect(await b.read()).toMatchObject({ marker: 2, markerIsVoid: true });
    expect(await b.append(3, { 'b.json': ['b'] })).toMatchObject({ kind: 'committed', state: { markerIsVoid: false } });
    expect(await a.values()).toEqual(['a', 'b']);
  });

  test.runIf(entry.isShared)(
    "shows a stream the others' claims, and holds back a commit that has not seen them",
    async () => {
      const { main, open } = newSink({ lineage: false });
      const a = await open();
      await a.append(1, { 'a.json': ['a'] });
      const b = await open(newStream('second'));
      expect(b.output.state).toMatchObject({ marker: -1, hasNamesake: false });
      const claims = ({ neighbours }) =>
        neighbours.map((it) => [it.id, it.claims.map(({ sources }) => sources[0].root).sort()]);
      expect(claims(b.output.state)).toEqual([[main.id, ['/in/']]]);

      const batch = await b.write(1, { 'b.json': ['b'] });
      for (const _ of ['once', 'again']) await a.sink.addClaim(main, claimOf(main, '/wider/'));
      expect(await b.tryCommit(batch)).toEqual({ kind: 'conflict' });
      expect(claims(await b.read())).toEqual([[main.id, ['/in/', '/wider/']]]);
      expect((await b.commit(batch)).kind).toBe('committed');
      expect(await a.read()).toMatchObject({ marker: 1, neighbours: [{ name: 'second' }] });
      expect((await open(newStream('main'))).output.state).toMatchObject({ marker: -1, hasNamesake: true });
      expect(await a.values()).toEqual(['a', 'b']);
    },
  );

  test(
    entry.replaces ? "replaces one file's rows, and no others" : 'refuses to replace rows, and says why',
    async () => {
      const { main, open, urlOf } = newSink();
      const it = await open();
      await it.append(1, { "it's.json": ['old1', 'old2'], "IT'S.json": ['kept'] });
      const column = LINEAGE_COLUMNS.file;
      const mode = { kind: 'replace', column, files: [{ url: urlOf("it's.json"), formerUrls: [], earlier: 2 }] };
      const batch = await it.write(2, { "it's.json": ['new'] }, { mode });
      expect(it.sink.whyNotReplaceable(undefined)).toContain(it.sink.url);
      if (entry.replaces) {
        expect(it.sink.whyNotReplaceable(column)).toBeUndefined();
        expect([it.sink.accepts(batch), await it.sink.findUnreplaceable(main, mode)]).toEqual([true, new Map()]);
        expect((await it.tryCommit(batch)).kind).toBe('committed');
        expect(await it.values()).toEqual(['kept', 'new']);
      } else {
        expect(it.sink.whyNotReplaceable(column)).toMatch(/cannot be replaced.* Use /);
        await expect(it.tryCommit(batch)).rejects.toThrow(Refusal);
        expect([(await it.read()).marker, await it.values()]).toEqual([1, ['kept', 'old1', 'old2']]);
      }
    },
  );

  test(entry.overwrites ? 'overwrites, but only if that is its mode' : 'refuses to overwrite', async () => {
    const { main, open } = newSink();
    const appending = await open();
    await appending.append(1, { 'a.json': ['old'] });
    const batch = await appending.write(2, { 'b.json': ['new'] }, { mode: { kind: 'overwrite' } });
    const opening = open(main, { 'sink.mode': 'overwrite' });
    if (entry.overwrites) {
      const it = await opening;
      await it.sink.checkOverwritable();
      expect([appending.sink.accepts(batch), it.sink.accepts(batch)]).toEqual([false, true]);
      expect([(await it.tryCommit(batch)).kind, await it.values()]).toEqual(['committed', ['new']]);
    } else {
      await expect(opening).rejects.toThrow(ConfigError);
      await expect(appending.tryCommit(batch)).rejects.toThrow(Refusal);
      expect(await appending.values()).toEqual(['old']);
    }
  });

  test('has lineage by default if it is a table, where a stream that joins fills it too, and otherwise if asked', async () => {
    const { isTable } = sinkBackEnd(format).traits;
    const { main, open, urlOf } = newSink();
    expect((await open()).output.lineage !== undefined).toBe(isTable);
    const a = await open(main, { lineage: true, sourceFileColumn: 'origin' });
    const first = a.append(1, { 'a.json': ['a'] });
    if (entry.hasOneColumn) return expect(first).rejects.toThrow(/needs one STRING column/);
    await first;
    await (isTable ? await open(newStream('second')) : a).append(2, { 'b.json': ['b'] });
    await a.read();
    const rows = (await a.rows()).map(({ value, origin, _loaded_at }) => [
      value,
      origin,
      Boolean(_loaded_at) && _loaded_at !== 'null',
    ]);
    expect(rows.sort()).toEqual([
      ['a', urlOf('a.json'), true],
      ['b', urlOf('b.json'), true],
    ]);
  });
}
