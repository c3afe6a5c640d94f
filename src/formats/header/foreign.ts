import type { Rows } from '../../columns/rows.js';
import { FileError } from '../../errors.js';
import type { ReadContext } from '../reader.js';
import type { TextWindow } from '../text-window.js';
import { KnownColumns } from './columns.js';

// Files that lie among a stream's data and are something else. Read as data, they would leave columns for good.

const HEAD_BYTES = 32 << 10;
const HASH = 0x23;
const LEAVE_OUT = 'leave it out with pathGlobFilter';

const NOT_CSV: [RegExp, string][] = [
  [
    /^\s*<(!doctype\s|!--|\?xml\s|(html|head|body)(\s|>\s*(<|$))|(h1|title|error)>[^\n]*<\/)/i,
    `It is HTML or XML, not CSV, and may be the error page of a failed download. Upload the file again, or ${LEAVE_OUT}.`,
  ],
  [
    /^\s*(\[\s*)?\{\s*"[^"\n]*"\s*:(?![^\n]*\}[,;\t|][^\n{}[\]]*(\n|$)(?<!,\s*))/,
    `It is JSON, not CSV. If it is a manifest or the like, ${LEAVE_OUT}; if it is data, load it with format=json.`,
  ],
  [/^%PDF-\d/, `It is a PDF document, not CSV. Upload the right file, or ${LEAVE_OUT}.`],
];

/** Fails a file that was to be read as CSV, if its start shows another format. */
export async function checkIsCsv(window: TextWindow, { options }: ReadContext): Promise<void> {
  const head = await headOf(window, 1024);
  for (const [pattern, cause] of NOT_CSV) if (pattern.test(head)) throw new FileError(cause);
  if (/^#(Version|Software|Fields): /.test(head) && options.comment !== HASH && !options.skipRows) {
    throw new FileError(
      'It is a web server log, whose #Version and #Fields lines are no header. Set format=log, or preset=cloudfront if it is from there.',
    );
  }
}

const SIDECAR = /(^|[/._-])(manifest([._-][^/]*)?|datapackage|csv-metadata)\.json(\.\w+)?$/i;

/** Fails a JSON file that only its name brought into the stream, if it describes the data and is none of it. */
export async function checkIsData(name: string, window: TextWindow, rows: Rows, context: ReadContext): Promise<void> {
  const { options } = context;
  if (options.format || options.recordsPath) return;
  const isSidecar = SIDECAR.test(name);
  if (!isSidecar && !rows.rules.earlier?.hadHeaders) return;
  const keys = topKeys(await headOf(window, HEAD_BYTES));
  const known = new KnownColumns(rows, context);
  if (keys.length === 0 || (isSidecar ? 2 * known.count(keys) > keys.length : known.count(keys) > 0)) return;
  throw new FileError(
    `It looks like a manifest, as its fields are not the columns of other files. If it is one, ${LEAVE_OUT}; ` +
      'if it is data, declare its fields in schemaHints.',
  );
}

async function headOf(window: TextWindow, length: number): Promise<string> {
  await window.fill(length);
  return window.bytes.text(window.position, window.position + Math.min(length, window.available));
}

function topKeys(json: string): string[] {
  const keys = new Set<string>();
  let depth = 0;
  for (const [token, text, colon] of json.matchAll(/"((?:[^"\\]|\\.?)*)(?:"(\s*:)?|$)|[{}]/gs)) {
    if (token === '{') depth++;
    else if (token === '}') depth--;
    else if (colon && depth === 1) keys.add(text);
  }
  return [...keys];
}
