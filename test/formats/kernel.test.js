import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { Runs } from '../../src/formats/kernel/runs.js';
import { Slots } from '../../src/formats/kernel/slots.js';
import { decode } from '../support/decode.js';
import { rig } from '../support/engine.js';

// The kernel may only be a shortcut: with it or without, a file gives the same rows, rescues, warnings and errors.

afterEach(() => vi.restoreAllMocks());

const words = (text) => fc.constantFrom(...text.split(' '));
const mostly = (usual, rare, weight = 12) => fc.oneof({ arbitrary: usual, weight }, { arbitrary: rare, weight: 1 });
const instant = fc.date({ min: new Date('0001-01-01'), max: new Date('9999-12-31'), noInvalidDate: true });

const integer = mostly(
  fc.oneof(fc.integer(), fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n })).map(String),
  words('0 -0 007 +1 - 1. 1.0 1e2 1E+2 1e 999999999999999999 9223372036854775808 -9223372036854775808'),
  6,
);
const fraction = fc.oneof(
  integer,
  fc.tuple(fc.integer(), fc.stringMatching(/^\d{1,9}$/)).map(([whole, part]) => `${whole % 10_000_000}.${part}`),
  fc.double().map(String),
);
const day = mostly(
  instant.map((it) => it.toISOString().slice(0, 10)),
  words('2024-02-29 2023-02-29 1900-02-29 2000-02-29 2026-04-31 2026-13-01 2026-00-10 0000-01-01 2026-1-01 2026-12-32'),
  4,
);
const clock = mostly(
  instant.map((it) => it.toISOString().slice(11, 19)),
  words('24:00:00 23:60:00 23:59:60 23:59 1:02:03 12:0x:00'),
);
const time = fc
  .tuple(
    day,
    fc.constantFrom('T', 'T', ' ', 't'),
    clock,
    fc.constantFrom('', '', '.5', '.123', '.000001', '.1234560', '.1234567', '.', ',5'),
    fc.constantFrom('', '', 'Z', 'Z', 'z', '+05:30', ' UTC', 'Zx'),
  )
  .map((parts) => parts.join(''));
const boolean = mostly(words('true false'), words('True FALSE tru falsey'));
const text = fc.string({
  unit: fc.oneof(fc.constantFrom(...'ab "\\,;\t/é書'), fc.string({ unit: 'binary', maxLength: 1 })),
  maxLength: 40,
});

const SCALARS = {
  i: ['BIGINT', integer],
  n: ['INT', integer],
  d: ['DOUBLE', fraction],
  f: ['FLOAT', fraction],
  m: ['DECIMAL(24,6)', fraction],
  b: ['BOOLEAN', boolean],
  day: ['DATE', mostly(day, time), true],
  at: ['TIMESTAMP', mostly(time, day), true],
  local: ['TIMESTAMP_NTZ', time, true],
};
const SCHEMA = Object.entries(SCALARS).map(([name, [type]]) => `${name} ${type}`);

const space = mostly(fc.constant(''), fc.constantFrom(' ', '\n  ', '\t\r'), 4);
const spaced = (it) => fc.tuple(space, it, space).map((parts) => parts.join(''));
const escaped = words(String.raw`\n \/ \u00e9 \u0000 \u20AC \ud83d\ude00 \ud83d \ude00\ud83d \u12g4 \x \b\f\r\t`);
const string = mostly(
  text.map((it) => JSON.stringify(it)),
  fc.tuple(fc.stringMatching(/^\w{0,20}$/), escaped).map(([plain, rest]) => `"${plain}${rest}"`),
  3,
);
const anything = mostly(
  fc.oneof(string, fraction, boolean, fc.constant('null'), fc.json({ maxDepth: 3 })),
  words('[1,] {"a":1,} {"a"} [,1] NaN nul "open {a:1} [1}'),
);
const value = (usual) => spaced(mostly(mostly(usual, fc.constant('null')), anything, 40));
const array = (element) => fc.array(value(element), { maxLength: 4 }).map((it) => `[${it}]`);

function object(members) {
  const all = Object.entries(members).map(([key, it]) =>
    fc.tuple(spaced(fc.constant(`"${key}"`)), value(it)).map((pair) => pair.join(':')),
  );
  const [first] = Object.keys(members);
  const stray = words(`"${first}":null "${first.toUpperCase()}":1 "${first}x":1 "other":2`);
  const picked = fc.shuffledSubarray(all, { maxLength: Math.min(5, all.length) }).chain((it) => fc.tuple(...it));
  return fc.tuple(picked, mostly(fc.constant([]), fc.tuple(stray), 30)).map((it) => `{${it.flat()}}`);
}

const LONG_KEY = 'a_key_that_is_longer_than_two_loads_';
const NESTED = `s STRING, raw STRING, ${LONG_KEY}1 BIGINT, ${LONG_KEY}2 BIGINT, tags MAP<STRING, BIGINT>, notes MAP<STRING, STRUCT<s: STRING>>, byId MAP<INT, INT>, grid ARRAY<ARRAY<BIGINT>>,
  user STRUCT<s: STRING, geo: STRUCT<i: BIGINT>, items: ARRAY<STRUCT<s: STRING, d: DOUBLE>>>`;
const record = object({
  ...Object.fromEntries(
    Object.entries(SCALARS).map(([name, [, it, isQuoted]]) => [name, isQuoted ? it.map((at) => `"${at}"`) : it]),
  ),
  s: string,
  raw: anything,
  [`${LONG_KEY}1`]: integer,
  [`${LONG_KEY}2`]: integer,
  tags: object({ k: integer, '': integer, '\\u006b': integer, other: integer }),
  notes: object({ a: object({ s: string }), b: object({ s: string }) }),
  byId: object({ 1: integer }),
  grid: array(array(integer)),
  user: object({ s: string, geo: object({ i: integer }), items: array(object({ s: string, d: fraction })) }),
});

const cuts = fc.constantFrom([1 << 20], [1 << 20], [300, 7], [61]);

/** Returns the share of the rows that the kernel took. */
async function compareOn(files) {
  const seen = ({ tally, ...rest }) => ({ ...rest, findings: tally.findings.root, counts: tally.rescues.counts });
  const outcome = (args) => decode(...args).then(seen, (error) => error.message);
  const { take } = Runs.prototype;
  let [all, taken] = [0, 0];
  await fc.assert(
    fc.asyncProperty(files, async (args) => {
      const drain = vi.spyOn(Slots.prototype, 'drain');
      // These files are so bad that the kernel would soon be given a rest.
      const runs = vi.spyOn(Runs.prototype, 'take').mockImplementation(function (...rest) {
        this.rest = 0;
        return take.apply(this, rest);
      });
      const withKernel = await outcome(args);
      taken += drain.mock.results.reduce((sum, { value }) => sum + value, 0);
      all += withKernel.rows?.length ?? 0;
      runs.mockReturnValue(-1);
      const without = await outcome(args);
      vi.restoreAllMocks();
      expect(withKernel).toEqual(without);
    }),
  );
  return taken / all;
}

test('JSON reads the same with the kernel and without', async () => {
  const options = fc.constantFrom({}, {}, { maxNestingDepth: 3 }, { timeZone: 'Asia/Tokyo' }, { maxRecordSize: 400 });
  const layout = fc.constantFrom(
    (it) => it.join('\n'),
    (it) => it.join(''),
    (it) => `[${it.join(', ')}]`,
  );
  const files = fc
    .tuple(fc.array(record, { minLength: 8, maxLength: 30 }), layout, options, cuts)
    .map(([records, join, more, sizes]) => [
      'a.json',
      join(records),
      { schema: `${SCHEMA}, ${NESTED}`, ...more },
      sizes,
    ]);
  expect(await compareOn(files)).toBeGreaterThan(0.15);
});

test('CSV reads the same with the kernel and without', async () => {
  const quoted = (it) => `"${it.replaceAll('"', '""')}"`;
  const cell = (usual) =>
    mostly(fc.oneof(usual, usual.map(quoted)), fc.oneof(words('NA "" "NA" #1 x"y "a"b'), space), 5);
  const line = fc.constantFrom('a', '', 'so, then', '1,2', '1;2', '1\t2', '# x', 'say "hi"', 'x\\');
  const lines = fc
    .tuple(fc.array(line, { minLength: 2, maxLength: 4 }), fc.constantFrom('\n', '\r\n', '\r'))
    .map(([all, end]) => quoted(all.join(end)));
  const columns = { s: fc.stringMatching(/^[ \w]{0,30}$/), t: text, lines, other: fc.constant('') };
  for (const [name, [, it]] of Object.entries(SCALARS)) columns[name] = it;
  const options = fc.constantFrom(
    { sep: ',' },
    { sep: ',', nullValue: 'NA', comment: '#' },
    { sep: '\t', ignoreLeadingWhiteSpace: true },
    { sep: ';', ignoreTrailingWhiteSpace: true, escape: '\\' },
    { sep: ';', locale: 'de-DE' },
    { sep: ':', mode: 'DROPMALFORMED', multiLine: false },
    { sep: '|', quote: "'", readerCaseSensitive: false },
  );
  const files = fc.shuffledSubarray(Object.keys(columns), { minLength: 1, maxLength: 4 }).chain((names) => {
    const whole = fc.tuple(...names.map((name) => (name === 'lines' ? lines : cell(columns[name]))));
    const row = mostly(whole, fc.array(words('1 x'), { maxLength: 6 }));
    return fc
      .tuple(fc.array(row, { minLength: 8, maxLength: 30 }), fc.constantFrom('\n', '\r\n', '\n', '\r'), options, cuts)
      .map(([rows, end, more, sizes]) => [
        'a.csv',
        [names, ...rows].map((cells) => cells.join(more.sep)).join(end),
        { schema: `${SCHEMA}, s STRING, t STRING, lines STRING`, header: true, enforceSchema: false, ...more },
        sizes,
      ]);
  });
  expect(await compareOn(files)).toBeGreaterThan(0.15);
});

test('runs that fill the kernel, in rows, elements or bytes, lose nothing', async () => {
  const records = [
    ...Array.from({ length: 5000 }, (_, id) => (id % 3 ? {} : { s: `${id}` })),
    ...[10, 9000, 9000, 20_000, 3].map((length) => ({ list: Array.from({ length }, (_, at) => at % 7) })),
    ...[30_000, 30_000, 30_000, 70_000, 1].map((length) => ({ s: 'x'.repeat(length) })),
  ];
  const { rows } = await decode('a.json', records.map((it) => JSON.stringify(it)).join('\n'), {
    schema: 's STRING, list ARRAY<BIGINT>',
  });
  expect(rows).toEqual(records.map(({ s, list }) => ({ s: s ?? null, list: list?.map(BigInt) ?? null })));
});

test("a record's value never takes a column that its own file's path fills", async () => {
  const lines = (day) => [1, 2, 3, 4, 5].map((id) => JSON.stringify({ id, day })).join('\n');
  const it = rig(
    { 'a.json': lines('own'), 'day=mon/b.json': lines('other'), 'day=tue/c.json': lines(), 'z.json': lines('own') },
    { partitionColumns: 'day' },
  );
  await it.load();
  expect(
    await it.query('select day, count(*) as n, count(_rescued_data) as rescued from t group by 1 order by 1'),
  ).toEqual([
    { day: 'mon', n: 5, rescued: 5 },
    { day: 'own', n: 10, rescued: 0 },
    { day: 'tue', n: 5, rescued: 0 },
  ]);
});
