import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { runTask } from '../../src/executors/run-task.js';
import { sorted } from '../support/cli.js';
import { lines, rig } from '../support/engine.js';

const range = (count, from = 0) => Array.from({ length: count }, (_, at) => from + at);

/** What a load comes to, and the splits that its tasks were given. */
async function load(files, options, onTask = () => {}) {
  const it = rig(files, { inferColumnTypes: true, metadataColumn: 'm', ...options });
  const splits = [];
  const spy = async (task, openStore) => {
    if (task.goal?.kind === 'parts') splits.push(...task.files);
    await onTask(task, it);
    return runTask(task, openStore);
  };
  await it.load({}, { runTask: spy });
  const states = Object.values(await it.files()).map(({ path, state, reason, rows }) => ({
    path,
    state,
    reason,
    rows,
  }));
  const hasRows = states.some(({ state }) => state === 'loaded');
  const rows = hasRows ? await it.query('select * replace (m.file_name as m) from t') : [];
  const outcome = { states, schema: hasRows && (await it.schema()), rows: sorted(rows) };
  return { outcome: JSON.parse(JSON.stringify(outcome).replaceAll(it.root, '')), splits, it };
}

async function expectSameInRanges(files, maxPartitionBytes, options = {}) {
  const [whole, cut] = [await load(files, options), await load(files, { ...options, maxPartitionBytes })];
  expect(cut.outcome).toEqual(whole.outcome);
  return cut;
}

const wasReadWhole = ({ splits }) => splits.some((split) => !split.range);

describe('a file read in ranges gives what it gives whole', () => {
  const record = fc.record(
    {
      id: fc.nat(),
      s: fc.string({ unit: fc.constantFrom('é', '😀', '\n', '{', '"', 'a') }),
      n: fc.oneof(fc.nat(), fc.constantFrom(1.5, null, 'x')),
      o: fc.record({ a: fc.nat(), b: fc.boolean() }, { requiredKeys: [] }),
    },
    { requiredKeys: ['id'] },
  );
  const runs = { numRuns: Number(process.env.TEST_RUNS ?? 8) };

  test('for any JSON', () => {
    const text = fc.oneof(
      { weight: 8, arbitrary: record.map((it) => JSON.stringify(it)) },
      record.map((it) => JSON.stringify(it, null, 1)),
      record.map((it) => `{"o":\n${JSON.stringify(it)}\n}`),
      fc.constantFrom('{"id":', 'oops', '[{"id":1},\n{"id":2}]'),
    );
    const file = fc.array(fc.tuple(text, fc.constantFrom('\n', '\n', '\r\n', ',\n', '', '\n\n')), {
      minLength: 10,
      maxLength: 40,
    });
    return fc.assert(
      fc.asyncProperty(file, fc.integer({ min: 20, max: 400 }), async (records, bytes) => {
        await expectSameInRanges({ 'a.json': records.flat().join(''), 'b.json': lines(1) }, bytes);
      }),
      runs,
    );
  });

  test('for any CSV', () => {
    const cell = fc.oneof(
      fc.nat().map(String),
      fc.constantFrom('', 'é😀', '"a,b"', '"1,2,3\n4,5,6\n7,8,9"', '"\n"', '"x""y"'),
    );
    const row = fc.oneof({ weight: 9, arbitrary: fc.tuple(cell, cell, cell) }, fc.array(cell, { maxLength: 4 }));
    return fc.assert(
      fc.asyncProperty(
        fc.array(row, { minLength: 10, maxLength: 60 }),
        fc.constantFrom('\n', '\r\n', '\r'),
        fc.integer({ min: 5, max: 200 }),
        async (rows, end, bytes) => {
          await expectSameInRanges({ 'a.csv': ['\uFEFFa,b,c', ...rows].join(end) }, bytes, { sep: ',' });
        },
      ),
      runs,
    );
  });

  const ids = range(300);
  test.each([
    ['lines', 'a.json', lines(...ids), false],
    ['indented documents', 'a.json', ids.map((id) => JSON.stringify({ id, o: [{ id }] }, null, 2)).join('\n'), false],
    ['cells with line breaks', 'a.csv', `id,s,t\n${ids.map((id) => `${id},"one\ntwo\nthree",x\n`).join('')}`, false],
    ['an array', 'a.json', `[\n${ids.map((id) => `{"id":${id}}`).join(',\n')}\n]`, false],
    ['gzip under a plain name', 'a.json', gzipSync(lines(...ids), { level: 0 }), true],
    ['a byte that is not UTF-8', 'a.json', Buffer.from(`${lines(...ids)}{"late":1}\n{"id":"\xff"}`, 'latin1'), true],
  ])('for %s', async (_, name, content, needsWhole) => {
    const cut = await expectSameInRanges({ [name]: content }, 500);
    expect(cut.splits.filter((split) => split.range).length).toBeGreaterThan(1);
    expect(wasReadWhole(cut)).toBe(needsWhole);
  });
});

test('a file replaced between its ranges loads as one version', async () => {
  let ranges = 0;
  const replace = (task, it) => {
    if (task.files.some((split) => split.range) && ++ranges === 4) it.add({ 'a.json': lines(...range(300, 1000)) });
  };
  const { it } = await load({ 'a.json': lines(...range(300)) }, { maxPartitionBytes: 500 }, replace);
  expect(ranges).toBeGreaterThan(4);
  expect(await it.ids()).toEqual(range(300, 1000));
});

describe('new columns in a long task', () => {
  // Past the sample, so that they are news.
  const filler = (from) =>
    range(4000, from)
      .map((id) => `{"id":${id},"pad":"${'x'.repeat(100)}"}\n`)
      .join('');

  test('do not make it read its earlier rows again', async () => {
    const text = [
      filler(0),
      '{"id":-1,"a":1}\n',
      filler(4000),
      '{"id":-2,"a":2,"o":{"b":true}}\n',
      filler(8000),
      filler(0),
    ].join('');
    const { splits, outcome } = await expectSameInRanges({ 'a.json': text }, '2m');
    const starts = splits.map((split) => split.range?.start ?? 0);
    expect(starts).toEqual([0, text.indexOf('{"id":-1'), text.indexOf('{"id":-2')]);
    expect(outcome.schema).toContain('o STRUCT<b: BOOLEAN>');
  });

  test('get the type that all their rows need', async () => {
    const text = [filler(0), '{"id":-1,"a":1}\n', filler(4000), '{"id":-2,"b":null}\n{"id":-3,"a":1.5,"b":"x"}\n'].join(
      '',
    );
    const { outcome } = await expectSameInRanges({ 'a.json': text, 'b.json.gz': gzipSync(text) }, '1m');
    expect(outcome.schema).toContain('a DOUBLE, b STRING');
    expect(outcome.rows.filter((row) => row._rescued_data)).toEqual([]);
  });

  test('are not left behind by a file that then fails', async () => {
    const text = Buffer.from([filler(0), '{"id":-1,"a":1}\n', filler(4000), filler(8000), '"\xff"'].join(''), 'latin1');
    const { outcome } = await expectSameInRanges({ 'a.json': text, 'b.json': filler(0).repeat(3) }, '2m');
    expect(outcome.states.map(({ state }) => state)).toEqual(['failed', 'loaded']);
    expect(outcome.schema).not.toContain('a BIGINT');
  });
});
