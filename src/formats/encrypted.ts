import { readFile as readKeyFile } from 'node:fs/promises';
import * as pgp from 'openpgp';
import type { Rows } from '../columns/rows.js';
import { ConfigError, clauseOf, FileError } from '../errors.js';
import type { StorageSettings } from '../storage/settings.js';
import { ByteSource } from './codecs/byte-source.js';
import type { Chunks } from './codecs/codec.js';
import { ExpansionGuard } from './codecs/expansion.js';
import { ENCRYPTED, formatOfName } from './extensions.js';
import type { Input, ReadContext, Reader } from './reader.js';

/** What is read out of order has to be held, as no plain text is to reach the disk. */
const MAX_HELD = 256 << 20;
const IN_ORDER = /^(csv|json|xml|text)$/;
const ARMOUR = '-----BEGIN PGP';

type Keys = Pick<pgp.DecryptOptions, 'decryptionKeys' | 'passwords'>;

/** Unlocking takes long on purpose. By the key's text and its passphrase. */
const unlocked = new Map<string, Promise<pgp.PrivateKey[]>>();

/** Reads a PGP message as the file that is in it. Its rows count only once the whole has passed its integrity check. */
export async function readEncrypted(
  input: Input,
  rows: Rows,
  context: ReadContext,
  settings: StorageSettings,
  read: Reader,
): Promise<void> {
  const keys = await keysOf(settings);
  const name = input.name.replace(ENCRYPTED, '');
  const { format = formatOfName(name), maxCompressionRatio } = context.options;
  let isChecked = false;
  async function* plain(): Chunks {
    yield* decrypted(input, keys, new ExpansionGuard(maxCompressionRatio));
    isChecked = true;
  }

  const { sampleBytes } = input;
  if (!IN_ORDER.test(format ?? '') || formatOfName(name) === 'zip') {
    const bytes = await held(plain());
    const readHeld: Input['read'] = async function* (range) {
      yield bytes.subarray(range?.start, range?.end);
    };
    return read({ name, size: bytes.length, read: readHeld, sampleBytes }, rows, context);
  }
  const readInOrder: Input['read'] = (range) => {
    if (range) throw new FileError('It holds another kind of file than its name says. Rename it.');
    return plain();
  };
  await read({ name, size: input.size, read: readInOrder, sampleBytes }, rows, context);
  // A reader may stop short of the end, where the check is.
  if (!isChecked && sampleBytes === undefined) for await (const _ of plain());
}

async function* decrypted(input: Input, keys: Keys, guard: ExpansionGuard): Chunks {
  /** A failure of the store is no verdict on the file, and the library would not pass it on as it is. */
  let failure: { error: unknown } | undefined;
  const source = new ByteSource(guard.input(input.read()));
  const isArmoured = (await source.peek(64)).toString('latin1').trimStart().startsWith(ARMOUR);
  async function* stored<T>(convert: (chunk: Uint8Array) => T) {
    try {
      for await (const chunk of source.stream()) yield convert(chunk);
    } catch (error) {
      failure = { error };
      throw error;
    }
  }
  try {
    // Chunks are copied, as the library keeps them and a store may use them again.
    const message = isArmoured
      ? await pgp.readMessage({ armoredMessage: streamOf(stored((it) => Buffer.from(it).toString('latin1'))) })
      : await pgp.readMessage({ binaryMessage: streamOf(stored((it) => Uint8Array.from(it))) });
    const { data } = await pgp.decrypt({
      message,
      ...keys,
      format: 'binary',
      config: { allowUnauthenticatedStream: true },
    });
    yield* guard.output(data as unknown as Chunks);
  } catch (error) {
    if (failure || error instanceof FileError) throw failure?.error ?? error;
    throw new FileError(
      `It cannot be decrypted: ${clauseOf(error)}. Check that it is whole, and that it was encrypted for this key.`,
    );
  } finally {
    await source.close();
  }
}

function streamOf<T extends string | Uint8Array>(chunks: AsyncIterator<T>): pgp.WebStream<T> {
  return new ReadableStream<T>({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
}

async function held(chunks: Chunks): Promise<Buffer> {
  const all: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    length += chunk.length;
    if (length > MAX_HELD)
      throw new FileError('Once decrypted, a file of this format may have up to 256 MiB. Have it sent in parts.');
    all.push(chunk);
  }
  return Buffer.concat(all);
}

/** A key that cannot be used stops the stream, as no file is to blame. */
async function keysOf({ pgpKeyFile, pgpPrivateKey, pgpPassphrase: passphrase }: StorageSettings): Promise<Keys> {
  if (!pgpKeyFile && !pgpPrivateKey) {
    if (passphrase) return { passwords: passphrase };
    throw new FileError('It is encrypted. Give pgpKeyFile, and then use --retry-failed.');
  }
  try {
    const stored = pgpKeyFile ? await readKeyFile(pgpKeyFile) : Buffer.from(pgpPrivateKey ?? '');
    const id = JSON.stringify([stored.toString('base64'), passphrase]);
    const keys = unlocked.get(id) ?? unlock(stored, passphrase);
    unlocked.set(id, keys);
    return { decryptionKeys: await keys };
  } catch (error) {
    throw new ConfigError(`The PGP key cannot be used: ${clauseOf(error)}. Check pgpKeyFile and pgpPassphrase.`);
  }
}

async function unlock(stored: Buffer, passphrase = ''): Promise<pgp.PrivateKey[]> {
  const keys = await (stored.includes(ARMOUR)
    ? pgp.readPrivateKeys({ armoredKeys: String(stored) })
    : pgp.readPrivateKeys({ binaryKeys: stored }));
  return Promise.all(
    keys.map((privateKey) => (privateKey.isDecrypted() ? privateKey : pgp.decryptKey({ privateKey, passphrase }))),
  );
}
