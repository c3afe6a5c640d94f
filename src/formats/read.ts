import { Notation } from '../columns/notation.js';
import { Rows } from '../columns/rows.js';
import { FileError } from '../errors.js';
import type { StorageSettings } from '../storage/settings.js';
import { readArchive } from './archive.js';
import { ByteSource } from './codecs/byte-source.js';
import type { Chunks } from './codecs/codec.js';
import { ExpansionGuard } from './codecs/expansion.js';
import type { ReadAgain } from './csv/body.js';
import { readCsv } from './csv/read.js';
import { codecOf, decompress, isZip, MAGIC_LENGTH, plainBytes } from './decompress.js';
import { ENCRYPTED, type Format, formatOfName } from './extensions.js';
import { checkIsData } from './header/foreign.js';
import { readJson } from './json/read.js';
import { readBinaryFile, readText } from './plain.js';
import type { Input, ReadContext, Reader, Reopen } from './reader.js';
import { type Spanned, TextWindow } from './text-window.js';
import { TYPED_READERS } from './typed/readers.js';
import { declaredEncoding, fromDeclaredEncoding } from './xml/encoding.js';

interface TextFormat {
  /** The format does not tell numbers from strings. */
  isUntyped?: boolean;
  /** The file may name its own encoding, as XML does. */
  declaresEncoding?: boolean;
}

function textReader(
  read: (window: TextWindow, rows: Rows, context: ReadContext, name: string, reopen: Reopen) => Promise<void>,
  { isUntyped = false, declaresEncoding = false }: TextFormat = {},
): Reader {
  const readFrom = (window: TextWindow, rows: Rows, context: ReadContext, name: string, reopen: Reopen) => {
    const { options } = context;
    const readAll = () => window.use(() => read(window, rows, context, name, reopen));
    return rows.readText(Notation.of(options), isUntyped, readAll, options.maxRecordSize);
  };

  async function readStream(input: Input, rows: Rows, context: ReadContext): Promise<void> {
    const { options } = context;
    const source = new ByteSource(input.read());
    try {
      const head = await source.peek(MAGIC_LENGTH);
      const codec = codecOf(head, input.name);
      const spanned = spannedOf(input);
      if ((codec || isZip(head)) && spanned?.isWhole === false) throw new FileError('It cannot be read in ranges.');
      if (isZip(head)) return await readArchive(input, rows, context, readFile);
      const textOf = (stored: Chunks) => {
        const guard = input.guard ?? new ExpansionGuard(options.maxCompressionRatio);
        const chunks = codec
          ? decompress(input.guard ? stored : guard.input(stored), codec, input.name, guard)
          : stored;
        return declaresEncoding && options.encoding === 'utf-8' ? fromDeclaredEncoding(chunks) : chunks;
      };
      const window = new TextWindow(textOf(source.stream()), options, input.sampleBytes, codec ? undefined : spanned);
      await readFrom(window, rows, context, input.name, () => new TextWindow(textOf(input.read()), options));
    } finally {
      await source.close();
    }
  }

  return (input, rows, context) => {
    const { options } = context;
    const spanned = spannedOf(input);
    const isAtHand = options.encoding === 'utf-8' && spanned?.isWhole !== false;
    const text = isAtHand && input.whole && plainBytes(input.whole, input.name);
    if (!text || (declaresEncoding && declaredEncoding(text))) return readStream(input, rows, context);
    const window = new TextWindow(text, options, input.sampleBytes, text === input.whole ? spanned : undefined);
    return readFrom(window, rows, context, input.name, () => new TextWindow(text, options));
  };
}

function spannedOf({ span, size, read, isTail = false }: Input): Spanned | undefined {
  return (
    span && {
      span,
      isTail,
      isWhole: span.start === 0 && span.end === size,
      readFrom: (start) => read({ start, end: size }),
    }
  );
}

function csvReader(input: Input, rows: Rows, context: ReadContext): Promise<void> {
  const readAgain: ReadAgain = (read) => {
    const { name, size, whole } = input;
    return textReader(read)({ name, size, whole, read: input.read }, new Rows([], rows.rules, async () => {}), context);
  };
  return textReader((window) => readCsv(window, rows, context, readAgain), { isUntyped: true })(input, rows, context);
}

const READERS: Record<Format, Reader> = {
  json: textReader(async (window, rows, context, name, reopen) => {
    await checkIsData(name, window, rows, context);
    await readJson(window, rows, context, reopen);
  }),
  csv: csvReader,
  xml: textReader(async (window, rows, context) => (await import('./xml/read.js')).readXml(window, rows, context), {
    isUntyped: true,
    declaresEncoding: true,
  }),
  log: textReader(async (window, rows, context) => (await import('./log.js')).readLog(window, rows, context), {
    isUntyped: true,
  }),
  text: textReader(readText),
  binaryFile: readBinaryFile,
  ...TYPED_READERS,
};

/** As `readFile`, for a file in a source, which may be encrypted. With no key, `binaryFile` takes it as it is. */
export function readStored(input: Input, rows: Rows, context: ReadContext, settings: StorageSettings): Promise<void> {
  const isEncrypted =
    ENCRYPTED.test(input.name) &&
    (context.options.format !== 'binaryFile' || Object.keys(settings).some((it) => it.startsWith('pgp')));
  if (!isEncrypted) return readFile(input, rows, context);
  return import('./encrypted.js').then(({ readEncrypted }) => readEncrypted(input, rows, context, settings, readFile));
}

/** Adds a file's records to `rows`. A FileError is a verdict on the file; any other error is not. */
export async function readFile(input: Input, rows: Rows, context: ReadContext): Promise<void> {
  const named = formatOfName(input.name);
  if (named === 'zip' && context.options.format !== 'binaryFile') return readArchive(input, rows, context, readFile);
  const format = context.options.format ?? (named === 'zip' ? undefined : named);
  if (!format) throw new FileError('Its name does not tell its format. Set the format option.');
  await READERS[format](input, rows, context);
}
