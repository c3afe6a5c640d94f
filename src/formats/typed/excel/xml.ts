import { SaxesParser } from 'saxes';
import { clauseOf, codeOf, FileError } from '../../../errors.js';
import type { ReadingOptions } from '../../options.js';
import type { ZipMember } from '../../zip.js';
import { checkSize, Damage } from '../damage.js';

/** A workbook's own elements nest about ten deep. */
const MAX_DEPTH = 100;

export type Attributes = Record<string, string | undefined>;

/** Names come without their prefix. */
export interface Handlers {
  open(name: string, attributes: Attributes, parent: string | undefined): void;
  text?(text: string, element: string | undefined, parent: string | undefined): void;
  close?(name: string): void;
}

export function localName(name: string): string {
  return name.slice(name.indexOf(':') + 1);
}

/** Streams one part of a workbook. It yields the bytes read so far, after the handlers have seen them. */
export async function* scanPart(part: ZipMember, handlers: Handlers, options: ReadingOptions): AsyncIterable<number> {
  const parser = new SaxesParser<{ xmlns: false; position: false }>({ xmlns: false, position: false });
  const path: string[] = [];
  let sinceTag = 0;
  parser.on('error', (error) => {
    throw new Damage(`${part.name} is not well-formed (${clauseOf(error)})`);
  });
  parser.on('doctype', () => {
    throw new FileError(`Its part ${part.name} has a DOCTYPE, which no spreadsheet program writes. Save it again.`);
  });
  parser.on('opentag', (tag) => {
    sinceTag = 0;
    if (path.push(localName(tag.name)) > MAX_DEPTH) throw new Damage(`${part.name} nests without end`);
    handlers.open(path[path.length - 1], tag.attributes, path.at(-2));
  });
  parser.on('closetag', () => {
    const name = path.pop() ?? '';
    handlers.close?.(name);
  });
  for (const event of ['text', 'cdata'] as const) {
    parser.on(event, (text) => handlers.text?.(text, path.at(-1), path.at(-2)));
  }

  const decoder = new TextDecoder('utf-8', { fatal: true });
  let bytes = 0;
  try {
    for await (const chunk of part.read()) {
      checkSize(`A value in ${part.name}`, sinceTag, options);
      sinceTag += chunk.length;
      bytes += chunk.length;
      parser.write(decoder.decode(chunk, { stream: true }));
      yield bytes;
    }
  } catch (error) {
    throw codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA' ? new Damage(`${part.name} is not UTF-8`) : error;
  }
  parser.close();
}

/** For a part that is kept in memory, in one form or another. */
export async function readPart(part: ZipMember, handlers: Handlers, options: ReadingOptions): Promise<void> {
  checkSize(`Its part ${part.name}`, part.size / 8, options);
  for await (const _ of scanPart(part, handlers, options));
}
