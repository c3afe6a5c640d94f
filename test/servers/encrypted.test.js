import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ids, project } from '../pipeline/project.js';
import { longshore, query } from '../support/cli.js';
import { filesUnder } from '../support/folder.js';
import { upload } from '../support/remote-stream.js';
import { newS3Location } from '../support/stores.js';
import { range } from '../support/upkeep.js';

// GnuPG writes the files. Its agent's socket needs a short path.
const home = mkdtempSync('/tmp/longshore-gpg-');
const PASSPHRASE = ['--pinentry-mode', 'loopback', '--passphrase', 'open sesame'];
const gpg = (args, input) =>
  execFileSync(process.env.TEST_GPG, ['--homedir', home, '--batch', '--quiet', '--disable-dirmngr', ...args], {
    input,
    maxBuffer: 1 << 28,
    stdio: 'pipe',
  });
const encrypted = (content, ...flags) => gpg(['--trust-model', 'always', '-r', 'ours', ...flags, '--encrypt'], content);
const KEY = { pgpKeyFile: join(home, 'key.asc'), pgpPassphrase: 'open sesame' };

beforeAll(() => {
  const classic = ['--default-preference-list', 'AES256 SHA256 ZLIB BZIP2 ZIP Uncompressed'];
  for (const [name, flags] of Object.entries({ ours: classic, theirs: classic, recent: [] }))
    gpg([...PASSPHRASE, ...flags, '--quick-gen-key', name, 'rsa2048', 'encr', 'never']);
  writeFileSync(KEY.pgpKeyFile, gpg([...PASSPHRASE, '--armor', '--export-secret-keys', 'ours', 'recent']));
});
afterAll(() => {
  execFileSync(join(dirname(process.env.TEST_GPG), 'gpgconf'), ['--homedir', home, '--kill', 'gpg-agent']);
  rmSync(home, { recursive: true, force: true });
});

const MANY = range(10, 200_000)
  .map((id) => ids(id))
  .join('');

test('files are decrypted, whatever their format, armour and compression', async () => {
  const parquet = project({ 'in/1.json': ids(5) }, { sink: { path: 'out', format: 'parquet' } });
  await parquet.run();
  const part = filesUnder(parquet.at('out')).find((key) => key.endsWith('.parquet'));
  const files = {
    'in/1.json.pgp': encrypted(ids(1)),
    'in/2.TSV.GPG': encrypted('id\tnote\n2\tx\n', '--armor'),
    'in/3.json.gz.gpg': encrypted(gzipSync(ids(3)), '-z', '0'),
    'in/4.json.gpg': encrypted(ids(4), '--compress-algo', 'bzip2'),
    'in/5.parquet.pgp': encrypted(readFileSync(parquet.at(`out/${part}`))),
    'in/6.json': ids(6),
    'in/7.json.gpg': gpg(['--trust-model', 'always', '-r', 'recent', '--encrypt'], ids(7)),
    'in/many.json.gpg': encrypted(MANY, '-z', '0'),
  };
  const it = project(files, { options: KEY });
  await it.run();
  expect(await it.query('select id from t where id < 10 order by 1')).toEqual(range(1, 8));
  expect(await it.query('select count(*) from t where id >= 10')).toEqual([199_990]);
  expect(filesUnder(it.at('table')).some((key) => readFileSync(it.at(`table/${key}`)).includes('sesame'))).toBe(false);
  await it.ask('audit');
});

test('a file that was changed, cut or meant for another adds no rows', async () => {
  const flipped = (bytes, at) => Buffer.from(bytes).fill(bytes.at(at) ^ 1, bytes.length + at, bytes.length + at + 1);
  const whole = encrypted(MANY, '-z', '0');
  // The usual form, whose only check is at its end.
  expect(String(gpg([...PASSPHRASE, '--list-packets'], whole))).toContain('mdc_method');
  const files = {
    // Its last row then reads as another number.
    'in/changed.json.gpg': flipped(whole, -25),
    'in/check.json.gpg': flipped(whole, -1),
    'in/array.json.gpg': flipped(encrypted('[{"id":2}]', '-z', '0'), -1),
    'in/cut.json.gpg': whole.subarray(0, -22),
    'in/theirs.json.gpg': gpg(['--trust-model', 'always', '-r', 'theirs', '--encrypt'], ids(3)),
    'in/plain.json.gpg': ids(4),
    'in/good.json.gpg': encrypted(ids(1)),
  };
  const it = project(files, { options: KEY });
  expect([(await it.run(3)).json.failedFiles, await it.ids()]).toEqual([6, [1]]);
});

test('with no key a file fails, with a wrong passphrase it waits, and a shared secret is enough', async () => {
  const it = project({ 'in/1.json.gpg': gpg([...PASSPHRASE, '--s2k-count', '65536', '--symmetric'], ids(1)) });
  it.configure({ options: { ...KEY, pgpPassphrase: 'hunter2' } });
  const { text } = await it.run(2);
  expect([text.includes('The PGP key cannot be used'), text.includes('hunter2')]).toEqual([true, false]);
  it.configure();
  expect((await it.run(3)).text).toContain('Give pgpKeyFile');
  it.configure({ options: { pgpPassphrase: 'open sesame' } });
  await it.run(0, '--retry-failed');
  expect(await it.ids()).toEqual([1]);
});

test('the command decrypts what is in a bucket, and stops a file that expands too far', async () => {
  const source = await newS3Location();
  await upload(source, { '1.json.pgp': encrypted(ids(1)), 'bomb.json.pgp': encrypted(Buffer.alloc(150 << 20, '\n')) });
  const it = project(
    {},
    { source: source.url, options: { ...KEY, maxCompressionRatio: 10 } },
    { storage: { [source.url]: source.settings } },
  );
  const run = await longshore(['run', '--once', it.config]);
  expect([run.status, run.stderr.includes('maxCompressionRatio')], run.stderr).toEqual([3, true]);
  expect(await query(it.at('table'), 'select id from t')).toEqual([{ id: 1 }]);
});
