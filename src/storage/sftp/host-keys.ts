import { createHash, createHmac } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ServerHostKeyAlgorithm } from 'ssh2';
import type { StorageSettings } from '../settings.js';

const fingerprintOf = (key: Buffer) => `SHA256:${createHash('sha256').update(key).digest('base64').replace(/=+$/, '')}`;
const typeOf = (key: Buffer) => key.toString('latin1', 4, 4 + key.readUInt32BE());

const ALGORITHMS: ServerHostKeyAlgorithm[] = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'rsa-sha2-512',
  'rsa-sha2-256',
  'ssh-rsa',
];

/** The keys that one server may show: those of `sftpHostKey`, or else those of a known_hosts file. */
export class HostKeys {
  private readonly trusted = new Set<string>();
  private readonly revoked = new Set<string>();
  private readonly types = new Set<string>();

  constructor(host: string, port: number, { sftpHostKey, sftpKnownHostsFile }: StorageSettings) {
    if (sftpHostKey !== undefined) {
      for (const [word] of sftpHostKey.matchAll(/SHA256:[\w+/]+|\bAAAA[\w+/=]{20,}/g)) this.trust(word);
      return;
    }
    const usual = join(homedir(), '.ssh', 'known_hosts');
    const path = sftpKnownHostsFile ?? (existsSync(usual) ? usual : undefined);
    const name = port === 22 ? host : `[${host}]:${port}`;
    for (const line of path ? readFileSync(path, 'utf8').split('\n') : []) {
      const [, marker, hosts = '', key] = /^\s*(?:(@\S+)\s+)?([^#\s]\S*)\s+\S+\s+(AAAA[\w+/=]{20,})/.exec(line) ?? [];
      if (marker === '@revoked') this.revoked.add(fingerprintOf(Buffer.from(key, 'base64')));
      else if (!marker && hosts.split(',').some((it) => isNameOf(it, name))) this.trust(key);
    }
  }

  /** A server has keys of several types, and shows the first that is asked for. */
  get algorithms(): ServerHostKeyAlgorithm[] {
    const isKnown = (it: string) => Number(this.types.has(it.startsWith('rsa-') ? 'ssh-rsa' : it));
    return ALGORITHMS.toSorted((a, b) => isKnown(b) - isKnown(a));
  }

  /** Undefined if the key is trusted. */
  objection(key: Buffer): string | undefined {
    const fingerprint = fingerprintOf(key);
    const shown = `its host key (${typeOf(key)} ${fingerprint})`;
    if (this.revoked.has(fingerprint)) return `${shown} is revoked`;
    if (this.trusted.has(fingerprint)) return undefined;
    const why = this.trusted.size > 0 ? 'is not the one that is known, so this may be another server' : 'is not known';
    return `${shown} ${why}. Check that fingerprint with the server's owner, and then give it as sftpHostKey`;
  }

  private trust(text: string): void {
    if (text.startsWith('SHA256:')) return void this.trusted.add(text);
    const key = Buffer.from(text, 'base64');
    this.trusted.add(fingerprintOf(key));
    this.types.add(typeOf(key));
  }
}

function isNameOf(entry: string, name: string): boolean {
  const [, salt, hash] = /^\|1\|([^|]+)\|(.+)/.exec(entry) ?? [];
  return salt
    ? createHmac('sha1', Buffer.from(salt, 'base64')).update(name).digest('base64') === hash
    : entry.toLowerCase() === name;
}
