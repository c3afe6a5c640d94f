import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  appendFileSync,
  chmodSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { connect, createServer } from 'node:net';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import ssh2 from 'ssh2';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ids, project } from '../pipeline/project.js';
import { longshore, query, start } from '../support/cli.js';
import { filesUnder } from '../support/folder.js';
import { writeFiles } from '../support/scratch.js';
import { PASSPHRASE, startSshd } from '../support/sshd.js';
import { range } from '../support/upkeep.js';

let sshd;
beforeAll(async () => {
  sshd = await startSshd();
});
afterAll(() => sshd?.close());

/** A stream from `in` in a new folder of the server. Files are old, and have all the same time. */
function open(files, options = {}, { port, path = '/in', ...more } = {}) {
  const folder = sshd.newFolder();
  const put = (more, time = 1.7e9) => {
    writeFiles(join(folder, 'in'), more);
    for (const name of Object.keys(more)) utimesSync(join(folder, 'in', name), time, time);
    sshd.own(folder);
  };
  put(files);
  const login = { sftpKeyFile: sshd.at('user'), sftpHostKey: sshd.fingerprint, ...options };
  const it = project({}, { source: sshd.urlOf(folder + path, port), options: login, ...more }, { http: { port: 0 } });
  return { ...it, put, folder, there: (name) => join(folder, 'in', name) };
}

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

test('files load once, from any depth and through links, and the other commands see them', async () => {
  const it = open({
    'a b.json': ids(1),
    'x/y/é.json': ids(2),
    'big.json': range(3, 300_000)
      .map((id) => ids(id))
      .join(''),
    '.hidden.json': ids(0),
  });
  symlinkSync(it.there(''), it.there('x/loop'));
  symlinkSync('/nowhere', it.there('broken.json'));
  expect((await it.ask('doctor')).text).not.toContain('failed');
  await it.run();
  it.wipeCache();
  expect((await it.run()).json.files).toBe(0);
  expect(await it.query('select count(*), count(distinct id) as ids from t')).toEqual([[299_999, 299_999]]);
  expect([(await it.explain('x/y/é.json')).state, (await it.status()).bill ?? null]).toEqual(['loaded', null]);
  await it.ask('audit');
});

test('a host key has to be known, by its fingerprint, as a key, or from known_hosts', async () => {
  const it = open({ '1.json': ids(1) }, { sftpHostKey: undefined });
  const other = readFileSync(sshd.at('user.pub'), 'utf8');
  const known = (...lines) => {
    const path = it.at(`known-${Math.random()}`);
    writeFileSync(path, lines.join(''));
    return { sftpKnownHostsFile: path };
  };
  const line = (name) => `[127.0.0.1]:${sshd.port} ${readFileSync(sshd.at(name))}`;
  const before = sshd.log.length;
  for (const [options, said] of [
    [known(`elsewhere ${readFileSync(sshd.at('host.pub'))}`), `${sshd.fingerprint}) is not known`],
    [{ sftpHostKey: other }, 'may be another server'],
    [known(line('host.pub'), `@revoked ${line('host.pub')}`), 'is revoked'],
  ]) {
    it.configure({ options });
    expect((await it.run(1)).text).toContain(said);
  }
  expect(sshd.log.slice(before)).not.toContain('Accepted');
  const hashed = known(line('host2.pub'));
  execFileSync(sshd.tool('ssh-keygen'), ['-H', '-f', hashed.sftpKnownHostsFile], { stdio: 'ignore' });
  it.configure({ options: hashed });
  await it.run();
  expect(await it.ids()).toEqual([1]);
});

test('a key may have a passphrase, and mistakes are named without it', async () => {
  const it = open({ '1.json': ids(1) }, { sftpKeyFile: sshd.at('locked'), sftpPassphrase: PASSPHRASE });
  for (const [more, said, status = 1] of [
    [{ options: { sftpPassphrase: 'hunter2' } }, 'Check sftpKeyFile and sftpPassphrase'],
    [{ options: { sftpKeyFile: sshd.at('host') } }, 'refuses the login'],
    [{ source: sshd.urlOf(`${it.folder}/typo`), sink: { path: 'other' } }, 'there is no such folder'],
    [{ source: 'sftp://me:hunter2@127.0.0.1/in' }, 'no password in it', 2],
    [{ sink: { path: sshd.urlOf(`${it.folder}/out`) } }, 'can only be a source', 2],
  ]) {
    it.configure(more);
    const { text } = await it.run(status);
    expect([text.includes(said), /hunter2|sesame/.test(text)], text).toEqual([true, false]);
  }
  it.configure();
  await it.run();
  expect(filesUnder(it.at('table')).some((key) => readFileSync(it.at(`table/${key}`)).includes('sesame'))).toBe(false);
});

// OpenSSH checks passwords only as root, so its SFTP program is put behind another SSH server.
test.each(['password', 'keyboard-interactive'])('a password is taken by %s', async (method) => {
  const server = new ssh2.Server({ hostKeys: [readFileSync(sshd.at('host'))] }, (client) => {
    client.on('error', () => {});
    client.on('authentication', (it) => {
      const judge = (password) => (password === 'secret' ? it.accept() : it.reject([method]));
      if (it.method !== method) it.reject([method]);
      else if (method === 'password') judge(it.password);
      else it.prompt('Password: ', ([password]) => judge(password));
    });
    client.on('session', (accept) =>
      accept().on('subsystem', (open) => {
        const child = spawn(join(process.env.TEST_OPENSSH, 'libexec/sftp-server'), ['-R']);
        onTestFinished(() => void child.kill());
        child.stdout.pipe(open()).pipe(child.stdin);
      }),
    );
  });
  const it = open(
    { '1.json': ids(1) },
    { sftpKeyFile: undefined, sftpPassword: 'secret' },
    { port: await listening(server) },
  );
  await it.run();
  expect(await it.ids()).toEqual([1]);
});

test('files of one size and time are told apart when they are renamed, and one that grows adds its new rows', async () => {
  const it = open({ 'a.json': ids(1), 'b.json': ids(2), 'c.json': ids(3), 'same.json': ids(3), 'log.json': ids(10) });
  await it.run();
  mkdirSync(it.there('done'));
  for (const name of ['b', 'c', 'same']) renameSync(it.there(`${name}.json`), it.there(`done/${name}2.json`));
  it.put({ 'd.json': ids(4), 'log.json': ids(10, 11) });
  await it.run();
  expect(await it.ids()).toEqual([1, 2, 3, 3, 4, 10, 11]);
  await it.ask('audit');
});

test('a log that grew and was rotated adds only its new rows, and a cumulative export loads whole', async () => {
  const files = {
    'app.log': ids(1),
    'b.json': ids(10),
    'c.json': ids(20),
    'export_1.json': ids(30),
    'd.json': ids(40),
  };
  const it = open(files, { format: 'json' });
  await it.run();
  for (const name of ['b.json', 'c.json', 'export_1.json']) rmSync(it.there(name));
  const rotated = { 'app.log.1': ids(1, 2), 'app.log': ids(3), 'b-0102.json': ids(10, 11), 'old/c.json': ids(20, 21) };
  it.put(
    { ...rotated, 'export_2.json': ids(30, 31), 'd.json': ids(40, 41, 42), 'd-copy.json': ids(40, 41) },
    1.7e9 + 9,
  );
  await it.run();
  expect(await it.ids()).toEqual([1, 2, 3, 10, 11, 20, 21, 30, 30, 31, 40, 40, 41, 41, 42]);
  await it.ask('audit');
});

test("a file that is being written waits, though the server's clock is hours behind", async () => {
  const it = open({ 'seed.json': ids(0) }, { settleTime: '2 seconds' });
  const daemon = start(['run', it.config]);
  const rows = () => daemon.logs.flatMap(({ event, rows }) => (event === 'batch' ? rows : []));
  await expect.poll(rows).toEqual([1]);
  for (const id of range(1, 9)) {
    appendFileSync(it.there('slow.json'), ids(id));
    utimesSync(it.there('slow.json'), ...Array(2).fill(Date.now() / 1000 - 5 * 3600));
    await sleep(300);
  }
  await expect.poll(rows).toEqual([1, 8]);
});

test('connections that are cut are made again, and few are made otherwise', async () => {
  let [opened, cuts] = [0, 0];
  const proxy = createServer((client) => {
    const server = connect(sshd.port, '127.0.0.1');
    opened++;
    server.on('data', () => server.bytesRead > 3e6 && cuts < 2 && !client.destroyed && ++cuts && client.destroy());
    client.pipe(server).pipe(client);
    for (const it of [client, server]) it.on('error', () => {}).on('close', () => [client.destroy(), server.destroy()]);
  });
  const small = Object.fromEntries(range(0, 200).map((id) => [`${id % 20}/${id}.json`, ids(id)]));
  const big = `${range(200, 700_000)
    .map((id) => `{"id":${id}}`)
    .join('\n')}\n`;
  const it = open({ ...small, 'big.json': big }, {}, { port: await listening(proxy) });
  it.configure();
  const run = await longshore(['run', '--once', it.config]);
  expect(run.status, run.stderr).toBe(0);
  expect(await query(it.at('table'), 'select count(*) as n, count(distinct id) as ids from t')).toEqual([
    { n: 700_000, ids: 700_000 },
  ]);
  expect([cuts, opened <= cuts + 1 + availableParallelism()]).toEqual([2, true]);
});

test.each(['DELETE', 'MOVE'])(
  'cleanSource=%s removes what was loaded, and leaves what may not be read',
  async (cleanSource) => {
    const it = open({ 'x/1.json': ids(1), 'locked.json': ids(2) });
    chmodSync(it.there('locked.json'), 0);
    const archive = cleanSource === 'MOVE' && { 'cleanSource.moveDestination': sshd.urlOf(`${it.folder}/old/files`) };
    it.configure({ options: { cleanSource, 'cleanSource.retentionDuration': '0 seconds', ...archive } });
    await it.run(3);
    expect([await it.ids(), filesUnder(it.folder).sort()]).toEqual([
      [1],
      ['in/locked.json', ...(archive ? ['old/files/x/1.json'] : [])],
    ]);
  },
);

test('an archive that is only a link to the source is not taken for a copy', async () => {
  const it = open({ '1.json': ids(1) });
  symlinkSync(it.there(''), join(it.folder, 'old'));
  const options = {
    cleanSource: 'MOVE',
    'cleanSource.retentionDuration': '0 seconds',
    'cleanSource.moveDestination': sshd.urlOf(`${it.folder}/old`),
  };
  it.configure({ options });
  expect([(await it.run()).json.cleanupFailures, readFileSync(it.there('1.json'), 'utf8')]).toEqual([1, ids(1)]);
});

test('each folder of the server can have its table', async () => {
  const it = open(
    { 'a/1.json': ids(1), 'b/1.json': ids(2) },
    {},
    { path: '/in/{table}', sink: { path: 'lake/{table}' } },
  );
  await it.run();
  expect([await it.ids('lake/a'), await it.ids('lake/b')]).toEqual([[1], [2]]);
});
