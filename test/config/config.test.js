import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { readConfig } from '../../src/config/file.js';
import { specFor } from '../support/decode.js';
import { scratch, writeFiles } from '../support/scratch.js';

function config(text) {
  const root = scratch();
  writeFiles(root, { 'c.yaml': text });
  return { root, ...readConfig(join(root, 'c.yaml')) };
}

const stream = (more = '') => `streams:\n  s:\n    source: in\n    sink: { path: out }\n    ${more}`;
const variable = (name) => `$${`{${name}}`}`;

describe('options', () => {
  test('take any case, with or without the prefix, and their aliases', () => {
    const spec = specFor({
      'CLOUDFILES.maxbytespertrigger': '1.5g',
      delimiter: ';',
      'cloudFiles.inferColumnTypes': 'True',
      settleTime: 'interval 1 min 5s',
    });
    expect(spec).toMatchObject({
      batches: { maxBytesPerTrigger: 1.5 * 2 ** 30, maxFilesPerTrigger: 1000 },
      reading: { sep: ';' },
      schema: { inferColumnTypes: true },
      sources: [{ discovery: { settleTime: 65_000 } }],
    });
  });

  test('that cannot matter here give a warning', () => {
    const { warnings } = specFor({
      'cloudFiles.schemaLocation': '/s',
      mergeSchema: true,
      inferTimestamp: true,
      operation: 'readSheet',
    });
    expect(warnings.map((it) => it.split(' has no effect')[0])).toEqual([
      'cloudFiles.schemaLocation',
      'mergeSchema',
      'inferTimestamp',
    ]);
  });

  test.each([
    [{ maxFilesPerTrigger: 0 }, 'maxFilesPerTrigger: must be at least 1'],
    [{ maxBytesPerTrigger: 'lots' }, 'maxBytesPerTrigger: must be a size'],
    [{ 'cloudFiles.format': 'jsn' }, 'cloudFiles.format: must be one of json, csv'],
    [{ header: 'maybe' }, 'header: must be true or false'],
    [{ modifiedAfter: '01/02/2026' }, 'modifiedAfter: must be a time'],
    [{ modifiedAfter: '2026-02-01', modifiedBefore: '2026-01-01' }, 'modifiedBefore: it must be later'],
    [{ pathGlobFilter: '{a,b' }, 'pathGlobFilter: the glob "{a,b" has a { that is not closed'],
    [{ sep: ';', delimiter: ',' }, 'delimiter: also set as sep'],
    [{ encoding: 'klingon' }, 'encoding: '],
    [{ constructor: 1 }, 'constructor: unknown option'],
    [{ useManagedFileEvents: true }, 'useManagedFileEvents: not supported'],
    [{ schema: 'id BIGNIT' }, 'schema: expected a type'],
    [{ schema: 'a INT, A INT' }, 'schema: A is declared twice'],
    [{ schema: 'a DECIMAL(39,0)' }, 'schema: DECIMAL(39,0)'],
    [{ schema: 'a INT NOT' }, 'expected NULL'],
    [{ schemaHints: 'a ARRAY<INT' }, 'schemaHints: expected ">", but found the end'],
    [
      { schema: 'a INT', schemaEvolutionMode: 'addNewColumns' },
      'schemaEvolutionMode: addNewColumns does not go with a full schema',
    ],
    [{ schema: 'a INT', partitionColumns: 'b' }, 'partitionColumns: b is not in the schema'],
    [{ checkpointLocation: 'ftp://host/x' }, 'checkpointLocation: ftp:// locations are not supported'],
    [{ useNotifications: true }, 'useNotifications: a local folder is watched without it'],
    [{ awsAccessKey: 'a', awsSecretKey: 'b' }, 'cannot apply to /in/'],
    [{ cleanSource: 'MOVE' }, 'cleanSource.moveDestination: cleanSource=MOVE needs it'],
    [{ cleanSource: 'MOVE', 'cleanSource.moveDestination': '/in/done' }, 'it must be outside the source'],
    [{ badRecordsPath: '/bad', mode: 'FAILFAST' }, 'badRecordsPath: it does not go with mode=FAILFAST'],
    [{ checkpointLocation: '/in' }, 'checkpointLocation: it must be another folder'],
  ])('%j is refused by name', (options, message) => {
    expect(() => specFor(options)).toThrow(
      expect.objectContaining({ name: 'ConfigError', message: expect.stringContaining(message) }),
    );
  });
});

test.each([
  ['s3a://b/in/', 's3://b/in/', undefined],
  ['s3://b', 's3://b/', undefined],
  ['s3://b/in/2026-*/x', 's3://b/in/', '2026-*/x'],
  ['s3://b/in/one.json', 's3://b/in/', 'one.json'],
  ['file:///no/such%20place/a?', '/no/such place/', 'a?'],
])('the source %s is the root %s and the glob %s', (source, url, pattern) => {
  const {
    sources: [own],
    ...spec
  } = specFor({}, { source });
  expect({ ...own, ...spec }).toMatchObject({
    source: { url },
    pattern,
    checkpoint: { url: '/out/_delta_log/.longshore/default/' },
  });
});

describe('a config file', () => {
  test('has paths relative to itself, values as written, and variables', () => {
    vi.stubEnv('TEST_SECRET', 'a: "b');
    const { root, http, streams } = config(
      `http:\n  token: ${variable('TEST_SECRET')}\n  port: ${variable('TEST_UNSET:-9')}\n` +
        'storage:\n  s3://b: { region: one, forcePathStyle: false }\n  s3://b/deep: { region: two }\n' +
        stream(
          'options: { nullValue: NULL }\n    checkpointLocation: s3://b/deeper\n    trigger: { processingTime: 10 seconds }',
        ),
    );
    expect(http).toEqual({ host: '127.0.0.1', port: 9, token: 'a: "b' });
    expect(streams[0]).toMatchObject({
      sources: [{ source: { url: `${root}/in/` } }],
      checkpoint: { settings: { region: 'one', forcePathStyle: false } },
      reading: { nullValue: 'NULL' },
      trigger: { kind: 'processingTime', interval: 10_000 },
    });
  });

  test.each([
    ['', 'default'],
    ['trigger: availableNow', 'availableNow'],
    ['trigger: { availableNow: true }', 'availableNow'],
    ['trigger: once', 'once'],
  ])('"%s" is the trigger %s', (text, kind) => {
    expect(config(stream(text)).streams[0].trigger).toEqual({ kind });
  });

  test.each([
    ['', 'streams: it is missing'],
    ['stream: {}', 'stream: unknown key. Did you mean streams?'],
    ['streams: { s: { sorce: in, sink: { path: out } } }', 'streams.s.sorce: unknown key. Did you mean source?'],
    [
      'streams: { s: { source: in, sink: { format: hudi, path: out } } }',
      'streams.s.sink.format: must be one of delta',
    ],
    [stream('options: { headr: true }'), 'streams.s.options.headr: unknown option. Did you mean header?'],
    [stream('options: { sep: [a] }'), 'streams.s.options.sep: must be a single value'],
    [stream('schema: a'), 'streams.s.schema: expected a type'],
    [stream('trigger: { processingTime: soon }'), 'streams.s.trigger.processingTime: must be an interval'],
    [stream('trigger: { once: true, availableNow: true }'), 'streams.s.trigger: choose one'],
    [stream(`schema: ${variable('TEST_UNSET')}`), 'streams.s.schema: the environment variable TEST_UNSET is not set'],
    [`storage: { "s3://b": { accountKey: x } }\n${stream()}`, 'accountKey cannot apply to s3://b/'],
    ['http:\n  token: "hunter2\nstreams: [', 'line '],
  ])('%j is refused by name', (text, message) => {
    expect(() => config(text)).toThrow(
      expect.objectContaining({ name: 'ConfigError', message: expect.stringContaining(message) }),
    );
    expect(() => config(text)).not.toThrow('hunter2');
  });

  test.each(readdirSync('config').filter((it) => it.endsWith('.yaml')))('the example %s is valid', (name) => {
    for (const key of ['LONGSHORE_TOKEN', 'PARTNER_SECRET_KEY']) vi.stubEnv(key, 'dummy');
    expect(readConfig(join('config', name)).streams.flatMap(({ warnings }) => warnings)).toEqual([]);
  });
});
