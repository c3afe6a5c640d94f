import { mapConcurrently } from '../concurrency.js';
import { PRESET_NAMES, PRESETS } from '../config/presets.js';
import { FileError } from '../errors.js';
import { ByteSource } from '../formats/codecs/byte-source.js';
import { ExpansionGuard } from '../formats/codecs/expansion.js';
import { codecOf, decompress, MAGIC_LENGTH } from '../formats/decompress.js';
import { type Folder, type Folders, keyBelow } from '../sources/files/listing/finder.js';
import { StoreError } from '../storage/store.js';

const HEAD_BYTES = 16 << 10;
/** Under another name, such as `lines` or `items`, an array is as likely to be part of one record. */
const HOLDS_RECORDS = /(^|\.)(records|data|results?|value|rows|events|features|entries|hits)(\.|$)/i;

export interface Recognition {
  option: 'preset' | 'recordsPath';
  value: string;
  why: string;
  isCertain: boolean;
}

/** Looks at the start of some files for a known feed. `areDocuments` if none of them gave more than one row. */
export async function recognise(
  folders: Folders,
  files: { path: string }[],
  areDocuments = false,
): Promise<Recognition | undefined> {
  const unsettled = folders.divide(files).filter(([{ spec }]) => !('preset' in spec.given));
  const pairs = unsettled.flatMap(([folder, own]) => own.map(({ path }) => ({ folder, path })));
  const heads = await mapConcurrently(pairs, 8, ({ folder, path }) => headOf(folder, keyBelow(folder, path)));
  const preset = PRESET_NAMES.find((name) => heads.some((head) => PRESETS[name].recognisedBy.test(head)));
  if (preset)
    return {
      option: 'preset',
      value: preset,
      why: `The files look like this feed: ${PRESETS[preset].about}.`,
      isCertain: true,
    };
  if (!areDocuments || pairs.some(({ folder }) => folder.spec.reading.recordsPath)) return undefined;
  const [path, ...others] = heads.map(firstArrayOfObjects);
  if (path === undefined || others.some((it) => it !== undefined && it !== path)) return undefined;
  const why = `Each file is one document, with an array of objects at ${path}. This makes a row of each of those.`;
  return { option: 'recordsPath', value: path, why, isCertain: HOLDS_RECORDS.test(path) };
}

/** Empty if the file cannot be read, which the preview itself reports. */
async function headOf({ store, spec }: Folder, key: string): Promise<string> {
  const stored = new ByteSource(store.read(key));
  let text = stored;
  try {
    const codec = codecOf(await stored.peek(MAGIC_LENGTH), key);
    const guard = new ExpansionGuard(spec.reading.maxCompressionRatio);
    if (codec) text = new ByteSource(decompress(guard.input(stored.stream()), codec, key, guard));
    return new TextDecoder().decode(await text.take(HEAD_BYTES));
  } catch (error) {
    if (error instanceof FileError || error instanceof StoreError) return '';
    throw error;
  } finally {
    await text.close();
    await stored.close();
  }
}

/** Its path, through objects alone. The text may be cut anywhere. */
function firstArrayOfObjects(json: string): string | undefined {
  if (!/^\s*\{/.test(json)) return undefined;
  // The key that is being read at each level, and undefined in an array.
  const keys: (string | undefined)[] = [];
  for (const [token, key, colon] of json.matchAll(/"((?:[^"\\]|\\.?)*)(?:"(\s*:)?|$)|[{}[\]]/gs)) {
    if (colon) keys[keys.length - 1] = key;
    else if (token === '}' || token === ']') keys.pop();
    else if (token === '[') keys.push(undefined);
    else if (token === '{') {
      const path = keys.slice(0, -1);
      if (keys.length > 1 && keys.at(-1) === undefined && path.every((it) => it && /^[^.\\]+$/.test(it)))
        return path.join('.');
      keys.push('');
    }
  }
  return undefined;
}
