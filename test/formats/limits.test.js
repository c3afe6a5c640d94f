import { expect, test } from 'vitest';
import { decode } from '../support/decode.js';

const long = 'x'.repeat(5000);
const small = { maxRecordSize: '4k' };

test.each([
  ['a CSV row', 'f.csv', `a\n${long}\n`, small, 'maxRecordSize'],
  ['a CSV header', 'f.csv', `${long}\n1\n`, small, 'maxRecordSize'],
  ['a lenient record', 'f.json', `{'a':'${long}'}`, small, 'maxRecordSize'],
  ['an XML row', 'f.xml', `<r>${long}</r>`, { ...small, rowTag: 'r' }, 'maxRecordSize'],
  ['a line', 'f', `a\n${long}\nb`, { ...small, format: 'text' }, 'maxRecordSize'],
  ['a whole text', 'f', 'a\n'.repeat(5000), { ...small, format: 'text', wholeText: true }, 'maxRecordSize'],
  ['a binary file', 'f', long, { ...small, format: 'binaryFile' }, 'maxRecordSize'],
  ['nesting in lenient JSON', 'f.json', `{'a':${'['.repeat(100_000)}`, {}, 'maxNestingDepth'],
  ['nesting in an XML row', 'f.xml', `<r>${'<a>'.repeat(100_000)}</r>`, { rowTag: 'r' }, 'maxNestingDepth'],
  ['nesting around XML rows', 'f.xml', '<a>'.repeat(100_000), { rowTag: 'r' }, 'maxNestingDepth'],
  ['the elements of a row', 'f.xml', `<r>${'<a/>'.repeat(1_000_001)}</r>`, { rowTag: 'r' }, 'more than 1000000'],
  [
    'the misfits of a record',
    'f.json',
    `{"a":[${'1,'.repeat(250_000)}1]}`,
    { schema: 'a ARRAY<DATE>' },
    'more than 250000',
  ],
  [
    'CSV lines that each run on',
    'f.csv',
    `a,b\n${'x","y\n'.repeat(600)}"z\n`,
    { ...small, sep: ',', skipRows: 0 },
    'left open',
  ],
  ['JSON lines that each run on', 'f.json', '{/*\n'.repeat(900), { ...small, allowComments: true }, 'left open'],
  [
    'the keys of a map',
    'f.json',
    `{"m":{${Array.from({ length: 1_000_001 }, (_, key) => `"${key}":1`)}}}`,
    { schema: 'm MAP<STRING, INT>' },
    'keys in a map',
  ],
  [
    'absent fields',
    'f.json',
    `{"l":[{${Array.from({ length: 900 }, (_, key) => `"k${key}":1`)}}${',{}'.repeat(100_000)}]}`,
    { inferColumnTypes: true },
    'several times maxRecordSize',
  ],
])('too much of %s fails the file', async (_, name, content, options, limit) => {
  await expect(decode(name, content, options)).rejects.toThrow(limit);
});
