import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decode } from '../support/decode.js';

const cuts = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 4 });
const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 12 }),
  fc.constantFrom('', '"', '\\', '\n', '\ud800', '}{"', '2026-01-01'),
);
const key = fc.constantFrom('a', 'b', 'c', 'A', 'é', 'long_key_name', 'q"');
const { object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(fc.constant(null), fc.boolean(), fc.integer(), fc.double({ noNaN: true, noDefaultInfinity: true }), text),
    fc.array(tie('value'), { maxLength: 3 }),
    tie('object'),
  ),
  object: fc.dictionary(key, tie('value'), { maxKeys: 4, noNullPrototype: true }),
}));
const records = fc.array(object, { minLength: 1, maxLength: 6 });

const { type } = fc.letrec((tie) => ({
  type: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom('STRING', 'BIGINT', 'INT', 'DOUBLE', 'BOOLEAN', 'DATE'),
    tie('type').map((element) => `ARRAY<${element}>`),
    tie('type').map((value) => `MAP<STRING,${value}>`),
    fc.tuple(tie('type'), tie('type')).map(([a, b]) => `STRUCT<a:${a},b:${b}>`),
  ),
}));

const escapeAll = (json) =>
  json.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
const layout = fc.constantFrom(
  (list) => list.map((it) => JSON.stringify(it)).join('\n'),
  (list) => list.map((it) => escapeAll(JSON.stringify(it))).join(''),
  (list) => list.map((it) => JSON.stringify(it, null, 1)).join('\r\n'),
  (list) => JSON.stringify(list, null, 2),
);

/** Asserts that a column's value and its rescued copy hold `input` between them, and nothing else. */
function expectRecoverable(input, column, rescued) {
  if (column === null || column === undefined) return expect(rescued ?? null).toEqual(input ?? null);
  if (typeof column !== 'object') {
    expect(rescued ?? null).toBeNull();
    if (typeof column === 'bigint') return expect(Number(column)).toBe(input);
    return expect(typeof column === 'string' && typeof input !== 'string' ? JSON.parse(column) : column).toEqual(input);
  }
  expect(Array.isArray(column)).toBe(Array.isArray(input));
  if (Array.isArray(column)) expect([column.length, (rescued ?? column).length]).toEqual([input.length, input.length]);
  const members = column instanceof Map ? Object.fromEntries(column) : column;
  for (const name of new Set([input, members, rescued ?? {}].flatMap(Object.keys))) {
    expectRecoverable(input[name], members[name], rescued?.[name]);
  }
}

async function expectNoLoss(list, write, options, chunks) {
  const content = write(list);
  const { rows, rescued } = await decode('f.json', content, options, chunks);
  expect(rows).toHaveLength(list.length);
  for (const [index, input] of JSON.parse(JSON.stringify(list)).entries())
    expectRecoverable(input, rows[index], JSON.parse(rescued[index]));
}

test('with an inferred schema, columns and rescued data give back what JSON.parse reads', () =>
  fc.assert(
    fc.asyncProperty(records, layout, fc.boolean(), cuts, (list, write, inferColumnTypes, chunks) =>
      expectNoLoss(list, write, { inferColumnTypes }, chunks),
    ),
  ));

test('and so they do with any given schema', () =>
  fc.assert(
    fc.asyncProperty(records, layout, type, type, cuts, (list, write, a, b, chunks) =>
      expectNoLoss(list, write, { schema: `a ${a}, b ${b}` }, chunks),
    ),
  ));

const damaged = (content) =>
  fc
    .tuple(
      content,
      fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom('', ...'{}[]",:\\ \n0-.eutn\0')), {
        minLength: 1,
        maxLength: 3,
      }),
    )
    .map(([whole, edits]) =>
      edits.reduce(
        (it, [at, removed, added]) =>
          it.slice(0, at % (it.length + 1)) + added + it.slice((at % (it.length + 1)) + removed),
        whole,
      ),
    )
    .map((it) => it.toWellFormed());

test('a damaged record is accepted exactly when JSON.parse accepts it', () =>
  fc.assert(
    fc.asyncProperty(damaged(object.map((it) => JSON.stringify(it))), type, async (body, a) => {
      const record = `{"a":${body},"z":1}`;
      const outcome = await decode('f.json', record, { schema: `a ${a}, z INT`, mode: 'FAILFAST' }).catch(
        (error) => error,
      );
      let isValid = true;
      try {
        JSON.parse(record);
      } catch {
        isValid = false;
      }
      if (outcome instanceof Error) expect([outcome.name, isValid]).toEqual(['FileError', false]);
      else expect(outcome.rows.length === 1).toBe(isValid);
    }),
  ));

test('any input, damaged or not, gives the same result in any chunks', () =>
  fc.assert(
    fc.asyncProperty(
      damaged(fc.tuple(records, layout).map(([list, write]) => write(list))),
      cuts,
      async (content, chunks) => {
        const read = (pieces) =>
          decode('f.json', content, { inferColumnTypes: true }, pieces).then(
            ({ rows, rescued }) => ({ rows, rescued }),
            (error) => (error.name === 'FileError' ? error.message : Promise.reject(error)),
          );
        expect(await read(chunks)).toEqual(await read(undefined));
      },
    ),
  ));
