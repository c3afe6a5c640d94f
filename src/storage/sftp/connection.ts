import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import ssh2, { type SFTPWrapper } from 'ssh2';
import { clauseOf } from '../../errors.js';
import { type Location, splitBucket } from '../location.js';
import type { StorageSettings } from '../settings.js';
import { HostKeys } from './host-keys.js';

/** A connection with no traffic for this long is closed, whether it is idle or dead. */
const SILENCE = 30_000;

/** The connection has gone, and another may work. */
export class Disconnected extends Error {
  isSilence = false;
}

export type Callback<T> = (error: Error | null | undefined, result?: T) => void;

/** One connection for as long as it lasts. Handles of files belong to it. */
export class Session {
  private readonly waiting = new Set<(error: Error) => void>();
  private sftp: SFTPWrapper | undefined;
  loss: Error | undefined;

  private constructor(private readonly socket: Socket) {}

  static async open(url: string, settings: StorageSettings): Promise<Session> {
    const { bucket: authority } = splitBucket(url);
    const at = authority.lastIndexOf('@');
    const { hostname, port: portText } = new URL(`sftp://${authority.slice(at + 1)}`);
    const [host, port] = [hostname.replace(/^\[|\]$/g, ''), Number(portText || 22)];
    const { sftpPassword: password, sftpKeyFile, sftpPassphrase: passphrase } = settings;
    const privateKey = sftpKeyFile ? readFileSync(sftpKeyFile) : settings.sftpPrivateKey;
    if (!privateKey && !password) throw new Error('it has no credentials. Give sftpKeyFile or sftpPassword');
    const key = privateKey && ssh2.utils.parseKey(privateKey, passphrase);
    if (key instanceof Error)
      throw new Error(`its key cannot be used. ${clauseOf(key)}. Check sftpKeyFile and sftpPassphrase`);
    const hostKeys = new HostKeys(host, port, settings);

    // Without noDelay, each request waits for the last one's acknowledgement.
    const socket = connect({ host, port, noDelay: true, timeout: SILENCE });
    const [session, client] = [new Session(socket), new ssh2.Client()];
    const drop = (cause: unknown, isSilence = false) =>
      session.end(Object.assign(new Disconnected(clauseOf(cause)), { isSilence }));
    socket.on('timeout', () => drop('the server does not answer', true));
    socket.on('error', drop).on('close', () => drop('the server has closed the connection'));
    client.on('error', (error) => {
      // Trying again at once could lock the account.
      if (error.level === 'client-authentication')
        session.end(new Error('the server refuses the login. Check the user, and the key or password'));
      else if (error.level === 'handshake') session.end(new Error(clauseOf(error)));
      else drop(error);
    });
    // Many servers ask for the password this way.
    client.on('keyboard-interactive', (_name, _text, _language, prompts, answer) =>
      answer(prompts.map(() => password ?? '')),
    );
    const hostVerifier = (shown: Buffer) => {
      const objection = hostKeys.objection(shown);
      if (objection) session.end(new Error(objection));
      return objection === undefined;
    };
    session.sftp = await session
      .awaiting<SFTPWrapper>((done) => {
        client.on('ready', () => client.sftp(done));
        client.connect({
          ...{ sock: socket, username: authority.slice(0, at), password, privateKey, passphrase, hostVerifier },
          ...{
            tryKeyboard: password !== undefined,
            readyTimeout: 0,
            algorithms: { serverHostKey: hostKeys.algorithms },
          },
        });
      })
      .catch((error) => {
        session.end(error);
        throw error;
      });
    session.sftp.on('error', drop).on('close', () => drop('the server has ended the session'));
    return session;
  }

  ask<T>(request: (sftp: SFTPWrapper, done: Callback<T>) => void): Promise<T> {
    const { socket } = this;
    // The requests of one turn go in one write, as a write costs several times what a small request does.
    if (!socket.writableCorked) {
      socket.cork();
      setImmediate(() => socket.uncork());
    }
    return this.awaiting((done) => this.sftp && request(this.sftp, done));
  }

  /** It keeps the process alive only while it is waited for. */
  private awaiting<T>(begin: (done: Callback<T>) => void): Promise<T> {
    const { waiting, socket } = this;
    return new Promise((resolve, reject) => {
      if (this.loss) return reject(this.loss);
      const done: Callback<T> = (error, result) => {
        if (waiting.delete(done) && waiting.size === 0) socket.unref();
        if (error) reject(this.loss ?? error);
        else resolve(result as T);
      };
      waiting.add(done);
      socket.ref();
      begin(done);
    });
  }

  private end(error: Error): void {
    this.loss ??= error;
    for (const fail of this.waiting) fail(error);
    this.socket.destroy();
  }
}

/** A thread has one connection to each account, whatever the number of folders. */
const sessions = new Map<string, { opening: Promise<Session>; session?: Session }>();

/** The same for locations that can share a connection. */
export function accountOf({ url, settings }: Location): string {
  const own = Object.entries(settings).filter(([name]) => name.startsWith('sftp'));
  return JSON.stringify([splitBucket(url).bucket, own.sort()]);
}

export function sessionFor(id: string, { url, settings }: Location): Promise<Session> {
  const known = sessions.get(id);
  if (known && !known.session?.loss) return known.opening;
  const opening = Session.open(url, settings);
  sessions.set(id, { opening });
  opening.then(
    (session) => sessions.set(id, { opening, session }),
    () => sessions.delete(id),
  );
  return opening;
}
