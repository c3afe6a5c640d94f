import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { startSshd } from '../test/support/sshd.js';
import { asJsonLines, orderFiles } from './data.js';
import { compare, measureLoad, scratchFolder } from './measure.js';

// A load from OpenSSH on this machine, beside its own client only fetching the same files.

const WORKLOADS = { '20 large JSON files': [20, 100_000], '10,000 small JSON files': [10_000, 10] };
const sshd = await startSshd();

function fetched(folder) {
  const into = scratchFolder();
  const options = [`UserKnownHostsFile=${into}/known`, 'StrictHostKeyChecking=accept-new', 'IdentitiesOnly=yes'];
  const login = ['-F', 'none', '-i', sshd.at('user'), '-P', String(sshd.port), ...options.flatMap((it) => ['-o', it])];
  const started = performance.now();
  execFileSync(sshd.tool('sftp'), ['-q', '-r', ...login, `${sshd.user}@127.0.0.1:${folder}`, into], {
    stdio: 'ignore',
  });
  const seconds = (performance.now() - started) / 1000;
  rmSync(into, { recursive: true });
  return { seconds };
}

try {
  for (const [title, [files, rowsPerFile]] of Object.entries(WORKLOADS)) {
    const folder = sshd.newFolder();
    cpSync(await orderFiles({ files, rowsPerFile, extension: 'json', encode: asJsonLines }), folder, {
      recursive: true,
    });
    // Files that are days old need not settle.
    for (const name of readdirSync(folder, { recursive: true })) utimesSync(join(folder, name), 1.7e9, 1.7e9);
    sshd.own(folder);
    const flags = ['-o', `sftpKeyFile=${sshd.at('user')}`, '-o', `sftpHostKey=${sshd.fingerprint}`];
    const load = () => measureLoad(sshd.urlOf(folder), files * rowsPerFile, undefined, { flags });
    compare(title, load, { sftp: () => fetched(folder) }, { ratio: 1.5 });
  }
} finally {
  await sshd.close();
}
