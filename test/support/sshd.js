import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';

export const PASSPHRASE = 'open sesame';

/** OpenSSH on loopback. Run by root it would want a user of its own, so it then runs as an account that lasts as long as it does. */
export async function startSshd() {
  if (!process.env.TEST_OPENSSH) throw new Error('TEST_OPENSSH is not set: run these tests with npm run test:servers.');
  const tool = (name) => join(process.env.TEST_OPENSSH, 'bin', name);
  // That account cannot enter the tests' own folder.
  const home = mkdtempSync('/tmp/longshore-sshd-');
  const at = (name) => join(home, name);
  const keygen = (name, type, passphrase = '') =>
    execFileSync(tool('ssh-keygen'), ['-q', '-t', type, '-N', passphrase, '-f', at(name)]);
  keygen('host', 'ed25519');
  keygen('host2', 'ecdsa');
  keygen('user', 'ed25519');
  keygen('locked', 'ed25519', PASSPHRASE);
  writeFileSync(at('authorized'), ['user', 'locked'].map((name) => readFileSync(at(`${name}.pub`))).join(''));

  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  const settings = {
    ...{ ListenAddress: `127.0.0.1:${port}`, PidFile: 'none', AuthorizedKeysFile: at('authorized'), StrictModes: 'no' },
    ...{ PasswordAuthentication: 'no', KbdInteractiveAuthentication: 'no', PerSourcePenalties: 'no' },
    ...{ DisableForwarding: 'yes', Subsystem: 'sftp internal-sftp', ForceCommand: 'internal-sftp' },
  };
  const lines = [...Object.entries(settings), ['HostKey', at('host')], ['HostKey', at('host2')]];
  writeFileSync(at('config'), lines.map((it) => `${it.join(' ')}\n`).join(''));

  const isRoot = process.getuid() === 0;
  const user = isRoot ? `longshore-${randomUUID().slice(0, 8)}` : userInfo().username;
  if (isRoot) execFileSync('useradd', ['-r', '-M', '-d', home, '-s', '/usr/sbin/nologin', '-p', '*', user]);
  const own = (path) => isRoot && execFileSync('chown', ['-R', `${user}:`, path]);
  own(home);
  chmodSync(home, 0o755);
  const [command, ...args] = [
    ...(isRoot ? ['setpriv', `--reuid=${user}`, `--regid=${user}`, '--clear-groups'] : []),
    tool('sshd'),
  ];
  const child = spawn(command, [...args, '-D', '-e', '-f', at('config')], { stdio: ['ignore', 'ignore', 'pipe'] });
  const ended = once(child, 'exit');
  const server = { port, user, at, tool, own, log: '' };
  child.stderr.on('data', (text) => {
    server.log += text;
  });
  await Promise.race([once(child.stderr, 'data'), ended]);
  return Object.assign(server, {
    fingerprint: String(execFileSync(tool('ssh-keygen'), ['-lf', at('host.pub')])).split(' ')[1],
    urlOf: (path, through = port) => `sftp://${user}@127.0.0.1:${through}${path}`,
    newFolder() {
      const folder = at(randomUUID());
      mkdirSync(folder);
      own(folder);
      return folder;
    },
    async close() {
      child.kill();
      await ended;
      if (isRoot) execFileSync('userdel', ['-f', user], { stdio: 'ignore' });
      rmSync(home, { recursive: true, force: true });
    },
  });
}
